#include "control/containers/publisher.hpp"

#include <cerrno>

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>

#include "control/containers/namespace_socket.hpp"
#include "control/identity/identities.hpp"
#include "control/log.hpp"
#include "control/store/store.hpp"
#include "io/relay.hpp"

namespace outcall::control {
namespace {

constexpr Ipv4 kPublishAddress{INADDR_LOOPBACK};
constexpr auto kPublishPatience = std::chrono::seconds(10);
constexpr auto kPublishRetry = std::chrono::seconds(1);
constexpr int kPublishSocketType = SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC;

Result<io::UniqueFd> listen_on_loopback(std::uint16_t port) {
  const auto address = io::SocketAddress::of({kPublishAddress, port});
  const int on = 1;
  io::UniqueFd fd(::socket(AF_INET, kPublishSocketType, 0));
  // Accepted sockets inherit TCP_NODELAY.
  if (fd && ::setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) == 0 &&
      ::setsockopt(fd.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)) == 0 &&
      ::bind(fd.get(), address.get(), address.size) == 0 && ::listen(fd.get(), SOMAXCONN) == 0) {
    return fd;
  }
  if (errno != EADDRINUSE) return fail_errno(fmt::format("cannot publish port {}", port));
  return fail(Fault::Conflict, "cannot publish port {}: it is in use on the host", port);
}

io::Task<> relay_published(io::Socket client, io::UniqueFd netns, std::vector<Endpoint> targets) {
  for (const Endpoint& target : targets) {
    const auto address = io::SocketAddress::of(target);
    io::UniqueFd fd = socket_in_namespace(netns, address.storage.ss_family, Protocol::Tcp);
    auto server = co_await io::connect(std::move(fd), address, kPublishPatience);
    if (!server) continue;
    netns = {};
    co_await io::relay(client, *server);
    co_return;
  }
  io::reset(client);  // The nearest thing to the refusal that the client would have had.
}

}  // namespace

Result<> Publisher::check_free(const std::vector<std::uint16_t>& ports) {
  for (const std::uint16_t port : ports) {
    if (const auto listener = listen_on_loopback(port); !listener) return fail(listener);
  }
  return {};
}

Result<> Publisher::claim(const std::string& container_id) {
  const auto run = store_.runs().find(container_id);
  if (run == store_.runs().end()) return {};
  auto& held = listeners_[container_id];
  Result<> claimed;
  for (const std::uint16_t port : run->second.publish) {
    if (held.contains(port)) continue;
    auto listener = listen_on_loopback(port);
    if (!listener) {
      claimed = fail(listener);
      continue;
    }
    held[port] = std::make_unique<io::Acceptor>(
        executor_, std::move(*listener),
        [this, container_id, port](io::Socket client, const io::SocketAddress&) {
          lead_in(container_id, port, std::move(client));
        });
  }
  return claimed;
}

void Publisher::follow(const std::string& container_id) {
  const Container* const container = identities_.find(container_id);
  const Result<> claimed = container != nullptr ? claim(container_id) : Result<>();
  if (container == nullptr) listeners_.erase(container_id);
  if (claimed) {
    waiting_.erase(container_id);
    return;
  }
  if (waiting_.insert(container_id).second) {
    spdlog::warn("{}: {}; trying again every second", container->name, claimed.error().message);
  }
  retry_.set(kPublishRetry);
}

void Publisher::retry() {
  for (const std::string& container_id : std::set(waiting_)) follow(container_id);
}

void Publisher::lead_in(const std::string& container_id, std::uint16_t port, io::Socket client) {
  const Container* const container = identities_.find(container_id);
  if (container == nullptr || !container->address) return;
  io::UniqueFd netns(::open(container->netns_path.c_str(), O_RDONLY | O_CLOEXEC));
  // A server that was told "localhost" may have bound either family.
  std::vector<Endpoint> targets{
      {kPublishAddress, port}, {*IpAddress::parse("::1"), port}, {*container->address, port}};
  io::spawn(executor_, relay_published(std::move(client), std::move(netns), std::move(targets)));
}

}  // namespace outcall::control
