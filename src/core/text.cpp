#include "core/text.hpp"

#include <algorithm>
#include <array>
#include <ctime>
#include <limits>
#include <numeric>

namespace outcall {
namespace {

constexpr std::size_t kMaxQuoted = 120;

bool moves_the_cursor(char32_t code) {
  return code < 0x20 || (code >= 0x7f && code <= 0x9f) || code == 0x61c || code == 0x200e ||
         code == 0x200f || (code >= 0x2028 && code <= 0x202e) || (code >= 0x2066 && code <= 0x2069);
}

// Moves the visible ASCII at the start of `text` to `out`, and says whether anything is left.
bool pass_plain_ascii(std::string_view& text, std::string& out) {
  const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
  const auto size =
      static_cast<std::size_t>(std::find_if_not(text.begin(), text.end(), is_plain) - text.begin());
  out += text.substr(0, size);
  text.remove_prefix(size);
  return !text.empty();
}

// Insertions, deletions, changes and swaps of neighbours, ignoring case.
std::size_t edit_distance(std::string_view a, std::string_view b) {
  std::vector<std::size_t> before(b.size() + 1);
  std::vector<std::size_t> previous(b.size() + 1);
  std::vector<std::size_t> row(b.size() + 1);
  std::iota(row.begin(), row.end(), 0);
  for (std::size_t i = 1; i <= a.size(); ++i) {
    before.swap(previous);
    previous.swap(row);
    row[0] = i;
    for (std::size_t j = 1; j <= b.size(); ++j) {
      const std::size_t change = to_lower(a[i - 1]) == to_lower(b[j - 1]) ? 0 : 1;
      row[j] = std::min({previous[j] + 1, row[j - 1] + 1, previous[j - 1] + change});
      if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1]) {
        row[j] = std::min(row[j], before[j - 2] + 1);
      }
    }
  }
  return row.back();
}

}  // namespace

std::string to_lower(std::string_view text) {
  std::string lower(text);
  for (char& c : lower) c = to_lower(c);
  return lower;
}

std::string to_upper(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) {
    if (c >= 'a' && c <= 'z') c = static_cast<char>(c - 32);
  }
  return upper;
}

bool is_alnum_or(std::string_view text, std::string_view others) {
  return std::all_of(text.begin(), text.end(),
                     [&](char c) { return is_alnum(c) || others.contains(c); });
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n\f\v";
  text.remove_prefix(std::min(text.find_first_not_of(kSpace), text.size()));
  return text.substr(0, text.find_last_not_of(kSpace) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (std::size_t end = 0; end != std::string_view::npos; text.remove_prefix(end + 1)) {
    end = text.find(separator);
    pieces.push_back(text.substr(0, end));
  }
  return pieces;
}

Result<std::int64_t> parse_size(std::string_view text) {
  const std::size_t unit =
      text.empty() ? std::string_view::npos : std::string_view("kmg").find(to_lower(text.back()));
  const bool has_unit = unit != std::string_view::npos;
  const std::size_t shift = has_unit ? 10 * (unit + 1) : 0;
  const auto count = parse_number<std::int64_t>(text.substr(0, text.size() - (has_unit ? 1 : 0)));
  if (!count || *count < 0 || *count > std::numeric_limits<std::int64_t>::max() >> shift) {
    return fail(Fault::Invalid, "{} is not a size; write bytes, or a number with k, m or g",
                quote(text));
  }
  return *count << shift;
}

Utf8Char decode_utf8(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return {lead, 1, true};
  const Utf8Char invalid{lead, 1, false};
  const std::size_t size = lead >= 0xf0 ? 4 : lead >= 0xe0 ? 3 : 2;
  if (lead < 0xc0 || lead > 0xf4 || text.size() < size) return invalid;
  char32_t code = lead & (0xffU >> (size + 1));
  for (std::size_t i = 1; i < size; ++i) {
    const auto byte = static_cast<unsigned char>(text[i]);
    if ((byte & 0xc0) != 0x80) return invalid;
    code = code << 6 | (byte & 0x3fU);
  }
  constexpr std::array<char32_t, 5> kSmallest{0, 0, 0x80, 0x800, 0x10000};
  if (code < kSmallest[size] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
    return invalid;
  return {code, size, true};
}

std::string valid_utf8(std::string_view text) {
  std::string out;
  out.reserve(text.size());
  while (pass_plain_ascii(text, out)) {
    const Utf8Char next = decode_utf8(text);
    out += next.valid ? text.substr(0, next.size) : "\xef\xbf\xbd";
    text.remove_prefix(next.size);
  }
  return out;
}

std::string printable(std::string_view text) {
  std::string out;
  while (pass_plain_ascii(text, out)) {
    const Utf8Char next = decode_utf8(text);
    const auto code = static_cast<std::uint32_t>(next.code);
    if (next.valid && !moves_the_cursor(code)) {
      out += text.substr(0, next.size);
    } else {
      out += next.size == 1 ? fmt::format("\\x{:02x}", code) : fmt::format("\\u{:04x}", code);
    }
    text.remove_prefix(next.size);
  }
  return out;
}

std::string quote(std::string_view text) {
  return fmt::format("\"{}{}\"", printable(text.substr(0, kMaxQuoted)),
                     text.size() > kMaxQuoted ? "..." : "");
}

std::optional<std::string_view> nearest(std::string_view word,
                                        std::span<const std::string_view> choices) {
  if (word.size() > kMaxQuoted) return std::nullopt;
  std::optional<std::string_view> best;
  std::size_t limit = std::max<std::size_t>(1, (word.size() + 1) / 3) + 1;
  for (const std::string_view choice : choices) {
    if (choice.size() >= word.size() + limit) continue;
    if (const std::size_t distance = edit_distance(word, choice); distance < limit) {
      limit = distance;
      best = choice;
    }
  }
  return best;
}

std::string format_time(std::chrono::system_clock::time_point time) {
  const std::time_t seconds = std::chrono::system_clock::to_time_t(time);
  std::tm parts{};
  gmtime_r(&seconds, &parts);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", &parts)};
}

}  // namespace outcall
