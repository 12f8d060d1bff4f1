#include "cli/project/rule_edit.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "core/text.hpp"
#include "policy/yaml.hpp"

namespace outcall::cli {
namespace {

using policy::yaml::Kind;
using policy::yaml::Node;

// An empty list sets no limit.
template <class T>
bool admits_all(const std::vector<T>& limit, const std::vector<T>& wanted) {
  const auto is_listed = [&](const T& item) { return std::ranges::contains(limit, item); };
  return limit.empty() || (!wanted.empty() && std::all_of(wanted.begin(), wanted.end(), is_listed));
}

bool opens_all_of(const Allowance& rule, const Allowance& wanted) {
  const auto ports = [](const Allowance& of) {
    return of.ports.empty() ? std::vector<std::uint16_t>{80, 443} : of.ports;
  };
  return !rule.hosts.empty() && admits_all(rule.hosts, wanted.hosts) &&
         admits_all(ports(rule), ports(wanted)) && admits_all(rule.methods, wanted.methods) &&
         admits_all(rule.paths, wanted.paths) && (rule.allow_private || !wanted.allow_private);
}

// Each rule's id and what it does, by id.
Result<std::map<std::string, std::string>> meanings_in(const policy::SourceFile& file) {
  const auto rules = policy::RuleSet::load({&file, 1}, {policy::Tier::Project});
  if (!rules) return fail(rules);
  std::map<std::string, std::string> meanings;
  for (const policy::Rule& rule : (*rules)->rules()) {
    meanings[rule.id] = fmt::format("{} {}", policy::action_name(rule.action), rule.condition);
  }
  return meanings;
}

std::string block_items(const Allowances& rules, std::size_t indent) {
  std::string text;
  for (const Allowance& rule : rules) text += rule.yaml(indent);
  return text;
}

std::string flow_items(const Allowances& rules) {
  std::vector<std::string> items;
  for (const Allowance& rule : rules) {
    const std::string block = rule.yaml(0);
    std::vector<std::string_view> members = split(trim(block), '\n');
    for (std::string_view& member : members) member.remove_prefix(2);
    items.push_back(fmt::format("{{{}}}", fmt::join(members, ", ")));
  }
  return fmt::format("{}", fmt::join(items, ", "));
}

// Where the lines of a value end, before `end`. Comments at the margin belong to what follows.
std::size_t end_of_value(std::string_view text, std::size_t end) {
  while (end > 1) {
    const std::size_t start = text.rfind('\n', end - 2) + 1;
    const std::string_view line = text.substr(start, end - start);
    const std::string_view content = trim(line);
    if (!content.empty() && !line.starts_with('#') && content != "..." && content != "---") break;
    end = start;
  }
  return end;
}

struct Splice {
  std::size_t at = 0;
  std::size_t removed = 0;
  std::string text;
};

// Whole lines, at the end of one.
Splice lines_at(std::string_view text, std::size_t at, const std::string& lines) {
  return {at, 0, (at == 0 || text[at - 1] == '\n' ? "" : "\n") + lines};
}

Splice splice_into_list(const policy::Source& source, const Node& list, std::size_t next_key,
                        const Allowances& added) {
  const std::string_view text = source.text();
  const std::size_t start = source.offset_of(list.at);
  const std::size_t end = end_of_value(text, next_key);
  if (list.items.empty()) {
    // The value is nothing, "null" or "[]", and a comment may follow it.
    const std::size_t line_end = std::min(text.find('\n', start), text.size());
    const std::string_view rest = text.substr(start, line_end - start);
    const std::size_t comment = rest.find('#');
    const std::string kept(comment != std::string_view::npos ? trim(rest.substr(comment)) : "");
    const std::size_t colon = text.rfind(':', start) + 1;
    return {colon, std::min(line_end + 1, text.size()) - colon,
            fmt::format("{}{}\n{}", kept.empty() ? "" : " ", kept, block_items(added, 2))};
  }
  if (text[start] != '[') return lines_at(text, end, block_items(added, list.at.column));
  const std::size_t close = std::min(text.rfind(']', end), text.size());
  return {close, 0, (trim(text.substr(0, close)).ends_with(',') ? "" : ", ") + flow_items(added)};
}

Splice splice_for(const policy::Source& source, const Allowances& added) {
  const std::string_view text = source.text();
  cel::Arena arena;
  policy::yaml::Budget budget{policy::kMaxRuleBytes};
  policy::Report report;
  const Node& root = *policy::yaml::parse(source, arena, budget, report);
  if (root.kind != Kind::Map) return lines_at(text, text.size(), rule_file_of(added));
  for (std::size_t i = 0; i < root.items.size(); i += 2) {
    if (root.items[i]->text != "rules") continue;
    const bool is_last = i + 2 == root.items.size();
    return splice_into_list(source, *root.items[i + 1],
                            is_last ? text.size() : source.offset_of(root.items[i + 2]->at), added);
  }
  return lines_at(text, end_of_value(text, text.size()), "rules:\n" + block_items(added, 2));
}

}  // namespace

Allowances missing_from(const std::vector<policy::SourceFile>& files, const Allowances& wanted) {
  RuleIds taken;
  Allowances present;
  for (const policy::SourceFile& file : files) {
    const auto meanings = meanings_in(file);
    if (!meanings) continue;
    for (const auto& rule : *meanings) taken.insert(rule.first);
    for (Allowance& rule : allowances_in(file.text)) present.push_back(std::move(rule));
  }
  Allowances missing;
  for (Allowance rule : wanted) {
    const auto covers = [&](const Allowance& other) { return opens_all_of(other, rule); };
    if (std::any_of(present.begin(), present.end(), covers)) continue;
    rule.id = take_id(rule.id, taken);
    present.push_back(rule);
    missing.push_back(std::move(rule));
  }
  return missing;
}

Result<std::string> with_rules_appended(const policy::SourceFile& file, const Allowances& added) {
  auto expected = meanings_in(file);
  auto more = meanings_in({file.name, rule_file_of(added)});
  if (!expected || !more) return fail(expected ? more : expected);
  expected->merge(*more);

  const policy::Source source(file);
  const Splice splice = splice_for(source, added);
  const bool crlf = file.text.contains("\r\n");
  policy::SourceFile edited = file;
  edited.text.replace(file.text.size() - source.text().size() + splice.at, splice.removed,
                      fmt::format("{}", fmt::join(split(splice.text, '\n'), crlf ? "\r\n" : "\n")));
  // YAML has more layouts than are worth knowing, so the result is checked instead.
  if (meanings_in(edited).value_or(std::map<std::string, std::string>()) == *expected) {
    return edited.text;
  }
  return fail(Fault::Invalid, "cannot add to {} in the way that it is laid out; add by hand:\n{}",
              file.name, block_items(added, 2));
}

}  // namespace outcall::cli
