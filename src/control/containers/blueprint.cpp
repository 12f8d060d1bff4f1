#include "control/containers/blueprint.hpp"

#include <algorithm>
#include <array>
#include <set>

#include "control/containers/github_access.hpp"
#include "control/networks/networks.hpp"
#include "control/rules/projects.hpp"
#include "control/store/store.hpp"
#include "core/path.hpp"
#include "core/text.hpp"
#include "io/files.hpp"
#include "wire/run_policy.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxContainerName = 128;
constexpr std::size_t kMaxImageName = 512;
constexpr std::int64_t kMinMemory = std::int64_t{6} << 20;
// The kernel's own bounds.
constexpr std::int64_t kMinCpuShares = 2;
constexpr std::int64_t kMaxCpuShares = 262144;
constexpr std::int64_t kMaxPids = 4194304;

using Words = std::vector<std::string>;

Result<> check_bounds(std::string_view field, std::optional<std::int64_t> value, std::int64_t min,
                      std::int64_t max) {
  if (!value || (*value >= min && *value <= max)) return {};
  return fail(Fault::Invalid, "{} must be from {} to {}, not {}", field, min, max, *value);
}

Result<> check_no_nul(std::string_view field, const Words& words) {
  for (const std::string& word : words) {
    if (word.contains('\0')) {
      return fail(Fault::Invalid, "{} may not hold a NUL character", field);
    }
  }
  return {};
}

Result<> check_plain_fields(const wire::CreateContainer& request) {
  if (request.memory_limit.value_or(kMinMemory) < kMinMemory) {
    return fail(Fault::Invalid, "memory_limit must be at least 6 MiB, not {} bytes",
                *request.memory_limit);
  }
  if (request.name && request.name->size() == 1) {
    return fail(Fault::Invalid, "the name {} is too short: Docker needs two characters or more",
                quote(*request.name));
  }
  if (request.working_dir && !request.working_dir->starts_with('/')) {
    return fail(Fault::Invalid, "working_dir {} is not an absolute path",
                quote(*request.working_dir));
  }
  for (const Result<>& checked :
       {check_image_name(request.image),
        request.name ? check_container_name(*request.name) : Result<>(),
        check_bounds("cpu_shares", request.cpu_shares, kMinCpuShares, kMaxCpuShares),
        check_bounds("pids_limit", request.pids_limit, 1, kMaxPids),
        check_variables(request.env.value_or(Words())),
        check_no_nul("cmd", request.cmd.value_or(Words())),
        check_no_nul("entrypoint", request.entrypoint.value_or(Words())),
        check_no_nul("working_dir", {request.working_dir.value_or("")})}) {
    if (!checked) return checked;
  }
  return {};
}

Result<UserAccount> account_of(const wire::CreateContainer& request) {
  UserAccount account{.home = std::string(wire::kDefaultHome)};
  for (const std::string& variable : request.env.value_or(Words())) {
    if (variable.starts_with("HOME=")) account.home = variable.substr(5);
  }
  const auto home = check_mount_destination(account.home);
  if (!home) return fail(Fault::Invalid, "HOME cannot be made writable: {}", home.error().message);
  account.home = *home;
  if (!request.user) return account;

  const auto parts = split(*request.user, ':');
  const auto uid = parse_number<std::int32_t>(parts.front());
  const auto gid = parse_number<std::int32_t>(parts.back());
  if (parts.size() != 2 || uid.value_or(0) <= 0 || gid.value_or(0) <= 0) {
    return fail(Fault::Invalid, "user {} is not UID:GID in numbers, with neither of them 0",
                quote(*request.user));
  }
  account.uid = *uid;
  account.gid = *gid;
  return account;
}

std::string_view key_of(std::string_view variable) {
  return variable.substr(0, variable.find('='));
}

bool sets_variable(const Words& env, std::string_view key) {
  return std::any_of(env.begin(), env.end(), [&](const auto& item) { return key_of(item) == key; });
}

