#include "cel/unicode.hpp"

#include "core/text.hpp"

namespace outcall::cel {

std::size_t character_size(std::string_view text) {
  return static_cast<unsigned char>(text.front()) < 0x80 ? 1 : decode_utf8(text).size;
}

std::int64_t count_characters(std::string_view text) {
  std::int64_t count = 0;
  for (; !text.empty(); text.remove_prefix(character_size(text))) ++count;
  return count;
}

std::optional<std::size_t> character_offset(std::string_view text, std::int64_t index) {
  std::size_t offset = 0;
  for (; index > 0 && offset < text.size(); --index) offset += character_size(text.substr(offset));
  if (index != 0) return std::nullopt;
  return offset;
}

std::size_t find_invalid_utf8(std::string_view text) {
  for (std::size_t offset = 0; offset < text.size(); ++offset) {
    if (static_cast<unsigned char>(text[offset]) < 0x80) continue;
    const Utf8Char next = decode_utf8(text.substr(offset));
    if (!next.valid) return offset;
    offset += next.size - 1;
  }
  return std::string_view::npos;
}

void append_utf8(std::string& text, char32_t code) {
  if (code < 0x80) {
    text += static_cast<char>(code);
    return;
  }
  unsigned more = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>(0xff80U >> more | code >> (6 * more));
  while (more-- > 0) text += static_cast<char>(0x80U | (code >> (6 * more) & 0x3fU));
}

bool is_white_space(char32_t code) {
  constexpr std::u32string_view kOthers = U" \u0085\u00a0\u1680\u2028\u2029\u202f\u205f\u3000";
  return (code >= '\t' && code <= '\r') || (code >= 0x2000 && code <= 0x200a) ||
         kOthers.contains(code);
}

}  // namespace outcall::cel
