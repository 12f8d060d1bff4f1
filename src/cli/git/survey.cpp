#include "cli/git/survey.hpp"

#include <algorithm>
#include <map>
#include <optional>

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/git/pointer.hpp"
#include "cli/git/settings.hpp"
#include "cli/git/tree_scan.hpp"
#include "cli/project/state.hpp"
#include "core/path.hpp"
#include "core/text.hpp"
#include "io/files.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;
using LeverKind = Lever::Kind;

constexpr std::size_t kMaxSurveyedFile = std::size_t{4} << 20;
constexpr int kMaxIncludeDepth = 10;  // Git's own limit.

// From githooks(5). Only a directory of git's own is sure to hold nothing but hooks.
constexpr std::string_view kHookNames =
    "applypatch-msg commit-msg fsmonitor-watchman p4-changelist p4-post-changelist p4-pre-submit "
    "p4-prepare-changelist post-applypatch post-checkout post-commit post-index-change post-merge "
    "post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit "
    "pre-push pre-rebase pre-receive prepare-commit-msg proc-receive push-to-checkout "
    "reference-transaction sendemail-validate update";

bool is_plain_file(const fs::path& path) {
  std::error_code error;
  return fs::is_regular_file(fs::symlink_status(path, error));
}

// Nobody can set a ctime back.
std::string change_stamp(const struct stat& status) {
  return fmt::format("{} {}.{}", status.st_ino, status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
}

// A second name would let a later run write to it past a read-only mount, so that counts too.
std::string state_of_file(const fs::path& path) {
  struct stat status{};
  ::lstat(path.c_str(), &status);
  return fmt::format("{} {} {}", status.st_mode & S_IXUSR, status.st_nlink,
                     io::read_file(path, kMaxSurveyedFile).value_or(change_stamp(status)));
}

fs::path path_set_by(const GitSetting& setting, const fs::path& base) {
  const std::string value = setting.value.value_or("");
  return value.starts_with("~/") ? home_directory() / value.substr(2) : base / value;
}

bool has_exec_step(std::string_view todo) {
  const auto lines = split(todo, '\n');
  return std::any_of(lines.begin(), lines.end(), [](std::string_view line) {
    return trim(line).starts_with('x') || trim(line).starts_with("ex");
  });
}

// A strategy is the program git-merge-NAME, which a slash makes a path.
bool has_slash(std::string_view text) {
  return text.contains('/');
}

// A work tree, or a bare repository, that git may be run in.
struct Checkout {
  fs::path top;
  bool mounted = false;  // It belongs to a repository that the run guards.
};

class Survey {
 public:
  Survey(const Exposure& exposure, bool has_git, const LeverJudge& judge)
      : exposure_(exposure), has_git_(has_git), judge_(judge) {}

  std::set<fs::path> run() {
    TreeScan scan;
    for (const fs::path& root : exposure_.roots()) {
      scan.add(root, [&](const fs::path& directory) { meet_shut(directory); });
      // A repository above may keep its hooks down here.
      for (fs::path above = root; above.has_relative_path();) {
        above = above.parent_path();
        scan.checkouts.push_back(above);
      }
    }
    for (const fs::path& link : scan.links) trusts_link(link);
    for (const fs::path& top : scan.checkouts) {
      if (const auto git = repository_of(top)) survey_checkout(top, *git);
    }
    for (const fs::path& git : scan.repositories) survey_repository({git}, git);
    return std::move(obeyed_);
  }

 private:
  bool trusts(const Lever& lever) {
    if (!exposure_.reaches(lever.path)) return true;
    const auto [verdict, is_new] = verdicts_.emplace(lever.fingerprint(), false);
    if (is_new) verdict->second = judge_(lever);
    return verdict->second;
  }

  bool trusts_link(const fs::path& link) {
    std::error_code error;
    return trusts({LeverKind::Link, link, fs::read_symlink(link, error)});
  }

  // The real path, unless a symlink on the way is not the user's.
  std::optional<fs::path> resolve(const fs::path& path) {
    Trail trail;
    trail.follow(path);
    const auto trusted = [&](const fs::path& link) { return trusts_link(link); };
    if (!std::all_of(trail.links.rbegin(), trail.links.rend(), trusted)) return std::nullopt;
    return trail.end;
  }

  std::optional<fs::path> resolve_file(const fs::path& path) {
    auto real = resolve(path);
    return real && is_plain_file(*real) ? real : std::nullopt;
  }

  void note_obeyed(const Checkout& checkout, const fs::path& real) {
    std::error_code error;
    if (checkout.mounted && fs::exists(real, error) && !is_within(checkout.top, real)) {
      obeyed_.insert(real);
    }
  }

  // The agent has the user's ID, so what is shut by another's is shut to it too.
  void meet_shut(const fs::path& directory) {
    struct stat status{};
    const bool found = ::lstat(directory.c_str(), &status) == 0;
    if (found ? S_ISDIR(status.st_mode) && status.st_uid == ::geteuid() : errno == ENAMETOOLONG) {
      trusts({LeverKind::Shut, directory, change_stamp(status)});
    }
  }

  // No checkout changes it: it is in a .git, or is a worktree's in a guarded bare repository.
  bool is_untracked(const fs::path& git) const {
    const fs::path above = git.parent_path();
    return is_in_dot_git(git) || (above.filename() == "worktrees" && exposure_.is_mounted(above) &&
                                  !exposure_.can_write(above));
  }

  std::optional<fs::path> repository_of(const fs::path& top) {
    auto dot_git = resolve(top / ".git");
    std::error_code error;
    if (!dot_git || fs::is_directory(*dot_git, error)) return dot_git;
    if (!is_plain_file(*dot_git)) return std::nullopt;
    const auto text = io::read_file(*dot_git, kMaxSurveyedFile);
    // One that cannot be read now may lead anywhere.
    const auto named = text ? git_directory_written_in(*text) : fs::path();
    if (!named) return std::nullopt;
    const fs::path written = top / *named;
    auto git = resolve(written);
    // A directory that is tracked gets its hooks from the next checkout. One out of reach cannot
    // be mended, and may be in a Docker volume that the agent filled.
    const bool usual = git && is_untracked(*git) && is_untracked(plain_path(written)) &&
                       (exposure_.reaches(*git) || !fs::exists(*git, error));
    return usual || trusts({LeverKind::Pointer, *dot_git, text.value_or("")}) ? git : std::nullopt;
  }

  void survey_checkout(const fs::path& top, const fs::path& git) {
    const Checkout checkout{top, exposure_.is_mounted(git) || !exposure_.can_write(git)};
    if (is_plain_file(top / ".git")) note_obeyed(checkout, top / ".git");
    survey_repository(checkout, git);
  }

  // Where hooks and settings come from in place of `git`, if the user has arranged that.
  std::optional<fs::path> common_directory_of(const fs::path& git) {
    const auto file = resolve_file(git / "commondir");
    if (!file) return std::nullopt;
    const std::string text = io::read_file(*file, kMaxSurveyedFile).value_or("");
    auto common = resolve(git / path_written_in(text));
    const bool usual = common && git.parent_path() == *common / "worktrees";
    return usual || trusts({LeverKind::Pointer, *file, text}) ? common : std::nullopt;
  }

  void survey_repository(const Checkout& checkout, const fs::path& git) {
    if (!user_settings_) user_settings_ = has_git_ ? user_git_settings() : GitSettings();
    for (const GitSetting& setting : *user_settings_) {
      if (exposure_.reaches(setting.file)) {
        survey_config(checkout, setting.file, 0);
      } else {
        follow_setting(checkout, setting, setting.file, 0);
      }
    }
    for (const fs::path& directory : {git, common_directory_of(git).value_or(git)}) {
      survey_hooks(checkout, directory / "hooks");
      survey_config(checkout, directory / "config", 0);
      survey_config(checkout, directory / "config.worktree", 0);
    }
    survey_script(git / "rebase-merge/git-rebase-todo", has_exec_step);
    survey_script(git / "rebase-merge/strategy", has_slash);
    survey_script(git / "sequencer/opts", has_slash);
  }

  void survey_script(const fs::path& path, bool (*runs_a_program)(std::string_view)) {
    const auto file = resolve_file(path);
    if (!file) return;
    const auto text = io::read_file(*file, kMaxSurveyedFile);
    if (!text || runs_a_program(*text)) trusts({LeverKind::Script, *file, state_of_file(*file)});
  }

  void survey_hooks(const Checkout& checkout, const fs::path& path) {
    const auto directory = resolve(path);
    if (!directory) return;
    note_obeyed(checkout, *directory);
    for (const std::string_view name : split(kHookNames, ' ')) {
      if (std::error_code error; !fs::exists(fs::symlink_status(*directory / name, error)))
        continue;
      const auto hook = resolve_file(*directory / name);
      if (hook && trusts({LeverKind::Hook, *hook, state_of_file(*hook)})) {
        note_obeyed(checkout, *hook);
      }
    }
  }

  // A submodule's settings name its work tree. Any other directory would get a checkout's files.
  bool is_usual_work_tree(const GitSetting& setting) {
    if (setting.key != "core.worktree") return false;
    const auto top = resolve(setting.file.parent_path() / setting.value.value_or(""));
    return top && exposure_.reaches(*top) && !is_in_dot_git(*top) && is_plain_file(*top / ".git");
  }

  // Those of the file that are the user's, or harmless.
  GitSettings trusted_settings(const fs::path& file) {
    const bool familiar = trusts({LeverKind::Mark, file});
    const bool unchanged = trusts({LeverKind::Mark, file, state_of_file(file)});
    std::error_code error;
    auto settings = has_git_ && fs::file_size(file, error) <= kMaxSurveyedFile
                        ? read_git_settings(file)
                        : std::nullopt;
    if (!settings) {
      if (!unchanged) trusts({has_git_ ? LeverKind::Unreadable : LeverKind::Unchecked, file});
      return {};
    }
    std::erase_if(*settings, [&](const GitSetting& setting) {
      const SettingRisk risk = risk_of(setting);
      if (risk == SettingRisk::Remote && familiar)
        trusts({LeverKind::Remote, file, setting.text()});
      return risk == SettingRisk::Unknown && !is_usual_work_tree(setting) &&
             !trusts({LeverKind::Setting, file, setting.text()});
    });
    return std::move(*settings);
  }

  void survey_config(const Checkout& checkout, const fs::path& path, int depth) {
    const auto file = resolve_file(path);
    if (!file || depth > kMaxIncludeDepth || !seen_.emplace(checkout.top, *file).second) return;
    note_obeyed(checkout, *file);
    const auto [settings, is_new] = settings_.try_emplace(*file);
    if (is_new) settings->second = trusted_settings(*file);
    for (const GitSetting& setting : settings->second)
      follow_setting(checkout, setting, path, depth);
  }

  // Every value counts, as a change of branch can make any include's condition hold.
  void follow_setting(const Checkout& checkout, const GitSetting& setting, const fs::path& file,
                      int depth) {
    if (is_include(setting)) {
      survey_config(checkout, path_set_by(setting, file.parent_path()), depth + 1);
    } else if (setting.key == "core.hookspath") {
      const fs::path hooks = path_set_by(setting, checkout.top);
      survey_hooks(checkout, hooks);
      // Husky's hooks only call those of the same name in the directory above.
      if (plain_path(hooks).filename() == "_") survey_hooks(checkout, hooks / "..");
    }
  }

  const Exposure& exposure_;
  bool has_git_;
  const LeverJudge& judge_;
  std::map<std::string, bool> verdicts_;  // By fingerprint.
  std::map<fs::path, GitSettings> settings_;
  std::optional<GitSettings> user_settings_;
  std::set<std::pair<fs::path, fs::path>> seen_;  // Work trees, with a file of their settings.
  std::set<fs::path> obeyed_;
};

}  // namespace

std::string Lever::fingerprint() const {
  return sha256(fmt::format("{} {}{}{}", static_cast<int>(kind), path.native(), '\0', detail));
}

std::set<fs::path> survey_git(const Exposure& exposure, bool has_git, const LeverJudge& judge) {
  return Survey(exposure, has_git, judge).run();
}

}  // namespace outcall::cli
