#include "cel/numbers.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include <fmt/core.h>

namespace outcall::cel {

std::optional<double> parse_double(std::string_view text) {
  double value = 0;
  const auto [stop, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error == std::errc::invalid_argument || stop != text.data() + text.size())
    return std::nullopt;
  if (error == std::errc{}) return value;
  // from_chars does not say which end of the range was passed.
  value = std::strtod(std::string(text).c_str(), nullptr);
  if (std::isinf(value)) return std::nullopt;
  return value;
}

std::string double_text(double value) {
  if (std::isnan(value)) return "NaN";
  if (std::isinf(value)) return value > 0 ? "Infinity" : "-Infinity";
  return fmt::format("{}", value);
}

}  // namespace outcall::cel
