#include "policy/rule_file.hpp"

#include <array>

#include "core/text.hpp"
#include "policy/reader.hpp"
#include "policy/record_type.hpp"

namespace outcall::policy {
namespace {

constexpr std::size_t kMaxRules = 100000;
constexpr std::size_t kMaxIdSize = 128;

template <class... Names>
constexpr std::array<std::string_view, sizeof...(Names)> names_of(Names... names) {
  return {names...};
}

// In the order of their enumerators.
constexpr auto kActionNames = names_of("allow", "block", "ask");
constexpr auto kModeNames = names_of("proxy", "direct_ip", "intercept");

Result<> read_test_request(std::string_view text, RuleTest& test) {
  std::vector<std::string_view> words = split(trim(text), ' ');
  std::erase(words, "");
  const bool lookup = !words.empty() && words[0] == "dns";
  const auto malformed = fail(Fault::Invalid,
                              "{} is not a request; write \"GET https://host/path\", "
                              "\"dns host\" or \"tcp host:port\"",
                              quote(text));
  if (words.size() < 2 || words.size() > (lookup ? 3U : 2U)) return malformed;
  auto target = Target::parse(words[1]);
  if (!target) return fail(target);
  test.target = std::move(*target);
  if (test.target.scheme.empty() != (lookup || words[0] == "tcp")) return malformed;
  if (lookup) {
    if (words[1].contains(':')) return malformed;
    const auto type = parse_record_type(words.size() == 3 ? words[2] : "A");
    if (!type) return fail(type);
    test.record_type = record_type_name(*type);
  }
  if (test.target.scheme.empty()) return {};
  return parse_method(words[0]).transform(
      [&](std::string method) { test.method = std::move(method); });
}

class FileReader {
 public:
  FileReader(RuleFile& file, Drafts& drafts)
      : file_(file), drafts_(drafts), reader_(file.source, drafts.report) {}

  void read(const yaml::Node& root) {
    const auto members =
        reader_.members(root, "a rule file", names_of("rules", "version", "definitions", "tests"));
    if (!members) return;
    const auto& [rules, version, definitions, tests] = *members;
    if (!version) reader_.error(root, "`version` is missing; start the file with version: \"1\"");
    if (const auto text = reader_.text(version); text && *text != "1") {
      return reader_.error(
          *version.value,
          fmt::format("unsupported version {}; the only one is \"1\"", quote(*text)));
    }
    if (definitions.has_value() && definitions.value->kind != yaml::Kind::Map) {
      return reader_.error(*definitions.value, "`definitions` must map names to CEL text");
    }
    if (definitions.has_value()) file_.definitions.read(*definitions.value);

    const auto items = reader_.items(rules);
    if (const std::size_t room = kMaxRules - drafts_.rules.size(); items.size() > room) {
      return reader_.error(*items[room], "there are over 100000 rules");
    }
    if (drafts_.rules.empty()) drafts_.rules.reserve(items.size());
    for (const yaml::Node* rule : items) {
      if (!reader_.full()) read_rule(*rule);
    }
    for (const yaml::Node* test : reader_.items(tests)) {
      if (!reader_.full()) read_test(*test);
    }
    file_.definitions.warn_of_unused();
  }

 private:
  void require(const yaml::Node& map, Member member, std::string_view what, std::string_view key) {
    if (!member) reader_.error(map, fmt::format("this {} has no `{}`", what, key));
  }

  void read_rule(const yaml::Node& node) {
    const auto members =
        reader_.members(node, "a rule",
                        names_of("id", "action", "condition", "agents", "hosts", "ports", "methods",
                                 "paths", "priority", "log", "description", "egress"));
    if (!members) return;
    const auto& [id, action, condition, agents, hosts, ports, methods, paths, priority, log,
                 description, egress] = *members;
    const std::size_t errors = drafts_.report.error_count();
    require(node, id, "rule", "id");
    require(node, action, "rule", "action");
    if (!condition && !agents && !hosts && !ports && !methods && !paths) {
      reader_.error(node,
                    "this rule needs a `condition`, or one of `agents`, `hosts`, `ports`, "
                    "`methods` and `paths`");
    }

    Draft draft{.file = &file_, .id = id.value, .has_ports_key = static_cast<bool>(ports)};
    Rule& rule = draft.rule;
    rule.tier = drafts_.options.tier;
    rule.file = file_.source.name();
    rule.line = static_cast<int>(node.at.line) + 1;
    rule.id = read_id(id);
    // No file can spell this id, so wherever it shows, it cannot pass for another's rule.
    if (rule.tier == Tier::Request) rule.id = fmt::format("{}:{}", rule.file, rule.id);
    rule.action = read_action(action).value_or(Action::Allow);
    rule.log = reader_.flag(log).value_or(false);
    if (priority.has_value()) rule.priority = read_priority(priority);
    if (description.has_value()) rule.description = reader_.text(description);
    const Member direct_ports = egress.has_value() ? read_egress(egress, rule) : Member{};
    draft.form = read_short_form(reader_, {agents, hosts, ports, direct_ports, methods, paths},
                                 rule.action, drafts_.lists);
    rule.ports.assign(draft.form.ports.begin(), draft.form.ports.end());
    const bool usable = !condition || read_condition(condition, draft);
    if (usable && drafts_.report.error_count() == errors) drafts_.rules.push_back(std::move(draft));
  }

