#include "cli/commands/commands.hpp"
#include "cli/git/watch.hpp"
#include "cli/output.hpp"
#include "cli/run/conclusion.hpp"
#include "cli/run/filters.hpp"
#include "cli/run/passthrough.hpp"
#include "cli/run/request.hpp"
#include "cli/run/terminal.hpp"

namespace outcall::cli {
namespace {

// As a shell gives them.
constexpr int kNotExecutableStatus = 126;
constexpr int kNotFoundStatus = 127;

// The short commands take it as an argument, and those of `container` as --name.
std::string chosen_container(const Arguments& arguments) {
  return *arguments.value(arguments.has("CONTAINER") ? "CONTAINER" : "--name");
}

std::string state_of(const wire::Json& container) {
  std::string state = cell(container, "/state");
  if (!wire::json_at(container, "/exit_code").is_null()) {
    state += fmt::format(" ({})", cell(container, "/exit_code"));
  }
  return state + (wire::json_at(container, "/unconfined").is_null() ? "" : ", unconfined");
}

void print_if_unconfined(const wire::Json& container) {
  if (wire::json_at(container, "/unconfined").is_null()) return;
  print_table({{},
               {fmt::format("{} is unconfined: {}.", cell(container, "/name"),
                            cell(container, "/unconfined/cause"))},
               {fmt::format("To mend it: {}.", cell(container, "/unconfined/mend"))}});
}

Result<int> list_containers(const Arguments& arguments, const Client& client) {
  return show(arguments, client.get("/containers"), [](const wire::Json& data) {
    Rows rows{{"NAME", "IMAGE", "STATE", "NETWORK", "CREATED"}};
    for (const wire::Json& container : wire::array_at(data, "")) {
      rows.push_back({cell(container, "/name"), cell(container, "/image"), state_of(container),
                      cell(container, "/network"), cell(container, "/created_at")});
    }
    print_table(rows);
    for (const wire::Json& container : wire::array_at(data, "")) print_if_unconfined(container);
  });
}

Result<int> inspect_container(const Arguments& arguments, const Client& client) {
  const auto data = client.get("/container", "name", chosen_container(arguments));
  return show(arguments, data, [](const wire::Json& container) {
    Rows rows{
        {"Name:", cell(container, "/name")},         {"ID:", cell(container, "/container_id")},
        {"Image:", cell(container, "/image")},       {"State:", state_of(container)},
        {"Network:", cell(container, "/network")},   {"Address:", cell(container, "/ip_address")},
        {"Created:", cell(container, "/created_at")}};
    const auto add_list = [&](std::string label, std::string_view pointer) {
      for (const wire::Json& item : wire::array_at(container, pointer)) {
        rows.push_back({std::exchange(label, ""), cell(item, "")});
      }
    };
    add_list("Mounts:", "/mounts");
    add_list("Variables:", "/env");
    print_table(rows);
    print_if_unconfined(container);
  });
}

Result<int> stop_container(const Arguments& arguments, const Client& client) {
  wire::StopContainer request{chosen_container(arguments)};
  if (const auto text = arguments.value("--timeout")) {
    request.timeout = parse_number<std::int64_t>(*text);
    if (!request.timeout)
      return bad_usage("--timeout: {} is not a number of seconds", quote(*text));
  }
  const auto data = client.post("/container/stop", wire::to_json(request), Client::kForever);
  return show(arguments, data, [](const wire::Json& outcome) {
    print_line("{} {}.", cell(outcome, "/name"),
               wire::flag_at(outcome, "/stopped") ? "stopped" : "was not running");
  });
}

Result<int> remove_container(const Arguments& arguments, const Client& client) {
  const wire::RemoveContainer request{chosen_container(arguments), arguments.has("--force")};
  const auto data = client.post("/container/remove", wire::to_json(request));
  return show(arguments, data, [](const wire::Json& outcome) {
    print_line("{} {}.", cell(outcome, "/name"),
               wire::flag_at(outcome, "/removed") ? "removed" : "does not exist");
  });
}

Result<int> create_container(const Arguments& arguments, const Client& client) {
  const auto request = create_request(arguments);
  if (!request) return fail(request);
  return show(arguments, client.post("/container/create", wire::to_json(*request)),
              [](const wire::Json& created) { print_line("{}", cell(created, "/name")); });
}

Result<int> pull_container_image(const Arguments& arguments, const Client& client) {
  const wire::PullImage request{*arguments.value("--image")};
  const auto data = client.post("/container/pull", wire::to_json(request), Client::kForever);
  return show(arguments, data, [](const wire::Json& outcome) {
    print_line("{} {}.", cell(outcome, "/image"),
               wire::flag_at(outcome, "/pulled") ? "pulled" : "is already here");
  });
}

Result<int> print_logs(const Arguments& arguments, const Client& client) {
  const wire::ReadLogs request{chosen_container(arguments), arguments.has("--follow")};
  auto stream = client.open("/container/logs", wire::to_json(request));
  if (!stream) return fail(stream);
  std::map<int, LogEscaper> terminals;
  for (const int fd : {STDOUT_FILENO, STDERR_FILENO}) {
    if (::isatty(fd) != 0) terminals[fd];
  }
  bool written = copy_output(*stream, [&](int fd, std::string_view bytes) {
    return terminals.contains(fd) ? write_fully(fd, terminals[fd].feed(bytes))
                                  : write_fully(fd, bytes);
  });
  for (auto& [fd, escaper] : terminals) written = written && write_fully(fd, escaper.finish());
  if (!written) return fail_errno("cannot write the output");

  // The stream ends in the same way whether the output is complete or the daemon has gone.
  const auto after = client.check_same_daemon(*stream).and_then(
      [&] { return client.get("/container", "name", stream->field(wire::kContainerIdField)); });
  if (!after && after.error().fault != Fault::NotFound) {
    return fail(Fault::Unavailable, "the output may be incomplete: {}", after.error().message);
  }
  if (after && *request.follow && wire::text_at(*after, "/state") == "running") {
    return fail(Fault::Unavailable, "the output broke off, and {} is running", request.name);
  }
  return 0;
}

Result<Ending> with_notices(Result<Ending> ending, std::string_view on_leaving) {
  if (ending && !ending->notice.empty()) print_notice(ending->notice);
  if (ending && ending->kind == Ending::Kind::Detached) print_notice(on_leaving);
  return ending;
}

Result<int> attach_to_container(const Arguments& arguments, const Client& client) {
  const wire::NamedContainer request{chosen_container(arguments)};
  auto stream = client.open("/container/attach", wire::to_json(request));
  if (!stream) return fail(stream);
  const std::string id = stream->field(wire::kContainerIdField);
  const auto ending = with_notices(pass_through(client, std::move(*stream)), "detached");
  if (!ending) return fail(ending);
  if (ending->kind != Ending::Kind::Exited) return ending->status;
  return Conclusion().conclude(client, id, full_name_of(client, id).value_or(request.name),
                               ending->status);
}

Result<int> exec_command(const Arguments& arguments, const Client& client) {
  wire::ExecCommand request{.name = chosen_container(arguments), .cmd = arguments.trailing};
  if (request.cmd.empty()) {
    request.cmd = {"sh", "-c", "command -v bash >/dev/null && exec bash; exec sh"};
  }
  if (is_interactive()) {
    request.tty = true;
    request.terminal_size = terminal_size();
    request.env = terminal_variables();
  }
  const auto ending = start_and_pass_through(
      client, [&] { return client.open("/container/exec", wire::to_json(request)); });
  const std::string refusal = ending ? "" : ending.error().message;
  const bool absent = refusal.starts_with(wire::kNoSuchProgram);
  if (absent || refusal.starts_with(wire::kCannotExecute)) {
    print_notice(refusal);
    return absent ? kNotFoundStatus : kNotExecutableStatus;
  }
  return with_notices(ending, "hung up on the command; the container runs on")
      .transform([](const Ending& ended) { return ended.status; });
}

// For the commands by which a user comes back to a run that ended unattended.
Handler then_reporting(Handler handler) {
  return [handler = std::move(handler)](const Arguments& arguments, const Client& client) {
    auto status = handler(arguments, client);
    report_ended_runs(client);
    return status;
  };
}

}  // namespace

void add_container_commands(Commands& commands) {
  const Option container{"CONTAINER", "", "A managed container's name or ID", true};
  const Option name{"--name", "NAME", container.help, true};
  const Option timeout{"--timeout", "SECONDS", "From SIGTERM to SIGKILL, 0 to 300 (default: 10)"};
  const Option force{.name = "--force", .help = "Kill it first if it is running", .letter = 'f'};
  const Option follow{.name = "--follow", .help = "Go on until it exits", .letter = 'f'};

  commands.insert(
      commands.end(),
      {{"ps",
        "List the managed containers",
        {kJsonOption},
        then_reporting(list_containers),
        "Example:\n  outcall ps\n"},
       {"inspect",
        "Show one container in detail",
        {container, kJsonOption},
        inspect_container,
        "Example:\n  outcall inspect scout-1\n"},
       {"logs",
        "Print a container's output",
        {container, follow},
        then_reporting(print_logs),
        "Example:\n  outcall logs scout-1 --follow\n"},
       {"attach",
        "Join a running container's terminal",
        {container},
        then_reporting(attach_to_container),
        "Signals and the exit status pass through. In a terminal, Ctrl-P Ctrl-Q detaches.\n\n"
        "Example:\n  outcall attach scout-1\n"},
       {"exec",
        "Run a command, or a shell, in a running container",
        {container},
        exec_command,
        "Input, the terminal, signals and the exit status pass through.\n\n"
        "Example:\n  outcall exec scout-1 git status --short\n",
        Trailing::AfterArguments},
       {"stop",
        "Stop a container, and keep it",
        {container, timeout, kJsonOption},
        then_reporting(stop_container),
        "Example:\n  outcall stop scout-1 --timeout 30\n"},
       {"rm",
        "Remove a container",
        {container, force, kJsonOption},
        then_reporting(remove_container),
        "Example:\n  outcall rm --force scout-1\n"},
       {"container create",
        "Create and start a container, with no workspace",
        {kImageOption, kNameOption, kNetworkOption, kMemoryOption, kCpuSharesOption, kJsonOption},
        create_container,
        "Example:\n  outcall container create --image alpine --name scout-1 -- sleep 600\n",
        Trailing::AfterDashes},
       {"container list",
        "The same as ps",
        {kJsonOption},
        then_reporting(list_containers),
        "Example:\n  outcall container list --json\n"},
       {"container inspect",
        "The same as inspect",
        {name, kJsonOption},
        inspect_container,
        "Example:\n  outcall container inspect --name scout-1\n"},
       {"container stop",
        "The same as stop",
        {name, timeout, kJsonOption},
        then_reporting(stop_container),
        "Example:\n  outcall container stop --name scout-1\n"},
       {"container remove",
        "The same as rm",
        {name, force, kJsonOption},
        then_reporting(remove_container),
        "Example:\n  outcall container remove --name scout-1\n"},
       {"container pull",
        "Pull an image, with no credentials",
        {{"--image", "IMAGE", "The tag defaults to latest", true}, kJsonOption},
        pull_container_image,
        "Example:\n  outcall container pull --image alpine:3.20\n"}});
}

}  // namespace outcall::cli
