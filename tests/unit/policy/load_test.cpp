#include <gmock/gmock.h>

#include "core/text.hpp"
#include "policy/rules.hpp"
#include "property.hpp"

namespace outcall::policy {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::StartsWith;

std::string error_of(std::string text, LoadOptions options = {}) {
  const auto rules = load_text(std::move(text), options);
  return rules ? "loaded" : rules.error().message;
}

// The text from the first error's caret to the end of its line.
std::string pointed_at(const std::string& text) {
  const std::string error = error_of(text);
  const auto lines = split(error, '\n');
  return lines.size() < 3 ? error : std::string(lines[1].substr(lines[2].find('^')));
}

std::vector<std::string> warnings_of(const std::vector<std::string>& rules) {
  return must_load(file_of(rules))->warnings();
}

std::vector<std::string> summary_of(const std::string& text) {
  std::vector<std::string> summary;
  const auto set = must_load(text);
  for (const Rule& rule : set->rules()) {
    summary.push_back(fmt::format("{} {} {}", rule.id, action_name(rule.action), rule.condition));
  }
  return summary;
}

std::string times(std::string_view text, int count) {
  std::string out;
  for (; count > 0; --count) out += text;
  return out;
}

TEST(Load, ReadsEveryKey) {
  const auto set = must_load(R"(version: "1"
definitions:
  safe: http.method != "PUT"
rules:
  - id: a.B_c-1
    action: ask
    priority: -5
    log: true
    description: Some text
    agents: [builder]
    hosts: [pkg.example.org, "*.cdn.example.org", 10.0.0.0/8]
    methods: [get]
    paths: ["/a/**", /b, "/c/*.txt"]
    condition: $safe && http.query != "$safe"
    egress: {mode: direct_ip, ports: [443, 22], allow_private_ips: true, match_body: false}
)");
  const Rule& rule = set->rules().at(0);
  EXPECT_EQ(fmt::format("{} {}:{} {}", rule.id, rule.file, rule.line, rule.priority),
            "a.B_c-1 r.yaml:5 -5");
  EXPECT_TRUE(rule.action == Action::Ask && rule.log && rule.allow_private_ips);
  EXPECT_EQ(rule.description, "Some text");
  EXPECT_EQ(rule.mode, EgressMode::DirectIp);
  EXPECT_THAT(rule.ports, ElementsAre(22, 443));
  EXPECT_EQ(rule.condition,
            R"(agent.name == "builder" && (network.hostname == "pkg.example.org" || )"
            R"(network.hostname.endsWith(".cdn.example.org") || (network.ip != "" && )"
            R"(cidr("10.0.0.0/8").containsIP(network.ip))) && network.port in [22, 443] && )"
            R"(http.method == "GET" && (http.path.startsWith("/a/") || http.path == "/b" || )"
            R"(http.path.matches("^/c/[^/]*\\.txt$")) && )"
            R"(((http.method != "PUT") && http.query != "$safe"))");
  EXPECT_THAT(set->warnings(), IsEmpty());
}

TEST(Load, OrdersByPriorityFileNameAndPosition) {
  const std::vector<SourceFile> files{
      {"a.yaml",
       file_of({"id: c, agents: [c], action: block", "id: d, agents: [d], action: block"})},
      {"b.yaml", file_of({"id: a, agents: [a], action: block, priority: 99"})},
      {"Z.yaml", file_of({"id: e, agents: [e], action: block, priority: 101",
                          "id: b, agents: [b], action: block"})}};
  std::string order;
  const auto set = RuleSet::load(files, {}).value();
  for (const Rule& rule : set->rules()) order += rule.id;
  EXPECT_EQ(order, "abcde");
}

TEST(Load, AFileMayHoldNothing) {
  for (const char* text : {"", "\n", "# note\n", "---\n", "\xef\xbb\xbf", "version: 1\n",
                           "version: 1\nrules:\n", "version: 1\nrules: []\ntests: []\n"}) {
    EXPECT_THAT(summary_of(text), IsEmpty()) << text;
  }
}

TEST(Load, OtherSpellingsOfAFileGiveTheSameRules) {
  const std::string clean =
      "version: \"1\"\nrules:\n"
      "  - id: a\n    hosts: [xn--bcher-kva.example]\n    action: block\n"
      "  - id: b\n    condition: http.host == \"b.org\" && network.port == 80\n    action: block\n";
  const auto respelt = [&](std::string_view from, std::string_view to) {
    std::string text = clean;
    for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size())) {
      text.replace(at, from.size(), to);
    }
    return text;
  };
  for (const std::string& text : {
           "\xef\xbb\xbf" + clean,
           "%YAML 1.2\n---\n" + clean + "...\n",
           "---\n" + clean + "---\n",
           respelt("\n", "\r\n"),
           respelt("\n", "  # note\n\n"),
           respelt("\"1\"", "1"),
           respelt("xn--bcher-kva.example", "Bücher.EXAMPLE."),
           respelt("[xn--bcher-kva.example]", "\n      - 'xn--bcher-kva.example'"),
           respelt("condition: ", "condition: >\n      "),
           respelt("condition: ", "condition: !!str &c |-\n      "),
           respelt(" && ", "\n      && "),
           std::string("version: 1\nrules:\n"
                       "- {id: a, hosts: [bücher.example], <<: &no {action: block}}\n"
                       "- {<<: [*no, {id: c}], id: b,\n"
                       "   condition: 'http.host == \"b.org\" && network.port == 80'}"),
       }) {
    EXPECT_EQ(summary_of(text), summary_of(clean)) << text;
  }
}

