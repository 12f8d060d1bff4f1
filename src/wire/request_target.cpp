#include "wire/request_target.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace outcall::wire {

bool is_visible_ascii(std::string_view text) {
  return std::all_of(text.begin(), text.end(), [](char c) { return c > ' ' && c <= '~'; });
}

Result<Authority> parse_authority(std::string_view text) {
  if (text.contains('@')) {
    return fail(Fault::Malformed, "a host must not have \"user@\" before it");
  }
  // An international name would be judged in punycode while the origin read something else.
  if (!is_visible_ascii(text)) return fail(Fault::Malformed, "a host must be in ASCII");
  if (!text.starts_with('[') && text.find(':') != text.rfind(':')) {
    return fail(Fault::Malformed, "an IPv6 address must be in brackets");
  }
  const auto parts = split_host_port(text);
  if (!parts) return fail(Fault::Malformed, "{}", parts.error().message);
  auto host = Host::parse(parts->host);
  if (!host) return fail(Fault::Malformed, "{}", host.error().message);
  return Authority{std::move(*host), parts->port};
}

Result<RequestTarget> parse_request_target(std::string_view method, std::string_view text) {
  if (text == "*" && method == "OPTIONS") return RequestTarget{.path = text};
  for (const unsigned char c : text) {
    if (c == '#') return fail(Fault::Malformed, "the target must not have a fragment");
    if (c <= ' ' || c == 0x7f) {
      return fail(Fault::Malformed, "the target holds a space or a control character");
    }
  }
  RequestTarget target;
  if (!text.starts_with('/')) {
    const std::string_view scheme = text.substr(0, text.find("://"));
    target.secure = to_lower(scheme) == "https";
    if (scheme == text || (!target.secure && to_lower(scheme) != "http")) {
      return fail(Fault::Malformed, "the target must be an http:// or https:// URI");
    }
    text.remove_prefix(scheme.size() + 3);
    target.authority = text.substr(0, text.find_first_of("/?"));
    if (target.authority.empty()) return fail(Fault::Malformed, "the target has no host");
    text.remove_prefix(target.authority.size());
  }
  target.path = text.substr(0, text.find('?'));
  target.query = text.substr(target.path.size());
  if (target.path.empty()) target.path = "/";
  return target;
}

}  // namespace outcall::wire
