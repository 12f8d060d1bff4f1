#include "cli/run/report.hpp"

#include <cerrno>

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/run/terminal.hpp"
#include "io/files.hpp"

namespace outcall::cli {
namespace {

bool is_stream_path(const std::filesystem::path& path) {
  const std::filesystem::path parent = path.parent_path();
  return parent == "/dev" || parent == "/dev/fd" || parent == "/proc/self/fd";
}

std::filesystem::path report_directory(const std::filesystem::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

std::unexpected<Error> cannot_report(const std::filesystem::path& path) {
  const int cause = errno;
  const std::string what = "cannot write the report " + path.string();
  errno = cause;
  return fail_errno(what);
}

}  // namespace

Result<ReportFile> ReportFile::prepare(const std::filesystem::path& path) {
  const bool stream = is_stream_path(path);
  io::UniqueFd fd(stream
                      ? ::open(path.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC)
                      : ::open(report_directory(path).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  if (!fd) return cannot_report(path);
  if (stream) return ReportFile(path, std::move(fd));
  if (!path.has_filename()) return fail(Fault::Invalid, "--report takes a file's name");
  if ((::unlinkat(fd.get(), path.filename().c_str(), 0) != 0 && errno != ENOENT) ||
      ::faccessat(fd.get(), ".", W_OK, AT_EACCESS) != 0) {
    return cannot_report(path);
  }
  return ReportFile(path, std::move(fd));
}

Result<> ReportFile::write(std::string_view text) const {
  if (is_stream_path(path_))
    return write_fully(fd_.get(), text) ? Result<>() : cannot_report(path_);
  struct stat opened{};
  struct stat named{};
  if (::fstat(fd_.get(), &opened) != 0 || ::stat(report_directory(path_).c_str(), &named) != 0 ||
      opened.st_dev != named.st_dev || opened.st_ino != named.st_ino) {
    return fail(Fault::Conflict, "cannot write the report {}: its directory was moved or replaced",
                path_.string());
  }
  const std::string draft = ".outcall-report-" + io::random_hex(8);
  const io::UniqueFd file(
      ::openat(fd_.get(), draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
  if (file && write_fully(file.get(), text) &&
      ::renameat(fd_.get(), draft.c_str(), fd_.get(), path_.filename().c_str()) == 0) {
    return {};
  }
  const auto failure = cannot_report(path_);
  ::unlinkat(fd_.get(), draft.c_str(), 0);
  return failure;
}

}  // namespace outcall::cli
