#include "edge/proxy/happy_eyeballs.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <list>
#include <system_error>

#include <netinet/in.h>
#include <netinet/tcp.h>

#include "edge/proxy/limits.hpp"

namespace outcall::edge::proxy {
namespace {

using dns::Family;
using io::Clock;

constexpr auto kResolutionDelay = std::chrono::milliseconds(50);
constexpr auto kAttemptDelay = std::chrono::milliseconds(250);
// Some resolvers never answer AAAA. Once all else has failed, it gets this much longer.
constexpr auto kLastLookupTime = std::chrono::seconds(1);
constexpr int kKeepAliveIdleSecs = 60;

class Race : public std::enable_shared_from_this<Race> {
 public:
  Race(const io::Executor& executor, dns::Resolver& resolver, HostPort target, AddressFilter admit)
      : executor_(executor),
        resolver_(resolver),
        target_(std::move(target)),
        admit_(std::move(admit)),
        changed_(executor) {}

  void add(const IpAddress& address) {
    if (admit_ && !admit_(address)) {
      dropped_ = true;
    } else {
      waiting_[address.v4() ? 0 : 1].push_back(address);
    }
  }

  // With `lazy`, a cached IPv4 answer is tried before anyone is asked for IPv6.
  void find_addresses(bool lazy) {
    if (target_.host.address()) return add(*target_.host.address());
    look_up(Family::V4);
    v6_put_off_ = lazy && !waiting_[0].empty();
    if (!v6_put_off_) look_up(Family::V6);
  }

  io::Task<Result<Reached>> run() {
    while (!winner_) {
      const auto now = Clock::now();
      const bool has_more = has_candidate() || v6_put_off_;
      if (now >= deadline_) break;
      if (has_more && now >= next_attempt_) {
        advance(now);
        continue;
      }
      if (!has_more && attempts_.empty()) {
        if (lookups_ == 0) break;
        if (dropped_ || connect_error_ != 0) deadline_ = std::min(deadline_, now + kLastLookupTime);
      }
      const auto wake = has_more ? std::min(next_attempt_, deadline_) : deadline_;
      co_await changed_.wait_until(wake);
    }
    over_ = true;
    for (Reached& attempt : attempts_) io::close(attempt.socket);
    if (winner_) co_return std::move(*winner_);
    co_return failure();
  }

  io::Task<Gathered> gather(io::Duration patience) {
    const auto until = Clock::now() + patience;
    while (lookups_ > 0 && Clock::now() < until) co_await changed_.wait_until(until);
    Gathered gathered{waiting_[0], lookups_ == 0};
    gathered.addresses.insert(gathered.addresses.end(), waiting_[1].begin(), waiting_[1].end());
    co_return gathered;
  }

 private:
  bool has_candidate() const { return !waiting_[0].empty() || !waiting_[1].empty(); }

  void look_up(Family family) {
    if (const dns::Addresses* known = resolver_.cached(target_.host, family)) {
      for (const IpAddress& address : known->list) add(address);
      return;
    }
    ++lookups_;
    io::spawn(executor_, ask(shared_from_this(), family));
  }

  static io::Task<> ask(std::shared_ptr<Race> race, Family family) {
    const Result<dns::Addresses> found =
        co_await race->resolver_.resolve(race->target_.host, family);
    --race->lookups_;
    if (race->over_) co_return;
    if (found) {
      for (const IpAddress& address : found->list) race->add(address);
    } else if (found.error().fault != Fault::NotFound) {
      race->lookup_fault_ = found.error().fault;
    }
    if (!race->dialled_) {
      const bool wait_for_v4 = family == Family::V6 && race->lookups_ > 0;
      race->next_attempt_ = wait_for_v4 ? Clock::now() + kResolutionDelay : Clock::time_point();
    }
    race->changed_.notify_all();
  }

  // Takes the families in turn.
  void advance(Clock::time_point now) {
    if (dialled_ && std::exchange(v6_put_off_, false)) look_up(Family::V6);
    if (!has_candidate()) return;
    if (waiting_[turn_].empty()) turn_ ^= 1;
    const IpAddress address = waiting_[turn_].front();
    waiting_[turn_].erase(waiting_[turn_].begin());
    turn_ ^= 1;
    if (!std::exchange(dialled_, true)) deadline_ = now + kConnectTime;
    if (dial(address)) next_attempt_ = now + kAttemptDelay;
  }