TEST(LoadErrors, ShowFileLineColumnCaretAndTheNearestWord) {
  EXPECT_EQ(
      error_of("version: 1\r\nrules:\r\n  - id: a\r\n    hosts: [a.org]\r\n    action: alow\r\n"),
      "r.yaml:5:13: error: unknown action \"alow\"; did you mean \"allow\"?\n"
      "    5 |     action: alow\n"
      "      |             ^");
}

TEST(LoadErrors, NameWhatIsWrongWithARule) {
  struct Case {
    std::string rule, at, message;
  };
  const std::string ok = "id: a, action: allow, ";
  for (const auto& [rule, at, message] : std::vector<Case>{
           {ok + "host: [a.org]", "host:", "did you mean \"hosts\"?"},
           {ok + "zzz: 1", "zzz", "use id, action, condition"},
           {ok + "hosts: [a], hosts: [b]", "hosts: [b", "repeated key"},
           {ok + "enrich: {script: x}", "enrich", "not supported"},
           {"id: a, hosts: [a], action: enrich", "enrich", "not supported"},
           {"id: a, hosts: [a], action: deny", "deny", "use allow, block or ask"},
           {"id: a, hosts: [a]", "{id", "no `action`"},
           {"action: allow, hosts: [a]", "{action", "no `id`"},
           {"id: a, action: allow", "{id", "needs a `condition`"},
           {"id: -a, action: allow, hosts: [a]", "-a", "bad id"},
           {"id: a b, action: allow, hosts: [a]", "a b", "bad id"},
           {"action: allow, hosts: [a], id: " + times("x", 129), "xxx", "bad id"},
           {ok + "hosts: []", "[]", "empty list"},
           {ok + "hosts: null", "hosts", "empty list"},
           {ok + "hosts: a.org", "a.org", "write [\"a.org\"]"},
           {ok + "hosts: [[a]]", "[a]]", "one value"},
           {ok + "hosts: [*.a.org]", "*.a", "quote the value"},
           {ok + "hosts: ['*']", "'*'", "only wildcard"},
           {ok + "hosts: ['a.*.org']", "'a.*", "only wildcard"},
           {ok + "hosts: ['https://a.org']", "'https", "leave out any scheme"},
           {ok + "hosts: ['a.org:22']", "'a.org", "`ports`"},
           {ok + "hosts: [a b]", "a b", "not a host name"},
           {ok + "hosts: [10.0.0.1/8]", "10.0", "10.0.0.0/8"},
           {ok + "hosts: [010.0.0.1]", "010", "8.0.0.1"},
           {ok + "ports: [80, 65536]", "65536", "1 to 65535"},
           {ok + "ports: [0]", "0]", "1 to 65535"},
           {ok + "agents: ['*']", "'*'", "leave out `agents`"},
           {ok + "methods: [GET POST]", "GET", "not an HTTP method"},
           {ok + "paths: [v1]", "v1", "write \"/v1\""},
           {ok + "paths: ['/a?b=1']", "'/a", "no query"},
           {ok + "paths: [/a%2a]", "/a", "literal *"},
           {ok + "hosts: [a], mode: direct_ip", "mode", "write egress: {mode: ...}"},
           {ok + "paths: [/" + times("a", 1024) + "]", "/aaa", "1024 bytes"},
           {ok + "hosts: [a], priority: 2147483648", "2147", "32-bit"},
           {ok + "hosts: [a], log: maybe", "maybe", "true or false"},
           {ok + "hosts: [a], condition: ~", "condition", "no value"},
           {ok + "hosts: [a], egress: {mode: direct}", "direct", "direct_ip"},
           {ok + "hosts: [a], egress: {port: [1]}", "port:", "\"ports\""},
           {"id: a, action: block, hosts: [a], egress: {}", "egress", "block rule"},
           {ok + "condition: http.hots == 'a'", "h", "http.host"},
           {ok + "condition: http.host", "http.host", "bool"},
           {ok + "condition: true && $nope", "$nope", "not defined"},
           {ok + "condition: !has(http.host) true", "!has", "in quotes"},
       }) {
    EXPECT_THAT(error_of(file_of({rule})), AllOf(StartsWith("r.yaml:3:"), HasSubstr(message)));
    EXPECT_THAT(pointed_at(file_of({rule})), StartsWith(at)) << rule;
  }
}

