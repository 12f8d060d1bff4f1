#include "control/containers/containers.hpp"

#include <algorithm>

#include <sys/stat.h>
#include <unistd.h>

#include "control/ca/ca.hpp"
#include "control/containers/accounts.hpp"
#include "control/containers/docker_json.hpp"
#include "control/docker/engine.hpp"
#include "control/identity/identities.hpp"
#include "control/log.hpp"
#include "control/networks/networks.hpp"
#include "control/store/store.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kShortestContainerId = 12;
constexpr std::int64_t kDefaultStopSeconds = 10;
constexpr std::int64_t kMaxStopSeconds = 300;
// For what moves files about: a call that timed out could still take effect, unseen.
constexpr auto kSlowDockerCall = std::chrono::seconds(100);

// {"name": name, <verb>: done}
wire::Json outcome_of(std::string_view name, std::string_view verb, bool done) {
  boost::json::object outcome;
  outcome["name"] = name;
  outcome[verb] = done;
  return outcome;
}

template <class T>
bool is_absent(const Result<T>& result) {
  return !result && result.error().fault == Fault::NotFound;
}

std::unexpected<Error> creation_failure(const Blueprint& blueprint, const Error& error) {
  if (error.fault == Fault::NotFound) {
    return fail(error.fault, "{}: {} is not on this machine; pull it first", wire::kNoSuchImage,
                blueprint.request.image);
  }
  if (error.fault == Fault::Conflict) {
    return fail(error.fault, "{} {} already exists", wire::kNameTaken, blueprint.name);
  }
  return std::unexpected(error);
}

}  // namespace

std::string ManagedContainer::path(std::string_view rest) const {
  return fmt::format("/containers/{}{}", id, rest);
}

Containers::Containers(const Services& services)
    : services_(services),
      publisher_(services.executor, services.store, services.identities),
      image_roots_(services),
      starter_(services) {
  services_.identities.on_change([this](const std::string& id) { publisher_.follow(id); });
}

io::Task<Result<ManagedContainer>> Containers::find(std::string name) {
  if (const auto valid = check_container_name(name); !valid) co_return fail(valid);
  auto inspection = co_await engine().get(fmt::format("/containers/{}/json", name));
  if (!inspection && !is_absent(inspection)) co_return fail(inspection);

  ManagedContainer found{.inspection = std::move(inspection).value_or(wire::Json())};
  found.id = wire::text_at(found.inspection, "/Id");
  found.name = container_name(wire::text_at(found.inspection, "/Name"));
  found.running = wire::flag_at(found.inspection, "/State/Running");
  // Docker takes any prefix of an ID, so a name such as "db" could pick another container.
  if (found.name != name && (name.size() < kShortestContainerId || !found.id.starts_with(name))) {
    co_return fail(Fault::NotFound, "there is no container {}", name);
  }
  const std::string label = fmt::format("/Config/Labels/{}", kManagedLabel);
  if (wire::text_at(found.inspection, label) != kManagedValue) {
    co_return fail(Fault::Forbidden, "the container {} is not managed by Outcall", name);
  }
  co_return found;
}

io::Task<Result<std::set<std::string>>> Containers::check_with_docker(const Blueprint& blueprint) {
  const auto network = co_await services_.networks.require(blueprint.network);
  if (!network) co_return fail(network);
  std::set<std::string> existing;
  for (const Volume& volume : blueprint.volumes) {
    if (!volume.is_named()) continue;
    // The local driver can make a volume that is a bind mount under another name.
    const auto known = co_await engine().get("/volumes/" + volume.source);
    if (is_absent(known)) continue;
    if (!known) co_return fail(known);
    existing.insert(volume.source);
    const std::string_view device = wire::text_at(*known, "/Options/device");
    if (!wire::text_at(*known, "/Options/o").contains("bind")) continue;
    const auto allowed = check_mount_source(device, services_.settings);
    if (!allowed) co_return fail(allowed);
  }
  co_return existing;
}

