#include "cli/run/passthrough.hpp"

#include <array>
#include <atomic>
#include <cerrno>
#include <csignal>
#include <thread>
#include <tuple>

#include <poll.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "cli/run/caught_signals.hpp"
#include "cli/run/filters.hpp"
#include "cli/run/screen_modes.hpp"
#include "cli/run/terminal.hpp"
#include "wire/containers.hpp"

namespace outcall::cli {
namespace {

constexpr int kSignalledStatus = 128;
constexpr std::size_t kTypedChunk = std::size_t{64} * 1024;
constexpr std::chrono::milliseconds kRedrawPause{50};

bool has_terminal(const Stream& stream) {
  return stream.field(wire::kTerminalField) == "true";
}

std::string errno_text(std::string_view what) {
  return fail_errno(what).error().message;
}

// From the answer of a wait call.
Ending exit_of(const wire::Json& report) {
  Ending ending{Ending::Kind::Exited, static_cast<int>(wire::integer_at(report, "/exit_code"))};
  if (wire::flag_at(report, "/out_of_memory")) {
    ending.notice = "a process was killed as the container ran out of memory; raise --memory";
  } else if (ending.status == kSignalledStatus + SIGKILL) {
    // Docker may report the exit ahead of its cause, and gives none for an exec.
    ending.notice = "the command was killed; if it ran out of memory, raise the run's --memory";
  }
  return ending;
}

// Input and output each have a thread, as the caller's descriptors may be files, which cannot be
// watched, and are shared, so must not be made non-blocking.
class Passthrough {
 public:
  Passthrough(const Client& client, Stream stream) : client_(client), stream_(std::move(stream)) {
    process_["name"] = stream_.field(wire::kContainerIdField);
    const std::string exec_id = stream_.field(wire::kExecIdField);
    if (!exec_id.empty()) process_["exec_id"] = exec_id;
  }

  Result<Ending> run(const CaughtSignals& signals, bool is_new) {
    if (!ended_) return fail_errno("cannot watch for the end");
    const bool takes_input = stream_.field(wire::kInputField) == "true";
    std::optional<RawTerminal> raw;
    if (takes_input && has_terminal(stream_) && owns_terminal()) raw.emplace();
    if (raw && !is_new) provoke_redraw();
    resize();

    Result<Ending> ending;
    std::thread output([&] {
      ending = follow_output();
      ::shutdown(stream_.socket.get(), SHUT_RDWR);
      ::eventfd_write(ended_.get(), 1);
    });
    std::thread input([&] {
      if (takes_input) send_input();
    });
    while (await_input(signals.fd())) forward(signals.take());
    output.join();
    input.join();
    if (has_terminal(stream_) && ::isatty(STDOUT_FILENO) != 0) {
      std::ignore = write_fully(STDOUT_FILENO, screen_.undo() + (detached_ ? "\r\n" : ""));
    }
    // The process took the failure for the end of its input, so its success means little.
    if (ending && ending->status == 0 && !input_failure_.empty()) {
      return Ending{ending->kind, 1, input_failure_};
    }
    return ending;
  }

 private:
  // False once the process has ended or been left.
  bool await_input(int fd) const {
    std::array<pollfd, 2> watched{{{ended_.get(), POLLIN, 0}, {fd, POLLIN, 0}}};
    TEMP_FAILURE_RETRY(::poll(watched.data(), watched.size(), -1));
    return watched[0].revents == 0;
  }

  // Its failure means that the process has just ended, which the output will show.
  void tell(std::string_view path, std::string_view key, wire::Json value) const {
    boost::json::object body = process_;
    body[key] = std::move(value);
    [[maybe_unused]] const auto told = client_.post(path, body);
  }

  void resize() const {
    const auto size = terminal_size();
    if (size && has_terminal(stream_))
      tell("/container/resize", "terminal_size", wire::to_json(*size));
  }

  // A full-screen program draws again only when it sees its size change.
  void provoke_redraw() const {
    auto size = terminal_size();
    if (!size) return;
    ++size->rows;
    tell("/container/resize", "terminal_size", wire::to_json(*size));
    std::this_thread::sleep_for(kRedrawPause);
  }

