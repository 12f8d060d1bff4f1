#include "edge/proxy/exchange.hpp"

#include <algorithm>
#include <iterator>

#include "edge/intercept/secret_swap.hpp"

namespace outcall::edge::proxy {
namespace {

constexpr std::size_t kKeptHeldBytes = std::size_t{16} * 1024;

Exchange::Outcome no_response(std::string_view cause) {
  return {.end = Exchange::End::NoResponse, .error = {Fault::Upstream, std::string(cause)}};
}

Exchange::Outcome unreadable_response(const Error& error) {
  if (error.fault == Fault::Upstream) return {.end = Exchange::End::TlsFailed, .error = error};
  return no_response(error.fault == Fault::Unavailable
                         ? "the host closed the connection without a response"
                         : "the host's response is not valid HTTP");
}

std::uint64_t head_size(const io::HttpHead& head) {
  const std::string_view frame =
      head.method.empty() ? "HTTP/1.1 200 \r\n\r\n" : "  HTTP/1.1\r\n\r\n";
  std::uint64_t size = frame.size() + head.method.size() + head.target.size() + head.reason.size();
  for (const io::HttpField& field : head.fields) size += field.name.size() + field.value.size() + 4;
  return size;
}

bool is_plain_connection(Leg& leg) {
  return leg.stream() != nullptr && !leg.stream()->is_secure();
}

}  // namespace

Exchange::Exchange(const io::Executor& executor, Leg& client)
    : executor_(executor), client_(client), upload_ended_(executor) {}

Result<> Exchange::begin(const Destination& destination) {
  const io::HttpHead& head = client_.head();
  request_ = {.secure = destination.secure,
              .method = head.method,
              .path = destination.uri.path,
              .fields = head.fields,
              .declared_size = head.content_length};
  if (!destination.uri.query.empty()) request_.query = destination.uri.query.substr(1);
  if (head.framing == io::Framing::Chunked) request_.declared_size.reset();
  // A rule that demands a field must not be satisfied by one that the origin will never get.
  if (const HopByHop hop_by_hop(head.fields); hop_by_hop.has_listed()) {
    judged_fields_.clear();
    std::copy_if(head.fields.begin(), head.fields.end(), std::back_inserter(judged_fields_),
                 [&](const io::HttpField& field) { return !hop_by_hop.is_listed(field.name); });
    request_.fields = judged_fields_;
  }
  websocket_ = asks_for_websocket(head);
  continued_ = half_closed_ = false;
  held_.clear();
  return hold_arrived();
}

template <class Take>
Result<> Exchange::take_arrived(Leg& source, Take take) {
  while (!source.received_all()) {
    const auto piece = source.take_body();
    if (!piece) return fail(Fault::Invalid, "{}", piece.error().message);
    if (piece->empty()) break;
    take(*piece);
  }
  return &source == &client_ ? check_request_trailers(source.trailers()) : Result<>();
}

Result<> Exchange::hold_arrived() {
  auto taken = take_arrived(client_, [this](std::string_view piece) { held_ += piece; });
  request_.body = held_;
  request_.body_complete = client_.received_all();
  return taken;
}

io::Task<Result<>> Exchange::hold_more() {
  Result<> step;
  if (!continued_ && expects_continue(client_.head())) {
    continued_ = true;
    client_.put_response({.status = 100, .reason = "Continue"});
    step = co_await client_.send();
  }
  if (step) step = co_await client_.await_body();
  ++progress_;
  if (!step) co_return fail(Fault::Unavailable, "{}", step.error().message);
  co_return hold_arrived();
}

bool Exchange::is_replayable() const {
  // An origin that hangs up on a half-close has not gone stale.
  return request_.body_complete && is_idempotent(request_.method) && !half_closed_;
}

void Exchange::trim() {
  request_.body = {};
  if (held_.capacity() > kKeptHeldBytes) std::string().swap(held_);
}

bool Exchange::check_on_client() {
  if (uploading_ || origin_ == nullptr) return true;
  const io::Pending pending = client_.peek();
  // HTTP/2 cannot pass a half-close on, and would leave the origin working for nobody.
  if (pending == io::Pending::End && origin_->stream() == nullptr) return false;
  if (pending == io::Pending::End && !std::exchange(half_closed_, true)) origin_->half_close();
  return pending != io::Pending::Error;
}

// Sends what `sink` has been given, and after it the rest of the source's body.
io::Task<Exchange::Flowed> Exchange::pump(Leg& source, Leg& sink) {
  std::uint64_t& carried = &source == &client_ ? carried_.sent : carried_.received;
  while (true) {
    const Result<> taken = take_arrived(source, [&](std::string_view piece) {
      carried += piece.size();
      sink.put_body(piece);
    });
    if (!taken && &source == &client_) body_error_ = taken.error();
    const bool whole = taken && source.received_all();
    if (whole) sink.put_end(source.trailers());
    if (!sink.send_now()) {
      const Result<> sent = co_await sink.send();
      if (!sent) co_return Flowed::SinkFailed;
    }
    ++progress_;
    if (!taken) co_return Flowed::Malformed;
    if (whole) co_return Flowed::Whole;
    io::HttpStream* const from = source.stream();
    if (from != nullptr && sink.stream() != nullptr && from->can_splice_to(*sink.stream())) {
      const bool arrived = co_await from->socket().wait(io::Readiness::Readable);
      if (!arrived) co_return Flowed::SourceFailed;
      const Result<std::size_t> moved = co_await from->splice_body_to(*sink.stream());
      if (!moved) co_return Flowed::SinkFailed;
      carried += *moved;
      if (*moved > 0) continue;
    }
    const Result<> filled = co_await source.await_body();
    if (!filled) co_return Flowed::SourceFailed;
  }
}

Result<> Exchange::put_request(const Destination& destination, Origin& origin,
                               std::span<const wire::GivenSecret> secrets) {
  intercept::SecretSwap swap(client_.head());
  if (origin.secure) {
    if (auto swapped = swap.apply(secrets, origin.target.host); !swapped) return swapped;
  }
  origin.leg->put_request(swap.head(), destination, {origin.parent_fields, websocket_, continued_});
  origin.leg->put_body(held_);
  carried_.sent = head_size(client_.head()) + held_.size();
  if (request_.body_complete) origin.leg->put_end(client_.trailers());
  return {};
}

void Exchange::start_upload(bool all_put) {
  uploaded_ = all_put && origin_->send_now();
  uploading_ = !uploaded_;
  if (uploading_) io::spawn(executor_, upload(all_put));
}

// Runs beside `forward`, which does not return before it has ended.
io::Task<> Exchange::upload(bool all_put) {
  if (all_put) {
    const Result<> sent = co_await origin_->send();
    uploaded_ = sent.has_value();
  } else {
    const Flowed flowed = co_await pump(client_, *origin_);
    uploaded_ = flowed == Flowed::Whole;
    if (flowed == Flowed::Malformed || (flowed == Flowed::SourceFailed && websocket_)) {
      origin_->reset();
    } else if (flowed == Flowed::SourceFailed) {
      // The origin sees a body cut short, and may still have something to say.
      origin_->half_close();
    }
  }
  uploading_ = false;
  upload_ended_.notify_all();
}

io::Task<> Exchange::end_upload(bool let_finish) {
  if (!let_finish) {
    origin_->reset();
    client_.interrupt();
  }
  while (uploading_) co_await upload_ended_.wait();
}

io::Task<Result<>> Exchange::read_final_head() {
  while (true) {
    const Result<> read = co_await origin_->read_response(client_.head().method == "HEAD");
    ++progress_;
    if (!read) co_return read;
    const io::HttpHead& head = origin_->head();
    carried_.received += head_size(head);
    if (head.status < 100) co_return fail(Fault::Malformed, "no such status");
    if (head.status >= 200 || head.status == 101) co_return read;
    client_.put_response(head);
    const Result<> sent = co_await client_.send();
    if (!sent) co_return sent;
  }
}

io::Task<Exchange::Outcome> Exchange::forward(const Destination& destination, Origin& origin,
                                              std::span<const wire::GivenSecret> secrets) {
  Outcome outcome;
  carried_ = {};
  if (const Result<> put = put_request(destination, origin, secrets); !put) {
    outcome = {.end = End::BadRequest, .error = put.error()};
    co_return outcome;
  }
  origin_ = origin.leg.get();
  body_error_.reset();
  start_upload(request_.body_complete);
  const Result<> read = co_await read_final_head();
  const unsigned status = origin_->head().status;
  const bool early = !client_.received_all();
  if (body_error_) {
    outcome = {.end = End::BadRequest, .error = *body_error_};
  } else if (!read) {
    outcome = unreadable_response(read.error());
  } else if (status == 407 && origin.parent_fields != nullptr) {
    outcome = no_response("the parent proxy refused, with status 407");
  } else if (status == 101) {
    outcome = co_await switch_protocols();
  } else {
    outcome = co_await respond();
  }
  // An origin that has accepted a request may go on reading it. One that refused it need not.
  if (uploading_) co_await end_upload(outcome.end == End::Done && status < 300);
  outcome.keep_origin = outcome.end == End::Done && !early && uploaded_ && origin_->is_reusable();
  origin_ = nullptr;
  co_return outcome;
}

io::Task<Exchange::Outcome> Exchange::respond() {
  client_.put_response(origin_->head());
  const Flowed flowed = co_await pump(*origin_, client_);
  co_return Outcome{flowed == Flowed::Whole ? End::Done : End::Broken};
}

io::Task<Exchange::Outcome> Exchange::switch_protocols() {
  if (!websocket_ || !io::lists_token(origin_->head().fields, "upgrade", "websocket")) {
    co_return no_response("the host switched to a protocol that was not asked for");
  }
  if (uploading_) co_await end_upload(true);
  client_.put_response(origin_->head());
  const Result<> sent = co_await client_.send();
  if (!sent) co_return Outcome();
  if (is_plain_connection(client_) && is_plain_connection(*origin_)) {
    co_return Outcome{End::Upgraded};
  }
  start_upload(false);
  const Flowed flowed = co_await pump(*origin_, client_);
  co_return Outcome{flowed == Flowed::Whole ? End::Done : End::Broken};
}

}  // namespace outcall::edge::proxy
