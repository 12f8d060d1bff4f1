#include "cli/git/tree_scan.hpp"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>

#include <dirent.h>
#include <fcntl.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/text.hpp"

namespace outcall::cli {
namespace {

namespace fs = std::filesystem;

// What git keeps in a repository, by gitrepository-layout(5), and what its commands and LFS add.
constexpr std::string_view kGitsOwnFolders =
    " branches common fsmonitor--daemon hooks info lfs logs lost-found modules"
    " notes_merge_worktree objects rebase-apply rebase-merge refs reftable remotes rr-cache"
    " sequencer svn worktrees ";

// Where a directory lies. A bare repository may have its worktrees beside its own folders.
enum class Place { Outside, InRepository, InGitsOwn };

// No ".git" that is planted in one of git's own folders makes a work tree of it.
Place place_below_repository(const std::string& name) {
  const bool own = kGitsOwnFolders.contains(' ' + to_lower(name) + ' ');
  return own ? Place::InGitsOwn : Place::InRepository;
}

Place place_of_root(const fs::path& root) {
  const auto git = std::find(root.begin(), root.end(), ".git");
  if (git == root.end() || std::next(git) == root.end()) return Place::Outside;
  return place_below_repository(*std::next(git));
}

// Trees may hold millions of files, so plain ones cost no allocation and no call of their own.
struct Listing {
  std::vector<std::string> directories;
  std::vector<std::string> links;
  bool dot_git = false;
  bool head = false;
  bool commondir = false;
  bool objects = false;
  bool refs = false;

  void note(const char* name, unsigned char type) {
    // The file system may ignore case.
    const auto is = [&](const char* wanted) { return ::strcasecmp(name, wanted) == 0; };
    dot_git = dot_git || is(".git");
    head = head || is("HEAD");
    commondir = commondir || is("commondir");
    objects = objects || is("objects");
    refs = refs || is("refs");
    if (type == DT_DIR && !is(".") && !is("..")) directories.emplace_back(name);
    if (type == DT_LNK) links.emplace_back(name);
  }

  bool is_repository() const { return head && (commondir || (objects && refs)); }
};

struct CloseDirectory {
  void operator()(DIR* directory) const { ::closedir(directory); }
};

std::optional<Listing> list_directory(const std::string& path) {
  const std::unique_ptr<DIR, CloseDirectory> directory(::opendir(path.c_str()));
  if (!directory) return std::nullopt;
  const int fd = ::dirfd(directory.get());
  if (::faccessat(fd, ".", X_OK, 0) != 0) return std::nullopt;
  Listing listing;
  while (const dirent* entry = ::readdir(directory.get())) {
    struct stat status{};
    const bool asked = entry->d_type == DT_UNKNOWN &&
                       ::fstatat(fd, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0;
    listing.note(entry->d_name, asked ? IFTODT(status.st_mode) : entry->d_type);
  }
  return listing;
}

}  // namespace

void TreeScan::add(const fs::path& root, const std::function<void(const fs::path&)>& shut) {
  std::vector<std::pair<std::string, Place>> pending{{root, place_of_root(root)}};
  while (!pending.empty()) {
    auto [path, place] = std::move(pending.back());
    pending.pop_back();
    auto listing = list_directory(path);
    if (!listing) {
      shut(path);
      listing = list_directory(path);
    }
    if (!listing) continue;
    if (listing->dot_git) checkouts.emplace_back(path);
    if (listing->dot_git && place == Place::InRepository) place = Place::Outside;
    const bool is_repository = listing->is_repository() || path.ends_with("/.git");
    if (is_repository) repositories.emplace_back(path);
    for (const std::string& name : listing->directories) {
      const bool inherits = !is_repository || place == Place::InGitsOwn;
      pending.emplace_back(std::string(path).append("/").append(name),
                           inherits ? place : place_below_repository(name));
    }
    if (place == Place::Outside && !is_repository) continue;
    for (const std::string& name : listing->links) links.push_back(fs::path(path) / name);
  }
}

bool is_in_dot_git(const fs::path& path) {
  return std::ranges::contains(path, ".git");
}

}  // namespace outcall::cli
