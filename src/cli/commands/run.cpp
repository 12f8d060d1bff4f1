#include <sys/socket.h>

#include "cli/commands/commands.hpp"
#include "cli/git/watch.hpp"
#include "cli/output.hpp"
#include "cli/project/launch.hpp"
#include "cli/run/conclusion.hpp"
#include "cli/run/passthrough.hpp"
#include "cli/run/request.hpp"
#include "cli/run/volumes.hpp"

namespace outcall::cli {
namespace {

// A container that the daemon removes when this goes, or when the process dies, unless it is kept.
class RunSession {
 public:
  explicit RunSession(Stream stream) : stream_(std::move(stream)) {}
  RunSession(const RunSession&) = delete;
  RunSession& operator=(const RunSession&) = delete;
  // Waits for the removal, so that the name and the ports are free when `outcall` returns.
  ~RunSession() {
    ::shutdown(stream_.socket.get(), SHUT_WR);
    stream_.read();
  }

  std::string id() const { return stream_.field(wire::kContainerIdField); }
  std::string name() const { return stream_.field(wire::kContainerNameField); }
  wire::Json target() const { return wire::to_json(wire::NamedContainer{id()}); }
  void keep() const { ::send(stream_.socket.get(), "\n", 1, MSG_NOSIGNAL); }

 private:
  Stream stream_;
};

Result<Stream> open_run_session(Launch& launch) {
  auto session = launch.open();
  if (session) return session;
  const wire::CreateContainer& request = launch.request();
  const std::string& message = session.error().message;
  if (request.working_dir) {
    const std::string_view workspace = split(request.volumes->front(), ':').front();
    if (message.starts_with(fmt::format("{}: {} ", wire::kMountDenied, workspace))) {
      return fail(Fault::Invalid,
                  "{}\nThat is the current directory. Change to another, or add --no-workspace.",
                  message);
    }
  }
  return session;
}

Result<int> run_attached(const Client& client, const RunSession& session,
                         const Conclusion& conclusion, const std::function<Result<>()>& start) {
  auto stream = client.open("/container/attach", session.target());
  if (!stream) return fail(stream);
  bool started = false;
  const auto ending = start_and_pass_through(client, [&] {
    return start().transform([&] {
      started = true;
      return std::move(*stream);
    });
  });
  if (!ending && !started) return fail(ending);
  if (!ending) {
    return fail(Fault::Unavailable,
                "lost track of {0}: {1}\n"
                "If it is still there, resume with \"outcall attach {0}\" or end it with "
                "\"outcall rm --force {0}\".",
                session.name(), ending.error().message);
  }
  if (!ending->notice.empty()) print_notice(ending->notice);
  if (ending->kind == Ending::Kind::Detached) {
    session.keep();
    print_notice(fmt::format("detached; return with \"outcall attach {}\"", session.name()));
    return conclusion.abandon(ending->status);
  }
  return conclusion.conclude(client, session.id(), session.name(), ending->status);
}

Result<int> run_container(const Arguments& typed, const Client& client) {
  auto launch = Launch::plan(typed, client);
  if (!launch) return fail(launch);
  const Arguments& arguments = launch->flags();
  const wire::CreateContainer* const request = &launch->request();
  const auto conclusion = Conclusion::plan(arguments, request->project);
  if (!conclusion) return fail(conclusion);
  if (const auto prepared = launch->prepare(); !prepared) return fail(prepared);
  GitWatch watch(client, launch->volumes());
  auto opened = open_run_session(*launch);
  if (!opened) return fail(opened);
  const RunSession session(std::move(*opened));
  const auto ready = check_as_planned(client, session.id(), *request->volumes).and_then([&] {
    return watch.follow(session.id(), session.name());
  });
  if (!ready) return fail(ready);

  const bool detach = arguments.has("--detach");
  const auto start = [&]() -> Result<> {
    const auto started = client.post("/container/start", session.target());
    if (!started) return fail(started);
    if (detach || arguments.has("--keep")) session.keep();
    return {};
  };
  const auto explain_mounts = [&] {
    for (const auto& line : explain_unwritable(*request->volumes, *request->user)) {
      print_notice(line);
    }
  };
  // A script that only reads its workspace need not hear of it.
  const bool up_front = detach || request->tty.value_or(false);
  if (up_front) explain_mounts();
  if (!detach) {
    auto status = run_attached(client, session, *conclusion, start);
    if (!up_front && status != 0) explain_mounts();
    return status;
  }
  if (const auto started = start(); !started) return fail(started);
  print_line("{}", session.name());
  return 0;
}

Option repeating(Option option) {
  option.repeats = true;
  return option;
}

}  // namespace

void add_run_command(Commands& commands) {
  commands.push_back(
      {"run",
       "Run an agent or an image in a container that reaches only what is allowed",
       {kRecipeArgument,
        {kImageOption.name, kImageOption.value, "The image to run, such as node:26"},
        repeating({"--allow", "TARGET", "Let it reach a target (see below)"}),
        {"--allow-private", "", "Let those targets be private addresses"},
        {"--only", "", "Ignore the operator's allow rules, and keep their blocks"},
        repeating({"--secret", "NAME[=HOST]", "Lend it a stored secret, or your $NAME for HOST"}),
        {"--ask", "", "Hold what no rule decides until you answer; see \"outcall approvals\""},
        {"--learn", "", "Let it reach any public host that no rule blocks, and suggest rules"},
        repeating({"--host-port", "N", "Open the host's localhost:N as host.outcall.internal:N"}),
        repeating({"--publish", "N", "Lead the host's localhost:N to the container's port N"}),
        {"--env", "KEY[=VALUE]", "Set a variable, or pass on your own", false, true, 'e'},
        {"--volume", "SRC:DEST[:ro]", "Mount a path or a Docker volume", false, true, 'v'},
        {"--no-workspace", "", "Do not mount the current directory at /workspace"},
        {"--force-workspace", "", "Mount it, or a volume, even if it holds a home directory"},
        {.name = "--detach", .help = "Print the container's name and return", .letter = 'd'},
        {"--keep", "", "Keep the container after it exits, until \"outcall rm\""},
        {"--fail-on-block", "", "Exit 77 if the command succeeds but anything was blocked"},
        {"--report", "FILE", "Write what it reached and was refused, as JSON"},
        kAuthOption,
        kNoBuildOption,
        kBuildArgOption,
        {kNameOption.name, kNameOption.value, "The container's name (for a recipe: FOLDER-N)"},
        kNetworkOption,
        kMemoryOption,
        kCpuSharesOption,
        {"--pids-limit", "N", "Most processes and threads (default: 4096)"}},
       run_container,
       "Targets:\n"
       "  npm, github, pypi, ...   A preset; \"outcall policy\" lists them\n"
       "  example.org              HTTP and HTTPS to that host\n"
       "  '*.example.org'          The same for every name below it\n"
       "  git.example.org:22       One TCP port; the host may be an IPv4 address or CIDR\n"
       "  https://example.org      That scheme's port alone\n"
       "  https://example.org/pub  A path and everything below it\n\n"
       "Input, the terminal, signals and the exit status pass through. Ctrl-P Ctrl-Q detaches.\n"
       "On exit, a summary on stderr says what was blocked and how to allow it.\n\n"
       "Examples:\n"
       "  outcall run claude\n"
       "  outcall run codex -- exec 'fix the failing test'\n"
       "  outcall run --image node:26 --allow npm -- npm install\n"
       "  outcall run --image node:26 --host-port 5432 --publish 3000 -- npm run dev\n",
       Trailing::AfterDashes});
}

}  // namespace outcall::cli