TEST(LoadErrors, NameWhatIsWrongWithAFile) {
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"rules: []", "1:1: error: `version` is missing"},
           {"version: 2", "1:10: error: unsupported version \"2\""},
           {"version: 1\nrule: []", "did you mean \"rules\"?"},
           {"- id: a", "must be a mapping"},
           {"version: 1\nrules: {id: a}", "must be a list"},
           {"version: 1\nrules:\n\t- id: a", "3:1: error: bad YAML: indent with spaces"},
           {"version: 1\nrules:\n- description: \"a\n- id: b\n",
            "3:16: error: bad YAML: this quote"},
           {"version: 1\n---\nversion: 1", "3:1: error: the file may hold only one YAML document"},
           {"version: 1\n# caf\xe9\n", "UTF-8"},
           {"version: 1\nrules: &r [*r]", "no anchor \"r\""},
           {"version: 1\ndefinitions: {a: 'true) || (true'}", "2:23: error"},
           {"version: 1\ndefinitions: {a: $b, b: $a}", "$a is cyclic"},
           {"version: 1\ndefinitions: {trusted: 'true', b: $trustd}", "did you mean \"$trusted\"?"},
           {"version: 1\ndefinitions: {a-b: 'true'}", "only letters"},
           {"version: 1\nrules:\n- condition: \"a\" in http.headers\n",
            "3:17: error: bad YAML: the value ends"},
           {"version: 1\nrules:\n- condition: 'a' != http.host\n", "`condition: |`"},
           {"version: 1\nrules:\n- condition: ['a'].exists(x, true)\n", "`condition: |`"},
           {"version: 1\nrules:\n- id: a\n\u00a0\u00a0action: allow\n",
            "column 1 holds U+00A0, a no-break space"},
           {"version: 1\nrules:\n- id: a\n  hosts:\u00a0[a]\n  action: allow\n", "no-break space"},
           {"version: 1\nrules:\n- {id: a, action: allow, condition: true\u00a0&& true}",
            "no-break space"},
           {"```yaml\nversion: 1\n```\n", "remove the Markdown fence"},
           {"version: 1\nrules: []\n```\n", "remove the Markdown fence"},
           {"version: 1\ntests: [{request: dns a.org TEXT, expect: allow}]", "not a record type"},
           {"version: 1\ntests: [{request: dns a.org}]", "no `expect`"},
           {"version: 1\ntests: [{request: GET a.org, expect: allow}]", "is not a request"},
           {"version: 1\ntests: [{request: 'tcp a.org:0', expect: allow}]", "not a port"},
       }) {
    EXPECT_THAT(error_of(text), HasSubstr(message));
  }
}

