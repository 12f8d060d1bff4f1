#include "cel/program.hpp"

#include <array>

#include "cel/checker.hpp"
#include "cel/compiler.hpp"
#include "cel/evaluator.hpp"
#include "cel/parser.hpp"
#include "core/text.hpp"

namespace outcall::cel {

Value Program::evaluate(const Activation& activation, Arena& arena) const {
  Evaluation evaluation{{arena, &code_->arena}, &activation, code_->allowance};
  return code_->root.evaluate(evaluation);
}

Truth Program::test(const Activation& activation, std::string* error) const {
  alignas(void*) std::array<std::byte, 1024> buffer;
  Arena arena(buffer);
  const Value value = evaluate(activation, arena);
  if (value.is(Kind::Bool)) return value.as_bool() ? Truth::True : Truth::False;
  if (value.is(Kind::Unknown)) return Truth::Unknown;
  if (error != nullptr) {
    *error = value.is(Kind::Error) ? printable(value.as_string())
                                   : "the result is " + Type(value.kind()).text() + ", not bool";
  }
  return Truth::Error;
}

Result<Program, Diagnostic> compile(const Expr& expr, const Environment& environment,
                                    Options options) {
  if (options.check) {
    const auto type = check(expr, environment);
    if (!type) return fail(type);
    if (options.result != Kind::Dyn && type->kind() != Kind::Dyn &&
        type->kind() != options.result) {
      return std::unexpected(
          Diagnostic{expr.begin, fmt::format("the expression must be {}, but it is {}",
                                             Type(options.result).text(), type->text())});
    }
  }
  auto code = generate(expr, options.check, options.limits);
  if (!code) return fail(code);
  return Program(std::move(*code));
}

Result<Program, Diagnostic> compile(std::string_view source, const Environment& environment,
                                    Options options) {
  const auto expr = parse(source, environment);
  if (!expr) return fail(expr);
  return compile(*expr, environment, options);
}

}  // namespace outcall::cel
