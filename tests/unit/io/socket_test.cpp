#include "io/socket.hpp"

#include <array>
#include <string>

#include <boost/asio/io_context.hpp>
#include <gtest/gtest.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>

#include "io/frame_socket.hpp"
#include "property.hpp"

namespace outcall::io {
namespace {

// The loop runs only when a test says so, which makes the order of events the test's own.
class SocketTest : public ::testing::Test {
 protected:
  struct Connection {
    UniqueFd peer;
    Socket socket;
  };
  struct Reading {
    std::string bytes;
    bool ended = false;
    bool failed = false;
  };

  SocketTest() {
    EXPECT_EQ(::bind(listener_.get(), address_.get(), address_.size), 0);
    ::listen(listener_.get(), 8);
    ::getsockname(listener_.get(), address_.get(), &address_.size);
  }

  Connection connection() {
    UniqueFd peer(::socket(AF_INET, SOCK_STREAM, 0));
    const int on = 1;
    ::setsockopt(peer.get(), IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
    EXPECT_EQ(::connect(peer.get(), address_.get(), address_.size), 0);
    UniqueFd ours(::accept4(listener_.get(), nullptr, nullptr, SOCK_NONBLOCK));
    return {std::move(peer), Socket(context_.get_executor(), std::move(ours))};
  }

  static Task<> read_to_end(Socket& socket, Reading& reading) {
    std::array<char, 16> buffer{};
    while (!reading.ended && !reading.failed) {
      const Result<std::size_t> size = co_await read_some(socket, buffer);
      reading.failed = !size;
      reading.ended = size == 0U;
      reading.bytes.append(buffer.data(), size.value_or(0));
    }
  }
  void start_reading(Socket& socket, Reading& reading) {
    spawn(context_.get_executor(), read_to_end(socket, reading));
    run_ready();
  }

  void run_ready() {
    context_.restart();
    context_.poll();
  }
  template <class Condition>
  bool run_until(Condition reached) {
    context_.restart();
    while (!reached() && context_.run_one_for(std::chrono::seconds(20)) > 0) {
    }
    return reached();
  }
  static void send_text(const UniqueFd& fd, std::string_view text, int flags = 0) {
    ASSERT_EQ(::send(fd.get(), text.data(), text.size(), flags), static_cast<ssize_t>(text.size()));
  }
  static bool has_input(int fd, int patience_ms) {
    pollfd watched{fd, POLLIN, 0};
    return ::poll(&watched, 1, patience_ms) == 1;
  }

  asio::io_context context_{1};
  UniqueFd listener_{::socket(AF_INET, SOCK_STREAM, 0)};
  SocketAddress address_ = SocketAddress::of(Endpoint{Ipv4{INADDR_LOOPBACK}, 0});
};

TEST_F(SocketTest, AShortReadDoesNotHideTheEndThatCameWithIt) {
  auto [peer, socket] = connection();
  Reading reading;
  start_reading(socket, reading);
  send_text(peer, "last");
  ::shutdown(peer.get(), SHUT_WR);
  EXPECT_TRUE(run_until([&] { return reading.ended; }));
  EXPECT_EQ(reading.bytes, "last");
}

TEST_F(SocketTest, AShortReadDoesNotHideTheResetThatCameWithIt) {
  auto [peer, socket] = connection();
  Reading reading;
  start_reading(socket, reading);
  send_text(peer, "last");
  const linger at_once{1, 0};
  ::setsockopt(peer.get(), SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
  peer = {};
  EXPECT_TRUE(run_until([&] { return reading.failed; }));
  EXPECT_EQ(reading.bytes, "last");
}

TEST_F(SocketTest, AShortReadDoesNotHideWhatFollowsAnUrgentByte) {
  auto [peer, socket] = connection();
  Reading reading;
  start_reading(socket, reading);
  send_text(peer, "before ");
  send_text(peer, "!", MSG_OOB);
  send_text(peer, "after");
  EXPECT_TRUE(run_until([&] { return reading.bytes == "before after"; }));
}

TEST_F(SocketTest, AShortReadDoesNotHideWhatFollowsADescriptor) {
  std::array<int, 2> ends{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()), 0);
  Socket socket(context_.get_executor(), UniqueFd(ends[0]));
  const auto peer =
      std::make_shared<FrameSocket>(Socket(context_.get_executor(), UniqueFd(ends[1])), 0);
  Reading reading;
  start_reading(socket, reading);
  FrameSocket::Frame first{"a"};
  first.fds.push_back(listener_.duplicate());
  peer->send(std::move(first));
  peer->send({"z"});
  EXPECT_TRUE(run_until([&] { return reading.bytes.ends_with('z'); }));
}

TEST_F(SocketTest, EveryByteArrivesHoweverWritesAndTurnsOfTheLoopInterleave) {
  testing::check_property([&](const std::vector<std::pair<std::string, bool>>& writes) {
    Connection link = connection();
    Reading reading;
    start_reading(link.socket, reading);
    std::string sent;
    bool on_time = true;
    for (const auto& [bytes, then_wait] : writes) {
      send_text(link.peer, bytes);
      sent += bytes;
      if (then_wait && on_time) on_time = run_until([&] { return reading.bytes == sent; });
    }
    link.peer = {};
    RC_ASSERT(run_until([&] { return reading.ended; }) && on_time && reading.bytes == sent);
  });
}

TEST_F(SocketTest, AWaitSeesInputThatWasAnnouncedBeforeIt) {
  Connection link = connection();
  int wakes = 0;
  for (const int expected : {1, 2}) {
    link.socket.when(Readiness::Readable, [&](bool ready) { wakes += ready ? 1 : 0; });
    if (expected == 1) send_text(link.peer, "unread");
    EXPECT_TRUE(run_until([&] { return wakes == expected; }));
  }
}

TEST_F(SocketTest, AWaitToReadLeavesAnEarlierWaitToWriteInForce) {
  Connection link = connection();
  bool may_write = false;
  link.socket.when(Readiness::Writable, [&](bool ready) { may_write = ready; });
  link.socket.when(Readiness::Readable, [](bool) {});
  EXPECT_TRUE(run_until([&] { return may_write; }));
}

TEST_F(SocketTest, CancellingFailsEveryWaitAndLetsTheLoopEnd) {
  Connection link = connection();
  int refusals = 0;
  const auto count = [&](bool ready) { refusals += ready ? 0 : 1; };
  link.socket.when(Readiness::Readable, count);
  link.socket.when(Readiness::Broken, count);
  run_ready();
  cancel(link.socket);
  EXPECT_EQ(refusals, 0);
  close(link.socket);
  link.socket.when(Readiness::Writable, count);
  context_.run_for(std::chrono::seconds(20));
  EXPECT_EQ(refusals, 3);
  EXPECT_TRUE(context_.stopped());
}

TEST_F(SocketTest, ANewSocketHearsNothingOfOneWhoseDuplicateLivesOn) {
  Connection old = connection();
  old.socket.when(Readiness::Readable, [](bool) {});
  const UniqueFd duplicate(::dup(old.socket.native_handle()));
  close(old.socket);
  Connection fresh = connection();
  bool woken = false;
  fresh.socket.when(Readiness::Readable, [&](bool) { woken = true; });
  send_text(old.peer, "for the old one");
  ASSERT_TRUE(has_input(duplicate.get(), 20000));
  run_ready();
  EXPECT_FALSE(woken);
  send_text(fresh.peer, "for the new one");
  EXPECT_TRUE(run_until([&] { return woken; }));
}

TEST_F(SocketTest, APeerThatNeverPausesDoesNotKeepTheLoop) {
  Connection link = connection();
  const std::string flood(4096, 'x');
  send_text(link.peer, flood);
  ASSERT_TRUE(has_input(link.socket.native_handle(), 20000));
  Reading reading;
  std::size_t read_before_other_work = flood.size();
  spawn(context_.get_executor(), read_to_end(link.socket, reading));
  post(context_.get_executor(), [&] { read_before_other_work = reading.bytes.size(); });
  EXPECT_TRUE(run_until([&] { return reading.bytes == flood; }));
  EXPECT_LT(read_before_other_work, 100U);
}

TEST_F(SocketTest, AHeldHandshakeEndsWhenWeWaitForThePeer) {
  UniqueFd fd(::socket(AF_INET, SOCK_STREAM, 0));
  hold_handshake(fd.get());
  ASSERT_EQ(::connect(fd.get(), address_.get(), address_.size), 0);
  Socket socket = adopt(context_.get_executor(), std::move(fd)).value();
  const auto acknowledges_at_once = [&] {
    int on = 0;
    socklen_t size = sizeof(on);
    ::getsockopt(socket.native_handle(), IPPROTO_TCP, TCP_QUICKACK, &on, &size);
    return on != 0;
  };
  // The kernel forgets the option once it has acted on it, and the release must be seen.
  hold_handshake(socket.native_handle());
  socket.release_handshake_on_wait();
  ASSERT_FALSE(acknowledges_at_once());
  socket.when(Readiness::Readable, [](bool) {});
  EXPECT_TRUE(acknowledges_at_once());
}

}  // namespace
}  // namespace outcall::io
