#include "shim/action.hpp"

#include <algorithm>
#include <initializer_list>
#include <string_view>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"
#include "wire/json.hpp"

namespace outcall::shim {
namespace {

using Words = std::span<const std::string>;
using Metadata = std::map<std::string, std::string>;

bool is_any_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::contains(choices, word);
}

Result<Action> program_action(const std::string& action_type, Words command) {
  if (command.empty()) return fail(Fault::Invalid, "no program is named");
  const std::vector<std::string> arguments(command.begin() + 1, command.end());
  Metadata metadata{{"args", fmt::format("{}", fmt::join(arguments, " "))},
                    {"args_json", wire::serialize(wire::to_json(arguments))}};
  return Action{{action_type, command[0], std::move(metadata)}, {command.begin(), command.end()}};
}

Result<Action> network_action(const std::string& verb, Words rest) {
  if (rest.empty() || rest.size() > 2 || rest[0].starts_with('-')) {
    return fail(Fault::Invalid,
                "{0} takes URL [METHOD]; to run a program, write: outcall exec {0} ...", verb);
  }
  return Action{{"network_call", rest[0], Metadata{{"method", rest.size() > 1 ? rest[1] : "GET"}}}};
}

Result<Action> file_action(const std::string& verb, Words rest) {
  if (rest.size() != 1) return fail(Fault::Invalid, "{} takes one PATH", verb);
  return Action{{"file_access", rest[0], Metadata{{"mode", verb == "write" ? verb : "read"}}}};
}

Result<Action> action_by_verb(Words arguments) {
  if (arguments.empty()) return program_action("tool_exec", arguments);
  const std::string& verb = arguments[0];
  const Words rest = arguments.subspan(1);
  if (verb.starts_with('-')) return fail(Fault::Invalid, "unknown option {}", quote(verb));
  if (is_any_of(verb, {"bash", "sh", "shell"})) return program_action("shell_exec", rest);
  if (is_any_of(verb, {"fetch", "http", "https", "curl", "wget"})) {
    return network_action(verb, rest);
  }
  if (is_any_of(verb, {"file", "read", "write"})) return file_action(verb, rest);
  return program_action("tool_exec", verb == "exec" ? rest : arguments);
}

}  // namespace

Result<Action> read_action(std::span<const std::string> arguments, const std::string& cwd) {
  // JSON cannot carry such bytes, so the program would get other arguments than were judged.
  for (const std::string& argument : arguments) {
    if (valid_utf8(argument) != argument) {
      return fail(Fault::Invalid, "argument {} is not UTF-8", quote(argument));
    }
  }
  auto action = action_by_verb(arguments);
  if (!action) return action;
  if (trim(action->check.target).empty()) return fail(Fault::Invalid, "the target is blank");
  action->check.metadata->emplace("cwd", cwd);
  return action;
}

std::string describe_denial(const Action& action, const wire::PermissionAnswer& answer) {
  const wire::PermissionCheck& check = action.check;
  std::string what = check.action_type;
  for (const auto& [key, value] : check.metadata.value_or(Metadata())) {
    if (key == "method" || key == "mode") what += " " + value;
  }
  // This may end up in a log, and a query may hold a token.
  const bool is_call = check.action_type == "network_call";
  what += " " + quote(check.target.substr(0, is_call ? check.target.find('?') : std::string::npos));

  std::string why = answer.reason.value_or("no reason given");
  if (why == "blocked by policy") {
    why = answer.matched_rule ? "blocked by rule " + *answer.matched_rule : "no rule allows it";
  } else if (answer.matched_rule) {
    why += fmt::format(" (rule {})", *answer.matched_rule);
  }
  return fmt::format("action blocked: {}: {}", what, why);
}

}  // namespace outcall::shim
