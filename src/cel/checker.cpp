#include "cel/checker.hpp"

#include <algorithm>

#include "cel/advice.hpp"
#include "cel/library.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

bool is_container(const Type& type) {
  return type.kind() == Kind::List || type.kind() == Kind::Map;
}

bool may_be(const Type& type, Kind kind) {
  return type.kind() == kind || type.kind() == Kind::Dyn;
}

// Whether one value could have both types.
bool compatible(const Type& a, const Type& b) {
  if (a.kind() != b.kind()) return a.kind() == Kind::Dyn || b.kind() == Kind::Dyn;
  return !is_container(a) || (compatible(a.key(), b.key()) && compatible(a.element(), b.element()));
}

// Whether values of these types could be equal. A comparison that never holds is a mistake.
bool comparable(const Type& a, const Type& b) {
  if (is_container(a) && a.kind() == b.kind()) {
    return comparable(a.key(), b.key()) && comparable(a.element(), b.element());
  }
  // Times are protobuf messages to CEL, and a message may be null.
  const auto nullable = [](Kind kind) { return kind == Kind::Timestamp || kind == Kind::Duration; };
  return compatible(a, b) || (is_number(a.kind()) && is_number(b.kind())) ||
         (a.kind() == Kind::Null && nullable(b.kind())) ||
         (b.kind() == Kind::Null && nullable(a.kind()));
}

// The most that is known about a value of either type.
Type either(const Type& a, const Type& b) {
  if (a.kind() != b.kind()) return Kind::Dyn;
  if (a.kind() == Kind::List) return Type::list(either(a.element(), b.element()));
  if (a.kind() == Kind::Map) {
    return Type::map(either(a.key(), b.key()), either(a.element(), b.element()));
  }
  return a;
}

// Of a macro's variable, and of the left side of `in`.
Type item_type(const Type& range) {
  return range.kind() == Kind::Map ? range.key() : range.element();
}

// Records the first error, and goes on with dyn in place of what was wrong.
class Checker {
 public:
  explicit Checker(const Environment& environment) : environment_(environment) {}

  Result<Type, Diagnostic> check_all(const Expr& expr) {
    Type type = type_of(expr);
    if (error_) return std::unexpected(std::move(*error_));
    return type;
  }

 private:
  Type refuse(Diagnostic diagnostic) {
    if (!error_) error_ = std::move(diagnostic);
    return Kind::Dyn;
  }

  Type type_of(const Expr& expr) {
    if (error_) return Kind::Dyn;
    switch (expr.form) {
      case Form::Constant:
        return expr.constant.kind();
      case Form::String:
        return Kind::String;
      case Form::Bytes:
        return Kind::Bytes;
      case Form::Variable:
        return environment_.variables()[expr.slot].type;
      case Form::Name:
        return name(expr, expr);
      case Form::Select:
        return select(expr, expr);
      case Form::Has:
        type_of(expr.args[0]);
        return Kind::Bool;
      case Form::Macro:
        return macro(expr);
      case Form::And:
      case Form::Or:
        for (const Expr& arg : expr.args) require_bool(arg, expr.form == Form::And ? "&&" : "||");
        return Kind::Bool;
      case Form::Conditional:
        return conditional(expr);
      case Form::List:
        return Type::list(common_type(expr, 0, 1));
      case Form::Map:
        return map(expr);
      default:
        return call(expr);
    }
  }

  void require_bool(const Expr& expr, std::string_view user) {
    if (const Type type = type_of(expr); !may_be(type, Kind::Bool)) {
      refuse(
          {expr.begin, fmt::format("{} needs a bool, but this is {}", quote(user), type.text())});
    }
  }

  // `whole` is the dotted name that `expr` starts, for the message.
  Type name(const Expr& expr, const Expr& whole) {
    for (std::size_t i = bound_names_.size(); i-- > 0;) {
      if (bound_names_[i] == expr.text) return bound_types_[i];
    }
    if (kind_named(expr.text)) return Kind::Type;
    return refuse(explain_unknown_name(whole, environment_, bound_names_));
  }

  Type select(const Expr& expr, const Expr& whole) {
    const Expr& operand = expr.args[0];
    const Type type = operand.form == Form::Name     ? name(operand, whole)
                      : operand.form == Form::Select ? select(operand, whole)
                                                     : type_of(operand);
    if (may_be(type, Kind::Map) && may_be(type.key(), Kind::String)) return type.element();
    const bool method = find_function(Form::Method, expr.text) != nullptr;
    return refuse({expr.offset, fmt::format("{} has no field {}{}", type.text(), quote(expr.text),
                                            method ? "; add () to call the function" : "")});
  }

