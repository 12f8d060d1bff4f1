#include "cel/advice.hpp"

#include <algorithm>
#include <vector>

#include <fmt/format.h>

#include "core/text.hpp"

namespace outcall::cel {
namespace {

using Names = std::vector<std::string_view>;

// A slip of the keyboard, or the right letters in the wrong case.
std::optional<std::string_view> likely_meant(std::string_view word, const Names& choices) {
  const auto found = std::ranges::find_if(
      choices, [lower = to_lower(word)](std::string_view name) { return to_lower(name) == lower; });
  return found != choices.end() ? *found : nearest(word, choices);
}

Diagnostic with_suggestion(std::size_t offset, std::string_view problem, std::string_view meant) {
  return {offset, fmt::format("{}; did you mean {}?", problem, quote(meant))};
}

// The Name, then each Select on it.
std::vector<const Expr*> links_of(const Expr& expr) {
  std::vector<const Expr*> links{&expr};
  while (links.back()->form == Form::Select) links.push_back(&links.back()->args.front());
  std::reverse(links.begin(), links.end());
  return links;
}

Names fields_of(const std::string& prefix, const Environment& environment) {
  Names fields;
  for (const Variable& variable : environment.variables()) {
    if (variable.name.starts_with(prefix + ".")) {
      fields.push_back(std::string_view(variable.name).substr(prefix.size() + 1));
    }
  }
  return fields;
}

Diagnostic explain_unknown_field(const std::string& prefix, const Expr& select,
                                 const Names& fields) {
  const std::string problem = "unknown field " + quote(prefix + "." + select.text);
  auto meant = likely_meant(select.text, fields);
  for (const std::string_view field : fields) {
    if (!meant && (field.starts_with(select.text) || select.text.starts_with(field))) meant = field;
  }
  if (meant) return with_suggestion(select.offset, problem, fmt::format("{}.{}", prefix, *meant));
  return {select.offset, fmt::format("{}; {} has {}", problem, prefix, fmt::join(fields, ", "))};
}

std::string call_text(Form form, std::string_view name, std::span<const Type> types) {
  std::vector<std::string> texts;
  for (const Type& type : types) texts.push_back(type.text());
  if (form == Form::Call) return fmt::format("{}({})", name, fmt::join(texts, ", "));
  return fmt::format("{}.{}({})", texts.front(), name,
                     fmt::join(texts.begin() + 1, texts.end(), ", "));
}

}  // namespace

Diagnostic explain_unknown_name(const Expr& expr, const Environment& environment,
                                std::span<const std::string_view> bound) {
  const std::vector<const Expr*> links = links_of(expr);
  const std::size_t offset = links.front()->offset;
  std::string path = links.front()->text;
  if (const Names fields = fields_of(path, environment); !fields.empty()) {
    if (links.size() > 1) return explain_unknown_field(path, *links[1], fields);
    return {offset, fmt::format("{} is not a value; name one of its fields: {}", quote(path),
                                fmt::join(fields, ", "))};
  }

  Names names(bound.begin(), bound.end());
  for (const Variable& variable : environment.variables()) names.emplace_back(variable.name);
  names.insert(names.end(), {"true", "false", "null"});
  for (std::size_t i = 0; i < links.size(); ++i) {
    if (i > 0) path.append(".").append(links[i]->text);
    if (const auto meant = likely_meant(path, names)) {
      return with_suggestion(offset, "unknown name " + quote(path), *meant);
    }
  }
  const std::string problem = "unknown name " + quote(path);
  for (const std::string_view name : names) {
    if (name.ends_with("." + expr.text)) return with_suggestion(offset, problem, name);
  }
  return {offset, problem + "; if it is text, put it in quotes"};
}

Diagnostic explain_unknown_function(const Expr& expr) {
  const std::string problem = "unknown function " + quote(expr.text);
  const bool method = expr.form == Form::Method;
  if (find_function(method ? Form::Call : Form::Method, expr.text) != nullptr) {
    return {expr.offset, method ? fmt::format("{0} is not a method; write {0}(x)", expr.text)
                                : fmt::format("{0} is a method; write x.{0}(...)", expr.text)};
  }
  Names names = method ? Names(kMacros.begin(), kMacros.end()) : Names{"has"};
  for (const Function& function : library().functions()) {
    if (function.form == expr.form) names.push_back(function.name);
  }
  const auto meant = likely_meant(expr.text, names);
  return meant ? with_suggestion(expr.offset, problem, *meant) : Diagnostic{expr.offset, problem};
}

Diagnostic explain_arguments(const Expr& expr, const Function& function,
                             std::span<const Type> arguments) {
  if (function.form == Form::Operator) {
    std::string types = arguments.front().text();
    if (arguments.size() > 1) types += " and " + arguments.back().text();
    return {expr.offset, fmt::format("{} does not apply to {}", quote(function.name), types)};
  }
  if (function.name == "contains" && arguments.front().kind() != Kind::String) {
    return {expr.offset, fmt::format("contains is for strings, not {}; to find an item or a key, "
                                     "write x in y",
                                     arguments.front().text())};
  }
  std::vector<std::string> choices;
  choices.reserve(function.overloads.size());
  for (const Overload& overload : function.overloads) {
    choices.push_back(call_text(function.form, function.name, overload.parameters));
  }
  const auto shown = arguments.first(std::min(arguments.size(), 2 * kMostArguments));
  return {expr.offset,
          fmt::format("there is no {}; use {}", call_text(function.form, function.name, shown),
                      fmt::join(choices, " or "))};
}

}  // namespace outcall::cel
