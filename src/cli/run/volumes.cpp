#include "cli/run/volumes.hpp"

#include <algorithm>
#include <set>

#include <sys/stat.h>

#include "cli/output.hpp"
#include "cli/project/state.hpp"
#include "cli/run/guards.hpp"
#include "cli/run/mount.hpp"
#include "cli/run/workspace.hpp"
#include "core/path.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

// An earlier run's agent may have replaced a directory that it could write with a symlink.
Result<> check_symlinks(const Mounts& mounts, const fs::path& current) {
  std::vector<fs::path> exposed{current};
  for (const Mount& mount : mounts) {
    if (mount.is_writable_path()) exposed.push_back(mount.real());
  }
  for (const Mount& mount : mounts) {
    for (const fs::path& link : mount.trail.links) {
      for (const fs::path& directory : exposed) {
        if (!is_within(link, directory) || is_within(mount.real(), directory)) continue;
        return fail(Fault::Forbidden,
                    "{} is a symlink that leads out of {}, and an agent may have made it\n"
                    "If you mean to mount {}, give that path.",
                    printable(link.native()), printable(directory.native()),
                    printable(mount.real().native()));
      }
    }
  }
  return {};
}

// What a project's guards need of one mount, by destination.
void add_guard_mounts(const Mount& mount, const Guards& guards, std::map<fs::path, Mount>& added) {
  for (const auto& guard : guards) {
    if (!is_within(guard.first, mount.real())) continue;
    for (fs::path path = guard.first; path != mount.real(); path = path.parent_path()) {
      const bool read_only = is_read_only(guards, path);
      // A directory on the way could be renamed with the guard inside, unless it is a mount too.
      if (read_only && !guards.contains(path)) continue;
      const Mount wanted = Mount::of(path, mount.inside(path), read_only);
      added.emplace(wanted.destination, wanted);
    }
  }
}

Result<Guards> gather_guards(const Mounts& mounts, const fs::path& current) {
  std::set<fs::path> projects;
  for (const Mount& mount : mounts) {
    if (!mount.is_writable_path()) continue;
    projects.insert(mount.real());
    if (is_within(current, mount.real())) projects.insert(current);
    for (fs::path path = mount.real(); path.has_relative_path(); path = path.parent_path()) {
      if (path.filename() == ".git" || path.filename() == ".outcall") {
        projects.insert(path.parent_path());
      }
    }
  }
  Guards guards;
  for (const fs::path& project : projects) {
    auto own = guards_of(project);
    if (!own) {
      return fail(own.error().fault, "{}; replace it, or {}", own.error().message,
                  project == current ? "add --no-workspace" : "mount it read-only");
    }
    guards.merge(*own);
  }
  return guards;
}

Result<> check_source(const fs::path& real, bool force) {
  // The daemon refuses "/" whatever the flags.
  if (!real.has_relative_path()) return {};
  if (force || !holds_home(real)) return check_apart_from_state(real);
  return fail(Fault::Forbidden,
              "mounting {} would hand the container a home directory, with its keys and tokens\n"
              "Mount only what it needs, or add --force-workspace.",
              printable(real.native()));
}

// Where the workspace's .git says that it is.
void add_repository(const WorktreeLink& link, const MountWishes& wishes, Mounts& mounts) {
  const fs::path inside = plain_path(wishes.mount_point / link.as_written);
  const Mount repository = Mount::of(link.common(), inside.parent_path().parent_path());
  const auto add = [&](const Mount& wanted) {
    const bool is_free = std::none_of(mounts.begin(), mounts.end(), [&](const Mount& mount) {
      return plain_path(mount.destination) == wanted.destination;
    });
    if (is_free) mounts.push_back(wanted);
    return is_free;
  };
  if (!add(repository)) return;
  for (const fs::path& other : worktrees_within(link.common())) {
    if (other != wishes.current) add(Mount::of(other, repository.inside(other), true));
  }
}

