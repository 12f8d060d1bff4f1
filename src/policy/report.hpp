#pragma once

// Errors and warnings that point into a rule file.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "core/result.hpp"
#include "policy/rule_set.hpp"

namespace outcall::policy {

// Both count from 0, the column in characters.
struct Position {
  std::uint32_t line = 0;
  std::uint32_t column = 0;
};

// A file's text, less any BOM, by position. It views `file`.
class Source {
 public:
  explicit Source(const SourceFile& file);

  const std::string& name() const { return name_; }
  std::string_view text() const { return text_; }
  std::size_t offset_of(Position position) const;
  Position position_of(std::size_t offset) const;
  std::string_view line(std::uint32_t number) const;

 private:
  const std::vector<std::size_t>& line_starts() const;

  const std::string& name_;
  std::string_view text_;
  mutable std::vector<std::size_t> line_starts_;  // Found at the first need.
};

// Keeps the first few errors and warnings of a load, and counts the other warnings.
class Report {
 public:
  void error(const Source& source, Position at, std::string_view message);
  // `locate()` gives the position. It may be slow, and is called only for a warning that is kept.
  template <class Locate>
  void warn(const Source& source, const Locate& locate, std::string_view message) {
    if (++warning_count_ <= kMaxWarnings) keep_warning(source, locate(), message);
  }

  std::size_t error_count() const { return error_count_; }
  bool failed() const { return error_count_ > 0; }
  // There are as many errors as anyone would read, so the load may as well stop.
  bool full() const { return error_count_ >= kMaxErrors; }

  std::unexpected<Error> failure() const;
  std::vector<std::string> take_warnings();

 private:
  static constexpr std::size_t kMaxErrors = 10;
  static constexpr std::size_t kMaxWarnings = 100;

  void keep_warning(const Source& source, Position at, std::string_view message);

  std::vector<std::string> errors_;
  std::vector<std::string> warnings_;
  std::size_t error_count_ = 0;
  std::size_t warning_count_ = 0;
};

// `did you mean "allow"?`, or `use allow, block or ask` when no choice is close.
std::string suggestion(std::string_view word, std::span<const std::string_view> choices);

}  // namespace outcall::policy
