#include "cel/network.hpp"

#include <algorithm>

#include "cel/library.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

constexpr Cost kAddressCost = 8 * kStep;
constexpr std::size_t kLongestAddress = 64;

int full_length(const IpAddress& address) {
  return address.v4() ? 32 : 128;
}

// The extension refuses "::ffff:1.2.3.4", yet takes "::ffff:102:304" for 1.2.3.4.
std::optional<Network> read_ip(std::string_view text) {
  if (text.size() > kLongestAddress) return std::nullopt;
  const auto address = IpAddress::parse(text);
  if (!address) return std::nullopt;
  if (address->v4() && text.find(':') < text.size() && text.find('.') < text.size()) return {};
  return Network{*address, full_length(*address)};
}

std::optional<Network> read_cidr(std::string_view text) {
  const std::size_t slash = text.substr(0, kLongestAddress).find('/');
  if (slash == std::string_view::npos || text.size() > slash + 4) return std::nullopt;
  const std::string_view digits = text.substr(slash + 1);
  const auto network = read_ip(text.substr(0, slash));
  const auto length = parse_number<std::uint8_t>(digits);
  if (!network || !length || *length > network->length) return std::nullopt;
  if (digits.size() > 1 && digits.front() == '0') return std::nullopt;
  // Nobody could tell whether its length is of 32 or of 128.
  if (network->address.v4() && text.contains(':')) return std::nullopt;
  return Network{network->address, *length};
}

IpAddress first_address(const Network& network) {
  IpAddress::Bytes bytes = network.address.bytes();
  int kept = 128 - full_length(network.address) + network.length;
  for (std::uint8_t& byte : bytes) {
    byte &= static_cast<std::uint8_t>(0xff00U >> std::clamp(kept, 0, 8));
    kept -= 8;
  }
  return IpAddress(bytes);
}

bool encloses(const Network& outer, const Network& inner) {
  return full_length(outer.address) == full_length(inner.address) && outer.length <= inner.length &&
         first_address(outer) == first_address({inner.address, outer.length});
}

Value keep_network(Call& call, Kind kind, const Network& network) {
  if (!call.afford(kAddressCost)) return over_budget();
  return (kind == Kind::Ip ? Value::ip : Value::cidr)(call.arena().keep(network));
}

// The last argument as an ip or a cidr, read from a string if need be.
template <Kind Wanted>
Value network_argument(Call& call) {
  const Value argument = call[call.size() - 1];
  if (argument.is(Wanted)) return argument;
  if (!call.afford(kAddressCost)) return over_budget();
  if (const auto network = (Wanted == Kind::Ip ? read_ip : read_cidr)(argument.as_string())) {
    return keep_network(call, Wanted, *network);
  }
  return call.refuse(
      argument, Wanted == Kind::Ip ? "is not an IP address" : "is not a CIDR such as 10.0.0.0/8");
}

template <std::optional<Network> (*Read)(std::string_view)>
Value is_readable(Call& call) {
  return Value::boolean(call.afford(2 * kAddressCost) && Read(call.text(0)).has_value());
}

template <Kind Wanted>
Value contains_network(Call& call) {
  const Value inner = network_argument<Wanted>(call);
  if (!inner.is_concrete()) return inner;
  return Value::boolean(encloses(call[0].as_network(), inner.as_network()));
}

Value is_canonical(Call& call) {
  const Value address = network_argument<Kind::Ip>(call);
  return address.is_concrete() ? Value::boolean(network_text(address) == call.text(0)) : address;
}

// An address's family and its first 32 bits.
struct Leading {
  explicit Leading(const IpAddress& address) : v4(address.v4().has_value()) {
    for (const std::uint8_t byte : std::span(address.bytes()).subspan(v4 ? 12 : 0, 4)) {
      bits = bits << 8 | byte;
    }
  }

  bool v4;
  std::uint32_t bits = 0;
};

bool is_unspecified(const IpAddress& address) {
  return address == IpAddress() || address == IpAddress(IpAddress::Bytes{});
}

bool is_loopback(const IpAddress& address) {
  constexpr IpAddress::Bytes kLoopback{0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 1};
  const Leading start(address);
  return start.v4 ? start.bits >> 24 == 127 : address.bytes() == kLoopback;
}

