#include "control/identity/cgroup.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "io/files.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxProcFile = 65536;
constexpr std::size_t kIdSize = 64;
// Each costs an inspection. More than one is honest only when Docker itself runs in a container.
constexpr std::size_t kMaxClaims = 4;

// 0 once the process has gone, or for any other kind of descriptor.
int pid_of(const io::UniqueFd& pidfd) {
  const auto info = io::read_file(fmt::format("/proc/self/fdinfo/{}", pidfd.get()), kMaxProcFile);
  if (!info) return 0;
  for (const std::string_view line : split(*info, '\n')) {
    if (line.starts_with("Pid:"))
      return std::max(0, parse_number<int>(trim(line.substr(4))).value_or(0));
  }
  return 0;
}

}  // namespace

Result<std::string> read_cgroups(int pid) {
  return io::read_file(fmt::format("/proc/{}/cgroup", pid), kMaxProcFile);
}

Result<std::string> read_cgroups(const io::UniqueFd& pidfd) {
  const int pid = pid_of(pidfd);
  auto cgroups = read_cgroups(pid);
  // Still alive after the read, so the PID cannot have passed to another process before it.
  if (pid == 0 || pid_of(pidfd) != pid) return fail(Fault::NotFound, "the process has gone");
  return cgroups;
}

std::vector<std::string> container_ids_in(std::string_view cgroups) {
  std::vector<std::string> ids;
  for (std::size_t start = 0; start < cgroups.size() && ids.size() < kMaxClaims;) {
    const std::size_t end =
        std::min(cgroups.find_first_not_of("0123456789abcdef", start), cgroups.size());
    const std::string_view run = cgroups.substr(start, end - start);
    if (run.size() == kIdSize && !std::ranges::contains(ids, run)) ids.emplace_back(run);
    start = end + 1;
  }
  return ids;
}

bool is_inside(std::string_view peer, std::string_view init, std::string_view id) {
  const auto peer_lines = split(peer, '\n');
  bool compared = false;
  for (const std::string_view line : split(init, '\n')) {
    const std::size_t at = line.find(id);
    if (at == std::string_view::npos) continue;
    // "<number>:<controllers>:<path>", cut after the container's own directory, as an init
    // system moves itself below that.
    const std::string_view own = line.substr(0, line.find('/', at));
    const auto within = [&](std::string_view other) {
      return other.starts_with(own) && (other.size() == own.size() || other[own.size()] == '/');
    };
    if (std::none_of(peer_lines.begin(), peer_lines.end(), within)) return false;
    compared = true;
  }
  return compared;
}

}  // namespace outcall::control
