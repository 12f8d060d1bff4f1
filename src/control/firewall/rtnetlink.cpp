#include "control/firewall/rtnetlink.hpp"

#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/net_namespace.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <spdlog/spdlog.h>

#include "io/fd.hpp"

namespace outcall::control {
namespace {

std::optional<LinkAddress> parse_link_address(const nlmsghdr& message) {
  const auto& header = header_of<ifaddrmsg>(message);
  const NetlinkAttributes attributes(message, sizeof(header));
  // On a point-to-point link, IFA_ADDRESS is the far end.
  const std::uint16_t own = attributes.bytes(IFA_LOCAL).empty() ? IFA_ADDRESS : IFA_LOCAL;
  LinkAddress found{static_cast<int>(header.ifa_index), {}, header.ifa_prefixlen};
  if (const auto v4 = attributes.get<std::uint32_t>(own)) {
    found.address = Ipv4{ntohl(*v4)};
  } else if (const auto v6 = attributes.get<IpAddress::Bytes>(own)) {
    found.address = IpAddress(*v6);
  } else {
    return std::nullopt;
  }
  return found;
}

std::optional<Route> parse_route(const nlmsghdr& message) {
  const auto& header = header_of<rtmsg>(message);
  const NetlinkAttributes attributes(message, sizeof(header));
  std::array<char, IF_NAMESIZE> link{};
  if ((header.rtm_type != RTN_UNICAST && header.rtm_type != RTN_LOCAL) ||
      ::if_indextoname(attributes.get<std::uint32_t>(RTA_OIF).value_or(0), link.data()) ==
          nullptr) {
    return std::nullopt;
  }
  return Route{{{ntohl(attributes.get<std::uint32_t>(RTA_DST).value_or(0))}, header.rtm_dst_len},
               link.data(),
               attributes.get<std::uint32_t>(RTA_TABLE).value_or(header.rtm_table)};
}

NetlinkMessage link_request(int index, std::uint16_t flags) {
  NetlinkMessage request(RTM_GETLINK, flags, ifinfomsg{.ifi_index = index});
  request.put(IFLA_EXT_MASK, std::uint32_t{RTEXT_FILTER_SKIP_STATS});
  return request;
}

}  // namespace

std::optional<Cidr> LinkAddress::subnet() const {
  const auto v4 = address.v4();
  if (!v4 || prefix_length > 32) return std::nullopt;
  return Cidr{{v4->value & Cidr{{}, prefix_length}.mask()}, prefix_length};
}

std::optional<Link> parse_link(const nlmsghdr& message) {
  const auto& header = header_of<ifinfomsg>(message);
  if (header.ifi_family != AF_UNSPEC) return std::nullopt;
  const NetlinkAttributes attributes(message, sizeof(header));
  return Link{
      .index = header.ifi_index,
      .name = std::string(attributes.text(IFLA_IFNAME)),
      .up = (header.ifi_flags & IFF_UP) != 0,
      .mac = std::string(attributes.bytes(IFLA_ADDRESS)),
      .master = attributes.get<int>(IFLA_MASTER).value_or(0),
      .peer = attributes.get<int>(IFLA_LINK).value_or(0),
      .peer_namespace = attributes.get<NamespaceId>(IFLA_LINK_NETNSID),
  };
}

Result<Rtnetlink> Rtnetlink::open() {
  auto socket = Netlink::open(NETLINK_ROUTE);
  if (!socket) return fail(socket);
  // Otherwise a dump of addresses ignores the namespace that it is asked about.
  if (auto strict = socket->enable(NETLINK_GET_STRICT_CHK); !strict) return fail(strict);
  return Rtnetlink(std::move(*socket));
}

Result<std::vector<Link>> Rtnetlink::links() {
  NetlinkMessage request = link_request(0, NLM_F_DUMP);
  return socket_.dump<Link>("network links", request, parse_link);
}

std::optional<Link> Rtnetlink::ask_for_link(NetlinkMessage& request) {
  std::optional<Link> found;
  const auto error =
      socket_.request(request, [&](const nlmsghdr& reply) { found = parse_link(reply); });
  return error ? std::nullopt : found;
}

std::optional<Link> Rtnetlink::link(const std::string& name) {
  NetlinkMessage request = link_request(0, 0);
  request.put_text(IFLA_IFNAME, name);
  return ask_for_link(request);
}

std::optional<Link> Rtnetlink::link(int index, std::optional<NamespaceId> where) {
  NetlinkMessage request = link_request(index, 0);
  if (where) request.put(IFLA_TARGET_NETNSID, *where);
  return ask_for_link(request);
}

Result<std::vector<LinkAddress>> Rtnetlink::addresses(std::uint8_t family,
                                                      std::optional<NamespaceId> where) {
  NetlinkMessage request(RTM_GETADDR, NLM_F_DUMP, ifaddrmsg{.ifa_family = family});
  if (where) request.put(IFA_TARGET_NETNSID, *where);
  return socket_.dump<LinkAddress>("network addresses", request, parse_link_address);
}

Result<std::vector<Route>> Rtnetlink::routes() {
  NetlinkMessage request(RTM_GETROUTE, NLM_F_DUMP, rtmsg{.rtm_family = AF_INET});
  return socket_.dump<Route>("routes", request, parse_route);
}

Result<NamespaceId> Rtnetlink::namespace_id(const std::string& path) {
  const io::UniqueFd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  NetlinkMessage request(RTM_GETNSID, 0, rtgenmsg{});
  request.put(NETNSA_FD, file.get());
  std::optional<NamespaceId> id;
  const auto error = socket_.request(request, [&](const nlmsghdr& reply) {
    id = NetlinkAttributes(reply, sizeof(rtgenmsg)).get<NamespaceId>(NETNSA_NSID);
  });
  if (error || !id || *id == NETNSA_NSID_NOT_ASSIGNED) {
    return fail(Fault::NotFound, "no link leads to a network namespace at {}", path);
  }
  return *id;
}

void set_network_option(const std::string& path, int value) {
  const std::string full = "/proc/sys/net/" + path;
  const std::string text = std::to_string(value);
  const io::UniqueFd file(::open(full.c_str(), O_WRONLY | O_CLOEXEC));
  if (file ? ::write(file.get(), text.data(), text.size()) >= 0 : errno == ENOENT) return;
  spdlog::warn("{}", fail_errno("cannot set " + full).error().message);
}

}  // namespace outcall::control
