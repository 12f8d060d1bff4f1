#include "cli/run/caught_signals.hpp"

#include <chrono>
#include <future>

#include <sys/signalfd.h>

namespace outcall::cli {
namespace {

// A signal is kept for between one and two of these.
constexpr std::chrono::seconds kSignalKept{2};

}  // namespace

CaughtSignals::CaughtSignals() {
  sigemptyset(&caught_);
  for (const int number : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGWINCH}) {
    // Under nohup, say, the container should not hear of it either.
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&caught_, number);
  }
  fd_ = io::UniqueFd(::signalfd(-1, &caught_, SFD_CLOEXEC | SFD_NONBLOCK));
  ::pthread_sigmask(SIG_BLOCK, &caught_, &before_);
  // A closed pipe, and a read from the background, then show as errors.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGTTIN, SIG_IGN);
}

CaughtSignals::~CaughtSignals() {
  // One that came too late for the process must not replace its exit status.
  while (take() != 0) continue;
  ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
}

int CaughtSignals::take() const {
  signalfd_siginfo info{};
  return ::read(fd(), &info, sizeof(info)) > 0 ? static_cast<int>(info.ssi_signo) : 0;
}

void CaughtSignals::keep_during(const std::function<void()>& start) const {
  auto started = std::async(std::launch::async, start);
  sigset_t kept;
  sigemptyset(&kept);
  while (started.wait_for(kSignalKept) == std::future_status::timeout) {
    ::pthread_sigmask(SIG_UNBLOCK, &kept, nullptr);
    ::sigpending(&kept);
    sigandset(&kept, &kept, &caught_);
    sigdelset(&kept, SIGWINCH);
  }
  started.get();
}

}  // namespace outcall::cli
