#include "wire/dns_answer.hpp"

#include <gmock/gmock.h>

#include "dns_text.hpp"
#include "property.hpp"
#include "wire/dns_reply.hpp"

namespace outcall::wire {
namespace {

using testing::DnsText;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::Lines;

constexpr const char* kZoneSoa = "test. 90 IN SOA ns.test. admin.test. 1 2 3 4 30";

std::string signature_of(const std::string& owner, const std::string& type) {
  return owner + " 60 IN RRSIG " + type + " 13 2 60 20300101000000 20200101000000 1 test. AAAA";
}

DnsQuestion question_of(const std::string& text) {
  return parse_dns_query(testing::encode_query(text)).value().question;
}

Result<DnsAnswer> digest(const DnsText& upstream) {
  return parse_dns_answer(testing::encode_dns(upstream), question_of(upstream.question));
}

struct Asker {
  bool allow_private = false;
  std::uint16_t udp_size = 0;
  bool dnssec_ok = false;
  Protocol protocol = Protocol::Udp;
};

// What a client that asks `question` is told, with 60 s to go.
DnsText reply_from(const DnsAnswer& answer, const std::string& question, const Asker& asker) {
  const std::string message = testing::encode_query(question, asker.udp_size, asker.dnssec_ok);
  const DnsQuery query = parse_dns_query(message).value();
  std::vector<char> out(query.reply_limit(asker.protocol));
  const LocalAddresses local;
  return testing::decode_dns(write_answer(query, answer, {local, asker.allow_private, 60}, out));
}

DnsText relayed(const DnsText& upstream, const Asker& asker = {}) {
  return reply_from(digest(upstream).value(), upstream.question, asker);
}

Lines address_texts(const DnsAnswer& answer) {
  Lines texts;
  for (const IpAddress& address : answer.addresses) texts.push_back(address.text());
  return texts;
}

TEST(DnsAnswer, OnlyTheResponseToOurQueryMatches) {
  const DnsQuestion question = question_of("a.test. IN A");
  const auto matches = [&](const DnsText& text) {
    return match_dns_response(testing::encode_dns(text), question, 7).has_value();
  };
  EXPECT_TRUE(matches({.question = "A.Test. IN A"}));
  EXPECT_FALSE(matches({.question = "a.test. IN A", .id = 8}));
  EXPECT_FALSE(matches({.question = "a.test. IN A", .response = false}));
  EXPECT_FALSE(matches({.question = "b.test. IN A"}));
  EXPECT_FALSE(matches({.question = "a.test. IN MX"}));
  EXPECT_FALSE(matches({.question = "a.test. CH A"}));
  EXPECT_FALSE(match_dns_response("", question, 7));
}

TEST(DnsAnswer, TakesOnlyTheAddressesAtTheEndOfTheChain) {
  const DnsText upstream{
      .question = "a.test. IN A",
      .answer = {"c.cdn.test. 60 IN A 203.0.113.5", "other.test. 60 IN A 203.0.113.6",
                 "B.test. 60 IN CNAME c.cdn.test.", "a.test. 60 IN CNAME b.test."},
      .additional = {"c.cdn.test. 60 IN A 203.0.113.7"}};
  EXPECT_THAT(address_texts(digest(upstream).value()), ElementsAre("203.0.113.5"));
  EXPECT_THAT(relayed(upstream).answer,
              ElementsAre("B.test. 60 IN CNAME c.cdn.test.", "a.test. 60 IN CNAME B.test.",
                          "c.cdn.test. 60 IN A 203.0.113.5"));
}

TEST(DnsAnswer, ACircularChainOrAnErrorCodeIsAFailure) {
  EXPECT_FALSE(digest({.question = "a.test. IN A",
                       .answer = {"a.test. 60 IN CNAME b.test.", "b.test. 60 IN CNAME a.test."}}));
  EXPECT_THAT(digest({.question = "a.test. IN A", .rcode = 2}).error().message,
              HasSubstr("SERVFAIL"));
}

TEST(DnsAnswer, LivesForItsSmallestTtl) {
  const auto life = [](const Lines& answer, const Lines& authority = {}, int rcode = 0) {
    return digest({"a.test. IN A", answer, authority, {}, rcode}).value().ttl_secs;
  };
  EXPECT_EQ(life({"a.test. 20 IN CNAME b.test.", "b.test. 50 IN A 203.0.113.5"}), 20);
  EXPECT_EQ(life({"a.test. 86400 IN A 203.0.113.5"}), 300);
  EXPECT_EQ(life({"a.test. 2147483648 IN A 203.0.113.5"}), 0);
  EXPECT_EQ(life({}, {kZoneSoa}), 30);
  EXPECT_EQ(life({}, {"test. 5 IN SOA ns.test. admin.test. 1 2 3 4 30"}, 3), 5);
  EXPECT_EQ(life({}, {}, 3), 0);
  EXPECT_EQ(life({"a.test. 20 IN CNAME b.test."}), 0);
}

TEST(DnsAnswer, AbsenceReachesTheClientWithItsSoa) {
  const DnsText reply = relayed({.question = "a.test. IN A", .authority = {kZoneSoa}, .rcode = 3});
  EXPECT_EQ(reply.rcode, 3);
  EXPECT_THAT(reply.authority, ElementsAre("test. 60 IN SOA ns.test. admin.test. 1 2 3 4 30"));
}

TEST(DnsAnswer, KeepsTheCaseOfEachClientsQuestion) {
  const DnsAnswer answer =
      digest({.question = "a.test. IN A", .answer = {"a.test. 9 IN A 203.0.113.5"}}).value();
  const DnsText reply = reply_from(answer, "A.tEsT. IN A", {});
  EXPECT_EQ(reply.question, "A.tEsT. IN A");
  EXPECT_THAT(reply.answer, ElementsAre("A.tEsT. 60 IN A 203.0.113.5"));
}

TEST(DnsAnswer, LeavesRestrictedAddressesOutOfEverySection) {
  const DnsText upstream{.question = "a.test. IN A",
                         .answer = {"a.test. 60 IN A 169.254.169.254", "a.test. 60 IN A 10.0.0.1",
                                    "a.test. 60 IN A 203.0.113.5"},
                         .authority = {"x.zone. 60 IN A 127.0.0.1", "test. 60 IN NS x.zone."},
                         .additional = {"y.zone. 60 IN A 10.0.0.2", "y.zone. 60 IN A 203.0.113.6"}};
  const DnsText reply = relayed(upstream);
  EXPECT_THAT(reply.answer, ElementsAre("a.test. 60 IN A 203.0.113.5"));
  EXPECT_THAT(reply.authority, ElementsAre("test. 60 IN NS x.zone."));
  EXPECT_THAT(reply.additional, ElementsAre("y.zone. 60 IN A 203.0.113.6"));
  EXPECT_THAT(relayed(upstream, {.allow_private = true}).answer,
              ElementsAre("a.test. 60 IN A 10.0.0.1", "a.test. 60 IN A 203.0.113.5"));
}

TEST(DnsAnswer, ShowsNoIpv6AddressHintOrEchKey) {
  const Lines withheld{"a.test. 60 IN AAAA 2001:db8::1", signature_of("a.test.", "AAAA"),
                       "a.test. 60 IN HTTPS 1 . ipv4hint=203.0.113.5 ech=AAAA",
                       "a.test. 60 IN SVCB 1 . ipv6hint=2001:db8::1"};
  DnsText upstream{"a.test. IN TYPE255", withheld, withheld, withheld};
  upstream.answer.emplace_back("a.test. 60 IN TXT \"kept\"");
  const DnsText reply = relayed(upstream, {.udp_size = 4096, .dnssec_ok = true});
  EXPECT_THAT(reply.answer, ElementsAre("a.test. 60 IN TXT \"kept\""));
  EXPECT_THAT(reply.authority, IsEmpty());
  EXPECT_THAT(reply.additional, IsEmpty());

  // The proxy still gets them.
  EXPECT_THAT(address_texts(digest({"a.test. IN AAAA", withheld}).value()),
              ElementsAre("2001:db8::1"));
}

TEST(DnsAnswer, GivesDnssecRecordsOnlyToThoseWhoAsk) {
  const std::string address = "a.test. 60 IN A 203.0.113.5";
  const std::string signature = signature_of("a.test.", "A");
  const DnsText upstream{"a.test. IN A", {address, signature}};
  EXPECT_THAT(relayed(upstream).answer, ElementsAre(address));
  EXPECT_THAT(relayed(upstream, {.udp_size = 1232, .dnssec_ok = true}).answer,
              ElementsAre(address, signature));
  EXPECT_THAT(relayed({"a.test. IN RRSIG", {signature}}).answer, ElementsAre(signature));
}

TEST(DnsAnswer, TruncatesToTheClientsSize) {
  DnsText upstream{"a.test. IN A", {"a.test. 60 IN CNAME pool.cdn.example."}};
  for (int i = 1; i <= 100; ++i) {
    upstream.answer.push_back(fmt::format("pool.cdn.example. 60 IN A 203.0.113.{}", i));
  }
  const DnsText plain = relayed(upstream);
  EXPECT_TRUE(plain.truncated);
  EXPECT_EQ(plain.answer.size(), 1 + (512 - 24 - 30) / 16);
  EXPECT_TRUE(relayed(upstream, {.udp_size = 1232}).truncated);
  for (const Asker& asker : {Asker{.udp_size = 4096}, Asker{.protocol = Protocol::Tcp}}) {
    const DnsText whole = relayed(upstream, asker);
    EXPECT_FALSE(whole.truncated);
    EXPECT_EQ(whole.answer, upstream.answer);
  }
}

TEST(DnsAnswer, OneThatWouldOutgrowAMessageIsAFailure) {
  const std::string owner = std::string(60, 'x') + "." + std::string(60, 'y') + ".zone.";
  EXPECT_THAT(digest({.question = "a.test. IN A",
                      .additional = Lines(1000, owner + " 60 IN A 203.0.113.5")})
                  .error()
                  .message,
              HasSubstr("too large"));
}

TEST(DnsAnswer, TheFiltersOwnRepliesAreWellFormed) {
  const std::string message = testing::encode_query("A.test. IN A", 1232);
  const DnsQuery query = parse_dns_query(message).value();
  std::vector<char> out(512);

  const std::string_view denial = write_denial(query, "why", out);
  EXPECT_THAT(testing::decode_dns(denial).authority,
              ElementsAre("outcall.invalid. 60 IN SOA ns.outcall.invalid. "
                          "hostmaster.outcall.invalid. 1 3600 600 86400 60"));
  EXPECT_EQ(read_u16(denial, 2), 0x8583);
  EXPECT_TRUE(denial.ends_with(std::string_view("\0\x0f\0\5\0\x0fwhy", 9)));

  EXPECT_EQ(read_u16(write_empty_reply(query, Rcode::Refused, out), 2), 0x8105);
  EXPECT_EQ(testing::decode_dns(write_empty_reply(query, Rcode::BadVersion, out)).rcode, 16);
  EXPECT_THAT(testing::decode_dns(write_address_reply(query, {0xc0000008}, 5, out)).answer,
              ElementsAre("A.test. 5 IN A 192.0.0.8"));
}

Lines arbitrary_records() {
  const auto name = [] {
    return *rc::gen::element<std::string>("a.test.", "b.a.test.", "x.zone.", "y.x.zone.", "zone.");
  };
  Lines lines(*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, 6)));
  for (std::string& line : lines) {
    const std::string owner = name();
    line = *rc::gen::element(owner + " 60 IN A 10.0.0.1", owner + " 60 IN A 203.0.113.5",
                             owner + " 60 IN MX 5 " + name(), owner + " 60 IN NS " + name(),
                             owner + " 60 IN SRV 1 2 3 " + name(), signature_of(owner, "MX"));
  }
  return lines;
}

