#include "wire/json.hpp"

#include <algorithm>
#include <cmath>

#include <boost/json/parse.hpp>
#include <boost/json/serialize.hpp>
#include <fmt/format.h>

namespace outcall::wire {
namespace {

// Boost reads 1e999 as infinity, and writes that as a word that JSON does not have.
bool holds_infinity(const Json& json) {
  if (const auto* items = json.if_array()) {
    return std::any_of(items->begin(), items->end(), holds_infinity);
  }
  if (const auto* fields = json.if_object()) {
    return std::any_of(fields->begin(), fields->end(),
                       [](const auto& field) { return holds_infinity(field.value()); });
  }
  return json.is_double() && !std::isfinite(json.get_double());
}

Result<Json> parse_with(std::string_view text, const boost::json::parse_options& options) {
  boost::json::error_code error;
  Json json = boost::json::parse(text, error, {}, options);
  if (error) return fail(Fault::Malformed, "not valid JSON: {}", error.message());
  if (holds_infinity(json)) return fail(Fault::Malformed, "not valid JSON: a number is too large");
  return json;
}

}  // namespace

Result<Json> parse_json(std::string_view text) {
  // Windows editors and PowerShell put a byte order mark in front.
  if (text.starts_with("\xef\xbb\xbf")) text.remove_prefix(3);
  return parse_with(text, {});
}

Result<Json> parse_binary_json(std::string_view text) {
  boost::json::parse_options options;
  options.allow_invalid_utf8 = true;
  return parse_with(text, options);
}

std::string serialize(const Json& value) {
  return valid_utf8(boost::json::serialize(value));
}

const Json& json_at(const Json& json, std::string_view pointer) {
  static const Json null;
  boost::json::error_code error;
  const Json* found = json.find_pointer(pointer, error);
  return found != nullptr ? *found : null;
}

std::string_view text_at(const Json& json, std::string_view pointer) {
  const auto* text = json_at(json, pointer).if_string();
  return text != nullptr ? std::string_view(*text) : std::string_view();
}

std::int64_t integer_at(const Json& json, std::string_view pointer) {
  boost::json::error_code error;
  const auto number = json_at(json, pointer).to_number<std::int64_t>(error);
  return error ? 0 : number;
}

bool flag_at(const Json& json, std::string_view pointer) {
  const bool* flag = json_at(json, pointer).if_bool();
  return flag != nullptr && *flag;
}

const boost::json::array& array_at(const Json& json, std::string_view pointer) {
  static const boost::json::array none;
  const auto* array = json_at(json, pointer).if_array();
  return array != nullptr ? *array : none;
}

const boost::json::object& object_at(const Json& json, std::string_view pointer) {
  static const boost::json::object none;
  const auto* object = json_at(json, pointer).if_object();
  return object != nullptr ? *object : none;
}

namespace detail {
namespace {

std::string path_of(const Place& place) {
  if (place.parent == nullptr) return {};
  const std::string parent = path_of(*place.parent);
  if (place.index) return fmt::format("{}[{}]", parent, *place.index);
  return fmt::format("{}{}{}", parent, parent.empty() ? "" : ".", place.key);
}

}  // namespace

bool reject(const Place& place, std::string_view problem, Error& error) {
  const std::string subject =
      place.parent != nullptr ? "field " + quote(path_of(place)) : "the body";
  error = {Fault::Invalid, fmt::format("{} {}", subject, problem)};
  return false;
}

bool reject_choice(const Place& place, std::span<const std::string_view> choices, Error& error) {
  return reject(place, fmt::format("must be one of {}", fmt::join(choices, ", ")), error);
}

bool read_text(const Json& json, std::string_view& out, const Place& place, Error& error) {
  if (!json.is_string()) return reject(place, "must be a string", error);
  out = json.get_string();
  return true;
}

bool read_integer(const Json& json, std::int64_t min, std::int64_t max, std::int64_t& out,
                  const Place& place, Error& error) {
  boost::json::error_code inexact;
  out = json.to_number<std::int64_t>(inexact);
  if (inexact) return reject(place, "must be a whole number", error);
  return (out >= min && out <= max) ||
         reject(place, fmt::format("is out of range: {}", out), error);
}

bool has_only(const Json& json, std::span<const std::string_view> keys, const Place& place,
              Error& error) {
  if (!json.is_object()) return reject(place, "must be an object", error);
  for (const auto& item : json.get_object()) {
    const std::string_view key = item.key();
    if (std::ranges::contains(keys, key)) continue;
    const auto meant = nearest(key, keys);
    return reject({&place, key},
                  meant ? fmt::format("is unknown; did you mean \"{}\"?", *meant) : "is unknown",
                  error);
  }
  return true;
}

std::string snake_case(std::string_view name) {
  std::string snake;
  for (const char c : name) {
    if (to_lower(c) != c && !snake.empty()) snake += '_';
    snake += to_lower(c);
  }
  return snake;
}

}  // namespace detail
}  // namespace outcall::wire
