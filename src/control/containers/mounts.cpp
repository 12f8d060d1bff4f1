#include "control/containers/mounts.hpp"

#include <algorithm>
#include <vector>

#include "core/path.hpp"
#include "core/text.hpp"
#include "wire/containers.hpp"

namespace outcall::control {
namespace {

using HostPath = std::filesystem::path;

std::vector<HostPath> protected_sources(const Settings& settings) {
  return {settings.socket,
          settings.agent_socket.parent_path(),
          settings.state_dir,
          settings.ca_key.value_or(settings.state_dir),
          settings.ca_bundles(),
          settings.rules_dir,
          settings.docker_socket,
          "/run/outcall",
          "/var/run/docker.sock",
          "/run/docker.sock",
          "/run/containerd/containerd.sock",
          "/proc",
          "/sys",
          "/dev"};
}

// As written, and with the symlinks resolved in as much of it as exists.
std::vector<HostPath> spellings_of(const HostPath& path) {
  std::error_code error;
  const HostPath resolved = std::filesystem::weakly_canonical(path, error);
  return {plain_path(path), plain_path(error ? path : resolved)};
}

std::optional<std::string_view> overlap_of(const HostPath& path, const HostPath& guarded) {
  if (path == guarded) return "is";
  if (is_within(path, guarded)) return "is inside";
  if (is_within(guarded, path)) return "contains";
  return std::nullopt;
}

Result<> check_volume_options(std::string_view text) {
  const auto options = split(text, ',');
  const auto count = [&](std::string_view a, std::string_view b) {
    return std::count_if(options.begin(), options.end(),
                         [&](std::string_view option) { return option == a || option == b; });
  };
  const auto access = count("ro", "rw");
  const auto label = count("z", "Z");
  if (access <= 1 && label <= 1 && access + label == std::ssize(options)) return {};
  return fail(Fault::Invalid, "the volume options {} are not valid: give ro or rw, and z or Z",
              quote(text));
}

Result<std::string> resolve_volume_source(std::string_view source, const Settings& settings) {
  if (!source.starts_with('/')) {
    if (!source.empty() && is_alnum(source.front()) && is_alnum_or(source, "_.-")) {
      return std::string(source);
    }
    return fail(Fault::Invalid, "the volume source {} is not an absolute path or a volume's name",
                quote(source));
  }
  if (const auto allowed = check_mount_source(source, settings); !allowed) return fail(allowed);
  // Docker is given what was checked, so that changing a symlink afterwards redirects nothing. It
  // would also make a missing source, as root.
  std::error_code error;
  std::string resolved = std::filesystem::canonical(source, error);
  if (error) return fail(Fault::Invalid, "cannot mount {}: {}", quote(source), error.message());
  if (resolved.contains(':') || valid_utf8(resolved) != resolved) {
    return fail(Fault::Invalid, "cannot mount {}: Docker cannot be given its real path, {}",
                quote(source), quote(resolved));
  }
  if (const auto allowed = check_mount_source(resolved, settings); !allowed) return fail(allowed);
  return resolved;
}

}  // namespace

std::vector<Volume> helper_volumes(const Settings& settings) {
  return {{settings.agent_socket.parent_path(), std::string(kAgentDirectoryMount), "ro"},
          {settings.shim_host_path, std::string(kShimMount), "ro"}};
}

std::vector<Volume> bundle_volumes(const std::filesystem::path& bundle) {
  return {{bundle, std::string(kCaBundleMount), "ro"},
          {bundle, std::string(kSystemRootsFile), "ro"}};
}

Result<> check_mount_source(const HostPath& source, const Settings& settings) {
  const auto spellings = spellings_of(source);
  for (const HostPath& guarded : protected_sources(settings)) {
    for (const HostPath& guarded_spelling : spellings_of(guarded)) {
      for (const HostPath& spelling : spellings) {
        const auto overlap = overlap_of(spelling, guarded_spelling);
        if (!overlap) continue;
        return fail(Fault::Invalid, "{}: {} {} the protected path {}", wire::kMountDenied,
                    printable(source.native()), *overlap, guarded.native());
      }
    }
  }
  return {};
}

Result<std::string> check_mount_destination(std::string_view destination) {
  if (!destination.starts_with('/')) {
    return fail(Fault::Invalid, "the mount destination {} is not an absolute path",
                quote(destination));
  }
  const HostPath plain = plain_path(destination);
  // Most images link /var/run to /run, and Docker follows that link.
  const HostPath real = is_within(plain, "/var/run") ? HostPath(plain.native().substr(4)) : plain;
  for (const std::string_view guarded :
       {kAgentDirectoryMount, kShimMount, {"/etc/resolv.conf"}, kCaBundleMount, kSystemRootsFile}) {
    if (const auto overlap = overlap_of(real, guarded)) {
      return fail(Fault::Invalid, "mount denied: the destination {} {} the protected path {}",
                  printable(destination), *overlap, guarded);
    }
  }
  return plain.native();
}

Result<Volume> Volume::parse(std::string_view text, const Settings& settings) {
  const auto parts = split(text, ':');
  // The kernel would stop reading a path at a NUL, and so see another than was checked.
  if (parts.size() < 2 || parts.size() > 3 || text.contains('\0')) {
    return fail(Fault::Invalid, "the volume {} is not of the form source:destination[:options]",
                quote(text));
  }
  auto source = resolve_volume_source(parts[0], settings);
  if (!source) return fail(source);
  auto destination = check_mount_destination(parts[1]);
  if (!destination) return fail(destination);
  Volume volume{std::move(*source), std::move(*destination)};
  if (parts.size() == 3) {
    if (const auto valid = check_volume_options(parts[2]); !valid) return fail(valid);
    volume.options = parts[2];
  }
  return volume;
}

std::string Volume::text() const {
  return fmt::format("{}:{}{}{}", source, destination, options.empty() ? "" : ":", options);
}

}  // namespace outcall::control
