// The input is a rule file. It is asked about a few fixed targets and those of its own `tests`.

#include <array>

#include "fuzz.hpp"
#include "policy/explain.hpp"
#include "policy/request.hpp"

namespace outcall::fuzz {
namespace {

constexpr std::size_t kMaxTestsRun = 4;

void tell(std::string& told, const policy::Verdict& verdict) {
  told.append(policy::action_name(verdict.decision)).append(" ");
  if (verdict.rule != nullptr) told += verdict.rule->id;
  told += "; ";
  require(!verdict.allowed() || verdict.rule != nullptr, "only a rule allows");
  for (const std::string& error : verdict.errors) require_printable(error);
}

// Everything that any layer would be told.
std::string every_verdict(const policy::Policy& rules, const policy::Target& to) {
  std::string told;
  if (to.host.is_name()) {
    const auto lookup = policy::judge_lookup(rules, to.host.text(), "A");
    tell(told, lookup.verdict);
    for (const policy::DirectAccess& access : lookup.direct) {
      told += fmt::format("direct {}; ", access.port.value());
      require(policy::judge_direct(rules, to.host, Protocol::Tcp, *access.port).allowed(),
              "a lookup opens only ports that the rules allow");
    }
    for (const std::uint16_t port : lookup.captured) told += fmt::format("captured {}; ", port);
    tell(told, policy::judge_lookup(rules, to.host.text(), "TXT").verdict);
  }
  const auto tunnel = policy::judge_tunnel(rules, to.host, to.port);
  tell(told, tunnel.verdict);
  told += fmt::format("{} {} {}; ", tunnel.depends_on_inside, tunnel.direct, tunnel.port_named);
  tell(told, policy::judge_direct(rules, to.host, Protocol::Tcp, to.port));

  const std::array headers{policy::Header{"X-Env", "staging"}};
  policy::HttpRequest request{to.host, to.port, "http", "GET", to.path, to.query, headers, 2, "{}"};
  if (to.path.empty()) request.path = "/";
  const policy::Verdict whole = policy::judge_http(rules, request).verdict;
  tell(told, whole);
  request.body.reset();
  request.body_size.reset();
  const auto early = policy::judge_http(rules, request);
  require(early.needs_body || early.verdict.decision == whole.decision,
          "a verdict given before the body holds after it");

  tell(told, policy::judge_permission(rules, {.destination = HostPort{to.host, to.port}}).verdict);
  return told;
}

void check_direct_addresses(const policy::Policy& rules) {
  const auto opened = policy::direct_addresses(rules);
  if (opened.empty()) return;
  for (const policy::AddressAccess& access : {opened.front(), opened.back()}) {
    for (const Ipv4 address : {access.network.base, access.network.last()}) {
      require(policy::judge_direct(rules, Host(address), Protocol::Tcp, access.port).allowed(),
              "an address is opened only if the rules allow it");
    }
  }
}

}  // namespace

void fuzz_rules(std::string_view text) {
  const std::array files{policy::SourceFile{"r.yaml", std::string(text)}};
  const auto indexed = policy::RuleSet::load(files, {});
  require(indexed || !policy::check_request(files[0], true), "a request is checked as at load");
  if (!indexed) {
    require(indexed.error().message.contains("r.yaml"), "an error names its file");
    for (const auto line : split(indexed.error().message, '\n')) require_printable(line);
    return;
  }
  for (const std::string& warning : (*indexed)->warnings()) require_printable(warning);
  const auto scanned = policy::RuleSet::load(files, {.indexed = false});
  require(scanned.has_value(), "a file loads without its index");
  const policy::Policy by_index{.agent = "scout", .operator_rules = *indexed};
  const policy::Policy by_scan{.agent = "scout", .operator_rules = *scanned};

  static const std::vector fixed{policy::Target::parse("http://a.example.org/pub/a?q=1").value(),
                                 policy::Target::parse("example.org:443").value(),
                                 policy::Target::parse("203.0.113.7:22").value()};
  std::vector targets = fixed;
  const std::span tests((*indexed)->tests());
  for (const policy::RuleTest& test : tests.first(std::min(tests.size(), kMaxTestsRun))) {
    policy::run_test(*indexed, test);
    if (test.target.port != 0) targets.push_back(test.target);
  }
  for (const policy::Target& target : targets) {
    require_same(every_verdict(by_index, target), every_verdict(by_scan, target),
                 "the index gives what a plain scan gives");
  }
  policy::explain(by_index, targets[choices_for(text) % targets.size()], "GET");
  check_direct_addresses(by_index);
}

}  // namespace outcall::fuzz
