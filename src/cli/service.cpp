#include "cli/service.hpp"

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <filesystem>
#include <thread>

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "cli/command.hpp"
#include "cli/subprocess.hpp"

namespace outcall::cli {
namespace {

constexpr std::chrono::seconds kDaemonPatience{30};
constexpr std::chrono::milliseconds kHealthPoll{20};
constexpr const char* kUnit = "outcall.service";

std::string shell_word(std::string_view text) {
  if (is_alnum_or(text, "/._-")) return std::string(text);
  std::string word = "'";
  for (const char c : text) word += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return word + "'";
}

std::filesystem::path own_program() {
  std::error_code error;
  return std::filesystem::read_symlink("/proc/self/exe", error);
}

// It looks at files, as only root can ask a systemd that has no D-Bus. Another socket than the
// unit's is another daemon's.
bool is_systemd_unit(const Client& client) {
  constexpr std::array kPlaces{"/etc", "/usr/local/lib", "/usr/lib", "/lib"};
  return client.socket_path() == kDefaultSocket && ::access("/run/systemd/system", F_OK) == 0 &&
         std::any_of(kPlaces.begin(), kPlaces.end(), [](const char* place) {
           return ::access(fmt::format("{}/systemd/system/{}", place, kUnit).c_str(), F_OK) == 0;
         });
}

// What it has to say goes to the caller's stderr.
bool systemctl(const char* verb) {
  const auto pid = spawn_program({"systemctl", "--no-ask-password", verb, kUnit},
                                 {kNoStream, kNoStream, STDERR_FILENO}, false);
  int status = 0;
  return pid && ::waitpid(*pid, &status, 0) == *pid && status == 0;
}

std::vector<std::string> journal_command(const std::string& lines) {
  return {"journalctl", "--system", "--quiet", "--no-pager", "--unit", kUnit, "--lines=" + lines};
}

std::filesystem::path log_path_of(const Client& client) {
  return std::filesystem::path(client.socket_path()).replace_filename("outcalld.log");
}

std::unexpected<Error> needs_root(const Client& client, std::string_view verb) {
  return fail(Fault::Forbidden, "only root can {} the daemon; run: {}", verb,
              as_root(client, verb));
}

Result<pid_t> spawn_daemon(const Client& client, const std::vector<std::string>& flags) {
  std::error_code error;
  const auto log_path = log_path_of(client);
  if (std::filesystem::create_directories(log_path.parent_path(), error)) {
    std::filesystem::permissions(log_path.parent_path(), std::filesystem::perms{0755}, error);
  }
  constexpr int kFlags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND | O_NOFOLLOW | O_CLOEXEC;
  const io::UniqueFd log(::open(log_path.c_str(), kFlags, 0600));
  if (!log) return fail_errno("cannot write " + log_path.native());
  std::vector<std::string> command{own_program().replace_filename("outcalld"), "--socket",
                                   client.socket_path()};
  command.insert(command.end(), flags.begin(), flags.end());
  return spawn_program(std::move(command), {kNoStream, log.get(), log.get()}, true);
}

// Whoever may use the daemon may read its log.
Result<> share_log(const Client& client) {
  const auto path = log_path_of(client);
  const io::UniqueFd log(::open(path.c_str(), O_RDONLY | O_NOFOLLOW | O_CLOEXEC));
  struct stat socket{};
  if (::stat(client.socket_path().c_str(), &socket) != 0 ||
      ::fchown(log.get(), 0, socket.st_gid) != 0 || ::fchmod(log.get(), 0640) != 0) {
    return fail_errno(fmt::format("cannot let the operators read {}", path.native()));
  }
  return {};
}

std::unexpected<Error> failed_start(const Client& client, std::string_view cause) {
  const auto lines = is_systemd_unit(client)
                         ? output_of(journal_command("20"))
                         : output_of({"tail", "-n", "20", "--", log_path_of(client)});
  return fail(Fault::Unavailable, "{}\n{}", cause, lines.value_or(""));
}

Result<wire::Json> await_health(const Client& client, std::optional<pid_t> child) {
  const auto give_up = std::chrono::steady_clock::now() + kDaemonPatience;
  for (;; std::this_thread::sleep_for(kHealthPoll)) {
    auto health = client.within(kDaemonPatience).get("/health");
    if (health || client.daemon_pid() == std::unexpected(EACCES)) return health;
    if (child && ::waitpid(*child, nullptr, WNOHANG) != 0) {
      return failed_start(client, "outcalld failed to start:");
    }
    if (std::chrono::steady_clock::now() > give_up) {
      return failed_start(client, "outcalld is running, but " + health.error().message);
    }
  }
}

Result<> terminate(pid_t pid) {
  const io::UniqueFd process(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
  if (!process || ::syscall(SYS_pidfd_send_signal, process.get(), SIGTERM, nullptr, 0) != 0) {
    return fail_errno("cannot stop outcalld");
  }
  pollfd exited{process.get(), POLLIN, 0};
  const auto patience = static_cast<int>(std::chrono::milliseconds(kDaemonPatience).count());
  if (::poll(&exited, 1, patience) > 0) return {};
  return fail(Fault::Timeout, "outcalld (process {}) has not stopped yet", pid);
}

}  // namespace

std::string as_root(const Client& client, std::string_view verb) {
  const auto program = own_program();
  const bool on_path =
      program.parent_path() == "/usr/bin" || program.parent_path() == "/usr/local/bin";
  const bool usual = client.socket_path() == kDefaultSocket;
  return fmt::format("sudo {}{} daemon {}", on_path ? "outcall" : shell_word(program.native()),
                     usual ? "" : " --socket " + shell_word(client.socket_path()), verb);
}

bool is_daemon_present(const Client& client) {
  const auto pid = client.daemon_pid();
  return pid || pid.error() == EACCES;
}

Result<wire::Json> start_service(const Client& client, const std::vector<std::string>& flags) {
  if (is_daemon_present(client)) return await_health(client, std::nullopt);
  if (is_systemd_unit(client) && !flags.empty()) {
    return bad_usage(
        "systemd runs the daemon here, and takes its flags from OUTCALLD_FLAGS in "
        "/etc/default/outcall");
  }
  if (::geteuid() != 0) return needs_root(client, "start");
  if (is_systemd_unit(client)) {
    if (!systemctl("start")) return failed_start(client, "outcalld failed to start:");
    return await_health(client, std::nullopt);
  }
  const auto child = spawn_daemon(client, flags);
  if (!child) return fail(child);
  auto health = await_health(client, *child);
  if (const auto shared = share_log(client); health && !shared) return fail(shared);
  return health;
}

Result<bool> stop_service(const Client& client) {
  const bool present = is_daemon_present(client);
  if (::geteuid() != 0) return present ? Result<bool>(needs_root(client, "stop")) : false;
  // Also when nothing listens, as the unit may be between two tries.
  if (is_systemd_unit(client) && !systemctl("stop")) {
    return fail(Fault::Internal, "systemd did not stop {}", kUnit);
  }
  if (const auto pid = client.daemon_pid()) {
    if (const auto ended = terminate(*pid); !ended) return fail(ended);
  }
  return present;
}

Result<std::vector<std::string>> log_command(const Client& client, bool follow) {
  const auto denied = fail(Fault::Forbidden, "you may not read the daemon's log; run: {}{}",
                           as_root(client, "logs"), follow ? " --follow" : "");
  if (is_systemd_unit(client)) {
    if (!output_of(journal_command("1"))) return denied;
    auto command = journal_command("all");
    if (follow) command.emplace_back("--follow");
    return command;
  }
  const auto path = log_path_of(client);
  if (::access(path.c_str(), R_OK) != 0) {
    if (errno == EACCES) return denied;
    return fail_errno(fmt::format("cannot read {}, which \"daemon start\" writes", path.native()));
  }
  return std::vector<std::string>{"tail", follow ? "-fn+1" : "-n+1", "--", path};
}

}  // namespace outcall::cli