  Type macro(const Expr& expr) {
    const Type range = type_of(expr.args[0]);
    if (!may_be(range, Kind::List) && !may_be(range, Kind::Map)) {
      return refuse(
          {expr.offset, fmt::format("{} needs a list or a map, not {}", expr.text, range.text())});
    }
    bound_names_.emplace_back(expr.args[1].text);
    bound_types_.push_back(item_type(range));
    Type result = Kind::Bool;
    if (expr.text != "map" || expr.args.size() == 4) require_bool(expr.args[2], expr.text);
    if (expr.text == "map") result = Type::list(type_of(expr.args.back()));
    if (expr.text == "filter") result = Type::list(item_type(range));
    bound_names_.pop_back();
    bound_types_.pop_back();
    return result;
  }

  Type conditional(const Expr& expr) {
    require_bool(expr.args[0], "?");
    const Type yes = type_of(expr.args[1]);
    const Type no = type_of(expr.args[2]);
    if (compatible(yes, no) || may_be(yes, Kind::Null) || may_be(no, Kind::Null)) {
      return either(yes, no);
    }
    return refuse({expr.offset, fmt::format("the two results differ in type: {} and {}", yes.text(),
                                            no.text())});
  }

  // Of every `stride`th argument from `first`.
  Type common_type(const Expr& expr, std::size_t first, std::size_t stride) {
    Type common;
    for (std::size_t i = first; i < expr.args.size(); i += stride) {
      const Type type = type_of(expr.args[i]);
      common = i == first ? type : either(common, type);
    }
    return common;
  }

  Type map(const Expr& expr) {
    Type key = common_type(expr, 0, 2);
    if (key.kind() != Kind::Dyn && !is_map_key(key.kind())) {
      return refuse(
          {expr.args[0].begin, "a map's key is a string, int, uint or bool, not " + key.text()});
    }
    return Type::map(std::move(key), common_type(expr, 1, 2));
  }

  Type call(const Expr& expr) {
    // Before the arguments, since those of a misspelt macro name its variable.
    const Function* const function = find_function(expr.form, expr.text);
    if (function == nullptr) return refuse(explain_unknown_function(expr));
    std::vector<Type> arguments;
    arguments.reserve(expr.args.size());
    for (const Expr& arg : expr.args) arguments.push_back(type_of(arg));
    if (error_) return Kind::Dyn;

    std::optional<Type> result;
    for (const Overload& overload : function->overloads) {
      if (!std::ranges::equal(overload.parameters, arguments, compatible)) continue;
      result = result ? either(*result, overload.result) : overload.result;
    }
    if (!result) return refuse(explain_arguments(expr, *function, arguments));
    if (expr.form != Form::Operator || arguments.size() != 2) return *result;
    return generic_operator(expr, arguments[0], arguments[1], *result);
  }

  // What overloads cannot say: how an operator's two sides, and its result, go together.
  Type generic_operator(const Expr& expr, const Type& left, const Type& right, const Type& result) {
    const std::string_view symbol = expr.text;
    if ((symbol == "==" || symbol == "!=") && !comparable(left, right)) {
      return refuse(
          {expr.offset, fmt::format("cannot compare {} with {}", left.text(), right.text())});
    }
    if (symbol == "in" && !comparable(left, item_type(right))) {
      return refuse(
          {expr.offset, fmt::format("cannot look for {} in {}", left.text(), right.text())});
    }
    if (symbol == "[]") {
      if (comparable(left.kind() == Kind::List ? Kind::Int : left.key(), right)) {
        return left.element();
      }
      return refuse(
          {expr.args[1].begin, fmt::format("cannot index {} with {}", left.text(), right.text())});
    }
    return result.kind() == Kind::List ? either(left, right) : result;
  }

  const Environment& environment_;
  std::vector<std::string_view> bound_names_;  // The variables of the enclosing macros.
  std::vector<Type> bound_types_;
  std::optional<Diagnostic> error_;
};

}  // namespace

Result<Type, Diagnostic> check(const Expr& expr, const Environment& environment) {
  return Checker(environment).check_all(expr);
}

}  // namespace outcall::cel
