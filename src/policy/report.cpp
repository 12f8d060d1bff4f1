#include "policy/report.hpp"

#include <algorithm>
#include <array>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/text.hpp"

namespace outcall::policy {
namespace {

// Characters shown on each side of a caret.
constexpr std::size_t kExcerptReach = 80;
constexpr std::size_t kMaxHintedBytes = 4096;

// The size of the line break at the start of `text`, by YAML 1.1's list; 0 if there is none.
std::size_t break_size(std::string_view text) {
  constexpr std::array<std::string_view, 6> kBreaks{"\n",     "\r\n",   "\r",
                                                    "\u0085", "\u2028", "\u2029"};
  if (text.front() >= ' ' && text.front() <= '~') return 0;
  for (const std::string_view line_break : kBreaks) {
    if (text.starts_with(line_break)) return line_break.size();
  }
  return 0;
}

// The size in bytes of the first `count` characters.
std::size_t size_of_characters(std::string_view text, std::size_t count) {
  std::size_t size = 0;
  for (; count > 0 && size < text.size(); --count) size += decode_utf8(text.substr(size)).size;
  return size;
}

std::size_t count_characters(std::string_view text) {
  std::size_t count = 0;
  for (; !text.empty(); ++count) text.remove_prefix(decode_utf8(text).size);
  return count;
}

std::string shown(std::string_view text) {
  std::string spaced(text);
  std::replace(spaced.begin(), spaced.end(), '\t', ' ');
  return printable(spaced);
}

std::string headline(const Source& source, Position at, std::string_view message) {
  return fmt::format("{}:{}:{}: {}", printable(source.name()), at.line + 1, at.column + 1, message);
}

std::string excerpt(const Source& source, Position at) {
  std::string_view line = source.line(at.line);
  const std::size_t skipped = at.column > kExcerptReach ? at.column - kExcerptReach : 0;
  line.remove_prefix(size_of_characters(line, skipped));
  const std::size_t caret = size_of_characters(line, at.column - skipped);
  const std::string before = (skipped > 0 ? "..." : "") + shown(line.substr(0, caret));
  line.remove_prefix(caret);
  const std::size_t end = size_of_characters(line, kExcerptReach);
  const std::string number = fmt::format("{:5}", at.line + 1);
  return fmt::format("{} | {}{}{}\n{:{}} | {}^", number, before, shown(line.substr(0, end)),
                     end < line.size() ? "..." : "", "", number.size(),
                     std::string(count_characters(before), ' '));
}

// What pasting from a page or a chat leaves on a line, and an error there would not explain.
std::string paste_hint(const Source& source, Position at) {
  std::string_view line = source.line(at.line).substr(0, kMaxHintedBytes);
  // YAML may take a fence for a value, and fail only further down.
  const std::string_view above = source.text().substr(0, source.offset_of({at.line, 0}));
  for (const std::string fence : {"```", "~~~"}) {
    if (trim(line).starts_with(fence) || above.starts_with(fence) || above.contains('\n' + fence)) {
      return "; remove the Markdown fence";
    }
  }
  for (std::size_t column = 1; !line.empty(); ++column) {
    const Utf8Char next = decode_utf8(line);
    const auto code = static_cast<std::uint32_t>(next.code);
    if (next.valid && (code == 0xa0 || (code >= 0x2000 && code <= 0x200d) || code == 0x202f ||
                       code == 0x2060 || code == 0x3000 || code == 0xfeff)) {
      return fmt::format(" (column {} holds U+{:04X}, {}, where a plain space may be meant)",
                         column, code,
                         code == 0xa0 ? "a no-break space" : "an invisible character");
    }
    line.remove_prefix(next.size);
  }
  return "";
}

}  // namespace

Source::Source(const SourceFile& file) : name_(file.name), text_(file.text) {
  constexpr std::string_view kBom = "\ufeff";
  if (text_.starts_with(kBom)) text_.remove_prefix(kBom.size());
}

const std::vector<std::size_t>& Source::line_starts() const {
  if (line_starts_.empty()) {
    line_starts_.push_back(0);
    for (std::size_t at = 0; at < text_.size();) {
      const std::size_t size = break_size(text_.substr(at));
      at += std::max<std::size_t>(size, 1);
      if (size > 0) line_starts_.push_back(at);
    }
  }
  return line_starts_;
}

std::size_t Source::offset_of(Position position) const {
  if (position.line >= line_starts().size()) return text_.size();
  const std::size_t start = line_starts()[position.line];
  return start + size_of_characters(text_.substr(start), position.column);
}

Position Source::position_of(std::size_t offset) const {
  const auto start = std::upper_bound(line_starts().begin(), line_starts().end(), offset) - 1;
  return {static_cast<std::uint32_t>(start - line_starts().begin()),
          static_cast<std::uint32_t>(count_characters(text_.substr(*start, offset - *start)))};
}

std::string_view Source::line(std::uint32_t number) const {
  const std::string_view rest = text_.substr(offset_of({number, 0}));
  return rest.substr(0, rest.find_first_of("\r\n"));
}

void Report::error(const Source& source, Position at, std::string_view message) {
  if (++error_count_ > kMaxErrors) return;
  std::string text = headline(
      source, at,
      fmt::format("error: {}{}\n{}", message, paste_hint(source, at), excerpt(source, at)));
  // A mistake in a definition or an anchored value is met again at each use.
  if (!std::ranges::contains(errors_, text)) {
    errors_.push_back(std::move(text));
  }
}

void Report::keep_warning(const Source& source, Position at, std::string_view message) {
  std::string text = headline(source, at, message);
  if (!std::ranges::contains(warnings_, text)) {
    warnings_.push_back(std::move(text));
  }
}

std::unexpected<Error> Report::failure() const {
  return fail(Fault::Invalid, "{}", fmt::join(errors_, "\n"));
}

std::vector<std::string> Report::take_warnings() {
  if (warning_count_ > kMaxWarnings) {
    warnings_.push_back(fmt::format("{} more warnings", warning_count_ - kMaxWarnings));
  }
  return std::move(warnings_);
}

std::string suggestion(std::string_view word, std::span<const std::string_view> choices) {
  if (const auto close = nearest(word, choices)) {
    return fmt::format("did you mean {}?", quote(*close));
  }
  return fmt::format("use {} or {}", fmt::join(choices.first(choices.size() - 1), ", "),
                     choices.back());
}

}  // namespace outcall::policy
