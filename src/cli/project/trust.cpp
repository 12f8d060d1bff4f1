#include "cli/project/trust.hpp"

#include <iostream>

#include "cli/output.hpp"
#include "cli/project/state.hpp"
#include "cli/run/guards.hpp"
#include "cli/run/terminal.hpp"
#include "io/files.hpp"

namespace outcall::cli {
namespace {

// A fingerprint for each file, by its path.
using Approval = std::map<std::string, std::string>;

constexpr std::string_view kApprovalFile = "trusted.json";
constexpr std::size_t kMaxApproval = std::size_t{8} << 20;
constexpr std::size_t kMaxAlwaysShown = 1024;

std::string fingerprint(const FileContent& file) {
  return sha256(file.text) + (file.executable ? "+x" : "");
}

Approval approval_of(const Project& project) {
  Approval approval;
  for (const auto& [path, file] : project.files) approval[path] = fingerprint(file);
  return approval;
}

// Absent if nothing is recorded for that very path. A damaged record approves nothing.
Result<std::optional<Approval>> own_approval(const std::filesystem::path& root) {
  const auto state = state_path(root);
  if (!state) return fail(state);
  const auto text = io::read_file(*state / kApprovalFile, kMaxApproval);
  if (!text && text.error().fault == Fault::NotFound) return std::nullopt;
  if (!text) return fail(text);
  return wire::parse_body<Approval>(*text).value_or(Approval());
}

// A new git worktree starts with what was approved in its repository's main checkout.
Result<Approval> approval_at(const std::filesystem::path& root) {
  auto approval = own_approval(root);
  if (const auto link = approval && !*approval ? worktree_link(root) : std::nullopt) {
    const auto git = link->common();
    if (git.filename() == ".git") approval = own_approval(git.parent_path()).value_or(std::nullopt);
  }
  if (!approval) return fail(approval);
  return approval->value_or(Approval());
}

Result<> record_approval(const std::filesystem::path& root, const Approval& approval) {
  return open_state(root).and_then([&](const Folder& state) {
    return state.write(kApprovalFile, wire::serialize(wire::to_json(approval)),
                       Folder::Privacy::OwnerOnly);
  });
}

// A shell passes over stray bytes, and a script may carry a payload, so neither makes a binary.
bool is_binary(std::string_view text) {
  if (text.starts_with("#!")) return false;
  const auto odd_bytes = [](std::string_view rest) {
    std::size_t count = 0;
    for (Utf8Char next; !rest.empty(); rest.remove_prefix(next.size)) {
      next = decode_utf8(rest);
      if (!next.valid || next.code == 0) ++count;
    }
    return count;
  };
  return text.size() > kMaxAlwaysShown && odd_bytes(text.substr(0, text.find('\n'))) > 0 &&
         odd_bytes(text) > text.size() / 4;
}

// Each line has a margin, so that none can pass for a heading or for the question.
std::string listing_of(const std::filesystem::path& path, std::string_view text) {
  if (path.filename() != kDockerfile && is_binary(text)) {
    return fmt::format("  (NOT SHOWN, though a build can run it: {} binary bytes, SHA-256 {})\n",
                       text.size(), sha256(text));
  }
  if (text.ends_with('\n')) text.remove_suffix(1);
  std::string listing;
  for (std::string_view line : split(text, '\n')) {
    if (line.ends_with('\r')) line.remove_suffix(1);
    listing += fmt::format("  | {}\n", printable(line));
  }
  return listing;
}

std::unexpected<Error> not_trusted(const Project& project, std::string_view mend) {
  return fail(Fault::Forbidden, "{} is new or has changed, and you have not approved it\n{}",
              (project.root / kProjectFolder).native(), mend);
}

bool can_ask() {
  return owns_terminal() && ::isatty(STDERR_FILENO) != 0;
}

}  // namespace

Result<bool> is_trusted(const Project& project) {
  if (!project.exists()) return true;
  return approval_at(project.root).transform([&](const Approval& approved) {
    return approved == approval_of(project);
  });
}

Result<std::string> describe_unapproved(const Project& project) {
  auto approved = approval_at(project.root);
  if (!approved) return fail(approved);
  std::string text;
  std::int64_t unchanged = 0;
  for (const auto& [path, file] : project.files) {
    const auto known = approved->extract(path);
    if (known && known.mapped() == fingerprint(file)) {
      ++unchanged;
      continue;
    }
    text += fmt::format("{} ({}{})\n{}\n", shown_path(path), known ? "changed" : "new",
                        file.executable ? ", executable" : "", listing_of(path, file.text));
  }
  for (const auto& gone : *approved)
    text += fmt::format("{} (removed)\n\n", shown_path(gone.first));
  if (unchanged > 0) text += fmt::format("Approved already: {}.\n", count_of(unchanged, "file"));
  return text +
         "These files decide what an agent may reach, which of your variables and directories it\n"
         "gets, and what runs, unfiltered, while its image is built.\n";
}

Result<> approve(const Project& project) {
  return record_approval(project.root, approval_of(project));
}

Result<> ask_approval(const Project& project) {
  if (!can_ask()) {
    return not_trusted(project, "There is no terminal to ask at. To approve: outcall trust --yes");
  }
  fmt::print(stderr, "Trust {}? [y/N] ", printable((project.root / kProjectFolder).native()));
  std::string answer;
  std::getline(std::cin, answer);
  answer = to_lower(trim(answer));
  if (answer != "y" && answer != "yes") return fail(Fault::Forbidden, "not trusted");
  return approve(project);
}

Result<ProjectEditor> require_trust(ProjectEditor editor) {
  const Project project = editor.project();
  const auto trusted = is_trusted(project);
  if (!trusted) return fail(trusted);
  if (*trusted) {
    // A worktree keeps what it has inherited, whatever becomes of the main checkout.
    if (own_approval(project.root).value_or(std::nullopt)) return editor;
    return approve(project).transform([&] { return std::move(editor); });
  }
  if (!can_ask()) return not_trusted(project, "To read its files and approve them: outcall trust");
  editor.lock_ = {};
  return describe_unapproved(project)
      .and_then([&](const std::string& changes) {
        print_notice("this project has files that you have not approved\n\n" + changes);
        return ask_approval(project);
      })
      .and_then([&] { return ProjectEditor::open(project.root); })
      .and_then(require_trust);
}

Result<> withdraw_approval(const Project& absent) {
  if (approval_at(absent.root).value_or(Approval()).empty()) return {};
  return record_approval(absent.root, {});
}

Result<ProjectEditor> ProjectEditor::open(const std::filesystem::path& root) {
  if (const auto allowed = state_path(root); !allowed) return fail(allowed);
  auto lock = take_lock(root.native());
  if (!lock) return fail(lock);
  auto project = Project::open(root);
  if (!project) return fail(project);
  auto approved = project->exists() ? approval_at(root) : Approval();
  if (!approved) return fail(approved);
  ProjectEditor editor;
  editor.lock_ = std::move(*lock);
  editor.project_ = std::move(*project);
  editor.approved_ = std::move(*approved);
  return editor;
}

Result<> ProjectEditor::write(const std::string& file, std::string text, Basis basis) {
  const auto before = project_.files.find(file);
  const auto known = approved_.find(file);
  const bool was_approved = (before != project_.files.end() ? fingerprint(before->second) : "") ==
                            (known != approved_.end() ? known->second : "");
  auto written = Folder::open(project_.root).and_then([&](const Folder& root) {
    return root.write(shown_path(file), text, Folder::Privacy::Shared);
  });
  if (!written) return written;
  FileContent& content = project_.files[file];
  content.text = std::move(text);
  if (basis == Basis::Previous && !was_approved) return {};
  approved_[file] = fingerprint(content);
  return record_approval(project_.root, approved_);
}

}  // namespace outcall::cli
