#include "cli/run/blocked.hpp"

#include <algorithm>
#include <set>

#include "cli/output.hpp"
#include "cli/run/targets.hpp"
#include "core/agent_name.hpp"
#include "core/host.hpp"
#include "wire/audit_record.hpp"
#include "wire/intercept_failure.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kMaxBlockedRows = 10;
constexpr std::string_view kAllowPrivate = "--allow-private";

struct Advice {
  std::string why;
  std::vector<std::string> flags;  // Empty where no flag of `run` would help.
  std::string_view note;           // For below the table.
};

// The rules allowed these, so no flag helps.
Advice for_failure(wire::InterceptFailure failure) {
  switch (failure) {
    case wire::InterceptFailure::ClientHandshake:
      return {.why = "the client did not accept Outcall's certificate",
              .note =
                  "Outcall reads HTTPS to a host that has a secret, or a rule on what is inside.\n"
                  "Have the client trust the file in $SSL_CERT_FILE; one that pins cannot."};
    case wire::InterceptFailure::UpstreamHandshake:
      return {.why = "the host's certificate is bad, or TLS with it failed",
              .note =
                  "The 502 that the client got gives the cause. If the host has a private CA,\n"
                  "start outcalld with --upstream-ca FILE."};
    case wire::InterceptFailure::CertGen:
      return {"Outcall could not sign a certificate; see \"outcall daemon status\""};
    case wire::InterceptFailure::BodyDecode:
      break;
  }
  return {"the request's body could not be read"};
}

Advice for_restricted(const wire::HostSummary& row, bool literal_private) {
  if (row.rule && !row.rule->starts_with(kRunRulePrefix)) {
    return {
        fmt::format("restricted address; if private, rule {} needs allow_private_ips", *row.rule)};
  }
  if (literal_private) return {"a private address", {std::string(kAllowPrivate)}};
  // Only the daemon saw the address, which may be of a class that nothing opens.
  return {fmt::format("leads to a restricted address; if it is private, add {}", kAllowPrivate)};
}

// For what no rule decided. The host is the agent's text, so only one that parses reaches a flag.
Advice for_unmatched(const wire::HostSummary& row, const Host& host, bool is_private,
                     const AdviceContext& context) {
  if (row.protocol == Protocol::Udp) {
    return {row.port == 443 ? "QUIC is refused; clients fall back to TCP"
                            : "UDP needs \"outcall grant --udp\" while the container runs"};
  }
  if (host.address() && !row.port) return {"only TCP and UDP can be allowed"};
  if (host.address() && !host.address()->v4()) return {"an IPv6 address; use the host's name"};
  const HostPort target{host, row.port.value_or(443)};
  if (const auto rule = context.blocking_rule(target.text())) return {"blocked by rule " + *rule};
  Advice advice{"no rule allows it",
                {"--allow " + (is_web_port(target.port) ? as_target(host.text()) : target.text())}};
  if (is_private) advice.flags.emplace_back(kAllowPrivate);
  return advice;
}

Advice advise(const wire::HostSummary& row, const AdviceContext& context) {
  const std::string reason = row.reason.value_or(std::string(wire::kByDefault));
  if (const auto failure = wire::failure_with_code(reason)) return for_failure(*failure);
  if (row.rule && reason == wire::kByRule) return {"blocked by rule " + *row.rule};
  const auto host = Host::parse(row.host);
  if (!host) return {reason};
  if (host->text() == policy::kHostPortsName || host->address() == policy::kHostPortsAddress) {
    if (!row.port) return {"the host's ports are shut; open one with --host-port PORT"};
    return {"a port of the host", {fmt::format("--host-port {}", *row.port)}};
  }
  const AddressClass kind = host->address()
                                ? classify(*host->address(), row.port.value_or(0), context.local)
                                : AddressClass::Public;
  if (kind == AddressClass::Never) return {"no rule opens this kind of address"};
  const bool is_private = kind == AddressClass::Private;
  if (reason == wire::kRestrictedAddress) return for_restricted(row, is_private);
  if (row.rule) return {fmt::format("{} (rule {})", reason, *row.rule)};
  if (reason != wire::kByDefault) return {reason};
  return for_unmatched(row, *host, is_private, context);
}

std::string destination_of(const wire::HostSummary& row) {
  if (!row.port) return row.host;
  const bool v6 = row.host.contains(':');
  return fmt::format("{}:{}{}", v6 ? "[" + row.host + "]" : row.host, *row.port,
                     row.protocol == Protocol::Udp ? "/udp" : "");
}

