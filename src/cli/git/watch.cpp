#include "cli/git/watch.hpp"

#include <array>
#include <fstream>
#include <thread>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "cli/git/exposure.hpp"
#include "cli/output.hpp"
#include "cli/project/state.hpp"
#include "cli/run/terminal.hpp"
#include "io/files.hpp"
#include "wire/containers.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kRunsFolder = "runs";
constexpr std::size_t kMaxRunRecord = std::size_t{64} << 20;
constexpr std::chrono::milliseconds kSentryPause{250};
constexpr std::chrono::seconds kSentryPauseWithoutDaemon{2};
constexpr std::chrono::milliseconds kRecordLockPause{20};
constexpr int kRecordLockTries = 500;

fs::path runs_directory() {
  return user_state_path().value_or("/nonexistent") / kRunsFolder;
}

fs::path run_file(const WatchedRun& run, std::string_view extension) {
  return runs_directory() / (run.container_id + std::string(extension));
}

std::vector<fs::path> run_files(std::string_view extension) {
  std::vector<fs::path> files;
  std::error_code error;
  for (const fs::path& path : fs::directory_iterator(runs_directory(), error)) {
    if (path.extension() == extension) files.push_back(path);
  }
  return files;
}

std::string socket_of(const Client& client) {
  std::error_code error;
  return valid_utf8(fs::weakly_canonical(client.socket_path(), error).native());
}

std::vector<WatchedRun> recorded_runs(const Client& client) {
  std::vector<WatchedRun> runs;
  for (const fs::path& path : run_files(".json")) {
    auto run = io::read_file(path, kMaxRunRecord).and_then(wire::parse_body<WatchedRun>);
    if (run && run->socket == socket_of(client)) runs.push_back(std::move(*run));
  }
  return runs;
}

enum class RunState { Unknown, Created, Running, Ended };

RunState state_of_run(const Client& client, const WatchedRun& run) {
  const auto container = client.get("/container", "name", run.container_id);
  if (!container) {
    return container.error().fault == Fault::NotFound ? RunState::Ended : RunState::Unknown;
  }
  const std::string_view state = wire::text_at(*container, "/state");
  if (state == "created") return RunState::Created;
  return state == "exited" || state == "dead" || state == "removing" ? RunState::Ended
                                                                     : RunState::Running;
}

void sweep_run(const WatchedRun& run, const std::function<void(std::string_view)>& report) {
  if (const std::string text = run.baseline.sweep(run.name); !text.empty()) report(text);
  ::unlink(run_file(run, ".json").c_str());
}

// Holding any other descriptor would keep the container's session, or a reader of our output, open.
void close_all_but(int first, int second) {
  const int null = ::open("/dev/null", O_RDWR);
  for (int fd = 0; fd <= STDERR_FILENO; ++fd) ::dup2(null, fd);
  const int last = std::max(first, second);
  for (int fd = STDERR_FILENO + 1; fd < last; ++fd) {
    if (fd != first && fd != second) ::close(fd);
  }
  ::closefrom(last + 1);
}

[[noreturn]] void stand_sentry(const Client& client, const WatchedRun& run, int record, int line) {
  ::setsid();
  ::prctl(PR_SET_NAME, "outcall-watch");
  close_all_but(record, line);
  if (char dismissed = 0; TEMP_FAILURE_RETRY(::read(line, &dismissed, 1)) == 1) ::_exit(0);
  const wire::Json target = wire::to_json(wire::NamedContainer{run.container_id});
  for (RunState state{}; (state = state_of_run(client, run)) != RunState::Ended;) {
    if (state == RunState::Running && client.post("/container/wait", target, Client::kForever)) {
      continue;
    }
    std::this_thread::sleep_for(state == RunState::Unknown ? kSentryPauseWithoutDaemon
                                                           : kSentryPause);
  }
  sweep_run(run, [&](std::string_view text) { std::ofstream(run_file(run, ".report")) << text; });
  ::_exit(0);
}

// Whoever holds the lock is sweeping, unless it is suspended.
bool take_over_record(int record) {
  for (int tries = 1; ::flock(record, LOCK_EX | LOCK_NB) != 0; ++tries) {
    if (errno != EWOULDBLOCK || tries == kRecordLockTries) return false;
    std::this_thread::sleep_for(kRecordLockPause);
  }
  struct stat status{};
  return ::fstat(record, &status) == 0 && status.st_nlink != 0;
}

// A user with no home has no record, and is still served by the first two ways.
io::UniqueFd write_record(const WatchedRun& run) {
  if (!open_in_user_state(kRunsFolder)) return {};
  io::UniqueFd record(::open(run_file(run, ".json").c_str(),
                             O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (record && ::flock(record.get(), LOCK_EX) == 0 &&
      write_fully(record.get(), wire::serialize(wire::to_json(run)))) {
    return record;
  }
  ::unlink(run_file(run, ".json").c_str());
  return {};
}

}  // namespace

GitWatch::GitWatch(const Client& client, std::vector<std::string>& volumes) : client_(client) {
  report_ended_runs(client);
  std::vector<Baseline> running;
  for (WatchedRun& other : recorded_runs(client)) running.push_back(std::move(other.baseline));
  run_.baseline = Baseline::take(volumes, running);
  if (!Exposure(volumes).roots().empty()) run_.socket = socket_of(client);
}

GitWatch::~GitWatch() {
  if (!line_ || state_of_run(client_, run_) != RunState::Ended) return;
  sweep_run(run_, print_alarm);
  ::send(line_.get(), "\n", 1, MSG_NOSIGNAL);
}

Result<> GitWatch::follow(const std::string& container_id, const std::string& name) {
  if (run_.socket.empty()) return {};  // It can write to nothing of the host's.
  run_.container_id = container_id;
  run_.name = name;
  record_ = write_record(run_);
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot watch the workspace");
  }
  line_ = io::UniqueFd(ends[0]);
  const io::UniqueFd far_end(ends[1]);
  const pid_t pid = ::fork();
  if (pid < 0) return fail_errno("cannot watch the workspace");
  if (pid == 0) stand_sentry(client_, run_, record_.get(), far_end.get());
  return {};
}

void report_ended_runs(const Client& client) {
  for (const WatchedRun& run : recorded_runs(client)) {
    if (state_of_run(client, run) != RunState::Ended) continue;
    const io::UniqueFd record(::open(run_file(run, ".json").c_str(), O_WRONLY | O_CLOEXEC));
    if (record && take_over_record(record.get())) sweep_run(run, print_alarm);
  }
  for (const fs::path& path : run_files(".report")) {
    const std::string text = io::read_file(path, kMaxRunRecord).value_or("");
    if (!text.empty() && ::unlink(path.c_str()) == 0) print_alarm(text);
  }
}

}  // namespace outcall::cli
