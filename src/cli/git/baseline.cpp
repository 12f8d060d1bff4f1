#include "cli/git/baseline.hpp"

#include <algorithm>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include "cli/git/disarm.hpp"
#include "cli/git/settings.hpp"
#include "cli/git/survey.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

// Each mount slows the start. The sweep covers the rest.
constexpr std::size_t kMaxWorkTreeGuards = 64;
constexpr std::size_t kMaxReportedChanges = 20;

// Empty where a mount of it proves nothing: a file with a second name, or one that cannot be told
// from a later file that gets the same inode.
std::string identity_of(const fs::path& path) {
  struct statx status{};
  if (::statx(AT_FDCWD, path.c_str(), AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME,
              &status) != 0) {
    return {};
  }
  const bool dated = (status.stx_mask & STATX_BTIME) != 0;
  if (!S_ISDIR(status.stx_mode) && (status.stx_nlink > 1 || !dated)) return {};
  return fmt::format("{} {}.{}", status.stx_ino, status.stx_btime.tv_sec, status.stx_btime.tv_nsec);
}

// The kernel drops a mount whose file is replaced from outside, as `git config` on the host does.
Exposure exposure_now(const Baseline& baseline) {
  std::vector<std::string> holding;
  for (const auto& [volume, identity] : baseline.volumes) {
    const Mount mount = Mount::planned(volume);
    if (mount.is_writable_path() || (!identity.empty() && identity == identity_of(mount.real()))) {
      holding.push_back(volume);
    }
  }
  return Exposure(holding);
}

bool is_foreign(const Lever& lever, const Baseline& baseline, const Exposure& exposure) {
  return !std::binary_search(baseline.known.begin(), baseline.known.end(), lever.fingerprint()) &&
         exposure.can_write(lever.path);
}

// A value may be a secret.
std::string keys_of(const std::set<std::string>& settings) {
  std::set<std::string> keys;
  for (const std::string& text : settings) keys.insert(quote(text.substr(0, text.find('\n'))));
  return fmt::format("{}", fmt::join(keys, ", "));
}

class Sweep {
 public:
  // A directory is opened at once, so that the survey can go on into it.
  void take(const Lever& lever) {
    if (lever.kind == Lever::Kind::Shut) {
      add_line(lever.path, "a directory that could not be searched", open_directory(lever.path));
    } else if (lever.kind == Lever::Kind::Unchecked) {
      add_urgent_line(lever.path, "settings that were NOT CHECKED, as git could not be run",
                      "left as it is; read it before you use git there");
    } else if (lever.kind == Lever::Kind::Setting) {
      settings_[lever.path].insert(lever.detail);
    } else if (lever.kind == Lever::Kind::Remote) {
      remotes_[lever.path].insert(lever.detail);
    } else if (lever.kind != Lever::Kind::Mark) {
      files_.emplace(lever.path, lever);
    }
  }

  std::string finish(const std::string& container_name) {
    for (const auto& [path, lever] : files_) {
      if (lever.kind == Lever::Kind::Link) {
        add_line(path, "a symlink to " + quote(lever.detail), remove_link(path));
      } else {
        add_line(path, describe(lever.kind), set_aside(path));
      }
      settings_.erase(path);
    }
    for (const auto& [file, texts] : settings_) {
      add_line(file, "sets " + keys_of(texts), remove_settings(file, texts));
    }
    // Users change these often, and they run nothing.
    for (const auto& [file, texts] : remotes_) {
      add_urgent_line(file, "sets " + keys_of(texts), "left as it is; check it before you push");
    }
    if (lines_.empty()) return {};
    const std::size_t shown = std::min(lines_.size(), kMaxReportedChanges);
    return fmt::format(
        "what git obeys on this machine changed while {} ran:\n{}{}"
        "If a change was your own, read it and put it back.",
        container_name, fmt::join(std::span(lines_).first(shown), ""),
        shown < lines_.size() ? fmt::format("  and {} more\n", lines_.size() - shown) : "");
  }

 private:
  static std::string_view describe(Lever::Kind kind) {
    if (kind == Lever::Kind::Hook) return "a new or changed hook";
    if (kind == Lever::Kind::Pointer) return "leads git to other hooks and settings";
    if (kind == Lever::Kind::Script) return "has a rebase or cherry-pick run a program";
    return "settings that cannot be read";
  }

  static std::string line_of(const fs::path& path, std::string_view what, std::string_view done) {
    return printable(fmt::format("  {}: {}; {}", path.native(), what, done)) + '\n';
  }

  // These go first, where a flood of others cannot push them out of the report.
  void add_urgent_line(const fs::path& path, std::string_view what, std::string_view done) {
    lines_.insert(lines_.begin() + failures_, line_of(path, what, done));
  }

  void add_line(const fs::path& path, std::string_view what, const Result<std::string>& done) {
    if (done) return lines_.push_back(line_of(path, what, *done));
    add_urgent_line(path, what, "NOT MADE SAFE, so run no git there: " + done.error().message);
    ++failures_;
  }

  std::map<fs::path, Lever> files_;
  std::map<fs::path, std::set<std::string>> settings_;
  std::map<fs::path, std::set<std::string>> remotes_;
  std::vector<std::string> lines_;
  std::ptrdiff_t failures_ = 0;
};

}  // namespace

Baseline Baseline::take(std::vector<std::string>& volumes, const std::vector<Baseline>& running) {
  std::vector<std::pair<const Baseline*, Exposure>> others;
  others.reserve(running.size());
  for (const Baseline& other : running) others.emplace_back(&other, exposure_now(other));

  Baseline baseline;
  Exposure exposure(volumes);
  baseline.had_git = !exposure.roots().empty() && can_run_git();
  const auto obeyed = survey_git(exposure, baseline.had_git, [&](const Lever& lever) {
    const bool own = std::none_of(others.begin(), others.end(), [&](const auto& other) {
      return is_foreign(lever, *other.first, other.second);
    });
    if (own) baseline.known.push_back(lever.fingerprint());
    return own;
  });
  std::sort(baseline.known.begin(), baseline.known.end());

  // Unlike .git, the directories on the way to these are no mounts, as `git mv` could not cross
  // one. So the agent can move a guard away with its parent, and the sweep then finds the new one.
  const std::size_t limit = volumes.size() + kMaxWorkTreeGuards;
  for (const fs::path& path : obeyed) {
    if (volumes.size() >= limit) break;
    for (std::string& volume : exposure.cover(path)) volumes.push_back(std::move(volume));
  }
  for (const std::string& volume : volumes) {
    const Mount mount = Mount::planned(volume);
    baseline.volumes[volume] = mount.is_writable_path() ? "" : identity_of(mount.real());
  }
  return baseline;
}

std::string Baseline::sweep(const std::string& container_name) const {
  const Exposure exposure = exposure_now(*this);
  Sweep sweep;
  survey_git(exposure, had_git && can_run_git(), [&](const Lever& lever) {
    if (!is_foreign(lever, *this, exposure)) return true;
    sweep.take(lever);
    return false;
  });
  return sweep.finish(container_name);
}

}  // namespace outcall::cli