  std::string_view read_id(Member member) {
    const auto id = reader_.text(member);
    if (id && (id->empty() || id->size() > kMaxIdSize || !is_alnum(id->front()) ||
               !is_alnum_or(*id, "._-"))) {
      reader_.error(*member.value,
                    fmt::format("bad id {}: use 1 to 128 letters, digits, '.', '_' and '-', "
                                "starting with a letter or digit",
                                quote(*id)));
    }
    return id.value_or("");
  }

  std::optional<Action> read_action(Member member) {
    if (member && member.value->text == "enrich") {
      reader_.error(*member.value, "`enrich` is not supported; use allow, block or ask");
      return std::nullopt;
    }
    const auto place = reader_.choice(member, kActionNames);
    return place ? std::optional(static_cast<Action>(*place)) : std::nullopt;
  }

  std::int32_t read_priority(Member member) {
    const auto text = reader_.text(member);
    if (!text) return 0;
    const auto priority = parse_number<std::int32_t>(text->substr(text->starts_with('+') ? 1 : 0));
    if (!priority) {
      reader_.error(*member.value,
                    fmt::format("`priority` must be a 32-bit integer, not {}", quote(*text)));
    }
    return priority.value_or(0);
  }

  // Returns `egress.ports` if the mode gives it a meaning.
  Member read_egress(Member egress, Rule& rule) {
    if (rule.action == Action::Block) {
      reader_.error(*egress.key, "a block rule lets nothing out, so it cannot have `egress`");
      return {};
    }
    const auto members = reader_.members(
        *egress.value, "`egress`", names_of("mode", "ports", "allow_private_ips", "match_body"));
    if (!members) return {};
    const auto& [mode, ports, allow_private_ips, match_body] = *members;
    rule.allow_private_ips = reader_.flag(allow_private_ips).value_or(false);
    reader_.flag(match_body);
    if (const auto place = reader_.choice(mode, kModeNames)) {
      rule.mode = static_cast<EgressMode>(*place);
    }
    if (rule.mode == EgressMode::DirectIp) return ports;
    if (rule.mode && !drafts_.options.proxy_enabled) {
      reader_.error(*mode.value, fmt::format("mode {} needs the proxy, which --no-proxy turns off",
                                             mode.value->text));
    }
    return {};
  }

  bool read_condition(Member condition, Draft& draft) {
    const auto size =
        reader_.text(condition) ? file_.definitions.measure(*condition.value) : std::nullopt;
    if (!size) return false;
    draft.condition = condition.value;
    // Or a short file could ask for 100000 copies of a definition of 1 MiB.
    const bool was_within = drafts_.condition_bytes <= kMaxRuleBytes;
    drafts_.condition_bytes += *size;
    if (was_within && drafts_.condition_bytes > kMaxRuleBytes) {
      reader_.error(*condition.value, "the conditions are over 64 MiB, with definitions expanded");
    }
    return true;
  }

  void read_test(const yaml::Node& node) {
    const auto members = reader_.members(node, "a test", names_of("request", "expect", "agent"));
    if (!members) return;
    const auto& [request, expect, agent] = *members;
    require(node, request, "test", "request");
    require(node, expect, "test", "expect");
    RuleTest test{.file = file_.source.name(), .line = static_cast<int>(node.at.line) + 1};
    if (agent.has_value()) test.agent = reader_.text(agent).value_or("");
    test.expect = static_cast<Action>(reader_.choice(expect, kActionNames).value_or(0));
    if (const auto text = reader_.text(request)) {
      test.request = *text;
      if (const auto read = read_test_request(*text, test); !read) {
        reader_.error(*request.value, read.error().message);
      }
    }
    drafts_.tests.push_back(std::move(test));
  }

  RuleFile& file_;
  Drafts& drafts_;
  Reader reader_;
};

}  // namespace

void read_rule_file(RuleFile& file, Drafts& drafts) {
  const yaml::Node* root = yaml::parse(file.source, file.nodes, drafts.yaml_budget, drafts.report);
  if (root != nullptr && root->kind != yaml::Kind::Null) FileReader(file, drafts).read(*root);
}

}  // namespace outcall::policy
