#include "control/grants/grant_request.hpp"

#include <algorithm>
#include <array>

#include "core/text.hpp"

namespace outcall::control {
namespace {

constexpr std::int64_t kLongestGrantSecs = 86400;

// "This network", loopback, and multicast with all that follows it.
constexpr std::array kUnroutable{Cidr{{0}, 8}, Cidr{{0x7f000000}, 8}, Cidr{{0xe0000000}, 3}};

bool covers_web(const policy::OperatorGrant& grant) {
  return grant.protocol != Protocol::Udp && (!grant.port || is_web_port(*grant.port));
}

Result<> read_destination(const std::string& text, policy::OperatorGrant& grant) {
  const auto network = Cidr::parse(text);
  if (network) {
    grant.network = *network;
    return {};
  }
  if (text.contains('/')) return fail(network);
  auto host = Host::parse(text);
  if (!host) return fail(host);
  if (!host->is_name()) {
    return fail(Fault::Invalid, "{} is not IPv4 in dotted decimal", quote(text));
  }
  if (host->text() == policy::kHostPortsName) {
    return fail(Fault::Invalid, "{} is opened by `outcall run --host-port`", quote(text));
  }
  grant.name = std::move(*host);
  return {};
}

}  // namespace

Result<policy::OperatorGrant> read_grant_request(const GrantRequest& request) {
  policy::OperatorGrant grant{.protocol = request.protocol};
  if (const auto read = read_destination(request.destination, grant); !read) {
    return fail(Fault::Invalid,
                "\"destination\" must be an IPv4 address, a CIDR or a host name: {}",
                read.error().message);
  }
  if (request.port) {
    if (*request.port < 1 || *request.port > UINT16_MAX) {
      return fail(Fault::Invalid, "\"port\" must be from 1 to 65535");
    }
    if (!request.protocol) return fail(Fault::Invalid, "\"port\" needs a \"protocol\"");
    grant.port = static_cast<std::uint16_t>(*request.port);
  }
  if (const auto secs = request.expires_in_secs; secs && (*secs < 1 || *secs > kLongestGrantSecs)) {
    return fail(Fault::Invalid, "\"expires_in_secs\" must be from 1 to {}", kLongestGrantSecs);
  }
  grant.direct = request.direct && grant.name && covers_web(grant);
  grant.allow_private = request.allow_private && grant.name;
  return grant;
}

Result<> check_reachable(Cidr network, const LocalAddresses& local) {
  const auto holds = [&](Cidr range) { return range.contains(network); };
  if (std::any_of(kUnroutable.begin(), kUnroutable.end(), holds)) {
    return fail(Fault::Invalid, "\"destination\" {} is not routable", network.text());
  }
  const bool is_host = network.length == 32 && std::ranges::contains(local.host, network.base);
  // A wider network may take them in: the firewall keeps containers apart whatever is granted.
  if (!is_host && std::any_of(local.containers.begin(), local.containers.end(), holds)) {
    return fail(Fault::Invalid,
                "\"destination\" {} is on a managed network, whose containers cannot be granted",
                network.text());
  }
  return {};
}

bool is_enforced_by_name(const policy::OperatorGrant& grant, bool proxy_enabled) {
  return proxy_enabled && grant.name && !grant.direct && covers_web(grant);
}

}  // namespace outcall::control
