#include "control/firewall/base_policy.hpp"

#include <net/if.h>
#include <net/if_arp.h>
#include <netinet/in.h>

// After the C library's headers, whose declarations these would otherwise repeat.
#include <linux/if_ether.h>
#include <linux/if_packet.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_common.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter_bridge.h>

#include "policy/policy.hpp"

namespace outcall::control {

const std::array<nft::Table, 2> kFilterTables{
    {{NFPROTO_INET, "outcall"}, {NFPROTO_INET, "outcall_guard", true}}};
const std::array<nft::Table, 2> kBridgeTables{
    {{NFPROTO_BRIDGE, "outcall"}, {NFPROTO_BRIDGE, "outcall_guard", true}}};

namespace ruleset {
namespace {

using namespace nft;
using namespace std::chrono_literals;

constexpr std::array kProtocols{Protocol::Udp, Protocol::Tcp};
constexpr std::uint16_t kDnsPort = 53;
constexpr std::uint32_t kRefusalsPerSecond = 20;
constexpr std::uint32_t kRefusalBurst = 200;

constexpr int kBeforeConntrack = -300;
constexpr int kBeforeDockerNat = -110;
constexpr int kAfterUnmasquerading = -90;
constexpr int kSourceNat = 100;

const Bytes kInvalid = host_order(NF_CT_STATE_INVALID_BIT);
const Bytes kNew = host_order(NF_CT_STATE_BIT(IP_CT_NEW));
const Bytes kEstablished = host_order(NF_CT_STATE_BIT(IP_CT_ESTABLISHED));
const Bytes kRelated = host_order(NF_CT_STATE_BIT(IP_CT_RELATED));
const Bytes kOriginal{IP_CT_DIR_ORIGINAL};
const Bytes kReply{IP_CT_DIR_REPLY};
const Bytes kSyn{0x02};
const Bytes kEthernet = port_bytes(htons(ARPHRD_ETHER));  // In host order.
const Bytes kLinkLocalPrefix("\x01\x80\xc2\0\0", 5);

// Ahead of Docker's chains, which drop in silence, and with the owned copy second.
int filter_priority(const Table& table) {
  return table.owned ? -1 : -2;
}

// A connection is judged by what the container dialled, so one lookup serves both directions,
// ICMP errors about it, and whatever NAT has done since.
Fields grant_key(const Opening& opening) {
  Fields key{kCtOriginalSaddr, kCtOriginalDaddr.masked(opening.destination.mask())};
  if (opening.protocol) key.push_back(kCtProtocol);
  if (opening.port) key.push_back(kCtOriginalDport);
  return key;
}

constexpr const char* kGrantsBeat = "heartbeat";
constexpr const char* kListenersBeat = "heartbeat_listeners";

Rule& alive(Rule& rule) {
  return rule.in({kNfproto}, kGrantsBeat);
}

// Each packet of a container meets both copies of these rules, and pays for each field that they
// read, but for those of the IP and transport headers, which the kernel reads inline. So what is
// most common is settled first.
class Writer {
 public:
  Writer(Batch& batch, const PolicyPlaces& places, const Table& table)
      : batch_(batch), places_(places), table_(table) {
    batch_.replace_table(table_);
  }

  void filter() {
    for (const char* set : {kGrantsBeat, kListenersBeat}) {
      batch_.add_set(table_, set, {kNfproto}, {.timeout = kHeartbeatLife});
    }
    refusal();
    grants();
    prerouting();
    forward();
    input();
    output();
  }

  // What opens nothing by itself, and so needs no second copy.
  void plumbing() {
    batch_.add_set(table_, kEqualGrantSet, {kIpSaddr, kIpDaddr, kIpDaddr, kMark});
    capture();

    const auto route = chain("route", Hook{NF_INET_PRE_ROUTING, kAfterUnmasquerading});
    for (const Bytes& bridge : bridges()) {
      route.add(alive(Rule().is(kIifname, bridge)).set_bits(kMark, kRoutableMark).accept());
    }
    // Reverse-path filtering asks the routing lock about replies too.
    route.add(Rule()
                  .is(kCtDirection, kReply)
                  .has_any(kCtMark, host_order(kDirectFlow))
                  .set_bits(kMark, kRoutableMark));

    const auto postrouting = chain("postrouting", Hook{NF_INET_POST_ROUTING, kSourceNat, "nat"});
    for (const Bytes& bridge : bridges()) postrouting.add(Rule().is(kIifname, bridge).masquerade());

    const auto probes = chain("probes", Hook{NF_INET_LOCAL_OUT, kBeforeConntrack});
    probes.add(Rule().is(kMark, host_order(kProbeMark)).protocol(Protocol::Tcp).notrack());
  }

