#pragma once

#include <charconv>
#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.hpp"

namespace outcall {

constexpr bool is_digit(char c) {
  return c >= '0' && c <= '9';
}
constexpr char to_lower(char c) {
  return c >= 'A' && c <= 'Z' ? static_cast<char>(c + 32) : c;
}
constexpr bool is_alnum(char c) {
  return is_digit(c) || (to_lower(c) >= 'a' && to_lower(c) <= 'z');
}

// ASCII only, whatever the locale.
std::string to_lower(std::string_view text);
std::string to_upper(std::string_view text);

// Whether every character is an ASCII letter, a digit or one of `others`.
bool is_alnum_or(std::string_view text, std::string_view others);

// Without leading and trailing ASCII white space. A view of the input.
std::string_view trim(std::string_view text);

// Views of the input; empty pieces are kept.
std::vector<std::string_view> split(std::string_view text, char separator);

// The whole of `text` as a number in range.
template <class Integer>
std::optional<Integer> parse_number(std::string_view text, int base = 10) {
  Integer value{};
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value, base);
  if (error != std::errc{} || stop != text.data() + text.size()) return std::nullopt;
  return value;
}

// Bytes, with an optional k, m or g (powers of 1024).
[[nodiscard]] Result<std::int64_t> parse_size(std::string_view text);

struct Utf8Char {
  char32_t code = 0;
  std::size_t size = 1;
  bool valid = false;
};

// The first character of non-empty `text`. An invalid sequence is one byte long.
Utf8Char decode_utf8(std::string_view text);

// With each byte that is not UTF-8 replaced by U+FFFD.
std::string valid_utf8(std::string_view text);

// Safe for a terminal, a log line or a header: control characters, direction overrides and bytes
// that are not UTF-8 become escapes.
std::string printable(std::string_view text);

// Printable, in double quotes and cut to a length that suits an error message.
std::string quote(std::string_view text);

// The choice that `word` is most likely a slip for, if any is close.
std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> choices);

// RFC 3339 in UTC, to the second.
std::string format_time(std::chrono::system_clock::time_point time);

}  // namespace outcall
