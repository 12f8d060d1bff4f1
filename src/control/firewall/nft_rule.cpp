#include "control/firewall/nft_rule.hpp"

#include <arpa/inet.h>
#include <libnftnl/expr.h>
#include <libnftnl/rule.h>
#include <linux/netfilter.h>
#include <linux/netfilter/nf_conntrack_tuple_common.h>
#include <linux/netfilter/nf_nat.h>
#include <linux/netfilter/nf_tables.h>

namespace outcall::control::nft {
namespace {

using Source = Field::Source;

template <class Number>
Bytes raw_bytes(Number number) {
  return {reinterpret_cast<const char*>(&number), sizeof(number)};
}

void set_data(nftnl_expr* expression, std::uint16_t attribute, const Bytes& value) {
  nftnl_expr_set(expression, attribute, value.data(), static_cast<std::uint32_t>(value.size()));
}

}  // namespace

const Field kIif{Source::Meta, NFT_META_IIF, 4, Type::Interface};
const Field kOif{Source::Meta, NFT_META_OIF, 4, Type::Interface};
const Field kIifname{Source::Meta, NFT_META_IIFNAME, 16};
const Field kOifname{Source::Meta, NFT_META_OIFNAME, 16};
const Field kIiftype{Source::Meta, NFT_META_IIFTYPE, 2};
const Field kMark{Source::Meta, NFT_META_MARK, 4, Type::Mark};
const Field kNfproto{Source::Meta, NFT_META_NFPROTO, 1, Type::Family};
const Field kL4proto{Source::Meta, NFT_META_L4PROTO, 1, Type::Protocol};
const Field kPkttype{Source::Meta, NFT_META_PKTTYPE, 1};
const Field kEtherDaddr{Source::Header, NFT_PAYLOAD_LL_HEADER, 6, Type::Mac, 0};
const Field kEtherSaddr{Source::Header, NFT_PAYLOAD_LL_HEADER, 6, Type::Mac, 6};
const Field kEtherType{Source::Header, NFT_PAYLOAD_LL_HEADER, 2, Type::None, 12};
const Field kArpSaddrEther{Source::Header, NFT_PAYLOAD_NETWORK_HEADER, 6, Type::Mac, 8};
const Field kArpSaddrIp{Source::Header, NFT_PAYLOAD_NETWORK_HEADER, 4, Type::Address, 14};
const Field kIpProtocol{Source::Header, NFT_PAYLOAD_NETWORK_HEADER, 1, Type::Protocol, 9};
const Field kIpSaddr{Source::Header, NFT_PAYLOAD_NETWORK_HEADER, 4, Type::Address, 12};
const Field kIpDaddr{Source::Header, NFT_PAYLOAD_NETWORK_HEADER, 4, Type::Address, 16};
const Field kDport{Source::Header, NFT_PAYLOAD_TRANSPORT_HEADER, 2, Type::Port, 2};
const Field kTcpFlags{Source::Header, NFT_PAYLOAD_TRANSPORT_HEADER, 1, Type::None, 13};
const Field kCtState{Source::Connection, NFT_CT_STATE, 4};
const Field kCtDirection{Source::Connection, NFT_CT_DIRECTION, 1};
const Field kCtMark{Source::Connection, NFT_CT_MARK, 4, Type::Mark};
const Field kCtProtocol{Source::Connection, NFT_CT_PROTOCOL, 1, Type::Protocol};
const Field kCtOriginalSaddr{Source::OriginalTuple, NFT_CT_SRC_IP, 4, Type::Address};
const Field kCtOriginalDaddr{Source::OriginalTuple, NFT_CT_DST_IP, 4, Type::Address};
const Field kCtOriginalDport{Source::OriginalTuple, NFT_CT_PROTO_DST, 2, Type::Port};

Bytes bytes_of(Ipv4 address) {
  return raw_bytes(htonl(address.value));
}

Bytes bytes_of(Protocol protocol) {
  return raw_bytes<std::uint8_t>(protocol == Protocol::Tcp ? IPPROTO_TCP : IPPROTO_UDP);
}

Bytes port_bytes(std::uint16_t port) {
  return raw_bytes(htons(port));
}

Bytes host_order(std::uint32_t number) {
  return raw_bytes(number);
}

Bytes concatenate(const std::vector<Bytes>& parts) {
  Bytes key;
  for (const Bytes& part : parts) {
    key += part;
    key.resize(padded(static_cast<std::uint32_t>(key.size())));
  }
  return key;
}

Rule::Rule() : rule_(allocated(nftnl_rule_alloc()), nftnl_rule_free) {}

nftnl_expr* Rule::add(const char* kind, Numbers numbers) {
  nftnl_expr* expression = allocated(nftnl_expr_alloc(kind));
  for (const auto& [attribute, value] : numbers) nftnl_expr_set_u32(expression, attribute, value);
  nftnl_rule_add_expr(get(), expression);
  return expression;
}

void Rule::load(const Field& field, std::uint32_t reg) {
  if (field.source == Source::Meta) {
    add("meta", {{NFTNL_EXPR_META_KEY, field.key}, {NFTNL_EXPR_META_DREG, reg}});
  } else if (field.source == Source::Header) {
    add("payload", {{NFTNL_EXPR_PAYLOAD_BASE, field.key},
                    {NFTNL_EXPR_PAYLOAD_OFFSET, field.offset},
                    {NFTNL_EXPR_PAYLOAD_LEN, field.size},
                    {NFTNL_EXPR_PAYLOAD_DREG, reg}});
  } else {
    nftnl_expr* ct = add("ct", {{NFTNL_EXPR_CT_KEY, field.key}, {NFTNL_EXPR_CT_DREG, reg}});
    if (field.source == Source::OriginalTuple) {
      nftnl_expr_set_u8(ct, NFTNL_EXPR_CT_DIR, IP_CT_DIR_ORIGINAL);
    }
  }
  if (field.address_mask != ~0U) mask(reg, bytes_of(Ipv4{field.address_mask}), host_order(0));
}

void Rule::load(const Fields& key) {
  std::uint32_t reg = NFT_REG32_00;
  for (const Field& field : key) {
    load(field, reg);
    reg += padded(field.size) / NFT_REG32_SIZE;
  }
}

void Rule::load_value(const Bytes& value, std::uint32_t reg) {
  nftnl_expr* immediate = add("immediate", {{NFTNL_EXPR_IMM_DREG, reg}});
  set_data(immediate, NFTNL_EXPR_IMM_DATA, value);
}

void Rule::mask(std::uint32_t reg, const Bytes& keep, const Bytes& flip) {
  nftnl_expr* bitwise =
      add("bitwise", {{NFTNL_EXPR_BITWISE_SREG, reg},
                      {NFTNL_EXPR_BITWISE_DREG, reg},
                      {NFTNL_EXPR_BITWISE_LEN, static_cast<std::uint32_t>(keep.size())}});
  set_data(bitwise, NFTNL_EXPR_BITWISE_MASK, keep);
  set_data(bitwise, NFTNL_EXPR_BITWISE_XOR, flip);
}

Rule& Rule::compare(std::uint32_t operation, const Bytes& value) {
  nftnl_expr* cmp = add("cmp", {{NFTNL_EXPR_CMP_SREG, NFT_REG_1}, {NFTNL_EXPR_CMP_OP, operation}});
  set_data(cmp, NFTNL_EXPR_CMP_DATA, value);
  return *this;
}

Rule& Rule::is(const Field& field, const Bytes& value) {
  load(field, NFT_REG_1);
  return compare(NFT_CMP_EQ, value);
}

Rule& Rule::is_not(const Field& field, const Bytes& value) {
  load(field, NFT_REG_1);
  return compare(NFT_CMP_NEQ, value);
}

Rule& Rule::test_bits(const Field& field, const Bytes& bits, std::uint32_t operation) {
  const Bytes zero(bits.size(), '\0');
  load(field, NFT_REG_1);
  mask(NFT_REG_1, bits, zero);
  return compare(operation, zero);
}

Rule& Rule::has_any(const Field& field, const Bytes& bits) {
  return test_bits(field, bits, NFT_CMP_NEQ);
}

Rule& Rule::has_none(const Field& field, const Bytes& bits) {
  return test_bits(field, bits, NFT_CMP_EQ);
}

Rule& Rule::look_up(const Fields& key, const std::string& set, std::uint32_t flags) {
  load(key);
  nftnl_expr* lookup = add("lookup", {{NFTNL_EXPR_LOOKUP_SREG, NFT_REG32_00}});
  nftnl_expr_set_str(lookup, NFTNL_EXPR_LOOKUP_SET, set.c_str());
  nftnl_expr_set_u32(lookup, NFTNL_EXPR_LOOKUP_FLAGS, flags);
  return *this;
}

Rule& Rule::in(const Fields& key, const std::string& set) {
  return look_up(key, set, 0);
}

Rule& Rule::not_in(const Fields& key, const std::string& set) {
  return look_up(key, set, NFT_LOOKUP_F_INV);
}

Rule& Rule::limit_each(const Fields& key, const std::string& set, std::uint32_t per_second,
                       std::uint32_t burst) {
  nftnl_expr* limit = allocated(nftnl_expr_alloc("limit"));
  nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_RATE, per_second);
  nftnl_expr_set_u64(limit, NFTNL_EXPR_LIMIT_UNIT, 1);
  nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_BURST, burst);
  nftnl_expr_set_u32(limit, NFTNL_EXPR_LIMIT_TYPE, NFT_LIMIT_PKTS);
  return for_each(key, set, limit);
}

