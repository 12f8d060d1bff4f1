#include "core/address.hpp"

#include <algorithm>

#include <arpa/inet.h>

#include "core/host.hpp"
#include "core/text.hpp"

namespace outcall {
namespace {

constexpr std::array<std::uint8_t, 12> kMappedPrefix{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0xff, 0xff};

bool read_address(int family, std::string_view text, void* out) {
  // inet_pton would stop at a NUL and accept what came before it.
  if (text.size() >= INET6_ADDRSTRLEN || text.contains('\0')) return false;
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  std::copy(text.begin(), text.end(), terminated.begin());
  return inet_pton(family, terminated.data(), out) == 1;
}

}  // namespace

Result<Ipv4> Ipv4::parse(std::string_view text) {
  in_addr address{};
  if (!read_address(AF_INET, text, &address)) {
    return fail(Fault::Invalid, "{} is not an IPv4 address", quote(text));
  }
  return Ipv4{ntohl(address.s_addr)};
}

std::string Ipv4::text() const {
  return fmt::format("{}.{}.{}.{}", value >> 24, (value >> 16) & 255, (value >> 8) & 255,
                     value & 255);
}

Result<Cidr> Cidr::parse(std::string_view text) {
  const std::size_t slash = text.find('/');
  const auto base = Ipv4::parse(text.substr(0, slash));
  if (!base) return fail(base);
  if (slash == std::string_view::npos) return Cidr{*base, 32};
  const auto length = parse_number<std::uint8_t>(text.substr(slash + 1));
  if (!length || *length > 32) {
    return fail(Fault::Invalid, "{} needs a prefix length from 0 to 32", quote(text));
  }
  const Cidr cidr{*base, *length};
  if (!cidr.contains(*base)) {
    return fail(Fault::Invalid, "{} has host bits set; the network is {}", quote(text),
                Cidr{{base->value & cidr.mask()}, *length}.text());
  }
  return cidr;
}

std::string Cidr::text() const {
  return fmt::format("{}/{}", base.text(), length);
}

IpAddress::IpAddress(Ipv4 address) {
  std::copy(kMappedPrefix.begin(), kMappedPrefix.end(), bytes_.begin());
  for (std::size_t i = 0; i < 4; ++i) {
    bytes_[12 + i] = static_cast<std::uint8_t>(address.value >> (24 - 8 * i));
  }
}

Result<IpAddress> IpAddress::parse(std::string_view text) {
  if (in_addr v4{}; read_address(AF_INET, text, &v4)) return IpAddress(Ipv4{ntohl(v4.s_addr)});
  if (Bytes v6{}; read_address(AF_INET6, text, v6.data())) return IpAddress(v6);
  return fail(Fault::Invalid, "{} is not an IP address", quote(text));
}

std::string IpAddress::text() const {
  if (const auto address = v4()) return address->text();
  std::array<char, INET6_ADDRSTRLEN> buffer{};
  return inet_ntop(AF_INET6, bytes_.data(), buffer.data(), buffer.size());
}

std::optional<Ipv4> IpAddress::v4() const {
  if (!std::equal(kMappedPrefix.begin(), kMappedPrefix.end(), bytes_.begin())) return std::nullopt;
  Ipv4 address;
  for (std::size_t i = 12; i < 16; ++i) address.value = address.value << 8 | bytes_[i];
  return address;
}

Result<Endpoint> Endpoint::parse(std::string_view text, std::uint16_t default_port) {
  const auto parts = split_host_port(text);
  if (!parts) return fail(parts);
  const auto address = IpAddress::parse(parts->host);
  if (!address) return fail(address);
  const std::uint16_t port = parts->port.value_or(default_port);
  if (port == 0) return fail(Fault::Invalid, "{} needs a port", quote(text));
  return Endpoint{*address, port};
}

std::string Endpoint::text() const {
  return HostPort{Host(address), port}.text();
}

Result<Protocol> parse_protocol(std::string_view text) {
  if (text == "tcp") return Protocol::Tcp;
  if (text == "udp") return Protocol::Udp;
  return fail(Fault::Invalid, "{} is not a protocol; use tcp or udp", quote(text));
}

Result<std::uint16_t> parse_port(std::string_view text) {
  const auto port = parse_number<std::uint16_t>(text);
  if (!port || *port == 0) {
    return fail(Fault::Invalid, "{} is not a port from 1 to 65535", quote(text));
  }
  return *port;
}

}  // namespace outcall
