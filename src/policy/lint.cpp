#include <algorithm>
#include <set>

#include "core/text.hpp"
#include "policy/condition.hpp"
#include "policy/path_readings.hpp"
#include "policy/record_type.hpp"
#include "policy/word_advice.hpp"

namespace outcall::policy {
namespace {

using cel::Expr;
using cel::Form;

// A key of one of the context's maps, or of a map within one.
struct MapKey {
  std::string map;  // As CEL.
  std::string key;

  std::string entry() const { return fmt::format("{}[{}]", map, cel::string_literal(key)); }
};

std::optional<MapKey> indexed_key(const Expr& expr);

std::optional<MapKey> key_of(const Expr& map, const std::string& key) {
  if (field_among(map, set_of(Field::Headers, Field::RunContext))) return MapKey{map.text, key};
  const auto outer = indexed_key(map);
  return outer ? std::optional(MapKey{outer->entry(), key}) : std::nullopt;
}

// For `map["key"]` and `map.key`.
std::optional<MapKey> indexed_key(const Expr& expr) {
  if (expr.form == Form::Select) return key_of(expr.args[0], expr.text);
  if (!expr.is(Form::Operator, "[]") || expr.args[1].form != Form::String) return std::nullopt;
  return key_of(expr.args[0], expr.args[1].text);
}

// For `"key" in map` and `has(map.key)`.
std::optional<MapKey> tested_key(const Expr& expr) {
  if (expr.form == Form::Has) return indexed_key(expr.args[0]);
  if (!expr.is(Form::Operator, "in") || expr.args[0].form != Form::String) return std::nullopt;
  return key_of(expr.args[1], expr.args[0].text);
}

void warn_of_unguarded_keys(const Expr& condition, Action action,
                            std::vector<cel::Diagnostic>& warnings) {
  std::set<std::string> guarded;
  cel::walk(condition, [&](const Expr& expr) {
    if (const auto tested = tested_key(expr)) guarded.insert(tested->entry());
    // Every permission check has these, and nothing else has a `run.tool`.
    if (!field_among(expr, set_of(Field::Tool))) return;
    for (const char* key : {"action_type", "target", "metadata"}) {
      guarded.insert(MapKey{"run.context", key}.entry());
    }
  });
  cel::walk(condition, [&](const Expr& expr) {
    const auto read = indexed_key(expr);
    if (!read || !guarded.insert(read->entry()).second) return;
    warnings.push_back(
        {expr.begin,
         printable(fmt::format(
             "unguarded map index: without that key {} is an error, and a {} rule "
             "then matches; guard it with {} in {} && ...",
             read->entry(), action_name(action), cel::string_literal(read->key), read->map))});
  });
}

// The field, if any, that `expr` reads as an address.
const Expr* field_read_as_address(const Expr& expr) {
  const bool converts = (expr.is(Form::Call, "ip") && expr.args.size() == 1) ||
                        (expr.is(Form::Method, "containsIP") && expr.args.size() == 2);
  return converts && field_among(expr.args.back(), kHostFields) ? &expr.args.back() : nullptr;
}

void warn_of_unguarded_addresses(const Expr& condition, Action action,
                                 std::vector<cel::Diagnostic>& warnings) {
  bool guarded = false;
  const Expr* first = nullptr;
  cel::walk(condition, [&](const Expr& expr) {
    if (const Expr* field = field_read_as_address(expr)) {
      if (first == nullptr) first = field;
      return;
    }
    // Any other test of network.ip will do, since that is an address or empty.
    const FieldSet telling = expr.is(Form::Call, "isIP") ? kHostFields : set_of(Field::Ip);
    for (const Expr& arg : expr.args) guarded |= field_among(arg, telling).has_value();
  });
  if (first == nullptr || guarded) return;
  warnings.push_back(
      {first->begin,
       fmt::format("unguarded address: for a name this is an error, so the {0} rule matches every "
                   "name; guard it with isIP({1}) && ...",
                   action_name(action), first->text)});
}

std::string advice_on_spelling(const std::string& text, const std::string& right) {
  if (text == right) return {};
  return fmt::format("{} never matches; write {}", quote(text), quote(right));
}

std::string advice_on_choice(const std::string& text, std::string_view one,
                             std::string_view other) {
  const std::string lower = to_lower(text);
  if (lower == one || lower == other) return advice_on_spelling(text, lower);
  return fmt::format("{} never matches; use {} or {}", quote(text), one, other);
}

// `test` is "==" or a method's name.
std::string advice_on_path(const std::string& text, std::string_view test, Action action) {
  if (encode_path(text) != text && (test != "matches" || !text.contains(' '))) {
    return fmt::format("clients send {} as {}; write that", quote(text), quote(encode_path(text)));
  }
  if (test == "matches") return {};
  if (text.find_first_of("?#") != std::string::npos) {
    return fmt::format("{} never matches: a path has no query or fragment; test http.query",
                       quote(text));
  }
  if (text != "*" && text.contains('*')) {
    return "* is no wildcard here; use `paths`, or startsWith";
  }
  if (test == "==" || test == "startsWith") {
    if (!text.starts_with('/') && text != "*") {
      return fmt::format("{} never matches: a path starts with \"/\"", quote(text));
    }
    // Looking for an escaped slash is a fair thing for a block to do.
    const std::string read =
        action == Action::Allow
            ? after_steps(text, {PathStep::DecodeOrdinary, PathStep::DecodeSlash})
            : after_steps(text, {PathStep::DecodeOrdinary});
    const std::string normal =
        action == Action::Allow && test == "==" ? normalised_path(read).value_or(read) : read;
    if (normal != text) {
      return fmt::format("a server may read {} as {}, which this does not match; use `paths`",
                         quote(text), quote(normal));
    }
  }
  return advice_on_placeholder(text);
}

std::string advice_on_literal(Field field, const std::string& text, Action action) {
  switch (field) {
    case Field::Agent:
      return advice_on_agent(text);
    case Field::Method:
      return text == to_upper(text) ? advice_on_method(text)
                                    : advice_on_spelling(text, to_upper(text));
    case Field::RecordType: {
      const auto type = parse_record_type(text);
      return type ? advice_on_spelling(text, record_type_name(*type)) : type.error().message;
    }
    case Field::Scheme:
      return advice_on_choice(text, "http", "https");
    case Field::Protocol:
      return advice_on_choice(text, "tcp", "udp");
    default:
      return advice_on_path(text, "==", action);
  }
}

void warn_of_odd_literals(const Expr& expr, Action action, std::vector<cel::Diagnostic>& warnings) {
  if (expr.args.empty()) return;
  const auto advise = [&](std::uint32_t offset, std::string advice) {
    if (!advice.empty()) warnings.push_back({offset, std::move(advice)});
  };
  for (const Field field : {Field::Agent, Field::Method, Field::RecordType, Field::Scheme,
                            Field::Protocol, Field::Path}) {
    for_each_compared(expr, set_of(field), [&](const Expr& literal) {
      if (literal.text.empty()) return;
      advise(literal.offset, advice_on_literal(field, literal.text, action));
    });
  }
  const bool searches = expr.text == "startsWith" || expr.text == "endsWith" ||
                        expr.text == "contains" || expr.text == "matches";
  if (expr.form == Form::Method && searches && expr.args.size() == 2 &&
      field_among(expr.args[0], set_of(Field::Path)) && expr.args[1].form == Form::String &&
      !expr.args[1].text.empty()) {
    advise(expr.args[1].offset, advice_on_path(expr.args[1].text, expr.text, action));
  }
  const auto key = expr.is(Form::Operator, "in") ? tested_key(expr) : indexed_key(expr);
  if (key && key->map == "http.headers") {
    advise(expr.begin, advice_on_spelling(key->key, to_lower(key->key)));
  }
}

}  // namespace

void lint(const Expr& condition, Action action, bool only_addresses,
          std::vector<cel::Diagnostic>& warnings) {
  cel::walk(condition, [&](const Expr& expr) { warn_of_odd_literals(expr, action, warnings); });
  if (action == Action::Allow) return;
  warn_of_unguarded_keys(condition, action, warnings);
  if (!only_addresses) warn_of_unguarded_addresses(condition, action, warnings);
}

}  // namespace outcall::policy
