#include "policy/definitions.hpp"

#include <algorithm>

#include "cel/parser.hpp"
#include "core/text.hpp"
#include "policy/context.hpp"

namespace outcall::policy {
namespace {

constexpr int kMaxDefinitionLevels = 64;

struct Reference {
  std::size_t offset = 0;  // Of the '$'.
  std::string_view name;

  std::size_t end() const { return offset + 1 + name.size(); }
};

// The end of the CEL string literal whose opening quote is at `start`.
std::size_t end_of_literal(std::string_view text, std::size_t start) {
  const std::string prefix = to_lower(
      text.substr(start - std::min<std::size_t>(start, 2), std::min<std::size_t>(start, 2)));
  const bool raw = prefix.ends_with('r') || prefix == "rb";
  const bool triple = text.substr(start, 3) == std::string(3, text[start]);
  const std::string_view closing = text.substr(start, triple ? 3 : 1);
  for (std::size_t i = start + closing.size(); i < text.size(); ++i) {
    if (text.substr(i).starts_with(closing)) return i + closing.size();
    if (text[i] == '\\' && !raw) ++i;
  }
  return text.size();
}

// Where each comment starts, and each '$' that is outside comments and string literals.
std::vector<std::size_t> marks_in(std::string_view text) {
  std::vector<std::size_t> marks;
  for (std::size_t i = 0; i < text.size();) {
    if (text[i] == '"' || text[i] == '\'') {
      i = end_of_literal(text, i);
    } else if (text.substr(i).starts_with("//")) {
      marks.push_back(i);
      i = text.find('\n', i);
    } else if (text[i++] == '$') {
      marks.push_back(i - 1);
    }
  }
  return marks;
}

std::vector<Reference> references_in(std::string_view text) {
  std::vector<Reference> found;
  if (!text.contains('$')) return found;
  for (const std::size_t mark : marks_in(text)) {
    if (text[mark] != '$') continue;
    std::size_t end = mark + 1;
    while (end < text.size() && (is_alnum(text[end]) || text[end] == '_')) ++end;
    found.push_back({mark, text.substr(mark + 1, end - mark - 1)});
  }
  return found;
}

}  // namespace

void Definitions::read(const yaml::Node& map) {
  for (std::size_t i = 0; i < map.items.size() && !report_.full(); i += 2) {
    const yaml::Node& name = *map.items[i];
    const yaml::Node& text = *map.items[i + 1];
    Definition& definition = definitions_[name.text];
    definition = {&name, &text, !text.text.contains("//") ? ")" : "\n)"};
    names_.push_back(name.text);
    const std::size_t errors = report_.error_count();
    if (name.text.empty() || !is_alnum_or(name.text, "_")) {
      report_.error(source_, name.at, "a definition's name holds only letters, digits and '_'");
    } else if (text.kind != yaml::Kind::Scalar) {
      report_.error(source_, text.at,
                    "a definition is CEL text; put one that starts with [ or { in quotes");
    } else {
      check_syntax(text);
    }
    definition.visited = report_.error_count() > errors;
  }
  for (const std::string_view name : names_) {
    if (!report_.full()) resolve(definitions_.at(name), 1);
  }
}

// A comment runs to the end of its line, and YAML joins the lines of most scalars.
bool Definitions::check_comments(const yaml::Node& scalar) {
  const std::string_view text = scalar.text;
  if (!scalar.folded || !text.contains("//")) return true;
  const std::vector<std::size_t> lines = yaml::line_starts_in(source_, scalar);
  for (const std::size_t mark : marks_in(text)) {
    if (text[mark] != '/') continue;
    const std::size_t end = text.find('\n', mark);
    for (auto line = std::upper_bound(lines.begin(), lines.end(), mark);
         line != lines.end() && *line < end; ++line) {
      if (text.substr(*line).starts_with("//")) continue;
      refuse(scalar, mark,
             "YAML joins these lines, so this comment would swallow the ones after it; write them "
             "below a |, as in `condition: |`, which keeps them apart");
      return false;
    }
  }
  return true;
}

// Each must parse by itself, or `a) || (b` could change the meaning of what surrounds it.
void Definitions::check_syntax(const yaml::Node& text) {
  if (text.text.size() > kMaxConditionSize) return refuse(text, 0, "this definition is over 1 MiB");
  if (!check_comments(text)) return;
  std::string alone(text.text);
  for (const Reference& reference : references_in(text.text)) alone[reference.offset] = '_';
  if (const auto parsed = cel::parse(alone, environment()); !parsed) {
    refuse(text, parsed.error().offset, parsed.error().message);
  }
}

void Definitions::resolve(Definition& definition, int depth) {
  if (definition.visited) return;
  definition.visited = definition.open = true;
  if (const auto inner = extent_of(*definition.text, depth)) {
    definition.extent = {inner->size + 1 + definition.closing.size(), inner->levels + 1};
  }
  definition.open = false;
}

// `depth` definitions are being resolved around this text.
std::optional<Definitions::Extent> Definitions::extent_of(const yaml::Node& text, int depth) {
  Extent total{text.text.size(), 0};
  for (const Reference& reference : references_in(text.text)) {
    const auto found = definitions_.find(reference.name);
    if (found == definitions_.end()) {
      refuse_undefined(text, reference.offset, reference.name);
      return std::nullopt;
    }
    Definition& definition = found->second;
    definition.used = true;
    if (definition.open) {
      refuse(text, reference.offset,
             fmt::format("${} is cyclic: it is defined in terms of itself", reference.name));
      return std::nullopt;
    }
    if (depth < kMaxDefinitionLevels) resolve(definition, depth + 1);
    if (depth + (definition.extent ? definition.extent->levels : 1) > kMaxDefinitionLevels) {
      refuse(text, reference.offset, "definitions are nested more than 64 levels deep");
      return std::nullopt;
    }
    if (!definition.extent) return std::nullopt;
    total.size = total.size + definition.extent->size - (1 + reference.name.size());
    total.levels = std::max(total.levels, definition.extent->levels);
  }
  if (total.size <= kMaxConditionSize) return total;
  refuse(text, 0, "this is over 1 MiB once its definitions are expanded");
  return std::nullopt;
}

std::optional<std::size_t> Definitions::measure(const yaml::Node& condition) {
  const auto extent = extent_of(condition, 0);
  return extent && check_comments(condition) ? std::optional(extent->size) : std::nullopt;
}

void Definitions::refuse_undefined(const yaml::Node& text, std::size_t offset,
                                   std::string_view name) {
  const auto close = nearest(name, names_);
  refuse(text, offset,
         fmt::format("{} is not defined in this file{}", quote(fmt::format("${}", name)),
                     close ? fmt::format("; did you mean \"${}\"?", printable(*close)) : ""));
}

void Definitions::refuse(const yaml::Node& text, std::size_t offset, std::string_view message) {
  report_.error(source_, yaml::position_in(source_, text, offset), message);
}

void Definitions::append_expanded(std::string_view text, std::string& out) const {
  std::size_t done = 0;
  for (const Reference& reference : references_in(text)) {
    const Definition& definition = definitions_.at(reference.name);
    out.append(text.substr(done, reference.offset - done)).append("(");
    append_expanded(definition.text->text, out);
    out += definition.closing;
    done = reference.end();
  }
  out += text.substr(done);
}

std::string Definitions::expand(const yaml::Node& condition) const {
  std::string out;
  append_expanded(condition.text, out);
  return out;
}

Position Definitions::locate(const yaml::Node& condition, std::size_t offset) const {
  for (const Reference& reference : references_in(condition.text)) {
    if (offset <= reference.offset) break;
    const Definition& definition = definitions_.at(reference.name);
    const std::size_t inside = offset - reference.offset;
    if (inside < definition.extent->size) return locate(*definition.text, inside - 1);
    offset = reference.end() + (inside - definition.extent->size);
  }
  return yaml::position_in(source_, condition, offset);
}

void Definitions::warn_of_unused() const {
  for (const std::string_view name : names_) {
    const Definition& definition = definitions_.at(name);
    if (definition.used) continue;
    report_.warn(
        source_, [&] { return definition.name->at; },
        fmt::format("unused definition {}", quote(name)));
  }
}

}  // namespace outcall::policy
