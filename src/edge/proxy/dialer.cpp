#include "edge/proxy/dialer.hpp"

#include <algorithm>

#include "edge/base64.hpp"
#include "edge/intercept/http2_leg.hpp"
#include "edge/proxy/happy_eyeballs.hpp"
#include "edge/proxy/http1_leg.hpp"
#include "edge/proxy/limits.hpp"

namespace outcall::edge::proxy {
namespace {

constexpr auto kLocalCheckTime = std::chrono::seconds(1);
constexpr auto kSlowNameMemory = std::chrono::minutes(5);
constexpr std::size_t kMaxSlowNames = 1024;

std::unexpected<DialFailure> outage(Error error) {
  return std::unexpected(DialFailure{std::nullopt, std::move(error)});
}

std::unexpected<DialFailure> restricted(AddressClass best) {
  return std::unexpected(
      DialFailure{best == AddressClass::Private ? Outcome::PrivateAddress : Outcome::NeverAddress});
}

bool admits(const DialOrder& order, AddressClass address_class) {
  return address_class >= (order.allow_private ? AddressClass::Private : AddressClass::Public);
}

OriginPtr origin_on(io::Socket socket, const DialOrder& order) {
  return std::make_unique<Origin>(
      Origin{{order.target, order.caller}, std::make_unique<Http1Leg>(std::move(socket))});
}

intercept::Offer offer_for(Carriage carriage) {
  if (carriage == Carriage::TlsHttp1Only) return intercept::Offer::Http1;
  return carriage == Carriage::TlsHttp1 ? intercept::Offer::Http1OrHttp2
                                        : intercept::Offer::Http2OrHttp1;
}

}  // namespace

bool skips_parent(const std::vector<std::string>& items, const Host& host) {
  return std::any_of(items.begin(), items.end(), [&](std::string_view item) {
    if (item == "*") return true;
    if (host.address()) {
      const auto v4 = host.address()->v4();
      if (const auto network = Cidr::parse(item); network && v4) return network->contains(*v4);
      const auto literal = Host::parse(item);
      return literal && *literal == host;
    }
    item.remove_prefix(std::min(item.size(), item.find_first_not_of("*.")));
    if (item.ends_with('.')) item.remove_suffix(1);
    return host.text() == item || is_below(host.text(), item);
  });
}

Dialer::Dialer(Loop& loop, dns::Resolver& resolver, ForTls for_tls)
    : loop_(loop), resolver_(resolver), for_tls_(for_tls) {
  const auto& parent = loop.settings().parent;
  if (!parent || !parent->credentials) return;
  parent_fields_ =
      fmt::format("Proxy-Authorization: Basic {}\r\n", encode_base64(*parent->credentials));
}

AddressClass Dialer::class_of(const IpAddress& address, std::uint16_t port) const {
  return classify(address, port, loop_.snapshot().local);
}

io::Task<Dialer::Dialled> Dialer::dial(DialOrder order) {
  if (order.carriage < Carriage::TlsHttp1Only) co_return co_await connect(order);
  const auto [entry, is_first] =
      tls_dials_.try_emplace({order.caller->serial, order.target.text()}, loop_.executor());
  Dialled dialled = co_await connect_securely(order);
  if (is_first) {
    entry->second.notify_all();
    tls_dials_.erase(entry);
  }
  co_return dialled;
}

io::Task<> Dialer::await_tls_dial(const Caller& caller, const HostPort& target) {
  const auto entry = tls_dials_.find({caller.serial, target.text()});
  if (entry != tls_dials_.end()) co_await entry->second.wait();
}

io::Task<Dialer::Dialled> Dialer::connect(const DialOrder& order) {
  const auto& parent = loop_.settings().parent;
  if (is_host_port(order.target)) return dial_host_port(order);
  if (parent && !skips_parent(parent->skipped, order.target.host)) {
    return dial_through_parent(order);
  }
  return dial_directly(order);
}

io::Task<Dialer::Dialled> Dialer::connect_securely(const DialOrder& order) {
  Dialled dialled = co_await connect(order);
  if (!dialled) co_return dialled;
  Origin& origin = **dialled;
  io::HttpStream& stream = *origin.leg->stream();
  io::Deadline deadline(loop_.executor(), [&stream] { io::close(stream.socket()); });
  deadline.set(kConnectTime);
  const auto version =
      co_await for_tls_.tls.connect(stream, order.target.host, offer_for(order.carriage));
  if (deadline.expired()) co_return outage({Fault::Timeout, "the host did not finish TLS"});
  if (!version) co_return std::unexpected(DialFailure{std::nullopt, version.error(), true});
  origin.secure = true;
  if (*version == intercept::HttpVersion::Http2) {
    const auto connection = std::make_shared<intercept::Http2Connection>(
        std::move(stream), for_tls_.held_bodies, order.caller->serial);
    origin.leg = connection->new_stream();
    for_tls_.pool.share(origin, connection);
    io::spawn(loop_.executor(), intercept::Http2Connection::run(connection));
  }
  co_return dialled;
}

io::Task<Dialer::Dialled> Dialer::dial_directly(const DialOrder& order) {
  AddressClass best = AddressClass::Never;
  AddressFilter admit = [&](const IpAddress& address) {
    const AddressClass found = class_of(address, order.target.port);
    best = std::max(best, found);
    return admits(order, found);
  };
  auto reached =
      co_await connect_to_host(loop_.executor(), resolver_, order.target, std::move(admit));
  if (!reached && reached.error().fault == Fault::Forbidden) co_return restricted(best);
  if (!reached) co_return outage(reached.error());
  OriginPtr origin = origin_on(std::move(reached->socket), order);
  origin->address = reached->address;
  origin->is_private = class_of(reached->address, order.target.port) != AddressClass::Public;
  co_return origin;
}

io::Task<Dialer::Dialled> Dialer::dial_host_port(const DialOrder& order) {
  // Checked here as well as by the verdict, so that no rule or grant can ever open the loopback.
  const auto& ports = order.caller->policy.host_ports;
  if (std::count(ports.begin(), ports.end(), order.target.port) == 0) {
    co_return restricted(AddressClass::Never);
  }
  auto reached = co_await connect_to_loopback(loop_.executor(), resolver_, order.target.port);
  if (!reached) co_return outage(reached.error());
  co_return origin_on(std::move(reached->socket), order);
}

// The parent picks the address, so none can be left out: the worst one decides.
io::Task<std::optional<IpAddress>> Dialer::most_closed_address(const HostPort& target) {
  const auto slow = slow_names_.find(target.host.text());
  const bool wait = slow == slow_names_.end() || slow->second < io::Clock::now();
  const io::Duration patience = wait ? io::Duration(kLocalCheckTime) : io::Duration::zero();
  const Gathered found =
      co_await gather_addresses(loop_.executor(), resolver_, target.host, patience);
  if (wait && !found.in_time) {
    if (slow_names_.size() >= kMaxSlowNames) slow_names_.clear();
    slow_names_[target.host.text()] = io::Clock::now() + kSlowNameMemory;
  }
  if (found.addresses.empty()) co_return std::nullopt;
  co_return *std::min_element(found.addresses.begin(), found.addresses.end(),
                              [&](const IpAddress& a, const IpAddress& b) {
                                return class_of(a, target.port) < class_of(b, target.port);
                              });
}

io::Task<Dialer::Dialled> Dialer::dial_through_parent(const DialOrder& order) {
  const std::optional<IpAddress> address = co_await most_closed_address(order.target);
  const AddressClass worst = address ? class_of(*address, order.target.port) : AddressClass::Public;
  if (!admits(order, worst)) co_return restricted(worst);

  const wire::ParentProxy& parent = *loop_.settings().parent;
  // Edge has no /etc/hosts.
  auto connecting = parent.host.text() == "localhost"
                        ? connect_to_loopback(loop_.executor(), resolver_, parent.port)
                        : connect_to_host(loop_.executor(), resolver_,
                                          HostPort{parent.host, parent.port}, nullptr);
  auto reached = co_await std::move(connecting);
  if (!reached) {
    co_return outage({reached.error().fault, "parent proxy: " + reached.error().message});
  }
  OriginPtr origin = origin_on(std::move(reached->socket), order);
  origin->address = address;
  origin->is_private = worst != AddressClass::Public;
  if (order.carriage == Carriage::Requests) {
    origin->parent_fields = &parent_fields_;
  } else if (const Result<> opened = co_await ask_parent_for_tunnel(*origin); !opened) {
    co_return outage(opened.error());
  }
  co_return origin;
}

io::Task<Result<>> Dialer::ask_parent_for_tunnel(Origin& origin) {
  io::HttpStream& stream = *origin.leg->stream();
  io::Deadline deadline(loop_.executor(), [&stream] { io::close(stream.socket()); });
  deadline.set(kConnectTime);
  const std::string request = fmt::format("CONNECT {0} HTTP/1.1\r\nHost: {0}\r\n{1}\r\n",
                                          origin.target.text(), parent_fields_);
  Result<> answered = co_await io::write_all(stream.socket(), request);
  if (answered) answered = co_await stream.read_head(true);
  if (deadline.expired()) co_return fail(Fault::Timeout, "the parent proxy did not answer");
  if (!answered) co_return fail(Fault::Upstream, "the parent proxy gave no valid answer");
  if (const unsigned status = stream.head().status; status / 100 != 2) {
    co_return fail(Fault::Upstream, "the parent proxy refused, with status {}", status);
  }
  co_return Result<>();
}

}  // namespace outcall::edge::proxy
