#include <gmock/gmock.h>

#include "control/grants/planner.hpp"
#include "control/ledger_harness.hpp"
#include "property.hpp"

namespace outcall::control {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const std::string kSshRule = "{id: ssh, hosts: [git.site.test], ports: [22], action: allow}";
const std::string kWebRule = "{id: web, hosts: ['*.site.test'], action: allow}";

struct RuleGrants : ::testing::Test, LedgerHarness {
  static std::vector<Ipv4> public_addresses(std::size_t count, std::uint32_t first = 0) {
    std::vector<Ipv4> addresses(count);
    for (Ipv4& address : addresses) address.value = 0x0b000000 + first++;
    return addresses;
  }

  const Ipv4 git = ip("203.0.113.5");
};

TEST_F(RuleGrants, ALeaseIsJudgedAgainAndKeepsToAddressClasses) {
  set_rules(kSshRule);
  EXPECT_EQ(look_up("other.test", {git}).error().fault, Fault::Forbidden);
  EXPECT_FALSE(ledger.lease(wire::LeaseLookup{"stranger", Host::parse("git.site.test").value()}));
  ASSERT_TRUE(
      look_up("git.site.test", {git, git, ip("10.1.1.1"), ip("169.254.169.254"), kBuilder}));
  EXPECT_THAT(opened(), ElementsAre("203.0.113.5/32:22"));
  EXPECT_EQ(ledger.list().at(0).source, "ssh");
}

TEST_F(RuleGrants, ALeaseLastsItsTtlWithinBounds) {
  set_rules(kSshRule);
  for (const auto& [ttl, lasts] : {std::pair{0, 60}, {120, 120}, {86400, 300}}) {
    ASSERT_TRUE(look_up("git.site.test", {git}, ttl));
    ASSERT_TRUE(sweep_after(lasts - 10));
    EXPECT_EQ(ledger.list().size(), 1U);
    ASSERT_TRUE(sweep_after(lasts + 1));
    EXPECT_THAT(ledger.list(), IsEmpty());
    EXPECT_THAT(opened(), IsEmpty());
  }
}

TEST_F(RuleGrants, AConnectionOutlivesItsLeaseButNotItsRule) {
  const std::vector<std::function<void()>> endings{
      [&] { set_rules(""); },
      [&] { EXPECT_EQ(ledger.flush(), 0U); },
      [&] { EXPECT_EQ(ledger.revoke_container("scout-1"), 0U); },
      [&] { EXPECT_TRUE(ledger.dismiss("scout-1")); },
  };
  for (const auto& end : endings) {
    set_rules(kSshRule);
    ASSERT_TRUE(look_up("git.site.test", {git}));
    const auto session = connect("203.0.113.5", 22, true);
    for (int i = 0; i < 10; ++i) ASSERT_TRUE(sweep_after(100));
    set_rules(fmt::format("{},{}", kSshRule, kWebRule));
    ASSERT_TRUE(ledger.revoke(grant("203.0.113.0/24", 22)));
    EXPECT_TRUE(connected(session));
    end();
    EXPECT_FALSE(connected(session));
  }
}

TEST_F(RuleGrants, TheyAreSeparateFromTheOperators) {
  set_rules(kSshRule);
  const std::uint64_t handle = grant("git.site.test", 22);
  ASSERT_TRUE(look_up("git.site.test", {git}));
  set_rules(kSshRule + "," + kWebRule);
  EXPECT_EQ(ledger.list().size(), 2U);
  const auto session = connect("203.0.113.5", 22, true);

  set_rules("");
  EXPECT_EQ(ledger.list().at(0).handle, handle);
  EXPECT_EQ(ledger.list().size(), 1U);
  EXPECT_TRUE(connected(session));
}

TEST_F(RuleGrants, ARenameJudgesThemAgain) {
  set_rules("{id: ssh, agents: [scout], hosts: [git.site.test], ports: [22], action: allow}");
  ASSERT_TRUE(look_up("git.site.test", {git}));
  ASSERT_TRUE(ledger.admit({"scout-1", "scout-2", kScout, {.agent = "scout"}}));
  EXPECT_EQ(ledger.list().at(0).container, "scout-2");
  ASSERT_TRUE(ledger.admit({"scout-1", "other", kScout, {.agent = "other"}}));
  EXPECT_THAT(opened(), IsEmpty());
}

TEST_F(RuleGrants, ACallGrantsOnlyTheLiteralThatWasJudged) {
  set_rules(
      "{id: db, condition: 'network.ip == \"203.0.113.5\"', action: allow,"
      " egress: {mode: direct_ip, ports: [5432]}}");
  const auto call = [&](const std::string& target) {
    return ledger.lease(
        wire::LeaseCall{"scout-1", {"network_call", target}, {ip("203.0.113.66")}, 300});
  };
  EXPECT_FALSE(call("203.0.113.66:5432"));
  wire::LeaseCall bulky{"scout-1", {"network_call", "203.0.113.5:5432"}};
  bulky.check.metadata.emplace()["note"] = std::string(9000, 'x');
  EXPECT_FALSE(ledger.lease(bulky));
  ASSERT_TRUE(call("203.0.113.5:5432"));
  EXPECT_THAT(opened(), ElementsAre("203.0.113.5/32:5432"));
  ASSERT_TRUE(sweep_after(61));
  EXPECT_THAT(opened(), IsEmpty());
}

TEST_F(RuleGrants, AddressesInHostsFollowTheirClassAndComeBackAfterAReset) {
  set_rules("{id: db, agents: [scout], hosts: [203.0.113.0/30], ports: [5432], action: allow}");
  EXPECT_THAT(opened(), ElementsAre("203.0.113.0/30:5432"));
  const std::uint64_t handle = ledger.list().at(0).handle;

  ASSERT_TRUE(ledger.set_local({.host = {ip("203.0.113.0")}}));
  EXPECT_THAT(opened(), ElementsAre("203.0.113.1/32:5432", "203.0.113.2/31:5432"));
  EXPECT_EQ(ledger.revoke(handle), 1U);
  EXPECT_THAT(opened(), IsEmpty());

  ASSERT_TRUE(ledger.reset());
  EXPECT_EQ(opened().size(), 2U);
  EXPECT_EQ(ledger.list().at(0).destination, "203.0.113.0/30");
}

TEST_F(RuleGrants, CapturesLastAsLongAsTheNameIsAllowed) {
  set_rules(kWebRule);
  ASSERT_TRUE(ledger.admit({"scout-1", "scout-1", kScout, {.host_ports = {3000}}}));
  ASSERT_TRUE(look_up("api.site.test", {git}));
  ASSERT_TRUE(sweep_after(1000));
  ASSERT_TRUE(ledger.flush());
  ASSERT_TRUE(ledger.reset());
  EXPECT_THAT(captured(), ElementsAre("192.0.0.8:3000", "203.0.113.5:80", "203.0.113.5:443"));
  EXPECT_EQ(capture_losses, 0);

  set_rules("");
  EXPECT_THAT(captured(), ElementsAre("192.0.0.8:3000"));
  EXPECT_EQ(capture_losses, 1);
}

TEST_F(RuleGrants, CapturesAreBounded) {
  set_rules(kWebRule);
  for (std::uint32_t i = 0; i < 9; ++i) {
    ASSERT_TRUE(look_up(fmt::format("n{}.site.test", i), public_addresses(1000, i * 1000)));
  }
  EXPECT_LE(sets.captures.size(), 2 * kSightingsPerContainer);
  EXPECT_FALSE(sets.captures.contains({kScout, public_addresses(1).front(), 443}));
  EXPECT_TRUE(sets.captures.contains({kScout, public_addresses(1, 8000).front(), 443}));
  EXPECT_EQ(capture_losses, 1);
}

TEST_F(RuleGrants, AtTheLimitTheOldestIdleLeaseMakesRoom) {
  set_rules(kSshRule);
  const auto addresses = public_addresses(kGrantsPerContainer);
  ASSERT_TRUE(look_up("git.site.test", addresses));
  connect("11.0.0.0", 22, true);

  ASSERT_TRUE(look_up("git.site.test", {addresses[1], git}));
  const auto listed = ledger.list();
  EXPECT_EQ(listed.size(), kGrantsPerContainer);
  EXPECT_EQ(listed.at(1).destination, "11.0.0.1");
  EXPECT_EQ(listed.at(2).destination, "11.0.0.3");
  EXPECT_EQ(sets.holds.size(), kGrantsPerContainer);
}

TEST_F(RuleGrants, WithNoRoomOnlyRenewalsWork) {
  set_rules(kSshRule);
  for (const Ipv4 address : public_addresses(kGrantsPerContainer)) grant(address.text(), 22);
  EXPECT_EQ(look_up("git.site.test", {git}).error().fault, Fault::OverLimit);
  EXPECT_EQ(ledger.grant("scout-1", {.destination = "203.0.113.5"}).error().fault,
            Fault::OverLimit);
  EXPECT_EQ(grant("11.0.0.0", 22), 1U);
  EXPECT_EQ(ledger.policy_of("scout-1")->grants.all().size(), kGrantsPerContainer);
  EXPECT_GT(grant("203.0.113.5", 22, "builder-1"), kGrantsPerContainer);
}

void take_step(LedgerHarness& harness, unsigned step) {
  const unsigned choice = step / 10;
  const Ipv4 address{0xcb007100 + choice % 3};
  const std::array<std::string, 3> rules{
      "", kSshRule + "," + kWebRule,
      "{id: net, hosts: [203.0.113.0/31], ports: [22], action: allow}"};
  Ledger& ledger = harness.ledger;
  const GrantRequest request{.destination = choice % 2 == 0 ? address.text() : "git.site.test",
                             .protocol = Protocol::Tcp,
                             .port = choice % 5 == 0 ? 443 : 22,
                             .expires_in_secs = choice % 200 + 1};
  const auto listed = ledger.list();
  const std::array<std::function<void()>, 10> actions{
      [&] { harness.set_rules(rules.at(choice % rules.size())); },
      [&] { std::ignore = harness.look_up("git.site.test", {address}); },
      [&] { std::ignore = harness.look_up("git.site.test", {address, {address.value + 1}}, 200); },
      [&] { std::ignore = ledger.grant("scout-1", request); },
      [&] { EXPECT_TRUE(ledger.grant("builder-1", request)); },
      [&] {
        EXPECT_TRUE(ledger.revoke(listed.empty() ? 0 : listed[choice % listed.size()].handle));
      },
      [&] { EXPECT_TRUE(harness.sweep_after(100)); },
      [&] { EXPECT_TRUE(ledger.admit({"scout-1", "scout-1", LedgerHarness::kScout, {}})); },
      [&] { EXPECT_TRUE(choice % 3 != 0 || ledger.dismiss("scout-1")); },
      [&] { EXPECT_TRUE(choice % 3 != 0 || ledger.reset()); },
  };
  actions.at(step % actions.size())();
}

TEST(LedgerProperty, TheKernelTheListAndEdgeAgreeAfterAnySteps) {
  const auto step_lists =
      rc::gen::container<std::vector<unsigned>>(rc::gen::resize(100, rc::gen::inRange(0U, 10000U)));
  testing::check_property(
      [&] {
        LedgerHarness harness;
        for (const unsigned step : *step_lists) {
          take_step(harness, step);
          std::set<std::uint64_t> held;
          for (const Hold& hold : harness.sets.holds) held.insert(hold.handle);
          std::set<std::uint64_t> operators;
          for (const ListedGrant& grant : harness.ledger.list()) {
            const bool is_held = held.erase(grant.handle) != 0;
            if (grant.destination != "git.site.test") RC_ASSERT(is_held);
            if (grant.source == "operator") operators.insert(grant.handle);
          }
          RC_ASSERT(held.empty());
          for (const std::uint64_t handle : operators) RC_ASSERT(harness.at_edge.contains(handle));
        }
        RC_ASSERT(harness.ledger.dismiss("scout-1").has_value());
        RC_ASSERT(harness.ledger.dismiss("builder-1").has_value());
        RC_ASSERT(harness.sets.holds.empty());
        RC_ASSERT(harness.sets.captures.empty());
      },
      100);
}

}  // namespace
}  // namespace outcall::control