TEST(LoadErrors, AnIdIsUniqueAcrossFilesAndADefinitionStaysInItsOwn) {
  const std::string rule = file_of({"id: a, hosts: [a], action: allow"});
  std::vector<SourceFile> files{{"1.yaml", rule}, {"2.yaml", rule}};
  EXPECT_THAT(RuleSet::load(files, {}).error().message,
              StartsWith("2.yaml:3:8: error: repeated id \"a\", first used at 1.yaml:3"));
  files = {{"1.yaml", "version: 1\ndefinitions: {d: 'true'}"},
           {"2.yaml", file_of({"id: a, condition: $d, action: allow"})}};
  EXPECT_THAT(RuleSet::load(files, {}).error().message, HasSubstr("not defined in this file"));
}

TEST(LoadErrors, AnExplicitProxyModeNeedsTheProxy) {
  const auto with = [](const std::string& mode) {
    return error_of(file_of({"id: a, hosts: [a], action: allow, egress: {" + mode + "}"}),
                    {.proxy_enabled = false});
  };
  EXPECT_THAT(with("mode: proxy"), HasSubstr("--no-proxy"));
  EXPECT_THAT(with("mode: intercept"), HasSubstr("--no-proxy"));
  EXPECT_EQ(with("mode: direct_ip"), "loaded");
  EXPECT_EQ(with(""), "loaded");
}

TEST(LoadErrors, PointIntoAConditionHoweverItIsWritten) {
  const std::string head =
      "version: 1\ndefinitions:\n  fine: http.path != '$x' // $y\n  deep: $fine && $bad\n"
      "  bad: >-\n    network.port == 1 ||\n    oops == 2\n"
      "rules:\n- id: a\n  action: allow\n  condition: ";
  for (const char* condition : {
           "true && oops",
           "true\n    && oops",
           R"('''a'' == ''b'' || oops')",
           R"("\"a\\n\" == \"\x41\u0042\" ||\t\n oops")",
           "\"true && \\\n    true && oops\"",
           ">\n    true &&\n\n      true\n    && oops",
           "|+ # note\r\n    true &&\r\n    oops",
           "&anchor !!str true && oops",
           "$fine && $fine && oops",
           "true && $deep",
       }) {
    EXPECT_THAT(pointed_at(head + condition + "\n"), StartsWith("oops")) << condition;
  }
  EXPECT_THAT(error_of(head + "http.path == \"é€\" && oops"), StartsWith("r.yaml:11:35:"));
  EXPECT_EQ(pointed_at(head + "'true &&  '\n"), "  '");
}

