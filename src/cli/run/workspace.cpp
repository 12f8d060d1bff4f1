#include "cli/run/workspace.hpp"

#include <algorithm>
#include <set>

#include <pwd.h>
#include <sys/stat.h>

#include "cli/command.hpp"
#include "cli/project/state.hpp"
#include "cli/run/mount.hpp"
#include "cli/subprocess.hpp"
#include "core/path.hpp"
#include "core/text.hpp"
#include "wire/containers.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

constexpr uid_t kFirstPerson = 1000;

struct stat status_of(const fs::path& path) {
  struct stat status{};
  ::stat(path.c_str(), &status);
  return status;
}

// A service's "home" is some system directory, such as /usr/sbin or /var/www.
bool is_person(uid_t uid) {
  return uid == 0 || uid >= kFirstPerson;
}

std::vector<fs::path> homes_near(const fs::path& directory) {
  std::vector<fs::path> homes{"/home"};
  if (const auto own = environment("HOME")) homes.emplace_back(*own);
  ::setpwent();
  while (const passwd* user = ::getpwent()) {
    if (is_person(user->pw_uid)) homes.emplace_back(user->pw_dir);
  }
  ::endpwent();

  // A directory service may answer for one user, yet list none.
  std::set<uid_t> owners{::getuid(), status_of(directory).st_uid};
  std::error_code error;
  for (const fs::directory_entry& entry : fs::directory_iterator(directory, error)) {
    if (!entry.is_directory(error)) continue;
    if (const uid_t uid = status_of(entry).st_uid; is_person(uid)) owners.insert(uid);
  }
  for (const uid_t uid : owners) {
    if (const passwd* user = ::getpwuid(uid)) homes.emplace_back(user->pw_dir);
  }
  return homes;
}

}  // namespace

bool holds_home(const fs::path& directory) {
  const auto homes = homes_near(directory);
  return std::any_of(homes.begin(), homes.end(), [&](const fs::path& home) {
    std::error_code error;
    const fs::path real = fs::canonical(home, error);
    // One that the caller may not look into is there all the same.
    return is_within(error == std::errc::permission_denied ? plain_path(home) : real, directory);
  });
}

Result<> check_workspace(const fs::path& directory, bool force) {
  if (directory == "/") {
    return fail(Fault::Forbidden,
                "/ is never mounted as the workspace; change directory, or add --no-workspace");
  }
  const std::string& text = directory.native();
  if (!is_mountable(directory)) {
    return fail(Fault::Invalid,
                "cannot mount {}, as its path holds a colon or is not UTF-8; add --no-workspace",
                printable(text));
  }
  if (force || !holds_home(directory)) return check_apart_from_state(directory);
  return fail(Fault::Forbidden,
              "mounting {} would hand the container a home directory, with its keys and tokens\n"
              "Change to a project's directory, or add --no-workspace or --force-workspace.",
              text);
}

std::string run_user(const std::optional<fs::path>& workspace) {
  uid_t uid = ::getuid();
  gid_t gid = ::getgid();
  if (uid == 0 && workspace) {
    const struct stat status = status_of(*workspace);
    uid = status.st_uid;
    gid = status.st_gid;
  }
  return fmt::format("{}:{}", uid != 0 ? uid : wire::kDefaultUserId,
                     uid != 0 && gid != 0 ? gid : wire::kDefaultUserId);
}

std::vector<std::string> git_variables(const fs::path& directory) {
  const std::string listing =
      output_of({"git", "-C", directory, "config", "--get-regexp",
                 R"(^((user|author|committer)\.(name|email)|push\.default)$)"})
          .value_or("");
  std::map<std::string, std::string> own;  // Git lists the one that counts last.
  for (const std::string_view line : split(listing, '\n')) {
    const std::size_t space = line.find(' ');
    if (space != std::string_view::npos)
      own[std::string(line.substr(0, space))] = line.substr(space + 1);
  }
  std::vector<std::string> env;
  for (const std::string_view role : {"author", "committer"}) {
    for (const std::string_view part : {"name", "email"}) {
      const std::string variable = to_upper(fmt::format("git_{}_{}", role, part));
      std::string value =
          environment(variable.c_str()).value_or(own[fmt::format("{}.{}", role, part)]);
      if (value.empty()) value = own[fmt::format("user.{}", part)];
      // One that cannot be sent must not stop the run.
      if (value.empty() || valid_utf8(value) != value) continue;
      env.push_back(fmt::format("{}={}", variable, value));
    }
  }

  // With its settings read-only git can record no upstream, and would fail where it tries or needs
  // one. It also distrusts a repository that the container's user does not own.
  std::map<std::string, std::string> settings{{"safe.directory", "*"}};
  if (std::error_code error; fs::exists(directory / ".git", error)) {
    settings["branch.autoSetupMerge"] = "false";
    settings["push.default"] = own.emplace("push.default", "current").first->second;
  }
  std::size_t count = 0;
  for (const auto& [key, value] : settings) {
    env.push_back(fmt::format("GIT_CONFIG_KEY_{}={}", count, key));
    env.push_back(fmt::format("GIT_CONFIG_VALUE_{}={}", count++, value));
  }
  env.push_back(fmt::format("GIT_CONFIG_COUNT={}", count));
  return env;
}

}  // namespace outcall::cli
