#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/socket.hpp"
#include "io/task.hpp"

namespace outcall::io {

// Moves bytes both ways until both directions have ended, passing on a half-close as one and a
// reset as one. Closing either socket ends it. The process must ignore SIGPIPE.
Task<> relay(Socket& a, Socket& b);

// The same without a coroutine, for those who hold many. A few bytes are copied, and many move by
// splice through a borrowed pipe. So an idle relay costs two waits and no more.
class Relay {
 public:
  // Both sockets must outlive it, and are closed when it ends.
  Relay(Socket& a, Socket& b);
  ~Relay();

  // Holds `relay` until it has ended.
  static void start(const std::shared_ptr<Relay>& relay);
  // Resets both sockets now, whatever is on its way.
  void abort();
  std::uint64_t bytes_moved() const { return forth_.moved + back_.moved; }
  // Of those, from `a` to `b`.
  std::uint64_t bytes_forth() const { return forth_.moved; }

 private:
  struct Pipe;
  enum class Next : std::uint8_t { Read, Write, End, SourceReset, SinkReset, SinkClosed };

  struct Direction {
    Socket& source;
    Socket& sink;
    std::unique_ptr<Pipe> pipe;  // Set while it holds bytes.
    std::string unsent;          // Of a copy.
    std::uint64_t moved = 0;
    bool in_bulk = false;
    bool ended = false;

    Next step();
    Next copy();
    Next send(std::string_view bytes);
  };

  static Next after_failed_write();
  static void wait(std::shared_ptr<Relay> relay, Direction& direction, Next next);
  static void advance(std::shared_ptr<Relay> relay, Direction& direction);
  static Task<> wind_down(std::shared_ptr<Relay> relay, Direction& last, bool closed_in_order);

  Direction forth_;
  Direction back_;
  bool broken_ = false;

  friend Task<Result<std::size_t>> splice_arrived(Socket& source, Socket& sink, std::uint64_t most);
  friend void close_spare_pipes();
};

// Moves up to `most` of the bytes that wait in `source`, and says how many. It fails only for the
// sink. After 0, read `source` to wait for more or to learn of its end.
Task<Result<std::size_t>> splice_arrived(Socket& source, Socket& sink, std::uint64_t most);

// Closes the few pipes that this thread keeps for its relays to borrow.
void close_spare_pipes();

// Closes with a TCP reset, which drops what is unsent and shows the peer an error.
void reset(Socket& socket);
// The same once the peer has taken what was written, or has taken nothing for half a minute.
Task<> reset_once_sent(Socket& socket);

}  // namespace outcall::io
