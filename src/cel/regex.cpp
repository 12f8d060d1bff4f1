#include "cel/regex.hpp"

#include <algorithm>

#include <re2/re2.h>

#include "cel/library.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

// RE2 spends some 30 KB on each \p while parsing, before its own memory limit applies.
constexpr int kMostUnicodeClasses = 100;

int count_unicode_classes(std::string_view pattern) {
  int count = 0;
  for (std::size_t at = 0; at + 1 < pattern.size(); ++at) {
    if (pattern[at] == '\\') count += to_lower(pattern[++at]) == 'p' ? 1 : 0;
  }
  return count;
}

// A pattern that was not known at load. Compiling takes time in step with its length and with the
// memory that it may use.
Value matches_computed_pattern(Call& call) {
  if (!call.afford((512 + 64 * call[1].size()) * kStep)) return over_budget();
  const auto memory = static_cast<std::int64_t>(4096 + 4 * call.left() / kStep);
  const auto regex = Regex::compile(call.text(1), std::min(memory, Regex::kMostMemory));
  if (!regex) return call.refuse(call[1], "is not a regular expression, or is too large a one");
  return regex->search(call.text(0), call.left());
}

}  // namespace

struct Regex::Engine : re2::RE2 {
  using RE2::RE2;
};

Result<Regex, std::string> Regex::compile(std::string_view pattern, std::int64_t memory) {
  if (count_unicode_classes(pattern) > kMostUnicodeClasses) {
    return std::unexpected(fmt::format("{} is too large: it has over {} Unicode classes",
                                       quote(pattern), kMostUnicodeClasses));
  }
  re2::RE2::Options options;
  options.set_log_errors(false);
  options.set_never_capture(true);
  options.set_max_mem(memory);
  auto engine = std::make_shared<const Engine>(std::string(pattern), options);
  if (!engine->ok()) {
    return std::unexpected(fmt::format("{} is not a regular expression: {}", quote(pattern),
                                       printable(engine->error().substr(0, 100))));
  }
  return Regex(std::move(engine));
}

Value Regex::search(std::string_view text, Cost allowance) const {
  // A small program runs as a DFA. A large one may fall back to visiting each instruction.
  const Cost bulk = instructions() / 64;
  const Cost per_byte = kDecodedByte * (1 + std::min(bulk * bulk, instructions()));
  if (!Meter(allowance).afford(4 * kStep + text.size() * per_byte)) return over_budget();
  return Value::boolean(re2::RE2::PartialMatch({text.data(), text.size()}, *engine_));
}

std::size_t Regex::instructions() const {
  return static_cast<std::size_t>(engine_->ProgramSize());
}

void add_regex(Library& library) {
  for (const Form form : {Form::Call, Form::Method}) {
    library.add(form, "matches", {Kind::String, Kind::String}, Kind::Bool,
                matches_computed_pattern);
  }
}

}  // namespace outcall::cel
