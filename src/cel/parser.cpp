#include "cel/parser.hpp"

#include <algorithm>
#include <array>
#include <limits>

#include "cel/lexer.hpp"
#include "cel/library.hpp"
#include "cel/numbers.hpp"
#include "cel/unicode.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

constexpr std::array<std::string_view, 17> kReservedWords{
    "as",  "break", "const",   "continue",  "else",   "for", "function", "if",   "import",
    "let", "loop",  "package", "namespace", "return", "var", "void",     "while"};

constexpr int kOrLevel = 1;
constexpr int kAndLevel = 2;

// How tightly a binary operator binds; 0 for any other token.
int binding_level(const Token& token) {
  if (token.is != Token::Class::Symbol) return token.text == "in" ? 3 : 0;
  switch (token.text.front()) {
    case '|':
      return kOrLevel;
    case '&':
      return kAndLevel;
    case '!':
      return token.text == "!=" ? 3 : 0;
    case '=':
    case '<':
    case '>':
      return 3;
    case '+':
    case '-':
      return 4;
    case '*':
    case '/':
    case '%':
      return 5;
    default:
      return 0;
  }
}

std::string_view advice_on_word(std::string_view word) {
  const std::string lower = to_lower(word);
  if (lower == "and") return "; did you mean &&?";
  if (lower == "or") return "; did you mean ||?";
  if (lower == "not") return "; negate with !, as in !(a in b)";
  if (find_function(Form::Method, word) != nullptr) return "; call it as in a.contains(b)";
  return "";
}

std::optional<Value> number_value(const Token& token, bool negative) {
  if (token.is == Token::Class::Double) {
    const auto value = parse_double(token.text);
    if (!value) return std::nullopt;
    return Value::real(negative ? -*value : *value);
  }
  std::string_view digits = token.text;
  if (token.is == Token::Class::Uint) digits.remove_suffix(1);
  const bool hex = digits.size() > 2 && to_lower(digits[1]) == 'x';
  const auto size = parse_number<std::uint64_t>(digits.substr(hex ? 2 : 0), hex ? 16 : 10);
  if (!size) return std::nullopt;
  if (token.is == Token::Class::Uint) return Value::uinteger(*size);
  constexpr std::uint64_t kLargest = std::numeric_limits<std::int64_t>::max();
  if (*size > kLargest + (negative ? 1 : 0)) return std::nullopt;
  return Value::integer(static_cast<std::int64_t>(negative ? 0 - *size : *size));
}

// After the first error the input seems to end, so each rule returns at once with some node.
class Parser {
 public:
  Parser(std::string_view source, const Environment& environment)
      : lexer_(source), environment_(environment) {}

  Result<Expr, Diagnostic> parse_all() {
    advance();
    Expr expr = expression();
    if (token_.is != Token::Class::End) expected("an operator");
    if (error_) return std::unexpected(std::move(*error_));
    return expr;
  }

 private:
  void refuse(std::size_t offset, std::string message) {
    if (!error_) error_ = Diagnostic{offset, std::move(message)};
    token_ = {};
  }

  void refuse_depth(std::size_t offset) {
    refuse(offset, fmt::format("the expression is nested more than {} deep", kMaxDepth));
  }

  void expected(std::string_view what) {
    if (token_.is == Token::Class::End) {
      refuse(consumed_, fmt::format("expected {}, but the expression ends here", what));
    } else {
      refuse(token_.offset, fmt::format("expected {}, found {}{}", what, quote(token_.text),
                                        advice_on_word(token_.text)));
    }
  }

  void advance() {
    if (error_) return;
    consumed_ = token_.offset + static_cast<std::uint32_t>(token_.text.size());
    token_ = lexer_.next();
    if (token_.is == Token::Class::Invalid) refuse(token_.offset, token_.value);
  }

  bool accept(std::string_view symbol) {
    if (token_.text != symbol) return false;
    advance();
    return true;
  }

  void require(std::string_view symbol) {
    if (!accept(symbol)) expected(quote(symbol));
  }

  // A node for the current token, which is consumed.
  Expr take(Form form, std::string_view text = {}) {
    Expr expr{.form = form, .offset = token_.offset, .begin = token_.offset};
    expr.text = text;
    advance();
    expr.end = consumed_;
    return expr;
  }

