#include "shim/shim.hpp"

#include <csignal>
#include <cstdlib>
#include <filesystem>

#include <unistd.h>

#include "shim/action.hpp"
#include "shim/client.hpp"
#include "shim/exit.hpp"
#include "shim/request.hpp"
#include "shim/supervisor.hpp"
#include "shim/why.hpp"
#include "wire/agent_api.hpp"

namespace outcall::shim {
namespace {

constexpr std::string_view kHelp = R"(Ask Outcall, from inside a container, what is allowed.

Usage:
  outcall why [--json]             List this container's recent refusals
  outcall request HOST[:PORT]      Ask the operator to allow a host, and print the request's id
      [--reason TEXT] [--wait]     Say why; wait for the answer, and exit 0 if it is yes
  outcall [exec] PROG [ARGS]       Run a program, if the rules allow it
  outcall sh PROG [ARGS]           The same, judged as shell_exec (also: bash, shell)
  outcall fetch URL [METHOD]       Ask about a network call (also: http, https, curl, wget)
  outcall read|write PATH          Ask about a file (also: file, for read)
  outcall --help | --version

To run curl itself, write: outcall exec curl ...

Exit status: the program's own, or 0 when allowed; 1 when denied or used wrongly;
5 when the daemon gives no verdict. OUTCALL_TIMEOUT_SECS (1 to 300, default 30)
bounds each request.
)";

// Longer than any probe, and yet an end if nobody removes the container.
constexpr unsigned kIdleSeconds = 300;

int print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() && std::fflush(stdout) == 0) {
    return EXIT_SUCCESS;
  }
  return complain(kExitFailed, fail_errno("cannot write").error().message);
}

int bad_usage(std::string_view problem) {
  return complain(kExitFailed, fmt::format("{} (see outcall --help)", problem));
}

Result<Daemon> daemon_at(const std::string& socket_path) {
  const char* const setting = std::getenv("OUTCALL_TIMEOUT_SECS");
  const int seconds = setting != nullptr ? parse_number<int>(setting).value_or(0) : 30;
  if (seconds >= 1 && seconds <= 300) return Daemon{socket_path, std::chrono::seconds(seconds)};
  return fail(Fault::Invalid, "OUTCALL_TIMEOUT_SECS must be a whole number from 1 to 300");
}

template <class Reply>
Result<Reply> read_reply(const Result<wire::Json>& data) {
  if (!data) return fail(data);
  auto reply = wire::from_json<Reply>(*data);
  if (!reply) return fail(Fault::Upstream, "malformed reply: {}", reply.error().message);
  return reply;
}

int explain_refusals(const Daemon& daemon, std::span<const std::string> options) {
  const bool json = options.size() == 1 && options[0] == "--json";
  if (!json && !options.empty()) return bad_usage("why takes only --json");
  const auto data = ask(daemon, "GET", wire::kRefusalsPath);
  const auto refusals = read_reply<std::vector<wire::Refusal>>(data);
  if (!refusals) return complain(kExitNoDaemon, refusals.error().message);
  return print(json ? wire::serialize(*data) + "\n" : describe_refusals(*refusals));
}

int request_host(const Daemon& daemon, std::span<const std::string> arguments) {
  const auto request = read_host_request(arguments);
  if (!request) return bad_usage(request.error().message);
  const auto filed = read_reply<wire::RequestProgress>(
      ask(daemon, "POST", wire::kRuleRequestsPath, wire::serialize(wire::to_json(request->rules))));
  if (!filed) {
    const Error& error = filed.error();
    if (error.fault != Fault::Invalid && error.fault != Fault::TooLarge) {
      return complain(kExitNoDaemon, error.message);
    }
    // The lines after the first point into a file that the user has not seen.
    return complain(kExitFailed, split(error.message, '\n').front());
  }
  if (!is_alnum_or(filed->id, "-")) return complain(kExitNoDaemon, "malformed reply: a bad id");
  if (const int status = print(filed->id + "\n"); status != 0 || !request->wait) return status;
  const std::string path = fmt::format("{}/{}", wire::kRuleRequestsPath, filed->id);
  return await_decision([&] { return read_reply<wire::RequestProgress>(ask(daemon, "GET", path)); },
                        {});
}

int act(const Daemon& daemon, std::span<const std::string> arguments) {
  std::error_code lost;
  const std::string cwd = std::filesystem::current_path(lost);
  if (lost) return complain(kExitFailed, "cannot find the working directory: " + lost.message());
  const auto action = read_action(arguments, cwd);
  if (!action) return bad_usage(action.error().message);

  const auto answer = read_reply<wire::PermissionAnswer>(
      ask(daemon, "POST", wire::kPermissionPath, wire::serialize(wire::to_json(action->check))));
  if (!answer) return complain(kExitNoDaemon, answer.error().message);
  if (!answer->allowed) return complain(kExitFailed, describe_denial(*action, *answer));
  if (action->command.empty()) return EXIT_SUCCESS;
  return supervise(action->command, {[&] { return is_listening(daemon.socket_path); }});
}

}  // namespace

int run(const std::vector<std::string>& arguments, const std::string& socket_path) {
  // By default a container's first process would not get this signal at all.
  std::signal(SIGTERM, [](int) { ::_exit(kExitTerminated); });

  const std::string_view first = arguments.empty() ? std::string_view() : arguments[0];
  if (first == "--help" || first == "-h") return print(kHelp);
  if (first == "--version" || first == "-V") return print("outcall-agent " OUTCALL_VERSION "\n");
  if (first == wire::kIdleArgument) return static_cast<int>(::sleep(kIdleSeconds));
  const auto daemon = daemon_at(socket_path);
  if (!daemon) return complain(kExitNoDaemon, daemon.error().message);
  if (first == "why") return explain_refusals(*daemon, std::span(arguments).subspan(1));
  if (first == "request") return request_host(*daemon, std::span(arguments).subspan(1));
  return act(*daemon, arguments);
}

}  // namespace outcall::shim
