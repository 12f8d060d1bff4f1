#include "cel/compiler.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "cel/compare.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

// Functions that read a literal of a type that has none of its own.
constexpr std::array<std::string_view, 4> kLiteralReaders{"timestamp", "duration", "ip", "cidr"};

// Functions that do no more work than their shorter argument is long.
constexpr std::array<std::string_view, 9> kComparisons{"==", "!=", "<",          "<=",      ">",
                                                       ">=", "[]", "startsWith", "endsWith"};

bool is_constant(const Node& node) {
  return node.operation == operation::constant && node.constant.is_concrete();
}

bool is_constant_string(const Node& node) {
  return is_constant(node) && node.constant.is(Kind::String);
}

bool is_constant_scalar(const Node& node) {
  return is_constant(node) && !node.constant.is(Kind::List) && !node.constant.is(Kind::Map);
}

Node constant_node(Value value) {
  return {.operation = operation::constant, .constant = value};
}

// Whether the source alone bounds a call's work, so that it needs no share of the budget.
bool is_light(std::string_view name, std::span<const Node> args) {
  if (name == "!") return true;
  if (name == "in") return is_constant(args.back()) && args.back().constant.is(Kind::Map);
  return std::ranges::contains(kComparisons, name) && std::ranges::any_of(args, is_constant_scalar);
}

class Generator {
 public:
  Generator(Code& code, bool strict, Limits limits)
      : code_(code), strict_(strict), limits_(limits) {}

  std::optional<Diagnostic> generate_all(const Expr& expr) {
    code_.root = node_for(expr);
    code_.allowance = limits_.budget / std::max<Cost>(metered_, 1);
    return std::move(error_);
  }

 private:
  Node refuse(const Expr& expr, std::string_view message) {
    if (!error_) error_ = Diagnostic{expr.begin, std::string(message)};
    return {};
  }

  Node failure(std::string_view message) {
    return constant_node(Value::error(code_.arena.copy(message)));
  }

  Node node_for(const Expr& expr) {
    if (error_) return {};
    fixed_cost_ += kStep;
    switch (expr.form) {
      case Form::Constant:
        return constant_node(expr.constant);
      case Form::String:
        return constant_node(Value::string(code_.arena.copy(expr.text)));
      case Form::Bytes:
        return constant_node(Value::bytes(code_.arena.copy(expr.text)));
      case Form::Variable:
        return {.operation = operation::variable, .index = expr.slot};
      case Form::Name:
        return name(expr.text);
      case Form::Select:
        return select(expr);
      case Form::Has:
        return has(expr.args[0]);
      case Form::Macro:
        return macro(expr);
      case Form::And:
        return parent(operation::conjunction, nodes_for(expr.args));
      case Form::Or:
        return parent(operation::disjunction, nodes_for(expr.args));
      case Form::Conditional:
        return parent(operation::conditional, nodes_for(expr.args));
      case Form::List:
      case Form::Map:
        return container(expr);
      default:
        return call(expr);
    }
  }

  std::vector<Node> nodes_for(const std::vector<Expr>& exprs) {
    std::vector<Node> nodes;
    nodes.reserve(exprs.size());
    for (const Expr& expr : exprs) nodes.push_back(node_for(expr));
    return nodes;
  }

  static Node viewing(Operation* operation, std::span<const Node> args) {
    return {.operation = operation,
            .first_arg = args.data(),
            .arg_count = static_cast<std::uint32_t>(args.size())};
  }

  Node parent(Operation* operation, std::span<const Node> args) {
    const std::span<Node> kept = code_.arena.array<Node>(args.size());
    std::ranges::copy(args, kept.begin());
    return viewing(operation, kept);
  }

  // For a constant that an unmetered operation compares with.
  Value compared(Value constant) {
    std::size_t longest = constant.text_size();
    if (constant.is(Kind::Map)) {
      for (const MapEntry& entry : constant.as_map()) {
        longest = std::max(longest, entry.key.text_size());
      }
    }
    fixed_cost_ += longest * kComparedByte;
    return constant;
  }

  Node name(const std::string& text) {
    if (const auto found = std::find(bound_.rbegin(), bound_.rend(), text);
        found != bound_.rend()) {
      const auto levels = static_cast<std::uint32_t>(found - bound_.rbegin());
      fixed_cost_ += levels * kStep / 8;
      return {.operation = operation::bound_variable, .index = levels};
    }
    if (const auto kind = kind_named(text)) return constant_node(Value::type(*kind));
    return failure("unknown name " + quote(text));
  }

  Node select(const Expr& expr) {
    const std::array args{node_for(expr.args[0]),
                          constant_node(Value::string(code_.arena.copy(expr.text)))};
    return call_node(*find_function(Form::Operator, "[]"), args);
  }

  Node has(const Expr& field) {
    if (field.form == Form::Variable) {
      return {.operation = operation::variable_is_set, .index = field.slot};
    }
    Node node = parent(operation::has_key, nodes_for(field.args));
    node.constant = compared(Value::string(code_.arena.copy(field.text)));
    return node;
  }