  void forward(int number) const {
    if (number == SIGWINCH) {
      resize();
    } else if (number != 0) {
      tell("/container/signal", "signal", number);
    }
  }

  void send_input() {
    const int socket = stream_.socket.get();
    const bool terminal = has_terminal(stream_);
    const bool typed = ::isatty(STDIN_FILENO) != 0;
    DetachKeys keys;
    std::vector<char> buffer(kTypedChunk);
    while (await_input(STDIN_FILENO)) {
      const ssize_t size = ::read(STDIN_FILENO, buffer.data(), buffer.size());
      if (size < 0 && (errno == EAGAIN || errno == EINTR)) continue;
      // Under nohup, and in a background job, there is simply no input.
      if (size < 0 && errno != EBADF && !typed)
        input_failure_ = errno_text("cannot read the input");
      if (size <= 0) {
        // A terminal's input has no end: Docker would take this for the client leaving.
        if (!terminal) ::shutdown(socket, SHUT_WR);
        return;
      }
      const std::string_view bytes(buffer.data(), size);
      if (!(terminal ? write_fully(socket, keys.feed(bytes)) : write_fully(socket, bytes))) return;
      if (keys.pressed()) {
        detached_ = true;
        ::shutdown(socket, SHUT_RDWR);
        return;
      }
    }
  }

  Result<Ending> follow_output() {
    const bool terminal = has_terminal(stream_);
    const auto write = [&](int fd, std::string_view bytes) {
      if (terminal) screen_.feed(bytes);
      return write_fully(fd, bytes);
    };
    if (!copy_output(stream_, write)) {
      if (errno == EPIPE) return Ending{Ending::Kind::OutputClosed, kSignalledStatus + SIGPIPE};
      return Ending{Ending::Kind::OutputClosed, 1, errno_text("cannot write the output")};
    }
    if (detached_) return Ending{Ending::Kind::Detached, 0};
    if (const auto same = client_.check_same_daemon(stream_); !same) return fail(same);
    const auto exit = client_.post("/container/wait", process_, Client::kForever);
    // Only a forced removal takes a container away this early, and that kills it.
    if (!exit && exit.error().fault == Fault::NotFound) {
      return Ending{Ending::Kind::Exited, kSignalledStatus + SIGKILL};
    }
    if (!exit) return fail(exit);
    return exit_of(*exit);
  }

  const Client& client_;
  Stream stream_;
  boost::json::object process_;
  io::UniqueFd ended_{::eventfd(0, EFD_CLOEXEC)};
  std::atomic<bool> detached_ = false;
  ScreenModes screen_;         // The output thread's, until it is joined.
  std::string input_failure_;  // The input thread's, until it is joined.
};

Result<Ending> join_stream(const Client& client, const std::function<Result<Stream>()>& open,
                           bool is_new) {
  const CaughtSignals signals;
  if (signals.fd() < 0) return fail_errno("cannot watch for signals");
  Result<Stream> stream;
  signals.keep_during([&] { stream = open(); });
  if (!stream) return fail(stream);
  return Passthrough(client, std::move(*stream)).run(signals, is_new);
}

}  // namespace

bool copy_output(Stream& stream, const std::function<bool(int, std::string_view)>& write) {
  const bool raw = has_terminal(stream);
  FrameReader frames;
  for (std::string bytes = stream.read(); !bytes.empty(); bytes = stream.read()) {
    using Pieces = std::vector<FrameReader::Piece>;
    for (const auto& piece : raw ? Pieces{{false, bytes}} : frames.feed(bytes)) {
      if (!write(piece.is_stderr ? STDERR_FILENO : STDOUT_FILENO, piece.bytes)) return false;
    }
  }
  return true;
}

Result<Ending> pass_through(const Client& client, Stream stream) {
  return join_stream(client, [&] { return std::move(stream); }, false);
}

Result<Ending> start_and_pass_through(const Client& client,
                                      const std::function<Result<Stream>()>& start) {
  return join_stream(client, start, true);
}

}  // namespace outcall::cli
