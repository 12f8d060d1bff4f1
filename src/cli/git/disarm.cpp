#include "cli/git/disarm.hpp"

#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "cli/git/settings.hpp"
#include "cli/run/terminal.hpp"
#include "io/fd.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

// The directory, with at least these of its owner's permissions.
Result<io::UniqueFd> enter_directory(const fs::path& path, mode_t needed) {
  const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_NO_SYMLINKS};
  io::UniqueFd fd(
      static_cast<int>(::syscall(SYS_openat2, AT_FDCWD, path.c_str(), &how, sizeof(how))));
  struct stat status{};
  if (!fd || ::fstat(fd.get(), &status) != 0) return fail_errno("cannot enter the directory");
  // fchmod takes no O_PATH descriptor, and no other can be had of a directory that is shut.
  const std::string by_descriptor = fmt::format("/proc/self/fd/{}", fd.get());
  if ((status.st_mode & needed) != needed &&
      ::chmod(by_descriptor.c_str(), status.st_mode | needed) != 0) {
    return fail_errno("cannot change the directory's mode");
  }
  return fd;
}

// Gives the new name.
Result<std::string> rename_untrusted(int directory, const std::string& name) {
  std::string aside = name + ".untrusted";
  struct stat status{};
  for (int number = 2; ::fstatat(directory, aside.c_str(), &status, AT_SYMLINK_NOFOLLOW) == 0;) {
    aside = fmt::format("{}.untrusted-{}", name, number++);
  }
  if (::renameat(directory, name.c_str(), directory, aside.c_str()) != 0) {
    return fail_errno("cannot rename it");
  }
  return aside;
}

}  // namespace

Result<std::string> set_aside(const fs::path& path) {
  const auto directory = enter_directory(path.parent_path(), S_IRWXU);
  if (!directory) return fail(directory);
  return rename_untrusted(directory->get(), path.filename())
      .transform([](const std::string& aside) { return "renamed to " + aside; });
}

Result<std::string> remove_settings(const fs::path& file, const std::set<std::string>& unwanted) {
  auto settings = read_git_settings(file);
  if (!settings) return set_aside(file);
  std::erase_if(*settings, [&](const GitSetting& one) { return unwanted.contains(one.text()); });
  const auto directory = enter_directory(file.parent_path(), S_IRWXU);
  if (!directory) return fail(directory);
  const auto aside = rename_untrusted(directory->get(), file.filename());
  if (!aside) return fail(aside);

  const io::UniqueFd fresh(::openat(directory->get(), file.filename().c_str(),
                                    O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR));
  struct stat old{};
  if (!fresh || ::fstatat(directory->get(), aside->c_str(), &old, AT_SYMLINK_NOFOLLOW) != 0 ||
      (::geteuid() == 0 && ::fchown(fresh.get(), old.st_uid, old.st_gid) != 0) ||
      ::fchmod(fresh.get(), old.st_mode & DEFFILEMODE) != 0 ||
      !write_fully(fresh.get(), git_config_text(*settings))) {
    return fail_errno(fmt::format("renamed it to {}, but cannot write it anew", *aside));
  }
  return "taken out; the file as it was is " + *aside;
}

Result<std::string> remove_link(const fs::path& link) {
  const auto directory = enter_directory(link.parent_path(), S_IRWXU);
  if (!directory) return fail(directory);
  if (::unlinkat(directory->get(), link.filename().c_str(), 0) != 0) {
    return fail_errno("cannot remove it");
  }
  return "removed";
}

Result<std::string> open_directory(const fs::path& directory) {
  return enter_directory(directory, S_IRUSR | S_IXUSR).transform([](const io::UniqueFd&) {
    return std::string("made readable, and checked");
  });
}

}  // namespace outcall::cli