  bool dial(const IpAddress& address) {
    const auto peer = io::SocketAddress::of(Endpoint{address, target_.port});
    io::UniqueFd fd(
        ::socket(peer.get()->sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, IPPROTO_TCP));
    if (fd) io::hold_handshake(fd.get());
    if (!fd || (::connect(fd.get(), peer.get(), peer.size) != 0 && errno != EINPROGRESS)) {
      note_failure(errno);
      return false;
    }
    const auto attempt =
        attempts_.insert(attempts_.end(), Reached{io::Socket(executor_, std::move(fd)), address});
    attempt->socket.when(io::Readiness::Writable, [race = shared_from_this(), attempt](bool ready) {
      if (race->over_ || race->winner_) return;
      race->settle(attempt, ready ? io::connect_outcome(attempt->socket) : ENOMEM);
    });
    return true;
  }

  void settle(std::list<Reached>::iterator attempt, int error) {
    if (error == 0) {
      tune_tcp(attempt->socket.native_handle());
      attempt->socket.release_handshake_on_wait();
      winner_.emplace(std::move(*attempt));
    } else {
      note_failure(error);
      next_attempt_ = {};
    }
    attempts_.erase(attempt);
    changed_.notify_all();
  }

  // "Refused" over IPv4 says more than "unreachable" over IPv6 does after it.
  void note_failure(int error) {
    if (connect_error_ == 0 || error == ECONNREFUSED) connect_error_ = error;
  }

  std::unexpected<Error> failure() const {
    if (!attempts_.empty()) return fail(Fault::Timeout, "the host did not answer");
    if (connect_error_ != 0) {
      return fail(Fault::Upstream, "{}", std::generic_category().message(connect_error_));
    }
    if (dropped_) return fail(Fault::Forbidden, "only restricted addresses");
    if (lookups_ > 0 || lookup_fault_ == Fault::Timeout) {
      return fail(Fault::Timeout, "the name was not resolved");
    }
    if (lookup_fault_) return fail(Fault::Upstream, "the name could not be resolved");
    return fail(Fault::Upstream, "the name has no address");
  }

  io::Executor executor_;
  dns::Resolver& resolver_;
  HostPort target_;
  AddressFilter admit_;
  io::Signal changed_;

  std::array<std::vector<IpAddress>, 2> waiting_;  // IPv4, then IPv6.
  std::size_t turn_ = 0;
  std::list<Reached> attempts_;
  std::optional<Reached> winner_;
  Clock::time_point next_attempt_;
  Clock::time_point deadline_ = Clock::now() + kResolveTime;
  int lookups_ = 0;
  std::optional<Fault> lookup_fault_;
  int connect_error_ = 0;
  bool v6_put_off_ = false;
  bool dropped_ = false;
  bool dialled_ = false;
  bool over_ = false;  // After this, `admit_` may refer to what is gone.
};

// These keep the race alive while it runs.
io::Task<Result<Reached>> run_race(std::shared_ptr<Race> race) {
  co_return co_await race->run();
}

io::Task<Gathered> gather_from(std::shared_ptr<Race> race, io::Duration patience) {
  co_return co_await race->gather(patience);
}

}  // namespace

io::Task<Result<Reached>> connect_to_host(const io::Executor& executor, dns::Resolver& resolver,
                                          HostPort target, AddressFilter admit) {
  const auto race = std::make_shared<Race>(executor, resolver, std::move(target), std::move(admit));
  race->find_addresses(true);
  return run_race(race);
}

io::Task<Result<Reached>> connect_to_loopback(const io::Executor& executor, dns::Resolver& resolver,
                                              std::uint16_t port) {
  const auto race = std::make_shared<Race>(executor, resolver, HostPort{Host(), port}, nullptr);
  IpAddress::Bytes v6{};
  v6.back() = 1;
  race->add(Ipv4{INADDR_LOOPBACK});
  race->add(IpAddress(v6));
  return run_race(race);
}

io::Task<Gathered> gather_addresses(const io::Executor& executor, dns::Resolver& resolver,
                                    Host host, io::Duration patience) {
  const auto race = std::make_shared<Race>(executor, resolver, HostPort{std::move(host)}, nullptr);
  race->find_addresses(false);
  return gather_from(race, patience);
}

void tune_tcp(int fd) {
  const int on = 1;
  ::setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
  ::setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &kKeepAliveIdleSecs, sizeof(kKeepAliveIdleSecs));
  ::setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &on, sizeof(on));
}

}  // namespace outcall::edge::proxy
