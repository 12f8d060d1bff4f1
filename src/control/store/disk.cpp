#include "control/store/disk.hpp"

#include <fmt/format.h>
#include <sys/statvfs.h>

namespace outcall::control {

std::optional<std::string> disk_problem(const std::filesystem::path& state_dir) {
  // Even a small change needs room for SQLite's journal.
  constexpr std::uint64_t kLeastFreeBytes = 65536;
  struct statvfs disk{};
  if (::statvfs(state_dir.c_str(), &disk) != 0) return std::nullopt;
  const bool read_only = (disk.f_flag & ST_RDONLY) != 0;
  // A file system with no fixed number of blocks or files reports a total of 0.
  const bool full = (disk.f_blocks != 0 && disk.f_bfree * disk.f_frsize < kLeastFreeBytes) ||
                    (disk.f_files != 0 && disk.f_ffree == 0);
  if (!read_only && !full) return std::nullopt;
  return fmt::format("the state directory {} is {}", state_dir.string(),
                     read_only ? "read-only" : "full");
}

}  // namespace outcall::control
