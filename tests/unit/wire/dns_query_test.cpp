#include "wire/dns_query.hpp"

#include <gtest/gtest.h>

#include "dns_text.hpp"
#include "property.hpp"
#include "wire/dns_reply.hpp"

namespace outcall::wire {
namespace {

using namespace std::string_literals;
using testing::decode_dns;
using testing::encode_query;

std::string query_for_labels(const std::vector<std::string>& labels) {
  std::string message = "\0\7\1\0\0\1\0\0\0\0\0\0"s;
  for (const std::string& label : labels) message += static_cast<char>(label.size()) + label;
  return message + "\0\0\1\0\1"s;
}

std::string text_of_labels(const std::vector<std::string>& labels) {
  return parse_dns_query(query_for_labels(labels)).value().question.text();
}

TEST(DnsQuery, ReadsTheQuestionAndEdns) {
  const std::string message = encode_query("API.Site.Test. IN TXT", 1400, true);
  const DnsQuery query = parse_dns_query(message).value();
  EXPECT_FALSE(query.malformed);
  EXPECT_TRUE(query.is_lookup());
  EXPECT_EQ(query.question.text(), "api.site.test");
  EXPECT_EQ(dns_type_name(query.question.type()), "TXT");
  EXPECT_TRUE(query.edns.value().dnssec_ok);
  EXPECT_EQ(query.reply_limit(Protocol::Udp), 1400);
  EXPECT_EQ(query.reply_limit(Protocol::Tcp), 65535);
}

TEST(DnsQuery, KeepsTheDatagramLimitInRange) {
  const auto limit = [](std::uint16_t size) {
    return parse_dns_query(encode_query("a.test. IN A", size)).value().reply_limit(Protocol::Udp);
  };
  EXPECT_EQ(limit(0), 512);
  EXPECT_EQ(limit(1), 512);
  EXPECT_EQ(limit(65535), 4096);
}

TEST(DnsQuery, NamesTypesAsRulesDo) {
  EXPECT_EQ(dns_type_name(DnsType::Https), "HTTPS");
  EXPECT_EQ(dns_type_name(DnsType::Svcb), "SVCB");
  EXPECT_EQ(dns_type_name(DnsType::Any), "ANY");
  EXPECT_EQ(dns_type_name(static_cast<DnsType>(65280)), "TYPE65280");
  EXPECT_EQ(dns_type_name(static_cast<DnsType>(0)), "TYPE0");
}

TEST(DnsQuery, AnyCutMessageAndAnyResponseIsUnparsable) {
  const std::string message = encode_query("a.test. IN A", 1232);
  for (std::size_t size = 0; size < message.size(); ++size) {
    EXPECT_FALSE(parse_dns_query(message.substr(0, size))) << size;
  }
  EXPECT_FALSE(parse_dns_query(testing::encode_dns({.question = "a.test. IN A"})));
}

TEST(DnsQuery, AQuestionThatPointsAtItselfOrTheHeaderIsUnparsable) {
  for (const auto& name : {"\xc0\x0c"s, "\1a\xc0\x0c"s, "\xc0\4"s, "\x41z\0"s}) {
    EXPECT_FALSE(parse_dns_query("\0\7\1\0\0\1\0\0\0\0\0\0"s + name + "\0\1\0\1"s));
  }
}

TEST(DnsQuery, ANameMayHave253Characters) {
  const std::string full(63, 'a');
  EXPECT_EQ(text_of_labels({full, full, full, std::string(61, 'a')}).size(), 253);
  const std::string over = query_for_labels({full, full, full, std::string(62, 'a')});
  EXPECT_TRUE(parse_dns_query(over).value().malformed);
}

TEST(DnsQuery, NeedsOneQuestionAndAtMostOneOpt) {
  EXPECT_TRUE(parse_dns_query(std::string(12, '\0')).value().malformed);

  std::string two_questions = encode_query("a.test. IN A") + "\xc0\x0c\0\1\0\1"s;
  two_questions[5] = 2;
  EXPECT_TRUE(parse_dns_query(two_questions).value().malformed);

  std::string two_opts = encode_query("a.test. IN A", 1232);
  two_opts += two_opts.substr(two_opts.size() - kDnsOptSize);
  two_opts[11] = 2;
  EXPECT_TRUE(parse_dns_query(two_opts).value().malformed);
}

TEST(DnsQuery, TransfersAndOtherClassesAndOpcodesAreNotLookups) {
  for (const char* question : {"a.test. CH TXT", "a.test. IN TYPE252", "a.test. IN TYPE251"}) {
    EXPECT_FALSE(parse_dns_query(encode_query(question)).value().is_lookup()) << question;
  }
  std::string update = encode_query("a.test. IN SOA");
  update[2] = 5 << 3;
  EXPECT_FALSE(parse_dns_query(update).value().is_lookup());
}

TEST(DnsQuery, ALabelNeverReadsAsMoreThanOne) {
  EXPECT_EQ(text_of_labels({"x.site", "test"}), "x\\046site.test");
  EXPECT_EQ(text_of_labels({"a\0b\n"s, "*", "\\\xff"}), "a\\000b\\010.\\042.\\092\\255");
  EXPECT_EQ(text_of_labels({}), ".");
  EXPECT_FALSE(parse_dns_query(query_for_labels({"a\5local"})).value().question.is_multicast());
  EXPECT_TRUE(parse_dns_query(query_for_labels({"a", "LOCAL"})).value().question.is_multicast());
}

TEST(DnsQuery, TheTextOfANameLeadsBackToItsLabels) {
  testing::check_property([] {
    const auto byte =
        rc::gen::oneOf(rc::gen::element('.', '\\', 'A', '0', '4', '6'), rc::gen::arbitrary<char>());
    std::vector<std::string> labels(*rc::gen::inRange<std::size_t>(1, 6));
    for (std::string& label : labels) {
      label = *rc::gen::container<std::string>(*rc::gen::inRange<std::size_t>(1, 9), byte);
    }
    const DnsQuestion question = parse_dns_query(query_for_labels(labels)).value().question;
    RC_ASSERT(split(question.text(), '.').size() == labels.size());
    RC_ASSERT(!printable(question.text()).contains('\n'));
    const std::string again = encode_query(question.text() + ". IN A");
    RC_ASSERT(std::string(parse_dns_query(again).value().question.key()) ==
              std::string(question.key()));
  });
}

TEST(DnsQuery, AHostMakesTheSameQuestionAsAClient) {
  const DnsQuestion question(Host::parse("Api.Site.Test").value(), DnsType::Aaaa);
  const std::string message = encode_query("API.site.test. IN AAAA");
  EXPECT_EQ(question.key(), parse_dns_query(message).value().question.key());
}

TEST(DnsQuery, AnUpstreamIsToldOnlyTheNameAndType) {
  std::string message = encode_query("MiXeD.test. IN MX", 4000) + "smuggled";
  message[3] = 0x70;
  const DnsQuestion question = parse_dns_query(message).value().question;
  EXPECT_EQ(write_dns_query(question, 7, true), encode_query("mixed.test. IN MX", 1232, true));
  EXPECT_EQ(write_dns_query(question, 7, false), encode_query("mixed.test. IN MX"));
}

TEST(DnsQuery, WhateverParsesGetsAWellFormedDenial) {
  testing::check_property(
      [] {
        std::string message = encode_query("www.site.test. IN A", 1232);
        for (int changes = *rc::gen::inRange(1, 4); changes > 0; --changes) {
          message[*rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, message.size()))] =
              *rc::gen::arbitrary<char>();
        }
        const auto query = parse_dns_query(message);
        if (!query) return;
        std::vector<char> out(512);
        const auto reply = decode_dns(write_denial(*query, std::string(600, 'x'), out));
        RC_ASSERT(reply.id == query->id);
        RC_ASSERT(reply.rcode == 3);
      },
      2000);
}

}  // namespace
}  // namespace outcall::wire
