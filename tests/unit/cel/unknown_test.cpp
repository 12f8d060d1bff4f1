#include <array>
#include <random>

#include <gmock/gmock.h>

#include "cel/harness.hpp"

namespace outcall::cel {
namespace {

TEST(Unknown, IsOverlookedOnlyWhereAnErrorWouldBe) {
  Request request;
  request.set("u", Value::unknown());
  for (const char* source :
       {"false && u", "u && false", "u && 1 / 0 == 1 && false", "[1, 2].all(x, u == x && x == 1)",
        "true ? false : u", "[].exists(x, u)"}) {
    EXPECT_EQ(request.run(source), "false") << source;
  }
  for (const char* source : {"true || u", "u || true", "[1, 2].exists(x, u == x || x == 2)"}) {
    EXPECT_EQ(request.run(source), "true") << source;
  }
  for (const char* source :
       {"u && true", "!u", "u || 1 / 0 == 1", "1 / 0 == 1 || u", "u ? 1 : 1", "size([u])", "{1: u}",
        "1 in [1, u]", "u in []", "u == 'a'", "u == u", "has(u.a)", "u.all(x, true)", "type(u)",
        "[1].map(x, u)", "[1].filter(x, u)", "[1].exists_one(x, u)", "u.matches('a')"}) {
    EXPECT_EQ(request.run(source), "unknown") << source;
  }
}

TEST(Unknown, ACostlyValueCannotStarveThePartThatDecides) {
  Request request;
  const std::string source =
      "http.body.split('').all(c, http.body.contains(c)) && run.args.exists(a, a.matches('^x'))";
  request.set("http.body", Value::unknown());
  EXPECT_EQ(request.run(source), "false");
  for (std::size_t size = 1; size <= std::size_t{1} << 16; size *= 4) {
    const std::string body(size, 'a');
    request.set("http.body", Value::string(body));
    EXPECT_EQ(request.run(source), "false") << size;
  }
}

// Well-typed expressions over p, q (bool), m, n (int), s (string), l (list) and d (map). In a
// pattern, B, I, S, L and D each stand for an expression of one of those types.
class ExpressionMaker {
 public:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  std::string make(char type, int depth) {
    const Patterns& choices = kPatterns[kTypes.find(type)];
    const auto& patterns = depth == 0 || below(6) == 0 ? choices.leaves : choices.branches;
    std::string source;
    for (const char c : patterns[below(patterns.size())]) {
      source += !kTypes.contains(c) ? std::string(1, c) : "(" + make(c, depth - 1) + ")";
    }
    return source;
  }

 private:
  struct Patterns {
    std::vector<std::string_view> leaves;
    std::vector<std::string_view> branches;
  };

  static constexpr std::string_view kTypes = "BISLD";
  const std::array<Patterns, 5> kPatterns{{
      {{"p", "q", "true", "false", "s == 'a'"},
       {"B && B", "B || B", "B && B && B", "B || B || B", "!B", "B ? B : B", "I == I", "I < I",
        "S != S", "I in L", "S in D", "L == L", "has(D.a)", "S.contains(S)", "S.matches('^a')",
        "L.all(n, B)", "L.exists(n, B)", "D.exists(s, B)", "L.exists_one(m, B)"}},
      {{"m", "n", "0", "1", "2"},
       {"I + I", "I / I", "L[I]", "D[S]", "D.a", "size(L)", "B ? I : I"}},
      {{"s", "''", "'a'"}, {"S + S", "string(I)", "S.substring(I)"}},
      {{"l", "[]", "[0, 1, 2]"},
       {"[I, I]", "L + L", "L.map(n, I)", "L.filter(m, B)", "L.map(m, B, I)"}},
      {{"d", "{'a': 1}"}, {"{S: I}", "{S: I, S: I}"}},
  }};
  std::mt19937 random_{20270102};
};

TEST(Unknown, NeverContradictsRealValues) {
  const std::array<Value, 3> numbers{Value::integer(0), Value::integer(1), Value::integer(2)};
  std::array<MapEntry, 2> entries{
      {{Value::string("a"), numbers[0]}, {Value::string(""), numbers[1]}}};
  const std::vector<std::pair<std::string_view, std::array<Value, 2>>> domains{
      {"p", {Value::boolean(false), Value::boolean(true)}},
      {"q", {Value::boolean(false), Value::boolean(true)}},
      {"m", {numbers[0], numbers[1]}},
      {"n", {numbers[0], numbers[2]}},
      {"s", {Value::string(""), Value::string("a")}},
      {"l", {Value::list({}), Value::list(numbers)}},
      {"d", {Value::map({}), Value::map(entries)}}};
  Variables variables;
  for (const auto& [name, values] : domains) variables.set(name, values[0], values[0].kind());

  ExpressionMaker maker;
  const auto draw = [&](std::size_t variable) {
    const auto& [name, values] = domains[variable];
    variables.set(name, maker.below(8) == 0 ? Value::error("unreadable") : values[maker.below(2)]);
  };
  std::array<int, 4> seen{};
  for (int round = 0; round < 3000; ++round) {
    const std::string source = maker.make('B', 4);
    const auto program = compile(source, variables.environment);
    ASSERT_TRUE(program) << source << ": " << program.error().message;
    const std::array hidden{maker.below(7), maker.below(7), maker.below(7)};
    for (std::size_t i = 0; i < domains.size(); ++i) draw(i);
    for (const std::size_t i : hidden) variables.set(domains[i].first, Value::unknown());
    const Truth claimed = program->test(variables);
    ++seen[static_cast<std::size_t>(claimed)];
    for (int trial = 0; trial < 8 && claimed != Truth::Unknown; ++trial) {
      for (const std::size_t i : hidden) draw(i);
      ASSERT_EQ(program->test(variables), claimed) << source;
    }
  }
  EXPECT_THAT(seen, ::testing::Each(::testing::Gt(200)));
}

}  // namespace
}  // namespace outcall::cel
