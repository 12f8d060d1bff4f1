#include "control/edge_link/edge_link.hpp"

#include <array>
#include <cerrno>
#include <csignal>

#include <fcntl.h>
#include <spawn.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>
#include <sys/wait.h>

namespace outcall::control {
namespace {

// The largest message is a full DNS cache listing.
constexpr std::size_t kMaxFromEdge = std::size_t{16} << 20;
// An edge that cannot stay up is started no more often than this.
constexpr auto kRestartInterval = std::chrono::milliseconds(500);

Result<pid_t> spawn_edge(const io::UniqueFd& channel_end) {
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, channel_end.get(), wire::kEdgeChannelFd);
  posix_spawn_file_actions_addclosefrom_np(&actions, wire::kEdgeChannelFd + 1);
  std::string program = "outcalld";
  std::string argument(wire::kEdgeArgument);
  const std::array<char*, 3> arguments{program.data(), argument.data(), nullptr};
  pid_t pid = 0;
  // Not the path: after an upgrade that holds another version.
  const int status =
      ::posix_spawn(&pid, "/proc/self/exe", &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  errno = status;
  if (status != 0) return fail_errno("cannot start edge");
  return pid;
}

}  // namespace

EdgeLink::EdgeLink(const io::Executor& executor, const wire::EdgeSettings& settings,
                   NetworkListeners listeners, io::UniqueFd agent_listener)
    : executor_(executor),
      settings_(settings),
      listeners_(std::move(listeners)),
      agent_listener_(std::move(agent_listener)),
      confirmed_(executor) {}

EdgeLink::~EdgeLink() {
  end_process();
}

Result<> EdgeLink::launch() {
  std::array<int, 2> ends{};
  if (::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return fail_errno("cannot make edge's channel");
  }
  io::UniqueFd ours(ends[0]);
  const auto pid = spawn_edge(io::UniqueFd(ends[1]));
  if (!pid) return fail(pid);
  pid_ = *pid;
  channel_ = std::make_shared<io::Channel>(executor_, std::move(ours), kMaxFromEdge);

  io::Fds fds;
  for (const auto& fd : listeners_.dns_udp) fds.push_back(fd.duplicate());
  for (const auto* fd : {&listeners_.dns_tcp, &agent_listener_}) fds.push_back(fd->duplicate());
  for (const auto& fd : listeners_.proxy) fds.push_back(fd.duplicate());
  send(wire::Start{settings_}, std::move(fds));
  for (const auto& greet : greeters_) greet(*channel_);
  io::spawn(executor_, serve_when_informed(channel_));
  return {};
}

// An edge that refused part of its state must not serve with the rest.
io::Task<> EdgeLink::serve_when_informed(ChannelPtr channel) {
  co_await settle();
  if (channel != channel_) co_return;
  send(wire::Serve{});
  co_await settle();
  if (channel == channel_) ready_ = true;
}

void EdgeLink::end_process() {
  channel_.reset();
  ready_ = false;
  if (pid_ != 0) {
    ::kill(pid_, SIGKILL);
    ::waitpid(std::exchange(pid_, 0), nullptr, 0);
  }
  unconfirmed_.clear();
  confirmed_.notify_all();
}

io::Task<> EdgeLink::supervise() {
  while (!stopping_) {
    const auto next_start = io::Clock::now() + kRestartInterval;
    auto running = launch();
    if (running) running = std::unexpected(co_await channel_->run());
    end_process();
    if (stopping_) break;
    spdlog::error("edge stopped ({}); starting it again", running.error().message);
    co_await io::sleep(next_start - io::Clock::now());
  }
}

io::Task<> EdgeLink::stop(std::chrono::seconds grace) {
  stopping_ = true;
  if (!channel_) co_return;
  const ChannelPtr channel = channel_;
  io::Deadline overdue(executor_, [&] { channel->close(); });
  overdue.set(grace + std::chrono::seconds(1));
  const wire::Drain drain{static_cast<std::uint32_t>(grace.count())};
  co_await channel->call(drain);
  channel->close();
}

io::Task<> EdgeLink::settle() {
  const std::uint64_t last = sent_;
  while (!unconfirmed_.empty() && *unconfirmed_.begin() <= last) co_await confirmed_.wait();
}

// Not a coroutine, so that the change counts as unconfirmed before `send` returns.
io::Task<> EdgeLink::confirm(ChannelPtr channel, Answer answer) {
  unconfirmed_.insert(++sent_);
  return await_confirmation(sent_, std::move(channel), std::move(answer));
}

io::Task<> EdgeLink::await_confirmation(std::uint64_t number, ChannelPtr channel, Answer answer) {
  io::Deadline patience(executor_, replacing(channel));
  patience.set(kPatience);
  const auto applied = co_await std::move(answer);
  if (applied) {
    unconfirmed_.erase(number);
    confirmed_.notify_all();
  } else if (applied.error().fault != Fault::Unavailable) {
    spdlog::error("edge refused a change: {}", printable(applied.error().message));
  }
  // It stays unconfirmed until the process has been ended.
  if (!applied) channel->close();
}

std::function<void()> EdgeLink::replacing(ChannelPtr channel) {
  return [channel = std::move(channel)] {
    spdlog::error("edge does not answer");
    channel->close();
  };
}

}  // namespace outcall::control
