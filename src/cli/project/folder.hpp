#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/stat.h>

#include "core/result.hpp"
#include "io/fd.hpp"

namespace outcall::cli {

struct FileContent {
  std::string text;
  bool executable = false;
};

// An open directory whose content an agent or a stranger may have chosen. No symlink below it is
// ever followed. What is absent is Fault::NotFound.
class Folder {
 public:
  enum class Privacy : mode_t { Shared = 0777, OwnerOnly = 0700 };

  [[nodiscard]] static Result<Folder> open(const std::filesystem::path& path);

  const std::filesystem::path& path() const { return path_; }

  // With `make`, the directories that are missing are made.
  [[nodiscard]] Result<Folder> enter(const std::filesystem::path& relative,
                                     std::optional<Privacy> make = std::nullopt) const;
  [[nodiscard]] Result<std::vector<std::string>> names() const;
  // S_IFREG, S_IFDIR and so on; 0 if there is no such entry.
  mode_t kind_of(const std::string& name) const;

  [[nodiscard]] Result<FileContent> read(const std::filesystem::path& relative,
                                         std::size_t limit) const;
  // Replaces the file in one step, and keeps its mode.
  [[nodiscard]] Result<> write(const std::filesystem::path& relative, std::string_view text,
                               Privacy privacy) const;
  [[nodiscard]] Result<> rename(const std::string& from, const std::string& to) const;
  [[nodiscard]] Result<> remove(const std::string& name) const;

 private:
  Folder(std::filesystem::path path, io::UniqueFd fd)
      : path_(std::move(path)), fd_(std::move(fd)) {}

  Result<Folder> enter_one(const std::string& name, std::optional<Privacy> make) const;
  // Describes errno.
  std::unexpected<Error> failure(std::string_view verb, const std::string& name) const;
  bool pass_to_owner(const std::string& name) const;

  std::filesystem::path path_;
  io::UniqueFd fd_;
};

}  // namespace outcall::cli