  Node macro(const Expr& expr) {
    std::vector<Node> args{node_for(expr.args[0])};
    const Cost outside = std::exchange(fixed_cost_, kStep);
    bound_.emplace_back(expr.args[1].text);
    const bool maps = expr.text == "map";
    if (maps && expr.args.size() == 3) args.push_back(constant_node(Value::boolean(true)));
    for (const Expr& part : std::span(expr.args).subspan(2)) args.push_back(node_for(part));
    if (expr.text == "filter") args.push_back({.operation = operation::bound_variable});
    bound_.pop_back();

    Operation* const operation = expr.text == "all"          ? operation::all
                                 : expr.text == "exists"     ? operation::exists
                                 : expr.text == "exists_one" ? operation::exists_one
                                                             : operation::collect;
    if (operation == operation::collect) fixed_cost_ += kBuiltItem;
    Node node = parent(operation, args);
    node.item_cost = std::exchange(fixed_cost_, outside);
    ++metered_;
    return node;
  }

  Node container(const Expr& expr) {
    const Cost before = fixed_cost_;
    const std::vector<Node> args = nodes_for(expr.args);
    const bool map = expr.form == Form::Map;
    Operation* const operation = map ? operation::map : operation::list;
    if (std::ranges::all_of(args, is_constant)) {
      fixed_cost_ = before;
      Evaluation evaluation{{code_.arena}, nullptr, kBudget};
      return constant_node(viewing(operation, args).evaluate(evaluation));
    }
    fixed_cost_ += args.size() * kBuiltItem * (map ? 2 : 1);
    if (map) ++metered_;
    return parent(operation, args);
  }

  Node call(const Expr& expr) {
    const Function* const function = find_function(expr.form, expr.text);
    if (function == nullptr) return failure("unknown function " + quote(expr.text));
    if (expr.args.size() > kMostArguments) return failure("too many arguments");
    std::vector<Node> args = nodes_for(expr.args);
    if (error_) return {};
    if (function->name == "matches" && args.size() == 2 && is_constant_string(args[1])) {
      return matches(args, expr.args[1]);
    }
    if (std::ranges::all_of(args, is_constant)) {
      if (const auto folded = fold(expr, *function, args)) return *folded;
    }
    if (function->name == "==" && args[0].operation == operation::variable &&
        is_constant_string(args[1])) {
      return {.operation = operation::variable_is,
              .constant = compared(args[1].constant),
              .index = args[0].index};
    }
    if (function->name == "in") index_if_list(args[1]);
    return call_node(*function, args);
  }

  Node call_node(const Function& function, std::span<const Node> args) {
    const bool light = is_light(function.name, args);
    if (!light) ++metered_;
    for (const Node& arg : args) {
      if (light && is_constant(arg)) compared(arg.constant);
    }
    Node node = parent(light ? operation::unmetered_call : operation::call, args);
    node.function = &function;
    return node;
  }

  // Each call adds a little to what folding may spend, so that loading stays linear. What it
  // cannot pay for is left for evaluation.
  std::optional<Node> fold(const Expr& expr, const Function& function, std::span<const Node> args) {
    std::array<Value, kMostArguments> values;
    std::ranges::transform(args, values.begin(), &Node::constant);
    const bool reads_literal = args.size() == 1 && expr.args[0].form == Form::String &&
                               std::ranges::contains(kLiteralReaders, function.name);
    folding_allowance_ += 8 * kStep;
    Workspace workspace{code_.arena};
    Call call({values.data(), args.size()}, workspace,
              reads_literal ? kBudget : folding_allowance_);
    const Value value = invoke(function, call);
    if (!reads_literal) folding_allowance_ = call.left();
    if (call.exhausted()) return std::nullopt;
    if (strict_ && reads_literal && !value.is_concrete()) {
      return refuse(expr.args[0], value.as_string());
    }
    return constant_node(value);
  }

  // Makes a constant list on the right of `in` a map, to be searched by halves.
  void index_if_list(Node& node) {
    if (!is_constant(node) || !node.constant.is(Kind::List)) return;
    const std::span<const Value> items = node.constant.as_list();
    if (!std::ranges::all_of(items, is_map_key, &Value::kind)) return;
    const std::span<MapEntry> entries = code_.arena.array<MapEntry>(items.size());
    std::ranges::transform(items, entries.begin(), [](Value item) { return MapEntry{item, {}}; });
    node.constant = Value::map(entries);
  }

  Node matches(std::span<const Node> args, const Expr& source) {
    const std::string_view pattern = args[1].constant.as_string();
    auto regex = Regex::compile(pattern, limits_.regex_memory);
    if (!regex) return strict_ ? refuse(source, regex.error()) : failure(regex.error());
    // A few bytes, such as \pL{50}, can make a large program.
    instructions_left_ += 32 * pattern.size();
    if (regex->instructions() > instructions_left_) {
      return refuse(source, "the regular expressions in this expression are too large");
    }
    instructions_left_ -= regex->instructions();
    ++metered_;
    Node node = parent(operation::matches, args.first(1));
    node.regex = code_.regexes.emplace_back(std::make_unique<Regex>(std::move(*regex))).get();
    return node;
  }

  Code& code_;
  bool strict_;
  Limits limits_;
  std::vector<std::string_view> bound_;  // The variables of the enclosing macros.
  Cost metered_ = 0;                     // How many operations share the budget.
  Cost fixed_cost_ = 0;                  // Of the innermost macro's body so far.
  Cost folding_allowance_ = 1024 * kStep;
  std::size_t instructions_left_ = 200'000;
  std::optional<Diagnostic> error_;
};

}  // namespace

Result<std::shared_ptr<const Code>, Diagnostic> generate(const Expr& expr, bool strict,
                                                         Limits limits) {
  auto code = std::make_shared<Code>();
  if (auto error = Generator(*code, strict, limits).generate_all(expr)) {
    return std::unexpected(std::move(*error));
  }
  return code;
}

}  // namespace outcall::cel
