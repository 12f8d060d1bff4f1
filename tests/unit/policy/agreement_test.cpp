// Random rule sets and requests, on which different ways to an answer must agree.

#include <fmt/ranges.h>

#include "policy/compiled.hpp"
#include "policy/explain.hpp"
#include "policy/rules.hpp"
#include "policy/scan.hpp"
#include "property.hpp"

namespace outcall::policy {
namespace {

using Choices = std::vector<std::string>;

const Choices kNames{"a.org", "x.a.org", "y.x.a.org", "ba.org", "b.net"};
const Choices kAddresses{"203.0.113.1", "203.0.113.2", "203.0.113.9"};
const std::vector<std::uint16_t> kSomePorts{22, 80, 443, 8080};

int below(int limit) {
  return *rc::gen::resize(100, rc::gen::inRange(0, limit));
}

template <class T = std::string>
T pick(const std::vector<T>& choices) {
  return choices[static_cast<std::size_t>(below(static_cast<int>(choices.size())))];
}

std::string any_host() {
  return pick(below(4) == 0 ? kAddresses : kNames);
}

// `tunnels`: it may compare the method with "CONNECT", or read the scheme.
std::string any_term(bool tunnels) {
  const std::string field = pick({"http.host", "network.hostname", "dns.query", "network.ip"});
  switch (below(tunnels ? 10 : 9)) {
    case 0:
    case 1:
      return fmt::format("{} {} '{}'", field, pick({"==", "==", "!="}), any_host());
    case 2:
      return fmt::format("{} in ['{}', '{}']", field, any_host(), pick({"b.net", "A.org", ""}));
    case 3:
      return fmt::format("{}.endsWith('{}')", field,
                         pick({".a.org", "a.org", ".org", "org", ".1"}));
    case 4:
      return pick({"agent.name == 'scout'", "'other' == agent.name", "agent.name in []"});
    case 5:
      return pick({"http.headers['x'] == '1'", "1 / (network.port - 443) == 0",
                   "cidr('203.0.113.0/30').containsIP(network.ip)", "int(http.query) > 0"});
    case 6:
      return pick({"network.port == 22", "network.port > 80", "dns.record_type == 'TXT'"});
    case 7:
      return pick({"http.method == 'GET'", "http.path.startsWith('/a')", "'x' in http.headers",
                   "http.body.contains('k')", "http.body_size > 1"});
    case 8:
      return pick({"true", "false"});
    default:
      return pick(
          {"http.method == 'CONNECT'", "http.method != 'CONNECT'", "http.scheme == 'http'"});
  }
}

std::string any_condition(int depth, bool tunnels) {
  if (depth == 0 || below(3) == 0) return any_term(tunnels);
  const std::string left = any_condition(depth - 1, tunnels);
  if (below(8) == 0) return "!(" + left + ")";
  const std::string right = any_condition(depth - 1, tunnels);
  return fmt::format("({} {} {})", left, pick({"&&", "||"}), right);
}

std::string any_short_form() {
  std::string keys;
  if (below(3) > 0) {
    keys += fmt::format(", hosts: [{}{}]", any_host(),
                        pick({"", "", ", '*.a.org'", ", '*.org'", ", 203.0.113.0/29"}));
  }
  if (below(4) == 0) keys += pick({", agents: [scout]", ", agents: [other, third]"});
  if (below(3) == 0) keys += pick({", ports: [22]", ", ports: [443, 8080]", ", ports: [22, 80]"});
  if (below(6) == 0) keys += pick({", methods: [GET]", ", methods: [PUT, POST]"});
  if (below(6) == 0) keys += pick({", paths: ['/a/**']", ", paths: [/b, '/*/c']"});
  return keys;
}

std::string any_rule_file(bool tunnels) {
  Choices rules;
  for (int i = below(8); i >= 0; --i) {
    const std::string action = pick({"allow", "allow", "allow", "block", "block", "ask"});
    std::string keys = below(3) > 0 ? any_short_form() : "";
    if (keys.empty() || below(4) == 0) keys += ", condition: \"" + any_condition(3, tunnels) + "\"";
    if (action != "block" && below(4) == 0) {
      keys += pick({", egress: {mode: direct_ip}", ", egress: {mode: proxy}",
                    ", egress: {allow_private_ips: true}"});
    }
    rules.push_back(fmt::format("id: r{}, action: {}, priority: {}{}", i, action, below(3), keys));
  }
  RC_LOG() << file_of(rules);
  return file_of(rules);
}

struct AnyRequest {
  HttpRequest http() const {
    return {host, port,  "https", method,
            path, query, headers, static_cast<std::int64_t>(body.size()),
            body};
  }

