// An unknown stands for any value or an error. So only `&&`, `||`, `all` and `exists`, which
// overlook errors once an operand has settled them, may overlook an unknown.

#include "cel/evaluator.hpp"

#include <algorithm>
#include <array>

#include "cel/compare.hpp"

namespace outcall::cel {
namespace {

// A bool, an error or unknown.
Value evaluate_condition(const Node& node, Evaluation& evaluation) {
  const Value value = node.evaluate(evaluation);
  if (value.is(Kind::Bool) || !value.is_concrete()) return value;
  return Call({}, evaluation, 0).refuse(value, "is not a bool");
}

// The result of `&&` or `||` over the operands so far.
class Junction {
 public:
  explicit Junction(bool decisive) : decisive_(decisive), result_(Value::boolean(!decisive)) {}

  // Whether this operand settles the result.
  bool settled_by(Value operand) {
    if (operand.is(Kind::Bool)) {
      if (operand.as_bool() != decisive_) return false;
      result_ = operand;
      return true;
    }
    // An unknown may yet turn out decisive, so it outranks an error.
    if (result_.is(Kind::Bool) || operand.is(Kind::Unknown)) result_ = operand;
    return false;
  }

  Value result() const { return result_; }

 private:
  bool decisive_;
  Value result_;
};

Value junction(const Node& node, Evaluation& evaluation, bool decisive) {
  Junction state(decisive);
  for (const Node& arg : node.args()) {
    if (state.settled_by(evaluate_condition(arg, evaluation))) break;
  }
  return state.result();
}

// Fills `values` from the node's arguments. Gives the first that is not concrete, or else null.
Value evaluate_args(const Node& node, Evaluation& evaluation, Value* values) {
  for (const Node& arg : node.args()) {
    const Value value = arg.evaluate(evaluation);
    if (!value.is_concrete()) return value;
    *values++ = value;
  }
  return {};
}

Value call_within(const Node& node, Evaluation& evaluation, Cost allowance) {
  std::array<Value, kMostArguments> values;
  const Value failure = evaluate_args(node, evaluation, values.data());
  if (!failure.is_concrete()) return failure;
  Call call({values.data(), node.arg_count}, evaluation, allowance);
  return invoke(*node.function, call);
}

// Binds a macro's variable to each item of its range in turn, with that item's allowance.
class Loop {
 public:
  Loop(const Node& node, Evaluation& evaluation)
      : evaluation_(evaluation),
        allowance_(evaluation.allowance),
        range_(affordable(node.args()[0].evaluate(evaluation), node.item_cost)),
        binding_{{}, evaluation.binding} {
    Cost shares = 0;
    for (std::size_t i = 0; i < size(); ++i) shares += shares_of(item(i));
    share_ = allowance_ / std::max<Cost>(shares, 1);
  }
  Loop(const Loop&) = delete;
  Loop& operator=(const Loop&) = delete;
  ~Loop() {
    evaluation_.binding = binding_.outer;
    evaluation_.allowance = allowance_;
  }

  bool next() {
    if (next_ == size()) return false;
    binding_.value = item(next_++);
    evaluation_.binding = &binding_;
    evaluation_.allowance = share_ * shares_of(binding_.value);
    return true;
  }

  std::size_t size() const { return range_.is_concrete() ? range_.size() : 0; }
  // `result`, unless there was no range to go through.
  Value finish(Value result) const { return range_.is_concrete() ? result : range_; }

 private:
  // One long line among many short ones needs more than an equal share.
  static Cost shares_of(Value item) { return 1 + item.text_size() / 32; }

  Value affordable(Value range, Cost item_cost) const {
    if (!range.is_concrete()) return range;
    if (!range.is(Kind::List) && !range.is(Kind::Map)) {
      return Call({}, evaluation_, 0).refuse(range, "is not a list or a map");
    }
    return range.size() > allowance_ / item_cost ? over_budget() : range;
  }

  Value item(std::size_t index) const {
    return range_.is(Kind::List) ? range_.as_list()[index] : range_.as_map()[index].key;
  }

