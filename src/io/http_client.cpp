#include "io/http_client.hpp"

#include <boost/url/encode.hpp>
#include <boost/url/rfc/unreserved_chars.hpp>

namespace outcall::io {
namespace {

constexpr std::size_t kMaxResponse = std::size_t{256} << 20;

std::string render_request(const ClientRequest& request) {
  std::string text =
      fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n", request.method, request.target);
  for (const auto& [name, value] : request.fields) text += fmt::format("{}: {}\r\n", name, value);
  if (!request.body.empty()) text += fmt::format("Content-Type: {}\r\n", request.body_type);
  if (request.method != "GET") text += fmt::format("Content-Length: {}\r\n", request.body.size());
  return text + "\r\n" + request.body;
}

std::unexpected<Error> no_answer(const Error& cause, const Deadline& deadline) {
  if (deadline.expired()) return fail(Fault::Timeout, "timed out");
  return fail(cause.fault == Fault::Unavailable ? cause.fault : Fault::Upstream, "{}",
              cause.message);
}

}  // namespace

Task<Result<HttpStream>> open_stream(ClientRequest request) {
  const auto give_up = Clock::now() + request.timeout;
  const auto address = SocketAddress::of_path(request.socket_path);
  if (!address) co_return fail(address);
  auto socket = co_await connect(*address, request.timeout);
  if (!socket) co_return fail(socket);
  HttpStream stream(std::move(*socket), HttpParser::Kind::Response);
  Deadline deadline(stream.socket().get_executor(), [&] { close(stream.socket()); });
  deadline.set(give_up - Clock::now());
  // A server may answer and close before it has read the whole request, so the read decides.
  const std::string text = render_request(request);
  co_await write_all(stream.socket(), text);
  const auto head = co_await stream.read_head(request.method == "HEAD");
  if (!head) co_return no_answer(head.error(), deadline);
  co_return std::move(stream);
}

Task<Result<ClientResponse>> fetch(ClientRequest request) {
  const auto give_up = Clock::now() + request.timeout;
  auto stream = co_await open_stream(std::move(request));
  if (!stream) co_return fail(stream);
  Deadline deadline(stream->socket().get_executor(), [&] { close(stream->socket()); });
  deadline.set(give_up - Clock::now());
  auto body = co_await stream->read_whole_body(kMaxResponse);
  if (!body) co_return no_answer(body.error(), deadline);
  co_return ClientResponse{stream->head().status, std::move(*body)};
}

std::string url_escape(std::string_view text) {
  return boost::urls::encode(text, boost::urls::unreserved_chars);
}

}  // namespace outcall::io
