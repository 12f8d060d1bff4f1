#include "control/doctor/obstacle.hpp"

#include <algorithm>
#include <array>

#include <linux/netfilter.h>

namespace outcall::control {
namespace {

// Each mend accepts all that a managed bridge carries. That opens nothing: an accept ends only its
// own chain, and Outcall's tables judge the same packets.

// `rule(inward)` gives the command for packets that come from the bridges, or go to them.
std::string for_each_direction(Passage passage, const std::function<std::string(bool)>& rule) {
  if (passage == Passage::Forward) return rule(true) + " && " + rule(false);
  return rule(passage == Passage::Input);
}

std::string iptables_mend(std::string_view program, const DroppingChain& at,
                          std::string_view bridge) {
  const std::string table = at.table == "filter" ? "" : " -t " + at.table;
  return for_each_direction(at.passage, [&](bool inward) {
    return fmt::format("sudo {}{} -I {} -{} {}+ -j ACCEPT", program, table, at.chain,
                       inward ? 'i' : 'o', bridge);
  });
}

// It keeps its rules in nftables too, and cannot read a chain that nft has added to.
bool is_of_iptables(const DroppingChain& at) {
  constexpr auto kChains =
      std::to_array<std::string_view>({"PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"});
  return at.family == NFPROTO_IPV4 && std::ranges::contains(kChains, at.chain);
}

Obstacle obstacle_of(const DroppingChain& at, std::string_view bridge) {
  const std::string_view family = at.family == NFPROTO_INET   ? "inet"
                                  : at.family == NFPROTO_IPV4 ? "ip"
                                                              : "bridge";
  const std::string place = fmt::format("chain {} of table {} {}", at.chain, family, at.table);
  if (at.table.starts_with("outcall")) {
    return {"Outcall's own " + place + " refuses it", "see: outcall daemon logs"};
  }
  if (at.through_ufw) {
    const std::string_view rule = at.passage == Passage::Forward ? "route prepend allow in"
                                  : at.passage == Passage::Input ? "prepend allow in"
                                                                 : "prepend allow out";
    return {fmt::format("ufw drops it, in {}", place),
            fmt::format("sudo ufw {} on {}+", rule, bridge)};
  }
  if (at.table == "firewalld") {
    return {fmt::format("firewalld drops it, in {}", place),
            fmt::format("sudo firewall-cmd --permanent --zone=trusted --add-interface={}+ && "
                        "sudo firewall-cmd --reload",
                        bridge)};
  }
  if (is_of_iptables(at)) {
    return {fmt::format("iptables drops it, in {}", place), iptables_mend("iptables", at, bridge)};
  }
  return {fmt::format("nftables drops it, in {}", place),
          for_each_direction(at.passage, [&](bool inward) {
            // A bridge table sees a port's name, and its own bridge's only on some kernels.
            const std::string_view key = at.family == NFPROTO_BRIDGE ? "brname" : "ifname";
            return fmt::format(R"(sudo nft 'insert rule {} {} {} meta {}{} "{}*" accept')", family,
                               at.table, at.chain, inward ? 'i' : 'o', key, bridge);
          })};
}

}  // namespace

std::optional<Obstacle> obstacle_in(const Journey& journey, std::string_view bridge) {
  if (journey.drop) return obstacle_of(*journey.drop, bridge);
  if (journey.passed) return std::nullopt;
  if (!journey.routed) {
    return Obstacle{"the host does not route it",
                    "check \"ip route\", and run: sudo sysctl net.ipv4.ip_forward=1"};
  }
  const DroppingChain legacy{.table = "filter",
                             .chain = journey.routed == Passage::Input ? "INPUT" : "FORWARD",
                             .passage = *journey.routed};
  return Obstacle{fmt::format("it is dropped outside nftables, which leaves chain {} of "
                              "iptables-legacy",
                              legacy.chain),
                  iptables_mend("iptables-legacy", legacy, bridge)};
}

}  // namespace outcall::control
