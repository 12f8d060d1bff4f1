#include "io/channel.hpp"

#include <map>
#include <unordered_map>

#include "io/frame_socket.hpp"
#include "wire/channel_message.hpp"

namespace outcall::io {

struct Channel::State {
  struct Pending {
    explicit Pending(const Executor& loop) : answered(loop) {}
    Signal answered;
    std::optional<Result<wire::Json>> reply;
  };

  void send(std::string_view name, std::int64_t id, Result<wire::Json> body, Fds fds) const {
    frames->send(
        {wire::write_channel_message({std::string(name), id, std::move(body)}), std::move(fds)});
  }

  static Task<> answer(std::shared_ptr<State> self, std::int64_t id, JsonTask handling) {
    auto reply = co_await std::move(handling);
    if (id != 0) self->send({}, id, std::move(reply), {});
  }

  static JsonTask await_reply(std::shared_ptr<Pending> waiting) {
    while (!waiting->reply) co_await waiting->answered.wait();
    co_return std::move(*waiting->reply);
  }

  static Result<> dispatch(const std::shared_ptr<State>& self, FrameSocket::Frame frame) {
    auto message = wire::parse_channel_message(frame.bytes);
    if (!message) return fail(message);
    auto& [name, id, body] = *message;
    if (!name.empty()) {
      const auto handler = self->handlers.find(name);
      if (handler == self->handlers.end())
        return fail(Fault::Malformed, "unknown call {}", quote(name));
      spawn(self->executor, answer(self, id, handler->second(*body, std::move(frame.fds))));
      return {};
    }
    const auto entry = self->pending.extract(id);
    if (!entry) return fail(Fault::Malformed, "an answer to no call");
    Pending& waiting = *entry.mapped();
    waiting.reply.emplace(std::move(body));
    waiting.answered.notify_all();
    return {};
  }

  void close() {
    frames->close();
    for (const auto& [id, waiting] : std::exchange(pending, {})) {
      waiting->reply = fail(Fault::Unavailable, "the channel closed");
      waiting->answered.notify_all();
    }
  }

  Executor executor;
  std::shared_ptr<FrameSocket> frames;
  std::map<std::string_view, std::function<JsonTask(const wire::Json&, Fds)>> handlers;
  std::unordered_map<std::int64_t, std::shared_ptr<Pending>> pending;
  std::int64_t last_id = 0;
};

Channel::Channel(const Executor& executor, UniqueFd socket, std::size_t max_incoming)
    : state_(std::make_shared<State>()) {
  state_->executor = executor;
  // A socket that cannot be adopted makes a channel that is closed from the start.
  state_->frames = std::make_shared<FrameSocket>(
      adopt(executor, std::move(socket)).value_or(Socket(executor)), max_incoming);
}

Channel::~Channel() {
  close();
}

void Channel::close() {
  state_->close();
}

std::size_t Channel::backlog() const {
  return state_->frames->backlog();
}

Task<Error> Channel::run() {
  const std::shared_ptr<State> state = state_;
  Result<> going;
  while (going) {
    auto frame = co_await state->frames->receive();
    going = frame ? State::dispatch(state, std::move(*frame)) : fail(frame);
  }
  state->close();
  co_return going.error();
}

void Channel::on_json(std::string_view name,
                      std::function<JsonTask(const wire::Json&, Fds)> handler) {
  state_->handlers[name] = std::move(handler);
}

Channel::JsonTask Channel::call_json(std::string_view name, wire::Json body, Fds fds) {
  const std::int64_t id = ++state_->last_id;
  state_->send(name, id, Result<wire::Json>(std::in_place, std::move(body)), std::move(fds));
  if (!state_->frames->is_open()) return refuse({Fault::Unavailable, "the channel closed"});
  return State::await_reply(state_->pending[id] =
                                std::make_shared<State::Pending>(state_->executor));
}

void Channel::notify_json(std::string_view name, wire::Json body) {
  state_->send(name, 0, Result<wire::Json>(std::in_place, std::move(body)), {});
}

Channel::JsonTask Channel::refuse(Error error) {
  co_return std::unexpected(std::move(error));
}

}  // namespace outcall::io
