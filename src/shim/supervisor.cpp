#include "shim/supervisor.hpp"

#include <algorithm>
#include <csignal>
#include <optional>

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/result.hpp"
#include "shim/exit.hpp"
#include "shim/terminal.hpp"

namespace outcall::shim {
namespace {

using SteadyClock = std::chrono::steady_clock;

sigset_t signal_set(std::initializer_list<int> numbers) {
  sigset_t set;
  sigemptyset(&set);
  for (const int number : numbers) sigaddset(&set, number);
  return set;
}

// The next of the blocked signals in `set`, or -1 at the deadline.
int next_signal(const sigset_t& set, SteadyClock::time_point deadline) {
  const auto left = std::max(deadline - SteadyClock::now(), SteadyClock::duration::zero());
  const auto seconds = std::chrono::floor<std::chrono::seconds>(left);
  const timespec wait{seconds.count(), std::chrono::nanoseconds(left - seconds).count()};
  return ::sigtimedwait(&set, nullptr, &wait);
}

// The running program. To its terminal the shim is a small shell, and to its own shell a plain job.
class Job {
 public:
  ~Job() { terminal_.pass(pid_, own_group_); }

  // `mask` is the signal mask that the program starts with.
  Result<> start(const std::vector<std::string>& command, const sigset_t& mask) {
    std::vector<char*> argv;
    argv.reserve(command.size() + 1);
    for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
    argv.push_back(nullptr);

    const pid_t shim = ::getpid();
    pid_ = ::fork();
    if (pid_ < 0) return fail_errno("cannot start a process");
    // Both sides do this, so that the group exists before either relies on it.
    ::setpgid(pid_, 0);
    if (pid_ > 0) return {};

    if (wants_terminal_) terminal_.pass(own_group_, ::getpid());
    // Whoever kills the shim means the program, which is no longer in the shim's group.
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (::getppid() != shim) ::_exit(kExitFailed);
    const std::string failure = "cannot run " + quote(command[0]);
    ::sigprocmask(SIG_SETMASK, &mask, nullptr);
    ::execvp(argv[0], argv.data());
    ::_exit(complain(kExitFailed, fail_errno(failure).error().message));
  }

  // Gives the shim's exit status once the program has ended.
  std::optional<int> handle(int number) {
    if (number == SIGCHLD) return reap();
    if (number == SIGCONT) {
      resume();
    } else if (number == SIGTERM || number == SIGUSR1 || number == SIGUSR2) {
      ::kill(pid_, number);
    } else if (number != SIGTTOU) {
      ::kill(-pid_, number);  // As a terminal would have sent it.
    }
    return std::nullopt;
  }

  void kill() const {
    ::kill(-pid_, SIGKILL);
    ::kill(pid_, SIGKILL);  // It may have left its group.
    ::waitpid(pid_, nullptr, 0);
  }

 private:
  // As a container's first process the shim inherits orphans too.
  std::optional<int> reap() {
    int status = 0;
    for (pid_t child = 0; (child = ::waitpid(-1, &status, WNOHANG | WUNTRACED)) > 0;) {
      if (child != pid_) continue;
      if (WIFEXITED(status)) return WEXITSTATUS(status);
      if (WIFSIGNALED(status)) {
        // A shell is silent about these two as well.
        if (WTERMSIG(status) == SIGINT || WTERMSIG(status) == SIGPIPE) return kExitFailed;
        return complain(kExitFailed,
                        fmt::format("the program died of signal {}", WTERMSIG(status)));
      }
      follow_stop(WSTOPSIG(status));
    }
    return std::nullopt;
  }

  void follow_stop(int number) {
    if (number == SIGSTOP) return;
    if (number != SIGTSTP) {
      wants_terminal_ = true;
      if (terminal_.is_held_by(own_group_)) return resume();
    }
    // Stops the shim's own job likewise, so that its shell takes over. The kernel ignores this
    // where there is no such shell, and the program then goes on too.
    const bool had_terminal = terminal_.pass(pid_, own_group_);
    const sigset_t stop = signal_set({number});
    sigset_t blocked;
    ::sigprocmask(SIG_UNBLOCK, &stop, &blocked);
    ::kill(had_terminal ? 0 : ::getpid(), number);
    ::sigprocmask(SIG_SETMASK, &blocked, nullptr);
    if (number == SIGTSTP) resume();
  }

  void resume() const {
    if (wants_terminal_) terminal_.pass(own_group_, pid_);
    ::kill(-pid_, SIGCONT);
  }

  Terminal terminal_;
  pid_t own_group_ = ::getpgrp();
  pid_t pid_ = -1;
  // In a pipeline the terminal may be a pager's, so there the program gets it only when it asks.
  bool wants_terminal_ = ::isatty(STDIN_FILENO) == 1 && ::isatty(STDOUT_FILENO) == 1;
};

}  // namespace

int supervise(const std::vector<std::string>& command, const Watch& watch) {
  std::signal(SIGCHLD, SIG_DFL);  // Were it ignored, the exit status would be lost.
  const sigset_t handled = signal_set({SIGCHLD, SIGCONT, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP,
                                       SIGTTOU, SIGUSR1, SIGUSR2, SIGWINCH});
  sigset_t inherited;
  ::sigprocmask(SIG_BLOCK, &handled, &inherited);

  Job job;
  if (const auto started = job.start(command, inherited); !started) {
    return complain(kExitFailed, started.error().message);
  }
  std::optional<SteadyClock::time_point> gone_since;
  while (!gone_since || SteadyClock::now() - *gone_since < watch.patience) {
    const auto next_probe = SteadyClock::now() + watch.interval;
    while (SteadyClock::now() < next_probe) {
      const int number = next_signal(handled, next_probe);
      if (number < 0) continue;
      if (const auto status = job.handle(number)) return *status;
    }
    if (watch.daemon_is_there()) {
      gone_since.reset();
    } else if (!gone_since) {
      gone_since = SteadyClock::now();
    }
  }
  job.kill();
  return complain(kExitNoDaemon, "outcalld has gone and not come back, so the program was killed");
}

}  // namespace outcall::shim