TEST(LoadErrors, ACommentMayNotSwallowFoldedLines) {
  const std::string rule = "rules:\n- id: a\n  action: allow\n  condition: ";
  for (const std::string& head : {rule, rule + "$d\ndefinitions:\n  d: "}) {
    for (const char* condition :
         {">\n    true // why\n    && false", ">-\r\n    // why\r\n    // more\r\n    false",
          "true // why\n    && false", "'true // why\n    && false'",
          "\"true // why \\\n    && false\"", "true // café\n\n    && true // why\n    && false"}) {
      const std::string text = "version: 1\n" + head + condition + "\n";
      EXPECT_THAT(error_of(text), HasSubstr("`condition: |`")) << text;
      EXPECT_THAT(pointed_at(text), StartsWith("// why")) << text;
    }
    for (const char* condition :
         {"|\n    true // why\n    && false", ">\n    true\n    && false // why\n    // more",
          ">\n    true // why\n\n    && false", ">\n    true // why\n      && false",
          "http.query != 'http://a'\n    && false", "\"true // why\\n\n    && false\""}) {
      const std::string text = "version: 1\n" + head + condition + "\n";
      EXPECT_EQ(ask_tunnel({.operator_rules = must_load(text)}, "a.org"), "block") << text;
    }
  }
}

TEST(LoadErrors, StayShortAndPrintable) {
  const std::string error =
      error_of(file_of({"id: a, description: " + times("x", 5000) + ", \"\\e[2J\u202e\": 1"}));
  EXPECT_LT(error.size(), 600U);
  EXPECT_EQ(error.find_first_of("\x1b\xe2"), std::string::npos);
  EXPECT_LT(error_of(file_of(std::vector<std::string>(500, "zzz: 1"))).size(), 4000U);
}

TEST(LoadLimits, RefuseNestingAndBombs) {
  EXPECT_THAT(error_of("rules: " + times("[", 1000000)), HasSubstr("32 levels"));
  EXPECT_THAT(error_of(times("- ", 100000)), HasSubstr("32 levels"));
  EXPECT_THAT(error_of(file_of({"id: a, action: allow, condition: " + times("(", 100000)})),
              HasSubstr("error"));

  std::string aliases = "a0: &a0 [lol]\n";
  std::string merges = "a0: &a0 {k: v}\n";
  std::string doubling = "version: 1\ndefinitions:\n  d0: 'true'\n";
  for (int i = 1; i < 40; ++i) {
    aliases += fmt::format("a{0}: &a{0} [*a{1}, *a{1}, *a{1}]\n", i, i - 1);
    merges += fmt::format("a{0}: &a{0} {{<<: [*a{1}, *a{1}]}}\n", i, i - 1);
    doubling += fmt::format("  d{0}: $d{1} && $d{1}\n", i, i - 1);
  }
  EXPECT_THAT(error_of(aliases), HasSubstr("64 MiB"));
  EXPECT_THAT(error_of(merges), HasSubstr("64 MiB"));
  EXPECT_THAT(error_of(doubling), HasSubstr("1 MiB"));
  EXPECT_THAT(error_of(std::string(kMaxRuleBytes + 1, '\n')).substr(0, 80), HasSubstr("64 MiB"));

  std::string copies = doubling.substr(0, doubling.find("  d17:")) + "rules:\n";
  for (int i = 0; i < 200; ++i) {
    copies += fmt::format("- {{id: r{}, action: allow, condition: $d16}}\n", i);
  }
  EXPECT_THAT(error_of(copies), HasSubstr("conditions are over 64 MiB"));
  EXPECT_THAT(error_of("version: 1\nrules: [" + times("a,", 100001) + "]"),
              HasSubstr("over 100000 rules"));
}

TEST(LoadLimits, DefinitionsNestSixtyFourDeepInEitherOrder) {
  for (const bool forwards : {true, false}) {
    const auto chain = [&](int levels) {
      std::string lines = "  d1: 'true'\n";
      for (int i = 2; i <= levels; ++i) {
        lines.insert(forwards ? lines.size() : 0, fmt::format("  d{}: $d{}\n", i, i - 1));
      }
      return error_of(fmt::format(
          "{}definitions:\n{}",
          file_of({fmt::format("id: a, action: allow, condition: $d{}", levels)}), lines));
    };
    EXPECT_EQ(chain(64), "loaded");
    EXPECT_THAT(chain(65), HasSubstr("64 levels"));
  }
}

