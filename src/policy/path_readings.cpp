#include "policy/path_readings.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace outcall::policy {
namespace {

// Each reading costs a verdict, and time in proportion to its size.
constexpr std::size_t kMaxReadings = 64;
constexpr std::size_t kMaxReadingBytes = std::size_t{256} << 10;

bool needs_encoding(char c) {
  return static_cast<unsigned char>(c) <= ' ' || static_cast<unsigned char>(c) >= 0x7f;
}

void append_escape(std::string& out, char c) {
  constexpr std::string_view kDigits = "0123456789ABCDEF";
  const auto byte = static_cast<unsigned char>(c);
  out += {'%', kDigits[byte / 16], kDigits[byte % 16]};
}

template <class Wanted>
std::string decode_escapes(std::string_view path, const Wanted& wanted) {
  std::string out;
  for (std::size_t i = 0; i < path.size(); ++i) {
    const auto escaped = path[i] == '%' && i + 2 < path.size()
                             ? parse_number<unsigned char>(path.substr(i + 1, 2), 16)
                             : std::nullopt;
    const char c = escaped ? static_cast<char>(*escaped) : path[i];
    if (escaped) i += 2;
    // A stray '%' would start an escape with the digits that are decoded after it.
    if (c == '%' || needs_encoding(c) || (escaped && !wanted(c))) {
      append_escape(out, c);
    } else {
      out += c;
    }
  }
  return out;
}

std::string drop_parameters(std::string_view path) {
  std::string out;
  bool dropping = false;
  for (const char c : path) {
    dropping = c != '/' && (dropping || c == ';');
    if (!dropping) out += c;
  }
  return out;
}

// As RFC 3986 does it, so an empty segment counts.
std::string resolve_dots(std::string_view path) {
  const std::size_t root = std::min(path.find('/'), path.size());
  std::string out(path.substr(0, root));
  for (path.remove_prefix(root); !path.empty();) {
    const std::string_view segment = path.substr(0, path.find('/', 1));
    path.remove_prefix(segment.size());
    if (segment == "/.." && out.size() > root) out.erase(out.rfind('/'));
    if (segment != "/." && segment != "/..") {
      out += segment;
    } else if (path.empty()) {
      out += '/';
    }
  }
  return out;
}

std::string after_step(std::string path, PathStep step) {
  switch (step) {
    case PathStep::DecodeUnreserved:
      return decode_escapes(path, [](char c) { return is_alnum_or({&c, 1}, "-._~"); });
    case PathStep::DecodeSlash:
      return decode_escapes(path, [](char c) { return c == '/'; });
    case PathStep::DecodeBackslash:
      return decode_escapes(path, [](char c) { return c == '\\'; });
    case PathStep::DecodeSemicolon:
      return decode_escapes(path, [](char c) { return c == ';'; });
    case PathStep::DecodeOrdinary:
      return decode_escapes(path, [](char c) { return !std::string_view("/\\;?#").contains(c); });
    case PathStep::TurnBackslashes:
      std::replace(path.begin(), path.end(), '\\', '/');
      break;
    case PathStep::DropParameters:
      return drop_parameters(path);
    case PathStep::MergeSlashes:
      path.erase(std::unique(path.begin(), path.end(),
                             [](char a, char b) { return a == '/' && b == '/'; }),
                 path.end());
      break;
    case PathStep::ResolveDots:
      return resolve_dots(path);
    case PathStep::DropAuthority:
      if (path.starts_with("//")) path.erase(0, path.find('/', path.find_first_not_of('/')));
      if (path.empty()) path = "/";
      break;
  }
  return path;
}

std::vector<PathStep> steps_up_to(PathStep last) {
  std::vector<PathStep> steps;
  for (int i = 0; i <= static_cast<int>(last); ++i) steps.push_back(static_cast<PathStep>(i));
  return steps;
}

}  // namespace

std::string after_steps(std::string_view path, const std::vector<PathStep>& steps) {
  std::string text(path);
  for (const PathStep step : steps) text = after_step(std::move(text), step);
  return text;
}

bool is_plain_path(std::string_view path) {
  char previous = 0;
  for (const char c : path) {
    if (c == '%' || c == '\\' || c == ';' || needs_encoding(c)) return false;
    if (previous == '/' && (c == '/' || c == '.')) return false;
    previous = c;
  }
  return true;
}

std::optional<std::vector<PathReading>> other_readings(std::string_view path) {
  std::vector<PathReading> found{{path, {}, std::string(path)}};
  std::size_t bytes = 0;
  const auto add = [&](std::size_t from, const std::vector<PathStep>& steps) {
    std::string text = after_steps(found[from].text, steps);
    const auto same = [&](const PathReading& reading) { return reading.text == text; };
    if (std::any_of(found.begin(), found.end(), same)) return;
    bytes += text.size();
    PathReading reading{path, found[from].steps, std::move(text)};
    reading.steps.insert(reading.steps.end(), steps.begin(), steps.end());
    found.push_back(std::move(reading));
  };
  add(0, steps_up_to(PathStep::ResolveDots));
  const std::vector<PathStep> every_step = steps_up_to(PathStep::DropAuthority);
  for (std::size_t from = 0; from < found.size(); ++from) {
    for (const PathStep step : every_step) add(from, {step});
    if (found.size() > kMaxReadings || bytes > kMaxReadingBytes) return std::nullopt;
  }
  found.erase(found.begin());
  return found;
}

std::optional<std::string> normalised_path(std::string_view path) {
  std::string normal = after_steps(path, steps_up_to(PathStep::ResolveDots));
  if (normal == path) return std::nullopt;
  return normal;
}

std::string encode_path(std::string_view path) {
  std::string out;
  for (const char c : path) {
    if (needs_encoding(c)) {
      append_escape(out, c);
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace outcall::policy