Rule& Rule::count_each(const Fields& key, const std::string& set) {
  return for_each(key, set, allocated(nftnl_expr_alloc("counter")));
}

Rule& Rule::for_each(const Fields& key, const std::string& set, nftnl_expr* expression) {
  load(key);
  nftnl_expr* dynset = add("dynset", {{NFTNL_EXPR_DYNSET_SREG_KEY, NFT_REG32_00},
                                      {NFTNL_EXPR_DYNSET_OP, NFT_DYNSET_OP_UPDATE}});
  nftnl_expr_set_str(dynset, NFTNL_EXPR_DYNSET_SET_NAME, set.c_str());
  nftnl_expr_add_expr(dynset, NFTNL_EXPR_DYNSET_EXPRESSIONS, expression);
  return *this;
}

Rule& Rule::ipv4() {
  return is(kNfproto, {NFPROTO_IPV4});
}

Rule& Rule::protocol(Protocol protocol) {
  return is(kL4proto, bytes_of(protocol));
}

Rule& Rule::to_port(Protocol protocol, std::uint16_t port) {
  return this->protocol(protocol).is(kDport, port_bytes(port));
}

Rule& Rule::set_bits(const Field& mark, std::uint32_t bits) {
  load(mark, NFT_REG_1);
  mask(NFT_REG_1, host_order(~bits), host_order(bits));
  if (mark.source == Source::Meta) {
    add("meta", {{NFTNL_EXPR_META_KEY, mark.key}, {NFTNL_EXPR_META_SREG, NFT_REG_1}});
  } else {
    add("ct", {{NFTNL_EXPR_CT_KEY, mark.key}, {NFTNL_EXPR_CT_SREG, NFT_REG_1}});
  }
  return *this;
}