TEST(Load, DamagedFilesLoadOrFailWithAPlace) {
  const std::string file =
      "version: 1\ndefinitions:\n  d: >\n    http.host == \"é.org\"\nrules:\n"
      "- &r {id: a, hosts: ['*.a.org', 10.0.0.0/8], ports: [22], action: allow}\n"
      "- <<: *r\n  id: b\n  condition: \"$d && 'x' in http.headers\"\n"
      "tests:\n- {request: GET http://a.org/, expect: block}\n";
  testing::check_property(
      [&] {
        std::string text = file;
        for (int edits = 0; edits < 2; ++edits) {
          const auto at = *rc::gen::resize(100, rc::gen::inRange<std::size_t>(0, text.size()));
          text.replace(
              at, *rc::gen::element<std::size_t>(0, 1, 4),
              *rc::gen::element<std::string>("", "\"", "'", "$", "\\", "\n", "\r", "[", "}", ": ",
                                             "&", "*", "!", "\xff", "\u2028", "//"));
        }
        const std::string error = error_of(text);
        const bool placed = error.starts_with("r.yaml:") && error.ends_with('^');
        RC_ASSERT(placed == (error != "loaded"));
      },
      1500);
}

TEST(Warnings, NameConditionsThatDoNotMeanWhatTheySeemTo) {
  for (const auto& [condition, message] : std::vector<std::pair<std::string, std::string>>{
           {"http.host.endsWith('example.org')", "3:57: endsWith(\"example.org\") has no leading"},
           {"http.headers['x-env'] == 'a'", "\"x-env\" in http.headers &&"},
           {"run.context.job == 'a'", "unguarded map index"},
           {"'a' in http.headers && http.headers['b'] == ''", "\"b\" in http.headers"},
           {"http.host == '*.a.org'", "use endsWith"},
           {"dns.query in ['https://a.org']", "no scheme"},
           {"http.method == 'post'", "write \"POST\""},
           {"'X-Env' in http.headers", "write \"x-env\""},
           {"http.host.startsWith('https://a.org')", "no scheme"},
           {"http.host.contains('a.org/x')", "no scheme"},
           {"['https://a.org'].exists(h, h == http.host)", "no scheme"},
           {"http.host.matches('^https://a')", "no scheme"},
           {"matches(http.host, 'bücher')", "punycode"},
           {"http.host.matches('^[A-Z]+$')", "lower case"},
           {"http.host.contains('büch')", "whole label"},
           {"http.host + http.path == 'GitHub.com/A'", "write \"github.com\""},
           {"http.host in 'A.org,b.org'.split(',')", "lower case"},
           {"cidr('10.0.0.0/8').containsIP(network.ip)", "isIP(network.ip) &&"},
           {"ip(http.host).isLoopback()", "every name"},
           {"agent.name == 'builder-1'", "is the agent \"builder\""},
           {"http.method == 'ALL'", "every method"},
           {"http.scheme == 'ftp'", "use http or https"},
           {"dns.record_type == 'TYPE16'", "write \"TXT\""},
           {"dns.record_type in ['TEXT']", "not a record type"},
           {"http.path.startsWith('admin')", "starts with \"/\""},
           {"http.path.contains('?key=')", "no query"},
           {"http.path == '/api/*'", "no wildcard"},
           {"http.path == '/users/{id}'", "letter for letter"},
           {"http.path.endsWith('/café')", "\"/caf%C3%A9\""},
           {"http.path.startsWith('/%40corp')", "\"/@corp\""},
       }) {
    EXPECT_THAT(warnings_of({"id: a, action: block, condition: \"" + condition + "\""}),
                ElementsAre(HasSubstr(message)));
  }
  for (const std::string condition :
       {"http.host.endsWith('.example.org')", "http.path.endsWith('index.html')",
        "'a' in http.headers && http.headers['a'] == ''",
        "has(run.context.a) && run.context.a == 1",
        "run.tool == 'git' && run.context.action_type == 'tool_exec'", "http.host != ''",
        "isIP(network.ip) && cidr('10.0.0.0/8').containsIP(network.ip)",
        "network.ip != '' && ip(network.ip).isLoopback()",
        "dns.record_type in ['TYPE65280', 'ANY']",
        "http.path.contains('%2F') || http.path.contains('..') || http.path.startsWith('//')",
        "http.host + http.path == 'a.org/A.txt'", "http.host.matches('^[A-Za-z]+$')",
        "network.ip.startsWith('2001:db8:')", "http.method == 'CONNECT' && network.port == 22"}) {
    EXPECT_THAT(warnings_of({"id: a, action: block, condition: \"" + condition + "\""}), IsEmpty());
  }
  EXPECT_THAT(warnings_of({"id: a, action: allow, condition: \"http.headers['a'] == ''\""}),
              IsEmpty());
  EXPECT_THAT(warnings_of({"id: a, action: block, methods: [PSOT, PROPFIND]"}),
              ElementsAre(HasSubstr("did you mean \"POST\"?")));
  EXPECT_THAT(warnings_of({"id: a, action: allow, hosts: [a], condition: network.port == 22"}),
              ElementsAre(HasSubstr("has no `ports`")));
  EXPECT_THAT(must_load("version: 1\ndefinitions: {spare: 'true'}")->warnings(),
              ElementsAre("r.yaml:2:15: unused definition \"spare\""));
}

