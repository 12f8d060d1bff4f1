#include "cli/run/screen_modes.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kLongestSequence = 64;
constexpr std::size_t kMostUndoings = 64;
constexpr std::string_view kPopKeyEncoding = "\x1b[<u";
// Cursor keys, alternate screens, mouse and focus reports, bracketed paste and held output.
constexpr auto kModesNormallyOff =
    std::to_array<std::string_view>({"1", "47", "1047", "1049", "1000", "1002", "1003", "1004",
                                     "1005", "1006", "1015", "2004", "2026", "2031"});
// Wrapping, and the cursor.
constexpr auto kModesNormallyOn = std::to_array<std::string_view>({"7", "25"});

bool is_listed(std::span<const std::string_view> modes, std::string_view mode) {
  return std::ranges::contains(modes, mode);
}

}  // namespace

void ScreenModes::feed(std::string_view output) {
  for (const char c : output) {
    if (c == '\x1b') {
      sequence_ = c;
    } else if (sequence_.size() >= 2 && c >= '@') {
      take(std::string_view(sequence_).substr(2), c);
      sequence_.clear();
    } else if (sequence_.size() == 1 ? c == '[' : !sequence_.empty()) {
      sequence_ += c;
      if (sequence_.size() > kLongestSequence) sequence_.clear();
    } else {
      sequence_.clear();
    }
  }
}

void ScreenModes::take(std::string_view parameters, char command) {
  if (parameters.starts_with('?') && (command == 'h' || command == 'l')) {
    for (const std::string_view mode : split(parameters.substr(1), ';')) {
      if (is_listed(kModesNormallyOff, mode)) note(fmt::format("\x1b[?{}l", mode), command == 'h');
      if (is_listed(kModesNormallyOn, mode)) note(fmt::format("\x1b[?{}h", mode), command == 'l');
    }
  } else if (command == 'm' && parameters.starts_with(">4")) {
    note("\x1b[>4m", parameters.ends_with(";1") || parameters.ends_with(";2"));
  } else if (command == 'u' && parameters.starts_with('>') && undoings_.size() < kMostUndoings) {
    undoings_.emplace_back(kPopKeyEncoding);
  } else if (command == 'u' && parameters.starts_with('<')) {
    const auto last = std::find(undoings_.rbegin(), undoings_.rend(), kPopKeyEncoding);
    if (last != undoings_.rend()) undoings_.erase(std::next(last).base());
  }
}

void ScreenModes::note(const std::string& undoing, bool needed) {
  const auto noted = std::find(undoings_.begin(), undoings_.end(), undoing);
  if (needed && noted == undoings_.end()) undoings_.push_back(undoing);
  if (!needed && noted != undoings_.end()) undoings_.erase(noted);
}

std::string ScreenModes::undo() const {
  std::string all;
  for (const std::string& undoing : undoings_) all.insert(0, undoing);
  return all;
}

}  // namespace outcall::cli
