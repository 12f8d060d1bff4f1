#include "cli/project/project.hpp"

#include <algorithm>

#include "cli/project/state.hpp"
#include "core/text.hpp"
#include "io/rule_files.hpp"
#include "wire/projects.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kMaxProjectBytes = std::size_t{16} << 20;
constexpr std::size_t kMaxProjectEntries = 1000;
constexpr std::size_t kMaxProjectName = 100;
constexpr std::size_t kNameDigestSize = 8;

class ProjectReader {
 public:
  explicit ProjectReader(ProjectFiles& files) : files_(files) {}

  Result<> read_folder(const Folder& folder, const std::filesystem::path& place) {
    const auto names = folder.names();
    if (!names) return fail(names);
    for (const std::string& name : *names) {
      if (io::is_editor_litter(name)) continue;
      if (auto read = read_entry(folder, place / name); !read) return read;
    }
    return {};
  }

 private:
  Result<> read_entry(const Folder& parent, const std::filesystem::path& place) {
    const std::string& path = place.native();
    const std::string name = place.filename();
    if (path == "agent.yml") {
      return fail(Fault::Invalid, "{} is never read; name it {}", shown_path(path), kAgentFile);
    }
    const bool in_context = path.starts_with("recipes/");
    const bool is_folder =
        path == "rules" || path == "recipes" || (in_context && parent.kind_of(name) == S_IFDIR);
    const bool is_rules = path.starts_with("rules/") && io::is_rule_file_name(name);
    if (!is_folder && !in_context && !is_rules && path != kAgentFile &&
        path != kDefaultRecipeFile) {
      return {};
    }
    if (printable(name) != name) {
      return fail(Fault::Invalid, "the name of {} is not plain UTF-8 text; rename it",
                  printable(shown_path(path)));
    }
    if (++entries_ > kMaxProjectEntries) return too_large();
    if (is_folder) {
      return parent.enter(name).and_then(
          [&](const Folder& folder) { return read_folder(folder, place); });
    }
    auto file = parent.read(name, room_);
    if (!file) return file.error().fault == Fault::TooLarge ? too_large() : fail(file);
    if (name == kDockerfile && file->text.contains('\0')) {
      return fail(Fault::Invalid, "{} holds a NUL byte; save it as UTF-8 text", shown_path(path));
    }
    room_ -= file->text.size();
    file->executable = file->executable && in_context;
    files_[path] = std::move(*file);
    return {};
  }

  static std::unexpected<Error> too_large() {
    return fail(Fault::TooLarge, "{}/ holds over {} MiB or {} files; put what is large in an image",
                kProjectFolder, kMaxProjectBytes >> 20, kMaxProjectEntries);
  }

  ProjectFiles& files_;
  std::size_t room_ = kMaxProjectBytes;
  std::size_t entries_ = 0;
};

}  // namespace

Result<std::filesystem::path> current_directory() {
  std::error_code error;
  std::filesystem::path path = std::filesystem::current_path(error);
  if (!error) return path;
  return fail(Fault::NotFound, "cannot find the current directory: {}", error.message());
}

Result<Project> Project::open(const std::filesystem::path& root) {
  Project project{root};
  const auto top = Folder::open(root);
  const mode_t kind = top ? top->kind_of(std::string(kProjectFolder)) : 0;
  if (kind != S_IFDIR && kind != S_IFLNK) return project;
  const auto read = top->enter(kProjectFolder).and_then([&](const Folder& folder) {
    return ProjectReader(project.files).read_folder(folder, {});
  });
  if (!read) return fail(Fault::Invalid, "{}", read.error().message);
  return project;
}

Result<Project> Project::here() {
  return current_directory().and_then(open);
}

ProjectFiles Project::files_in(std::string_view folder) const {
  const std::string prefix = fmt::format("{}/", folder);
  ProjectFiles found;
  for (const auto& [path, content] : files) {
    if (path.starts_with(prefix)) found[path.substr(prefix.size())] = content;
  }
  return found;
}

std::vector<policy::SourceFile> Project::rule_files() const {
  std::vector<policy::SourceFile> sources;
  for (const auto& [name, content] : files_in("rules")) {
    sources.push_back({shown_path("rules/" + name), content.text});
  }
  return sources;
}

Result<std::shared_ptr<const policy::RuleSet>> Project::rules() const {
  return policy::RuleSet::load(rule_files(), {policy::Tier::Project});
}

Result<AgentFile> Project::settings() const {
  const auto file = files.find(kAgentFile);
  if (file == files.end()) return AgentFile{};
  return AgentFile::parse({shown_path(kAgentFile), file->second.text});
}

std::string shown_path(std::string_view file) {
  return fmt::format("{}/{}", kProjectFolder, file);
}

std::string project_name(const std::filesystem::path& root) {
  const std::string folder = to_lower(root.filename().native());
  std::string name;
  for (std::string_view rest = folder; !rest.empty(); rest.remove_prefix(decode_utf8(rest).size)) {
    // Docker wants a letter or digit first.
    if (name.empty() && !is_alnum(rest.front())) continue;
    name += is_alnum_or(rest.substr(0, 1), "._") ? rest.front() : '-';
  }
  const bool has_letter =
      std::any_of(name.begin(), name.end(), [](char c) { return is_alnum(c) && !is_digit(c); });
  if (has_letter || (!name.empty() && is_alnum_or(folder, "._- "))) {
    return name.substr(0, kMaxProjectName);
  }
  // What is left would not tell such folders apart, and rules go by the name.
  return "project-" + sha256(root.native()).substr(0, kNameDigestSize);
}

Result<> send_rules(const Client& client, const Project& project) {
  wire::SetProjectRules request{.project = project.root};
  request.files.emplace();
  for (auto& file : project.rule_files()) (*request.files)[file.name] = std::move(file.text);
  const auto sent = client.post("/project/rules", wire::to_json(request));
  if (sent) return {};
  if (sent.error().fault != Fault::TooLarge) return fail(sent);
  return fail(Fault::TooLarge, "the files in {} are over the 1 MiB that a project may load",
              shown_path("rules"));
}

}  // namespace outcall::cli
