#pragma once

// Values to and from JSON. A struct takes part through BOOST_DESCRIBE_STRUCT. Decoding is strict:
// an unknown field is an error, and only a std::optional may be absent or null.

#include <concepts>
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include <boost/describe/class.hpp>
#include <boost/describe/enumerators.hpp>
#include <boost/describe/members.hpp>
#include <boost/json/value.hpp>
#include <boost/mp11/algorithm.hpp>

#include "core/address.hpp"
#include "core/result.hpp"
#include "core/text.hpp"

namespace outcall::wire {

using Json = boost::json::value;

// Fault::Malformed for text that is not JSON, or that has a number too large for a double.
[[nodiscard]] Result<Json> parse_json(std::string_view text);
// The same, but strings may hold bytes that are not UTF-8.
[[nodiscard]] Result<Json> parse_binary_json(std::string_view text);

// Always valid UTF-8.
std::string serialize(const Json& value);

namespace detail {

template <class T, template <class...> class Template>
inline constexpr bool kIsA = false;
template <template <class...> class Template, class... Args>
inline constexpr bool kIsA<Template<Args...>, Template> = true;

// Addresses and hosts travel as their text.
template <class T>
concept Textual = requires(const T& value) {
  value.text();
  T::parse(std::string_view());
};

template <class T>
using Members = boost::describe::describe_members<T, boost::describe::mod_public>;

// The field being read, as a chain to the root, so that a path is built only for an error.
struct Place {
  const Place* parent = nullptr;
  std::string_view key;
  std::optional<std::size_t> index;
};

// Each of these fills `error` and returns false.
bool reject(const Place& place, std::string_view problem, Error& error);
bool reject_choice(const Place& place, std::span<const std::string_view> choices, Error& error);

bool read_text(const Json& json, std::string_view& out, const Place& place, Error& error);
bool read_integer(const Json& json, std::int64_t min, std::int64_t max, std::int64_t& out,
                  const Place& place, Error& error);
bool has_only(const Json& json, std::span<const std::string_view> keys, const Place& place,
              Error& error);

// "ToolExec" gives "tool_exec".
std::string snake_case(std::string_view name);

template <class Enum>
const std::vector<std::pair<Enum, std::string>>& enum_names() {
  static const auto names = [] {
    std::vector<std::pair<Enum, std::string>> all;
    boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>(
        [&](auto item) { all.emplace_back(item.value, snake_case(item.name)); });
    return all;
  }();
  return names;
}

template <class T>
bool read(const Json& json, T& out, const Place& place, Error& error);

template <class T>
bool read_struct(const Json& json, T& out, const Place& place, Error& error) {
  static const auto keys = [] {
    std::vector<std::string_view> all;
    boost::mp11::mp_for_each<Members<T>>([&](auto member) { all.emplace_back(member.name); });
    return all;
  }();
  bool ok = has_only(json, keys, place, error);
  boost::mp11::mp_for_each<Members<T>>([&](auto member) {
    if (!ok) return;
    auto& field = out.*member.pointer;
    const Place inner{&place, member.name};
    if (const Json* value = json.get_object().if_contains(member.name)) {
      ok = read(*value, field, inner, error);
    } else if (!kIsA<std::remove_reference_t<decltype(field)>, std::optional>) {
      ok = reject(inner, "is missing", error);
    }
  });
  return ok;
}

template <class T>
bool read_enum(const Json& json, T& out, const Place& place, Error& error) {
  for (const auto& [value, name] : enum_names<T>()) {
    out = value;
    if (json.is_string() && std::string_view(json.get_string()) == name) return true;
  }
  std::vector<std::string_view> choices;
  for (const auto& [value, name] : enum_names<T>()) choices.push_back(name);
  return reject_choice(place, choices, error);
}

template <class T>
bool read(const Json& json, T& out, const Place& place, Error& error) {
  if constexpr (std::same_as<T, Json>) {
    out = json;
    return true;
  } else if constexpr (kIsA<T, std::optional>) {
    return json.is_null() || read(json, out.emplace(), place, error);
  } else if constexpr (std::same_as<T, bool>) {
    if (!json.is_bool()) return reject(place, "must be true or false", error);
    out = json.get_bool();
    return true;
  } else if constexpr (std::integral<T>) {
    constexpr auto kMax = static_cast<std::int64_t>(std::min<std::uint64_t>(
        std::numeric_limits<T>::max(), std::numeric_limits<std::int64_t>::max()));
    std::int64_t number = 0;
    if (!read_integer(json, std::numeric_limits<T>::min(), kMax, number, place, error))
      return false;
    out = static_cast<T>(number);
    return true;
  } else if constexpr (std::is_enum_v<T>) {
    return read_enum(json, out, place, error);
  } else if constexpr (std::same_as<T, std::string> || Textual<T>) {
    std::string_view text;
    if (!read_text(json, text, place, error)) return false;
    if constexpr (Textual<T>) {
      auto parsed = T::parse(text);
      if (!parsed) return reject(place, "is wrong: " + parsed.error().message, error);
      out = std::move(*parsed);
    } else {
      out = text;
    }
    return true;
  } else if constexpr (kIsA<T, std::vector>) {
    if (!json.is_array()) return reject(place, "must be a list", error);
    for (const Json& item : json.get_array()) {
      const Place inner{&place, {}, out.size()};
      if (!read(item, out.emplace_back(), inner, error)) return false;
    }
    return true;
  } else if constexpr (kIsA<T, std::map>) {
    if (!json.is_object()) return reject(place, "must be an object", error);
    for (const auto& item : json.get_object()) {
      const Place inner{&place, item.key()};
      if (!read(item.value(), out[std::string(inner.key)], inner, error)) return false;
    }
    return true;
  } else {
    return read_struct(json, out, place, error);
  }
}

}  // namespace detail

// The name that a described enumerator has in JSON.
template <class Enum>
std::string_view enum_name(Enum wanted) {
  for (const auto& [value, name] : detail::enum_names<Enum>()) {
    if (value == wanted) return name;
  }
  return {};
}

// An empty optional becomes null.
template <class T>
Json to_json(const T& value) {
  if constexpr (std::same_as<T, Json> || std::same_as<T, boost::json::object> ||
                std::same_as<T, boost::json::array> || std::integral<T>) {
    return Json(value);
  } else if constexpr (detail::kIsA<T, std::optional>) {
    return value ? to_json(*value) : Json();
  } else if constexpr (std::is_enum_v<T>) {
    return to_json(enum_name(value));
  } else if constexpr (std::convertible_to<T, std::string_view>) {
    return Json(boost::json::string_view(std::string_view(value)));
  } else if constexpr (detail::Textual<T>) {
    return to_json(value.text());
  } else if constexpr (detail::kIsA<T, std::vector>) {
    boost::json::array items;
    items.reserve(value.size());
    for (const auto& item : value) items.push_back(to_json(item));
    return items;
  } else {
    boost::json::object fields;
    if constexpr (detail::kIsA<T, std::map>) {
      for (const auto& [key, item] : value) fields[key] = to_json(item);
    } else {
      fields.reserve(boost::mp11::mp_size<detail::Members<T>>::value);
      boost::mp11::mp_for_each<detail::Members<T>>(
          [&](auto member) { fields[member.name] = to_json(value.*member.pointer); });
    }
    return fields;
  }
}

// Fault::Invalid, naming the field.
template <class T>
[[nodiscard]] Result<T> from_json(const Json& json) {
  T value{};
  if (Error error; !detail::read(json, value, detail::Place{}, error)) {
    return std::unexpected(std::move(error));
  }
  return value;
}

// A request body. An empty one stands for `{}`.
template <class T>
[[nodiscard]] Result<T> parse_body(std::string_view text) {
  const auto json = parse_json(trim(text).empty() ? "{}" : text);
  if (!json) return fail(json);
  return from_json<T>(*json);
}

// For reading another program's JSON, whose fields may be absent. `pointer` is an RFC 6901 path
// such as "/State/Pid". What is absent or of another kind gives null, "", 0, false or nothing.
const Json& json_at(const Json& json, std::string_view pointer);
std::string_view text_at(const Json& json, std::string_view pointer);
std::int64_t integer_at(const Json& json, std::string_view pointer);
bool flag_at(const Json& json, std::string_view pointer);
const boost::json::array& array_at(const Json& json, std::string_view pointer);
const boost::json::object& object_at(const Json& json, std::string_view pointer);

}  // namespace outcall::wire