// Docker makes a new volume root's, and nothing in the container could ever change that.
io::Task<Result<>> Containers::hand_over_volumes(std::string id, const UserAccount& account,
                                                 const std::set<std::string>& existing) {
  const auto container = co_await find(id);
  if (!container) co_return fail(container);
  for (const wire::Json& mount : wire::array_at(container->inspection, "/Mounts")) {
    const std::string name(wire::text_at(mount, "/Name"));
    if (wire::text_at(mount, "/Driver") != "local" || existing.contains(name)) continue;
    const std::string path(wire::text_at(mount, "/Source"));
    struct stat status{};
    if (::lstat(path.c_str(), &status) != 0 ||
        (status.st_uid == 0 && ::lchown(path.c_str(), account.uid, account.gid) != 0)) {
      co_return fail_errno(fmt::format("cannot give the volume {} to its user", name));
    }
  }
  co_return Result<>();
}

io::Task<Result<>> Containers::add_ca_bundle(Blueprint& blueprint) {
  const auto roots = co_await image_roots_.of(blueprint.request.image);
  if (!roots) co_return fail(roots);
  const auto bundle = services_.ca.publish_bundle(*roots);
  if (!bundle) co_return fail(bundle);
  for (const Volume& volume : bundle_volumes(*bundle)) blueprint.volumes.push_back(volume);
  co_return Result<>();
}

io::Task<Result<wire::Json>> Containers::create(wire::CreateContainer request) {
  auto blueprint = Blueprint::check(std::move(request), services_.settings, services_.store);
  if (!blueprint) co_return fail(blueprint);
  if (const auto free = Publisher::check_free(blueprint->run.publish); !free) co_return fail(free);
  const auto old_volumes = co_await check_with_docker(*blueprint);
  if (!old_volumes) co_return fail(old_volumes);
  const auto trusting = co_await add_ca_bundle(*blueprint);
  if (!trusting) co_return creation_failure(*blueprint, trusting.error());
  if (blueprint->has_helpers()) add_account_files(*blueprint, services_.settings.state_dir);

  EngineRequest call{.method = "POST",
                     .target = "/containers/create?name=" + blueprint->name,
                     .body = docker_create_body(*blueprint, services_.settings),
                     .timeout = kSlowDockerCall};
  const auto created = co_await engine().request(std::move(call));
  if (!created) co_return creation_failure(*blueprint, created.error());
  const std::string id(wire::text_at(*created, "/Id"));
  const auto handed = co_await hand_over_volumes(id, blueprint->account, *old_volumes);
  log_failure("preparing a container's volumes", handed);

  Result<> ready;
  if (blueprint->has_run_settings()) {
    ready = services_.store.put_run(id, blueprint->run, blueprint->secrets);
  }
  if (ready && blueprint->request.start.value_or(true)) ready = co_await launch(id);
  if (!ready) {
    co_await discard(id);
    co_return fail(ready);
  }
  wire::Json outcome = outcome_of(blueprint->name, "created", true);
  outcome.get_object()["container_id"] = id;
  co_return outcome;
}

io::Task<Result<wire::Confinement>> Containers::confinement(std::string network) {
  const auto name = full_network_name(network);
  if (!name) co_return fail(name);
  const auto managed = co_await services_.networks.require(*name);
  if (!managed) co_return fail(managed);
  const auto bundle = services_.ca.publish_bundle("");
  if (!bundle) co_return fail(bundle);
  const Settings& settings = services_.settings;
  wire::Confinement needs{.label = fmt::format("{}={}", kManagedLabel, kManagedValue),
                          .network = *name,
                          .dns = settings.edge.dns.address};
  for (const auto& volumes : {helper_volumes(settings), bundle_volumes(*bundle)}) {
    for (const Volume& volume : volumes)
      needs.mounts.push_back({volume.source, volume.destination});
  }
  for (const std::string_view key : kTrustVariables) {
    needs.env.push_back(fmt::format("{}={}", key, kCaBundleMount));
  }
  co_return needs;
}

io::Task<Result<>> Containers::launch(std::string id) {
  if (!services_.identities.healthy()) {
    co_return fail(Fault::Unavailable, "the daemon is not following Docker yet; try again shortly");
  }
  Result<> launched = publisher_.claim(id);
  if (launched) launched = co_await starter_.start(id);
  if (launched) launched = co_await services_.identities.refresh(id);
  publisher_.follow(id);
  co_return launched;
}

