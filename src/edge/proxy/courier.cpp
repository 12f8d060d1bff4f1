#include "edge/proxy/courier.hpp"

namespace outcall::edge::proxy {
namespace {

// Enough for one stale connection, and for an HTTP/2 origin that then turns the request down.
constexpr int kMaxAttempts = 3;

Carriage carriage_for(const Destination& destination, const io::HttpHead& head, bool websocket) {
  if (destination.secure && websocket) return Carriage::TlsHttp1Only;
  if (destination.secure) return head.version < 20 ? Carriage::TlsHttp1 : Carriage::TlsHttp2;
  // A parent would drop an upgrade, and would echo our credentials in its answer to a TRACE.
  return websocket || io::equals_ignoring_case(head.method, "TRACE") ? Carriage::Bytes
                                                                     : Carriage::Requests;
}

}  // namespace

Courier::Courier(Flow& flow, Leg& client)
    : flow_(flow), client_(client), exchange_(flow.context().loop.executor(), client) {}

void Courier::finish() {
  request_.reset();
  transfer_ = {};
  exchange_.trim();
}

void Courier::abort() {
  aborted_ = true;
  client_.reset();
  if (origin_) origin_->leg->reset();
}

io::Task<Courier::End> Courier::answer(Answer answer) {
  if (aborted_) co_return End::Lost;
  client_.put_answer(answer);
  const Result<> sent = co_await client_.send();
  co_return sent ? End::Answered : End::Lost;
}

Answer Courier::refuse(const Access& access, const Ruling& ruling) {
  context().recorder.ruled(*flow_.caller(), access, ruling);
  return explain_refusal(*flow_.caller(), access.target, ruling, context().loop.snapshot().local);
}

Answer Courier::report_failure(Failure failure, const HostPort& target, std::string_view cause) {
  context().recorder.refused(flow_.caller().get(), wire::Layer::Http, &target,
                             failure_code(failure));
  return interception_failure(failure, cause);
}

io::Task<Courier::End> Courier::reject(Error error, Approach approach) {
  if (error.fault == Fault::Unavailable || aborted_) co_return End::Lost;
  Recorder& recorder = context().recorder;
  const Caller* const caller = flow_.caller().get();
  Answer reply = bad_request(error, approach.secure);
  if (error.fault == Fault::Conflict) {
    recorder.count_block(approach.secure);
    recorder.refused(caller, wire::Layer::Http, approach.tunnel, error.message);
  } else if (error.fault == Fault::Invalid && approach.secure) {
    reply = report_failure(Failure::BodyDecode, *approach.tunnel, error.message);
  } else if (error.fault != Fault::TooSlow) {
    recorder.refused(caller, wire::Layer::Http, approach.tunnel, "malformed request");
  }
  reply.ends_connection = true;
  co_return co_await answer(std::move(reply));
}

io::Task<Courier::End> Courier::carry(Approach approach) {
  const Result<Destination> destination = destination_of(client_.head(), approach);
  context().recorder.count_request(destination ? destination->secure : approach.secure);
  if (!destination) co_return co_await reject(destination.error(), approach);
  if (const Result<> begun = exchange_.begin(*destination); !begun) {
    co_return co_await reject(begun.error(), approach);
  }
  HeldBodies::Share share(context().held_bodies, flow_.caller()->serial);
  Access access{.target = destination->target,
                .request = &exchange_.request(),
                .approved = approach.approved};
  Result<Ruling> ruling = context().loop.evaluate([&] {
    return judge(flow_.caller()->policy, access, context().loop.settings().body_cap_bytes);
  });
  if (ruling->outcome == Outcome::NeedsBody) ruling = co_await hold_and_judge(access, share);
  if (!ruling && ruling.error().fault == Fault::OverLimit) {
    context().recorder.refused(flow_.caller().get(), wire::Layer::Http, &access.target,
                               ruling.error().message);
    co_return co_await answer(too_many_connections());
  }
  if (!ruling) co_return co_await reject(ruling.error(), approach);
  if (ruling->outcome == Outcome::NeedsApproval) {
    ruling = co_await await_approval(access, std::move(*ruling));
    if (aborted_) co_return End::Lost;
  }
  if (!ruling->allowed()) co_return co_await answer(refuse(access, *ruling));
  request_ = std::move(access);
  co_return co_await forward(*destination, approach, std::move(*ruling));
}

// No byte leaves before the verdict, which comes from the policy as it is when the body has
// arrived.
io::Task<Result<Ruling>> Courier::hold_and_judge(const Access& access, HeldBodies::Share& share) {
  const std::size_t cap = context().loop.settings().body_cap_bytes;
  const Request& request = *access.request;
  while (!request.body_complete && request.body.size() <= cap) {
    const Result<> held = co_await exchange_.hold_more();
    if (!held) co_return fail(held);
    if (!share.resize(request.body.size())) {
      co_return fail(Fault::OverLimit, "too many request bodies are held");
    }
  }
  if (aborted_) co_return fail(Fault::Unavailable, "the connection was reset");
  co_return judge(flow_.caller()->policy, access, cap);
}

io::Task<Ruling> Courier::await_approval(Access& access, Ruling ruling) {
  // No answer could open it, so the operator is not troubled.
  if (const auto& literal = access.target.host.address();
      literal && is_restricted(*literal, access.target.port, context().loop.snapshot().local,
                               ruling.verdict.allow_private())) {
    ruling.outcome = Outcome::PrivateAddress;
    co_return ruling;
  }
  context().recorder.asked(*flow_.caller(), access, ruling);
  Questions::Seat seat(context().questions, *flow_.caller(), access, ruling);
  CallerPtr judged = flow_.caller();  // It keeps the ruling valid.
  while (true) {
    co_await seat.wait();
    io::HttpStream* const connection = client_.stream();
    if (!aborted_ && connection != nullptr && io::has_hung_up(connection->socket())) abort();
    if (aborted_) co_return Ruling();
    if (std::exchange(judged, flow_.caller()) != flow_.caller()) {
      ruling = flow_.rule_again(access);
    }
    if (ruling.outcome != Outcome::NeedsApproval) {
      seat.make_moot();
      co_return ruling;
    }
    if (!seat.answer() && !context().draining) continue;
    ruling.outcome = seat.answer().value_or(Outcome::ApprovalTimedOut);
    access.approved = ruling.allowed();
    if (access.approved) ruling.verdict.approve();
    co_return ruling;
  }
}

// A review since the caller was `judged` could not know the address.
void Courier::rely_on_origin(Access& access, const CallerPtr& judged) {
  access.address = origin_->address;
  if (aborted_ || (judged != flow_.caller() && !flow_.stands(access))) abort();
}

io::Task<Result<void, Answer>> Courier::reach_origin(Access& access, Ruling ruling,
                                                     Carriage carriage) {
  const CallerPtr judged = flow_.caller();  // It keeps the ruling valid.
  DialOrder order{judged, access.target, ruling.verdict.allow_private(), carriage};
  auto dialled = co_await context().dialer.dial(std::move(order));
  if (!dialled && dialled.error().refusal) {
    ruling.outcome = *dialled.error().refusal;
    co_return std::unexpected(refuse(access, ruling));
  }
  if (!ruling.on_record) transfer_ = context().recorder.allowed(*judged, access, ruling);
  if (!dialled && dialled.error().in_handshake) {
    co_return std::unexpected(
        report_failure(Failure::UpstreamHandshake, access.target, dialled.error().error.message));
  }
  if (!dialled) co_return std::unexpected(upstream_failure(dialled.error().error));
  origin_ = std::move(*dialled);
  rely_on_origin(access, judged);
  co_return Result<void, Answer>();
}

io::Task<Courier::End> Courier::forward(const Destination& destination, const Approach& approach,
                                        Ruling ruling) {
  const Carriage carriage = carriage_for(destination, client_.head(), exchange_.is_websocket());
  const bool pooled = carriage != Carriage::Bytes && carriage != Carriage::TlsHttp1Only;
  const auto take_pooled = [&] {
    return context().pool.take({*flow_.caller(), destination.target, destination.secure,
                                ruling.verdict.allow_private(), exchange_.is_replayable()});
  };
  // The policy may have changed during a wait, and the ruling's rule may be gone.
  const auto rule_again = [&](bool on_record) {
    ruling = flow_.rule_again(*request_);
    ruling.on_record = on_record;
    return ruling.allowed();
  };

  // The connection that a CONNECT opened serves the first request inside it.
  if (origin_ && ((origin_->is_private && !ruling.verdict.allow_private()) ||
                  origin_->leg->peek() != io::Pending::Nothing)) {
    origin_.reset();
  }
  if (!origin_ && pooled) origin_ = take_pooled();
  if (!origin_ && carriage == Carriage::TlsHttp2) {
    // Streams come in bursts, and one connection may serve them all.
    const CallerPtr judged = flow_.caller();
    co_await context().dialer.await_tls_dial(*judged, destination.target);
    if (aborted_) co_return End::Lost;
    if (judged != flow_.caller() && !rule_again(false)) {
      co_return co_await answer(refuse(*request_, ruling));
    }
    origin_ = take_pooled();
  }

  for (int attempt = 1;; ++attempt) {
    const bool reused = origin_ != nullptr;
    if (reused) {
      request_->address = origin_->address;
      transfer_ = context().recorder.allowed(*flow_.caller(), *request_, ruling);
    } else {
      const Result<void, Answer> reached = co_await reach_origin(*request_, ruling, carriage);
      if (!reached) co_return co_await answer(reached.error());
      if (aborted_) co_return End::Lost;
    }
    Exchange::Outcome outcome =
        co_await exchange_.forward(destination, *origin_, flow_.caller()->secrets);
    transfer_.add(exchange_.carried());
    // The origin may have closed the connection just as we took it up again.
    const bool may_repeat = (reused && exchange_.is_replayable()) ||
                            (origin_->leg->was_turned_down() && exchange_.request().body_complete);
    if (outcome.end != Exchange::End::NoResponse || !may_repeat || attempt == kMaxAttempts ||
        aborted_) {
      co_return co_await conclude(std::move(outcome), approach);
    }
    origin_.reset();
    if (!rule_again(true)) co_return co_await answer(refuse(*request_, ruling));
  }
}

io::Task<Courier::End> Courier::conclude(Exchange::Outcome outcome, const Approach& approach) {
  if (aborted_) co_return End::Lost;
  if (outcome.end == Exchange::End::Upgraded) co_return End::Upgraded;
  if (outcome.end == Exchange::End::Broken) {
    origin_->leg->reset();
    co_await client_.reset_once_sent();
    co_return End::Lost;
  }
  if (outcome.keep_origin && origin_->caller == flow_.caller() && !context().draining) {
    context().pool.put(std::move(origin_));
  }
  origin_.reset();
  if (outcome.end == Exchange::End::Done) co_return End::Forwarded;
  if (outcome.end == Exchange::End::BadRequest) {
    co_return co_await reject(std::move(outcome.error), approach);
  }
  Answer reply =
      outcome.end == Exchange::End::TlsFailed
          ? report_failure(Failure::UpstreamHandshake, request_->target, outcome.error.message)
          : upstream_failure(outcome.error);
  co_return co_await answer(std::move(reply));
}

}  // namespace outcall::edge::proxy
