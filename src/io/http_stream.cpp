#include "io/http_stream.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "io/relay.hpp"

namespace outcall::io {
namespace {

constexpr std::size_t kFirstBufferSize = 4096;
constexpr std::uint64_t kWorthSplicing = std::uint64_t{32} * 1024;
constexpr std::size_t kKeptOutputBytes = std::size_t{16} * 1024;

}  // namespace

std::span<char> HttpStream::make_room() {
  const std::string_view kept = unread();
  // The buffer grows when a read fills it. The parser refuses before it could need more than this.
  if (end_ == capacity_ && (capacity_ < kMaxHttpHead || kept.size() == capacity_)) {
    capacity_ = std::max(kFirstBufferSize, 2 * capacity_);
    std::unique_ptr<char[]> larger(new char[capacity_]);
    std::copy(kept.begin(), kept.end(), larger.get());
    buffer_ = std::move(larger);
  } else if (begin_ != 0) {
    std::memmove(buffer_.get(), kept.data(), kept.size());
  }
  begin_ = 0;
  end_ = kept.size();
  return {buffer_.get() + end_, capacity_ - end_};
}

Task<Result<bool>> HttpStream::fill() {
  const std::span<char> room = make_room();
  while (true) {
    const Pending plain = cipher_ ? cipher_->pending() : Pending::Nothing;
    if (plain == Pending::Error) co_return fail(Fault::Upstream, "{}", cipher_->error());
    if (plain == Pending::Input) end_ += cipher_->read(room);
    if (plain != Pending::Nothing) co_return plain == Pending::Input;
    const auto size = co_await read_some(socket_, room);
    if (!size) co_return fail(size);
    if (!cipher_) end_ += *size;
    if (!cipher_ || *size == 0) co_return *size != 0;
    cipher_->receive({room.data(), *size});
  }
}

std::string_view HttpStream::take_unread() {
  const std::string_view bytes = unread();
  begin_ = end_;
  return bytes;
}

Pending HttpStream::peek() {
  if (!unread().empty()) return Pending::Input;
  const Pending plain = cipher_ ? cipher_->pending() : Pending::Nothing;
  if (plain != Pending::Nothing) return plain;
  const Pending raw = io::peek(socket_);
  if (!cipher_ || raw != Pending::Input) return raw;
  // It may be only the cipher's own business, or its way to end the stream.
  std::array<char, kFirstBufferSize> sealed;
  const ssize_t size = socket_.read_now(sealed);
  if (size > 0) cipher_->receive({sealed.data(), static_cast<std::size_t>(size)});
  return cipher_->pending();
}

bool HttpStream::send_now() {
  if (cipher_ && (!output_.empty() || ending_ == Ending::Due)) {
    cipher_->seal(output_, ending_ == Ending::Due, sealed_);
    output_.clear();
  }
  if (ending_ == Ending::Due) ending_ = Ending::Sealed;
  std::string& bytes = unsent();
  if (sent_ < bytes.size()) sent_ += write_now(socket_, std::string_view(bytes).substr(sent_));
  if (sent_ < bytes.size() || !socket_.is_open()) return false;
  bytes.clear();
  sent_ = 0;
  if (ending_ == Ending::Sealed) {
    ending_ = Ending::Done;
    half_close(socket_);
  }
  return true;
}

Task<Result<>> HttpStream::send() {
  while (!send_now()) {
    const std::string_view rest = std::string_view(unsent()).substr(sent_);
    const ssize_t sent = ::send(socket_.native_handle(), rest.data(), rest.size(), MSG_NOSIGNAL);
    if (sent >= 0) {
      sent_ += static_cast<std::size_t>(sent);
      continue;
    }
    const Result<> room = co_await await_room(socket_, errno);
    if (!room) co_return room;
  }
  co_return Result<>();
}

void HttpStream::trim_output() {
  for (std::string* buffer : {&output_, &sealed_}) {
    if (buffer->empty() && buffer->capacity() > kKeptOutputBytes) std::string().swap(*buffer);
  }
}

Result<bool> HttpStream::parse_head() {
  while (!parser_.head_done()) {
    const auto step = parser_.feed(unread());
    if (!step) return fail(step);
    if (step->consumed == 0) return false;
    begin_ += step->consumed;
  }
  return true;
}

Result<std::string_view> HttpStream::parse_body() {
  while (true) {
    const auto step = parser_.feed(unread());
    if (!step) return fail(step);
    begin_ += step->consumed;
    if (step->consumed == 0 || !step->body.empty()) return step->body;
  }
}

Task<Result<>> HttpStream::fill_body() {
  const auto more = co_await fill();
  if (!more) co_return fail(more);
  if (!*more) co_return parser_.finish();
  co_return Result<>();
}

bool HttpStream::can_splice_to(const HttpStream& sink) const {
  return !cipher_ && !sink.cipher_ && unread().empty() && sink.output_.empty() &&
         parser_.body_left() >= kWorthSplicing;
}

Task<Result<std::size_t>> HttpStream::splice_body_to(HttpStream& sink) {
  const auto moved = co_await splice_arrived(socket_, sink.socket_, parser_.body_left());
  if (moved) parser_.skip_body(*moved);
  co_return moved;
}

Task<Result<>> HttpStream::read_head(bool bodiless) {
  next_message(bodiless);
  while (true) {
    const auto whole = parse_head();
    if (!whole) co_return fail(whole);
    if (*whole) co_return Result<>();
    const auto more = co_await fill();
    if (!more) co_return fail(more);
    if (!*more) co_return fail(Fault::Unavailable, "the connection closed");
  }
}

Task<Result<std::string_view>> HttpStream::read_body() {
  while (true) {
    const auto piece = parse_body();
    if (!piece || !piece->empty() || message_done()) co_return piece;
    const auto filled = co_await fill_body();
    if (!filled) co_return fail(filled);
  }
}

Task<Result<std::string>> HttpStream::read_whole_body(std::size_t limit) {
  std::string body;
  bool fits = head().framing != Framing::Length || head().content_length <= limit;
  while (fits) {
    const auto piece = co_await read_body();
    if (!piece) co_return fail(piece);
    if (piece->empty()) co_return body;
    body += *piece;
    fits = body.size() <= limit;
  }
  co_return fail(Fault::TooLarge, "the body is over {} bytes", limit);
}

}  // namespace outcall::io
