#include <string>
#include <vector>

#include "core/host.hpp"
#include "core/text.hpp"
#include "policy/path.hpp"
#include "policy/reader.hpp"
#include "policy/target.hpp"
#include "policy/word_advice.hpp"

namespace outcall::policy {
namespace {

using WordList = std::vector<std::string_view>;

template <class T>
std::span<const T> keep_sorted(std::vector<T> items, cel::Arena& arena) {
  if (items.empty()) return {};
  std::sort(items.begin(), items.end());
  items.erase(std::unique(items.begin(), items.end()), items.end());
  const auto kept = arena.array<T>(items.size());
  std::copy(items.begin(), items.end(), kept.begin());
  return kept;
}

// Calls `add(text)` on each item of the list, and reports the Result's failure there.
template <class Add>
void read_each(const Reader& reader, Member member, const Add& add) {
  for (const yaml::Node* item : reader.words(member)) {
    if (reader.full()) return;
    if (const Result<> added = add(*item); !added) reader.error(*item, added.error().message);
  }
}

struct HostLists {
  WordList names;
  WordList suffixes;
  std::vector<Cidr> networks;
};

Result<> add_host_item(std::string_view text, HostLists& lists, cel::Arena& arena) {
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    if (!Ipv4::parse(text.substr(0, slash))) {
      return fail(Fault::Invalid,
                  "{} is not a host or an IPv4 network; leave out any scheme, and "
                  "put a path in `paths`",
                  quote(text));
    }
    return Cidr::parse(text).transform([&](Cidr network) { lists.networks.push_back(network); });
  }
  const bool below = text.starts_with("*.");
  const std::string_view name = text.substr(below ? 2 : 0);
  if (name.contains('*') || name.starts_with('.')) {
    return fail(Fault::Invalid,
                "{} is not a host; the only wildcard is a leading \"*.\", as in "
                "\"*.example.org\"",
                quote(text));
  }
  if (std::count(name.begin(), name.end(), ':') == 1) {
    return fail(Fault::Invalid, "{} is not a host; put the port in `ports`", quote(text));
  }
  const auto host = Host::parse(name);
  if (!host) return fail(host);
  if (below && !host->is_name()) {
    return fail(Fault::Invalid,
                "{} puts a wildcard on an address; write a network, such as "
                "192.0.2.0/24",
                quote(text));
  }
  if (below) {
    lists.suffixes.push_back(arena.copy("." + host->text()));
  } else if (host->is_name() || !host->address()->v4()) {
    lists.names.push_back(arena.copy(host->text()));
  } else if (host->text() == name) {
    lists.networks.push_back({*host->address()->v4(), 32});
  } else {
    return fail(Fault::Invalid, "{} would be read as {}; write the address as four plain numbers",
                quote(text), host->text());
  }
  return {};
}

Result<> add_pattern(std::string_view text, bool refuses, WordList& patterns, cel::Arena& arena) {
  if (!text.starts_with('/') && !text.starts_with("**")) {
    return fail(Fault::Invalid, "a path starts with \"/\"; write {}",
                quote(fmt::format("/{}", text)));
  }
  if (text.find_first_of("?#") != std::string_view::npos) {
    return fail(Fault::Invalid,
                "{} can never match: a path has no query or fragment; test "
                "http.query in `condition`",
                quote(text));
  }
  if (to_upper(text).contains("%2A")) {
    return fail(Fault::Invalid,
                "a pattern cannot name a literal *, as %2A does; test http.path in `condition`");
  }
  for (const std::string& spelling : pattern_spellings(text, refuses)) {
    if (spelling.size() > kMaxPatternSize) {
      return fail(Fault::Invalid, "a path pattern is at most {} bytes", kMaxPatternSize);
    }
    patterns.push_back(arena.copy(spelling));
  }
  return {};
}

void advise(const Reader& reader, const yaml::Node& item, const std::string& advice) {
  if (!advice.empty()) reader.warn(item, advice);
}

// In .gitignore and most globs "/**/" also matches a lone slash. Here it does not.
std::string advice_on_gap(std::string_view pattern, ShortForm::Words all) {
  const std::size_t at = pattern.find("/**/");
  if (at == std::string_view::npos) return {};
  const std::string closed = std::string(pattern).erase(at, 3);
  if (std::binary_search(all.begin(), all.end(), encode_path(closed))) return {};
  return fmt::format("{} does not match {}, as both slashes must be there; list that too",
                     quote(pattern), quote(closed));
}

}  // namespace

ShortForm read_short_form(const Reader& reader, const ShortFormMembers& members, Action action,
                          cel::Arena& arena) {
  ShortForm form;
  HostLists hosts;
  read_each(reader, members.hosts,
            [&](const yaml::Node& item) { return add_host_item(item.text, hosts, arena); });
  make_disjoint(hosts.networks);
  form.names = keep_sorted(std::move(hosts.names), arena);
  form.suffixes = keep_sorted(std::move(hosts.suffixes), arena);
  form.networks = keep_sorted(std::move(hosts.networks), arena);

  std::vector<std::uint16_t> ports;
  for (const Member member : {members.ports, members.direct_ports}) {
    read_each(reader, member, [&](const yaml::Node& item) {
      return parse_port(item.text).transform([&](std::uint16_t port) { ports.push_back(port); });
    });
  }
  form.ports = keep_sorted(std::move(ports), arena);

  WordList agents;
  read_each(reader, members.agents, [&](const yaml::Node& item) -> Result<> {
    agents.push_back(arena.copy(item.text));
    advise(reader, item, advice_on_agent(item.text));
    if (is_alnum_or(item.text, "._-")) return {};
    return fail(Fault::Invalid, "{} is not an agent's name; for every agent, leave out `agents`",
                quote(item.text));
  });
  form.agents = keep_sorted(std::move(agents), arena);

  WordList methods;
  read_each(reader, members.methods, [&](const yaml::Node& item) {
    return parse_method(item.text).transform([&](const std::string& method) {
      advise(reader, item, advice_on_method(method));
      methods.push_back(arena.copy(method));
    });
  });
  form.methods = keep_sorted(std::move(methods), arena);

  WordList paths;
  const bool refuses = action != Action::Allow;
  std::vector<const yaml::Node*> patterns;
  read_each(reader, members.paths, [&](const yaml::Node& item) {
    patterns.push_back(&item);
    return add_pattern(item.text, refuses, paths, arena);
  });
  form.paths = keep_sorted(std::move(paths), arena);
  for (const yaml::Node* item : patterns) {
    advise(reader, *item, advice_on_placeholder(item->text));
    if (refuses) advise(reader, *item, advice_on_gap(item->text, form.paths));
  }
  form.looks_inside = !form.methods.empty() || !form.paths.empty();
  return form;
}

}  // namespace outcall::policy