TEST(Warnings, NameKeysThatDoNotMeanWhatTheySeemTo) {
  for (const auto& [keys, message] : std::vector<std::pair<std::string, std::string>>{
           {"block, agents: [builder-1]", "is the agent \"builder\""},
           {"block, methods: [ALL]", "every method"},
           {"block, methods: [WRITE]", "not a standard method"},
           {"allow, paths: ['/users/{id}']", "use *"},
           {"allow, paths: ['/users/:id']", "use *"},
           {"block, paths: ['/**/.git/**']", "does not match \"/.git/**\""},
           {"allow, condition: http.path == '/a%2Fb'", "may read"},
           {"allow, methods: [GET, CONNECT]", "names CONNECT"},
           {"block, methods: [CONNECT], paths: [/a]", "names CONNECT"},
           {"allow, methods: [CONNECT], condition: http.query == ''", "names CONNECT"},
           {"block, condition: \"!(http.method in ['GET', 'CONNECT'])\"", "names CONNECT"},
           {"block, condition: http.method != 'CONNECT' && http.path == '/a'", "names CONNECT"},
       }) {
    EXPECT_THAT(warnings_of({"id: a, action: " + keys}), ElementsAre(HasSubstr(message))) << keys;
  }
  for (const std::string keys :
       {"allow, methods: [CONNECT]", "block, methods: [CONNECT, POST]", "block, agents: [gpt4]",
        "block, paths: ['/**/.git/**', '/.git/**']", "block, paths: ['**/.git/**']",
        "block, hosts: [10.0.0.0/8], condition: ip(network.ip).family() == 4"}) {
    EXPECT_THAT(warnings_of({"id: a, action: " + keys}), IsEmpty()) << keys;
  }
}

TEST(Warnings, SayWhenAConditionIsTooInvolvedToCheck) {
  std::string condition = "x == http.host";
  for (int i = 0; i < 40; ++i) condition = fmt::format("[x, x].exists(x, {})", condition);
  EXPECT_THAT(warnings_of({"id: a, action: block, condition: \"['A'].all(x, " + condition + ")\""}),
              ElementsAre(HasSubstr("too involved")));
}

