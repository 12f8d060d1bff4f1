#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "cli/client.hpp"
#include "core/result.hpp"

namespace outcall::cli {

// Hands the stream's output to `write(fd, bytes)`, for stdout or stderr, until it ends. False if
// `write` gave false first, with errno as it left it.
bool copy_output(Stream& stream, const std::function<bool(int, std::string_view)>& write);

struct Ending {
  enum class Kind { Exited, Detached, OutputClosed };
  Kind kind = Kind::Exited;
  int status = 0;      // For `outcall` to exit with.
  std::string notice;  // Why, where neither the status nor the process says. It may be empty.
};

// Joins this process's input, output, terminal and signals to the process behind an attach or exec
// stream, until it exits or the user leaves it.
[[nodiscard]] Result<Ending> pass_through(const Client& client, Stream stream);
// The same for the process that `start` starts. It runs before the daemon has said so, and misses
// no signal from then on.
[[nodiscard]] Result<Ending> start_and_pass_through(const Client& client,
                                                    const std::function<Result<Stream>()>& start);

}  // namespace outcall::cli
