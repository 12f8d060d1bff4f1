#include <algorithm>
#include <tuple>

#include "cel/parser.hpp"
#include "core/text.hpp"
#include "policy/compiled.hpp"
#include "policy/condition.hpp"
#include "policy/explain.hpp"
#include "policy/request.hpp"

namespace outcall::policy {
namespace {

using cel::Expr;

// Each is parsed again, so in a large set only this many are looked at.
constexpr std::size_t kMaxExamined = 500;
constexpr std::size_t kMaxTermSize = 160;

// How a rule's hosts stand to the one asked about, from the closest.
enum class Kinship : std::uint8_t { Same, Similar, Any, Other };

struct Miss {
  Kinship kinship = Kinship::Any;
  int failed = 0;
  int passed = 0;
  std::string reason;

  auto distance() const { return std::tuple(kinship, failed, -passed); }
};

Kinship kinship_of(const Key& key, const Context& context) {
  if (key.field == Field::Agent) return Kinship::Any;
  const std::string_view host = context.destination();
  const bool suffix = key.shape == Key::Shape::Suffix;
  if (suffix ? host.ends_with(key.text) : host == key.text) return Kinship::Same;
  const std::string_view name = std::string_view(key.text).substr(suffix ? 1 : 0);
  const bool related = host == name || is_below(host, name) || is_below(name, host);
  // A slip of a letter or two is all that lies between their common start and end.
  const auto [a, b] = std::mismatch(host.begin(), host.end(), name.begin(), name.end());
  const auto [c, d] = std::mismatch(host.rbegin(), std::make_reverse_iterator(a), name.rbegin(),
                                    std::make_reverse_iterator(b));
  const bool slip = c.base() - a <= 2 && d.base() - b <= 2;
  return related || slip ? Kinship::Similar : Kinship::Other;
}

Kinship kinship_of(const Expr& term, const Context& context) {
  Kinship closest = Kinship::Other;
  const Guard guard = guard_of(term);
  if (guard.clauses.empty()) return Kinship::Any;
  for (const Clause& clause : guard.clauses) {
    for (const Key& key : clause) closest = std::min(closest, kinship_of(key, context));
  }
  return closest;
}

void collect_terms(const Expr& expr, std::vector<const Expr*>& terms) {
  if (expr.form != cel::Form::And) return terms.push_back(&expr);
  for (const Expr& term : expr.args) collect_terms(term, terms);
}

// On one line.
std::string term_text(std::string_view condition, const Expr& term) {
  std::string text;
  for (const char c : condition.substr(term.begin, term.end - term.begin)) {
    const bool blank = trim({&c, 1}).empty();
    if (!blank || !text.ends_with(' ')) text += blank ? ' ' : c;
  }
  return printable(text.size() > kMaxTermSize ? text.substr(0, kMaxTermSize) + "..." : text);
}

// `, but http.method is "POST"`, for the first plain field that the term reads.
std::string found_instead(const Expr& term, const Context& context) {
  std::string found;
  cel::walk(term, [&](const Expr& expr) {
    if (expr.form != cel::Form::Variable || !found.empty()) return;
    const cel::Value value = context.get(expr.slot);
    if (value.is(cel::Kind::String)) {
      found = fmt::format(", but {} is {}", expr.text, quote(value.as_string()));
    } else if (value.is(cel::Kind::Int)) {
      found = fmt::format(", but {} is {}", expr.text, value.as_int());
    }
  });
  return found;
}

// Tries each term of the rule's top-level `&&` by itself.
std::optional<Miss> miss_of(const Rule& rule, const Context& context) {
  auto condition = cel::parse(rule.condition, environment());
  if (!condition) return std::nullopt;
  std::vector<cel::Diagnostic> warnings;
  normalise_hosts(*condition, warnings);
  std::vector<const Expr*> terms;
  collect_terms(*condition, terms);

  Miss miss;
  for (const Expr* term : terms) {
    const auto program = cel::compile(*term, environment(), {.limits = limits_of(rule.tier)});
    if (!program) return std::nullopt;
    const Kinship kinship = kinship_of(*term, context);
    if (kinship == Kinship::Other) return std::nullopt;
    miss.kinship = std::min(miss.kinship, kinship);
    std::string error;
    const cel::Truth truth = program->test(context, &error);
    if (truth == cel::Truth::True || truth == cel::Truth::Unknown) {
      miss.passed += truth == cel::Truth::True ? 1 : 0;
    } else if (++miss.failed <= 3) {
      miss.reason += fmt::format(
          "{}needs {}{}", miss.failed > 1 ? "; " : "", term_text(rule.condition, *term),
          truth == cel::Truth::Error ? ", which failed: " + error : found_instead(*term, context));
    }
  }
  if (miss.kinship == Kinship::Any && miss.passed == 0 && miss.failed > 0) return std::nullopt;
  return miss;
}

// The caller's allow rules that are about traffic, those that mention the host first.
std::vector<const Matcher*> suspects(const Policy& policy, const Context& context) {
  std::vector<const Matcher*> found;
  for (const RuleSet* rules : policy.tiers()) {
    if (rules == nullptr) continue;
    for (const Matcher& matcher : rules->compiled().matchers) {
      const bool only_tools = matcher.reads(set_of(Field::Tool, Field::Args, Field::Flags)) &&
                              !matcher.reads(kTrafficFields | kLookupFields);
      if (matcher.action == Action::Allow && !only_tools) found.push_back(&matcher);
    }
  }
  if (found.size() <= kMaxExamined) return found;
  std::stable_partition(found.begin(), found.end(), [&](const Matcher* matcher) {
    return matcher->form.covers_name(context.destination()) ||
           matcher->rule->condition.contains(context.destination());
  });
  found.resize(kMaxExamined);
  return found;
}

}  // namespace

std::optional<NearestMiss> nearest_miss(const Policy& policy, const Context& context) {
  const Rule* closest = nullptr;
  Miss best;
  for (const Matcher* matcher : suspects(policy, context)) {
    auto miss = miss_of(*matcher->rule, context);
    if (!miss) continue;
    if (miss->failed == 0) {
      if (!policy.only || matcher->rule->tier != Tier::Operator) continue;
      miss->reason = "the container runs with --only, which skips the operator's allow rules";
    }
    if (closest == nullptr || miss->distance() < best.distance()) {
      closest = matcher->rule;
      best = std::move(*miss);
    }
  }
  if (closest == nullptr) return std::nullopt;
  return NearestMiss{closest, std::move(best.reason)};
}

}  // namespace outcall::policy
