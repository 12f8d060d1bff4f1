#include <gtest/gtest.h>

#include "control/firewall/base_policy.hpp"
#include "control/firewall/links.hpp"
#include "control/firewall/refusal_log.hpp"
#include "property.hpp"

namespace outcall::control {
namespace {

using namespace std::string_literals;

// From 10.200.0.2 to 203.0.113.5, then the ports 40000 and 443.
const std::string kRefusedSyn =
    "\x45\0\0\x28\0\0\x40\0\x40\x06\0\0\x0a\xc8\0\x02\xcb\0\x71\x05\x9c\x40\x01\xbb"s;

TEST(ManagedBridge, IsTheNameOrThatNameWithANumber) {
  for (const char* name : {"outcall0", "outcall0-1", "outcall0-255"}) {
    EXPECT_TRUE(is_managed_bridge("outcall0", name)) << name;
  }
  for (const char* name : {"", "outcall", "outcall01", "outcall0-", "outcall0-x", "xoutcall0"}) {
    EXPECT_FALSE(is_managed_bridge("outcall0", name)) << name;
  }
}

// A part that is split is opened in one transaction, and its old self may be closed in a later one.
TEST(EqualGrants, HaveAKeyForEachPartOfTheirNetwork) {
  const auto key = [](const char* part) {
    return key_of(Hold{{Ipv4::parse("10.200.0.2").value(), Cidr::parse(part).value()}, 7});
  };
  EXPECT_EQ(key("10.0.0.0/8"), key("10.0.0.0/8"));
  EXPECT_NE(key("10.0.0.0/8"), key("10.0.0.0/9"));
}

TEST(RefusedPackets, GiveTheirAddressesAndPort) {
  const RefusedPacket packet = parse_refused_packet(kRefusedSyn).value();
  EXPECT_EQ(packet.source.text(), "10.200.0.2");
  EXPECT_EQ(packet.destination.text(), "203.0.113.5");
  EXPECT_EQ(packet.protocol, Protocol::Tcp);
  EXPECT_EQ(packet.port, 443);
}

TEST(RefusedPackets, HaveNoPortUnlessItsBytesAreThere) {
  const auto with = [](std::size_t index, char value) {
    std::string bytes = kRefusedSyn;
    bytes[index] = value;
    return parse_refused_packet(bytes);
  };
  EXPECT_FALSE(with(0, '\x4f').value().port);  // Options that are cut off.
  EXPECT_FALSE(with(7, 1).value().port);       // A later fragment.
  EXPECT_FALSE(with(9, 1).value().port);       // ICMP.
  EXPECT_FALSE(with(0, '\x65'));
  EXPECT_FALSE(with(0, '\x44'));
}

TEST(RefusedPackets, AreReadWithinTheirBytes) {
  testing::check_property([](const std::vector<char>& tail, std::uint8_t words) {
    std::vector<char> bytes{static_cast<char>(0x40 | words % 16)};
    bytes.insert(bytes.end(), tail.begin(), tail.end());
    const auto packet = parse_refused_packet({bytes.data(), bytes.size()});
    RC_ASSERT(packet.has_value() == (bytes.size() >= 20 && words % 16 >= 5));
  });
}

}  // namespace
}  // namespace outcall::control
