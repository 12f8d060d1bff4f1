#include "cli/secret_input.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include <poll.h>
#include <unistd.h>

#include "cli/command.hpp"
#include "cli/run/terminal.hpp"

namespace outcall::cli {
namespace {

constexpr std::string_view kByteOrderMark = "\xef\xbb\xbf";
// Enough to tell the longest value, with its trimmings, from one that is too long.
constexpr std::size_t kMaxSecretInput = wire::kMaxSecretBytes + 8;

constexpr char kCtrlC = 3;
constexpr char kCtrlD = 4;
constexpr char kCtrlU = 21;
constexpr char kDelete = 127;
// How long after a line the rest of a paste may come.
constexpr int kPasteGapMs = 50;

Result<std::string> read_piped_secret() {
  std::string text(kMaxSecretInput, '\0');
  text.resize(std::fread(text.data(), 1, text.size(), stdin));
  if (std::ferror(stdin) != 0) return fail_errno("cannot read standard input");
  return text;
}

void erase_last_character(std::string& text) {
  while (!text.empty() && (static_cast<unsigned char>(text.back()) & 0xc0) == 0x80) text.pop_back();
  if (!text.empty()) text.pop_back();
}

// The terminal's own line editing would cut a long token short at 4095 bytes.
Result<std::string> read_typed_secret(std::string_view name) {
  const RawTerminal raw;
  fmt::print(stderr, "Value of {} (not shown): ", name);
  std::string text;
  char key = 0;
  const auto next_key = [&] { return ::read(STDIN_FILENO, &key, 1) == 1; };
  const auto ends_line = [&] { return key == '\r' || key == '\n' || key == kCtrlD; };
  while (next_key() && !ends_line() && key != kCtrlC) {
    if (key == kDelete || key == '\b') {
      erase_last_character(text);
    } else if (key == kCtrlU) {
      text.clear();
    } else {
      text += key;
    }
  }
  const bool entered = ends_line();
  // Further lines of a paste spoil the value, and must not be left for the shell to run.
  bool more_lines = false;
  for (pollfd input{STDIN_FILENO, POLLIN, 0}; ::poll(&input, 1, kPasteGapMs) > 0 && next_key();) {
    more_lines = more_lines || !ends_line();
  }
  fmt::print(stderr, "\r\n");
  if (!entered) return fail(Fault::Invalid, "cancelled; nothing was stored");
  if (more_lines)
    return fail(Fault::Invalid, "the value cannot go in a header: it has a line break");
  return text;
}

Result<> fill_from_variable(wire::AskedSecret& secret) {
  const auto value = secret_from_variable(secret.name);
  if (!value) return fail(value);
  const auto hosts = wire::read_secret_hosts(*secret.hosts, *value);
  if (!hosts) return bad_argument("--secret " + secret.name, hosts);
  secret.value = *value;
  return {};
}

}  // namespace

Result<std::string> secret_from_text(std::string_view text) {
  if (text.starts_with(kByteOrderMark)) text.remove_prefix(kByteOrderMark.size());
  if (text.ends_with('\n')) text.remove_suffix(1);
  // Alone too, which is how $(cat FILE) leaves a CRLF.
  if (text.ends_with('\r')) text.remove_suffix(1);
  return wire::check_secret_value(text).transform([&] { return std::string(text); });
}

Result<std::string> secret_from_variable(const std::string& name) {
  const char* const text = std::getenv(name.c_str());
  if (text == nullptr) {
    return fail(Fault::Invalid,
                "the variable {} is not set; export it, and under sudo add --preserve-env={}", name,
                name);
  }
  auto value = secret_from_text(text);
  if (!value) return fail(Fault::Invalid, "the variable {}: {}", name, value.error().message);
  return value;
}

Result<std::string> secret_from_input(std::string_view name) {
  const auto text = ::isatty(STDIN_FILENO) != 0 ? read_typed_secret(name) : read_piped_secret();
  if (!text) return fail(text);
  return secret_from_text(*text);
}

Result<std::vector<wire::AskedSecret>> asked_secrets(const std::vector<std::string>& flags) {
  std::vector<wire::AskedSecret> asked;
  for (const std::string& flag : flags) {
    const std::string name = flag.substr(0, flag.find('='));
    if (const auto named = wire::check_secret_name(name); !named) {
      return bad_argument("--secret", named);
    }
    const bool has_host = name != flag;
    auto secret = std::find_if(asked.begin(), asked.end(),
                               [&](const wire::AskedSecret& other) { return other.name == name; });
    if (secret == asked.end()) {
      secret = asked.insert(secret, {.name = name});
      if (has_host) secret->hosts.emplace();
    }
    if (has_host != secret->hosts.has_value()) {
      return bad_usage("--secret {} is given both with and without a host", name);
    }
    if (has_host) secret->hosts->push_back(flag.substr(name.size() + 1));
  }
  for (wire::AskedSecret& secret : asked) {
    if (!secret.hosts) continue;
    if (const auto filled = fill_from_variable(secret); !filled) return fail(filled);
  }
  return asked;
}

}  // namespace outcall::cli
