#include "control/containers/processes.hpp"

#include <csignal>

#include <sys/syscall.h>

#include "control/docker/engine.hpp"

namespace outcall::control {
namespace {

constexpr auto kLongestWait = std::chrono::hours(24 * 365);
constexpr auto kFirstExecPoll = std::chrono::milliseconds(2);
constexpr auto kLastExecPoll = std::chrono::milliseconds(500);
constexpr auto kExecStartPoll = std::chrono::milliseconds(10);
constexpr auto kExecStartPatience = std::chrono::seconds(60);
constexpr auto kHangUpGrace = std::chrono::seconds(2);

io::Task<Result<wire::Json>> inspect_exec(Engine& engine, const ManagedContainer& container,
                                          std::string exec_id) {
  if (exec_id.empty() || !is_alnum_or(exec_id, "")) {
    co_return fail(Fault::Invalid, "{} is not the ID of an exec", quote(exec_id));
  }
  auto exec = co_await engine.get(fmt::format("/exec/{}/json", exec_id));
  // Only the container was checked for being managed.
  if (exec && wire::text_at(*exec, "/ContainerID") != container.id) {
    co_return fail(Fault::NotFound, "the container {} has no exec {}", container.name, exec_id);
  }
  co_return exec;
}

wire::Json exit_report(std::int64_t code) {
  boost::json::object report;
  report["exit_code"] = code;
  return report;
}

// Docker has no call that waits for an exec, or that signals one.
io::Task<Result<wire::Json>> wait_for_exec(Engine& engine, const ManagedContainer& container,
                                           std::string exec_id) {
  for (auto pause = kFirstExecPoll;; pause = std::min(2 * pause, kLastExecPoll)) {
    const auto exec = co_await inspect_exec(engine, container, exec_id);
    if (!exec) co_return fail(exec);
    if (!wire::json_at(*exec, "/ExitCode").is_null() && !wire::flag_at(*exec, "/Running")) {
      co_return exit_report(wire::integer_at(*exec, "/ExitCode"));
    }
    co_await io::sleep(pause);
  }
}

std::unexpected<Error> exec_not_running() {
  return fail(Fault::Conflict, "the command is not running");
}

io::Task<Result<>> signal_exec(Engine& engine, const ManagedContainer& container,
                               std::string exec_id, int number) {
  const auto before = co_await inspect_exec(engine, container, exec_id);
  if (!before) co_return fail(before);
  if (!wire::flag_at(*before, "/Running")) co_return exec_not_running();
  const auto pid = static_cast<pid_t>(wire::integer_at(*before, "/Pid"));
  const io::UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  // Still running after it was pinned, so the PID had not passed to another process.
  const auto after = co_await inspect_exec(engine, container, exec_id);
  if (!after) co_return fail(after);
  if (!process || !wire::flag_at(*after, "/Running")) co_return exec_not_running();
  // runc makes it the leader of a session, so the group holds only what it has started.
  const bool leads_group = pid > 1 && ::getpgid(pid) == pid;
  if (::syscall(SYS_pidfd_send_signal, process.get(), leads_group ? 0 : number, nullptr, 0) != 0 ||
      (leads_group && ::killpg(pid, number) != 0)) {
    co_return fail_errno("cannot signal the command");
  }
  co_return Result<>();
}

}  // namespace

io::Task<Result<wire::Json>> wait_for_process(Containers& containers, wire::WaitProcess request) {
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  if (request.exec_id) {
    co_return co_await wait_for_exec(containers.engine(), *container, *request.exec_id);
  }
  EngineRequest call{.method = "POST", .target = container->path("/wait"), .timeout = kLongestWait};
  const auto ended = co_await containers.engine().request(std::move(call));
  if (!ended) co_return fail(ended);
  wire::Json report = exit_report(wire::integer_at(*ended, "/StatusCode"));
  const auto after = co_await containers.find(container->id);
  if (after && wire::flag_at(after->inspection, "/State/OOMKilled")) {
    report.get_object()["out_of_memory"] = true;
  }
  co_return report;
}

io::Task<Result<>> signal_process(Containers& containers, wire::SignalProcess request) {
  const int number = request.signal;
  if (number == 0 || number >= NSIG) co_return fail(Fault::Invalid, "{} is not a signal", number);
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  if (request.exec_id) {
    co_return co_await signal_exec(containers.engine(), *container, *request.exec_id, number);
  }
  const std::string target = container->path(fmt::format("/kill?signal={}", number));
  const auto sent = co_await containers.engine().post(target);
  if (!sent) co_return fail(sent);
  co_return Result<>();
}

io::Task<Result<>> resize_process(Containers& containers, wire::ResizeProcess request) {
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  std::string target = container->path("");
  if (request.exec_id) {
    const auto exec = co_await inspect_exec(containers.engine(), *container, *request.exec_id);
    if (!exec) co_return fail(exec);
    target = "/exec/" + *request.exec_id;
  }
  const wire::TerminalSize& size = request.terminal_size;
  target += fmt::format("/resize?h={}&w={}", size.rows, size.columns);
  const auto resized = co_await containers.engine().post(target);
  if (!resized) co_return fail(resized);
  co_return Result<>();
}

io::Task<Result<bool>> exec_has_started(Engine& engine, const ManagedContainer& container,
                                        std::string exec_id) {
  const auto give_up = io::Clock::now() + kExecStartPatience;
  while (io::Clock::now() < give_up) {
    const auto exec = co_await inspect_exec(engine, container, exec_id);
    if (!exec) co_return fail(exec);
    if (wire::integer_at(*exec, "/Pid") != 0) co_return true;
    if (!wire::json_at(*exec, "/ExitCode").is_null()) co_return false;
    co_await io::sleep(kExecStartPoll);
  }
  co_return fail(Fault::Timeout, "Docker has not started the command");
}

io::Task<> hang_up_exec(Engine& engine, ManagedContainer container, std::string exec_id) {
  const auto running = co_await signal_exec(engine, container, exec_id, SIGHUP);
  if (!running) co_return;
  co_await io::sleep(kHangUpGrace);
  co_await signal_exec(engine, container, exec_id, SIGKILL);
}

}  // namespace outcall::control