// Most often blocked first.
std::vector<wire::HostSummary> blocked_rows(const wire::AuditSummary& summary) {
  std::vector<wire::HostSummary> rows = summary.hosts;
  std::erase_if(rows, [](const auto& row) { return row.blocked == 0; });
  std::stable_sort(rows.begin(), rows.end(),
                   [](const auto& a, const auto& b) { return a.blocked > b.blocked; });
  return rows;
}

// In a project, what --allow would open for one run is better written down.
std::string remedy(const std::vector<std::string>& flags, bool in_project) {
  constexpr std::string_view kAllow = "--allow ";
  const auto is_allow = [&](const std::string& flag) { return flag.starts_with(kAllow); };
  const bool lasting = in_project && std::any_of(flags.begin(), flags.end(), is_allow);
  std::string targets;
  std::string others;
  for (const std::string& flag : flags) {
    const bool is_target = lasting && (is_allow(flag) || flag == kAllowPrivate);
    (is_target ? targets : others) +=
        " " + flag.substr(is_target && is_allow(flag) ? kAllow.size() : 0);
  }
  std::string again = "run again with:" + others;
  if (!lasting) return again;
  return fmt::format("run: outcall allow{}{}", targets, others.empty() ? "" : "\nThen " + again);
}

std::optional<std::string> ask_blocking_rule(const Client& client, std::string_view agent,
                                             const std::optional<std::string>& project,
                                             const std::string& target) {
  const boost::json::object body{
      {"target", target}, {"agent", agent}, {"project", wire::to_json(project)}};
  const wire::Json answer = client.post("/rule/explain", body).value_or(wire::Json());
  if (wire::text_at(answer, "/decision") == "allow") return std::nullopt;
  for (const wire::Json& layer : wire::array_at(answer, "/layers")) {
    const std::string_view rule = wire::text_at(layer, "/matched_rule");
    if (!rule.empty() && wire::text_at(layer, "/decision") != "allow") return std::string(rule);
  }
  return std::nullopt;
}

}  // namespace

std::string describe_blocked(const wire::AuditSummary& summary, const AdviceContext& context) {
  if (summary.blocked == 0) return {};
  const auto rows = blocked_rows(summary);
  Rows table;
  std::vector<std::string> flags;
  std::set<std::string_view> notes;
  bool all_helped = rows.size() <= kMaxBlockedRows;
  bool port_unknown = false;
  for (std::size_t i = 0; i < std::min(rows.size(), kMaxBlockedRows); ++i) {
    const Advice advice = advise(rows[i], context);
    table.push_back(
        {"  " + destination_of(rows[i]), fmt::format("x{}", rows[i].blocked), advice.why});
    if (!advice.note.empty()) notes.insert(advice.note);
    all_helped = all_helped && !advice.flags.empty();
    port_unknown = port_unknown || (!rows[i].port && !advice.flags.empty());
    for (const std::string& flag : advice.flags) {
      if (!std::ranges::contains(flags, flag)) flags.push_back(flag);
    }
  }

  std::string text = fmt::format("blocked {}{}\n{}",
                                 count_of(static_cast<std::int64_t>(summary.blocked), "attempt"),
                                 rows.empty() ? "" : ":", format_table(table));
  if (rows.size() > kMaxBlockedRows) {
    text += fmt::format("  and {} more\n", rows.size() - kMaxBlockedRows);
  }
  for (const std::string_view note : notes) text += fmt::format("{}\n", note);
  if (flags.empty()) return text;
  const std::string_view which = rows.size() == 1 ? "it" : "them";
  text += fmt::format("To allow {}, {}", all_helped ? which : "what can be allowed",
                      remedy(flags, context.in_project));
  if (port_unknown)
    text += "\n(A name alone opens ports 80 and 443; for another, write NAME:PORT.)";
  return text + '\n';
}

void report_blocked(const Client& client, const wire::AuditSummary& summary,
                    const std::string& container_name, const std::optional<std::string>& project) {
  if (summary.blocked == 0) return;
  AdviceContext context{.blocking_rule =
                            [&](const std::string& target) {
                              return ask_blocking_rule(client, agent_name(container_name), project,
                                                       target);
                            },
                        .in_project = project.has_value()};
  const wire::Json networks = client.get("/networks").value_or(wire::Json());
  for (const wire::Json& network : wire::array_at(networks, "")) {
    const auto subnet = Cidr::parse(wire::text_at(network, "/subnet"));
    if (subnet) context.local.containers.push_back(*subnet);
  }
  print_notice(describe_blocked(summary, context));
}

}  // namespace outcall::cli
