#include "edge/dns/upstream.hpp"

#include <string>

#include <boost/asio/generic/datagram_protocol.hpp>
#include <sys/random.h>

#include "edge/dns/stream.hpp"
#include "io/await.hpp"
#include "io/socket.hpp"
#include "wire/dns_query.hpp"

namespace outcall::edge::dns {
namespace {

constexpr auto kUpstreamTime = std::chrono::seconds(2);

struct Exchange {
  io::Executor executor;
  io::SocketAddress server;
  const wire::DnsQuestion& question;
  std::uint16_t id = 0;
  std::string query;
};

struct UpstreamReply {
  wire::DnsResponseHead head;
  std::string message;
};

std::unexpected<Error> upstream_silent() {
  return fail(Fault::Timeout, "it did not answer in time");
}

// Each exchange has a socket of its own, for which the kernel picks a random port. Connecting it
// shuts out every other sender, and reports a closed port at once.
io::Task<Result<UpstreamReply>> exchange_datagrams(const Exchange& exchange) {
  using Datagrams = io::asio::generic::datagram_protocol;
  const Datagrams::endpoint server(exchange.server.get(), exchange.server.size);
  Datagrams::socket socket(exchange.executor);
  io::ErrorCode error;
  socket.open(server.protocol(), error);
  if (!error) socket.connect(server, error);
  if (!error) socket.send(io::asio::buffer(exchange.query), MSG_DONTWAIT, error);

  io::Deadline deadline(exchange.executor, [&socket] {
    io::ErrorCode ignored;
    socket.close(ignored);
  });
  deadline.set(kUpstreamTime);
  std::string message(wire::kMaxDnsDatagram, '\0');
  const auto buffer = io::asio::buffer(message);
  while (!error) {
    const std::size_t size = co_await socket.async_receive(buffer, io::into(error));
    auto head = wire::match_dns_response({message.data(), size}, exchange.question, exchange.id);
    // Anything else is stray or forged, and must not cost the real reply its chance.
    if (!head) continue;
    head->truncated = head->truncated || size == message.size();
    message.resize(size);
    co_return UpstreamReply{*head, std::move(message)};
  }
  if (deadline.expired()) co_return upstream_silent();
  co_return fail(Fault::Upstream, "{}", error.message());
}

io::Task<Result<UpstreamReply>> exchange_over_stream(const Exchange& exchange) {
  const auto give_up = io::Clock::now() + kUpstreamTime;
  Result<io::Socket> socket = co_await io::connect(exchange.server, kUpstreamTime);
  if (!socket) co_return fail(socket);
  io::Deadline deadline(exchange.executor, [&socket] { io::close(*socket); });
  deadline.set(give_up - io::Clock::now());

  const std::string frame = wire::dns_frame(exchange.query);
  const Result<> sent = co_await io::write_all(*socket, frame);
  if (!sent) co_return fail(sent);
  std::string unread;
  Result<std::string> message = co_await read_message(*socket, unread, wire::kMaxDnsMessage);
  if (!message && deadline.expired()) co_return upstream_silent();
  if (!message) co_return fail(message);
  const auto head = wire::match_dns_response(*message, exchange.question, exchange.id);
  if (!head) co_return fail(Fault::Upstream, "it answered another question");
  co_return UpstreamReply{*head, std::move(*message)};
}

io::Task<Result<UpstreamReply>> ask_upstream(const io::Executor& executor, const Endpoint& upstream,
                                             const wire::DnsQuestion& question, bool edns) {
  Exchange exchange{executor, io::SocketAddress::of(upstream), question};
  if (getrandom(&exchange.id, sizeof(exchange.id), 0) < 0) co_return fail_errno("getrandom");
  exchange.query = wire::write_dns_query(question, exchange.id, edns);
  Result<UpstreamReply> reply = co_await exchange_datagrams(exchange);
  if (reply && reply->head.truncated) reply = co_await exchange_over_stream(exchange);
  co_return reply;
}

}  // namespace

io::Task<Result<wire::DnsAnswer>> ask_upstreams(io::Executor executor,
                                                std::vector<Endpoint> upstreams,
                                                wire::DnsQuestion question) {
  Error last{Fault::Upstream, "no upstream resolver is set"};
  for (const Endpoint& upstream : upstreams) {
    Result<UpstreamReply> reply = co_await ask_upstream(executor, upstream, question, true);
    // RFC 6891, 7: this is how a server says that it does not speak EDNS.
    if (reply && reply->head.rcode == wire::Rcode::FormErr) {
      reply = co_await ask_upstream(executor, upstream, question, false);
    }
    Result<wire::DnsAnswer> answer = reply.and_then([&question](const UpstreamReply& got) {
      return wire::parse_dns_answer(got.message, question);
    });
    if (answer) co_return answer;
    last.fault = answer.error().fault == Fault::Timeout ? Fault::Timeout : Fault::Upstream;
    last.message = fmt::format("resolver {} failed: {}", upstream.text(), answer.error().message);
  }
  co_return std::unexpected(std::move(last));
}

}  // namespace outcall::edge::dns
