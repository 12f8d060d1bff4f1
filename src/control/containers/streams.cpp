#include "control/containers/streams.hpp"

#include <vector>

#include "control/containers/processes.hpp"
#include "control/docker/engine.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kInputChunk = std::size_t{64} * 1024;
constexpr std::size_t kMaxExecFailure = 8192;
constexpr std::size_t kDockerFrameHeader = 8;

// A client joined to one of Docker's streams. Unlike a relay, it lets input fail while output goes
// on: a process may exit with its input unread and its last words still on their way.
struct Plumbing {
  io::HttpStream docker;
  std::optional<io::Socket> client;

  void close() {
    io::close(docker.socket());
    io::close(*client);
  }
};

io::Task<> plumb_input(std::shared_ptr<Plumbing> plumbing, std::string early) {
  io::Socket& docker = plumbing->docker.socket();
  std::vector<char> buffer(kInputChunk);
  for (std::string_view bytes = early;;) {
    const auto written = co_await io::write_all(docker, bytes);
    if (!written) co_return;
    const auto size = co_await io::read_some(*plumbing->client, buffer);
    if (!size || *size == 0) break;
    bytes = {buffer.data(), *size};
  }
  ::shutdown(docker.native_handle(), SHUT_WR);
}

// A quiet container would otherwise hold the stream of a client that has gone.
io::Task<> close_on_hangup(std::shared_ptr<Plumbing> plumbing) {
  co_await plumbing->client->wait(io::Readiness::Broken);
  plumbing->close();
}

io::Task<> plumb(std::shared_ptr<Plumbing> plumbing, bool with_input, io::HttpStream& http) {
  io::Socket& client = plumbing->client.emplace(std::move(http.socket()));
  if (with_input)
    io::spawn(client.get_executor(), plumb_input(plumbing, std::string(http.unread())));
  io::spawn(client.get_executor(), close_on_hangup(plumbing));
  for (Result<> written; written;) {
    const auto piece = co_await plumbing->docker.read_body();
    if (!piece || piece->empty()) break;
    written = co_await io::write_all(client, *piece);
  }
  plumbing->close();
}

struct StreamKind {
  bool terminal = false;
  bool input = false;
};

io::ApiResponse stream_response(const ManagedContainer& container, io::HttpStream docker,
                                StreamKind kind) {
  io::ApiResponse response;
  response.fields.emplace_back(wire::kContainerIdField, container.id);
  response.fields.emplace_back(wire::kContainerNameField, container.name);
  response.fields.emplace_back(wire::kTerminalField, kind.terminal ? "true" : "false");
  response.fields.emplace_back(wire::kInputField, kind.input ? "true" : "false");
  const auto plumbing = std::make_shared<Plumbing>(Plumbing{std::move(docker)});
  response.take_over = [plumbing, kind](io::HttpStream& http) {
    return plumb(plumbing, kind.input, http);
  };
  return response;
}

io::Task<Result<io::ApiResponse>> hand_over(Engine& engine, const ManagedContainer& container,
                                            EngineRequest call, StreamKind kind) {
  auto docker = co_await engine.stream(std::move(call));
  if (!docker) co_return fail(docker);
  co_return stream_response(container, std::move(*docker), kind);
}

// Docker answers 200 before it tries, and then writes the runtime's error as the command's output.
std::unexpected<Error> exec_failure(const std::string& program, std::string_view output,
                                    StreamKind kind) {
  if (!kind.terminal) output.remove_prefix(std::min(kDockerFrameHeader, output.size()));
  for (const std::string_view sign : {"executable file not found", "no such file or directory"}) {
    if (!output.contains(sign)) continue;
    return fail(Fault::Invalid, "{} in the container: {}", wire::kNoSuchProgram, quote(program));
  }
  return fail(Fault::Invalid, "{} {}: {}", wire::kCannotExecute, quote(program), trim(output));
}

// Nobody can join an exec again, so one that has lost its stream is ended.
io::Task<> carry_exec(io::Task<> stream, io::Task<> hang_up) {
  co_await std::move(stream);
  co_await std::move(hang_up);
}