TEST(DnsAnswer, LeavingRecordsOutDamagesNoOtherName) {
  testing::check_property([] {
    const DnsText upstream{"a.test. IN MX", {}, arbitrary_records(), arbitrary_records()};
    const bool everything = *rc::gen::arbitrary<bool>();
    const DnsText reply = relayed(upstream, {everything, 4096, everything});
    const auto shown = [&](Lines lines) {
      std::erase_if(lines, [&](const std::string& line) {
        return !everything && (line.ends_with("10.0.0.1") || line.ends_with("AAAA"));
      });
      return lines;
    };
    const auto same = [](const Lines& a, const Lines& b) {
      return std::is_permutation(a.begin(), a.end(), b.begin(), b.end());
    };
    RC_ASSERT(same(reply.authority, shown(upstream.authority)));
    RC_ASSERT(same(reply.additional, shown(upstream.additional)));
  });
}

TEST(DnsAnswer, ADamagedResponseIsRefusedOrRelayedWithinBounds) {
  const std::string sound = testing::encode_dns(
      {"a.test. IN A",
       {"a.test. 60 IN CNAME b.zone.", "b.zone. 60 IN A 10.0.0.1", signature_of("b.zone.", "A")},
       {kZoneSoa},
       {"b.zone. 60 IN AAAA 2001:db8::1", "b.zone. 60 IN TXT \"text\""}});
  const std::string asked = testing::encode_query("a.test. IN A");
  const DnsQuery query = parse_dns_query(asked).value();
  testing::check_property(
      [&] {
        std::string message = sound;
        for (int changes = *rc::gen::inRange(1, 4); changes > 0; --changes) {
          message[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, message.size()))] =
              *rc::gen::arbitrary<char>();
        }
        const auto answer = parse_dns_answer(message, query.question);
        if (!answer) return;
        std::vector<char> out(512);
        const LocalAddresses local;
        const DnsText reply = testing::decode_dns(write_answer(query, *answer, {local}, out));
        for (const Lines& section : {reply.answer, reply.authority, reply.additional}) {
          for (const std::string& line : section) {
            RC_ASSERT(!line.contains(" IN A 10."));
            RC_ASSERT(!line.contains(" IN AAAA "));
          }
        }
      },
      3000);
}

}  // namespace
}  // namespace outcall::wire
