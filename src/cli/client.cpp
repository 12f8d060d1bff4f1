#include "cli/client.hpp"

#include <cerrno>

#include <fcntl.h>

#include "core/text.hpp"
#include "io/http_client.hpp"
#include "wire/envelope.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kMaxErrorBody = std::size_t{1} << 20;
constexpr std::size_t kReadSize = std::size_t{64} * 1024;

// Only what is known to hold no secret is quoted.
std::string describe_item(std::string_view field, std::string_view text) {
  if (field == "cmd") return "the argument " + quote(text);
  if (field == "volumes") return "the volume " + quote(text);
  if (field == "env") return "the variable " + quote(text.substr(0, text.find('=')));
  return "the value of " + quote(field);
}

// JSON has no way to carry other bytes, and the command must not run with something else instead.
Result<> check_utf8(const wire::Json& json, std::string_view field = {}) {
  const std::string_view text = wire::text_at(json, "");
  if (valid_utf8(text) != text) {
    return fail(Fault::Invalid, "{} is not UTF-8, so it cannot be passed on unchanged",
                describe_item(field, text));
  }
  for (const wire::Json& item : wire::array_at(json, "")) {
    if (auto checked = check_utf8(item, field); !checked) return checked;
  }
  for (const auto& member : wire::object_at(json, "")) {
    if (auto checked = check_utf8(member.value(), member.key()); !checked) return checked;
  }
  return {};
}

io::ClientRequest request_for(const std::string& socket_path, std::string method,
                              std::string_view path, const wire::Json& body,
                              std::chrono::seconds timeout) {
  return {.socket_path = socket_path,
          .method = std::move(method),
          .target = fmt::format("/api/v1{}", path),
          .body = body.is_null() ? "" : wire::serialize(body),
          .timeout = timeout};
}

std::unexpected<Error> no_answer(const std::string& socket_path, const Error& error) {
  if (error.fault == Fault::Timeout) {
    return fail(Fault::Timeout, "outcalld at {} did not answer in time", socket_path);
  }
  std::string cause = error.message;
  if (::access(socket_path.c_str(), W_OK) != 0) {
    cause = errno == EACCES ? "permission denied; join the socket's group (see \"outcall doctor\")"
                            : "there is no such socket; is the daemon running?";
  }
  return fail(Fault::Unavailable, "cannot connect to outcalld at {}: {}", socket_path, cause);
}

Result<wire::Json> call(const io::ClientRequest& request) {
  const auto response = io::block_on(io::fetch(request));
  if (!response) return no_answer(request.socket_path, response.error());
  return wire::open_envelope(response->status, response->body);
}

io::Task<Result<Stream>> take_stream(io::ClientRequest request) {
  auto http = co_await io::open_stream(request);
  if (!http) co_return no_answer(request.socket_path, http.error());
  if (const unsigned status = http->head().status; status != 200) {
    const auto body = co_await http->read_whole_body(kMaxErrorBody);
    const auto data = wire::open_envelope(status, body.value_or(""));
    if (!data) co_return fail(data);
    co_return fail(Fault::Upstream, "outcalld answered with status {}", status);
  }
  Stream stream{.early = std::string(http->unread())};
  for (const io::HttpField& field : http->head().fields) {
    stream.fields[to_lower(field.name)] = field.value;
  }
  stream.socket = http->socket().release();
  ::fcntl(stream.socket.get(), F_SETFL, 0);
  co_return stream;
}

Result<pid_t, int> peer_of(const io::UniqueFd& socket) {
  ucred peer{};
  socklen_t size = sizeof(peer);
  if (::getsockopt(socket.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return std::unexpected(errno);
  }
  return peer.pid;
}

}  // namespace

std::string Stream::field(std::string_view name) const {
  const auto found = fields.find(to_lower(name));
  return found != fields.end() ? found->second : "";
}

std::string Stream::read() {
  if (!early.empty()) return std::exchange(early, {});
  std::string bytes(kReadSize, '\0');
  const ssize_t count = TEMP_FAILURE_RETRY(::read(socket.get(), bytes.data(), bytes.size()));
  bytes.resize(std::max<ssize_t>(count, 0));
  return bytes;
}

Client Client::within(std::chrono::seconds patience) const {
  Client hurried = *this;
  hurried.patience_ = patience;
  return hurried;
}

Result<wire::Json> Client::get(std::string_view path) const {
  return call(request_for(socket_path_, "GET", path, {}, patience_));
}

Result<wire::Json> Client::get(std::string_view path, std::string_view key,
                               std::string_view value) const {
  return get(fmt::format("{}?{}={}", path, key, io::url_escape(value)));
}

Result<wire::Json> Client::post(std::string_view path, const wire::Json& body,
                                std::chrono::seconds timeout) const {
  if (const auto checked = check_utf8(body); !checked) return fail(checked);
  return call(request_for(socket_path_, "POST", path, body, timeout));
}

Result<Stream> Client::open(std::string_view path, const wire::Json& body) const {
  if (const auto checked = check_utf8(body); !checked) return fail(checked);
  return io::block_on(take_stream(request_for(socket_path_, "POST", path, body, kPatience)));
}

Result<Stream> Client::follow(std::string_view path, std::optional<std::int64_t> last_id) const {
  io::ClientRequest request = request_for(socket_path_, "GET", path, {}, kPatience);
  if (last_id) request.fields.emplace_back("Last-Event-ID", std::to_string(*last_id));
  return io::block_on(take_stream(std::move(request)));
}

Result<pid_t, int> Client::daemon_pid() const {
  const auto address = io::SocketAddress::of_path(socket_path_);
  if (!address) return std::unexpected(ENAMETOOLONG);
  const io::UniqueFd fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0));
  if (::connect(fd.get(), address->get(), address->size) != 0) return std::unexpected(errno);
  return peer_of(fd);
}

Result<> Client::check_same_daemon(const Stream& stream) const {
  if (daemon_pid() == peer_of(stream.socket)) return {};
  return fail(Fault::Unavailable, "outcalld was stopped or restarted");
}

}  // namespace outcall::cli
