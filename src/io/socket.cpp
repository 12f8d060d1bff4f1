#include "io/socket.hpp"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/un.h>

#include "io/await.hpp"

namespace outcall::io {
namespace {

constexpr int kAcceptBatch = 16;
constexpr auto kAcceptPause = std::chrono::milliseconds(50);
constexpr auto kBacklogPause = std::chrono::milliseconds(5);

std::unexpected<Error> broken(int error) {
  return fail(Fault::Unavailable, "{}", std::generic_category().message(error));
}

void set_quick_ack(int fd, int on) {
  ::setsockopt(fd, IPPROTO_TCP, TCP_QUICKACK, &on, sizeof(on));
}

}  // namespace

SocketAddress SocketAddress::of(const Endpoint& endpoint) {
  SocketAddress address;
  if (const auto v4 = endpoint.address.v4()) {
    const sockaddr_in in{AF_INET, htons(endpoint.port), {htonl(v4->value)}, {}};
    address.size = sizeof(in);
    std::memcpy(&address.storage, &in, sizeof(in));
  } else {
    sockaddr_in6 in6{AF_INET6, htons(endpoint.port), 0, {}, 0};
    std::memcpy(&in6.sin6_addr, endpoint.address.bytes().data(), sizeof(in6.sin6_addr));
    address.size = sizeof(in6);
    std::memcpy(&address.storage, &in6, sizeof(in6));
  }
  return address;
}

Result<SocketAddress> SocketAddress::of_path(const std::string& path) {
  sockaddr_un un{AF_UNIX, {}};
  if (path.size() >= sizeof(un.sun_path)) {
    return fail(Fault::Invalid, "a socket's path may have at most {} bytes: {}",
                sizeof(un.sun_path) - 1, path);
  }
  std::copy(path.begin(), path.end(), un.sun_path);
  SocketAddress address;
  address.size = sizeof(un);
  std::memcpy(&address.storage, &un, sizeof(un));
  return address;
}

Endpoint SocketAddress::endpoint() const {
  if (storage.ss_family == AF_INET) {
    sockaddr_in in{};
    std::memcpy(&in, &storage, sizeof(in));
    return {Ipv4{ntohl(in.sin_addr.s_addr)}, ntohs(in.sin_port)};
  }
  if (storage.ss_family != AF_INET6) return {};
  sockaddr_in6 in6{};
  std::memcpy(&in6, &storage, sizeof(in6));
  IpAddress::Bytes bytes{};
  std::memcpy(bytes.data(), &in6.sin6_addr, bytes.size());
  return {IpAddress(bytes), ntohs(in6.sin6_port)};
}

Socket::Socket(const Executor& executor, UniqueFd fd)
    : poller_(&Poller::of(executor)), fd_(std::move(fd)) {
  if (fd_) slot_ = poller_->take_slot();
}

Socket::Socket(Socket&& other) noexcept = default;

Socket& Socket::operator=(Socket other) noexcept {
  std::swap(poller_, other.poller_);
  std::swap(fd_, other.fd_);
  std::swap(slot_, other.slot_);
  std::swap(holds_handshake_, other.holds_handshake_);
  return *this;
}

Socket::~Socket() {
  close(*this);
}

UniqueFd Socket::release() {
  if (!fd_) return {};
  poller_->unwatch(slot_, fd_.get());
  poller_->free_slot(slot_);
  return std::move(fd_);
}

void Socket::when(Readiness wanted, WaitHandler handler) {
  if (std::exchange(holds_handshake_, false)) set_quick_ack(fd_.get(), 1);
  poller_->wait(slot_, fd_.get(), wanted, std::move(handler));
}

Task<bool> Socket::wait(Readiness wanted) {
  const auto begin = [this, wanted](auto resume) { when(wanted, std::move(resume)); };
  return asio::async_initiate<decltype(asio::use_awaitable), void(bool)>(begin,
                                                                         asio::use_awaitable);
}

ssize_t Socket::read_now(std::span<char> buffer) {
  iovec data{buffer.data(), buffer.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  return read_now(message);
}

ssize_t Socket::read_now(msghdr& message) {
  const ssize_t size = ::recvmsg(fd_.get(), &message, MSG_CMSG_CLOEXEC);
  if (size < 0 && errno == EAGAIN) poller_->note_empty_read(slot_);
  // A read also stops after descriptors, whether or not there was room for them.
  if (size > 0 && static_cast<std::size_t>(size) < message.msg_iov->iov_len &&
      message.msg_controllen == 0 && (message.msg_flags & MSG_CTRUNC) == 0) {
    poller_->note_short_read(slot_);
  }
  return size;
}

Result<Socket> adopt(const Executor& executor, UniqueFd fd) {
  const int on = 1;
  if (::ioctl(fd.get(), FIONBIO, &on) != 0) return broken(errno);
  return Socket(executor, std::move(fd));
}

Task<Result<Socket>> connect(SocketAddress address, Duration timeout) {
  UniqueFd fd(::socket(address.storage.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd) co_return broken(errno);
  co_return co_await connect(std::move(fd), address, timeout);
}

Task<Result<Socket>> connect(UniqueFd fd, SocketAddress address, Duration timeout) {
  const Executor executor = co_await asio::this_coro::executor;
  const auto give_up = Clock::now() + timeout;
  int cause = EAGAIN;
  // A Unix socket whose backlog is full says EAGAIN, and offers nothing to wait on.
  while (cause == EAGAIN) {
    cause = ::connect(fd.get(), address.get(), address.size) == 0 ? 0 : errno;
    if (cause == EAGAIN && Clock::now() >= give_up) co_return fail(Fault::Timeout, "timed out");
    if (cause == EAGAIN) co_await sleep(kBacklogPause);
  }
  Socket socket(executor, std::move(fd));
  if (cause == EINPROGRESS) {
    Deadline deadline(executor, [&] { close(socket); });
    deadline.set(timeout);
    const bool settled = co_await socket.wait(Readiness::Writable);
    if (deadline.expired()) co_return fail(Fault::Timeout, "timed out");
    cause = settled ? connect_outcome(socket) : ECANCELED;
  }
  if (cause != 0) co_return broken(cause);
  co_return std::move(socket);
}

int connect_outcome(Socket& socket) {
  int error = EBADF;
  socklen_t size = sizeof(error);
  ::getsockopt(socket.native_handle(), SOL_SOCKET, SO_ERROR, &error, &size);
  return error;
}

void hold_handshake(int fd) {
  set_quick_ack(fd, 0);
}

Task<Result<std::size_t>> read_some(Socket& socket, std::span<char> buffer) {
  const auto is_drained = [&socket] {
    return socket.is_open() && socket.poller_->is_drained(socket.slot_);
  };
  while (true) {
    const bool waits = is_drained();
    if (waits) {
      const bool ready = co_await socket.wait(Readiness::Readable);
      if (!ready) co_return broken(ECANCELED);
    }
    const ssize_t size = socket.read_now(buffer);
    if (size < 0 && errno == EAGAIN) continue;
    if (size < 0) co_return broken(errno);
    // A peer that never pauses must not keep the loop to itself.
    if (!waits && !is_drained()) co_await asio::post(socket.get_executor(), asio::use_awaitable);
    co_return static_cast<std::size_t>(size);
  }
}

Task<Result<>> write_all(Socket& socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = ::send(socket.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      bytes.remove_prefix(static_cast<std::size_t>(sent));
      continue;
    }
    const Result<> room = co_await await_room(socket, errno);
    if (!room) co_return room;
  }
  co_return Result<>();
}

Task<Result<>> await_room(Socket& socket, int write_error) {
  if (write_error != EAGAIN) co_return broken(write_error);
  const bool ready = co_await socket.wait(Readiness::Writable);
  if (!ready) co_return broken(ECANCELED);
  co_return Result<>();
}

std::size_t write_now(Socket& socket, std::string_view bytes) {
  const ssize_t sent = ::send(socket.native_handle(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  return sent > 0 ? static_cast<std::size_t>(sent) : 0;
}

Pending peek(Socket& socket) {
  char byte = 0;
  const ssize_t size = ::recv(socket.native_handle(), &byte, 1, MSG_PEEK);
  if (size < 0) return errno == EAGAIN ? Pending::Nothing : Pending::Error;
  return size == 0 ? Pending::End : Pending::Input;
}

bool has_hung_up(Socket& socket) {
  tcp_info info{};
  socklen_t size = sizeof(info);
  return ::getsockopt(socket.native_handle(), IPPROTO_TCP, TCP_INFO, &info, &size) != 0 ||
         info.tcpi_state != TCP_ESTABLISHED;
}

void half_close(Socket& socket) {
  ::shutdown(socket.native_handle(), SHUT_WR);
}

void cancel(Socket& socket) {
  if (socket.fd_) socket.poller_->cancel(socket.slot_);
}

void close(Socket& socket) {
  if (socket.fd_) socket.poller_->free_slot(socket.slot_);
  socket.fd_ = {};
}

struct ReadWatch::State : std::enable_shared_from_this<State> {
  State(const Executor& executor, int fd, std::function<void()> on_input)
      : descriptor(executor, fd), ready(std::move(on_input)) {}

  void wait() {
    descriptor.async_wait(asio::posix::descriptor_base::wait_read,
                          [self = shared_from_this()](const ErrorCode&) {
                            if (self->descriptor.is_open()) self->ready();
                            if (self->descriptor.is_open()) self->wait();
                          });
  }

  asio::posix::stream_descriptor descriptor;
  std::function<void()> ready;
};

ReadWatch::ReadWatch(const Executor& executor, int fd, std::function<void()> ready)
    : state_(std::make_shared<State>(executor, fd, std::move(ready))) {
  state_->wait();
}

ReadWatch::~ReadWatch() {
  state_->descriptor.release();
}

Acceptor::Acceptor(const Executor& executor, UniqueFd listener, Handler handler)
    : executor_(executor),
      listener_(std::move(listener)),
      handler_(std::move(handler)),
      pause_(executor, [this] { resume(); }) {
  Poller::of(executor);  // It takes its descriptor before clients can use them up.
  resume();
}

void Acceptor::pause() {
  watch_.reset();
}

void Acceptor::resume() {
  if (!watch_) watch_.emplace(executor_, listener_.get(), [this] { accept_waiting(); });
}

void Acceptor::accept_waiting() {
  for (int i = 0; i < kAcceptBatch && watch_; ++i) {
    SocketAddress peer;
    UniqueFd fd(::accept4(listener_.get(), peer.get(), &peer.size, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (fd) {
      handler_(Socket(executor_, std::move(fd)), peer);
      continue;
    }
    if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) {
      pause();
      pause_.set(kAcceptPause);
    }
    return;
  }
}

}  // namespace outcall::io
