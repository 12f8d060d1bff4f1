#include "control/learning/suggest.hpp"

#include <algorithm>
#include <map>
#include <set>

#include <fmt/ranges.h>

#include "core/text.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxRemarks = 100;
constexpr std::size_t kMaxIdPrefix = 64;

using PortSet = std::set<std::uint16_t>;

// YAML refuses some characters even in a comment, and ends the comment at others.
std::string comment_text(std::string_view text) {
  std::string plain;
  for (const char c : text) {
    plain += c >= ' ' && c <= '~' ? std::string(1, c) : fmt::format("\\x{:02x}", c & 0xff);
  }
  return plain;
}

// What one host needs.
struct Need {
  bool web = false;
  PortSet unproxied_web;  // No lookup leads packets for an address to the proxy.
  PortSet direct;

  bool only_looked_up() const { return !web && unproxied_web.empty() && direct.empty(); }
};

bool no_rule_decided(const wire::AuditRecord& record) {
  if (record.rule) return false;
  return record.reason == wire::kLearned || record.reason == wire::kByDefault ||
         record.reason == wire::kPortNotAllowed;
}

class Suggester {
 public:
  explicit Suggester(const SuggestionScope& scope) : scope_(scope) {
    if (!scope.beside) return;
    for (const policy::Rule& rule : scope.beside->rules()) ids_.insert(rule.id);
  }

  void add(const AuditEntry& entry) {
    const wire::AuditRecord& record = entry.record;
    const std::string name = host_or_address(record);
    if (entry.source->container_id.empty() || name.empty()) return;
    if (no_rule_decided(record) && entry.counts_as != CountsAs::Nothing) {
      const std::string_view obstacle = obstacle_to(record, name);
      obstacle.empty() ? want(record, name) : remark(record, name, obstacle);
    } else if (entry.counts_as == CountsAs::Blocked) {
      refused_.insert(name);
      remark(record, name,
             record.rule ? fmt::format("{} ({})", record.reason, *record.rule) : record.reason);
    }
  }

  std::string rules() {
    std::vector<std::string> web;
    std::map<PortSet, std::vector<std::string>> direct;
    std::map<PortSet, std::vector<std::string>> unproxied;
    for (const auto& [name, need] : needs_) {
      const std::string item = "\"" + name + "\"";
      if (need.only_looked_up() && !refused_.contains(name)) {
        web.push_back(item + "  # Only looked up, so its ports are a guess.");
      }
      if (need.web) web.push_back(item);
      if (!need.direct.empty()) direct[need.direct].push_back(item);
      if (!need.unproxied_web.empty()) unproxied[need.unproxied_web].push_back(item);
    }
    std::string text;
    for (const auto& [ports, hosts] : unproxied) {
      text += rule(hosts, ports) + "    egress: {mode: direct_ip}\n";
    }
    if (!web.empty()) text += rule(web, {});
    for (const auto& [ports, hosts] : direct) text += rule(hosts, ports);
    return text;
  }

  std::string remarks() const {
    if (remarks_.empty()) return {};
    std::string text = "# Left out:\n";
    std::size_t shown = 0;
    for (const std::string& line : remarks_) {
      if (shown++ == kMaxRemarks) {
        return text + fmt::format("#   and {} more\n", remarks_.size() - kMaxRemarks);
      }
      text += fmt::format("#   {}\n", comment_text(line));
    }
    return text;
  }

 private:
  // Why no short-form rule should allow it; empty if one can.
  std::string_view obstacle_to(const wire::AuditRecord& record, const std::string& name) const {
    const auto host = Host::parse(name);
    const bool lookup = record.layer == wire::Layer::Dns;
    if (!host || host->text() != name || (lookup && !host->is_name())) return "not a host name";
    if (name == policy::kHostPortsName || record.address == policy::kHostPortsAddress) {
      return "only --host-port opens the host's ports";
    }
    if (lookup) {
      const std::string type = record.record_type.value_or("A");
      const bool for_address = type == "A" || type == "AAAA" || type == "HTTPS";
      return for_address ? "" : "this type of lookup needs a condition on dns.record_type";
    }
    if (!record.port || record.port == 0 || record.protocol != Protocol::Tcp) {
      return "rules open only TCP";
    }
    if (record.address && is_restricted(*record.address, *record.port, scope_.local, false)) {
      return wire::kRestrictedAddress;
    }
    const bool v6_packet =
        record.layer == wire::Layer::Packet && record.address && !record.address->v4();
    return v6_packet ? "containers have no IPv6" : "";
  }

  void want(const wire::AuditRecord& record, const std::string& name) {
    Need& need = needs_[name];
    if (!record.port) return;
    // A learning container's packets are captured too, so its record cannot tell how they came.
    const bool may_be_packets =
        record.layer == wire::Layer::Packet || record.reason == wire::kLearned;
    if (!is_web_port(*record.port)) {
      need.direct.insert(*record.port);
    } else if (may_be_packets && Ipv4::parse(name)) {
      need.unproxied_web.insert(*record.port);
    } else {
      need.web = true;
    }
  }

  void remark(const wire::AuditRecord& record, const std::string& name, std::string_view why) {
    std::string subject = record.port && name.contains(':') ? "[" + name + "]" : name;
    if (record.port) subject += fmt::format(":{}", *record.port);
    if (record.protocol == Protocol::Udp) subject += "/udp";
    remarks_.insert(fmt::format("{}: {}", subject, why));
  }

  std::string rule(const std::vector<std::string>& hosts, const PortSet& ports) {
    const std::string base =
        fmt::format("{}-{}", scope_.agent.value_or("suggested").substr(0, kMaxIdPrefix),
                    ports.empty() ? "web" : fmt::format("port-{}", *ports.begin()));
    std::string id = base;
    for (int number = 2; !ids_.insert(id).second; ++number) id = fmt::format("{}-{}", base, number);

    std::string text = fmt::format("  - id: {}\n    action: allow\n", id);
    if (scope_.agent) text += fmt::format("    agents: [\"{}\"]\n", *scope_.agent);
    text += fmt::format("    hosts:\n      - {}\n", fmt::join(hosts, "\n      - "));
    if (!ports.empty()) text += fmt::format("    ports: [{}]\n", fmt::join(ports, ", "));
    return text;
  }

  const SuggestionScope& scope_;
  std::map<std::string, Need> needs_;
  std::set<std::string> refused_;  // A rule or an address class refused some of their traffic.
  std::set<std::string> remarks_;
  std::set<std::string> ids_;
};

}  // namespace

std::string suggest_rules(const DistinctVerdicts& verdicts, const SuggestionScope& scope) {
  Suggester suggester(scope);
  for (const AuditEntry& entry : verdicts.entries) suggester.add(entry);
  const std::string rules = suggester.rules();

  std::string text = "# Nothing was learned or blocked by default.\n";
  if (!rules.empty()) {
    text = "# Suggested by Outcall. The agent chose these hosts, so read them first.\n";
    if (!scope.agent) text += "# The rules are for every agent; add `agents` to narrow them.\n";
  }
  if (!verdicts.complete || verdicts.lost != 0) {
    text += "# There was more traffic than the audit could list, so hosts may be missing.\n";
  }
  text += rules.empty() ? "version: \"1\"\nrules: []\n" : "version: \"1\"\nrules:\n" + rules;
  return text + suggester.remarks();
}

}  // namespace outcall::control
