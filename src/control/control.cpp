#include "control/control.hpp"

#include <csignal>

#include <boost/asio/io_context.hpp>
#include <grp.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <systemd/sd-daemon.h>

#include "control/api/host_api.hpp"
#include "control/api/metrics.hpp"
#include "control/approvals/approvals.hpp"
#include "control/audit/audit.hpp"
#include "control/audit/packet_recorder.hpp"
#include "control/ca/ca.hpp"
#include "control/docker/engine.hpp"
#include "control/edge_link/edge_calls.hpp"
#include "control/edge_link/edge_link.hpp"
#include "control/edge_link/host_facts.hpp"
#include "control/firewall/kernel.hpp"
#include "control/grants/ledger.hpp"
#include "control/identity/identities.hpp"
#include "control/log.hpp"
#include "control/networks/networks.hpp"
#include "control/requests/requests.hpp"
#include "control/rules/projects.hpp"
#include "control/rules/rulebook.hpp"
#include "control/store/store.hpp"
#include "core/agent_name.hpp"
#include "io/heap.hpp"

namespace outcall::control {
namespace {

constexpr auto kStopGrace = std::chrono::seconds(5);

// Lets the coroutines that are still suspended be destroyed before what they refer to.
class ControlLoop : public io::asio::io_context {
 public:
  ControlLoop() : io_context(1) {}
  using io_context::shutdown;
};

struct Firewall {
  std::unique_ptr<Links> links;
  std::unique_ptr<Kernel> kernel;
};

Result<Firewall> open_firewall(const Settings& settings) {
  auto links = Links::open(settings.bridge);
  if (!links) return fail(links);
  auto kernel = Kernel::open(settings, **links);
  if (!kernel) return fail(kernel);
  return Firewall{std::move(*links), std::move(*kernel)};
}

// All that can fail before the daemon changes anything.
struct Prepared {
  LoadedRules rules;
  std::unique_ptr<Ca> ca;
  std::unique_ptr<Store> store;
  Firewall firewall;
  NetworkListeners listeners;
  SocketFile host_socket;
  SocketFile agent_socket;
  io::UniqueFd metrics_listener;
};

Result<Prepared> prepare_start(const Settings& settings) {
  for (const auto& path : {settings.socket, settings.agent_socket}) {
    if (const auto usable = check_socket_path(path); !usable) return fail(usable);
  }
  auto rules = LoadedRules::read(settings);
  if (!rules) return fail(rules);
  auto ca = Ca::open(settings);
  if (!ca) return fail(ca);
  auto listeners = NetworkListeners::open(settings.edge);
  if (!listeners) return fail(listeners);
  Result<io::UniqueFd> metrics;
  if (settings.metrics_addr) metrics = listen_on(*settings.metrics_addr);
  if (!metrics) return fail(metrics);
  auto firewall = open_firewall(settings);
  if (!firewall) return fail(firewall);
  auto store = Store::open(settings.state_dir);
  if (!store) return fail(store);
  const group* operators = ::getgrnam(settings.operator_group.c_str());
  auto host_socket =
      SocketFile::listen(settings.socket, 0660, operators != nullptr ? operators->gr_gid : 0);
  if (!host_socket) return fail(host_socket);
  auto agent_socket = SocketFile::listen(settings.agent_socket, 0666, 0);
  if (!agent_socket) return fail(agent_socket);
  return Prepared{std::move(*rules),        std::move(*ca),        std::move(*store),
                  std::move(*firewall),     std::move(*listeners), std::move(*host_socket),
                  std::move(*agent_socket), std::move(*metrics)};
}

// The parts of control, joined up.
class Daemon {
 public:
  Daemon(ControlLoop& loop, const Settings& settings, Prepared prepared)
      : loop_(loop),
        executor_(loop.get_executor()),
        own_(std::move(prepared)),
        links_(*own_.firewall.links),
        kernel_(*own_.firewall.kernel),
        engine_(settings.docker_socket),
        audit_(executor_, settings.state_dir / "audit.db", settings.audit_max_size),
        edge_(executor_, settings.edge, std::move(own_.listeners), own_.agent_socket.listener()),
        ledger_(kernel_.grant_sets(),
                {.grants_changed = [this](const wire::ChangeGrants& change) { edge_.send(change); },
                 .captures_lost = [this] { edge_.send(wire::ForgetLeases{}); }}),
        host_(settings, links_, ledger_, edge_),
        rules_(executor_, settings, ledger_, edge_),
        projects_(*own_.store, settings.edge.proxy.has_value()),
        requests_(*own_.store, settings.edge.proxy.has_value(), {},
                  [this](const std::string& agent) { identities_.revise_agent(agent); }),
        networks_(executor_, settings, engine_, links_, kernel_, ledger_),
        identities_(executor_, settings, *own_.store, engine_, kernel_, ledger_, edge_, networks_,
                    audit_),
        approvals_(
            executor_, std::chrono::seconds(settings.ask_timeout_secs), *own_.store,
            {.status_changed = [this](const wire::Question& question,
                                      const std::string& id) { announce(question, id); },
             .standing_changed =
                 [this] { log_failure("applying approvals", identities_.renew_approvals()); }}),
        services_{executor_,   settings, *own_.store, engine_,   links_,    kernel_,
                  ledger_,     edge_,    rules_,      projects_, requests_, networks_,
                  identities_, audit_,   host_,       *own_.ca,  approvals_},
        api_(services_, own_.host_socket.listener()) {
    edge_.on_start([this](io::Channel& channel) { answer_edge_calls(channel, services_); });
    identities_.take_approvals_from([this](const wire::PutCaller& caller) {
      return approvals_.standing_for(caller.id, agent_name(caller.name));
    });
    edge_.on_start([this, again = false](io::Channel&) mutable {
      if (!std::exchange(again, true)) return;
      audit_.record_system({"restarted the edge process, which ended its connections"});
    });
    identities_.on_change([this](const std::string& id) { follow_identity(id); });
    audit_.before_reading([this] { return gather_records(); });
    if (own_.metrics_listener) metrics_.emplace(services_, std::move(own_.metrics_listener));
  }