io::Task<Result<wire::Json>> Containers::start(wire::NamedContainer request) {
  const auto container = co_await find(request.name);
  if (!container) co_return fail(container);
  if (!container->running) {
    const auto launched = co_await launch(container->id);
    if (!launched) co_return fail(launched);
  }
  co_return outcome_of(container->name, "started", !container->running);
}

io::Task<Result<wire::Json>> Containers::list(bool in_detail) {
  const std::string filter = fmt::format(R"({{"label":["{}={}"]}})", kManagedLabel, kManagedValue);
  const auto listing =
      co_await engine().get("/containers/json?all=true&filters=" + io::url_escape(filter));
  if (!listing) co_return fail(listing);
  const auto describe = in_detail ? container_detail : container_summary;
  boost::json::array summaries;
  // A listing has no exit code, and may give an image's ID for its name.
  for (const wire::Json& item : wire::array_at(*listing, "")) {
    const auto container = co_await find(std::string(wire::text_at(item, "/Id")));
    if (is_absent(container)) continue;
    if (!container) co_return fail(container);
    summaries.push_back(
        describe(container->inspection, services_.identities.unconfined(container->id)));
  }
  std::sort(summaries.begin(), summaries.end(), [](const wire::Json& a, const wire::Json& b) {
    return wire::text_at(a, "/name") < wire::text_at(b, "/name");
  });
  co_return wire::Json(std::move(summaries));
}

io::Task<Result<wire::Json>> Containers::inspect(std::string name) {
  const auto container = co_await find(name);
  if (!container) co_return fail(container);
  co_return container_detail(container->inspection, services_.identities.unconfined(container->id));
}

// Docker's event would do the same a moment later, but the caller may rely on it at once.
io::Task<> Containers::notice_end(std::string id) {
  if (services_.identities.find(id) == nullptr) co_return;
  const auto refreshed = co_await services_.identities.refresh(id);
  log_failure("ending a container's access", refreshed);
}

io::Task<Result<wire::Json>> Containers::stop(wire::StopContainer request) {
  const std::int64_t seconds = request.timeout.value_or(kDefaultStopSeconds);
  if (seconds < 0 || seconds > kMaxStopSeconds) {
    co_return fail(Fault::Invalid, "timeout must be from 0 to {} seconds, not {}", kMaxStopSeconds,
                   seconds);
  }
  const auto container = co_await find(request.name);
  if (!container) co_return fail(container);
  if (container->running) {
    EngineRequest call{.method = "POST",
                       .target = container->path(fmt::format("/stop?t={}", seconds)),
                       .timeout = std::chrono::seconds(seconds) + kSlowDockerCall};
    const auto stopped = co_await engine().request(std::move(call));
    if (!stopped && !is_absent(stopped)) co_return fail(stopped);
    co_await notice_end(container->id);
  }
  co_return outcome_of(container->name, "stopped", container->running);
}

io::Task<Result<>> Containers::destroy(std::string id, bool force) {
  EngineRequest call{.method = "DELETE",
                     .target = fmt::format("/containers/{}?v=true&force={}", id, force),
                     .timeout = kSlowDockerCall};
  const auto removed = co_await engine().request(std::move(call));
  if (!removed && !is_absent(removed)) co_return fail(removed);
  co_await notice_end(id);
  log_failure("forgetting a container's settings", services_.store.remove_run(id));
  co_return Result<>();
}

io::Task<> Containers::discard(std::string id) {
  const auto destroyed = co_await destroy(id, true);
  // Docker answers so while someone else is removing it.
  if (!destroyed && destroyed.error().fault == Fault::Conflict) co_return;
  log_failure("removing a container", destroyed);
}

io::Task<Result<wire::Json>> Containers::remove(wire::RemoveContainer request) {
  const auto container = co_await find(request.name);
  if (is_absent(container)) co_return outcome_of(request.name, "removed", false);
  if (!container) co_return fail(container);
  const bool force = request.force.value_or(false);
  if (container->running && !force) {
    co_return fail(Fault::Conflict, "the container {} is running; stop it first, or use force",
                   container->name);
  }
  const auto destroyed = co_await destroy(container->id, force);
  if (!destroyed) co_return fail(destroyed);
  co_return outcome_of(container->name, "removed", true);
}

}  // namespace outcall::control
