#include "io/relay.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <vector>

#include <fcntl.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>

namespace outcall::io {
namespace {

constexpr int kPipeBytes = 1 << 20;
constexpr unsigned kSpliceFlags = SPLICE_F_NONBLOCK | SPLICE_F_MOVE;
// Slow readers hold pipes. Past this many a thread, bytes are copied instead.
constexpr int kMaxPipes = 32;
constexpr std::size_t kMaxSparePipes = 4;
constexpr std::size_t kCopyBytes = std::size_t{16} * 1024;

// The kernel announces neither an emptied send queue nor anything more on a dead socket.
constexpr auto kWindDownStep = std::chrono::milliseconds(20);
constexpr int kWindDownPatience = std::chrono::seconds(30) / kWindDownStep;

// A peer that is stuck in a write would never come to read what we have for it.
void discard_input(Socket& socket) {
  std::array<char, kCopyBytes> ignored;
  for (std::size_t total = 0; total < kPipeBytes; total += ignored.size()) {
    if (::recv(socket.native_handle(), ignored.data(), ignored.size(), MSG_TRUNC) <= 0) return;
  }
}

// 0 once nothing more can be delivered.
int unacknowledged_bytes(Socket& socket) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  int bytes = 0;
  const bool alive =
      ::getsockopt(socket.native_handle(), IPPROTO_TCP, TCP_INFO, &info, &size) == 0 &&
      info.tcpi_state != TCP_CLOSE && ::ioctl(socket.native_handle(), SIOCOUTQ, &bytes) == 0;
  return alive ? bytes : 0;
}

struct AwaitedRelay {
  Relay relay;
  Signal finished;
  bool running = true;

  AwaitedRelay(Socket& a, Socket& b) : relay(a, b), finished(a.get_executor()) {}
};

void start_awaited(const std::shared_ptr<AwaitedRelay>& run, Socket& a, Socket& b) {
  // The relay may be waiting on one socket alone when the other is closed.
  const auto on_close = [run](bool broken) {
    if (!broken && run->running) run->relay.abort();
  };
  a.when(Readiness::Broken, on_close);
  b.when(Readiness::Broken, on_close);
  const auto on_end = [run](Relay*) {
    run->running = false;
    run->finished.notify_all();
  };
  Relay::start(std::shared_ptr<Relay>(&run->relay, on_end));
}

Task<> run_awaited(std::shared_ptr<AwaitedRelay> run, Socket& a, Socket& b) {
  start_awaited(run, a, b);
  while (run->running) co_await run->finished.wait();
}

}  // namespace

struct Relay::Pipe {
  UniqueFd out;
  UniqueFd in;
  std::size_t held = 0;

  static inline thread_local int count = 0;
  static std::vector<std::unique_ptr<Pipe>>& spares() {
    static thread_local std::vector<std::unique_ptr<Pipe>> pipes;
    return pipes;
  }

  explicit Pipe(std::array<int, 2> ends) : out(ends[0]), in(ends[1]) { ++count; }
  ~Pipe() { --count; }

  // Null if none can be had.
  static std::unique_ptr<Pipe> borrow() {
    if (auto& pipes = spares(); !pipes.empty()) {
      auto pipe = std::move(pipes.back());
      pipes.pop_back();
      return pipe;
    }
    std::array<int, 2> ends{};
    if (count >= kMaxPipes || ::pipe2(ends.data(), O_NONBLOCK | O_CLOEXEC) != 0) return nullptr;
    ::fcntl(ends[1], F_SETPIPE_SZ, kPipeBytes);  // If refused, the pipe is only slower.
    return std::make_unique<Pipe>(ends);
  }

  // These two give what splice did.
  ssize_t fill_from(Socket& source, std::size_t most) {
    const ssize_t taken =
        ::splice(source.native_handle(), nullptr, in.get(), nullptr, most, kSpliceFlags);
    if (taken > 0) held += static_cast<std::size_t>(taken);
    return taken;
  }
  ssize_t drain_to(Socket& sink) {
    const ssize_t sent =
        ::splice(out.get(), nullptr, sink.native_handle(), nullptr, held, kSpliceFlags);
    if (sent > 0) held -= static_cast<std::size_t>(sent);
    return sent;
  }

  // It must be empty, or its bytes would go to another connection.
  static void give_back(std::unique_ptr<Pipe> pipe) {
    if (spares().size() < kMaxSparePipes) spares().push_back(std::move(pipe));
  }
};

Task<Result<std::size_t>> splice_arrived(Socket& source, Socket& sink, std::uint64_t most) {
  auto pipe = Relay::Pipe::borrow();
  if (!pipe) co_return 0;
  pipe->fill_from(source, std::min<std::uint64_t>(most, kPipeBytes));
  const std::size_t taken = pipe->held;
  while (pipe->held > 0) {
    if (pipe->drain_to(sink) >= 0) continue;
    const Result<> room = co_await await_room(sink, errno);
    if (!room) co_return fail(room);
  }
  Relay::Pipe::give_back(std::move(pipe));
  co_return taken;
}

void close_spare_pipes() {
  Relay::Pipe::spares().clear();
}