io::Task<> hold_session(Containers& containers, std::string id, io::HttpStream& http) {
  if (http.unread().empty()) co_await http.fill();
  // A socket closed at this end means that the daemon is stopping, which containers outlive.
  if (http.unread().empty() && http.socket().is_open()) co_await containers.discard(id);
}

std::unexpected<Error> not_running(const ManagedContainer& container) {
  return fail(Fault::Conflict, "the container {} is not running", container.name);
}

}  // namespace

io::Task<Result<io::ApiResponse>> open_session(Containers& containers,
                                               wire::CreateContainer request) {
  const auto created = co_await containers.create(std::move(request));
  if (!created) co_return fail(created);
  const std::string id(wire::text_at(*created, "/container_id"));
  io::ApiResponse response;
  response.fields.emplace_back(wire::kContainerIdField, id);
  response.fields.emplace_back(wire::kContainerNameField, wire::text_at(*created, "/name"));
  response.take_over = [&containers, id](io::HttpStream& http) {
    return hold_session(containers, id, http);
  };
  co_return response;
}

io::Task<Result<io::ApiResponse>> attach_container(Containers& containers,
                                                   wire::NamedContainer request) {
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  const wire::Json& inspection = container->inspection;
  if (!container->running && wire::text_at(inspection, "/State/Status") != "created") {
    co_return not_running(*container);
  }
  const StreamKind kind{wire::flag_at(inspection, "/Config/Tty"),
                        wire::flag_at(inspection, "/Config/OpenStdin")};
  EngineRequest call{.method = "POST",
                     .target = container->path(fmt::format(
                         "/attach?stream=true&stdout=true&stderr=true&stdin={}", kind.input))};
  co_return co_await hand_over(containers.engine(), *container, std::move(call), kind);
}

io::Task<Result<io::ApiResponse>> stream_logs(Containers& containers, wire::ReadLogs request) {
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  const StreamKind kind{wire::flag_at(container->inspection, "/Config/Tty"), false};
  EngineRequest call{.target =
                         container->path(fmt::format("/logs?stdout=true&stderr=true&follow={}",
                                                     request.follow.value_or(false)))};
  co_return co_await hand_over(containers.engine(), *container, std::move(call), kind);
}

io::Task<Result<io::ApiResponse>> exec_in_container(Containers& containers,
                                                    wire::ExecCommand request) {
  if (request.cmd.empty()) co_return fail(Fault::Invalid, "cmd is empty");
  if (request.env) {
    if (const auto valid = check_variables(*request.env); !valid) co_return fail(valid);
  }
  const auto container = co_await containers.find(request.name);
  if (!container) co_return fail(container);
  if (!container->running) co_return not_running(*container);

  const StreamKind kind{request.tty.value_or(false), true};
  boost::json::object options;
  options["Tty"] = kind.terminal;
  if (const auto& size = request.terminal_size; size && kind.terminal) {
    options["ConsoleSize"] = wire::to_json(std::vector<int>({size->rows, size->columns}));
  }
  EngineRequest start{.method = "POST", .body = options};
  options["AttachStdin"] = true;
  options["AttachStdout"] = true;
  options["AttachStderr"] = true;
  options["Cmd"] = wire::to_json(request.cmd);
  options["Env"] = wire::to_json(request.env);
  const auto exec = co_await containers.engine().post(container->path("/exec"), options);
  if (!exec) co_return fail(exec);

  Engine& engine = containers.engine();
  const std::string exec_id(wire::text_at(*exec, "/Id"));
  start.target = fmt::format("/exec/{}/start", exec_id);
  auto docker = co_await engine.stream(std::move(start));
  if (!docker) co_return fail(docker);
  const auto started = co_await exec_has_started(engine, *container, exec_id);
  if (!started) co_return fail(started);
  if (!*started) {
    const auto output = co_await docker->read_whole_body(kMaxExecFailure);
    co_return exec_failure(request.cmd.front(), output.value_or(""), kind);
  }

  io::ApiResponse response = stream_response(*container, std::move(*docker), kind);
  response.fields.emplace_back(wire::kExecIdField, exec_id);
  response.take_over = [&engine, carry = std::move(response.take_over), owner = *container,
                        exec_id](io::HttpStream& http) {
    return carry_exec(carry(http), hang_up_exec(engine, owner, exec_id));
  };
  co_return response;
}

}  // namespace outcall::control
