#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include <sys/socket.h>

#include "core/address.hpp"
#include "core/result.hpp"
#include "io/fd.hpp"
#include "io/poller.hpp"
#include "io/task.hpp"

namespace outcall::io {

// A TCP or Unix stream socket. Use it from its own loop only, which must outlive it.
class Socket {
 public:
  // `fd` must be in non-blocking mode. Without one, the socket is closed from the start.
  explicit Socket(const Executor& executor, UniqueFd fd = {});
  Socket(Socket&& other) noexcept;
  Socket& operator=(Socket other) noexcept;
  ~Socket();

  const Executor& get_executor() const { return poller_->executor(); }
  int native_handle() const { return fd_.get(); }
  bool is_open() const { return static_cast<bool>(fd_); }
  // Closes it as far as the loop is concerned.
  UniqueFd release();

  // False if it was cancelled or closed first.
  Task<bool> wait(Readiness wanted);
  void when(Readiness wanted, WaitHandler handler);

  // What `recv` gives. The next wait is cheaper if this took all that had come.
  ssize_t read_now(std::span<char> buffer);
  // The same as `recvmsg`, into one buffer.
  ssize_t read_now(msghdr& message);
  // After `hold_handshake`, once connected: the peer gets the last ACK with our first bytes, or
  // else when we first wait for it.
  void release_handshake_on_wait() { holds_handshake_ = true; }

 private:
  friend Task<Result<std::size_t>> read_some(Socket& socket, std::span<char> buffer);
  friend void cancel(Socket& socket);
  friend void close(Socket& socket);

  Poller* poller_;
  UniqueFd fd_;
  Poller::Slot slot_ = 0;  // While it is open.
  bool holds_handshake_ = false;
};

struct SocketAddress {
  sockaddr_storage storage{};
  socklen_t size = sizeof(storage);

  static SocketAddress of(const Endpoint& endpoint);
  [[nodiscard]] static Result<SocketAddress> of_path(const std::string& path);
  // 0.0.0.0:0 unless it is IPv4 or IPv6.
  Endpoint endpoint() const;
  sockaddr* get() { return reinterpret_cast<sockaddr*>(&storage); }
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&storage); }
};

// Puts `fd` in non-blocking mode.
[[nodiscard]] Result<Socket> adopt(const Executor& executor, UniqueFd fd);

// Fault::Unavailable with the system's reason, or Fault::Timeout.
Task<Result<Socket>> connect(SocketAddress address, Duration timeout);
// The same, on a non-blocking socket that the caller made.
Task<Result<Socket>> connect(UniqueFd fd, SocketAddress address, Duration timeout);
// Of a connect that was in progress, once the socket is writable: 0, or an errno.
int connect_outcome(Socket& socket);
// Before a TCP connect, to save a packet.
void hold_handshake(int fd);

// The number of bytes read, which is 0 at the end of the stream.
Task<Result<std::size_t>> read_some(Socket& socket, std::span<char> buffer);
Task<Result<>> write_all(Socket& socket, std::string_view bytes);
// After a write that has just failed: waits if it only lacked room, and otherwise gives its error.
Task<Result<>> await_room(Socket& socket, int write_error);
// How many bytes the socket took without waiting. An error is left for `write_all` to report.
std::size_t write_now(Socket& socket, std::string_view bytes);

// What a read would find now.
enum class Pending { Nothing, Input, End, Error };
Pending peek(Socket& socket);
// Whether a TCP peer has closed or reset its side, even behind unread input.
bool has_hung_up(Socket& socket);

// Ends the stream that the peer reads, and leaves the other direction open.
void half_close(Socket& socket);
// Makes the reads and writes that are waiting fail.
void cancel(Socket& socket);
void close(Socket& socket);

// Calls `ready` whenever `fd`, which it does not own, has input, until it is destroyed. `ready` may
// leave input unread: it is called again after the loop's other work.
class ReadWatch {
 public:
  ReadWatch(const Executor& executor, int fd, std::function<void()> ready);
  ~ReadWatch();

 private:
  struct State;
  std::shared_ptr<State> state_;
};

// Hands on each connection of a listening socket, until it is destroyed. It pauses while the
// process is out of descriptors.
class Acceptor {
 public:
  using Handler = std::function<void(Socket, const SocketAddress& peer)>;

  Acceptor(const Executor& executor, UniqueFd listener, Handler handler);

  // In between, newcomers wait in the kernel's queue.
  void pause();
  void resume();

 private:
  void accept_waiting();

  Executor executor_;
  UniqueFd listener_;
  Handler handler_;
  std::optional<ReadWatch> watch_;
  Deadline pause_;
};

}  // namespace outcall::io