  void adopt(Expr& parent, Expr&& child) {
    if (child.height >= kMaxDepth) return refuse_depth(parent.offset);
    parent.height = std::max(parent.height, static_cast<std::uint16_t>(child.height + 1));
    parent.begin = std::min(parent.begin, child.begin);
    parent.end = consumed_;
    if (parent.args.empty()) parent.args.reserve(2);
    parent.args.push_back(std::move(child));
  }

  // Makes `expr` the first argument of `parent`, which then takes its place.
  void wrap(Expr& expr, Expr&& parent) {
    adopt(parent, std::move(expr));
    expr = std::move(parent);
  }

  void close(Expr& expr, std::string_view bracket) {
    require(bracket);
    expr.end = consumed_;
  }

  Expr expression() {
    if (++depth_ > kMaxDepth) refuse_depth(token_.offset);
    Expr expr = binary(kOrLevel);
    if (token_.text == "?") {
      wrap(expr, take(Form::Conditional));
      adopt(expr, binary(kOrLevel));
      require(":");
      adopt(expr, expression());
    }
    --depth_;
    return expr;
  }

  Expr binary(int lowest) {
    Expr expr = unary();
    for (int level = 0; (level = binding_level(token_)) >= lowest;) {
      const std::string_view symbol = token_.text;
      const bool chain = level <= kAndLevel;
      wrap(expr,
           chain ? take(level == kOrLevel ? Form::Or : Form::And) : take(Form::Operator, symbol));
      do {
        adopt(expr, binary(level + 1));
      } while (chain && accept(symbol));
    }
    return expr;
  }

  Expr unary() {
    std::string path;
    if (token_.text != "!" && token_.text != "-") return suffixes(primary(path), path);
    Expr expr = take(Form::Operator, token_.text);
    // The sign belongs to the literal, or the smallest int could not be written.
    if (expr.text == "-" && (token_.is == Token::Class::Int || token_.is == Token::Class::Double)) {
      return suffixes(number(expr.offset), path);
    }
    if (++depth_ > kMaxDepth) refuse_depth(expr.offset);
    adopt(expr, unary());
    --depth_;
    return expr;
  }

  // `path` is the dotted name that `expr` spells, for as long as it spells one.
  Expr suffixes(Expr expr, std::string& path) {
    while (true) {
      if (token_.text == "[") {
        wrap(expr, take(Form::Operator, "[]"));
        adopt(expr, expression());
        close(expr, "]");
        path.clear();
      } else if (accept(".")) {
        member(expr, path);
      } else {
        return expr;
      }
    }
  }

  void member(Expr& expr, std::string& path) {
    if (token_.is == Token::Class::QuotedWord) {
      path.clear();
      return wrap(expr, take(Form::Select, token_.value));
    }
    if (token_.is != Token::Class::Word) return expected("a field or function name");
    wrap(expr, take(Form::Select, token_.text));
    if (!path.empty()) path.append(".").append(expr.text);
    if (!accept("(")) return resolve(expr, path);
    if (find_function(Form::Call, path) != nullptr) {
      replace_by_name(expr, Form::Call, path);
      items(expr, ")");
    } else if (std::ranges::contains(kMacros, expr.text)) {
      macro(expr);
    } else {
      expr.form = Form::Method;
      items(expr, ")");
    }
    path.clear();
  }

  void resolve(Expr& expr, const std::string& path) {
    if (path.empty()) return;
    if (const auto slot = environment_.find(path)) {
      replace_by_name(expr, Form::Variable, path);
      expr.slot = *slot;
    } else if (kind_named(path)) {
      replace_by_name(expr, Form::Name, path);
    }
  }

  static void replace_by_name(Expr& expr, Form form, const std::string& name) {
    expr = {.form = form, .offset = expr.begin, .begin = expr.begin, .end = expr.end, .text = name};
  }

  void macro(Expr& expr) {
    expr.form = Form::Macro;
    const std::string_view variable = token_.text;
    const bool named = token_.is == Token::Class::Word;
    if (named) adopt(expr, name());
    if (named && accept(",")) {
      bound_.push_back(variable);
      items(expr, ")");
      bound_.pop_back();
    }
    const std::size_t most = expr.text == "map" ? 4 : 3;
    if (expr.args.size() < 3 || expr.args.size() > most || expr.args[1].form != Form::Name) {
      refuse(expr.offset, fmt::format("{0} takes a variable name and an expression, as in "
                                      "list.{0}(x, x != \"\")",
                                      expr.text));
    }
  }

