// How a session opens a tunnel: by CONNECT, or by capture.

#include "edge/intercept/http2_session.hpp"
#include "edge/proxy/session.hpp"

namespace outcall::edge::proxy {
namespace {

// A client that could name one host to us and another to a shared address could reach any site
// there.
Result<> check_server_name(const wire::ClientHello& hello, const Host& target) {
  if (!hello.server_name && target.is_name()) return fail(Fault::Forbidden, "TLS without SNI");
  if (hello.server_name && *hello.server_name != target) {
    return fail(Fault::Forbidden, "SNI {} is not the CONNECT target", hello.server_name->text());
  }
  return {};
}

}  // namespace

io::Task<Result<void, Answer>> Session::open_tunnel(HostPort target) {
  enter(Phase::Working);
  context().recorder.count_request();
  Access access{std::move(target)};
  Ruling ruling = context().loop.evaluate([&] { return judge(caller()->policy, access, 0); });
  if (ruling.outcome == Outcome::NeedsApproval) {
    ruling = co_await courier_.await_approval(access, std::move(ruling));
    if (courier_.aborted()) co_return Result<void, Answer>();
  }
  access.read_inside = ruling.outcome == Outcome::NeedsInterception;
  if (access.read_inside) {
    tunnel_ = std::move(access);
    co_return Result<void, Answer>();
  }
  if (!ruling.allowed()) co_return std::unexpected(courier_.refuse(access, ruling));
  access.any_protocol = ruling.any_protocol;
  tunnel_ = std::move(access);
  co_return co_await courier_.reach_origin(*tunnel_, std::move(ruling), Carriage::Bytes);
}

io::Task<bool> Session::serve_connect() {
  Result<HostPort> target = connect_target_of(client_.head());
  if (!target) {
    context().recorder.count_request();
    const Courier::End end = co_await courier_.reject(target.error(), approach());
    co_return co_await end_with(end);
  }
  const Result<void, Answer> opened = co_await open_tunnel(std::move(*target));
  if (courier_.aborted()) co_return false;
  if (!opened) {
    const Courier::End end = co_await courier_.answer(opened.error());
    co_return co_await end_with(end);
  }
  const Result<> written =
      co_await io::write_all(client_.socket(), "HTTP/1.1 200 Connection Established\r\n\r\n");
  if (!written) co_return false;
  if (tunnel_->any_protocol) co_return co_await become_tunnel(*tunnel_);

  const Result<FirstBytes> first = co_await read_first_bytes();
  if (!first) co_return co_await refuse_first_bytes(tunnel_->target, first.error(), "");
  if (!*first) {
    tunnel_->read_inside = true;
    co_return true;
  }
  const Result<> named = check_server_name(**first, tunnel_->target.host);
  if (!named) co_return co_await refuse_first_bytes(tunnel_->target, named.error(), "");
  co_return co_await carry_tunnel();
}

// The host of a captured connection that may carry any protocol. Its first bytes are not waited
// for, as the server may be one that speaks first.
io::Task<std::optional<Host>> Session::host_without_first_bytes() {
  const Ipv4 address = dialled_->address.v4().value_or(Ipv4{});
  if (address == policy::kHostPortsAddress) co_return *Host::parse(policy::kHostPortsName);
  if (is_web_port(dialled_->port)) co_return std::nullopt;
  std::optional<Host> host = co_await context().resolver.name_behind(caller()->serial, address);
  // In the other modes all TCP is captured, whether or not a rule expects HTTP or TLS there.
  const bool enforcing = caller()->policy.mode == policy::Mode::Enforce;
  if (!host && !enforcing) host = Host(dialled_->address);
  if (!host) co_return host;
  const Ruling ruling = judge(caller()->policy, Access{{*host, dialled_->port}}, 0);
  const bool refused = ruling.outcome == Outcome::Blocked || ruling.outcome == Outcome::PortListed;
  if (!ruling.any_protocol && (enforcing || !refused)) host.reset();
  co_return host;
}

io::Task<bool> Session::serve_capture() {
  HostPort target{Host(dialled_->address), dialled_->port};
  const std::optional<Host> known = co_await host_without_first_bytes();
  if (courier_.aborted()) co_return false;
  if (known) {
    target.host = *known;
  } else {
    const Result<FirstBytes> first = co_await read_first_bytes();
    if (!first) co_return co_await refuse_first_bytes(target, first.error(), "");
    if (!*first) co_return true;
    if (!(*first)->server_name) {
      Error nameless{Fault::Forbidden, "TLS without SNI"};
      co_return co_await refuse_first_bytes(target, std::move(nameless), wire::kTlsAccessDenied);
    }
    target.host = *(*first)->server_name;
  }

  const Result<void, Answer> opened = co_await open_tunnel(std::move(target));
  if (courier_.aborted()) co_return false;
  // A reload during a question may have brought a rule that needs the first bytes.
  if (opened && (!known || tunnel_->any_protocol)) co_return co_await carry_tunnel();
  if (known) {
    abort();
    co_return false;
  }
  const std::string_view alert =
      opened.error().status == 403 ? wire::kTlsAccessDenied : wire::kTlsInternalError;
  co_return co_await hang_up(alert);
}

// For a tunnel whose first bytes have passed.
io::Task<bool> Session::carry_tunnel() {
  if (!tunnel_->read_inside) co_return co_await become_tunnel(*tunnel_);
  enter(Phase::Opening);
  const auto version = co_await context().tls.accept(client_, caller(), tunnel_->target);
  if (courier_.aborted()) co_return false;
  if (!version) {
    const bool has_leaf = version.error().fault == Fault::Upstream;
    context().recorder.refused(
        caller().get(), wire::Layer::Tunnel, &tunnel_->target,
        failure_code(has_leaf ? Failure::ClientHandshake : Failure::CertGen));
    const std::string_view alert = has_leaf ? std::string_view() : wire::kTlsInternalError;
    co_return co_await hang_up(alert);
  }
  if (*version == intercept::HttpVersion::Http1) {
    enter(Phase::Idle);
    co_return true;
  }
  intercept::Http2Session successor(hand_over(), *tunnel_, std::move(client_));
  co_await successor.run();
  co_return false;
}

// What it reads stays in the stream, for the origin or for the HTTP parser.
io::Task<Result<Session::FirstBytes>> Session::read_first_bytes() {
  enter(Phase::Opening);
  wire::ClientHelloReader reader;
  while (true) {
    const wire::Opening opening = wire::classify_opening(client_.unread());
    if (opening == wire::Opening::Http) co_return FirstBytes();
    if (opening == wire::Opening::Other) co_return fail(Fault::Malformed, "neither TLS nor HTTP");
    if (opening == wire::Opening::Tls) {
      Result<FirstBytes> hello = reader.read(client_.unread());
      if (!hello || *hello) co_return hello;
    }
    const Result<> arrived = co_await await_opening();
    if (late_) co_return fail(Fault::TooSlow, "the first bytes came too late");
    if (!arrived) co_return fail(arrived);
  }
}

io::Task<bool> Session::refuse_first_bytes(const HostPort& target, Error error,
                                           std::string_view alert) {
  if (error.fault == Fault::Unavailable) co_return false;
  Recorder& recorder = context().recorder;
  if (dialled_) recorder.count_request();
  recorder.count_block();
  recorder.refused(caller().get(), wire::Layer::Tunnel, &target, error.message);
  co_return co_await hang_up(alert);
}

}  // namespace outcall::edge::proxy
