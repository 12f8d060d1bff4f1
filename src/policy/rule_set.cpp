#include "policy/rule_set.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <deque>
#include <functional>
#include <tuple>

#include <fmt/ranges.h>

#include "core/text.hpp"
#include "policy/compiled.hpp"
#include "policy/condition.hpp"
#include "policy/request.hpp"
#include "policy/rule_file.hpp"
#include "policy/shadow.hpp"

namespace outcall::policy {
namespace {

constexpr std::array<std::uint16_t, 2> kDefaultPorts{80, 443};
constexpr std::uint8_t kMaxKinds = 64;

// Open addressing, since a node for each id would be a twentieth of a large load's time.
void refuse_repeated_ids(Drafts& drafts) {
  struct Seen {
    std::uint32_t hash = 0;
    std::uint32_t number = 0;  // Of the draft, from 1.
  };
  std::vector<Seen> table(std::bit_ceil(drafts.rules.size() * 3 / 2 + 1));
  std::uint32_t number = 0;
  for (const Draft& draft : drafts.rules) {
    ++number;
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string>()(draft.rule.id));
    for (std::size_t at = hash;; ++at) {
      Seen& seen = table[at & (table.size() - 1)];
      if (seen.number == 0) {
        seen = {hash, number};
        break;
      }
      const Rule& first = drafts.rules[seen.number - 1].rule;
      if (seen.hash != hash || first.id != draft.rule.id) continue;
      drafts.report.error(draft.file->source, draft.id->at,
                          fmt::format("repeated id {}, first used at {}:{}", quote(first.id),
                                      printable(first.file), first.line));
      break;
    }
  }
}

// Settles what the rule's keys mean together: its default ports, whether it covers lookups, and
// which of its ports are direct.
void interpret(const Draft& draft, Matcher& matcher) {
  ShortForm& form = matcher.form = draft.form;
  matcher.action = draft.rule.action;
  matcher.mode = draft.rule.mode;
  matcher.allow_private_ips = draft.rule.allow_private_ips;
  const bool blocks = matcher.action == Action::Block;
  const bool direct_mode = matcher.mode == EgressMode::DirectIp;
  const bool lists_ports = !form.ports.empty();
  const bool looks_inside = form.looks_inside;
  const bool reads_lookup = matcher.reads(kLookupFields);

  if (!lists_ports && !blocks && (form.has_hosts() || direct_mode)) form.ports = kDefaultPorts;
  form.port_optional = !blocks && (!draft.has_ports_key || reads_lookup);
  // A block on `hosts` takes the name away too, unless it is about only some of the traffic.
  const bool whole_host = !lists_ports && !looks_inside && !matcher.reads(kTrafficFields);
  form.covers_lookups = reads_lookup || (blocks && whole_host);

  matcher.sees_name = reads_lookup && (lists_ports || looks_inside || direct_mode);
  matcher.direct_beyond_web = !matcher.mode && !looks_inside &&
                              !std::all_of(form.ports.begin(), form.ports.end(), is_web_port);
  matcher.names_connect = std::binary_search(form.methods.begin(), form.methods.end(), "CONNECT") ||
                          (matcher.condition != nullptr && matcher.condition->inside_tunnel);
}

// Gives the condition's guard, and leaves its expanded text in the rule.
Guard add_condition(Draft& draft, Matcher& matcher, Compiled& compiled, Report& report) {
  if (draft.condition == nullptr) return {.exact = true};
  const RuleFile& file = *draft.file;
  const std::string text = file.definitions.expand(*draft.condition);
  const auto locate = [&](std::size_t at) { return file.definitions.locate(*draft.condition, at); };
  const ShortForm& form = draft.form;
  const bool only_addresses = form.has_hosts() && form.names.empty() && form.suffixes.empty();
  auto made =
      compile_condition(text, draft.rule.action, only_addresses, limits_of(draft.rule.tier));
  if (!made) {
    report.error(file.source, locate(made.error().offset), made.error().message);
    return {};
  }
  for (const cel::Diagnostic& warning : made->warnings) {
    report.warn(file.source, [&] { return locate(warning.offset); }, warning.message);
  }
  draft.rule.condition = trim(text);
  matcher.condition = std::make_unique<const Condition>(std::move(made->condition));
  compiled.networks.insert(compiled.networks.end(), made->networks.begin(), made->networks.end());
  return std::move(made->guard);
}

std::string both_conditions(std::string listed, std::string written) {
  if (listed.empty() || written.empty()) return listed.empty() ? written : listed;
  const bool may_end_in_comment = written.contains("//");
  return fmt::format("{} && ({}{})", listed, written, may_end_in_comment ? "\n" : "");
}

void warn_at_id(const Draft& draft, Report& report, std::string_view message) {
  report.warn(draft.file->source, [&] { return draft.id->at; }, message);
}

// Whether the rule names CONNECT, and seems also to speak of the requests in a tunnel.
bool mixes_connect(const Matcher& matcher) {
  if (!matcher.names_connect) return false;
  const ShortForm& form = matcher.form;
  // Refusing the tunnel refuses the other methods with it.
  const bool other_methods = form.methods.size() > 1 && matcher.action == Action::Allow;
  if (other_methods || !form.paths.empty()) return true;
  if (matcher.condition == nullptr) return false;
  return matcher.condition->inside_tunnel ? matcher.condition->mixes_connect
                                          : matcher.reads(kInsideFields);
}

std::string describe(const Shadowed& shadowed, const Rule& rule) {
  const std::string by = fmt::format("{} ({}:{}), which comes first", quote(shadowed.by->id),
                                     printable(shadowed.by->file), shadowed.by->line);
  if (shadowed.host.empty()) {
    return fmt::format("rule {} never applies: it is shadowed by {}", quote(rule.id), by);
  }
  const std::string ports =
      shadowed.ports.empty() ? "" : fmt::format(" on port {}", fmt::join(shadowed.ports, " or "));
  return fmt::format("rule {} does not apply to {}{}: it is shadowed there by {}", quote(rule.id),
                     quote(shadowed.host), ports, by);
}

std::uint8_t kind_of(const Matcher& matcher, std::vector<const Matcher*>& first_of_kind) {
  if (matcher.form.looks_inside || matcher.names_connect || matcher.sees_name) return 0;
  const auto traits = [](const Matcher& of) {
    return std::tie(of.action, of.mode, of.allow_private_ips, of.form.port_optional);
  };
  const auto ports = matcher.form.ports;
  std::uint8_t kind = 1;
  for (const Matcher* first : first_of_kind) {
    if (traits(*first) == traits(matcher) && std::ranges::equal(first->form.ports, ports))
      return kind;
    if (++kind > kMaxKinds) return 0;
  }
  first_of_kind.push_back(&matcher);
  return kind;
}

// Appends the rule's matcher, and gives its guard.
Guard compile_rule(Draft& draft, Compiled& compiled, Report& report) {
  Matcher& matcher = compiled.matchers.emplace_back();
  Guard written = add_condition(draft, matcher, compiled, report);
  interpret(draft, matcher);
  const ShortForm& form = matcher.form;
  draft.rule.condition = both_conditions(form.as_cel(), std::move(draft.rule.condition));
  if (draft.rule.ports.empty() && !form.ports.empty() && matcher.reads(set_of(Field::Port))) {
    warn_at_id(draft, report,
               fmt::format("rule {} tests network.port but has no `ports`, so it covers only 80 "
                           "and 443",
                           quote(draft.rule.id)));
  }
  if (mixes_connect(matcher)) {
    warn_at_id(draft, report,
               fmt::format("rule {} names CONNECT, so it judges an HTTPS tunnel as that one "
                           "request, and its other limits may not hold inside; leave CONNECT out "
                           "to have each request judged",
                           quote(draft.rule.id)));
  }

  compiled.kinds.push_back(kind_of(matcher, compiled.first_of_kind));
  compiled.vetoes_lookups |= matcher.action != Action::Allow && matcher.reads(kLookupFields);
  compiled.networks.insert(compiled.networks.end(), form.networks.begin(), form.networks.end());
  if (matcher.has_direct_port() && !form.networks.empty()) {
    compiled.direct_to_networks.push_back(&matcher);
  }
  Guard guard = guard_of(form);
  guard.exact = written.exact;
  for (Clause& clause : written.clauses) guard.clauses.push_back(std::move(clause));
  return guard;
}

// By priority, file name and position.
std::vector<Draft*> in_evaluation_order(std::vector<Draft>& drafts) {
  std::vector<Draft*> order;
  order.reserve(drafts.size());
  for (Draft& draft : drafts) order.push_back(&draft);
  const auto before = [](const Draft* a, const Draft* b) {
    return a->rule.priority < b->rule.priority;
  };
  if (!std::is_sorted(order.begin(), order.end(), before)) {
    std::stable_sort(order.begin(), order.end(), before);
  }
  return order;
}

std::vector<const SourceFile*> by_name(std::span<const SourceFile> files) {
  std::vector<const SourceFile*> sorted;
  for (const SourceFile& file : files) sorted.push_back(&file);
  std::stable_sort(sorted.begin(), sorted.end(),
                   [](const SourceFile* a, const SourceFile* b) { return a->name < b->name; });
  return sorted;
}

}  // namespace

