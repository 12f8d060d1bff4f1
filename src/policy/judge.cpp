#include "policy/judge.hpp"

#include <algorithm>
#include <array>

#include "policy/scan.hpp"

namespace outcall::policy {
namespace {

using cel::Value;

bool is_host_ports_name(const Host& host) {
  return host.text() == kHostPortsName;
}

Verdict judge_host_port(const Policy& policy, Protocol protocol, std::uint16_t port) {
  const auto& open = policy.host_ports;
  if (protocol != Protocol::Tcp || !std::ranges::contains(open, port)) {
    return {};
  }
  return {.decision = Action::Allow, .host_port = true};
}

// Lets a grant take the place of the rules' verdict, and says whether it did. A grant only ever
// adds access, so a rule that admits private addresses stands against one that does not.
bool apply_grant(const OperatorGrant* grant, Verdict& verdict) {
  if (grant == nullptr) return false;
  Verdict granted{.decision = Action::Allow, .grant = grant};
  if (verdict.allowed() && verdict.allow_private() && !granted.allow_private()) return false;
  verdict = std::move(granted);
  return true;
}

void apply_approvals(const Policy& policy, const Host& host, std::uint16_t port, Verdict& verdict) {
  const auto covers = [&](const HostPort& one) { return one.port == port && one.host == host; };
  if (verdict.decision == Action::Ask &&
      std::any_of(policy.approvals.begin(), policy.approvals.end(), covers)) {
    verdict.approve();
  }
}

// The rules that may match a tunnel before the one that certainly does.
struct Contenders {
  void add(const Matcher& matcher) {
    for (std::size_t i = 0; i < against.size(); ++i) {
      const bool differs = matcher.action != static_cast<Action>(i) || matcher.asks_interception();
      if (differs && against[i] == nullptr) against[i] = matcher.rule;
    }
  }