Rule& Rule::trace() {
  load_value(Bytes(1, '\1'), NFT_REG_1);
  add("meta", {{NFTNL_EXPR_META_KEY, NFT_META_NFTRACE}, {NFTNL_EXPR_META_SREG, NFT_REG_1}});
  return *this;
}

Rule& Rule::log(std::uint16_t group, std::uint32_t bytes) {
  nftnl_expr* log = add("log");
  nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_GROUP, group);
  nftnl_expr_set_u32(log, NFTNL_EXPR_LOG_SNAPLEN, bytes);
  nftnl_expr_set_u16(log, NFTNL_EXPR_LOG_QTHRESHOLD, 1);
  return *this;
}

Rule& Rule::notrack() {
  add("notrack");
  return *this;
}

Rule& Rule::dnat(Ipv4 address, std::uint16_t port) {
  load_value(bytes_of(address), NFT_REG_1);
  load_value(port_bytes(port), NFT_REG_2);
  add("nat", {{NFTNL_EXPR_NAT_TYPE, NFT_NAT_DNAT},
              {NFTNL_EXPR_NAT_FAMILY, NFPROTO_IPV4},
              {NFTNL_EXPR_NAT_REG_ADDR_MIN, NFT_REG_1},
              {NFTNL_EXPR_NAT_REG_PROTO_MIN, NFT_REG_2},
              {NFTNL_EXPR_NAT_FLAGS, NF_NAT_RANGE_PROTO_SPECIFIED}});
  return *this;
}

Rule& Rule::masquerade() {
  add("masq");
  return *this;
}

Rule& Rule::reject(std::uint32_t type, std::uint8_t code) {
  nftnl_expr* reject = add("reject", {{NFTNL_EXPR_REJECT_TYPE, type}});
  nftnl_expr_set_u8(reject, NFTNL_EXPR_REJECT_CODE, code);
  return *this;
}

Rule& Rule::reject_with_reset() {
  return protocol(Protocol::Tcp).reject(NFT_REJECT_TCP_RST, 0);
}

Rule& Rule::reject_with_icmp() {
  return reject(NFT_REJECT_ICMPX_UNREACH, NFT_REJECT_ICMPX_PORT_UNREACH);
}

Rule& Rule::verdict(int code, const std::string& chain) {
  nftnl_expr* immediate =
      add("immediate", {{NFTNL_EXPR_IMM_DREG, NFT_REG_VERDICT},
                        {NFTNL_EXPR_IMM_VERDICT, static_cast<std::uint32_t>(code)}});
  if (!chain.empty()) nftnl_expr_set_str(immediate, NFTNL_EXPR_IMM_CHAIN, chain.c_str());
  return *this;
}

Rule& Rule::accept() {
  return verdict(NF_ACCEPT);
}

Rule& Rule::drop() {
  return verdict(NF_DROP);
}

Rule& Rule::leave() {
  return verdict(NFT_RETURN);
}

Rule& Rule::jump(const std::string& chain) {
  return verdict(NFT_JUMP, chain);
}

Rule& Rule::go_to(const std::string& chain) {
  return verdict(NFT_GOTO, chain);
}

}  // namespace outcall::control::nft
