#include "control/edge_link/listeners.hpp"

#include <cerrno>
#include <cstddef>

#include <netinet/in.h>
#include <sys/stat.h>

#include "io/socket.hpp"

namespace outcall::control {
namespace {

constexpr int kListenerFlags = SOCK_NONBLOCK | SOCK_CLOEXEC;
constexpr int kBacklog = 16384;

bool switch_on(const io::UniqueFd& fd, int level, int option) {
  const int on = 1;
  return ::setsockopt(fd.get(), level, option, &on, sizeof(on)) == 0;
}

Result<io::UniqueFd> bind_to(const Endpoint& endpoint, int type, bool shared) {
  const auto address = io::SocketAddress::of(endpoint);
  const bool stream = type == SOCK_STREAM;
  io::UniqueFd fd(::socket(address.storage.ss_family, type | kListenerFlags, 0));
  // The gateway's bridge may not exist yet, and `bridge down` takes it away.
  if (!fd || !switch_on(fd, IPPROTO_IP, IP_FREEBIND) ||
      (stream && !switch_on(fd, SOL_SOCKET, SO_REUSEADDR)) ||
      (shared && !switch_on(fd, SOL_SOCKET, SO_REUSEPORT)) ||
      ::bind(fd.get(), address.get(), address.size) != 0 ||
      (stream && ::listen(fd.get(), kBacklog) != 0)) {
    return fail_errno(
        fmt::format("cannot listen on {} ({})", endpoint.text(), stream ? "TCP" : "UDP"));
  }
  return fd;
}

Result<io::Fds> bind_group(const Endpoint& endpoint, int type, std::size_t count) {
  // Alone first: a shared bind would join another program's port instead of failing.
  if (const auto vacant = bind_to(endpoint, type, false); !vacant) return fail(vacant);
  io::Fds group;
  while (group.size() < count) {
    auto shared = bind_to(endpoint, type, true);
    if (!shared) return fail(shared);
    group.push_back(std::move(*shared));
  }
  return group;
}

Result<io::Fds> open_dns_lanes(const Endpoint& endpoint) {
  auto lanes = bind_group(endpoint, SOCK_DGRAM, wire::kDnsLanes);
  if (!lanes) return lanes;
  // Room for a burst of some two thousand queries. Where this is refused, the default will do.
  const int room = 1 << 20;
  for (const auto& lane : *lanes) {
    ::setsockopt(lane.get(), SOL_SOCKET, SO_RCVBUFFORCE, &room, sizeof(room));
  }
  return lanes;
}

}  // namespace

Result<> check_socket_path(const std::filesystem::path& path) {
  const auto address = io::SocketAddress::of_path(path);
  if (!address) return fail(address);
  struct stat status{};
  if (::stat(path.parent_path().c_str(), &status) == 0 && (status.st_mode & S_IWOTH) != 0) {
    return fail(Fault::Forbidden, "anyone can write to {}, and so could replace the socket {}",
                path.parent_path().string(), path.string());
  }
  if (::lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) {
    return fail(Fault::Conflict, "{} exists and is not a socket", path.string());
  }
  const io::UniqueFd probe(::socket(AF_UNIX, SOCK_STREAM | kListenerFlags, 0));
  if (::connect(probe.get(), address->get(), address->size) == 0 || errno != ECONNREFUSED) {
    return fail(Fault::Conflict, "another daemon is already running at {}", path.string());
  }
  return {};
}

bool is_daemon_at(const std::filesystem::path& path) {
  const auto address = io::SocketAddress::of_path(path);
  const io::UniqueFd probe(::socket(AF_UNIX, SOCK_STREAM | kListenerFlags, 0));
  ucred peer{};
  socklen_t size = sizeof(peer);
  return address && ::connect(probe.get(), address->get(), address->size) == 0 &&
         ::getsockopt(probe.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == 0;
}

Result<SocketFile> SocketFile::listen(const std::filesystem::path& path, mode_t mode, gid_t group) {
  if (const auto usable = check_socket_path(path); !usable) return fail(usable);
  std::error_code error;
  std::filesystem::create_directories(path.parent_path(), error);
  if (error)
    return fail(Fault::Internal, "cannot create {}: {}", path.parent_path().string(),
                error.message());
  ::unlink(path.c_str());
  const auto address = *io::SocketAddress::of_path(path);
  io::UniqueFd fd(::socket(AF_UNIX, SOCK_STREAM | kListenerFlags, 0));
  const std::string what = fmt::format("cannot listen on {}", path.string());
  if (!fd || ::bind(fd.get(), address.get(), address.size) != 0) return fail_errno(what);
  SocketFile file(path, std::move(fd));
  // Nobody can connect before listen(), so the file's first mode does not matter.
  if (::chown(path.c_str(), static_cast<uid_t>(-1), group) != 0 ||
      ::chmod(path.c_str(), mode) != 0 || ::listen(file.fd_.get(), kBacklog) != 0) {
    return fail_errno(what);
  }
  return file;
}

SocketFile::~SocketFile() {
  if (fd_) ::unlink(path_.c_str());
}

Result<io::UniqueFd> listen_on(const Endpoint& endpoint) {
  return bind_to(endpoint, SOCK_STREAM, false);
}

Result<NetworkListeners> NetworkListeners::open(const wire::EdgeSettings& settings) {
  auto udp = open_dns_lanes(settings.dns);
  if (!udp) return fail(udp);
  auto tcp = bind_to(settings.dns, SOCK_STREAM, false);
  if (!tcp) return fail(tcp);
  NetworkListeners listeners{std::move(*udp), std::move(*tcp)};
  if (!settings.proxy) return listeners;
  auto proxy = bind_group(*settings.proxy, SOCK_STREAM, settings.loops);
  if (!proxy) return fail(proxy);
  listeners.proxy = std::move(*proxy);
  return listeners;
}

}  // namespace outcall::control
