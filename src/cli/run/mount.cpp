#include "cli/run/mount.hpp"

#include <algorithm>

#include "core/path.hpp"
#include "core/text.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxSymlinks = 40;  // The kernel's own limit.

Mount split_volume(std::string_view text) {
  const std::size_t first = std::min(text.find(':'), text.size());
  const std::string_view rest = text.substr(std::min(first + 1, text.size()));
  const std::size_t second = rest.find(':');
  Mount mount{std::string(text.substr(0, first)), std::string(rest.substr(0, second))};
  if (second == std::string_view::npos) return mount;
  for (const auto option : split(rest.substr(second + 1), ',')) mount.options.emplace_back(option);
  return mount;
}

}  // namespace

void Trail::follow(const fs::path& path) {
  for (const fs::path& name : path) {
    const fs::path next = plain_path(end / name);
    std::error_code error;
    const fs::path target = fs::read_symlink(next, error);
    if (error || links.size() == kMaxSymlinks) {
      end = next;
    } else {
      links.insert(links.begin(), next);
      follow(target);
    }
  }
}

Mount Mount::read(std::string_view text, const fs::path& current) {
  Mount mount = split_volume(text);
  // The daemon has another working directory.
  if (mount.source.starts_with('.')) mount.source = current / mount.source;
  if (mount.source.starts_with('/')) mount.trail.follow(mount.source);
  return mount;
}

Mount Mount::planned(std::string_view text) {
  Mount mount = split_volume(text);
  if (mount.source.starts_with('/')) mount.trail.end = mount.source;
  return mount;
}

Mount Mount::of(const fs::path& real, const fs::path& inside, bool read_only) {
  return {real, plain_path(inside), std::vector<std::string>(read_only ? 1 : 0, "ro"), {real}};
}

bool Mount::is_writable_path() const {
  return !real().empty() && std::count(options.begin(), options.end(), "ro") == 0;
}

fs::path Mount::inside(const fs::path& path) const {
  return plain_path(destination / path.lexically_relative(real()));
}

std::string Mount::text() const {
  const bool resolved = !real().empty() && is_mountable(real());
  std::string text = fmt::format("{}:{}", resolved ? real().native() : source, destination);
  for (std::size_t i = 0; i < options.size(); ++i) text += (i == 0 ? ":" : ",") + options[i];
  return text;
}

bool is_mountable(const fs::path& path) {
  return !path.native().contains(':') && valid_utf8(path.native()) == path.native();
}

}  // namespace outcall::cli