  Host host = host_of(any_host());
  std::uint16_t port = pick(kSomePorts);
  std::string method = pick({"GET", "PUT"});
  std::string path = pick({"/", "/a/c", "/b", "/a/../b"});
  std::string query = pick({"", "1"});
  std::string body = pick({"", "kk"});
  std::vector<Header> headers = pick<std::vector<Header>>({{}, {{"X", "1"}}, {{"x", "2"}}});
};

// Everything that any layer would be told.
std::string every_answer(const Policy& policy, const AnyRequest& request) {
  std::string out;
  const auto add = [&](const Verdict& verdict) {
    out += fmt::format("{} [{}]\n", said(verdict), fmt::join(verdict.errors, ";"));
  };
  const std::string& name = request.host.text();
  for (const char* type : {"A", "TXT"}) add(judge_lookup(policy, name, type).verdict);
  const TunnelVerdict tunnel = judge_tunnel(policy, request.host, request.port);
  add(tunnel.verdict);
  add(judge_http(policy, request.http()).verdict);
  add(judge_direct(policy, request.host, Protocol::Tcp, request.port));
  add(judge_permission(policy, {.destination = HostPort{request.host, request.port}}).verdict);
  return fmt::format("{}{} {} {} {}", out, routes_of(policy, name), tunnel.depends_on_inside,
                     tunnel.direct, tunnel.port_named);
}

TEST(Agreement, TheIndexGivesWhatAPlainScanGives) {
  testing::check_property([] {
    const std::string first = any_rule_file(true);
    const std::string second = any_rule_file(true);
    const bool only = below(5) == 0;
    const auto policy = [&](bool indexed) {
      return Policy{"scout", "", must_load(first, {Tier::Operator, true, indexed}),
                    must_load(second, {Tier::Project, true, indexed}), only};
    };
    const Policy indexed = policy(true);
    const Policy scanned = policy(false);
    for (int i = 0; i < 8; ++i) {
      const AnyRequest request;
      RC_ASSERT(every_answer(indexed, request) == every_answer(scanned, request));
    }
  });
}

TEST(Agreement, AnAnswerWithUnknownsHoldsForEveryRealRequest) {
  testing::check_property([] {
    const Policy policy{.agent = "scout", .operator_rules = must_load(any_rule_file(false))};
    for (int i = 0; i < 12; ++i) {
      const AnyRequest request;
      const Verdict real = judge_http(policy, request.http()).verdict;
      const TunnelVerdict tunnel = judge_tunnel(policy, request.host, request.port);
      if (is_guarded_port(request.port) && !tunnel.port_named) {
        // The proxy refuses it, whatever the rules say of the requests inside.
        RC_ASSERT(!tunnel.depends_on_inside);
        RC_ASSERT(!tunnel.direct);
      } else if (!tunnel.depends_on_inside) {
        RC_ASSERT(tunnel.verdict.decision == real.decision);
      }
      if (judge_direct(policy, request.host, Protocol::Tcp, request.port).allowed()) {
        RC_ASSERT(tunnel.verdict.allowed());
      }

      HttpRequest unread = request.http();
      unread.body.reset();
      unread.body_size.reset();
      const HttpVerdict early = judge_http(policy, unread);
      if (!early.needs_body) RC_ASSERT(said(early.verdict) == said(real));

      // Only a rule that matches the query itself keeps an allowed host from resolving.
      const std::string& name = request.host.text();
      if (real.allowed() && request.host.is_name() &&
          settle(policy, Context::of_lookup(policy, name, "A")).decider == nullptr) {
        RC_ASSERT(judge_lookup(policy, name, "A").verdict.allowed());
      }
    }
  });
}

TEST(Agreement, WhatIsGrantedIsWhatEachPacketWouldBeAllowed) {
  testing::check_property([] {
    const Policy policy{.agent = "scout", .operator_rules = must_load(any_rule_file(true))};
    for (const AddressAccess& access : direct_addresses(policy)) {
      for (Ipv4 at = access.network.base; at <= access.network.last(); ++at.value) {
        RC_ASSERT(ask_packet(policy, at.text(), access.port).starts_with("allow"));
      }
    }
    for (const std::string& name : kNames) {
      const LookupVerdict lookup = judge_lookup(policy, name, "A");
      for (const DirectAccess& access : lookup.direct) {
        RC_ASSERT(ask_packet(policy, name, *access.port) == said(access.verdict));
        RC_ASSERT(std::count(lookup.captured.begin(), lookup.captured.end(), *access.port) == 0);
      }
    }
  });
}

TEST(Agreement, AShortFormMeansWhatItsCelSays) {
  testing::check_property([] {
    const std::string keys = any_short_form();
    RC_PRE(!keys.empty());
    const Policy policy = policy_with({"id: r, action: " + pick({"allow", "block"}) + keys});
    const Matcher& matcher = policy.operator_rules->compiled().matchers.front();
    for (int i = 0; i < 6; ++i) {
      const AnyRequest request;
      const HttpRequest http = request.http();
      cel::Arena arena;
      Context traffic(policy);
      traffic.set_destination(request.host, request.port);
      traffic.set_request(http, arena);
      const std::string name = pick(kNames);
      for (const Context& context :
           {traffic, Context::of_lookup(policy, name, "A"), Context(policy)}) {
        RC_ASSERT(test_expression(matcher.rule->condition, context).value() ==
                  (matcher.test(context) == cel::Truth::True));
      }
    }
  });
}

TEST(Agreement, ARuleCalledShadowedNeverDecides) {
  testing::check_property([] {
    const Policy policy{.agent = "scout", .operator_rules = must_load(any_rule_file(true))};
    for (const std::string& warning : policy.operator_rules->warnings()) {
      if (!warning.contains("never applies")) continue;
      const std::string id = warning.substr(warning.find('"') + 1, 2);
      for (int i = 0; i < 20; ++i) {
        const AnyRequest request;
        RC_ASSERT(!said(judge_http(policy, request.http()).verdict).ends_with(id));
        RC_ASSERT(ask_packet(policy, request.host.text(), request.port) != "allow " + id);
      }
    }
  });
}

int candidates_for(const Policy& policy, std::string_view name) {
  const Host host = host_of(name);
  Context context(policy);
  context.set_destination(host, 443);
  Candidates found = policy.operator_rules->compiled().candidates(context);
  int count = 0;
  while (found.next()) ++count;
  return count;
}

TEST(Index, LeavesOutTheRulesForOtherHostsAndAgents) {
  for (const char* shape :
       {"hosts: [h{0}.org]", "hosts: ['*.h{0}.org'], agents: [scout]", "hosts: [10.0.{0}.0/24]",
        "hosts: [h7.org], agents: [a{0}]", "condition: \"dns.query in ['h{0}.org', 'x{0}.org']\"",
        "condition: true && (http.host == 'h{0}.org' || http.host.endsWith('.h{0}.org'))",
        "condition: agent.name == 'a{0}' || network.hostname == 'h{0}.org'"}) {
    Choices rules;
    for (int i = 0; i < 50; ++i) {
      rules.push_back(fmt::format("id: r{}, action: allow, ", i) +
                      fmt::format(fmt::runtime(shape), i));
    }
    const Policy policy = policy_with(rules);
    for (const char* host : {"h7.org", "x.h7.org", "10.0.7.1"}) {
      EXPECT_LE(candidates_for(policy, host), 1) << shape;
    }
  }
}

TEST(Index, KeepsTheOrderUnderManyNestedSuffixes) {
  Choices rules;
  std::string name = "org";
  for (int i = 0; i < 40; ++i, name.insert(0, "a.")) {
    rules.push_back(fmt::format("id: r{}, action: allow, hosts: ['*.{}']", i, name));
  }
  EXPECT_EQ(ask_tunnel(policy_with(rules), name), "allow r0");
}

}  // namespace
}  // namespace outcall::policy
