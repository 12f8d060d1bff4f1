#include "cli/git/settings.hpp"

#include <algorithm>

#include <fnmatch.h>

#include "cli/subprocess.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

// What init, clone, push and editors write. Git has too many keys that run a program, and gains
// more, for the list to be of those. A promisor remote is left out, as even `git status` may
// contact one.
constexpr std::string_view kHarmlessSettings =
    "advice.* branch.* color.* commit.gpgsign core.autocrlf core.bare core.eol core.filemode "
    "core.ignorecase core.logallrefupdates core.precomposeunicode core.repositoryformatversion "
    "core.sparsecheckout core.sparsecheckoutcone core.symlinks core.untrackedcache "
    "extensions.objectformat extensions.refstorage extensions.relativeworktrees "
    "extensions.worktreeconfig fetch.prune gc.auto index.sparse init.defaultbranch lfs.*.access "
    "lfs.repositoryformatversion pull.ff pull.rebase push.autosetupremote push.default "
    "rebase.autostash remote.*.fetch remote.*.gh-resolved remote.*.prune remote.*.tagopt "
    "submodule.*.active submodule.active user.email user.name";
constexpr std::string_view kUrlSettings = "remote.*.url remote.*.pushurl submodule.*.url";
// Each takes a remote's name, or a URL.
constexpr std::string_view kRemoteNameSettings =
    "branch.*.remote branch.*.pushremote remote.pushdefault";

// `patterns` are separated by spaces.
bool key_among(const GitSetting& setting, std::string_view patterns) {
  const auto each = split(patterns, ' ');
  return std::any_of(each.begin(), each.end(), [&](std::string_view pattern) {
    return ::fnmatch(std::string(pattern).c_str(), setting.key.c_str(), 0) == 0;
  });
}

// It runs in "/", as any repository around it would be read too.
std::optional<GitSettings> list_git_settings(const std::vector<std::string>& scope) {
  std::vector<std::string> command{
      "git", "-C", "/", "config", "--list", "--null", "--show-origin", "--no-includes"};
  command.insert(command.end(), scope.begin(), scope.end());
  const auto output = output_of(std::move(command));
  if (!output) return std::nullopt;
  constexpr std::string_view kFromFile = "file:";
  GitSettings settings;
  const auto fields = split(*output, '\0');
  for (std::size_t i = 0; i + 1 < fields.size(); i += 2) {
    if (!fields[i].starts_with(kFromFile)) continue;
    const std::string_view entry = fields[i + 1];
    const std::size_t end = entry.find('\n');
    settings.push_back({fields[i].substr(kFromFile.size()), std::string(entry.substr(0, end))});
    if (end != std::string_view::npos) settings.back().value = entry.substr(end + 1);
  }
  return settings;
}

std::string git_quoted(std::string_view text) {
  std::string quoted = "\"";
  for (const char c : text) {
    if (c == '"' || c == '\\' || c == '\n') quoted += '\\';
    quoted += c == '\n' ? 'n' : c;
  }
  return quoted + '"';
}

std::string section_line(std::string_view section) {
  const std::size_t dot = section.find('.');
  if (dot == std::string_view::npos) return fmt::format("[{}]\n", section);
  return fmt::format("[{} {}]\n", section.substr(0, dot), git_quoted(section.substr(dot + 1)));
}

}  // namespace

bool can_run_git() {
  return read_git_settings("/dev/null").has_value();
}

std::optional<GitSettings> read_git_settings(const std::filesystem::path& file) {
  return list_git_settings({"--file", file});
}

GitSettings user_git_settings() {
  return list_git_settings({}).value_or(GitSettings());
}

std::string git_config_text(const GitSettings& settings) {
  std::string text;
  std::string_view open_section;
  for (const GitSetting& setting : settings) {
    const std::size_t dot = setting.key.rfind('.');
    if (dot == std::string::npos) continue;  // It came before any section, and means nothing.
    const std::string_view section = std::string_view(setting.key).substr(0, dot);
    if (section != open_section) text += section_line(section);
    open_section = section;
    text += fmt::format("\t{}{}\n", setting.key.substr(dot + 1),
                        setting.value ? " = " + git_quoted(*setting.value) : "");
  }
  return text;
}

SettingRisk risk_of(const GitSetting& setting) {
  const std::string value = setting.value.value_or("");
  const bool names_remote = key_among(setting, kRemoteNameSettings);
  if (key_among(setting, kUrlSettings) ||
      (names_remote && value.find_first_of(":/") != std::string::npos)) {
    // "helper::address" has git run git-remote-helper.
    return !value.contains("::") ? SettingRisk::Remote : SettingRisk::Unknown;
  }
  // A merge's options can name a strategy, which is a program.
  if (key_among(setting, "branch.*.mergeoptions")) return SettingRisk::Unknown;
  return names_remote || key_among(setting, kHarmlessSettings) ? SettingRisk::None
                                                               : SettingRisk::Unknown;
}

bool is_include(const GitSetting& setting) {
  return key_among(setting, "include.path includeif.*.path");
}

}  // namespace outcall::cli