  void ports() {
    const Fields binding{kIif, kEtherSaddr, kIpSaddr};
    for (const char* set : {kPortSet, kSidePortSet, kOtherPortSet}) {
      batch_.add_set(table_, set, {kIif});
    }
    batch_.add_set(table_, kBindingSet, binding);

    const auto prerouting = chain("prerouting", Hook{NF_BR_PRE_ROUTING, NF_BR_PRI_FILTER_BRIDGED});
    prerouting.add(Rule()
                       .is(kEtherType, port_bytes(ETH_P_IP))
                       .in(binding, kBindingSet)
                       .set_bits(kMark, kBoundMark)
                       .accept());
    prerouting.add(Rule().not_in({kIif}, kPortSet).accept());
    // Routable, so that the host answers for a neighbour and can then refuse the packet at once.
    prerouting.add(Rule()
                       .is(kEtherType, port_bytes(ETH_P_ARP))
                       .in({kIif, kEtherSaddr, kArpSaddrIp}, kBindingSet)
                       .in({kIif, kArpSaddrEther, kArpSaddrIp}, kBindingSet)
                       .set_bits(kMark, kBoundMark | kRoutableMark)
                       .accept());
    prerouting.add(Rule().drop());

    const auto forward = chain("forward", Hook{NF_BR_FORWARD, NF_BR_PRI_FILTER_BRIDGED});
    forward.add(Rule().in({kIif}, kPortSet).drop());
    forward.add(Rule().in({kOif}, kPortSet).drop());
    forward.add(Rule().in({kIif}, kOtherPortSet).accept());
    // A port that was made while no daemon ran is in no set, and not every kernel can name its
    // bridge here. Its addresses show whether it is a container's.
    const auto drop_in_block = [&](std::uint16_t type, const Field& address) {
      const Cidr block = places_.subnet_block;
      forward.add(Rule()
                      .is(kEtherType, port_bytes(type))
                      .is(address.masked(block.mask()), bytes_of(block.base))
                      .drop());
    };
    drop_in_block(ETH_P_IP, kIpSaddr);
    drop_in_block(ETH_P_IP, kIpDaddr);
    drop_in_block(ETH_P_ARP, kArpSaddrIp);

    // A frame for 01:80:c2:00:00:0X skips prerouting; see `prerouting` for those that skip this
    // too.
    const auto input = chain("input", Hook{NF_BR_LOCAL_IN, NF_BR_PRI_FILTER_BRIDGED});
    input.add(Rule().has_none(kMark, host_order(kBoundMark)).in({kIif}, kPortSet).drop());
    input.add(Rule().in({kIif}, kSidePortSet).drop());
  }

 private:
  Batch::Chain chain(const std::string& name, std::optional<Hook> hook = {}) {
    return batch_.add_chain(table_, name, hook);
  }

  // "outcall0" and "outcall0-*".
  std::array<Bytes, 2> bridges() const {
    Bytes exact = places_.bridge;
    exact.resize(kIifname.size);
    return {exact, places_.bridge + '-'};
  }

  static Rule to_address_of(const Endpoint& listener) {
    Rule rule;
    rule.ipv4().is(kIpDaddr, bytes_of(listener.address.v4().value_or(Ipv4{})));
    return rule;
  }

  // A rule for each of the daemon's listeners, which lacks its verdict.
  std::vector<Rule> to_listeners() const {
    std::vector<Rule> rules;
    const auto add = [&](const Endpoint& listener, Protocol protocol) {
      Rule& rule = rules.emplace_back(to_address_of(listener));
      rule.is(kIpProtocol, bytes_of(protocol)).is(kDport, port_bytes(listener.port));
    };
    if (places_.proxy) add(*places_.proxy, Protocol::Tcp);
    for (const Protocol protocol : kProtocols) add(places_.dns, protocol);
    return rules;
  }

