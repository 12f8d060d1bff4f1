#pragma once

// How a command describes itself. Parsing and help both come from this description.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/client.hpp"
#include "cli/option.hpp"
#include "core/result.hpp"

namespace outcall::cli {

inline const Option kJsonOption{"--json", "", "Print the daemon's answer as JSON"};

// The environment variable's value, unless it is unset or empty.
std::optional<std::string> environment(const char* name);

// What was typed, by each option's `name`.
struct Arguments {
  std::map<std::string, std::vector<std::string>, std::less<>> given;
  std::vector<std::string> trailing;

  bool has(std::string_view name) const { return given.contains(name); }
  std::optional<std::string> value(std::string_view name) const;
  std::vector<std::string> values(std::string_view name) const;
};

// Whether a command line for another program may follow the command's own arguments.
enum class Trailing { None, AfterDashes, AfterArguments };

// A handler gives the exit status. An error is printed, and exits 1, or 2 if it is `bad_usage`.
using Handler = std::function<Result<int>(const Arguments&, const Client&)>;

struct Command {
  std::string name;  // One word, or two for a member of a group: "dns flush".
  std::string summary;
  std::vector<Option> options;
  Handler handler;
  std::string details;  // Closes its help: notes and examples.
  Trailing trailing = Trailing::None;
  std::string stray_advice;  // Said in place of an unexpected argument that may be a secret.
};

using Commands = std::vector<Command>;

inline constexpr Fault kBadUsage = Fault::Malformed;

template <class... Args>
[[nodiscard]] std::unexpected<Error> bad_usage(fmt::format_string<Args...> format, Args&&... args) {
  return fail(kBadUsage, format, std::forward<Args>(args)...);
}

// Blames an argument for a failure to parse it.
template <class T>
[[nodiscard]] std::unexpected<Error> bad_argument(std::string_view name, const Result<T>& failed) {
  return bad_usage("{}: {}", name, failed.error().message);
}

// From a managed container's name or ID, for the calls that take only a name.
[[nodiscard]] Result<std::string> full_name_of(const Client& client, const std::string& container);

// Prints a reading command's answer: as it came under --json, and otherwise through `print`.
Result<int> show(const Arguments& arguments, const Result<wire::Json>& data,
                 const std::function<void(const wire::Json&)>& print);

}  // namespace outcall::cli