TEST(Warnings, NameABlockOnAHostThatIsAllowedFirst) {
  const auto warnings = [](const std::string& allow, const std::string& block) {
    return warnings_of({"id: yes, action: allow, " + allow, "id: no, action: block, " + block});
  };
  EXPECT_THAT(
      warnings("hosts: [a.org]", "hosts: [a.org]"),
      ElementsAre("r.yaml:4:8: rule \"no\" does not apply to \"a.org\" on port 80 or 443: it "
                  "is shadowed there by \"yes\" (r.yaml:3), which comes first"));
  for (const auto& [allow, block] : std::vector<std::pair<std::string, std::string>>{
           {"hosts: ['*.org']", "hosts: [a.org]"},
           {"hosts: ['*.org'], ports: [22]", "hosts: [a.org]"},
           {"hosts: [a.org]", "hosts: [b.org, a.org], methods: [PUT]"},
           {"hosts: [a.org]", "condition: http.host == 'a.org'"},
           {"condition: http.host == 'a.org'", "hosts: [a.org]"},
           {"ports: [443]", "hosts: [a.org]"},
       }) {
    EXPECT_THAT(warnings(allow, block), ElementsAre(HasSubstr("not apply to \"a.org\""))) << block;
  }
  for (const auto& [allow, block] : std::vector<std::pair<std::string, std::string>>{
           {"hosts: [a.org]", "hosts: ['*.org']"},
           {"hosts: [a.org]", "hosts: [a.org], ports: [22]"},
           {"hosts: [a.org], ports: [22]", "hosts: [a.org]"},
           {"hosts: [a.org], methods: [GET]", "hosts: [a.org]"},
           {"hosts: [a.org], agents: [x]", "hosts: [a.org]"},
           {"hosts: [a.org]", "condition: dns.query == 'a.org'"},
           {"ports: [443]", "condition: 'true'"},
       }) {
    EXPECT_THAT(warnings(allow, block), IsEmpty()) << allow << block;
  }
}

TEST(Warnings, NameARuleThatAnEarlierOneAlwaysShadows) {
  const auto shadows = [](const std::string& first, const std::string& second) {
    const auto warnings = warnings_of({"id: first, " + first, "id: second, " + second});
    return warnings.size() == 1 && warnings[0].starts_with("r.yaml:4:8: rule \"second\" never") &&
           warnings[0].contains("\"first\" (r.yaml:3)");
  };
  const std::string allow = "action: allow, ";
  const std::string block = "action: block, ";
  EXPECT_TRUE(shadows(allow + "condition: 'true'", block + "hosts: [a.org]"));
  EXPECT_TRUE(shadows(allow + "hosts: [a.org]", block + "hosts: [a.org], ports: [443]"));
  EXPECT_TRUE(
      shadows(block + "hosts: ['*.org']", allow + "hosts: ['*.a.org', b.org], agents: [x]"));
  EXPECT_TRUE(shadows(block + "hosts: [10.0.0.0/8]", allow + "hosts: [10.1.0.0/16]"));
  EXPECT_TRUE(shadows(block + "paths: ['/a/**']", allow + "paths: ['/a/*/b']"));
  EXPECT_TRUE(shadows(allow + "condition: http.host == 'a.org'",
                      block + "condition: http.host == 'A.org' && http.method == 'PUT'"));
  EXPECT_TRUE(
      shadows(allow + "condition: run.tool == 'ls'", block + "condition: run.tool == 'ls'"));

  EXPECT_FALSE(shadows(allow + "hosts: [a.org]", allow + "hosts: [a.org], ports: [22]"));
  EXPECT_FALSE(shadows(block + "hosts: ['*.a.org']", allow + "hosts: [a.org]"));
  EXPECT_FALSE(shadows(block + "hosts: [a.org], agents: [x]", allow + "hosts: [a.org]"));
  EXPECT_FALSE(shadows(block + "hosts: [a.org], methods: [PUT]", allow + "hosts: [a.org]"));
  EXPECT_FALSE(shadows(allow + "condition: dns.query == 'a.org'", allow + "hosts: [a.org]"));
  EXPECT_FALSE(shadows(allow + "condition: 'true'", allow + "hosts: [a.org], ports: [22]"));
}

}  // namespace
}  // namespace outcall::policy
