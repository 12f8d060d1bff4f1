#include "cli/project/folder.hpp"

#include <cerrno>
#include <system_error>

#include <fcntl.h>

#include "cli/run/terminal.hpp"
#include "core/text.hpp"
#include "io/files.hpp"

namespace outcall::cli {
namespace {

// Leads to what was opened, whatever has become of its name.
std::string path_of_open(const io::UniqueFd& fd) {
  return fmt::format("/proc/self/fd/{}", fd.get());
}

}  // namespace

Result<Folder> Folder::open(const std::filesystem::path& path) {
  io::UniqueFd fd(::open(path.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return fail_errno("cannot open " + printable(path.native()));
  return Folder(path, std::move(fd));
}

std::unexpected<Error> Folder::failure(std::string_view verb, const std::string& name) const {
  const int cause = errno;
  const std::string shown = printable((path_ / name).native());
  if (kind_of(name) == S_IFLNK) {
    return fail(Fault::Forbidden, "{} is a symlink, which is never followed; replace it", shown);
  }
  return fail(cause == ENOENT ? Fault::NotFound : Fault::Internal, "cannot {} {}: {}", verb, shown,
              std::generic_category().message(cause));
}

// What root makes in a user's directory must stay that user's to change.
bool Folder::pass_to_owner(const std::string& name) const {
  struct stat owner{};
  return ::geteuid() != 0 ||
         (::fstat(fd_.get(), &owner) == 0 && ::fchownat(fd_.get(), name.c_str(), owner.st_uid,
                                                        owner.st_gid, AT_SYMLINK_NOFOLLOW) == 0);
}

Result<Folder> Folder::enter_one(const std::string& name, std::optional<Privacy> make) const {
  if (make && kind_of(name) == 0) {
    const bool made = ::mkdirat(fd_.get(), name.c_str(), static_cast<mode_t>(*make)) == 0;
    if (made ? !pass_to_owner(name) : errno != EEXIST) return failure("make", name);
  }
  io::UniqueFd fd(::openat(fd_.get(), name.c_str(), O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!fd) return failure("open", name);
  return Folder(name == "." ? path_ : path_ / name, std::move(fd));
}

Result<Folder> Folder::enter(const std::filesystem::path& relative,
                             std::optional<Privacy> make) const {
  auto folder = enter_one(".", std::nullopt);
  for (const std::filesystem::path& name : relative) {
    if (folder) folder = folder->enter_one(name, make);
  }
  return folder;
}

Result<std::vector<std::string>> Folder::names() const {
  std::vector<std::string> names;
  std::error_code error;
  for (std::filesystem::directory_iterator entry(path_of_open(fd_), error), end;
       !error && entry != end; entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  if (!error) return names;
  return fail(Fault::Internal, "cannot list {}: {}", printable(path_.native()), error.message());
}

mode_t Folder::kind_of(const std::string& name) const {
  struct stat status{};
  ::fstatat(fd_.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW);
  return status.st_mode & S_IFMT;
}

Result<FileContent> Folder::read(const std::filesystem::path& relative, std::size_t limit) const {
  const auto parent = enter(relative.parent_path());
  if (!parent) return fail(parent);
  const std::string name = relative.filename();
  // Opening a pipe would otherwise wait for a writer.
  const io::UniqueFd file(
      ::openat(parent->fd_.get(), name.c_str(), O_RDONLY | O_NONBLOCK | O_NOFOLLOW | O_CLOEXEC));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) return parent->failure("read", name);
  const std::string shown = printable((path_ / relative).native());
  if (!S_ISREG(status.st_mode)) return fail(Fault::Invalid, "{} is not a regular file", shown);
  auto text = io::read_file(path_of_open(file), limit);
  if (!text) return fail(text.error().fault, "cannot read all of {}", shown);
  return FileContent{std::move(*text), (status.st_mode & S_IXUSR) != 0};
}

Result<> Folder::write(const std::filesystem::path& relative, std::string_view text,
                       Privacy privacy) const {
  const auto parent = enter(relative.parent_path(), privacy);
  if (!parent) return fail(parent);
  const int directory = parent->fd_.get();
  const std::string name = relative.filename();
  const std::string draft = ".#" + io::random_hex(8);
  const io::UniqueFd file(::openat(directory, draft.c_str(),
                                   O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC,
                                   static_cast<mode_t>(privacy) & DEFFILEMODE));
  struct stat old{};
  ::fstatat(directory, name.c_str(), &old, AT_SYMLINK_NOFOLLOW);
  if (file && write_fully(file.get(), text) && parent->pass_to_owner(draft) &&
      (!S_ISREG(old.st_mode) ||
       ::fchmod(file.get(), old.st_mode & static_cast<mode_t>(privacy)) == 0) &&
      ::fsync(file.get()) == 0 &&
      ::renameat(directory, draft.c_str(), directory, name.c_str()) == 0) {
    return {};
  }
  auto failed = parent->failure("write", name);
  ::unlinkat(directory, draft.c_str(), 0);
  return failed;
}

Result<> Folder::rename(const std::string& from, const std::string& to) const {
  if (::renameat(fd_.get(), from.c_str(), fd_.get(), to.c_str()) == 0) return {};
  return failure("rename", from);
}

Result<> Folder::remove(const std::string& name) const {
  if (::unlinkat(fd_.get(), name.c_str(), 0) == 0) return {};
  return failure("remove", name);
}

}  // namespace outcall::cli
