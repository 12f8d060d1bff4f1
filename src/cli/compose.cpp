#include "cli/compose.hpp"

#include <algorithm>

#include "policy/yaml.hpp"

namespace outcall::cli {
namespace {

using ComposeNode = policy::yaml::Node;
using ComposeNames = std::vector<std::string_view>;

// A Null node if there is none.
const ComposeNode& member_of(const ComposeNode& map, std::string_view key) {
  static const ComposeNode kAbsent;
  if (map.kind != policy::yaml::Kind::Map) return kAbsent;
  for (std::size_t i = 0; i < map.items.size(); i += 2) {
    if (map.items[i]->text == key) return *map.items[i + 1];
  }
  return kAbsent;
}

// A map's keys, a list's items, or a scalar alone: Compose takes several forms for most settings.
ComposeNames names_in(const ComposeNode& node) {
  if (node.kind == policy::yaml::Kind::Scalar) return {node.text};
  ComposeNames names;
  const std::size_t step = node.kind == policy::yaml::Kind::Map ? 2 : 1;
  for (std::size_t i = 0; i < node.items.size(); i += step) names.push_back(node.items[i]->text);
  return names;
}

bool is_switched_on(const ComposeNode& node) {
  return node.kind != policy::yaml::Kind::Null && to_lower(node.text) != "false";
}

ComposeNames networks_of(const ComposeNode& service) {
  if (is_switched_on(member_of(service, "network_mode"))) return {};
  const ComposeNames named = names_in(member_of(service, "networks"));
  return named.empty() ? ComposeNames{"default"} : named;
}

// A JSON string is a YAML string too. Compose would expand a single "$".
std::string compose_string(std::string_view text) {
  std::string escaped;
  for (const char c : text) escaped.append(c == '$' ? 2 : 1, c);
  return wire::serialize(wire::to_json(escaped));
}

// Keys are not expanded.
std::string compose_key(std::string_view name) {
  return wire::serialize(wire::to_json(name));
}

Result<> check_confinable(const ComposeNode& service, const wire::Confinement& needs) {
  for (const std::string_view key : {"network_mode", "privileged"}) {
    if (is_switched_on(member_of(service, key))) {
      return fail(Fault::Invalid, "has {}, which gives it another way out; remove that", key);
    }
  }
  for (const std::string_view resolver : names_in(member_of(service, "dns"))) {
    if (resolver != needs.dns.text()) {
      return fail(Fault::Invalid, "has dns {}, which would bypass the DNS filter; remove that",
                  quote(resolver));
    }
  }
  return {};
}

std::string service_override(std::string_view service, const ComposeNames& networks,
                             const wire::Confinement& needs) {
  std::string yaml = fmt::format(
      "  {}:\n    labels: [{}]\n    dns: [{}]\n    dns_search: [\".\"]\n", compose_key(service),
      compose_string(needs.label), compose_string(needs.dns.text()));
  if (!networks.empty()) yaml += "    networks:\n";
  for (const std::string_view network : networks) {
    yaml += fmt::format("      {}: {{}}\n", compose_key(network));
  }
  yaml += "    environment:\n";
  for (const std::string& variable : needs.env) {
    yaml += fmt::format("      - {}\n", compose_string(variable));
  }
  // In the short form, Docker would put a directory in place of a source that is not there yet.
  yaml += "    volumes:\n";
  for (const wire::HelperMount& mount : needs.mounts) {
    yaml += fmt::format(
        "      - type: bind\n        source: {}\n        target: {}\n        read_only: true\n",
        compose_string(mount.source), compose_string(mount.destination));
  }
  return yaml;
}

}  // namespace

Result<ComposeOverride> compose_override(const policy::SourceFile& file, std::string_view service,
                                         const wire::Confinement& needs) {
  cel::Arena arena;
  policy::Report report;
  policy::yaml::Budget budget{std::size_t{16} << 20, "16 MiB"};
  const ComposeNode* const root = policy::yaml::parse(policy::Source(file), arena, budget, report);
  if (root == nullptr) return report.failure();
  const ComposeNode& services = member_of(*root, "services");
  const ComposeNames names = names_in(services);
  if (!std::ranges::contains(names, service)) {
    return fail(Fault::NotFound, "{} has no service {}{}", file.name, quote(service),
                names.empty() ? "" : "; " + policy::suggestion(service, names));
  }
  const ComposeNode& own = member_of(services, service);
  if (const auto confinable = check_confinable(own, needs); !confinable) {
    return fail(Fault::Invalid, "the service {} {}", quote(service), confinable.error().message);
  }

  ComposeNames internal;
  ComposeNames joined{needs.network};
  // To name one network is to leave the default one.
  if (names_in(member_of(own, "networks")).empty()) joined.emplace_back("default");
  for (const std::string_view key : networks_of(own)) {
    const ComposeNode& network = member_of(member_of(*root, "networks"), key);
    if (key == needs.network || member_of(network, "name").text == needs.network) {
      std::erase(joined, needs.network);
    } else if (is_switched_on(member_of(network, "external"))) {
      return fail(Fault::Invalid,
                  "the service {} is on the external network {}, which an override cannot make "
                  "internal; take it off that network",
                  quote(service), quote(key));
    } else {
      internal.push_back(key);
    }
  }

  ComposeOverride result{fmt::format("# Confines {} with Outcall.\nservices:\n{}networks:\n",
                                     printable(service), service_override(service, joined, needs))};
  result.yaml += fmt::format("  {}: {{external: true}}\n", compose_key(needs.network));
  for (const std::string_view key : internal) {
    result.yaml += fmt::format("  {}: {{internal: true}}\n", compose_key(key));
  }
  for (const std::string_view other : names) {
    const ComposeNames theirs = networks_of(member_of(services, other));
    if (other != service && std::find_first_of(theirs.begin(), theirs.end(), internal.begin(),
                                               internal.end()) != theirs.end()) {
      result.siblings.emplace_back(other);
    }
  }
  return result;
}

}  // namespace outcall::cli
