#include "control/doctor/probe.hpp"

#include <cerrno>
#include <cstring>

#include <poll.h>

#include "control/containers/namespace_socket.hpp"
#include "io/socket.hpp"

namespace outcall::control {
namespace {

constexpr auto kProbePoll = std::chrono::milliseconds(5);
constexpr std::size_t kMaxProbeAnswer = 4096;

std::unexpected<Error> probe_failure(int number) {
  return fail(Fault::Unavailable, "{}", to_lower(std::strerror(number)));
}

}  // namespace

io::Task<Result<>> Probe::wait_for(short events) {
  const auto deadline = io::Clock::now() + patience_;
  for (;;) {
    pollfd ready{socket_.get(), events, 0};
    if (::poll(&ready, 1, 0) > 0) break;
    if (journey().drop || io::Clock::now() > deadline) co_return fail(Fault::Timeout, "no answer");
    co_await io::sleep(kProbePoll);
  }
  int error = 0;
  socklen_t size = sizeof(error);
  ::getsockopt(socket_.get(), SOL_SOCKET, SO_ERROR, &error, &size);
  if (error != 0) co_return probe_failure(error);
  co_return Result<>();
}

io::Task<Result<>> Probe::dial(Protocol protocol, Endpoint to, io::Duration patience) {
  // A reset, so that no packet of the last conversation is taken for one of this.
  const linger abort{1, 0};
  ::setsockopt(socket_.get(), SOL_SOCKET, SO_LINGER, &abort, sizeof(abort));
  socket_ = socket_in_namespace(netns_, AF_INET, protocol);
  patience_ = patience;
  trace_.restart();
  const auto address = io::SocketAddress::of(to);
  if (::connect(socket_.get(), address.get(), address.size) != 0 && errno != EINPROGRESS) {
    co_return probe_failure(errno);
  }
  co_return co_await wait_for(POLLOUT);
}

io::Task<Result<std::string>> Probe::ask(std::string request) {
  if (::send(socket_.get(), request.data(), request.size(), MSG_NOSIGNAL) < 0) {
    co_return probe_failure(errno);
  }
  const auto ready = co_await wait_for(POLLIN);
  if (!ready) co_return fail(ready);
  std::string answer(kMaxProbeAnswer, '\0');
  const ssize_t size = ::recv(socket_.get(), answer.data(), answer.size(), 0);
  if (size <= 0) co_return fail(Fault::Unavailable, "the connection was closed");
  answer.resize(size);
  co_return answer;
}

}  // namespace outcall::control
