#include "edge/intercept/http2_leg.hpp"

#include <nghttp2/nghttp2.h>

namespace outcall::edge::intercept {
namespace {

constexpr std::size_t kMaxWindow = std::size_t{4} << 20;
// A window's bytes can be here, being taken, and with the other leg.
constexpr std::size_t kCopiesOfWindow = 3;
// RFC 9113, section 6.5.2.
constexpr std::size_t kFieldOverhead = 32;
constexpr std::size_t kMaxUnreadResponses = 16;
constexpr std::size_t kUsualFields = 16;

std::vector<nghttp2_nv> pairs_of(const FieldBlock& block) {
  const auto bytes = [](const std::string& text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  std::vector<nghttp2_nv> pairs;
  pairs.reserve(block.size());
  for (const auto& [name, value] : block) {
    pairs.push_back({bytes(name), bytes(value), name.size(), value.size(), NGHTTP2_NV_FLAG_NONE});
  }
  return pairs;
}

}  // namespace

Http2Leg::Http2Leg(std::shared_ptr<Http2Connection> connection)
    : connection_(std::move(connection)),
      readable_(connection_->executor_),
      writable_(connection_->executor_),
      window_share_(connection_->held_, connection_->caller_serial_),
      window_(NGHTTP2_INITIAL_WINDOW_SIZE) {}

// A client that has its whole answer is told, without an error, to send no more.
Http2Leg::~Http2Leg() {
  end_stream(sent_end_ && connection_->is_with_client() ? NGHTTP2_NO_ERROR : NGHTTP2_CANCEL);
  connection_->release_leg();
}

void Http2Leg::bind(std::int32_t id) {
  id_ = id;
  connection_->legs_[id] = this;
}

bool Http2Leg::on_field(std::string_view name, std::string_view value) {
  if (arriving_.empty()) arriving_.reserve(kUsualFields);
  arriving_bytes_ += name.size() + value.size() + kFieldOverhead;
  if (arriving_bytes_ <= io::kMaxHttpHead) arriving_.emplace_back(name, value);
  return arriving_bytes_ <= 2 * io::kMaxHttpHead;
}

void Http2Leg::on_block(bool last) {
  FieldBlock block = std::exchange(arriving_, {});
  if (std::exchange(arriving_bytes_, 0) > io::kMaxHttpHead ||
      responses_.size() >= kMaxUnreadResponses) {
    problem_ = fail(Fault::HeadTooLarge, "its fields are over {} bytes", io::kMaxHttpHead).error();
    has_final_head_ = true;
  } else if (has_final_head_) {
    trailer_block_ = std::move(block);
    trailers_ = read_trailer_block(trailer_block_);
  } else if (connection_->is_with_client()) {
    head_block_ = std::move(block);
    auto request = read_request_block(head_block_, last);
    if (request) head_ = std::move(*request);
    if (!request) problem_ = request.error();
    before_switch_ = proxy::asks_for_websocket(head_);
    has_final_head_ = true;
  } else {
    auto& [kept, response] = responses_.emplace_back(std::move(block), io::HttpHead());
    response = read_response_block(kept, last);
    has_final_head_ = response.status >= 200;
  }
  readable_.notify_all();
}

void Http2Leg::on_body(std::string_view piece) {
  inbox_ += piece;
  readable_.notify_all();
}

// A message whose trailers were lost is not whole.
void Http2Leg::on_end() {
  peer_ended_ = !problem_;
  readable_.notify_all();
}

void Http2Leg::on_sent(bool block, bool last) {
  if (block) --blocks_queued_;
  sent_end_ = sent_end_ || last;
  if (outbox_.empty()) writable_.notify_all();
}

void Http2Leg::on_close(const Error& cause, bool turned_down) {
  closed_ = cause;
  turned_down_ = turned_down;
  readable_.notify_all();
  writable_.notify_all();
  if (cancelled_ && !sent_end_) cancelled_();
}

io::Task<Result<>> Http2Leg::read_response(bool bodiless) {
  while (responses_.empty() && !closed_ && !problem_) co_await readable_.wait();
  if (responses_.empty()) co_return std::unexpected(problem_ ? *problem_ : *closed_);
  std::tie(head_block_, head_) = std::move(responses_.front());
  responses_.pop_front();
  if (bodiless) head_.framing = io::Framing::None;
  co_return Result<>();
}

Result<std::string_view> Http2Leg::take_body() {
  taken_.clear();
  taken_.swap(inbox_);
  if (taken_.empty() && problem_) return std::unexpected(*problem_);
  if (!taken_.empty() && is_open() && !peer_ended_) open_window(taken_.size());
  return taken_;
}

// The window doubles whenever all of it has been used, so a long download fills a long wire while
// a stream that nobody reads holds little.
void Http2Leg::open_window(std::size_t taken) {
  nghttp2_session_consume_stream(session(), id_, taken);
  taken_in_window_ += taken;
  if (taken_in_window_ >= window_ && 2 * window_ <= kMaxWindow) {
    taken_in_window_ = 0;
    if (window_share_.try_resize(2 * window_ * kCopiesOfWindow)) {
      window_ *= 2;
      nghttp2_session_set_local_window_size(session(), NGHTTP2_FLAG_NONE, id_,
                                            static_cast<std::int32_t>(window_));
    }
  }
  connection_->wake_writer();
}

io::Task<Result<>> Http2Leg::await_body() {
  const auto has_news = [this] { return !inbox_.empty() || peer_ended_ || problem_; };
  while (!has_news() && !closed_ && !interrupted_) co_await readable_.wait();
  if (has_news() && !interrupted_) co_return Result<>();
  co_return fail(Fault::Unavailable, "the stream was reset");
}

void Http2Leg::put_request(const io::HttpHead& head, const proxy::Destination& destination,
                           const proxy::RequestStyle& style) {
  unsent_head_ = write_request_block(head, destination, style);
}

void Http2Leg::put_response(const io::HttpHead& response) {
  if (response.status == 101) before_switch_ = false;
  if (response.status < 200 && response.status != 101) {
    submit_block(write_response_block(response), true);
  } else {
    unsent_head_ = write_response_block(response);
  }
}

void Http2Leg::put_answer(const proxy::Answer& answer) {
  unsent_head_ = write_answer_block(answer);
  if (head_.method != "HEAD") put_body(answer.body);
  put_end({});
}

void Http2Leg::put_end(const io::HttpFields& trailers) {
  put_all_ = true;
  if (!trailers.empty()) unsent_trailers_ = write_trailer_block(trailers);
}

// A head that is all of its message goes as one frame, as gRPC demands of a bare status.
void Http2Leg::submit_block(const FieldBlock& block, bool interim) {
  if (closed_) return;
  const std::vector<nghttp2_nv> pairs = pairs_of(block);
  nghttp2_data_provider body{};
  body.read_callback = [](nghttp2_session*, std::int32_t id, std::uint8_t* room, std::size_t size,
                          std::uint32_t* flags, nghttp2_data_source*, void* connection) -> ssize_t {
    Http2Leg* const leg = static_cast<Http2Connection*>(connection)->leg_of(id);
    if (leg == nullptr) return NGHTTP2_ERR_DEFERRED;
    const std::size_t given = leg->read_outbox({reinterpret_cast<char*>(room), size}, *flags);
    return leg->deferred_ ? ssize_t{NGHTTP2_ERR_DEFERRED} : static_cast<ssize_t>(given);
  };
  only_head_ = put_all_ && outbox_.empty() && unsent_trailers_.empty();
  const nghttp2_data_provider* const provider = only_head_ ? nullptr : &body;
  std::int32_t status = NGHTTP2_ERR_SESSION_CLOSING;
  if (interim) {
    status = nghttp2_submit_headers(session(), NGHTTP2_FLAG_NONE, id_, nullptr, pairs.data(),
                                    pairs.size(), nullptr);
  } else if (connection_->is_with_client()) {
    status = nghttp2_submit_response(session(), id_, pairs.data(), pairs.size(), provider);
  } else if (connection_->is_open()) {
    status =
        nghttp2_submit_request(session(), nullptr, pairs.data(), pairs.size(), provider, nullptr);
    if (status > 0) bind(status);
  }
  ++blocks_queued_;
  if (status >= 0) return;
  reset();
  turned_down_ = true;
}

std::size_t Http2Leg::read_outbox(std::span<char> room, std::uint32_t& flags) {
  const std::size_t size = outbox_.copy(room.data(), room.size(), outbox_sent_);
  outbox_sent_ += size;
  if (outbox_sent_ < outbox_.size()) return size;
  outbox_.clear();
  outbox_sent_ = 0;
  deferred_ = size == 0 && !put_all_;
  if (!put_all_) return size;
  flags |= NGHTTP2_DATA_FLAG_EOF;
  if (!unsent_trailers_.empty()) {
    flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    const std::vector<nghttp2_nv> pairs = pairs_of(unsent_trailers_);
    nghttp2_submit_trailer(session(), id_, pairs.data(), pairs.size());
    ++blocks_queued_;
  }
  return size;
}

bool Http2Leg::send_now() {
  if (unsent_head_) submit_block(*std::exchange(unsent_head_, std::nullopt), false);
  if (closed_) return sent_end_;
  if ((put_all_ || !outbox_.empty()) && std::exchange(deferred_, false)) {
    nghttp2_session_resume_data(session(), id_);
  }
  const bool all_sent = put_all_ ? sent_end_ : blocks_queued_ == 0 && outbox_.empty();
  if (!all_sent) connection_->wake_writer();
  // nghttp2 has its own copy of a head, and a request that it cannot send gets no response.
  return all_sent || (only_head_ && !connection_->is_with_client());
}

io::Task<Result<>> Http2Leg::send() {
  while (!send_now()) {
    if (closed_) co_return fail(Fault::Unavailable, "the stream was reset");
    co_await writable_.wait();
  }
  co_return Result<>();
}

// HTTP/2 has no way to say it, but for a message that will never be whole.
void Http2Leg::half_close() {
  if (!put_all_) reset();
}

void Http2Leg::interrupt() {
  interrupted_ = true;
  readable_.notify_all();
}

void Http2Leg::end_stream(std::uint32_t code) {
  if (!is_open()) return;
  connection_->legs_.erase(id_);
  if (sent_end_ && peer_ended_) return;
  nghttp2_submit_rst_stream(session(), NGHTTP2_FLAG_NONE, id_, code);
  connection_->wake_writer();
}

void Http2Leg::reset() {
  if (closed_) return;
  end_stream(connection_->is_with_client() ? NGHTTP2_INTERNAL_ERROR : NGHTTP2_CANCEL);
  closed_ = Error{Fault::Unavailable, "the stream was reset"};
  readable_.notify_all();
  writable_.notify_all();
}

// What was sent is ahead of the reset on the connection.
io::Task<> Http2Leg::reset_once_sent() {
  reset();
  co_return;
}

}  // namespace outcall::edge::intercept
