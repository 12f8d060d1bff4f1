#include "io/frame_socket.hpp"

#include <array>
#include <cerrno>
#include <cstring>
#include <iterator>

namespace outcall::io {
namespace {

struct FrameHeader {
  std::uint32_t size = 0;
  std::uint32_t fd_count = 0;
};

constexpr std::size_t kMaxFrameFds = 253;  // The kernel's SCM_MAX_FD.
constexpr std::size_t kFrameReadSize = 65536;

struct alignas(cmsghdr) ControlBuffer {
  std::array<char, CMSG_SPACE(kMaxFrameFds * sizeof(int))> bytes;
};

ssize_t send_with_fds(int socket, std::span<char> bytes, const Fds& fds) {
  iovec data{bytes.data(), bytes.size()};
  msghdr message{.msg_iov = &data, .msg_iovlen = 1};
  ControlBuffer control{};
  if (!fds.empty()) {
    message.msg_control = control.bytes.data();
    message.msg_controllen = CMSG_SPACE(fds.size() * sizeof(int));
    const cmsghdr header{CMSG_LEN(fds.size() * sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    std::memcpy(control.bytes.data(), &header, sizeof(header));
    for (std::size_t i = 0; i < fds.size(); ++i) {
      const int fd = fds[i].get();
      std::memcpy(control.bytes.data() + CMSG_LEN(i * sizeof(int)), &fd, sizeof(fd));
    }
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL);
}

}  // namespace

void FrameSocket::send(Frame frame) {
  if (frame.fds.size() > kMaxFrameFds) close();
  if (!is_open()) return;
  const FrameHeader header{static_cast<std::uint32_t>(frame.bytes.size()),
                           static_cast<std::uint32_t>(frame.fds.size())};
  frame.bytes.insert(0, reinterpret_cast<const char*>(&header), sizeof(header));
  backlog_ += frame.bytes.size();
  outgoing_.push_back(std::move(frame));
  if (outgoing_.size() == 1) flush();
}

void FrameSocket::flush() {
  while (!outgoing_.empty()) {
    Frame& frame = outgoing_.front();
    const ssize_t size =
        send_with_fds(socket_.native_handle(), std::span(frame.bytes).subspan(sent_), frame.fds);
    if (size < 0 && errno != EAGAIN) return close();
    if (size < 0) {
      socket_.when(Readiness::Writable, [self = shared_from_this()](bool ready) {
        ready ? self->flush() : self->close();
      });
      return;
    }
    frame.fds.clear();
    sent_ += static_cast<std::size_t>(size);
    backlog_ -= static_cast<std::size_t>(size);
    if (sent_ == frame.bytes.size()) {
      outgoing_.pop_front();
      sent_ = 0;
    }
  }
}

Result<bool> FrameSocket::read_available() {
  std::array<char, kFrameReadSize> buffer;
  iovec data{buffer.data(), buffer.size()};
  ControlBuffer control;
  msghdr message{nullptr, 0, &data, 1, control.bytes.data(), control.bytes.size(), 0};
  const ssize_t size = socket_.read_now(message);
  if (size < 0 && errno == EAGAIN) return false;
  if (size <= 0) return fail(Fault::Unavailable, "the channel closed");
  incoming_.erase(0, std::exchange(taken_, 0));
  incoming_.append(buffer.data(), static_cast<std::size_t>(size));
  const cmsghdr* rights = CMSG_FIRSTHDR(&message);
  if (rights != nullptr && rights->cmsg_type == SCM_RIGHTS) {
    for (std::size_t at = CMSG_LEN(0); at < rights->cmsg_len; at += sizeof(int)) {
      int fd = -1;
      std::memcpy(&fd, control.bytes.data() + at, sizeof(fd));
      incoming_fds_.emplace_back(fd);
    }
  }
  if ((message.msg_flags & MSG_CTRUNC) != 0 || incoming_fds_.size() > 2 * kMaxFrameFds) {
    return fail(Fault::Malformed, "too many descriptors on the channel");
  }
  return true;
}

Task<Result<FrameSocket::Frame>> FrameSocket::receive() {
  while (is_open()) {
    const std::string_view waiting = std::string_view(incoming_).substr(taken_);
    if (FrameHeader header; waiting.size() >= sizeof(header)) {
      std::memcpy(&header, waiting.data(), sizeof(header));
      if (header.size > max_incoming_ || header.fd_count > incoming_fds_.size()) {
        co_return fail(Fault::Malformed, "a frame is too large or lacks its descriptors");
      }
      if (waiting.size() >= sizeof(header) + header.size) {
        const auto last_fd = incoming_fds_.begin() + header.fd_count;
        Frame frame{
            std::string(waiting.substr(sizeof(header), header.size)),
            Fds(std::make_move_iterator(incoming_fds_.begin()), std::make_move_iterator(last_fd))};
        incoming_fds_.erase(incoming_fds_.begin(), last_fd);
        taken_ += sizeof(header) + header.size;
        // Give back the room that a large frame took.
        if (taken_ == incoming_.size() && taken_ > kFrameReadSize) {
          std::string().swap(incoming_);
          taken_ = 0;
        }
        co_return std::move(frame);
      }
    }
    // Waiting before each read also keeps a peer that never pauses from starving the loop.
    const bool ready = co_await socket_.wait(Readiness::Readable);
    if (!ready) break;
    if (const auto read = read_available(); !read) co_return fail(read);
  }
  co_return fail(Fault::Unavailable, "the channel closed");
}

void FrameSocket::close() {
  io::close(socket_);
  outgoing_.clear();
  backlog_ = 0;
}

}  // namespace outcall::io
