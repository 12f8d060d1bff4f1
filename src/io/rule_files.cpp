#include "io/rule_files.hpp"

#include <algorithm>
#include <system_error>

#include "core/text.hpp"
#include "io/files.hpp"

namespace outcall::io {
namespace {

namespace fs = std::filesystem;

// A file that is there but cannot be used fails the load: the block rules in it would be lost.
std::unexpected<Error> unusable_rules(const fs::path& path, std::string_view cause) {
  return fail(Fault::Invalid, "cannot read {}: {}", printable(path.string()), cause);
}

Result<std::vector<fs::path>> rule_files_in(const fs::path& directory) {
  std::vector<fs::path> paths;
  std::error_code error;
  for (fs::directory_iterator entry(directory, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    const fs::path& path = entry->path();
    if (!is_rule_file_name(path.filename().native())) continue;
    const fs::file_status status = fs::status(path, error);
    if (error) return unusable_rules(path, error.message());
    if (fs::is_directory(status)) continue;
    // Reading a pipe could stall the daemon for ever.
    if (!fs::is_regular_file(status)) return unusable_rules(path, "it is not a regular file");
    paths.push_back(path);
  }
  if (error) return unusable_rules(directory, error.message());
  std::sort(paths.begin(), paths.end());
  return paths;
}

}  // namespace

bool is_editor_litter(std::string_view name) {
  return name.starts_with(".#") || name.starts_with("._");
}

bool is_rule_file_name(std::string_view name) {
  const fs::path extension = fs::path(name).extension();
  return !is_editor_litter(name) && (extension == ".yaml" || extension == ".yml");
}

Result<std::vector<policy::SourceFile>> read_rule_files(const fs::path& path) {
  std::error_code error;
  const fs::file_status status = fs::status(path, error);
  if (error == std::errc::no_such_file_or_directory) {
    return fail(Fault::NotFound, "{} does not exist", printable(path.string()));
  }
  if (error) return unusable_rules(path, error.message());
  const auto paths = fs::is_directory(status) ? rule_files_in(path) : std::vector{path};
  if (!paths) return fail(paths);

  std::vector<policy::SourceFile> files;
  std::size_t room = policy::kMaxRuleBytes;
  for (const fs::path& file : *paths) {
    auto text = read_file(file, room);
    if (!text && text.error().fault == Fault::TooLarge) {
      return unusable_rules(file, "the rules are over 64 MiB of YAML");
    }
    if (!text) return fail(Fault::Invalid, "{}", text.error().message);
    room -= text->size();
    files.push_back({valid_utf8(file.filename().string()), std::move(*text)});
  }
  return files;
}

}  // namespace outcall::io
