#include "edge/proxy/session.hpp"

#include <array>

#include "edge/proxy/tunnel.hpp"
#include "io/relay.hpp"

namespace outcall::edge::proxy {

Session::Session(Admission admission, io::Socket client, std::optional<Endpoint> dialled)
    : Flow(std::move(admission)),
      leg_(std::move(client), context().draining),
      client_(*leg_.stream()),
      dialled_(dialled),
      courier_(*this, leg_) {}

io::Task<> Session::run() {
  // The snapshot may have changed since the caller was identified.
  review(false);
  bool more = !courier_.aborted();
  if (more && dialled_) more = co_await serve_capture();
  while (more && !courier_.aborted()) {
    const Result<> head = co_await read_head();
    if (courier_.aborted()) break;
    if (head && client_.head().method == "CONNECT" && !dialled_ && !tunnel_) {
      more = co_await serve_connect();
    } else {
      auto served = head ? serve_request() : courier_.reject(head.error(), approach());
      const Courier::End end = co_await std::move(served);
      more = end != Courier::End::Lost && leg_.is_reusable();
      if (!more) co_await end_with(end);
    }
    if (!more) break;
    courier_.finish();
    client_.trim_output();
    enter(Phase::Idle);
  }
}

void Session::enter(Phase phase) {
  phase_ = phase;
  phase_secs_ = 0;
  break_silence();
}

// The first tick comes up to a second after a phase begins, so a limit is passed and never just
// met.
void Session::tick() {
  const std::uint32_t silent_secs = count_silence(courier_.exchange().progress());
  ++phase_secs_;
  if (phase_ == Phase::Opening && phase_secs_ > kHeadSecs) {
    late_ = true;
    io::cancel(client_.socket());
  } else if (phase_ == Phase::Lingering) {
    if (silent_secs > kLingerSilenceSecs || phase_secs_ > kLingerSecs) io::close(client_.socket());
  } else if (silent_secs > kSilenceSecs || (phase_ == Phase::Working && phase_secs_ > 1 &&
                                            !courier_.exchange().check_on_client())) {
    abort();
  }
}

void Session::drain() {
  const bool waiting = phase_ == Phase::Idle || (phase_ == Phase::Opening && !tunnel_);
  if (waiting && client_.unread().empty()) io::close(client_.socket());
}

void Session::abort() {
  unlink();
  courier_.abort();
}

// Requests inside a tunnel are judged one by one, so one under way stands or falls by itself.
void Session::judge_again() {
  const std::optional<Access>& relied_on = courier_.request() ? courier_.request() : tunnel_;
  if (relied_on && !stands(*relied_on)) abort();
}

Approach Session::approach() const {
  Approach approach{.secure = client_.is_secure()};
  if (dialled_) approach.captured_port = dialled_->port;
  if (tunnel_) approach.tunnel = &tunnel_->target;
  approach.approved = tunnel_ && tunnel_->approved;
  return approach;
}

// Fault::TooSlow once the phase has run out, and Fault::Unavailable if the client has gone.
io::Task<Result<>> Session::await_opening() {
  Result<bool> more = false;
  if (!late_) more = co_await client_.fill();
  if (late_) co_return fail(Fault::TooSlow, "it took over {} seconds to arrive", kHeadSecs);
  if (!more || !*more || courier_.aborted()) co_return std::unexpected(Error{Fault::Unavailable});
  co_return Result<>();
}

io::Task<Result<>> Session::read_head() {
  client_.next_message();
  Result<bool> whole = client_.parse_head();
  while (whole && !*whole) {
    if (phase_ == Phase::Idle && !client_.unread().empty()) enter(Phase::Opening);
    if (phase_ == Phase::Idle && context().draining) co_return fail(Fault::Unavailable, "stopping");
    const Result<> arrived = co_await await_opening();
    if (!arrived) {
      whole = fail(arrived);
      break;
    }
    whole = client_.parse_head();
  }
  enter(Phase::Working);
  if (!whole) co_return fail(whole);
  co_return Result<>();
}

io::Task<Courier::End> Session::serve_request() {
  const bool for_proxy = !dialled_ && !tunnel_;
  if (for_proxy && asks_for_health(client_.head(), *context().loop.settings().proxy)) {
    return courier_.answer(healthy());
  }
  return courier_.carry(approach());
}

// After a request that no other may follow.
io::Task<bool> Session::end_with(Courier::End end) {
  if (end == Courier::End::Lost) co_return false;
  if (end == Courier::End::Upgraded) co_return co_await become_tunnel(*courier_.request());
  // A client that asked for the end, and has been read to the last byte, will send no more.
  if (end == Courier::End::Forwarded && !client_.is_secure() && !client_.head().keep_alive &&
      client_.message_done() && client_.unread().empty()) {
    co_return false;
  }
  co_return co_await hang_up("");
}

// Closing on unread input would reset the connection, and could cost the client what it was sent.
io::Task<bool> Session::hang_up(std::string_view last_words) {
  courier_.origin().reset();
  courier_.finish();
  enter(Phase::Working);
  client_.output() += last_words;
  client_.end_output();
  const Result<> sent = co_await client_.send();
  if (!sent) co_return false;
  enter(Phase::Lingering);
  std::array<char, 8192> ignored;
  while (true) {
    const Result<std::size_t> size = co_await io::read_some(client_.socket(), ignored);
    if (!size || *size == 0) co_return false;
    break_silence();
  }
}

io::Task<bool> Session::become_tunnel(const Access& access) {
  enter(Phase::Working);
  io::HttpStream& origin = *courier_.origin()->leg->stream();
  Result<> written = co_await io::write_all(client_.socket(), origin.unread());
  if (written) written = co_await io::write_all(origin.socket(), client_.unread());
  if (!written || courier_.aborted()) {
    co_await io::reset_once_sent(client_.socket());
    abort();
    co_return false;
  }
  courier_.transfer().add({client_.unread().size(), origin.unread().size()});
  start_tunnel(hand_over(), access, std::move(courier_.transfer()), std::move(client_.socket()),
               std::move(origin.socket()));
  co_return false;
}

}  // namespace outcall::edge::proxy
