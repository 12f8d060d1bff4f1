#include "control/containers/images.hpp"

#include "control/containers/blueprint.hpp"
#include "control/docker/engine.hpp"

namespace outcall::control {
namespace {

constexpr auto kPullSilence = std::chrono::seconds(60);
constexpr auto kBuildSilence = std::chrono::seconds(3600);

io::Task<Result<io::HttpStream>> begin_pull(Engine& engine, wire::StreamPull request) {
  if (const auto valid = check_image_name(request.image); !valid) co_return fail(valid);
  EngineRequest call{
      .method = "POST",
      .target = "/images/create?fromImage=" + io::url_escape(with_default_tag(request.image)),
      .timeout = kPullSilence};
  if (request.registry_auth) {
    if (!is_alnum_or(*request.registry_auth, "-_=")) {
      co_return fail(Fault::Invalid, "registry_auth is not base64url");
    }
    call.fields.emplace_back("X-Registry-Auth", *request.registry_auth);
  }
  co_return co_await engine.stream(std::move(call));
}

// Reads a pull or a build to its end, copying its progress to `client` if there is one.
io::Task<Result<>> follow_progress(io::HttpStream& docker, io::Socket* client,
                                   std::chrono::seconds patience) {
  io::Deadline silence(docker.socket().get_executor(), [&] { io::close(docker.socket()); });
  for (std::string pending;;) {
    silence.set(patience);
    const auto piece = co_await docker.read_body();
    if (silence.expired()) {
      co_return fail(Fault::Upstream, "it made no progress for {} s", patience.count());
    }
    if (!piece) co_return fail(Fault::Upstream, "it broke off: {}", piece.error().message);
    if (piece->empty()) co_return Result<>();
    pending += *piece;
    const std::string lines = pending.substr(0, pending.rfind('\n') + 1);
    pending.erase(0, lines.size());
    // Docker has answered 200 by now, and reports a failure in the stream.
    for (const std::string_view line : split(lines, '\n')) {
      const wire::Json event = wire::parse_json(line).value_or(wire::Json());
      const std::string_view error = wire::text_at(event, "/errorDetail/message");
      if (!error.empty()) co_return fail(Fault::Upstream, "Docker: {}", error);
    }
    if (client == nullptr) continue;
    const auto written = co_await io::write_all(*client, lines);
    if (!written) co_return written;
  }
}

io::Task<> report_outcome(io::Socket& client, Result<> outcome) {
  boost::json::object last;
  if (outcome) {
    last["done"] = true;
  } else {
    last["error"] = outcome.error().message;
  }
  const std::string line = wire::serialize(last) + '\n';
  co_await io::write_all(client, line);
}

io::Task<> report_pull(std::shared_ptr<io::HttpStream> docker, io::HttpStream& http) {
  auto pulled = co_await follow_progress(*docker, &http.socket(), kPullSilence);
  co_await report_outcome(http.socket(), std::move(pulled));
}

struct RunningBuild {
  io::Socket client;
  std::optional<io::HttpStream> docker;
};

// Docker stops a build when its connection closes.
io::Task<> end_build_on_hangup(std::shared_ptr<RunningBuild> build) {
  co_await build->client.wait(io::Readiness::Readable);
  io::close(build->docker->socket());
}

io::Task<Result<std::string>> read_context(io::Socket& client, std::string early,
                                           std::size_t size) {
  io::Deadline patience(client.get_executor(), [&] { io::close(client); });
  patience.set(kPullSilence);
  std::size_t filled = early.size();
  std::string archive = std::move(early);
  archive.resize(size);
  while (filled < size) {
    const auto count = co_await io::read_some(client, std::span(archive).subspan(filled));
    if (!count || *count == 0) co_return fail(Fault::Invalid, "the build context was cut short");
    filled += *count;
  }
  co_return archive;
}

io::Task<Result<>> run_build(Engine& engine, const wire::StreamBuild& request,
                             std::shared_ptr<RunningBuild> build, std::string early) {
  auto archive = co_await read_context(build->client, std::move(early), request.context_bytes);
  if (!archive) co_return fail(archive);
  EngineRequest call{
      .method = "POST",
      .target = fmt::format("/build?forcerm=1&t={}&buildargs={}", io::url_escape(request.image),
                            io::url_escape(wire::serialize(wire::to_json(request.build_args)))),
      .timeout = kPullSilence,
      .archive = std::move(*archive)};
  auto docker = co_await engine.stream(std::move(call));
  if (!docker) co_return fail(docker);
  build->docker.emplace(std::move(*docker));
  io::spawn(build->client.get_executor(), end_build_on_hangup(build));
  co_return co_await follow_progress(*build->docker, &build->client, kBuildSilence);
}

io::Task<> report_build(Engine& engine, wire::StreamBuild request, io::HttpStream& http) {
  const auto build = std::make_shared<RunningBuild>(RunningBuild{std::move(http.socket())});
  auto built = co_await run_build(engine, request, build, std::string(http.unread()));
  co_await report_outcome(build->client, std::move(built));
  io::close(build->client);
}

}  // namespace

std::string with_default_tag(std::string_view image) {
  // A colon before the last slash belongs to the registry's port.
  const bool tagged = image.find(':', image.rfind('/') + 1) != std::string_view::npos;
  return fmt::format("{}{}", image, tagged ? "" : ":latest");
}

io::Task<Result<wire::Json>> inspect_image(Engine& engine, std::string image) {
  if (const auto valid = check_image_name(image); !valid) co_return fail(valid);
  const auto details = co_await engine.get(fmt::format("/images/{}/json", with_default_tag(image)));
  if (!details) co_return fail(details);
  boost::json::object found;
  found["image"] = image;
  found["id"] = wire::text_at(*details, "/Id");
  co_return wire::Json(std::move(found));
}

io::Task<Result<wire::Json>> pull_image(Engine& engine, wire::PullImage request) {
  const auto present = co_await inspect_image(engine, request.image);
  if (!present && present.error().fault != Fault::NotFound) co_return fail(present);
  if (!present) {
    const wire::StreamPull anonymous{request.image};
    auto docker = co_await begin_pull(engine, anonymous);
    if (!docker) co_return fail(docker);
    const auto pulled = co_await follow_progress(*docker, nullptr, kPullSilence);
    if (!pulled) co_return fail(pulled);
  }
  boost::json::object outcome;
  outcome["image"] = request.image;
  outcome["pulled"] = !present;
  co_return wire::Json(std::move(outcome));
}

io::Task<Result<io::ApiResponse>> stream_pull(Engine& engine, wire::StreamPull request) {
  auto opened = co_await begin_pull(engine, std::move(request));
  if (!opened) co_return fail(opened);
  const auto docker = std::make_shared<io::HttpStream>(std::move(*opened));
  io::ApiResponse response;
  response.take_over = [docker](io::HttpStream& http) { return report_pull(docker, http); };
  co_return response;
}

io::Task<Result<io::ApiResponse>> stream_build(Engine& engine, wire::StreamBuild request) {
  if (const auto valid = check_image_name(request.image); !valid) co_return fail(valid);
  if (!request.image.starts_with(wire::kBuiltImagePrefix)) {
    co_return fail(Fault::Invalid, "the name of an image to build must begin {}",
                   quote(wire::kBuiltImagePrefix));
  }
  if (request.context_bytes == 0 || request.context_bytes > wire::kMaxBuildContext) {
    co_return fail(Fault::Invalid, "context_bytes must be from 1 to {}", wire::kMaxBuildContext);
  }
  io::ApiResponse response;
  response.take_over = [&engine, request](io::HttpStream& http) {
    return report_build(engine, request, http);
  };
  co_return response;
}

}  // namespace outcall::control
