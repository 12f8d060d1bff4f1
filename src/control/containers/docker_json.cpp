#include "control/containers/docker_json.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace outcall::control {
namespace {

constexpr std::int64_t kDefaultMemory = std::int64_t{4} << 30;
constexpr std::int64_t kDefaultCpuShares = 1024;
constexpr std::int64_t kDefaultPids = 4096;

// /tmp and HOME, unless a volume provides them.
boost::json::object scratch_mounts(const Blueprint& blueprint) {
  const UserAccount& account = blueprint.account;
  // Both belong to the user, as runc may give a tmpfs the mode of the directory beneath it.
  const auto options = [&](std::string_view mode) {
    return fmt::format("rw,exec,nosuid,nodev,mode={},uid={},gid={}", mode, account.uid,
                       account.gid);
  };
  boost::json::object mounts;
  if (!blueprint.is_mounted(account.home)) mounts[account.home] = options("700");
  if (!blueprint.is_mounted("/tmp")) mounts["/tmp"] = options("1777");
  return mounts;
}

boost::json::object host_config(const Blueprint& blueprint, const Settings& settings) {
  using boost::json::array;
  const wire::CreateContainer& request = blueprint.request;
  array binds;
  for (const Volume& volume : blueprint.volumes) binds.emplace_back(volume.text());
  boost::json::object config;
  config["NetworkMode"] = blueprint.network;
  config["Dns"] = array(1, wire::to_json(settings.edge.dns.address));
  config["DnsOptions"] = array(1, "ndots:0");
  // With the host's search domains, each refused name would be tried and refused several times.
  config["DnsSearch"] = array(1, ".");
  config["CapDrop"] = array(1, "ALL");
  config["SecurityOpt"] = array(1, "no-new-privileges");
  config["Init"] = true;
  config["ReadonlyRootfs"] = true;
  config["Tmpfs"] = scratch_mounts(blueprint);
  config["Binds"] = std::move(binds);
  config["Memory"] = request.memory_limit.value_or(kDefaultMemory);
  config["CpuShares"] = request.cpu_shares.value_or(kDefaultCpuShares);
  config["PidsLimit"] = request.pids_limit.value_or(kDefaultPids);
  if (const auto& size = request.terminal_size) {
    config["ConsoleSize"] = array{size->rows, size->columns};
  }
  return config;
}

// The name of the network that it was started on, and Docker's details of its place there.
std::pair<std::string_view, const wire::Json*> first_network(const wire::Json& inspection) {
  const auto& networks = wire::object_at(inspection, "/NetworkSettings/Networks");
  const std::string_view mode = wire::text_at(inspection, "/HostConfig/NetworkMode");
  if (const wire::Json* place = networks.if_contains(mode)) return {mode, place};
  if (networks.empty()) return {mode, nullptr};
  return {networks.begin()->key(), &networks.begin()->value()};
}

}  // namespace

wire::Json docker_create_body(const Blueprint& blueprint, const Settings& settings) {
  const wire::CreateContainer& request = blueprint.request;
  const bool interactive = request.interactive.value_or(false);
  const bool tty = request.tty.value_or(false);
  boost::json::object labels;
  labels[kManagedLabel] = kManagedValue;
  labels[kNetworkLabel] = blueprint.network;
  labels["outcall.created-at"] = format_time(std::chrono::system_clock::now());

  boost::json::object body;
  body["Image"] = request.image;
  body["User"] = fmt::format("{}:{}", blueprint.account.uid, blueprint.account.gid);
  body["Env"] = wire::to_json(blueprint.env);
  body["Cmd"] = wire::to_json(request.cmd);
  body["Entrypoint"] = wire::to_json(request.entrypoint);
  body["WorkingDir"] = request.working_dir.value_or("");
  body["Labels"] = std::move(labels);
  body["StopSignal"] = "SIGTERM";
  body["Tty"] = tty;
  body["OpenStdin"] = interactive;
  // The end of a client's input is the end of the process's, as with a pipe.
  body["StdinOnce"] = interactive && !tty;
  body["HostConfig"] = host_config(blueprint, settings);
  return body;
}

wire::Json container_summary(const wire::Json& inspection,
                             const std::optional<Unconfined>& unconfined) {
  const std::string_view state = wire::text_at(inspection, "/State/Status");
  const std::string_view created = wire::text_at(inspection, "/Created");
  const std::size_t fraction = created.find('.');
  boost::json::object summary;
  summary["container_id"] = wire::text_at(inspection, "/Id");
  summary["name"] = container_name(wire::text_at(inspection, "/Name"));
  summary["image"] = wire::text_at(inspection, "/Config/Image");
  summary["state"] = state;
  summary["network"] = first_network(inspection).first;
  summary["created_at"] = fmt::format("{}{}", created.substr(0, fraction),
                                      fraction != std::string_view::npos ? "Z" : "");
  summary["exit_code"] = state == "exited" || state == "dead"
                             ? wire::json_at(inspection, "/State/ExitCode")
                             : wire::Json();
  summary["unconfined"] = wire::to_json(unconfined);
  return summary;
}

wire::Json container_detail(const wire::Json& inspection,
                            const std::optional<Unconfined>& unconfined) {
  std::vector<std::string> mounts;
  for (const wire::Json& mount : wire::array_at(inspection, "/Mounts")) {
    const bool named = wire::text_at(mount, "/Type") == "volume";
    mounts.emplace_back(fmt::format("{}:{}{}", wire::text_at(mount, named ? "/Name" : "/Source"),
                                    wire::text_at(mount, "/Destination"),
                                    wire::flag_at(mount, "/RW") ? "" : ":ro"));
  }
  std::sort(mounts.begin(), mounts.end());  // Docker's order changes from call to call.
  boost::json::array env;
  for (const wire::Json& item : wire::array_at(inspection, "/Config/Env")) {
    const std::string_view variable = wire::text_at(item, "");
    env.emplace_back(fmt::format("{}=<redacted>", variable.substr(0, variable.find('='))));
  }
  const wire::Json* const place = first_network(inspection).second;
  const std::string_view address = place != nullptr ? wire::text_at(*place, "/IPAddress") : "";

  wire::Json detail = container_summary(inspection, unconfined);
  boost::json::object& fields = detail.get_object();
  fields["ip_address"] = address.empty() ? wire::Json() : wire::to_json(address);
  fields["mounts"] = wire::to_json(mounts);
  fields["env"] = std::move(env);
  return detail;
}

}  // namespace outcall::control
