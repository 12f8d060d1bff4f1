// The functions named after types, apart from those of times and addresses.

#include <algorithm>
#include <array>
#include <limits>

#include "cel/library.hpp"
#include "cel/numbers.hpp"
#include "cel/unicode.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

constexpr double kTwoTo63 = 9223372036854775808.0;

Value unchanged(Call& call) {
  return call[0];
}

std::string_view without_plus(std::string_view text) {
  return text.substr(text.starts_with('+') && !text.starts_with("+-") ? 1 : 0);
}

Value int_from_uint(Call& call) {
  if (call[0].as_uint() > std::numeric_limits<std::int64_t>::max()) {
    return call.refuse(call[0], "is out of range for an int");
  }
  return Value::integer(static_cast<std::int64_t>(call[0].as_uint()));
}

Value int_from_double(Call& call) {
  const double value = call[0].as_double();
  if (value > -kTwoTo63 && value < kTwoTo63)
    return Value::integer(static_cast<std::int64_t>(value));
  return call.refuse(call[0], "is out of range for an int");
}

Value int_from_string(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  const auto value = parse_number<std::int64_t>(without_plus(call.text(0)));
  return value ? Value::integer(*value) : call.refuse(call[0], "is not an int");
}

Value uint_from_int(Call& call) {
  if (call.integer(0) < 0) return call.refuse(call[0], "is out of range for a uint");
  return Value::uinteger(static_cast<std::uint64_t>(call.integer(0)));
}

Value uint_from_double(Call& call) {
  const double value = call[0].as_double();
  if (value >= 0 && value < 2 * kTwoTo63) return Value::uinteger(static_cast<std::uint64_t>(value));
  return call.refuse(call[0], "is out of range for a uint");
}

Value uint_from_string(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  const auto value = parse_number<std::uint64_t>(call.text(0));
  return value ? Value::uinteger(*value) : call.refuse(call[0], "is not a uint");
}

Value double_from_string(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  const auto value = parse_double(without_plus(call.text(0)));
  return value ? Value::real(*value) : call.refuse(call[0], "is not a double");
}

Value bool_from_string(Call& call) {
  constexpr std::array<std::string_view, 6> kTrue{"true", "True", "TRUE", "t", "T", "1"};
  constexpr std::array<std::string_view, 6> kFalse{"false", "False", "FALSE", "f", "F", "0"};
  if (std::ranges::contains(kTrue, call.text(0))) return Value::boolean(true);
  if (std::ranges::contains(kFalse, call.text(0))) return Value::boolean(false);
  return call.refuse(call[0], "is not a bool");
}

Value string_from_bytes(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  if (find_invalid_utf8(call.text(0)) != std::string_view::npos) {
    return Value::error("the bytes are not UTF-8");
  }
  return Value::string(call.text(0));
}

}  // namespace

void add_conversions(Library& library) {
  const auto add = [&](Kind from, Kind to, Implementation implementation) {
    library.add(Form::Call, kind_name(to), {from}, to, implementation);
  };
  using enum Kind;
  for (const Kind kind : {Bool, Int, Uint, Double, String, Bytes, Dyn}) add(kind, kind, unchanged);
  add(Dyn, Type, [](Call& call) { return Value::type(call[0].kind()); });
  add(String, Bool, bool_from_string);
  add(Uint, Int, int_from_uint);
  add(Double, Int, int_from_double);
  add(String, Int, int_from_string);
  add(Int, Uint, uint_from_int);
  add(Double, Uint, uint_from_double);
  add(String, Uint, uint_from_string);
  add(Int, Double, [](Call& call) { return Value::real(static_cast<double>(call.integer(0))); });
  add(Uint, Double, [](Call& call) { return Value::real(static_cast<double>(call[0].as_uint())); });
  add(String, Double, double_from_string);
  add(Bool, String, [](Call& call) { return Value::string(call[0].as_bool() ? "true" : "false"); });
  add(Int, String, [](Call& call) { return call.make_string(std::to_string(call.integer(0))); });
  add(Uint, String, [](Call& call) { return call.make_string(std::to_string(call[0].as_uint())); });
  add(Double, String,
      [](Call& call) { return call.make_string(double_text(call[0].as_double())); });
  add(Bytes, String, string_from_bytes);
  add(String, Bytes, [](Call& call) { return Value::bytes(call.text(0)); });
}

}  // namespace outcall::cel