Words environment_of(const Blueprint& blueprint, const Settings& settings) {
  Words env = blueprint.request.env.value_or(Words());
  std::erase_if(env, [](std::string_view variable) {
    const std::string_view key = key_of(variable);
    return key == "HOME" || wire::is_proxy_variable(key);
  });
  env.push_back("HOME=" + blueprint.account.home);
  for (const std::string_view key : kTrustVariables) {
    if (!sets_variable(env, key)) env.push_back(fmt::format("{}={}", key, kCaBundleMount));
  }
  // Docker's init then signals the command's whole group, as a terminal would. A shell that alone
  // gets SIGINT goes on waiting for its child.
  env.emplace_back("TINI_KILL_PROCESS_GROUP=1");
  // That group is made just after the fork. Some builds of the init warn of a signal that comes
  // sooner, as the terminal's first resize may.
  if (!sets_variable(env, "TINI_VERBOSITY")) env.emplace_back("TINI_VERBOSITY=0");
  if (!settings.edge.proxy) return env;
  // Interception offers HTTP/2 for every host, and over it libcurl 7.88 damages or stalls a large
  // push, whatever the server. This is the variable behind `git -c`.
  if (!sets_variable(env, "GIT_CONFIG_PARAMETERS")) {
    env.emplace_back("GIT_CONFIG_PARAMETERS='http.version=HTTP/1.1'");
  }
  const std::string url = "http://" + settings.edge.proxy->text();
  for (const std::string_view key : wire::kProxyVariables) {
    env.push_back(
        fmt::format("{}={}", key, to_lower(key) == "no_proxy" ? "localhost,127.0.0.1" : url));
  }
  return env;
}

// An agent remembers its key between runs, so a project's placeholders stay the same.
Result<std::string> placeholder_seed(const std::optional<std::string>& project, Store& store) {
  if (!project) return io::random_hex(Store::kKeyBytes);
  return store.placeholder_key().transform([&](const std::string& key) { return key + *project; });
}

Result<> add_secrets(Blueprint& blueprint, const Settings& settings, Store& store) {
  const auto& asked = blueprint.request.secrets;
  if (!asked || asked->empty()) return {};
  if (!settings.edge.proxy) {
    return fail(Fault::Invalid, "secrets need the proxy, and the daemon runs with --no-proxy");
  }
  const auto seed = placeholder_seed(blueprint.run.project, store);
  if (!seed) return fail(seed);
  auto held = hold_secrets(*asked, blueprint.name, store.secrets(), *seed);
  if (!held) return fail(held);
  blueprint.secrets = std::move(*held);
  for (const HeldSecret& secret : blueprint.secrets) {
    if (sets_variable(blueprint.env, secret.name)) {
      return fail(Fault::Invalid, "{} cannot be a secret: env, or Outcall itself, sets it too",
                  secret.name);
    }
    blueprint.env.push_back(fmt::format("{}={}", secret.name, secret.placeholder));
  }
  add_github_access(blueprint.env, blueprint.secrets, store.secrets());
  return {};
}

Result<std::vector<Volume>> volumes_of(const Blueprint& blueprint, const Settings& settings) {
  std::vector<Volume> volumes;
  std::set<std::string> destinations;
  for (const std::string& text : blueprint.request.volumes.value_or(Words())) {
    auto volume = Volume::parse(text, settings);
    if (!volume) return fail(volume);
    if (!destinations.insert(volume->destination).second) {
      return fail(Fault::Invalid, "two volumes are mounted at {}", quote(volume->destination));
    }
    volumes.push_back(std::move(*volume));
  }
  if (!blueprint.has_helpers()) return volumes;
  for (const Volume& helper : helper_volumes(settings)) {
    if (std::error_code error; !std::filesystem::exists(helper.source, error)) {
      return fail(Fault::Invalid, "cannot mount {} into the container: {} is missing",
                  helper.destination, helper.source);
    }
    volumes.push_back(helper);
  }
  return volumes;
}

Result<std::vector<std::uint16_t>> ports_of(
    std::string_view field, const std::optional<std::vector<std::uint16_t>>& given) {
  if (!given) return {};
  const std::set<std::uint16_t> ports(given->begin(), given->end());
  if (ports.contains(0)) return fail(Fault::Invalid, "{} takes ports from 1 to 65535", field);
  return std::vector<std::uint16_t>(ports.begin(), ports.end());
}