  // For each Action, the first of them that would have the tunnel treated otherwise.
  std::array<const Rule*, 3> against{};
};

TunnelVerdict judge_tunnel_by_rules(const Policy& policy, const Host& host, std::uint16_t port) {
  Context context(policy);
  context.set_destination(host, port);
  // Plain HTTP in a tunnel is judged again, request by request.
  context.set_tunnel("https");

  const Matcher* veto = lookup_veto(policy, context);
  if (veto != nullptr && veto->action == Action::Block) return {verdict_of(*veto)};

  TunnelVerdict result;
  Contenders contenders;
  const Matcher* decider = nullptr;  // Its traits only.
  const Rule* decided_by = nullptr;
  bool named_by_any = false;
  Scan scan(policy, context, &result.verdict.errors);
  while (const Matcher* matcher = scan.next()) {
    named_by_any |= scan.traits().action == Action::Allow && scan.traits().form.lists(port);
    if (scan.certain()) {
      decider = &scan.traits();
      decided_by = scan.rule();
    } else {
      contenders.add(*matcher);
    }
  }
  const Action action = decider != nullptr ? decider->action : default_action(policy);
  const Rule* inside = contenders.against[static_cast<std::size_t>(action)];
  if (decider == nullptr && action != Action::Block) {
    // What rules allow is told from the rest too, wherever HTTP is to be expected.
    inside = contenders.against[static_cast<std::size_t>(Action::Allow)];
    if (inside == nullptr && !is_guarded_port(port)) {
      inside = contenders.against[static_cast<std::size_t>(Action::Block)];
    }
  }
  if (inside == nullptr && decider != nullptr && decider->asks_interception()) {
    inside = decided_by;
  }
  // A rule that says nothing of ports leaves their naming to the rules after it.
  for (const Matcher* last = decider; inside != nullptr && last != nullptr && !named_by_any;) {
    if (scan.certain() && !last->leaves_route_open()) break;
    scan.go_on();
    last = scan.next();
    named_by_any = last != nullptr && last->action == Action::Allow && last->form.lists(port);
  }
  // A guarded port that no rule names is shut, whatever is inside.
  if (inside != nullptr && (named_by_any || !is_guarded_port(port))) {
    result.verdict.rule = inside;
    result.depends_on_inside = true;
    result.port_named = named_by_any;
  } else if (veto != nullptr && action == Action::Allow) {
    result.verdict = verdict_of(*veto);
  } else if (decider != nullptr) {
    result.verdict.decision = action;
    result.verdict.rule = decided_by;
    result.port_named = action == Action::Allow && decider->form.lists(port);
    result.direct = decider->is_direct(port) && settle_direct(policy, context).verdict.allowed();
    if (decider->leaves_route_open() && !is_web_port(port)) {
      if (const Verdict direct = settle_direct(policy, context).verdict; direct.allowed()) {
        result.verdict.rule = direct.rule;
        result.port_named = result.direct = true;
      }
    }
  } else if (inside == nullptr) {
    result.verdict.decision = action;
  }
  // The operator sees the port in a question, and learning is there to find it out.
  if (inside == nullptr && (result.verdict.decision == Action::Ask || result.verdict.learned())) {
    result.port_named = true;
    result.direct = !is_web_port(port) && !settle_direct(policy, context).uncertain;
  }
  apply_approvals(policy, host, port, result.verdict);
  return result;
}

Value list_of(std::span<const std::string> items, bool only_flags, cel::Arena& arena) {
  const auto values = arena.array<Value>(items.size());
  std::size_t size = 0;
  for (const std::string& item : items) {
    if (!only_flags || (item.size() > 1 && item.front() == '-'))
      values[size++] = Value::string(item);
  }
  return Value::list(values.first(size));
}

Value run_context(const PermissionRequest& request, cel::Arena& arena) {
  const auto metadata = arena.array<cel::MapEntry>(request.metadata.size());
  const auto entries = arena.array<cel::MapEntry>(request.metadata.size() + 3);
  std::size_t size = 0;
  auto next = metadata.begin();
  for (const auto& [key, value] : request.metadata) {
    *next = {Value::string(key), Value::string(value)};
    if (key != "action_type" && key != "target" && key != "metadata") entries[size++] = *next;
    ++next;
  }
  entries[size++] = {Value::string("action_type"), Value::string(request.action_type)};
  entries[size++] = {Value::string("target"), Value::string(request.target)};
  entries[size++] = {Value::string("metadata"), Value::map(metadata)};
  return Value::map(entries.first(size));
}

Context permission_context(const Policy& policy, const PermissionRequest& request,
                           cel::Arena& arena) {
  Context context(policy);
  context.set(Field::Tool, request.tool);
  context.set(Field::Args, list_of(request.args, false, arena));
  context.set(Field::Flags, list_of(request.args, true, arena));
  context.set(Field::RunContext, run_context(request, arena));
  if (const auto cwd = request.metadata.find("cwd"); cwd != request.metadata.end()) {
    context.set(Field::Cwd, cwd->second);
  }
  if (request.destination) {
    context.set_destination(request.destination->host, request.destination->port, request.protocol);
  }
  if (request.http) context.set_request(*request.http, arena);
  context.set_unknown(request.unknown);
  return context;
}

}  // namespace

bool is_guarded_port(std::uint16_t port) {
  constexpr std::array<std::uint16_t, 28> kPorts{
      20,  21,  22,   23,   25,   53,   110,  119,  143,  389,  445,  465,  587,   636,
      993, 995, 1433, 1521, 3306, 3389, 5432, 5672, 5900, 6379, 9200, 9300, 11211, 27017};
  return std::binary_search(kPorts.begin(), kPorts.end(), port);
}

Verdict judge_direct(const Policy& policy, const Host& host, Protocol protocol,
                     std::uint16_t port) {
  // The host's ports are reached through capture.
  if (is_host_ports_name(host)) return {};
  Context context(policy);
  context.set_destination(host, port, protocol);
  const Matcher* veto = lookup_veto(policy, context);
  Verdict verdict = veto != nullptr ? verdict_of(*veto) : settle_direct(policy, context).verdict;
  const OperatorGrant* grant = find_grant(policy, host, protocol, port, true);
  // A lookup captures a secret's host on the web ports and on those that a grant names.
  const bool captured = grant != nullptr && grant->name && (grant->port || is_web_port(port)) &&
                        protocol == Protocol::Tcp && carries_secret(policy, host.text(), port);
  if (!captured) apply_grant(grant, verdict);
  return verdict;
}

TunnelVerdict judge_tunnel(const Policy& policy, const Host& host, std::uint16_t port) {
  if (is_host_ports_name(host)) {
    const Verdict verdict = judge_host_port(policy, Protocol::Tcp, port);
    return {verdict, false, verdict.allowed(), verdict.allowed()};
  }
  TunnelVerdict result = judge_tunnel_by_rules(policy, host, port);
  if (const OperatorGrant* grant = find_grant(policy, host, Protocol::Tcp, port)) {
    apply_grant(grant, result.verdict);
    result.depends_on_inside = false;
    result.port_named = true;
    result.direct |= opens_directly(*grant, Protocol::Tcp, port);
  }
  if (result.verdict.decision != Action::Block && carries_secret(policy, host.text(), port)) {
    result.verdict.decision = Action::Block;
    result.depends_on_inside = result.for_secret = true;
    result.direct = false;
  }
  return result;
}

HttpVerdict judge_http(const Policy& policy, const HttpRequest& request) {
  if (is_host_ports_name(request.host)) {
    return {judge_host_port(policy, Protocol::Tcp, request.port)};
  }
  cel::Arena arena;
  Context context(policy);
  context.set_destination(request.host, request.port);
  context.set_request(request, arena);
  Outcome outcome = settle_request(policy, context);
  if (outcome.uncertain) outcome.verdict = {};
  apply_approvals(policy, request.host, request.port, outcome.verdict);
  const bool granted =
      apply_grant(find_grant(policy, request.host, Protocol::Tcp, request.port), outcome.verdict);
  return {std::move(outcome.verdict), outcome.uncertain && !granted};
}

PermissionVerdict judge_permission(const Policy& policy, const PermissionRequest& request) {
  const std::optional<HostPort>& to = request.destination;
  if (to && is_host_ports_name(to->host)) {
    return {judge_host_port(policy, request.protocol, to->port)};
  }
  cel::Arena arena;
  Context context = permission_context(policy, request, arena);
  Outcome outcome = settle_request(policy, context);
  PermissionVerdict result{outcome.uncertain ? Verdict{} : std::move(outcome.verdict)};
  result.uncertain = outcome.uncertain;
  if (to && request.protocol == Protocol::Tcp) {
    apply_approvals(policy, to->host, to->port, result.verdict);
  }
  if (!to ||
      apply_grant(find_grant(policy, to->host, request.protocol, to->port), result.verdict)) {
    return result;
  }
  if (result.verdict.allowed()) {
    if (const Verdict direct = settle_direct(policy, context).verdict; direct.allowed()) {
      result.verdict.rule = direct.rule;
      result.direct = true;
    }
  }
  return result;
}

}  // namespace outcall::policy
