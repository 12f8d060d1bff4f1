#pragma once

#include <csignal>
#include <functional>

#include "io/fd.hpp"

namespace outcall::cli {

// While it lives, the signals meant for the container arrive on `fd`, in every later thread too.
class CaughtSignals {
 public:
  CaughtSignals();
  CaughtSignals(const CaughtSignals&) = delete;
  CaughtSignals& operator=(const CaughtSignals&) = delete;
  ~CaughtSignals();

  int fd() const { return fd_.get(); }
  // 0 if none is waiting.
  int take() const;

  // Runs the call that starts the process, and keeps the signals that come meanwhile. One that has
  // waited for some seconds ends this program instead, as the daemon may be hanging.
  void keep_during(const std::function<void()>& start) const;

 private:
  io::UniqueFd fd_;
  sigset_t caught_{};
  sigset_t before_{};
};

}  // namespace outcall::cli