bool is_link_local_unicast(const IpAddress& address) {
  const Leading start(address);
  return start.v4 ? start.bits >> 16 == 0xa9fe : (start.bits >> 16 & 0xffc0) == 0xfe80;
}

bool is_link_local_multicast(const IpAddress& address) {
  const Leading start(address);
  return start.v4 ? start.bits >> 8 == 0xe00000 : (start.bits >> 16 & 0xff0f) == 0xff02;
}

// As the extension defines it, which takes in private addresses.
bool is_global_unicast(const IpAddress& address) {
  const Leading start(address);
  const bool for_many =
      start.v4 ? start.bits >> 28 == 0xe || start.bits == 0xffffffff : start.bits >> 24 == 0xff;
  return !for_many && !is_unspecified(address) && !is_loopback(address) &&
         !is_link_local_unicast(address);
}

template <bool (*Test)(const IpAddress&)>
Value address_test(Call& call) {
  return Value::boolean(Test(call[0].as_network().address));
}

}  // namespace

std::string network_text(Value value) {
  const Network& network = value.as_network();
  std::string text = network.address.text();
  // The C library writes the rest of ::/96 with dots, which RFC 5952 does not.
  if (!network.address.v4() && text.contains('.')) {
    const IpAddress::Bytes& bytes = network.address.bytes();
    text = fmt::format("::{:x}:{:x}", bytes[12] << 8 | bytes[13], bytes[14] << 8 | bytes[15]);
  }
  return value.is(Kind::Ip) ? text : fmt::format("{}/{}", text, network.length);
}

void add_network(Library& library) {
  constexpr Kind kIp = Kind::Ip;
  constexpr Kind kCidr = Kind::Cidr;
  constexpr Kind kString = Kind::String;
  constexpr Kind kBool = Kind::Bool;
  library.add(Form::Call, "ip", {kString}, kIp, network_argument<kIp>);
  library.add(Form::Call, "cidr", {kString}, kCidr, network_argument<kCidr>);
  library.add(Form::Call, "isIP", {kString}, kBool, is_readable<read_ip>);
  library.add(Form::Call, "isCIDR", {kString}, kBool, is_readable<read_cidr>);
  library.add(Form::Call, "ip.isCanonical", {kString}, kBool, is_canonical);
  for (const Kind kind : {kIp, kCidr}) {
    library.add(Form::Call, "string", {kind}, kString, [](Call& call) {
      return call.afford(kAddressCost) ? call.make_string(network_text(call[0])) : over_budget();
    });
  }

  const auto add = [&](std::string_view name, std::vector<Type> parameters, Kind result,
                       Implementation implementation) {
    library.add(Form::Method, name, std::move(parameters), result, implementation);
  };
  add("family", {kIp}, Kind::Int,
      [](Call& call) { return Value::integer(call[0].as_network().address.v4() ? 4 : 6); });
  add("isUnspecified", {kIp}, kBool, address_test<is_unspecified>);
  add("isLoopback", {kIp}, kBool, address_test<is_loopback>);
  add("isLinkLocalUnicast", {kIp}, kBool, address_test<is_link_local_unicast>);
  add("isLinkLocalMulticast", {kIp}, kBool, address_test<is_link_local_multicast>);
  add("isGlobalUnicast", {kIp}, kBool, address_test<is_global_unicast>);
  add("containsIP", {kCidr, kIp}, kBool, contains_network<kIp>);
  add("containsIP", {kCidr, kString}, kBool, contains_network<kIp>);
  add("containsCIDR", {kCidr, kCidr}, kBool, contains_network<kCidr>);
  add("containsCIDR", {kCidr, kString}, kBool, contains_network<kCidr>);
  add("prefixLength", {kCidr}, Kind::Int,
      [](Call& call) { return Value::integer(call[0].as_network().length); });
  add("ip", {kCidr}, kIp, [](Call& call) {
    const IpAddress& address = call[0].as_network().address;
    return keep_network(call, Kind::Ip, {address, full_length(address)});
  });
  add("masked", {kCidr}, kCidr, [](Call& call) {
    const Network network = call[0].as_network();
    return keep_network(call, Kind::Cidr, {first_address(network), network.length});
  });
}

}  // namespace outcall::cel