  // Up to and including `closer`. Lists and maps may end with a comma, even when empty.
  void items(Expr& expr, std::string_view closer) {
    if (closer != ")" && accept(",")) return close(expr, closer);
    for (bool more = token_.text != closer; more;) {
      adopt(expr, expression());
      if (expr.form == Form::Map) {
        require(":");
        adopt(expr, expression());
      }
      more = accept(",") && (token_.text != closer || closer == ")");
    }
    if (token_.text != closer) expected(fmt::format(R"("," or "{}")", closer));
    close(expr, closer);
  }

  Expr primary(std::string& path) {
    switch (token_.is) {
      case Token::Class::Int:
      case Token::Class::Uint:
      case Token::Class::Double:
        return number(token_.offset);
      case Token::Class::String:
        return take(Form::String, token_.value);
      case Token::Class::Bytes:
        return take(Form::Bytes, token_.value);
      default:
        return token_.is == Token::Class::Word || token_.text == "." ? name_or_call(path)
                                                                     : bracketed();
    }
  }

  // `begin` is before the token when there is a minus sign.
  Expr number(std::uint32_t begin) {
    const auto value = number_value(token_, begin != token_.offset);
    if (!value) refuse(begin, fmt::format("the number {} is out of range", quote(token_.text)));
    Expr expr = take(Form::Constant);
    expr.constant = value.value_or(Value());
    expr.offset = expr.begin = begin;
    return expr;
  }

  Expr bracketed() {
    if (const bool list = token_.text == "["; list || token_.text == "{") {
      Expr expr = take(list ? Form::List : Form::Map);
      items(expr, list ? "]" : "}");
      return expr;
    }
    const std::uint32_t begin = token_.offset;
    if (!accept("(")) {
      expected("a value");
      return {};
    }
    Expr expr = expression();
    close(expr, ")");
    expr.begin = begin;
    return expr;
  }

  // A name, or a literal that is spelled like one.
  Expr name() {
    const std::string_view word = token_.text;
    if (token_.is != Token::Class::Word || word == "in") expected("a value");
    if (std::ranges::contains(kReservedWords, word)) {
      refuse(token_.offset, fmt::format("{} is a reserved word", quote(word)));
    }
    if (word != "true" && word != "false" && word != "null") return take(Form::Name, word);
    Expr expr = take(Form::Constant);
    if (word != "null") expr.constant = Value::boolean(word == "true");
    return expr;
  }

  Expr name_or_call(std::string& path) {
    const std::uint32_t begin = token_.offset;
    const bool global = accept(".");
    Expr expr = name();
    expr.begin = begin;
    if (expr.form != Form::Name) return expr;
    if (accept("(")) {
      expr.form = Form::Call;
      items(expr, ")");
      if (expr.text == "has") presence_test(expr);
    } else if (global || !std::ranges::contains(bound_, expr.text)) {
      path = expr.text;
      resolve(expr, path);
    }
    return expr;
  }

  void presence_test(Expr& expr) {
    expr.form = Form::Has;
    if (expr.args.size() == 1) {
      const Expr& field = expr.args[0];
      if (field.form == Form::Select) return;
      if (field.form == Form::Variable && field.text.contains('.')) return;
    }
    refuse(expr.offset, R"(has takes a field, as in has(a.b); test a key with "key" in map)");
  }

  Lexer lexer_;
  const Environment& environment_;
  Token token_;
  std::uint32_t consumed_ = 0;  // The end of the previous token.
  int depth_ = 0;
  std::vector<std::string_view> bound_;  // The variables of the enclosing macros.
  std::optional<Diagnostic> error_;
};

}  // namespace

Result<Expr, Diagnostic> parse(std::string_view source, const Environment& environment) {
  if (source.size() > kMaxSourceSize) {
    return std::unexpected(
        Diagnostic{0, fmt::format("the expression is over {} MiB", kMaxSourceSize >> 20)});
  }
  if (const std::size_t at = find_invalid_utf8(source); at != std::string_view::npos) {
    return std::unexpected(Diagnostic{at, "the expression is not UTF-8"});
  }
  return Parser(source, environment).parse_all();
}

}  // namespace outcall::cel
