#include "cli/run/targets.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "cli/run/presets.hpp"
#include "core/host.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

Result<std::string> host_pattern(std::string_view text) {
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    if (Ipv4::parse(text.substr(0, slash))) return Cidr::parse(text).transform(&Cidr::text);
    return fail(Fault::Invalid, "{} has a path but no scheme; give the host alone, or a whole URL",
                quote(text));
  }
  const std::string_view wildcard = text.starts_with("*.") ? "*." : "";
  if (text.find('*', wildcard.size()) != std::string_view::npos) {
    return fail(Fault::Invalid, "{} is not a target: a wildcard is written *.example.org",
                quote(text));
  }
  const auto host = Host::parse(text.substr(wildcard.size()));
  if (!host) return fail(host);
  if (host->address() && (!wildcard.empty() || !host->address()->v4())) {
    return fail(Fault::Invalid, "{} is not a target: an address must be IPv4, or an IPv4 CIDR",
                quote(text));
  }
  return std::string(wildcard) + host->text();
}

Result<Target> host_target(std::string_view text) {
  const auto parts = split_host_port(text);
  if (!parts) return fail(parts);
  auto host = host_pattern(parts->host);
  if (!host) return fail(host);
  return Target{std::move(*host), parts->port};
}

Result<Target> url_target(std::string_view url, std::size_t scheme_size) {
  const std::string scheme = to_lower(url.substr(0, scheme_size));
  if (scheme != "http" && scheme != "https") {
    return fail(Fault::Invalid, "a URL must be http or https; for {}, give HOST:PORT",
                quote(scheme));
  }
  const std::string_view rest = url.substr(scheme_size + 3);
  const std::string_view authority = rest.substr(0, rest.find('/'));
  // Not quoted, as these are the parts that hold secrets.
  if (authority.contains('@') || rest.find_first_of("?#") != std::string_view::npos) {
    return fail(Fault::Invalid, "a URL to allow may have no user name, query or fragment");
  }
  auto target = host_target(authority);
  if (!target) return target;
  target->port = target->port.value_or(scheme == "https" ? 443 : 80);

  std::string_view path = rest.substr(authority.size());
  path = path.substr(0, path.find_last_not_of('/') + 1);
  if (!is_alnum_or(path, "/-._~%!$&'()+,=:@")) {
    return fail(Fault::Invalid,
                "the path {} must be literal and percent-encoded; it allows all below",
                quote(path));
  }
  target->path = path;
  return target;
}

// Such a word is far more often a slip for a preset than a host.
bool is_bare_word(std::string_view text) {
  return !text.empty() && is_alnum_or(text, "-_");
}

std::unexpected<Error> no_such_preset(std::string_view word) {
  std::vector<std::string_view> names;
  for (const Preset& preset : presets()) names.push_back(preset.name);
  const auto meant = nearest(word, names);
  return fail(Fault::Invalid, "there is no preset {}; {}\nFor a host of that name, write {}",
              quote(word),
              meant ? fmt::format("did you mean {}?", quote(*meant))
                    : fmt::format("the presets are {}", fmt::join(names, ", ")),
              quote(as_target(std::string(word))));
}

// "any.example.org-8080-pub".
std::string id_for(const Target& target) {
  constexpr std::size_t kMaxStem = 100;  // Leaves room for a number.
  std::string id = target.host.starts_with('*') ? "any" + target.host.substr(1) : target.host;
  if (target.port) id += fmt::format("-{}", *target.port);
  id += target.path;
  std::replace_if(id.begin(), id.end(), [](char c) { return !is_alnum(c) && c != '.'; }, '-');
  if (!is_alnum(id.front())) id.insert(0, "host");
  return id.substr(0, kMaxStem);
}

Allowance allowance_of(const Target& target) {
  Allowance rule{.id = id_for(target), .hosts = {target.host}};
  if (target.port) rule.ports = {*target.port};
  if (!target.path.empty()) rule.paths = {target.path, target.path + "/**"};
  return rule;
}

}  // namespace

Result<Target> Target::parse(std::string_view text) {
  return !text.contains("://") ? host_target(text) : parse_url(text);
}

Result<Target> Target::parse_url(std::string_view url) {
  const std::size_t scheme_size = url.find("://");
  if (scheme_size == std::string_view::npos) return fail(Fault::Invalid, "it is not a URL");
  return url_target(url, scheme_size);
}

Result<Allowances> allowances_for(std::string_view target, const NpmRegistryFinder& npm) {
  if (!is_bare_word(target)) {
    return Target::parse(target).transform(
        [](const Target& one) { return Allowances{allowance_of(one)}; });
  }
  const Preset* const preset = find_preset(to_lower(target));
  if (preset == nullptr) return no_such_preset(target);
  if (preset->name != "npm") return preset->rules;
  const auto registry = npm();
  if (!registry) return fail(registry);
  return for_npm_registry(preset->rules, *registry);
}

std::string as_target(const std::string& host) {
  return is_bare_word(host) ? host + "." : host;
}

Result<std::string> rule_file_for(const std::vector<std::string>& targets, bool allow_private,
                                  const NpmRegistryFinder& npm) {
  Allowances all;
  for (const std::string& target : targets) {
    auto rules = allowances_for(target, npm);
    if (!rules) return fail(rules);
    for (Allowance& rule : *rules) {
      rule.id = fmt::format("{}{}", kRunRulePrefix, all.size() + 1);
      rule.allow_private = rule.allow_private || allow_private;
      all.push_back(std::move(rule));
    }
  }
  return rule_file_of(all);
}

}  // namespace outcall::cli
