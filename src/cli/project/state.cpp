#include "cli/project/state.hpp"

#include <algorithm>
#include <array>

#include <fcntl.h>
#include <fmt/format.h>
#include <openssl/sha.h>
#include <pwd.h>
#include <sys/file.h>

#include "cli/command.hpp"
#include "cli/output.hpp"
#include "cli/project/project.hpp"
#include "cli/run/mount.hpp"
#include "core/path.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kPathDigestSize = 32;

std::filesystem::path state_name(const std::filesystem::path& root) {
  return fmt::format("projects/{}-{}", project_name(root),
                     sha256(root.native()).substr(0, kPathDigestSize));
}

std::filesystem::path state_home() {
  const std::filesystem::path base = environment("XDG_STATE_HOME").value_or("");
  // The XDG specification has a relative path ignored.
  return base.is_absolute() ? base : home_directory() / ".local/state";
}

}  // namespace

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, SHA256_DIGEST_LENGTH> digest{};
  ::SHA256(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size(), digest.data());
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::filesystem::path home_directory() {
  const passwd* const user = ::getpwuid(::getuid());
  return environment("HOME").value_or(user != nullptr ? user->pw_dir : "");
}

Result<std::filesystem::path> user_state_path() {
  const std::filesystem::path base = state_home();
  if (!base.is_absolute()) return fail(Fault::Invalid, "set HOME or XDG_STATE_HOME");
  std::error_code error;
  auto real = std::filesystem::weakly_canonical(base / "outcall", error);
  if (error) return fail(Fault::Internal, "cannot use {}: {}", base.native(), error.message());
  return real;
}

Result<> check_apart_from_state(const std::filesystem::path& source) {
  Trail trail;
  trail.follow(state_home() / "outcall");
  // A symlink on the way could be led to approvals of the agent's own.
  const auto is_held = [&](const std::filesystem::path& path) { return is_within(path, source); };
  if (!is_within(source, trail.end) && !is_held(trail.end) &&
      std::none_of(trail.links.begin(), trail.links.end(), is_held)) {
    return {};
  }
  return fail(Fault::Forbidden,
              "mounting {} would expose {}, where Outcall keeps logins and what you have trusted\n"
              "Mount another directory, or set XDG_STATE_HOME to a place outside it.",
              printable(source.native()), printable(trail.end.native()));
}

Result<Folder> open_in_user_state(const std::filesystem::path& relative) {
  const auto top = user_state_path();
  if (!top) return fail(top);
  // From the top, so that under "sudo -E" all that is made in the user's home is the user's.
  return Folder::open("/").and_then([&](const Folder& all) {
    return all.enter(top->relative_path() / relative, Folder::Privacy::OwnerOnly);
  });
}

Result<std::filesystem::path> state_path(const std::filesystem::path& root) {
  const auto top = user_state_path();
  if (!top) return fail(top);
  if (is_within(*top, root)) {
    return fail(Fault::Forbidden,
                "{} cannot be a project: it holds {}, where Outcall keeps what you have trusted\n"
                "Change to a project's directory, or set XDG_STATE_HOME to a place outside it.",
                root.native(), top->native());
  }
  return *top / state_name(root);
}

Result<Folder> open_state(const std::filesystem::path& root) {
  if (const auto allowed = state_path(root); !allowed) return fail(allowed);
  return open_in_user_state(state_name(root));
}

Result<io::UniqueFd> take_lock(std::string_view name, std::string_view waiting) {
  const auto locks = open_in_user_state("locks");
  if (!locks) return fail(locks);
  const std::filesystem::path path = locks->path() / sha256(name).substr(0, kPathDigestSize);
  io::UniqueFd lock(::open(path.c_str(), O_RDONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0644));
  if (lock && ::flock(lock.get(), LOCK_EX | LOCK_NB) == 0) return lock;
  if (lock && !waiting.empty()) print_notice(waiting);
  if (lock && ::flock(lock.get(), LOCK_EX) == 0) return lock;
  return fail_errno("cannot lock " + path.native());
}

}  // namespace outcall::cli