  static Rule& divert(Rule& rule, const Endpoint& listener) {
    return rule.dnat(listener.address.v4().value_or(Ipv4{}), listener.port);
  }

  // Whatever `name` lets fall through is dropped, so emptying that chain opens nothing.
  // The sorting chain is only `from` continued, for all but the first bridge.
  void hand_over(const Batch::Chain& from, const Field& interface, const std::string& name) {
    const auto [first, further] = bridges();
    const auto sorting = chain("maybe_" + name);
    sorting.add(Rule().is(interface, further).jump(name));
    for (const Bytes& bridge : bridges()) sorting.add(Rule().is(interface, bridge).drop());
    from.add(Rule().is(interface, first).jump(name));
    from.add(Rule().is(interface, places_.bridge).jump("maybe_" + name));
  }

  void refusal() {
    const auto turn_away = chain("turn_away");
    turn_away.add(Rule().reject_with_reset());
    turn_away.add(Rule().reject_with_icmp());

    batch_.add_set(table_, "refused", {kIpSaddr}, {.timeout = 10s, .filled_by_rules = true});
    batch_.add_set(table_, kUnloggedSet, {kIpSaddr}, {.filled_by_rules = true});
    const auto refuse = chain("refuse");
    // The rest of a connection that has been ended is no new attempt.
    refuse.add(Rule().protocol(Protocol::Tcp).has_none(kTcpFlags, kSyn).go_to("turn_away"));
    const auto logged = [](Rule& rule) -> Rule& {
      return rule.limit_each({kIpSaddr}, "refused", kRefusalsPerSecond, kRefusalBurst)
          .log(kRefusalLogGroup, kRefusalLogBytes);
    };
    // RefusalLog answers these.
    refuse.add(logged(alive(Rule().ipv4().protocol(Protocol::Udp))).drop());
    refuse.add(logged(Rule().ipv4()).go_to("turn_away"));
    refuse.add(Rule().ipv4().count_each({kIpSaddr}, kUnloggedSet));
    refuse.add(Rule().go_to("turn_away"));
  }

  // write_grant_set fills the first two chains.
  void grants() {
    chain("port_grants");
    const Fields service{kCtProtocol, kCtOriginalDport};
    const auto tcp = [](std::uint16_t port) {
      return Element{concatenate({bytes_of(Protocol::Tcp), port_bytes(port)})};
    };
    batch_.add_set(table_, "web", service);
    batch_.add_elements(table_, "web", std::array{tcp(80), tcp(443)});
    // The grants that leave the web to the proxy come after this rule, and the others before it.
    chain("wide_grants").add(Rule().in(service, "web").leave());

    const auto granted = chain("granted");
    granted.add(Rule().not_in({kNfproto}, kGrantsBeat).leave());
    granted.add(Rule().has_any(kCtMark, host_order(kLeasedFlow)).accept());
    granted.add(Rule().jump("port_grants"));
    granted.add(Rule().jump("wide_grants"));
  }

  // The bridge tables cannot tell a managed bridge from another, so they miss a port that the
  // daemon has not seen yet. Its packets, and all of IPv6, end here.
  void prerouting() {
    const auto prerouting = chain("prerouting", Hook{NF_INET_PRE_ROUTING, kBeforeConntrack});
    // A bridge hands some link-local frames, LLDP's among them, past all its hooks and to the host
    // as if from the port itself. No honest IP packet has such an address.
    prerouting.add(Rule().is(kIiftype, kEthernet).is(kEtherDaddr, kLinkLocalPrefix).drop());
    const auto unbound = chain("maybe_unbound");
    for (const Bytes& bridge : bridges()) unbound.add(Rule().is(kIifname, bridge).drop());
    prerouting.add(Rule()
                       .has_none(kMark, host_order(kBoundMark))
                       .is(kIifname, places_.bridge)
                       .jump("maybe_unbound"));
  }

  // A late or repeated segment of a healthy connection is invalid, and must not reset it.
  Batch::Chain tracked_chain(const std::string& name) {
    auto tracked = chain(name);
    tracked.add(Rule().has_any(kCtState, kInvalid).drop());
    return tracked;
  }