Relay::Relay(Socket& a, Socket& b) : forth_{a, b}, back_{b, a} {}
Relay::~Relay() = default;

Relay::Next Relay::Direction::step() {
  if (!unsent.empty()) return send(unsent);
  if (!pipe) {
    if (in_bulk) pipe = Pipe::borrow();
    if (!pipe) return copy();
    const ssize_t taken = pipe->fill_from(source, kPipeBytes);
    if (taken <= 0) {
      const bool failed = taken < 0 && errno != EAGAIN;
      Pipe::give_back(std::move(pipe));
      // splice stops for good at an urgent byte, which would spin the loop or fake an end.
      return failed ? Next::SourceReset : copy();
    }
    in_bulk = pipe->held >= kCopyBytes;
  }
  const ssize_t sent = pipe->drain_to(sink);
  if (sent < 0) return after_failed_write();
  moved += static_cast<std::size_t>(sent);
  if (pipe->held > 0) return Next::Write;
  Pipe::give_back(std::move(pipe));
  return Next::Read;
}

Relay::Next Relay::Direction::copy() {
  std::array<char, kCopyBytes> bytes;
  const ssize_t size = source.read_now(bytes);
  if (size == 0) return Next::End;
  if (size < 0) return errno == EAGAIN ? Next::Read : Next::SourceReset;
  in_bulk = static_cast<std::size_t>(size) == bytes.size();
  return send({bytes.data(), static_cast<std::size_t>(size)});
}

Relay::Next Relay::Direction::send(std::string_view bytes) {
  const ssize_t sent = ::send(sink.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  const Next stalled = sent < 0 ? after_failed_write() : Next::Write;
  const auto size = static_cast<std::size_t>(std::max<ssize_t>(sent, 0));
  moved += size;
  std::string(bytes.substr(size)).swap(unsent);
  return unsent.empty() ? Next::Read : stalled;
}

Relay::Next Relay::after_failed_write() {
  if (errno == EAGAIN) return Next::Write;
  // Linux gives EPIPE when the reset followed a FIN, and ECONNRESET when it came alone.
  return errno == EPIPE ? Next::SinkClosed : Next::SinkReset;
}

void Relay::start(const std::shared_ptr<Relay>& relay) {
  wait(relay, relay->forth_, Next::Read);
  wait(relay, relay->back_, Next::Read);
}

void Relay::abort() {
  broken_ = true;
  reset(forth_.source);
  reset(forth_.sink);
}

void Relay::wait(std::shared_ptr<Relay> relay, Direction& direction, Next next) {
  const bool reading = next == Next::Read;
  (reading ? direction.source : direction.sink)
      .when(reading ? Readiness::Readable : Readiness::Writable,
            [relay = std::move(relay), &direction](bool ready) mutable {
              if (relay->broken_) return;
              if (!ready) return relay->abort();
              advance(std::move(relay), direction);
            });
}

void Relay::advance(std::shared_ptr<Relay> relay, Direction& direction) {
  Direction& opposite = &direction == &relay->forth_ ? relay->back_ : relay->forth_;
  const Next next = direction.step();
  if (next == Next::Read || next == Next::Write) return wait(std::move(relay), direction, next);
  if (next != Next::End) {
    relay->broken_ = true;
    Direction& last = next == Next::SourceReset ? direction : opposite;
    const Executor executor = last.sink.get_executor();
    return spawn(executor, wind_down(std::move(relay), last, next == Next::SinkClosed));
  }
  direction.ended = true;
  if (opposite.ended) {
    close(direction.source);
    close(direction.sink);
  } else {
    half_close(direction.sink);
  }
}

// The source of `last` is dead, but what it sent before that is still owed to the other side.
Task<> Relay::wind_down(std::shared_ptr<Relay> relay, Direction& last, bool closed_in_order) {
  bool delivered = last.ended;
  for (int stalls = 0; !delivered && stalls < kWindDownPatience; ++stalls) {
    const std::uint64_t before = last.moved;
    const Next next = last.step();
    if (last.moved != before) stalls = 0;
    if (next == Next::Write) {
      discard_input(last.sink);
      co_await sleep(kWindDownStep);
    } else if (next == Next::End) {
      delivered = true;
    } else if (last.moved == before) {
      break;
    }
  }
  if (delivered && closed_in_order) half_close(last.sink);
  co_await reset_once_sent(last.sink);
  relay->abort();
}

Task<> relay(Socket& a, Socket& b) {
  return run_awaited(std::make_shared<AwaitedRelay>(a, b), a, b);
}

void reset(Socket& socket) {
  if (!socket.is_open()) return;
  const linger at_once{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket.native_handle(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  close(socket);
}

Task<> reset_once_sent(Socket& socket) {
  int left = unacknowledged_bytes(socket);
  for (int stalls = 0; left > 0 && stalls < kWindDownPatience; ++stalls) {
    discard_input(socket);
    co_await sleep(kWindDownStep);
    const int before = std::exchange(left, unacknowledged_bytes(socket));
    if (left != before) stalls = 0;
  }
  reset(socket);
}

}  // namespace outcall::io
