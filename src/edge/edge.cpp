#include "edge/edge.hpp"

#include <csignal>
#include <cstdlib>
#include <optional>

#include <boost/asio/io_context.hpp>
#include <spdlog/spdlog.h>
#include <sys/resource.h>
#include <unistd.h>

#include "edge/confinement.hpp"
#include "edge/server.hpp"
#include "edge/snapshot_builder.hpp"
#include "io/channel.hpp"
#include "io/heap.hpp"
#include "wire/edge_status.hpp"
#include "wire/to_edge.hpp"

namespace outcall::edge {
namespace {

using Acknowledgement = io::Task<Result<wire::Nothing>>;

// Control is trusted, and 64 MiB of rules may grow severalfold as JSON.
constexpr std::size_t kMaxControlMessage = std::size_t{1} << 30;

Acknowledgement acknowledge(Result<> outcome, std::optional<io::Task<>> work = {}) {
  if (work) co_await std::move(*work);
  if (!outcome) co_return fail(outcome);
  co_return wire::Nothing{};
}

io::Task<Result<wire::ProxyCounters>> report_proxy_counters(Server& server) {
  co_return co_await server.proxy_counters();
}

// Answers control. No handler here is a coroutine: each has made its change, and queued it on the
// loops, before the channel reads on.
class Process {
 public:
  explicit Process(const io::Executor& executor)
      : executor_(executor),
        channel_(executor, io::UniqueFd(wire::kEdgeChannelFd), kMaxControlMessage) {
    channel_.on<wire::Start>([this](wire::Start call, io::Fds listeners) {
      Result<> started = start(std::move(call.settings), std::move(listeners));
      // Control's next call will end this process, perhaps before the answer has gone out.
      if (!started) spdlog::error("cannot start: {}", started.error().message);
      return acknowledge(std::move(started));
    });
  }

  // Leaves without unwinding: the loops hold nothing that outlives the process, and exit handlers
  // may need what confinement took away.
  io::Task<> run() {
    const Error closed = co_await channel_.run();
    spdlog::debug("edge is ending: {}", closed.message);
    std::_Exit(EXIT_SUCCESS);
  }

 private:
  Result<> start(wire::EdgeSettings settings, io::Fds listeners) {
    if (server_) return fail(Fault::Conflict, "edge has already started");
    if (settings.loops == 0 || listeners.size() != Server::listener_count(settings)) {
      return fail(Fault::Invalid, "edge got {} listeners for {} loops", listeners.size(),
                  settings.loops);
    }
    if (auto dropped = drop_privileges(settings.uid, settings.gid); !dropped) return dropped;
    snapshots_.emplace(settings.proxy.has_value());
    server_.emplace(std::move(settings), ControlLink{executor_, channel_}, std::move(listeners));
    if (auto restricted = restrict_system_calls(); !restricted) return restricted;
    // Only now is there a call that makes edge touch traffic.
    follow<wire::SetRules, wire::SetHost, wire::SetIdentityHealth, wire::PutCaller,
           wire::DropCaller, wire::ChangeGrants, wire::ForgetLeases, wire::SetTrust,
           wire::ForgetLeaves>();
    answer_commands();
    answer_questions();
    return {};
  }

  template <class... Calls>
  void follow() {
    (channel_.on<Calls>([this](const auto& call, io::Fds) {
      constexpr bool kCompiles = std::is_same_v<Calls, wire::SetRules>;
      if (kCompiles && compiling_++ == 0) io::give_back_freed_memory(true);
      Result<> applied = snapshots_->apply(call);
      io::Task<> published = server_->publish(snapshots_->current());
      return acknowledge(std::move(applied),
                         kCompiles ? end_compiling(std::move(published)) : std::move(published));
    }),
     ...);
  }

  // The old rules are freed once the new ones are everywhere.
  io::Task<> end_compiling(io::Task<> published) {
    co_await std::move(published);
    if (--compiling_ == 0) io::give_back_freed_memory(false);
  }

  void answer_commands() {
    channel_.on<wire::Serve>([this](wire::Serve, io::Fds) {
      if (std::exchange(serving_, true)) return acknowledge({});
      return acknowledge({}, server_->serve());
    });
    channel_.on<wire::Drain>([this](wire::Drain call, io::Fds) {
      return acknowledge({}, server_->drain(std::chrono::seconds(call.grace_secs)));
    });
    channel_.on<wire::FlushRecords>(
        [this](wire::FlushRecords, io::Fds) { return acknowledge({}, server_->flush_records()); });
    channel_.on<wire::FlushDnsCache>([this](wire::FlushDnsCache, io::Fds) {
      return server_->ask_filter<wire::DnsCacheFlushed>(
          [](dns::Filter& filter) { return filter.flush_cache(); });
    });
  }

  void answer_questions() {
    channel_.on<wire::GetDnsCounters>([this](wire::GetDnsCounters, io::Fds) {
      return server_->ask_filter<wire::DnsCounters>(
          [](dns::Filter& filter) { return filter.counters(); });
    });
    channel_.on<wire::GetDnsCache>([this](wire::GetDnsCache call, io::Fds) {
      return server_->ask_filter<wire::DnsCacheReport>(
          [call](dns::Filter& filter) { return filter.cache_report(call.entries); });
    });
    channel_.on<wire::GetProxyCounters>(
        [this](wire::GetProxyCounters, io::Fds) { return report_proxy_counters(*server_); });
  }

  io::Executor executor_;
  io::Channel channel_;
  std::optional<SnapshotBuilder> snapshots_;
  std::optional<Server> server_;
  int compiling_ = 0;
  bool serving_ = false;
};

void prepare_process() {
  // A terminal or systemd signals both processes, and control says when edge is to stop.
  for (const int number : {SIGINT, SIGTERM, SIGHUP, SIGPIPE}) std::signal(number, SIG_IGN);
  // A descriptor that control let slip, its Docker connection say, would outlast confinement.
  ::closefrom(wire::kEdgeChannelFd + 1);
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
}

}  // namespace

int run() {
  prepare_process();
  io::asio::io_context context(1);
  Process process(context.get_executor());
  io::spawn(context.get_executor(), process.run());
  context.run();
  return EXIT_FAILURE;
}

}  // namespace outcall::edge
