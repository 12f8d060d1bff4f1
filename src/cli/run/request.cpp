#include "cli/run/request.hpp"

#include <cstdlib>
#include <filesystem>

#include "cli/output.hpp"
#include "cli/run/targets.hpp"
#include "cli/run/terminal.hpp"
#include "cli/run/volumes.hpp"
#include "cli/run/workspace.hpp"
#include "cli/secret_input.hpp"

namespace outcall::cli {
namespace {

// Reads flags into fields, and remembers the first that it could not.
class FlagReader {
 public:
  explicit FlagReader(const Arguments& arguments) : arguments_(arguments) {}

  template <class T>
  std::vector<T> list(std::string_view name, Result<T> (*parse)(std::string_view)) {
    std::vector<T> items;
    for (const std::string& text : arguments_.values(name)) {
      auto item = parse(text);
      if (item) items.push_back(std::move(*item));
      if (!item && outcome_) outcome_ = bad_argument(name, item);
    }
    return items;
  }

  std::optional<std::int64_t> number(std::string_view name,
                                     Result<std::int64_t> (*parse)(std::string_view)) {
    const auto numbers = list(name, parse);
    return numbers.empty() ? std::nullopt : std::optional(numbers.back());
  }

  const Result<>& outcome() const { return outcome_; }

 private:
  const Arguments& arguments_;
  Result<> outcome_;
};

// Empty for a bare KEY that the caller has not set, which the container then lacks too.
Result<std::string> parse_variable(std::string_view text) {
  if (text.empty() || text.starts_with('=')) return fail(Fault::Invalid, "write KEY or KEY=VALUE");
  if (text.contains('=')) return std::string(text);
  const char* const value = std::getenv(std::string(text).c_str());
  return value != nullptr ? fmt::format("{}={}", text, value) : "";
}

void warn_of_dropped(const std::vector<std::string>& env) {
  for (const std::string_view variable : env) {
    const std::string_view key = variable.substr(0, variable.find('='));
    if (!wire::is_proxy_variable(key)) continue;
    print_notice(fmt::format(
        "--env {} is ignored: Outcall sets the proxy variables, and its rules hold either way",
        key));
  }
}

void put_first(std::optional<std::vector<std::string>>& list,
               const std::vector<std::string>& more) {
  list->insert(list->begin(), more.begin(), more.end());
}

Result<> add_mounts(const Arguments& arguments, const std::string& workspace,
                    wire::CreateContainer& request) {
  std::error_code error;
  const MountWishes wishes{std::filesystem::current_path(error), !arguments.has("--no-workspace"),
                           arguments.has("--force-workspace"), *request.volumes, workspace};
  if (error && (wishes.workspace || !wishes.volumes.empty())) {
    return fail(Fault::Internal, "cannot find the current directory: {}", error.message());
  }
  auto volumes = plan_volumes(wishes);
  if (!volumes) return fail(volumes);
  request.volumes = std::move(*volumes);
  request.user = run_user(wishes.workspace ? std::optional(wishes.current) : std::nullopt);
  if (!wishes.workspace) return {};
  put_first(request.env, git_variables(wishes.current));
  request.working_dir = workspace;
  return {};
}

void add_terminal(const Arguments& arguments, wire::CreateContainer& request) {
  const bool detached = arguments.has("--detach");
  const bool tty = gets_terminal(arguments);
  request.tty = tty;
  request.interactive = tty || !detached;
  if (!tty) return;
  request.terminal_size = terminal_size();
  put_first(request.env, terminal_variables());
}

}  // namespace

Result<std::int64_t> parse_count(std::string_view text) {
  const auto number = parse_number<std::int64_t>(text);
  if (!number || *number < 0) return fail(Fault::Invalid, "{} is not a whole number", quote(text));
  return *number;
}

Result<std::string> parse_volume(std::string_view text) {
  if (!text.contains(':')) {
    return fail(Fault::Invalid, "{} is not of the form SOURCE:DESTINATION[:ro]", quote(text));
  }
  return std::string(text);
}

Result<wire::CreateContainer> create_request(const Arguments& arguments) {
  FlagReader flags(arguments);
  wire::CreateContainer request{.image = *arguments.value(kImageOption.name),
                                .name = arguments.value(kNameOption.name),
                                .network = arguments.value(kNetworkOption.name),
                                .memory_limit = flags.number(kMemoryOption.name, parse_size),
                                .cpu_shares = flags.number(kCpuSharesOption.name, parse_count)};
  if (!flags.outcome()) return fail(flags.outcome());
  if (!arguments.trailing.empty()) request.cmd = arguments.trailing;
  return request;
}

Result<wire::CreateContainer> run_request(const Arguments& arguments, const Client& client,
                                          const RunExtras& extras) {
  auto request = create_request(arguments);
  if (!request) return request;
  FlagReader flags(arguments);
  const auto targets = arguments.values("--allow");
  request->pids_limit = flags.number("--pids-limit", parse_count);
  request->env = flags.list("--env", parse_variable);
  request->volumes = flags.list("--volume", parse_volume);
  request->host_ports = flags.list("--host-port", parse_port);
  request->publish = flags.list("--publish", parse_port);
  if (!flags.outcome()) return fail(flags.outcome());
  if (arguments.has("--allow-private") && targets.empty()) {
    return bad_usage("--allow-private applies to the targets of --allow, and none is given");
  }
  if (arguments.has("--ask") && arguments.has("--learn")) {
    return bad_usage("give only one of --ask and --learn");
  }
  if (arguments.has("--no-workspace") && arguments.has("--force-workspace") &&
      request->volumes->empty()) {
    return bad_usage("--no-workspace and --force-workspace contradict each other");
  }

  auto secrets = asked_secrets(arguments.values("--secret"));
  if (!secrets) return fail(secrets);
  request->secrets = std::move(*secrets);
  std::erase(*request->env, "");
  warn_of_dropped(*request->env);
  if (!targets.empty()) {
    auto rules = rule_file_for(targets, arguments.has("--allow-private"), [&] {
      return find_npm_registry(client, request->image, extras.provide_image);
    });
    if (!rules)
      return rules.error().fault == Fault::Invalid ? bad_argument("--allow", rules) : fail(rules);
    put_first(request->env, npm_variables(*rules));
    request->rule_file = std::move(*rules);
  }
  request->only = arguments.has("--only");
  if (arguments.has("--ask")) request->mode = policy::Mode::Ask;
  if (arguments.has("--learn")) request->mode = policy::Mode::Learn;
  request->start = false;
  add_terminal(arguments, *request);
  if (const auto added = add_mounts(arguments, extras.workspace, *request); !added)
    return fail(added);
  return request;
}

bool gets_terminal(const Arguments& arguments) {
  // A detached container keeps a terminal for a later `attach`, even when its name is piped away.
  return arguments.has("--detach") ? owns_terminal() : is_interactive();
}

std::vector<std::string> terminal_variables() {
  // Images seldom have the terminfo entry of the caller's own terminal.
  const auto colours = environment("COLORTERM");
  const bool rich = colours || environment("TERM").value_or("").ends_with("256color");
  std::vector<std::string> env{rich ? "TERM=xterm-256color" : "TERM=xterm"};
  if (colours) env.push_back("COLORTERM=" + *colours);
  if (environment("TERM") == "dumb") env = {"TERM=dumb"};
  if (environment("NO_COLOR")) env.emplace_back("NO_COLOR=1");
  return env;
}

}  // namespace outcall::cli