  void forward() {
    const auto outbound = tracked_chain("outbound");
    for (const Bytes& bridge : bridges()) outbound.add(Rule().is(kOifname, bridge).go_to("refuse"));
    outbound.add(Rule().is(kCtDirection, kOriginal).jump("granted"));
    outbound.add(Rule().go_to("refuse"));

    const auto inbound = tracked_chain("inbound");
    inbound.add(Rule().is(kCtDirection, kReply).jump("granted"));
    inbound.add(Rule().go_to("turn_away"));

    const auto forward = chain("forward", Hook{NF_INET_FORWARD, filter_priority(table_)});
    hand_over(forward, kIifname, "outbound");
    hand_over(forward, kOifname, "inbound");
  }

  void input() {
    const auto to_host = tracked_chain("to_host");
    // Edge outlives a control that hangs, and would go on with identities that nobody follows.
    for (Rule& rule : to_listeners()) to_host.add(rule.in({kNfproto}, kListenersBeat).accept());
    to_host.add(Rule().is_not(kPkttype, {PACKET_HOST}).drop());
    to_host.add(Rule().is(kCtDirection, kReply).accept());
    to_host.add(Rule().jump("granted"));
    to_host.add(Rule().go_to("refuse"));

    const auto strangers = chain("strangers");
    strangers.add(Rule().has_any(kCtState, kRelated).accept());  // The resets of `from_host`.
    for (Rule& rule : to_listeners()) strangers.add(rule.go_to("turn_away"));

    const auto input = chain("input", Hook{NF_INET_LOCAL_IN, filter_priority(table_)});
    hand_over(input, kIifname, "to_host");
    input.add(to_address_of(places_.dns).jump("strangers"));
    if (places_.proxy && places_.proxy->address != places_.dns.address) {
      input.add(to_address_of(*places_.proxy).jump("strangers"));
    }
  }

  void output() {
    const auto from_host = chain("from_host");
    // The listeners' answers, which are nearly all that comes here.
    from_host.add(Rule()
                      .is(kCtDirection, kReply)
                      .has_none(kCtMark, host_order(kDirectFlow))
                      .in({kNfproto}, kListenersBeat)
                      .accept());
    // Tracking would take the host's next segment of an ended connection for one that the host
    // opened, and let the container answer it.
    from_host.add(Rule()
                      .has_any(kCtState, kNew)
                      .protocol(Protocol::Tcp)
                      .has_none(kTcpFlags, kSyn)
                      .go_to("turn_away"));
    from_host.add(Rule().has_any(kCtState, kRelated).accept());
    from_host.add(Rule().has_any(kCtMark, host_order(kDirectFlow)).go_to("inbound"));
    from_host.add(Rule().is(kCtDirection, kReply).go_to("turn_away"));

    const auto output = chain("output", Hook{NF_INET_LOCAL_OUT, filter_priority(table_)});
    for (const Bytes& bridge : bridges()) output.add(Rule().is(kOifname, bridge).jump("from_host"));
  }

  void capture() {
    const Fields key{kIpSaddr, kIpDaddr, kDport};
    batch_.add_set(table_, kCaptureSet, key);
    batch_.add_set(table_, kWhollyCapturedSet, {kIpSaddr});
    const auto capture = chain("capture");
    const auto take_to_proxy = [&](Rule& rule) {
      if (!places_.proxy) return;
      capture.add(divert(rule.protocol(Protocol::Tcp).in(key, kCaptureSet), *places_.proxy));
    };

    // Before the grants, so that a wide one does not count these as its own connections.
    for (Rule& rule : to_listeners()) capture.add(rule.accept());
    take_to_proxy(Rule().ipv4().is(kIpDaddr, bytes_of(policy::kHostPortsAddress)));
    // Only a grant that names port 53 leads past the filter.
    capture.add(Rule().jump("port_grants"));
    for (const Protocol protocol : kProtocols) {
      capture.add(divert(Rule().ipv4().to_port(protocol, kDnsPort), places_.dns));
    }
    capture.add(Rule().jump("wide_grants"));
    take_to_proxy(Rule().ipv4());
    if (places_.proxy) {
      const Cidr block = places_.subnet_block;
      capture.add(divert(Rule()
                             .ipv4()
                             .protocol(Protocol::Tcp)
                             .in({kIpSaddr}, kWhollyCapturedSet)
                             .is_not(kIpDaddr.masked(block.mask()), bytes_of(block.base)),
                         *places_.proxy));
    }

    const auto dnat = chain("redirect_to_edge", Hook{NF_INET_PRE_ROUTING, kBeforeDockerNat, "nat"});
    for (const Bytes& bridge : bridges()) dnat.add(Rule().is(kIifname, bridge).jump("capture"));
  }

