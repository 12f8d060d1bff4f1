#include "wire/secrets.hpp"

#include <algorithm>

#include "core/host.hpp"
#include "core/text.hpp"

namespace outcall::wire {
namespace {

constexpr std::size_t kMaxSecretName = 256;
constexpr std::size_t kMaxSecretHosts = 100;

// What kind of character it is, if it is one that a value may not hold.
std::string_view forbidden_kind(const Utf8Char& character) {
  if (!character.valid) return "a byte that is not UTF-8";
  if (character.code == '\n' || character.code == '\r') return "a line break";
  const bool control = character.code < 0x20 || (character.code >= 0x7f && character.code < 0xa0);
  return control ? "a control character" : "";
}

// "github" stands for the hosts that git and `gh` send a token to.
std::vector<std::string> hosts_meant_by(const std::string& pattern) {
  if (pattern == "github") return {"github.com", "api.github.com", "uploads.github.com"};
  return {pattern};
}

}  // namespace

bool holds_placeholder(std::string_view text) {
  for (std::size_t at = 0; (at = text.find(kPlaceholderMark, at)) != std::string_view::npos;) {
    at += kPlaceholderMark.size();
    const std::size_t end = std::min(text.find_first_not_of("0123456789abcdef", at), text.size());
    if (end - at == kPlaceholderDigits) return true;
  }
  return false;
}

Result<> check_secret_name(std::string_view name) {
  if (!name.empty() && name.size() <= kMaxSecretName && !is_digit(name.front()) &&
      is_alnum_or(name, "_")) {
    return {};
  }
  return fail(Fault::Invalid,
              "a secret's name is that of a variable: up to {} of A-Za-z0-9_, with no digit first",
              kMaxSecretName);
}

Result<> check_secret_value(std::string_view value) {
  if (value.empty()) return fail(Fault::Invalid, "the value is empty");
  if (value.size() > kMaxSecretBytes) {
    return fail(Fault::Invalid, "the value is over {} bytes", kMaxSecretBytes);
  }
  for (std::size_t at = 0; at < value.size();) {
    const Utf8Char character = decode_utf8(value.substr(at));
    if (const std::string_view kind = forbidden_kind(character); !kind.empty()) {
      return fail(Fault::Invalid, "the value cannot go in a header: it has {} at byte {}", kind,
                  at + 1);
    }
    at += character.size;
  }
  // HTTP/1.1 would drop the space, and HTTP/2 forbids it (RFC 9113, 8.2.1).
  if (value.starts_with(' ') || value.ends_with(' ')) {
    return fail(Fault::Invalid, "the value cannot go in a header: it {} with a space",
                value.starts_with(' ') ? "starts" : "ends");
  }
  return {};
}

Result<std::vector<std::string>> read_secret_hosts(const std::vector<std::string>& hosts,
                                                   std::string_view value) {
  if (hosts.empty() || hosts.size() > kMaxSecretHosts) {
    return fail(Fault::Invalid, "a secret needs from 1 to {} hosts", kMaxSecretHosts);
  }
  std::vector<std::string> patterns;
  for (std::size_t i = 0; i < hosts.size(); ++i) {
    const std::string_view text = hosts[i];
    // Many tokens would pass for a name, and hosts are listed.
    if (text == value) return fail(Fault::Invalid, "host {} is the secret's value", i + 1);
    const std::string wildcard = text.starts_with("*.") ? "*." : "";
    const auto host = Host::parse(text.substr(wildcard.size()));
    if (!host || (host->address() && !wildcard.empty())) {
      return fail(Fault::Invalid,
                  "host {} is not one name, address or *.suffix; give no scheme, port or path",
                  i + 1);
    }
    for (std::string& pattern : hosts_meant_by(wildcard + host->text())) {
      if (!std::ranges::contains(patterns, pattern)) {
        patterns.push_back(std::move(pattern));
      }
    }
  }
  return patterns;
}

}  // namespace outcall::wire
