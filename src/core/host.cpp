#include "core/host.hpp"

#include <algorithm>
#include <memory>

#include <arpa/inet.h>
#include <idn2.h>

#include "core/text.hpp"

namespace outcall {
namespace {

constexpr std::size_t kMaxNameSize = 253;
constexpr std::size_t kMaxLabelSize = 63;

std::unexpected<Error> bad_name(std::string_view text, std::string_view cause) {
  return fail(Fault::Invalid, "{} is not a host name: {}", quote(text), cause);
}

Result<std::string> to_ascii(std::string_view text) {
  if (std::all_of(text.begin(), text.end(), [](unsigned char c) { return c < 0x80; })) {
    return to_lower(text);
  }
  if (text.size() > 4 * kMaxNameSize) return bad_name(text, "it is over 253 characters");
  if (text.contains('\0')) return bad_name(text, "it holds a NUL");
  char* ascii = nullptr;
  const int status =
      idn2_to_ascii_8z(std::string(text).c_str(), &ascii, IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
  const std::unique_ptr<char, decltype(&idn2_free)> owner(ascii, idn2_free);
  if (status != IDN2_OK) return bad_name(text, idn2_strerror(status));
  return to_lower(ascii);
}

// Underscores are not host name characters in RFC 1123, but real services use them.
bool is_label_char(char c) {
  return (c >= 'a' && c <= 'z') || is_digit(c) || c == '-' || c == '_';
}

// Why `name` is not a sequence of labels, or nothing.
std::string_view label_fault(std::string_view name) {
  if (name.empty()) return "it is empty";
  if (name.size() > kMaxNameSize) return "it is over 253 characters";
  std::size_t label_size = 0;
  for (const char c : name) {
    if (c == '.') {
      if (label_size == 0) return "it has an empty label";
      label_size = 0;
    } else if (!is_label_char(c)) {
      return "only letters, digits, '-', '_' and '.' may appear";
    } else if (++label_size > kMaxLabelSize) {
      return "a label is over 63 characters";
    }
  }
  return label_size == 0 ? "it has an empty label" : "";
}

}  // namespace

Result<Host> Host::parse(std::string_view text) {
  if (text.contains(':')) {
    const bool bracketed = text.starts_with('[') && text.ends_with(']');
    const auto address = IpAddress::parse(bracketed ? text.substr(1, text.size() - 2) : text);
    if (!address) return bad_name(text, "only an IPv6 address may hold ':'");
    return Host(*address);
  }
  auto name = to_ascii(text);
  if (!name) return fail(name);
  if (name->ends_with('.')) name->pop_back();
  if (const auto cause = label_fault(*name); !cause.empty()) return bad_name(text, cause);

  const std::string_view last = std::string_view(*name).substr(name->rfind('.') + 1);
  if (is_digit(last.front())) {
    if (in_addr address{}; inet_aton(name->c_str(), &address) != 0) {
      return Host(IpAddress(Ipv4{ntohl(address.s_addr)}));
    }
    // Some clients would read it as an address and others as a name.
    if (std::all_of(last.begin(), last.end(), is_digit)) {
      return bad_name(text, "it ends in a number but is not an IPv4 address");
    }
  }
  return Host(std::move(*name));
}

bool is_below(std::string_view name, std::string_view parent) {
  // The suffix must start a label: anyone can register "evilexample.com".
  return name.size() > parent.size() + 1 && name.ends_with(parent) &&
         name[name.size() - parent.size() - 1] == '.';
}

Result<HostPortParts> split_host_port(std::string_view text) {
  std::string_view host = text;
  std::string_view rest;
  if (text.starts_with('[')) {
    const std::size_t close = text.find(']');
    host = text.substr(1, close - 1);
    if (close != std::string_view::npos) rest = text.substr(close + 1);
    if (close == std::string_view::npos || !host.contains(':') ||
        (!rest.empty() && rest.front() != ':')) {
      return fail(Fault::Invalid, "{} is not of the form [IPv6]:port", quote(text));
    }
  } else if (const std::size_t colon = text.find(':');
             colon != std::string_view::npos && colon == text.rfind(':')) {
    host = text.substr(0, colon);
    rest = text.substr(colon);
  }
  if (rest.empty()) return HostPortParts{host, std::nullopt};
  const auto port = parse_port(rest.substr(1));
  if (!port) return fail(port);
  return HostPortParts{host, *port};
}

Result<HostPort> HostPort::parse(std::string_view text, std::uint16_t default_port) {
  const auto parts = split_host_port(text);
  if (!parts) return fail(parts);
  auto host = Host::parse(parts->host);
  if (!host) return fail(host);
  return HostPort{std::move(*host), parts->port.value_or(default_port)};
}

std::string HostPort::text() const {
  if (host.address() && !host.address()->v4()) return fmt::format("[{}]:{}", host.text(), port);
  return fmt::format("{}:{}", host.text(), port);
}

}  // namespace outcall
