// The strings extension's `format`.

#include "cel/format.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "cel/compare.hpp"
#include "cel/library.hpp"
#include "cel/network.hpp"
#include "cel/numbers.hpp"
#include "cel/time_text.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

constexpr int kMostDecimals = 100;

// `precision` is left out for the fewest digits that read back.
template <class... Precision>
std::string decimal_text(double value, std::chars_format style, Precision... precision) {
  if (!std::isfinite(value)) return double_text(value);
  std::array<char, 512> digits{};
  return {digits.data(),
          std::to_chars(digits.begin(), digits.end(), value, style, precision...).ptr};
}

std::string integer_text(Value value, int base) {
  std::array<char, 72> digits{};
  const auto written = value.is(Kind::Uint)
                           ? std::to_chars(digits.begin(), digits.end(), value.as_uint(), base)
                           : std::to_chars(digits.begin(), digits.end(), value.as_int(), base);
  return {digits.data(), written.ptr};
}

std::string hex_text(std::string_view bytes) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text;
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    text += {kDigits[byte >> 4U], kDigits[byte & 0xfU]};
  }
  return text;
}

// Each run of bytes that are not UTF-8 becomes one U+FFFD.
std::string bytes_text(std::string_view bytes) {
  std::string text;
  for (bool after_valid = true; !bytes.empty();) {
    const Utf8Char next = decode_utf8(bytes);
    if (next.valid || after_valid) text += next.valid ? bytes.substr(0, next.size) : "\xef\xbf\xbd";
    after_valid = next.valid;
    bytes.remove_prefix(next.size);
  }
  return text;
}

class Formatter {
 public:
  explicit Formatter(Call& call) : call_(call) {}

  Value run() {
    std::string_view rest = call_.text(0);
    std::span<const Value> arguments = call_[1].as_list();
    while (!rest.empty() && call_.afford(kStep)) {
      const std::size_t plain = std::min(rest.find('%'), rest.size());
      write(rest.substr(0, plain));
      rest.remove_prefix(plain);
      if (rest.starts_with("%%")) {
        write("%");
        rest.remove_prefix(2);
      } else if (!rest.empty()) {
        const auto clause = take_clause(rest);
        if (!clause) return call_.refuse(call_[0], "has a % that starts no known clause");
        if (arguments.empty()) return call_.refuse(call_[0], "has more clauses than arguments");
        if (!write_clause(*clause, arguments.front())) {
          return call_.refuse(arguments.front(), "does not suit its clause of the format");
        }
        arguments = arguments.subspan(1);
      }
    }
    return call_.make_string(text_);
  }

 private:
  struct Clause {
    char letter = 's';
    int precision = 6;
  };

  static std::optional<Clause> take_clause(std::string_view& rest) {
    const std::size_t end = rest.substr(0, 8).find_first_not_of(".0123456789", 1);
    if (end == std::string_view::npos) return std::nullopt;
    Clause clause{.letter = rest[end]};
    if (end > 1) {
      const auto precision = parse_number<int>(rest.substr(2, end - 2));
      if (rest[1] != '.' || !precision || *precision > kMostDecimals) return std::nullopt;
      clause.precision = *precision;
    }
    rest.remove_prefix(end + 1);
    if (!std::string_view("sdfexXob").contains(clause.letter)) return {};
    return clause;
  }

  bool write_clause(Clause clause, Value value) {
    const char letter = clause.letter;
    const bool whole = value.is(Kind::Int) || value.is(Kind::Uint);
    const bool textual = value.is(Kind::String) || value.is(Kind::Bytes);
    if (letter == 's' || (letter == 'd' && is_number(value.kind()))) {
      write_value(value, 0);
    } else if ((letter == 'f' || letter == 'e') && is_number(value.kind())) {
      const auto style = letter == 'f' ? std::chars_format::fixed : std::chars_format::scientific;
      write(decimal_text(widened(value), style, clause.precision));
    } else if (to_lower(letter) == 'x' && (whole || textual)) {
      if (!call_.afford(value.size() * kDecodedByte)) return true;
      const std::string digits = whole ? integer_text(value, 16) : hex_text(value.as_string());
      write(letter == 'X' ? to_upper(digits) : digits);
    } else if ((letter == 'o' && whole) || (letter == 'b' && (whole || value.is(Kind::Bool)))) {
      write(integer_text(value, letter == 'o' ? 8 : 2));
    } else {
      return false;
    }
    return true;
  }

  void write_value(Value value, int depth) {
    if (!call_.descend(depth)) return;
    if (value.is(Kind::List)) {
      write_list(value.as_list(), depth + 1);
    } else if (value.is(Kind::Map)) {
      write_map(value.as_map(), depth + 1);
    } else if (afford_scalar(value)) {
      write(scalar_text(value));
    }
  }

  bool afford_scalar(Value value) {
    return call_.afford(4 * kStep + value.text_size() * kDecodedByte);
  }

  void write_list(std::span<const Value> items, int depth) {
    write("[");
    for (std::size_t i = 0; i < items.size() && !call_.exhausted(); ++i) {
      if (i > 0) write(", ");
      write_value(items[i], depth);
    }
    write("]");
  }

  // In the order of the keys as text.
  void write_map(std::span<const MapEntry> entries, int depth) {
    std::vector<std::pair<std::string, std::size_t>> keys;
    for (const MapEntry& entry : entries) {
      if (!afford_scalar(entry.key)) return;
      keys.emplace_back(scalar_text(entry.key), keys.size());
    }
    std::sort(keys.begin(), keys.end());
    write("{");
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i > 0) write(", ");
      write(keys[i].first + ": ");
      write_value(entries[keys[i].second].value, depth);
    }
    write("}");
  }

  void write(std::string_view text) {
    if (call_.afford(text.size() * kBuiltByte)) text_ += text;
  }

  Call& call_;
  std::string text_;
};

}  // namespace

std::string scalar_text(Value value) {
  switch (value.kind()) {
    case Kind::Bool:
      return value.as_bool() ? "true" : "false";
    case Kind::Int:
    case Kind::Uint:
      return integer_text(value, 10);
    case Kind::Double:
      return decimal_text(value.as_double(), std::chars_format::fixed);
    case Kind::String:
      return std::string(value.as_string());
    case Kind::Bytes:
      return bytes_text(value.as_string());
    case Kind::Timestamp:
      return timestamp_text(value.as_timestamp());
    case Kind::Duration:
      return duration_text(value.as_int());
    case Kind::Ip:
    case Kind::Cidr:
      return network_text(value);
    case Kind::Type:
      return std::string(kind_name(value.as_type()));
    default:
      return "null";
  }
}

void add_format(Library& library) {
  library.add(Form::Method, "format", {Kind::String, Kind::List}, Kind::String, [](Call& call) {
    return call.afford_decoding(0) ? Formatter(call).run() : over_budget();
  });
}

}  // namespace outcall::cel
