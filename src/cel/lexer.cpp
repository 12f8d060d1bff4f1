#include "cel/lexer.hpp"

#include <algorithm>

#include "cel/unicode.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

using Class = Token::Class;

bool is_word_character(char c) {
  return is_alnum(c) || c == '_';
}

bool is_quote(char c) {
  return c == '"' || c == '\'';
}

bool is_one_of(char c, std::string_view characters) {
  return characters.contains(c);
}

Token invalid_token(std::size_t offset, std::string why) {
  return {Class::Invalid, static_cast<std::uint32_t>(offset), {}, std::move(why)};
}

std::string_view advice_on_character(char32_t code) {
  switch (code) {
    case '=':
      return "; compare with ==";
    case '&':
      return "; did you mean &&?";
    case '|':
      return "; did you mean ||?";
    case '#':
      return "; a comment starts with //";
    case U'\u2018':
    case U'\u2019':
    case U'\u201c':
    case U'\u201d':
      return "; use straight quotes";
    default:
      return "";
  }
}

}  // namespace

Token Lexer::next() {
  skip_blanks();
  start_ = at_;
  if (at_ == source_.size()) return finish(Class::End);
  if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) return number();
  const bool bytes = to_lower(peek()) == 'b';
  const bool raw = to_lower(peek(bytes ? 1 : 0)) == 'r';
  if (const std::size_t prefix = (bytes ? 1U : 0U) + (raw ? 1U : 0U); is_quote(peek(prefix))) {
    at_ += prefix;
    return text(raw, bytes);
  }
  if (is_word_character(peek())) return word();
  return peek() == '`' ? quoted_word() : symbol();
}

char Lexer::peek(std::size_t ahead) const {
  return at_ + ahead < source_.size() ? source_[at_ + ahead] : '\0';
}

bool Lexer::looking_at(std::string_view text) const {
  return peek() == text.front() && source_.substr(at_).starts_with(text);
}

void Lexer::skip_blanks() {
  while (true) {
    if (is_one_of(peek(), " \t\n\r\f")) {
      ++at_;
    } else if (looking_at("//")) {
      at_ = std::min(source_.find('\n', at_), source_.size());
    } else {
      return;
    }
  }
}

void Lexer::skip_digits() {
  while (is_digit(peek())) ++at_;
}

Token Lexer::finish(Class is, std::string value) const {
  return {is, static_cast<std::uint32_t>(start_), source_.substr(start_, at_ - start_),
          std::move(value)};
}

Token Lexer::word() {
  while (is_word_character(peek())) ++at_;
  return finish(Class::Word);
}

Token Lexer::quoted_word() {
  ++at_;
  while (is_alnum(peek()) || is_one_of(peek(), "_.-/ ")) ++at_;
  if (peek() != '`' || at_ == start_ + 1) {
    return invalid_token(at_, "a name in backticks holds letters, digits, spaces and _ . - /");
  }
  ++at_;
  return finish(Class::QuotedWord, std::string(source_.substr(start_ + 1, at_ - start_ - 2)));
}

Token Lexer::number() {
  if (looking_at("0x") || looking_at("0X")) {
    at_ += 2;
    while (is_one_of(to_lower(peek()), "0123456789abcdef")) ++at_;
    if (at_ == start_ + 2) return invalid_token(at_, "expected hexadecimal digits");
  } else {
    skip_digits();
    const std::size_t whole = at_;
    if (peek() == '.' && is_digit(peek(1))) {
      ++at_;
      skip_digits();
    }
    if (const std::size_t digits = is_one_of(peek(1), "+-") ? 2 : 1;
        to_lower(peek()) == 'e' && is_digit(peek(digits))) {
      at_ += digits;
      skip_digits();
    }
    if (peek() == '.' && is_digit(peek(1))) {
      return invalid_token(start_, "this is not a number; put an address in quotes");
    }
    if (at_ != whole) return finish(Class::Double);
  }
  if (to_lower(peek()) != 'u') return finish(Class::Int);
  ++at_;
  return finish(Class::Uint);
}

Token Lexer::text(bool raw, bool bytes) {
  const bool triple = peek(1) == peek() && peek(2) == peek();
  const std::string_view closer = source_.substr(at_, triple ? 3 : 1);
  at_ += closer.size();
  std::string value;
  while (!looking_at(closer)) {
    const char c = peek();
    if (at_ == source_.size() || (!triple && (c == '\n' || c == '\r'))) {
      return invalid_token(start_, fmt::format("this string has no closing {}", closer));
    }
    const std::size_t offset = at_++;
    if (raw || c != '\\') {
      value += c;
    } else if (const std::string_view why = escape(value, bytes); !why.empty()) {
      return invalid_token(offset, std::string(why));
    }
  }
  at_ += closer.size();
  return finish(bytes ? Class::Bytes : Class::String, std::move(value));
}

std::string_view Lexer::escape(std::string& value, bool bytes) {
  if (is_one_of(peek(), "xXuU0123")) return numeric_escape(value, bytes);
  if (const std::size_t letter = kEscapeLetters.find(peek()); letter != std::string_view::npos) {
    value += kEscapedControls[letter];
  } else if (is_one_of(peek(), "\\?\"'`")) {
    value += peek();
  } else {
    return R"(unknown escape; write \\ for a backslash, or use a raw string such as r"a\.b")";
  }
  ++at_;
  return {};
}

std::string_view Lexer::numeric_escape(std::string& value, bool bytes) {
  const char style = peek();
  const bool octal = is_digit(style);
  if (bytes && to_lower(style) == 'u') return R"(bytes cannot hold a Unicode escape; use \xHH)";
  if (!octal) ++at_;
  const std::size_t length = octal ? 3 : style == 'u' ? 4 : style == 'U' ? 8 : 2;
  const std::string_view digits = source_.substr(at_, length);
  const auto code = parse_number<std::uint32_t>(digits, octal ? 8 : 16);
  if (!code || digits.size() != length) {
    return R"(this escape lacks digits; write \xHH, \uHHHH, \UHHHHHHHH or \OOO in octal)";
  }
  if (*code > 0x10ffff || (*code >= 0xd800 && *code <= 0xdfff)) {
    return "this escape is not a Unicode character";
  }
  at_ += length;
  if (bytes) {
    value += static_cast<char>(*code);
  } else {
    append_utf8(value, *code);
  }
  return {};
}

Token Lexer::symbol() {
  if ((is_one_of(peek(), "=!<>") && peek(1) == '=') || looking_at("&&") || looking_at("||")) {
    at_ += 2;
  } else if (is_one_of(peek(), "()[]{}.,:?+-*/%!<>")) {
    ++at_;
  } else {
    const Utf8Char found = decode_utf8(source_.substr(at_));
    return invalid_token(at_, fmt::format("unexpected {}{}", quote(source_.substr(at_, found.size)),
                                          advice_on_character(found.code)));
  }
  return finish(Class::Symbol);
}

}  // namespace outcall::cel