Result<std::shared_ptr<const RuleSet>> RuleSet::load(std::span<const SourceFile> files,
                                                     LoadOptions options) {
  const auto compiled = std::make_shared<Compiled>();
  Drafts drafts{options, compiled->arena};
  Report& report = drafts.report;
  std::deque<RuleFile> read;
  for (const SourceFile* file : by_name(files)) {
    if (!report.full()) read_rule_file(read.emplace_back(*file, report), drafts);
  }
  refuse_repeated_ids(drafts);
  if (report.failed()) return report.failure();

  const std::vector<Draft*> order = in_evaluation_order(drafts.rules);
  RuleSet set;
  std::vector<Guard> guards;
  // Pointers into the first two are kept, so they must never grow.
  set.rules_.reserve(order.size());
  compiled->matchers.reserve(order.size());
  guards.reserve(order.size());
  for (Draft* draft : order) {
    if (report.full()) break;
    guards.push_back(compile_rule(*draft, *compiled, report));
    compiled->matchers.back().rule = &set.rules_.emplace_back(std::move(draft->rule));
  }
  if (report.failed()) return report.failure();

  std::sort(compiled->networks.begin(), compiled->networks.end());
  if (options.indexed) compiled->index.emplace(guards);
  for (const Shadowed& shadowed : find_shadowed(*compiled, guards)) {
    warn_at_id(*order[shadowed.position], report,
               describe(shadowed, set.rules_[shadowed.position]));
  }
  set.warnings_ = report.take_warnings();
  set.tests_ = std::move(drafts.tests);
  set.compiled_ = compiled;
  return std::make_shared<const RuleSet>(std::move(set));
}

}  // namespace outcall::policy