  Daemon(const Daemon&) = delete;
  ~Daemon() {
    audit_.close();
    loop_.shutdown();
  }

  Result<> run(const io::UniqueFd& signals) {
    const Network network = default_network(services_.settings);
    auto started =
        kernel_.install()
            .and_then([&] {
              return links_.ensure_bridge(network.bridge, network.gateway, network.subnet);
            })
            .and_then([&] { return rules_.adopt(std::move(own_.rules)); });
    if (!started) return started;
    own_.ca->save();
    log_failure("writing the CA bundles", own_.ca->publish_known_bundles());
    kernel_.start(
        executor_,
        {.tampered = [this] { restore(); },
         .refused = [this](const RefusedPacket& packet) { packets_.record(packet); },
         .refused_unseen = [this](Ipv4 source,
                                  std::uint64_t count) { packets_.record_unseen(source, count); }});
    links_.watch(executor_, [this] { host_.read_addresses(); });
    host_.read_addresses();
    const io::ReadWatch signal_watch(executor_, signals.get(), [&] { take_signal(signals); });
    io::spawn(executor_, edge_.supervise());
    io::spawn(executor_, every_second());
    spdlog::info("outcalld {} is listening on {}", OUTCALL_VERSION,
                 services_.settings.socket.string());
    sd_notify(0, "READY=1");
    io::spawn(executor_, identities_.follow());
    loop_.run();
    return {};
  }

 private:
  void restore() {
    spdlog::warn("the firewall was flushed or altered; restoring it, which ends every grant");
    const Result<> restored = ledger_.reset();
    log_failure("restoring the firewall", restored);
    if (!restored) return;
    audit_.tallies().count_firewall_restore();
    audit_.record_system({"restored the firewall, which had been flushed or altered"});
  }