  Evaluation& evaluation_;
  Cost allowance_;
  Value range_;
  Binding binding_;
  Cost share_ = 0;
  std::size_t next_ = 0;
};

Value quantifier(const Node& node, Evaluation& evaluation, bool decisive) {
  Loop loop(node, evaluation);
  Junction state(decisive);
  while (loop.next()) {
    if (state.settled_by(evaluate_condition(node.args()[1], evaluation))) break;
  }
  return loop.finish(state.result());
}

}  // namespace

namespace operation {

Value constant(const Node& node, Evaluation&) {
  return node.constant;
}

Value variable(const Node& node, Evaluation& evaluation) {
  return evaluation.activation->get(node.index);
}

Value variable_is(const Node& node, Evaluation& evaluation) {
  const Value value = variable(node, evaluation);
  if (!value.is_concrete()) return value;
  return Value::boolean(value.is(Kind::String) && value.as_string() == node.constant.as_string());
}

Value variable_is_set(const Node& node, Evaluation& evaluation) {
  const Value value = variable(node, evaluation);
  switch (value.kind()) {
    case Kind::Error:
    case Kind::Unknown:
    case Kind::Bool:
      return value;
    case Kind::Int:
    case Kind::Uint:
    case Kind::Double:
      return Value::boolean(widened(value) != 0);
    case Kind::String:
    case Kind::Bytes:
    case Kind::List:
    case Kind::Map:
      return Value::boolean(value.size() != 0);
    default:
      return Value::boolean(!value.is(Kind::Null));
  }
}

Value bound_variable(const Node& node, Evaluation& evaluation) {
  const Binding* binding = evaluation.binding;
  for (std::uint32_t level = 0; level < node.index; ++level) binding = binding->outer;
  return binding->value;
}

Value has_key(const Node& node, Evaluation& evaluation) {
  const Value value = node.args()[0].evaluate(evaluation);
  if (value.is(Kind::Map)) return Value::boolean(look_up(value, node.constant) != nullptr);
  return value.is_concrete() ? Call({}, evaluation, 0).refuse(value, "has no fields") : value;
}

Value call(const Node& node, Evaluation& evaluation) {
  return call_within(node, evaluation, evaluation.allowance);
}

Value unmetered_call(const Node& node, Evaluation& evaluation) {
  return call_within(node, evaluation, kBudget);
}

Value matches(const Node& node, Evaluation& evaluation) {
  const Value text = node.args()[0].evaluate(evaluation);
  if (text.is(Kind::String)) return node.regex->search(text.as_string(), evaluation.allowance);
  return text.is_concrete() ? Call({}, evaluation, 0).refuse(text, "is not a string") : text;
}

Value conjunction(const Node& node, Evaluation& evaluation) {
  return junction(node, evaluation, false);
}

Value disjunction(const Node& node, Evaluation& evaluation) {
  return junction(node, evaluation, true);
}

Value conditional(const Node& node, Evaluation& evaluation) {
  const Value choice = evaluate_condition(node.args()[0], evaluation);
  if (!choice.is_concrete()) return choice;
  return node.args()[choice.as_bool() ? 1 : 2].evaluate(evaluation);
}

Value list(const Node& node, Evaluation& evaluation) {
  const std::span<Value> items = evaluation.arena.array<Value>(node.arg_count);
  const Value failure = evaluate_args(node, evaluation, items.data());
  return failure.is_concrete() ? Value::list(items) : failure;
}

Value map(const Node& node, Evaluation& evaluation) {
  const Value items = list(node, evaluation);
  if (!items.is_concrete()) return items;
  Call sorting(items.as_list(), evaluation, evaluation.allowance);
  const std::span<MapEntry> entries = evaluation.arena.array<MapEntry>(items.size() / 2);
  for (std::size_t i = 0; i < entries.size(); ++i) {
    const Value key = sorting[2 * i];
    if (!is_map_key(key.kind())) return sorting.refuse(key, "cannot be a map's key");
    if (!sorting.afford(key.text_size() * kDecodedByte)) return over_budget();
    entries[i] = {key, sorting[2 * i + 1]};
  }
  const Value result = Value::map(entries);
  for (const MapEntry& entry : entries) {
    if (look_up(result, entry.key) != &entry.value) {
      return sorting.refuse(entry.key, "is in the map twice");
    }
  }
  return result;
}

Value all(const Node& node, Evaluation& evaluation) {
  return quantifier(node, evaluation, false);
}

Value exists(const Node& node, Evaluation& evaluation) {
  return quantifier(node, evaluation, true);
}

Value exists_one(const Node& node, Evaluation& evaluation) {
  Loop loop(node, evaluation);
  std::size_t count = 0;
  while (loop.next()) {
    const Value met = evaluate_condition(node.args()[1], evaluation);
    if (!met.is_concrete()) return met;
    if (met.as_bool()) ++count;
  }
  return loop.finish(Value::boolean(count == 1));
}

Value collect(const Node& node, Evaluation& evaluation) {
  Loop loop(node, evaluation);
  const std::span<Value> items = evaluation.arena.array<Value>(loop.size());
  std::size_t count = 0;
  while (loop.next()) {
    const Value met = evaluate_condition(node.args()[1], evaluation);
    if (!met.is_concrete()) return met;
    if (!met.as_bool()) continue;
    const Value item = node.args()[2].evaluate(evaluation);
    if (!item.is_concrete()) return item;
    items[count++] = item;
  }
  return loop.finish(Value::list(items.first(count)));
}

}  // namespace operation
}  // namespace outcall::cel
