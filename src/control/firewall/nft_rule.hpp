#pragma once

// nftables rules, written as chains of calls that read like nft's own language.

#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "core/address.hpp"

struct nftnl_expr;
struct nftnl_rule;

namespace outcall::control::nft {

// A value as the kernel compares it.
using Bytes = std::string;

Bytes bytes_of(Ipv4 address);
Bytes bytes_of(Protocol protocol);
Bytes port_bytes(std::uint16_t port);
Bytes host_order(std::uint32_t number);
// A set's key, from the values of its fields.
Bytes concatenate(const std::vector<Bytes>& parts);

// The numbers by which the nft program knows how to print a set's key.
enum class Type : std::uint32_t {
  None = 0,
  Family = 2,
  Address = 7,
  Mac = 9,
  Protocol = 12,
  Port = 13,
  Mark = 19,
  Interface = 20,
};

// Something that a rule can read from a packet or its connection.
struct Field {
  enum class Source : std::uint8_t { Meta, Connection, OriginalTuple, Header };

  Source source;
  std::uint32_t key;  // For a header, its layer.
  std::uint32_t size;
  Type type = Type::None;
  std::uint32_t offset = 0;
  std::uint32_t address_mask = ~0U;

  // An address, cut to the network of this mask.
  Field masked(std::uint32_t mask) const { return {source, key, size, type, offset, mask}; }
};
using Fields = std::vector<Field>;

// Named as in nft.
extern const Field kIif, kOif, kIifname, kOifname, kIiftype, kMark, kNfproto, kL4proto, kPkttype;
extern const Field kEtherDaddr, kEtherSaddr, kEtherType, kArpSaddrEther, kArpSaddrIp;
extern const Field kIpProtocol, kIpSaddr, kIpDaddr, kDport, kTcpFlags;
extern const Field kCtState, kCtDirection, kCtMark, kCtProtocol;
extern const Field kCtOriginalSaddr, kCtOriginalDaddr, kCtOriginalDport;

class Rule {
 public:
  Rule();

  // A `value` shorter than the field is a prefix of it.
  Rule& is(const Field& field, const Bytes& value);
  Rule& is_not(const Field& field, const Bytes& value);
  Rule& has_any(const Field& field, const Bytes& bits);
  Rule& has_none(const Field& field, const Bytes& bits);
  Rule& in(const Fields& key, const std::string& set);
  Rule& not_in(const Fields& key, const std::string& set);
  // Matches while the packets with this key, which `set` remembers, stay under the rate.
  Rule& limit_each(const Fields& key, const std::string& set, std::uint32_t per_second,
                   std::uint32_t burst);
  // Counts the packet under its key in `set`.
  Rule& count_each(const Fields& key, const std::string& set);

  Rule& ipv4();
  Rule& protocol(Protocol protocol);
  Rule& to_port(Protocol protocol, std::uint16_t port);

  // `mark` is kMark or kCtMark.
  Rule& set_bits(const Field& mark, std::uint32_t bits);
  Rule& log(std::uint16_t group, std::uint32_t bytes);
  Rule& notrack();
  // From here on, the kernel reports each rule that the packet matches, in any table.
  Rule& trace();
  Rule& dnat(Ipv4 address, std::uint16_t port);
  Rule& masquerade();
  Rule& reject_with_reset();
  Rule& reject_with_icmp();

  Rule& accept();
  Rule& drop();
  Rule& leave();  // nft's "return".
  Rule& jump(const std::string& chain);
  Rule& go_to(const std::string& chain);

  nftnl_rule* get() const { return rule_.get(); }

 private:
  // An expression's 32-bit attributes.
  using Numbers = std::initializer_list<std::pair<std::uint16_t, std::uint32_t>>;

  nftnl_expr* add(const char* kind, Numbers numbers = {});
  // Applies `expression`, which it takes, in the copy that `set` keeps for this key.
  Rule& for_each(const Fields& key, const std::string& set, nftnl_expr* expression);
  void load(const Field& field, std::uint32_t reg);
  void load(const Fields& key);
  void load_value(const Bytes& value, std::uint32_t reg);
  void mask(std::uint32_t reg, const Bytes& keep, const Bytes& flip);
  Rule& compare(std::uint32_t operation, const Bytes& value);
  Rule& test_bits(const Field& field, const Bytes& bits, std::uint32_t operation);
  Rule& look_up(const Fields& key, const std::string& set, std::uint32_t flags);
  Rule& reject(std::uint32_t type, std::uint8_t code);
  Rule& verdict(int code, const std::string& chain = {});

  std::unique_ptr<nftnl_rule, void (*)(const nftnl_rule*)> rule_;
};

// The bytes that a field takes in a key.
constexpr std::uint32_t padded(std::uint32_t size) {
  return (size + 3) / 4 * 4;
}

// libnftnl gives null when it is out of memory.
template <class Object>
Object* allocated(Object* object) {
  if (object == nullptr) throw std::bad_alloc();
  return object;
}

}  // namespace outcall::control::nft