  void follow_identity(const std::string& id) {
    if (const Container* container = identities_.find(id)) {
      audit_.tallies().container_began(id, container->name, container->image, container->terms);
      if (container->address) packets_.began(id, *container->address);
    } else {
      kernel_.flush_refusals();
      packets_.ended(id);
      approvals_.container_ended(id);
      audit_.tallies().container_ended(id);
    }
  }

  io::Task<> gather_records() {
    kernel_.flush_refusals();
    packets_.release();
    co_await edge_.ask(wire::FlushRecords());
  }

  void announce(const wire::Question& question, const std::string& container_id) {
    audit_.publish_approval(
        {wire::to_json(question), container_id, question.container, question.host.text()});
  }

  void take_signal(const io::UniqueFd& signals) {
    signalfd_siginfo signal{};
    if (::read(signals.get(), &signal, sizeof(signal)) <= 0) return;
    if (signal.ssi_signo == SIGHUP) {
      io::spawn(executor_, reload());
    } else if (!std::exchange(stopping_, true)) {
      io::spawn(executor_, stop());
    }
  }

  // The rulebook logs the outcome.
  io::Task<> reload() {
    const auto reloaded = co_await rules_.reload();
    if (!reloaded) co_return;
    audit_.record_operator(
        {fmt::format("reloaded the rules on SIGHUP: {} in force", reloaded->rules_loaded)});
  }

  io::Task<> every_second() {
    for (;;) {
      co_await io::sleep(std::chrono::seconds(1));
      log_failure("ending expired grants", ledger_.sweep(Ledger::WallClock::now()));
      approvals_.sweep(Approvals::WallClock::now());
      host_.read_upstreams();
      own_.ca->save();
    }
  }

  io::Task<> stop() {
    spdlog::info("stopping");
    sd_notify(0, "STOPPING=1");
    const auto deadline = io::Clock::now() + kStopGrace;
    api_.stop_accepting();
    co_await edge_.stop(kStopGrace);
    co_await api_.drain(deadline);
    log_failure("ending all grants", ledger_.flush());
    loop_.stop();
  }

  ControlLoop& loop_;
  io::Executor executor_;
  Prepared own_;
  Links& links_;
  Kernel& kernel_;
  Engine engine_;
  Audit audit_;
  EdgeLink edge_;
  Ledger ledger_;
  PacketRecorder packets_{executor_, audit_, ledger_, kernel_};
  HostFacts host_;
  Rulebook rules_;
  Projects projects_;
  Requests requests_;
  Networks networks_;
  Identities identities_;
  Approvals approvals_;
  Services services_;
  HostApi api_;
  std::optional<MetricsServer> metrics_;
  bool stopping_ = false;
};

// Blocked before any thread exists, so that they arrive only through the descriptor.
io::UniqueFd take_over_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) sigaddset(&signals, signal);
  ::sigprocmask(SIG_BLOCK, &signals, nullptr);
  return io::UniqueFd(::signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
}

}  // namespace

Result<> run(const Settings& settings) {
  const io::UniqueFd signals = take_over_signals();
  if (!signals) return fail_errno("cannot take signals");
  // Each thread's heap would take whole huge pages. Edge inherits this.
  ::prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
  io::give_back_freed_memory(true);
  ::umask(022);  // Containers must be able to enter the agent socket's directory.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  ControlLoop loop;
  auto prepared = prepare_start(settings);
  if (!prepared) return fail(prepared);
  Daemon daemon(loop, settings, std::move(*prepared));
  return daemon.run(signals);
}

Result<> lock(const Settings& settings) {
  // Whatever else is wrong with the path stops the daemon, which is when the lock is needed.
  if (is_daemon_at(settings.socket)) {
    return fail(Fault::Conflict, "a daemon is running at {}", settings.socket.string());
  }
  const auto firewall = open_firewall(settings);
  if (!firewall) return fail(firewall);
  return firewall->kernel->install();
}

}  // namespace outcall::control
