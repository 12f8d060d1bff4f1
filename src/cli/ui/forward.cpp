#include "cli/ui/forward.hpp"

#include <memory>

#include "io/http_client.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kMaxForwardedBody = std::size_t{256} << 20;

io::ClientRequest rewrite_request(std::string socket_path, const io::ApiRequest& request) {
  io::ClientRequest out{
      .socket_path = std::move(socket_path), .method = request.method, .target = request.path};
  char separator = '?';
  for (const auto& [key, value] : request.query) {
    out.target += fmt::format("{}{}={}", std::exchange(separator, '&'), io::url_escape(key),
                              io::url_escape(value));
  }
  // A GET goes out with no length, so its body would be read as a second, unchecked request.
  if (request.method == "POST") out.body = request.body;
  if (const auto last = io::find_field(request.fields, "Last-Event-ID")) {
    out.fields.emplace_back("Last-Event-ID", *last);
  }
  return out;
}

io::ApiResponse daemon_unreachable(const Error& cause) {
  return io::ApiResponse::failure({Fault::Upstream, "cannot reach outcalld: " + cause.message});
}

io::Task<> pass_on_body(std::shared_ptr<io::HttpStream> daemon, io::Socket& browser) {
  // The browser has nothing more to send, so input means that it has gone.
  browser.when(io::Readiness::Readable, [daemon](bool) { io::close(daemon->socket()); });
  for (;;) {
    const auto piece = co_await daemon->read_body();
    if (!piece || piece->empty()) co_return;
    const auto written = co_await io::write_all(browser, *piece);
    if (!written) co_return;
  }
}

}  // namespace

io::Task<io::ApiResponse> forward_to_daemon(std::string socket_path, const io::ApiRequest& request,
                                            bool endless) {
  const io::ClientRequest call = rewrite_request(std::move(socket_path), request);
  auto opened = co_await io::open_stream(call);
  if (!opened) co_return daemon_unreachable(opened.error());
  const auto daemon = std::make_shared<io::HttpStream>(std::move(*opened));

  io::ApiResponse response{.status = daemon->head().status};
  if (const auto type = io::find_field(daemon->head().fields, "Content-Type")) {
    response.fields.emplace_back("Content-Type", *type);
  }
  if (endless && response.status == 200) {
    response.take_over = [daemon](io::HttpStream& browser) {
      return pass_on_body(daemon, browser.socket());
    };
    co_return response;
  }
  io::Deadline deadline(daemon->socket().get_executor(), [&] { io::close(daemon->socket()); });
  deadline.set(call.timeout);
  auto body = co_await daemon->read_whole_body(kMaxForwardedBody);
  if (!body) co_return daemon_unreachable(body.error());
  response.body = std::move(*body);
  co_return response;
}

}  // namespace outcall::cli
