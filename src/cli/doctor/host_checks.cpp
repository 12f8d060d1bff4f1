#include "cli/doctor/host_checks.hpp"

#include <algorithm>
#include <cerrno>

#include <grp.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "cli/command.hpp"
#include "cli/service.hpp"

namespace outcall::cli {
namespace {

using wire::Check;
using wire::Finding;

constexpr std::pair kOldestKernel{6, 1};

bool is_listed_in(const group& members, std::string_view user) {
  for (char* const* member = members.gr_mem; *member != nullptr; ++member) {
    if (user == *member) return true;
  }
  return false;
}

std::string mend_for_access(const Client& client) {
  struct stat socket{};
  const group* const operators =
      ::stat(client.socket_path().c_str(), &socket) == 0 ? ::getgrgid(socket.st_gid) : nullptr;
  const passwd* const user = ::getpwuid(::geteuid());
  if (operators == nullptr || user == nullptr) return "run outcall with sudo";
  if (socket.st_gid == 0) {
    return fmt::format(
        "sudo groupadd -f --system outcall && sudo usermod -aG outcall {}, then restart the daemon "
        "and log in again",
        user->pw_name);
  }
  if (is_listed_in(*operators, user->pw_name)) {
    return fmt::format("you joined the group since you logged in; log in again, or run: newgrp {}",
                       operators->gr_name);
  }
  return fmt::format("sudo usermod -aG {} {}, then log in again", operators->gr_name,
                     user->pw_name);
}

Check check_socket(const Client& client) {
  const std::string& path = client.socket_path();
  if (::access(path.c_str(), W_OK) != 0 && errno == EACCES) {
    return {Finding::Fail, "socket", fmt::format("you may not use {}", path),
            mend_for_access(client)};
  }
  if (!is_daemon_present(client)) {
    return {Finding::Fail, "socket", fmt::format("no daemon listens on {}", path),
            as_root(client, "start")};
  }
  return {Finding::Pass, "socket", fmt::format("you may use {}", path)};
}

// All that can be seen without the daemon, as the caller may have no access to Docker.
Check check_docker_socket() {
  const std::string host = environment("DOCKER_HOST").value_or("");
  const std::string path = host.starts_with("unix://") ? host.substr(7) : "/var/run/docker.sock";
  if (::access(path.c_str(), F_OK) == 0) {
    return {Finding::Pass, "Docker", fmt::format("its socket is at {}", path)};
  }
  return {Finding::Fail, "Docker", fmt::format("there is no socket at {}", path),
          std::string(wire::kDockerMend)};
}

void add_health(wire::Checks& checks, const Client& client, const Result<wire::Json>& health) {
  const std::string restart = as_root(client, "stop") + " && " + as_root(client, "start");
  if (!health) {
    const bool hung = health.error().fault == Fault::Timeout;
    checks.push_back(
        {Finding::Fail, "daemon", health.error().message,
         hung ? restart : "mend what is named here or below; see: outcall daemon logs"});
    return;
  }
  const std::string_view version = wire::text_at(*health, "/version");
  checks.push_back({Finding::Pass, "daemon", fmt::format("outcalld {} is ready", version)});
  if (version != OUTCALL_VERSION) {
    checks.back() = {Finding::Warn, "daemon",
                     fmt::format("outcalld is {}, and outcall {}", version, OUTCALL_VERSION),
                     restart};
  }
  for (const wire::Json& warning : wire::array_at(*health, "/warnings")) {
    checks.push_back({Finding::Warn, "daemon", std::string(wire::text_at(warning, "")),
                      "mend the file or disk that it names; see: outcall daemon logs"});
  }
}

}  // namespace

Check check_kernel(std::string_view release) {
  const auto number_at = [parts = split(release, '.')](std::size_t i) {
    const std::string_view part = i < parts.size() ? parts[i] : "";
    return parse_number<int>(part.substr(0, part.find_first_not_of("0123456789"))).value_or(0);
  };
  if (std::pair(number_at(0), number_at(1)) >= kOldestKernel) {
    return {Finding::Pass, "kernel", fmt::format("Linux {}", release)};
  }
  // A distribution may have added all that is needed. If not, the daemon's checks fail.
  return {Finding::Warn, "kernel",
          fmt::format("Linux {} is older than {}.{}, and may lack what the firewall needs", release,
                      kOldestKernel.first, kOldestKernel.second),
          "install a newer kernel"};
}

wire::Checks check_host(const Client& client, const std::optional<HostPort>& target) {
  utsname system{};
  ::uname(&system);
  wire::Checks checks{check_kernel(system.release), check_socket(client)};
  if (checks.back().status == Finding::Fail) {
    checks.push_back(check_docker_socket());
    return checks;
  }
  const auto health = client.within(Client::kGlance).get("/health");
  add_health(checks, client, health);
  if (!health && health.error().fault == Fault::Timeout) return checks;
  const auto examined = client.post("/doctor", wire::to_json(wire::Examine{target}))
                            .and_then(wire::from_json<wire::Checks>);
  if (examined) {
    checks.insert(checks.end(), examined->begin(), examined->end());
  } else {
    checks.push_back(
        {Finding::Fail, "daemon", examined.error().message, "see: outcall daemon logs"});
  }
  return checks;
}

}  // namespace outcall::cli
