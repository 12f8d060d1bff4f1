#include "cli/run/guards.hpp"

#include <vector>

#include <sys/stat.h>
#include <unistd.h>

#include "cli/git/pointer.hpp"
#include "cli/output.hpp"
#include "cli/run/mount.hpp"
#include "core/path.hpp"
#include "core/text.hpp"
#include "io/files.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxGitLink = 8192;
constexpr std::size_t kMaxGitConfig = std::size_t{1} << 20;
// Each takes five mounts, and each mount slows the container's start.
constexpr std::size_t kMaxWritableSubmodules = 32;

fs::file_type type_of(const fs::path& path) {
  std::error_code error;
  return fs::symlink_status(path, error).type();
}

// Only what exists can be mounted over, and what is not mounted over the agent could create.
bool ensure_present(const fs::path& path, fs::file_type type) {
  if (type_of(path) == fs::file_type::not_found) {
    const bool made = type == fs::file_type::directory
                          ? ::mkdir(path.c_str(), 0777) == 0
                          : ::mknod(path.c_str(), S_IFREG | 0666, 0) == 0;
    struct stat parent{};
    if (made && ::geteuid() == 0 &&
        (::stat(path.parent_path().c_str(), &parent) != 0 ||
         ::lchown(path.c_str(), parent.st_uid, parent.st_gid) != 0)) {
      return false;
    }
  }
  return type_of(path) == type;
}

// Git reads a config.worktree only where the repository's config turns that extension on.
bool has_worktree_configs(const fs::path& git) {
  const auto config = io::read_file(git / "config", kMaxGitConfig);
  return config && to_lower(*config).contains("worktreeconfig");
}

// Makes `git` writable but for these entries. If one is a symlink, which cannot be mounted over
// and could be replaced, all of it is read-only and this gives false.
bool open_except(const fs::path& git, const std::vector<std::string>& directories,
                 std::vector<std::string> files, bool worktree_config, Guards& guards) {
  if (worktree_config) files.emplace_back("config.worktree");
  std::map<fs::path, fs::file_type> entries;
  for (const std::string& name : directories) entries[git / name] = fs::file_type::directory;
  for (const std::string& name : files) entries[git / name] = fs::file_type::regular;
  for (const auto& [path, type] : entries) {
    if (ensure_present(path, type)) continue;
    print_notice(
        fmt::format("{} is read-only in the container, as its {} is a symlink or cannot be created",
                    git.native(), path.filename().native()));
    guards[git] = Access::ReadOnly;
    return false;
  }
  guards[git] = Access::Writable;
  for (const auto& entry : entries) guards[entry.first] = Access::ReadOnly;
  return true;
}

// To git in the container every worktree looks deleted, so it must be unable to prune them.
bool open_git_directory(const fs::path& git, Guards& guards) {
  return open_except(git, {"hooks", "modules", "worktrees"}, {"config"}, has_worktree_configs(git),
                     guards);
}

// A submodule's name may hold slashes, and it may have submodules of its own.
void find_submodules(const fs::path& directory, std::vector<fs::path>& found) {
  if (type_of(directory) != fs::file_type::directory) return;
  std::error_code error;
  for (const fs::path& entry : fs::directory_iterator(directory, error)) {
    if (!is_mountable(entry.filename())) continue;  // It stays read-only.
    if (type_of(entry) != fs::file_type::directory) continue;
    const bool is_repository = type_of(entry / "HEAD") == fs::file_type::regular;
    if (is_repository) found.push_back(entry);
    find_submodules(is_repository ? entry / "modules" : entry, found);
  }
}

void open_submodules(const fs::path& git, Guards& guards) {
  std::vector<fs::path> submodules;
  find_submodules(git / "modules", submodules);
  if (submodules.size() > kMaxWritableSubmodules) {
    return print_notice(
        fmt::format("{} is read-only in the container, as it holds over {} submodules",
                    (git / "modules").native(), kMaxWritableSubmodules));
  }
  for (const fs::path& submodule : submodules) open_git_directory(submodule, guards);
}

void open_worktree(const fs::path& own, const fs::path& common, Guards& guards) {
  if (!open_git_directory(common, guards)) return;
  if (open_except(own, {"modules"}, {"commondir", "gitdir"}, has_worktree_configs(common),
                  guards)) {
    open_submodules(own, guards);
  }
}

std::string link_in(const fs::path& file) {
  if (type_of(file) != fs::file_type::regular) return {};
  return io::read_file(file, kMaxGitLink).value_or("");
}

// From a worktree's own directory. Empty if it is not there.
fs::path dot_git_named_by(const fs::path& own) {
  std::error_code error;
  return fs::canonical(own / path_written_in(link_in(own / "gitdir")), error);
}

}  // namespace

Result<Guards> guards_of(const fs::path& project) {
  Guards guards;
  for (const fs::path& path : {project / ".git", project / ".outcall"}) {
    const fs::file_type type = type_of(path);
    // Following it would mount whatever an earlier run's agent pointed it at.
    if (type == fs::file_type::symlink) {
      return fail(Fault::Forbidden, "{} is a symlink, which cannot be protected", path.native());
    }
    if (type == fs::file_type::directory || type == fs::file_type::regular) {
      guards[path] = Access::ReadOnly;
    }
  }
  const fs::path git = project / ".git";
  if (type_of(git) == fs::file_type::directory) {
    if (open_git_directory(git, guards)) open_submodules(git, guards);
  } else if (const auto link = worktree_link(project)) {
    open_worktree(link->real, link->common(), guards);
  }
  return guards;
}

bool is_read_only(const Guards& guards, const fs::path& path) {
  bool read_only = false;
  // A path sorts after those above it.
  for (const auto& [guarded, access] : guards) {
    if (is_within(path, guarded)) read_only = access == Access::ReadOnly;
  }
  return read_only;
}

std::optional<WorktreeLink> worktree_link(const fs::path& project) {
  const auto as_written = git_directory_written_in(link_in(project / ".git"));
  if (!as_written) return std::nullopt;
  std::error_code error;
  WorktreeLink link{fs::canonical(project / *as_written, error), *as_written};
  // An earlier run's agent may have written the file, and all else in the project. So a repository
  // outside it must name us back.
  if (link.real.parent_path().filename() != "worktrees" || is_within(link.real, project) ||
      !fs::exists(link.common() / "HEAD", error) ||
      !fs::is_directory(link.common() / "objects", error) ||
      dot_git_named_by(link.real) != project / ".git") {
    return std::nullopt;
  }
  return link;
}

std::vector<fs::path> worktrees_within(const fs::path& common) {
  std::vector<fs::path> found;
  std::error_code error;
  for (const fs::path& own : fs::directory_iterator(common / "worktrees", error)) {
    const fs::path top = dot_git_named_by(own).parent_path();
    if (is_within(top.parent_path(), common) && worktree_link(top)) found.push_back(top);
  }
  return found;
}

}  // namespace outcall::cli