  Batch& batch_;
  const PolicyPlaces& places_;
  const Table& table_;
};

void add_grant_set(Batch& batch, const Table& table, const Opening& opening) {
  const std::string set = grant_set_name(opening);
  const Fields key = grant_key(opening);
  batch.add_set(table, set, key);

  const Batch::Chain chain(batch, table, opening.port ? "port_grants" : "wide_grants");
  // Marked only once it is established, and so in the table that a revocation reads. A first
  // packet still on its way there when the grant closes thus gains nothing.
  if (opening.leased) {
    chain.add(Rule()
                  .has_any(kCtState, kEstablished)
                  .in(key, set)
                  .set_bits(kCtMark, kDirectFlow | kLeasedFlow)
                  .accept());
  }
  Rule rule;
  rule.in(key, set).set_bits(kCtMark, kDirectFlow).accept();
  if (opening.port || opening.except_web) {
    chain.add(rule);
  } else {
    chain.add_first(rule);
  }
}

}  // namespace
}  // namespace ruleset

void write_base_policy(nft::Batch& batch, const PolicyPlaces& places) {
  for (const nft::Table& table : kBridgeTables) ruleset::Writer(batch, places, table).ports();
  for (const nft::Table& table : kFilterTables) {
    ruleset::Writer writer(batch, places, table);
    writer.filter();
    if (!table.owned) writer.plumbing();
  }
}

void remove_base_policy(nft::Batch& batch) {
  for (const nft::Table& table : kBridgeTables) batch.remove_table(table);
  for (const nft::Table& table : kFilterTables) batch.remove_table(table);
}

void write_heartbeat(nft::Batch& batch, Heartbeat of, bool alive) {
  const char* const set = of == Heartbeat::Grants ? ruleset::kGrantsBeat : ruleset::kListenersBeat;
  const std::array<nft::Element, 1> beat{{{.key = {NFPROTO_IPV4}}}};
  for (const nft::Table& table : kFilterTables) {
    batch.flush_set(table, set);
    if (alive) batch.add_elements(table, set, beat);
  }
}

std::string grant_set_name(const Opening& opening) {
  std::string name = opening.leased ? "grants_leased" : "grants";
  if (!opening.port) name += opening.protocol ? "_any_port" : "_any_protocol";
  if (opening.except_web) name += "_but_web";
  if (opening.destination.length != 32) name += fmt::format("_{}", opening.destination.length);
  return name;
}

bool is_grant_set(std::string_view name) {
  return name.starts_with("grants");
}

void write_grant_set(nft::Batch& batch, const Opening& opening) {
  for (const nft::Table& table : kFilterTables) ruleset::add_grant_set(batch, table, opening);
}

nft::Bytes key_of(const Opening& opening) {
  std::vector parts{nft::bytes_of(opening.source), nft::bytes_of(opening.destination.base)};
  if (opening.protocol) parts.push_back(nft::bytes_of(*opening.protocol));
  if (opening.port) parts.push_back(nft::port_bytes(*opening.port));
  return nft::concatenate(parts);
}

nft::Bytes key_of(const Hold& equal_grant) {
  const Cidr destination = equal_grant.opening.destination;
  return nft::concatenate({nft::bytes_of(equal_grant.opening.source),
                           nft::bytes_of(destination.base), nft::bytes_of(destination.last()),
                           nft::host_order(static_cast<std::uint32_t>(equal_grant.handle))});
}

nft::Bytes key_of(const Capture& capture) {
  if (capture.port == 0) return nft::bytes_of(capture.source);
  return nft::concatenate({nft::bytes_of(capture.source), nft::bytes_of(capture.destination),
                           nft::port_bytes(capture.port)});
}

}  // namespace outcall::control