Result<wire::RunSettings> run_settings_of(const wire::CreateContainer& request,
                                          const Settings& settings) {
  const auto host_ports = ports_of("host_ports", request.host_ports);
  if (!host_ports) return fail(host_ports);
  if (!host_ports->empty() && !settings.edge.proxy) {
    return fail(Fault::Invalid, "host_ports needs the proxy, and the daemon runs with --no-proxy");
  }
  const policy::Mode mode = request.mode.value_or(policy::Mode::Enforce);
  if (mode != policy::Mode::Enforce && !settings.edge.proxy) {
    return fail(Fault::Invalid,
                "asking and learning need the proxy, and the daemon runs with --no-proxy");
  }
  const auto publish = ports_of("publish", request.publish);
  if (!publish) return fail(publish);
  wire::PutCaller caller{
      .run = {request.rule_file, request.only.value_or(false), *host_ports, *publish, mode}};
  if (request.project) {
    const auto key = project_key(*request.project);
    if (!key) return fail(key);
    caller.run.project = *key;
  }
  const auto policy = wire::policy_of(caller, settings.edge.proxy.has_value());
  if (!policy) return fail(Fault::Invalid, "{}", policy.error().message);
  return caller.run;
}

}  // namespace

Result<> check_container_name(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxContainerName && is_alnum(name.front()) &&
      is_alnum_or(name, "_.-")) {
    return {};
  }
  return fail(Fault::Invalid,
              "{} is not a container name: use a letter or digit, then up to 127 of A-Za-z0-9_.-",
              quote(name));
}

Result<> check_image_name(std::string_view image) {
  // The name becomes part of a path in Docker's API, which dot segments would redirect.
  if (!image.empty() && image.size() <= kMaxImageName && is_alnum(image.front()) &&
      is_alnum(image.back()) && is_alnum_or(image, "_.-/:@") && !image.contains("/.") &&
      !image.contains("//")) {
    return {};
  }
  return fail(Fault::Invalid, "{} is not an image name", quote(image));
}

Result<> check_variables(const std::vector<std::string>& env) {
  for (std::size_t i = 0; i < env.size(); ++i) {
    // The item is not quoted: it may be a secret that has lost its key.
    if (const std::size_t equals = env[i].find('='); equals == 0 || equals == std::string::npos) {
      return fail(Fault::Invalid, "env[{}] is not of the form KEY=VALUE", i);
    }
  }
  return check_no_nul("env", env);
}

Result<Blueprint> Blueprint::check(wire::CreateContainer request, const Settings& settings,
                                   Store& store) {
  if (const auto checked = check_plain_fields(request); !checked) return fail(checked);
  auto network = full_network_name(request.network.value_or(""));
  if (!network) return fail(network);
  auto account = account_of(request);
  if (!account) return fail(account);
  auto run = run_settings_of(request, settings);
  if (!run) return fail(run);

  Blueprint blueprint{.name = request.name.value_or("outcall-" + io::random_hex(4)),
                      .network = std::move(*network),
                      .account = std::move(*account),
                      .run = std::move(*run)};
  blueprint.request = std::move(request);
  auto volumes = volumes_of(blueprint, settings);
  if (!volumes) return fail(volumes);
  blueprint.volumes = std::move(*volumes);
  blueprint.env = environment_of(blueprint, settings);
  if (const auto added = add_secrets(blueprint, settings, store); !added) return fail(added);
  return blueprint;
}

bool Blueprint::has_run_settings() const {
  return run.rule_file || run.project || run.only || run.mode != policy::Mode::Enforce ||
         !run.host_ports.empty() || !run.publish.empty() || !secrets.empty();
}

bool Blueprint::is_mounted(std::string_view path) const {
  return std::any_of(volumes.begin(), volumes.end(),
                     [&](const Volume& volume) { return is_within(path, volume.destination); });
}

}  // namespace outcall::control
