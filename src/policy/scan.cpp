#include "policy/scan.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "policy/path_readings.hpp"

namespace outcall::policy {
namespace {

constexpr std::uint16_t kElasticsearchPort = 9200;

bool covers_port(const OperatorGrant& grant, Protocol protocol, std::uint16_t port) {
  return grant.protocol.value_or(protocol) == protocol && grant.port.value_or(port) == port;
}

// Higher for the verdict that lets less through.
int strictness(const Verdict& verdict) {
  if (verdict.allowed()) return verdict.allow_private() ? 0 : 1;
  return verdict.decision == Action::Ask ? 2 : 3;
}

void add_once(std::vector<std::string>& errors, std::string error) {
  if (!std::ranges::contains(errors, error)) {
    errors.push_back(std::move(error));
  }
}

// Whether some path could get this request a stricter verdict.
bool path_matters(const Policy& policy, Context context, const Verdict& verdict) {
  context.set_unknown(set_of(Field::Path));
  Scan scan(policy, context);
  while (const Matcher* matcher = scan.next()) {
    if (strictness(verdict_of(*matcher)) > strictness(verdict)) return true;
  }
  return !scan.certain();
}

void judge_other_readings(const Policy& policy, Context context, Outcome& outcome,
                          std::string* refused_as) {
  const auto readings = other_readings(context.text(Field::Path));
  if (!readings) {
    outcome = {{.errors = {"the path is refused, as servers could read it in too many ways"}}};
    return;
  }
  for (const PathReading& reading : *readings) {
    context.set_reading(reading);
    Outcome again = settle(policy, context);
    if (again.uncertain || strictness(again.verdict) > strictness(outcome.verdict)) {
      std::swap(outcome, again);
      if (refused_as != nullptr) *refused_as = reading.text;
    }
    for (std::string& error : again.verdict.errors) {
      add_once(outcome.verdict.errors, std::move(error));
    }
    if (outcome.uncertain || outcome.verdict.decision == Action::Block) return;
  }
}

}  // namespace

Scan::Scan(const Policy& policy, const Context& context, std::vector<std::string>* errors,
           const Matcher* until)
    : policy_(policy),
      context_(context),
      errors_(errors),
      until_(until),
      tier_(next_tier()),
      candidates_(tier_ != nullptr ? tier_->compiled().candidates(context) : Candidates::all(0)) {}

const RuleSet* Scan::next_tier() {
  const auto tiers = policy_.tiers();
  while (tiers_passed_ < tiers.size()) {
    if (const RuleSet* rules = tiers[tiers_passed_++]) return rules;
  }
  return nullptr;
}

const Matcher* Scan::next_candidate(bool& proven) {
  while (tier_ != nullptr) {
    if (const auto candidate = candidates_.next()) {
      const Matcher& matcher = tier_->compiled().matchers[candidate->position];
      const bool skipped =
          policy_.only && matcher.action == Action::Allow && tier_ == policy_.operator_rules.get();
      proven = candidate->proven;
      position_ = candidate->position;
      traits_ = &tier_->compiled().stand_in(*candidate);
      if (!skipped) return &matcher;
    } else {
      tier_ = next_tier();
      if (tier_ != nullptr) candidates_ = tier_->compiled().candidates(context_);
    }
  }
  return nullptr;
}

bool Scan::matches(const Matcher& matcher, bool proven) {
  std::string error;
  const cel::Truth truth = proven && !traits_->names_connect && !traits_->sees_name
                               ? traits_->form.test_limits(context_)
                               : matcher.test(context_, errors_ != nullptr ? &error : nullptr);
  if (truth == cel::Truth::False) return false;
  if (truth == cel::Truth::Error) {
    const bool allows = matcher.action == Action::Allow;
    const Rule& rule = *matcher.rule;
    if (errors_ != nullptr) {
      add_once(*errors_, fmt::format("rule {} ({}:{}) failed, so it {}: {}", quote(rule.id),
                                     printable(rule.file), rule.line,
                                     allows ? "was skipped" : "matches", error));
    }
    if (allows) return false;
  }
  certain_ = truth != cel::Truth::Unknown;
  return true;
}

const Matcher* Scan::next() {
  while (!certain_) {
    bool proven = false;
    const Matcher* matcher = next_candidate(proven);
    if (matcher == nullptr || matcher == until_) break;
    if (matches(*matcher, proven)) return matcher;
  }
  return nullptr;
}

Outcome settle(const Policy& policy, const Context& context) {
  Outcome outcome;
  if (policy.mode != Mode::Enforce && !context.destination().empty() &&
      context.text(Field::Protocol) == protocol_name(Protocol::Tcp)) {
    outcome.verdict.decision = default_action(policy);
  }
  Scan scan(policy, context, &outcome.verdict.errors);
  while (const Matcher* matcher = scan.next()) {
    if (scan.certain()) {
      outcome.decider = matcher;
      outcome.verdict.decision = scan.traits().action;
      outcome.verdict.rule = scan.rule();
      break;
    }
    outcome.uncertain = true;
  }
  return outcome;
}

Outcome settle_request(const Policy& policy, const Context& context, std::string* refused_as) {
  Outcome outcome = settle(policy, context);
  if (!outcome.uncertain && outcome.verdict.decision != Action::Block &&
      context[Field::Path].is_concrete() && !is_plain_path(context.text(Field::Path)) &&
      path_matters(policy, context, outcome.verdict)) {
    judge_other_readings(policy, context, outcome, refused_as);
  }
  if (const Matcher* veto = lookup_veto(policy, context)) {
    const bool by_default = outcome.decider == nullptr && veto->action == Action::Block;
    if (by_default || strictness(verdict_of(*veto)) > strictness(outcome.verdict)) {
      outcome = {verdict_of(*veto), veto, outcome.uncertain && veto->action != Action::Block};
    }
  }
  return outcome;
}

const Matcher* lookup_veto(const Policy& policy, const Context& connection) {
  const auto may_veto = [](const RuleSet* rules) {
    return rules != nullptr && rules->compiled().vetoes_lookups;
  };
  if (std::ranges::none_of(policy.tiers(), may_veto)) return nullptr;
  const std::string_view name = connection.destination();
  if (name.empty() || !connection.text(Field::Ip).empty()) return nullptr;
  const Context query = Context::of_lookup(policy, name, "A");
  const Matcher* first = Scan(policy, query).next();
  return first != nullptr && first->action != Action::Allow && first->reads(kLookupFields)
             ? first
             : nullptr;
}

bool carries_secret(const Policy& policy, std::string_view host, std::uint16_t port) {
  if (policy.secret_hosts.empty() || !policy.proxy_enabled || is_guarded_port(port)) return false;
  const auto parsed = Host::parse(host);
  return parsed && std::any_of(policy.secret_hosts.begin(), policy.secret_hosts.end(),
                               [&](const auto& pattern) { return matches_host(pattern, *parsed); });
}

DirectOutcome settle_direct(const Policy& policy, Context context) {
  const auto port = static_cast<std::uint16_t>(context[Field::Port].as_int());
  context.set_tunnel(port == 80 ? "http" : "https");
  // Nothing will see whether it is TLS. The other guarded ports are no place for HTTP.
  if (!is_web_port(port) && (!is_guarded_port(port) || port == kElasticsearchPort)) {
    context.set_unknown(set_of(Field::Scheme));
  }
  DirectOutcome outcome;
  Scan scan(policy, context);
  while (const Matcher* matcher = scan.next()) {
    const bool objects = matcher->action != Action::Allow || matcher->mode == EgressMode::Intercept;
    if (!scan.certain()) {
      outcome.uncertain |= objects || matcher->is_direct(port);
      if (objects) return {{.rule = matcher->rule}, true};
    } else if (matcher->leaves_route_open()) {
      scan.go_on();
    } else if (matcher->action != Action::Allow || matcher->is_direct(port)) {
      outcome.verdict = verdict_of(*matcher);
    }
  }
  outcome.uncertain &= !outcome.verdict.allowed();
  if (outcome.verdict.allowed() && context.text(Field::Protocol) == protocol_name(Protocol::Tcp) &&
      carries_secret(policy, context.destination(), port)) {
    outcome.verdict.decision = Action::Block;
  }
  return outcome;
}

bool opens_directly(const OperatorGrant& grant, Protocol protocol, std::uint16_t port) {
  return covers_port(grant, protocol, port) &&
         (grant.network || grant.direct || protocol != Protocol::Tcp || !is_web_port(port));
}

const OperatorGrant* find_grant(const Policy& policy, const Host& host, Protocol protocol,
                                std::uint16_t port, bool direct_only) {
  const std::optional<Ipv4> address = host.address() ? host.address()->v4() : std::nullopt;
  // The oldest of those that open the most.
  const auto rank = [](const OperatorGrant& grant) {
    return std::pair(!grant.allow_private, grant.handle);
  };
  const OperatorGrant* found = nullptr;
  const auto consider = [&](OperatorGrants::Candidates grants) {
    for (const OperatorGrant& grant : grants) {
      const bool here =
          grant.network ? address && grant.network->contains(*address) : grant.name == host;
      if (!here || !(direct_only ? opens_directly : covers_port)(grant, protocol, port)) continue;
      if (found == nullptr || rank(grant) < rank(*found)) found = &grant;
    }
  };
  consider(policy.grants.of_name(host.text()));
  if (address) {
    consider(policy.grants.of_address(*address));
    consider(policy.grants.of_wider_networks());
  }
  return found;
}

}  // namespace outcall::policy
