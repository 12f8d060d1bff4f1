#pragma once

#include <chrono>
#include <map>
#include <string>
#include <string_view>

#include <sys/types.h>

#include "core/result.hpp"
#include "io/fd.hpp"
#include "wire/json.hpp"

namespace outcall::cli {

// A connection that the daemon has taken over after the head of its answer. It blocks.
struct Stream {
  io::UniqueFd socket;
  std::string early;                          // What arrived along with the head.
  std::map<std::string, std::string> fields;  // By lower-case name.

  std::string field(std::string_view name) const;
  // The next bytes. Empty at the end, or once the connection has broken.
  std::string read();
};

// The host API, one blocking call at a time. Paths are those below /api/v1, such as "/health".
// Each call gives the answer's `data`, or its error with the status as the fault.
class Client {
 public:
  static constexpr std::chrono::seconds kPatience{120};
  // For a question that only a hung daemon leaves unanswered.
  static constexpr std::chrono::seconds kGlance{10};
  static constexpr std::chrono::seconds kForever = std::chrono::hours(24 * 365);

  explicit Client(std::string socket_path) : socket_path_(std::move(socket_path)) {}

  const std::string& socket_path() const { return socket_path_; }
  // The same daemon, with another time limit for `get`.
  Client within(std::chrono::seconds patience) const;

  [[nodiscard]] Result<wire::Json> get(std::string_view path) const;
  // With one query parameter.
  [[nodiscard]] Result<wire::Json> get(std::string_view path, std::string_view key,
                                       std::string_view value) const;
  [[nodiscard]] Result<wire::Json> post(std::string_view path, const wire::Json& body = {},
                                        std::chrono::seconds timeout = kPatience) const;
  [[nodiscard]] Result<Stream> open(std::string_view path, const wire::Json& body) const;
  // Server-sent events: those after `last_id`, or else from now on.
  [[nodiscard]] Result<Stream> follow(std::string_view path,
                                      std::optional<std::int64_t> last_id = {}) const;

  // Who listens on the socket, or an errno. The kernel says, so there is no PID file to go stale.
  [[nodiscard]] Result<pid_t, int> daemon_pid() const;
  // Fails unless the daemon that gave `stream` still listens. A reader that was held up over a
  // restart would otherwise take the end of that daemon for the end of the stream.
  [[nodiscard]] Result<> check_same_daemon(const Stream& stream) const;

 private:
  std::string socket_path_;
  std::chrono::seconds patience_ = kPatience;
};

}  // namespace outcall::cli
