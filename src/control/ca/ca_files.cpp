#include "control/ca/ca_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>

#include "io/fd.hpp"
#include "io/files.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxPemFile = std::size_t{4} << 20;

template <class Parse>
auto parse_pem_file(const std::filesystem::path& path, const Parse& parse) {
  return io::read_file(path, kMaxPemFile).and_then([&](const std::string& text) {
    auto parsed = parse(text);
    if (!parsed) parsed.error().message.insert(0, fmt::format("cannot use {}: ", path.string()));
    return parsed;
  });
}

// Leaves exactly `text` in the file, with that mode, and on the disk.
Result<> overwrite_file(const std::filesystem::path& path, std::string_view text, mode_t mode) {
  const std::string doing = "cannot write " + path.string();
  const io::UniqueFd fd(::open(path.c_str(), O_WRONLY | O_CREAT | O_NOFOLLOW | O_CLOEXEC, mode));
  if (!fd || ::fchmod(fd.get(), mode) != 0) return fail_errno(doing);
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t written = ::write(fd.get(), rest.data(), rest.size());
    if (written < 0) return fail_errno(doing);
    rest.remove_prefix(static_cast<std::size_t>(written));
  }
  if (::ftruncate(fd.get(), std::ssize(text)) != 0 || ::fsync(fd.get()) != 0) {
    return fail_errno(doing);
  }
  return {};
}

// The file is whole or absent, and on the disk before anything that is written next.
Result<> replace_file(const std::filesystem::path& path, std::string_view text, mode_t mode) {
  const std::string draft = path.string() + ".new";
  if (auto written = overwrite_file(draft, text, mode); !written) return written;
  const io::UniqueFd directory(::open(path.parent_path().c_str(), O_DIRECTORY | O_CLOEXEC));
  if (!directory || ::rename(draft.c_str(), path.c_str()) != 0 || ::fsync(directory.get()) != 0) {
    return fail_errno("cannot write " + path.string());
  }
  return {};
}

}  // namespace

Result<Authority> load_authority(const CaPaths& paths, x509::Time now) {
  auto chain = parse_pem_file(paths.certificate, x509::read_certificates);
  if (!chain) return fail(chain);
  auto key = parse_pem_file(paths.key, x509::read_key);
  if (!key) return fail(key);
  struct stat status{};
  if (::stat(paths.key.c_str(), &status) != 0) return fail_errno(paths.key.string());
  if ((status.st_mode & 0177) != 0) {
    return fail(Fault::Invalid, "the CA's key {} has mode {:04o}, which is wider than 0600",
                paths.key.string(), status.st_mode & 0777);
  }
  auto authority = Authority::adopt(std::move(*chain), std::move(*key), now);
  if (authority) return authority;
  return fail(Fault::Invalid, "cannot use {} as the CA, with the key {}: {}",
              paths.certificate.string(), paths.key.string(), authority.error().message);
}

Result<> save_authority(const Authority& authority, const CaPaths& paths) {
  return io::make_private_directory(paths.key.parent_path())
      .and_then([&] { return replace_file(paths.key, authority.key_pem(), 0600); })
      .and_then([&] { return replace_file(paths.certificate, authority.chain_pem(), 0644); });
}

Result<std::string> load_roots(const std::filesystem::path& path) {
  return parse_pem_file(path, x509::read_certificates).transform([](const auto& certificates) {
    return x509::pem_of(certificates);
  });
}

Result<std::string> load_system_roots() {
  auto roots = io::read_file(kSystemRootsFile, kMaxPemFile);
  if (roots && !roots->empty() && !roots->ends_with('\n')) *roots += '\n';
  return roots;
}

Result<> write_bundle(const std::filesystem::path& path, std::string_view pem) {
  if (io::read_file(path, 2 * kMaxPemFile) == pem) return {};
  // Docker makes a directory there if it starts a container while the file is missing.
  ::rmdir(path.c_str());
  return io::make_private_directory(path.parent_path()).and_then([&] {
    return overwrite_file(path, pem, 0644);
  });
}

}  // namespace outcall::control
