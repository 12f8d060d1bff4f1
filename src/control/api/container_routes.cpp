#include "control/api/services.hpp"
#include "control/containers/containers.hpp"
#include "control/containers/images.hpp"
#include "control/containers/processes.hpp"
#include "control/containers/streams.hpp"
#include "control/doctor/doctor.hpp"

namespace outcall::control {
namespace {

std::string container_route(std::string_view verb) {
  return fmt::format("/api/v1/container/{}", verb);
}

template <class Target, class Body>
using StreamOpener = io::Task<Result<io::ApiResponse>> (*)(Target&, Body);

template <class Target, class Body>
io::Task<io::ApiResponse> answer_with_stream(Target& target, StreamOpener<Target, Body> open,
                                             const io::ApiRequest& request) {
  auto body = wire::parse_body<Body>(request.body);
  if (!body) co_return io::ApiResponse::failure(body.error());
  auto response = co_await open(target, std::move(*body));
  if (!response) co_return io::ApiResponse::failure(response.error());
  co_return std::move(*response);
}

template <class Target, class Body>
void add_stream_route(io::Router& router, std::string_view verb, Target& target,
                      StreamOpener<Target, Body> open) {
  router.add("POST", container_route(verb), [&target, open](const io::ApiRequest& request) {
    return answer_with_stream(target, open, request);
  });
}

template <class Target, class Body, class Answer>
void add_call_route(io::Router& router, std::string_view verb, Target& target,
                    Answer (*call)(Target&, Body)) {
  router.post<Body>(container_route(verb),
                    [&target, call](Body body) { return call(target, std::move(body)); });
}

template <class Body, class Answer>
void add_call_route(io::Router& router, std::string_view verb, Containers& containers,
                    Answer (Containers::*call)(Body)) {
  router.post<Body>(container_route(verb),
                    [&containers, call](Body body) { return (containers.*call)(std::move(body)); });
}

io::Task<Result<wire::Json>> list_containers(Containers& containers,
                                             const io::ApiRequest& request) {
  const auto in_detail = request.flag("detail");
  if (!in_detail) co_return fail(in_detail);
  co_return co_await containers.list(*in_detail);
}

io::Task<Result<wire::Json>> inspect_named(Containers& containers, const io::ApiRequest& request) {
  const auto name = request.query.find("name");
  if (name == request.query.end()) co_return fail(Fault::Invalid, "the query needs a name");
  co_return co_await containers.inspect(name->second);
}

}  // namespace

void add_container_routes(io::Router& router, const Services& services) {
  // These routes own it, so it lives as long as the router.
  const auto containers = std::make_shared<Containers>(services);
  router.route("GET", "/api/v1/containers", [containers](const io::ApiRequest& request) {
    return list_containers(*containers, request);
  });
  router.route("GET", "/api/v1/container", [containers](const io::ApiRequest& request) {
    return inspect_named(*containers, request);
  });
  router.route("GET", "/api/v1/image", [&engine = services.engine](const io::ApiRequest& request) {
    return inspect_image(engine, request.parameter("name").value_or(""));
  });

  router.route("GET", "/api/v1/container/confinement", [containers](const io::ApiRequest& request) {
    return containers->confinement(std::string(request.parameter("network").value_or("")));
  });
  router.post<wire::Examine>(
      "/api/v1/doctor", [doctor = std::make_shared<Doctor>(services, *containers)](
                            wire::Examine request) { return doctor->examine(std::move(request)); });

  add_call_route(router, "create", *containers, &Containers::create);
  add_call_route(router, "start", *containers, &Containers::start);
  add_call_route(router, "stop", *containers, &Containers::stop);
  add_call_route(router, "remove", *containers, &Containers::remove);
  add_call_route(router, "wait", *containers, wait_for_process);
  add_call_route(router, "signal", *containers, signal_process);
  add_call_route(router, "resize", *containers, resize_process);
  add_call_route(router, "pull", services.engine, pull_image);

  add_stream_route(router, "session", *containers, open_session);
  add_stream_route(router, "attach", *containers, attach_container);
  add_stream_route(router, "logs", *containers, stream_logs);
  add_stream_route(router, "exec", *containers, exec_in_container);
  add_stream_route(router, "pull/stream", services.engine, stream_pull);
  add_stream_route(router, "build/stream", services.engine, stream_build);
}

}  // namespace outcall::control