bool may_write(const struct stat& status, std::string_view user) {
  const auto ids = split(user, ':');
  const unsigned shift = parse_number<uid_t>(ids.front()) == status.st_uid  ? 6
                         : parse_number<gid_t>(ids.back()) == status.st_gid ? 3
                                                                            : 0;
  constexpr unsigned kWriteAndEnter = S_IWOTH | S_IXOTH;
  return (status.st_mode >> shift & kWriteAndEnter) == kWriteAndEnter;
}

}  // namespace

Result<std::vector<std::string>> plan_volumes(const MountWishes& wishes) {
  const fs::path& current = wishes.current;
  Mounts mounts;
  if (wishes.workspace) {
    if (const auto usable = check_workspace(current, wishes.force); !usable) return fail(usable);
    mounts.push_back(Mount::of(current, wishes.mount_point));
  }
  for (const std::string& text : wishes.volumes) {
    const Mount& mount = mounts.emplace_back(Mount::read(text, current));
    if (const auto fit = check_source(mount.real(), wishes.force); !fit) return fail(fit);
  }
  if (const auto plain = check_symlinks(mounts, current); !plain) return fail(plain);
  const auto guards = gather_guards(mounts, current);
  if (!guards) return fail(guards);

  if (const auto link = wishes.workspace ? worktree_link(current) : std::nullopt) {
    if (const auto fit = check_source(link->common(), wishes.force); !fit) return fail(fit);
    add_repository(*link, wishes, mounts);
  }

  std::vector<std::string> volumes;
  std::map<fs::path, Mount> added;
  for (Mount& mount : mounts) {
    if (mount.is_writable_path() && is_read_only(*guards, mount.real())) {
      print_notice(fmt::format("{} is protected, so it is mounted read-only", mount.source));
      std::erase(mount.options, "rw");
      mount.options.emplace_back("ro");
    }
    if (mount.is_writable_path()) add_guard_mounts(mount, *guards, added);
    volumes.push_back(mount.text());
  }
  for (const Mount& mount : mounts) added.erase(plain_path(mount.destination));
  for (const auto& entry : added) volumes.push_back(entry.second.text());
  return volumes;
}

Result<> check_as_planned(const Client& client, const std::string& container_id,
                          const std::vector<std::string>& volumes) {
  const auto container = client.get("/container", "name", container_id);
  if (!container) return fail(container);
  std::map<fs::path, fs::path> sources;
  for (const wire::Json& text : wire::array_at(*container, "/mounts")) {
    const Mount mount = Mount::planned(wire::text_at(text, ""));
    sources[mount.destination] = mount.real();
  }
  for (const std::string& text : volumes) {
    const Mount mount = Mount::planned(text);
    if (sources[plain_path(mount.destination)] == mount.real()) continue;
    return fail(Fault::Conflict, "a symlink has just appeared on the way to {}, so nothing was run",
                printable(mount.source));
  }
  return {};
}

std::vector<std::string> explain_unwritable(const std::vector<std::string>& volumes,
                                            std::string_view user) {
  std::vector<fs::path> explained;
  std::vector<std::string> lines;
  for (const std::string& text : volumes) {
    const Mount mount = Mount::planned(text);
    struct stat status{};
    if (!mount.is_writable_path() || ::stat(mount.real().c_str(), &status) != 0 ||
        !S_ISDIR(status.st_mode) || may_write(status, user) ||
        std::any_of(explained.begin(), explained.end(),
                    [&](const fs::path& outer) { return is_within(mount.real(), outer); })) {
      continue;
    }
    explained.push_back(mount.real());
    lines.push_back(fmt::format(
        "{} is not writable: the container runs as {}{}, and {} belongs to {}:{} with mode {:o}",
        mount.destination, user, status.st_uid == 0 ? ", never as root" : "", mount.real().native(),
        status.st_uid, status.st_gid, status.st_mode & ACCESSPERMS));
  }
  if (!lines.empty()) lines.back() += fmt::format("\nTo let it write there: chown -R {} DIR", user);
  return lines;
}

}  // namespace outcall::cli
