#include "control/docker/engine.hpp"

#include "core/text.hpp"

namespace outcall::control {
namespace {

// Minor versions of API 1: the oldest that has all we use, and the newest that we have read.
constexpr int kOldestApi = 41;
constexpr int kNewestApi = 52;
constexpr std::size_t kMaxErrorBody = 65536;

std::unexpected<Error> engine_unreachable(const std::string& socket_path, const Error& cause) {
  return fail(Fault::Unavailable, "cannot reach Docker at {}: {}", socket_path, cause.message);
}

std::unexpected<Error> engine_refusal(unsigned status, std::string_view body) {
  const auto json = wire::parse_json(body);
  const Fault fault = status == 400   ? Fault::Invalid
                      : status == 404 ? Fault::NotFound
                      : status == 409 ? Fault::Conflict
                                      : Fault::Upstream;
  return fail(fault, "Docker: {}", json ? wire::text_at(*json, "/message") : trim(body));
}

std::optional<int> api_minor(std::string_view version) {
  return version.starts_with("1.") ? parse_number<int>(version.substr(2)) : std::nullopt;
}

}  // namespace

Result<std::string> choose_api_version(const wire::Json& version) {
  const std::string_view offered = wire::text_at(version, "/ApiVersion");
  const auto newest = api_minor(offered);
  if (!newest || *newest < kOldestApi) {
    return fail(Fault::Unavailable, "Docker offers API {}, and Outcall needs 1.{} or later",
                quote(offered), kOldestApi);
  }
  const int oldest = api_minor(wire::text_at(version, "/MinAPIVersion")).value_or(0);
  return fmt::format("/v1.{}", std::max(oldest, std::min(*newest, kNewestApi)));
}

io::Task<Result<io::ClientRequest>> Engine::prepare(EngineRequest request) {
  io::ClientRequest prepared{
      .socket_path = socket_path_, .target = "/version", .timeout = request.timeout};
  if (version_.empty()) {
    const auto answer = co_await io::fetch(prepared);
    if (!answer) co_return engine_unreachable(socket_path_, answer.error());
    const auto chosen = choose_api_version(wire::parse_json(answer->body).value_or(wire::Json()));
    if (!chosen) co_return fail(chosen);
    version_ = *chosen;
  }
  prepared.method = std::move(request.method);
  prepared.target = version_ + request.target;
  prepared.fields = std::move(request.fields);
  if (!request.body.is_null()) prepared.body = wire::serialize(request.body);
  if (!request.archive.empty()) {
    prepared.body = std::move(request.archive);
    prepared.body_type = "application/x-tar";
  }
  co_return prepared;
}

io::Task<Result<wire::Json>> Engine::request(EngineRequest request) {
  auto prepared = co_await prepare(std::move(request));
  if (!prepared) co_return fail(prepared);
  const auto answer = co_await io::fetch(std::move(*prepared));
  if (!answer) co_return engine_unreachable(socket_path_, answer.error());
  if (answer->status >= 300 && answer->status != 304) {
    co_return engine_refusal(answer->status, answer->body);
  }
  if (answer->body.empty()) co_return wire::Json();
  auto json = wire::parse_json(answer->body);
  if (!json) co_return fail(Fault::Upstream, "Docker's answer is {}", json.error().message);
  co_return json;
}

io::Task<Result<wire::Json>> Engine::get(std::string target) {
  return request({.target = std::move(target)});
}

io::Task<Result<wire::Json>> Engine::post(std::string target, wire::Json body) {
  return request({.method = "POST", .target = std::move(target), .body = std::move(body)});
}

io::Task<Result<io::HttpStream>> Engine::stream(EngineRequest request) {
  auto prepared = co_await prepare(std::move(request));
  if (!prepared) co_return fail(prepared);
  auto opened = co_await io::open_stream(std::move(*prepared));
  if (!opened) co_return engine_unreachable(socket_path_, opened.error());
  if (const unsigned status = opened->head().status; status >= 300) {
    const auto body = co_await opened->read_whole_body(kMaxErrorBody);
    co_return engine_refusal(status, body.value_or(""));
  }
  co_return std::move(opened);
}

}  // namespace outcall::control
