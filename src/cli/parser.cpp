#include "cli/parser.hpp"

#include <algorithm>

#include "cli/project/recipes.hpp"
#include "cli/split_options.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

std::unexpected<Error> unexpected_word(const Command& command, const std::vector<Option>& options,
                                       const Arguments& arguments) {
  std::string_view word = arguments.trailing.front();
  if (!command.stray_advice.empty() && !word.starts_with("--")) {
    return bad_usage("unexpected argument; {}", command.stray_advice);
  }
  if (!word.starts_with('-')) {
    std::string hint;
    // As in "outcall container create alpine", from a habit of Docker's.
    for (const Option& option : options) {
      if (!option.required || option.positional() || arguments.has(option.name) ||
          std::count(arguments.trailing.begin(), arguments.trailing.end(), option.name) != 0) {
        continue;
      }
      hint = fmt::format("; did you mean {} {}?", option.name, printable(word));
    }
    if (const auto first = arguments.value("RECIPE");
        first && command.name == "run" && !find_recipe(*first)) {
      hint = fmt::format("; did you mean --image {}?", printable(*first));
    }
    if (command.trailing == Trailing::AfterDashes) {
      hint += "\nThe command to run goes after \"--\".";
    }
    return bad_usage("unexpected argument {}{}", quote(word), hint);
  }
  word = word.substr(0, word.find('='));
  std::vector<std::string_view> names;
  for (const Option& option : options) {
    if (!option.positional()) names.push_back(option.name);
  }
  const auto meant = nearest(word, names);
  return bad_usage("unknown option {}{}", quote(word),
                   meant ? fmt::format("; did you mean {}?", *meant) : "");
}

Result<> check_counts(const std::vector<Option>& options, const Arguments& arguments) {
  for (const Option& option : options) {
    if (option.required && !arguments.has(option.name)) {
      return bad_usage("{} is required\n  {} {}  {}", option.name, option.name, option.value,
                       option.help);
    }
    if (!option.repeats && arguments.values(option.name).size() > 1) {
      return bad_usage("{} is given more than once", option.name);
    }
  }
  return {};
}

}  // namespace

std::vector<Option> options_of(const Command& command) {
  std::vector<Option> options = command.options;
  options.insert(options.end(), {kSocketOption, kHelpOption});
  return options;
}

Result<Arguments> parse_arguments(const Command& command, std::vector<std::string> words) {
  const std::vector<Option> options = options_of(command);

  // Another program's words are kept from the option parser, which would reinterpret some.
  std::vector<std::string> after_dashes;
  if (command.trailing != Trailing::None) {
    const auto dashes = std::find(words.begin(), words.end(), "--");
    after_dashes.assign(dashes, words.end());
    words.erase(dashes, words.end());
  }

  auto split = split_options(options, std::move(words));
  if (!split) return bad_usage("{}", split.error().message);
  Arguments arguments{std::move(split->given), std::move(split->rest)};
  if (arguments.has(kHelpOption.name)) return arguments;

  std::vector<std::string>& trailing = arguments.trailing;
  if (!trailing.empty() &&
      (command.trailing != Trailing::AfterArguments || trailing.front().starts_with('-'))) {
    return unexpected_word(command, options, arguments);
  }
  // Once the other program's words have begun, a "--" is one of them.
  if (trailing.empty() && !after_dashes.empty()) after_dashes.erase(after_dashes.begin());
  trailing.insert(trailing.end(), after_dashes.begin(), after_dashes.end());

  if (const auto counted = check_counts(options, arguments); !counted) return fail(counted);
  return arguments;
}

}  // namespace outcall::cli
