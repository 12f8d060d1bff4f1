#include "policy/request.hpp"

#include <set>

#include "policy/compiled.hpp"
#include "policy/rule_file.hpp"

namespace outcall::policy {
namespace {

Result<> at_most(std::size_t limit, std::size_t count, std::string_view what) {
  if (count <= limit) return {};
  return fail(Fault::Invalid, "a request may have {} {}, and this one has {}", limit, what, count);
}

// YAML ends a comment at these, and a page or an editor may not, so a rule could hide behind one.
Result<> check_line_breaks(std::string_view text) {
  bool hidden = false;
  for (const std::string_view mark : {"\u0085", "\u2028", "\u2029"}) {
    hidden |= text.contains(mark);
  }
  for (auto at = text.find('\r'); at != std::string_view::npos; at = text.find('\r', at + 1)) {
    hidden |= text.substr(at, 2) != "\r\n";
  }
  if (hidden) return fail(Fault::Invalid, "lines must end in LF or CRLF, and nothing else");
  return {};
}

// Too many if the word stands in a string, and never too few.
std::size_t count_patterns(const Drafts& drafts) {
  constexpr std::string_view kCall = "matches";
  std::size_t count = 0;
  for (const Draft& draft : drafts.rules) {
    if (draft.condition == nullptr) continue;
    const std::string text = draft.file->definitions.expand(*draft.condition);
    for (auto at = text.find(kCall); at != std::string::npos; at = text.find(kCall, at + 1)) {
      ++count;
    }
  }
  return count;
}

// What must hold before anything is expanded or compiled.
Result<> check_before_loading(const SourceFile& source, LoadOptions options) {
  cel::Arena lists;
  Drafts drafts{options, lists};
  drafts.yaml_budget = {2 * kMaxRequestBytes, "128 KiB"};
  RuleFile file(source, drafts.report);
  read_rule_file(file, drafts);
  if (drafts.report.failed()) return drafts.report.failure();
  if (drafts.rules.empty()) return fail(Fault::Invalid, "the file has no rules");

  std::size_t conditions = 0;
  for (const Draft& draft : drafts.rules) conditions += draft.condition != nullptr ? 1 : 0;
  return at_most(100, drafts.rules.size(), "rules")
      .and_then([&] { return at_most(16, conditions, "conditions"); })
      .and_then([&] {
        return at_most(16384, drafts.condition_bytes,
                       "bytes of conditions, with definitions expanded");
      })
      .and_then([&] { return at_most(16, count_patterns(drafts), "uses of `matches`"); });
}

// The firewall asks for a verdict on each port of a name, and on each part of a network.
Result<> check_destinations(const Compiled& compiled) {
  std::set<std::uint16_t> ports;
  for (const Matcher& matcher : compiled.matchers) {
    ports.insert(matcher.form.ports.begin(), matcher.form.ports.end());
  }
  const std::set<Cidr> networks(compiled.networks.begin(), compiled.networks.end());
  return at_most(16, ports.size(), "ports").and_then([&] {
    return at_most(64, networks.size() * std::max<std::size_t>(ports.size(), 1),
                   "pairs of an address or network and a port");
  });
}

}  // namespace

Result<std::shared_ptr<const RuleSet>> check_request(const SourceFile& file, bool proxy_enabled) {
  const LoadOptions options{Tier::Request, proxy_enabled};
  const auto small = at_most(kMaxRequestBytes, file.text.size(), "bytes")
                         .and_then([&] { return check_line_breaks(file.text); })
                         .and_then([&] { return check_before_loading(file, options); });
  if (!small) return fail(small);
  auto rules = RuleSet::load({&file, 1}, options);
  if (!rules) return rules;
  if (const auto few = check_destinations((*rules)->compiled()); !few) return fail(few);
  return rules;
}

}  // namespace outcall::policy
