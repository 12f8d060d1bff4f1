#include "cli/project/agent_file.hpp"

#include <algorithm>
#include <array>
#include <climits>
#include <set>

#include "cli/project/state.hpp"
#include "cli/run/request.hpp"
#include "cli/run/targets.hpp"
#include "core/host.hpp"
#include "core/path.hpp"
#include "policy/reader.hpp"
#include "wire/secrets.hpp"

namespace outcall::cli {
namespace {

using policy::Member;
using policy::yaml::Kind;
using policy::yaml::Node;

constexpr std::size_t kMaxAgentFile = std::size_t{1} << 20;
constexpr int kMostLikelyCpuCount = 64;

// Gives the text as the flag takes it.
using ValueCheck = Result<std::string> (*)(std::string_view);

Result<std::string> any_value(std::string_view text) {
  return std::string(text);
}

template <auto kParse>
Result<std::string> checked_by(std::string_view text) {
  if (const auto parsed = kParse(text); !parsed) return fail(parsed);
  return std::string(text);
}

Result<std::string> target_value(std::string_view text) {
  const auto rules = allowances_for(text, [] { return Result<NpmRegistry>(); });
  return rules ? any_value(text) : fail(rules);
}

Result<std::string> secret_value(std::string_view text) {
  return wire::check_secret_name(text.substr(0, text.find('='))).transform([&] {
    return std::string(text);
  });
}

Result<std::string> shares_value(std::string_view text) {
  if (parse_count(text)) return std::string(text);
  return fail(Fault::Invalid, "{} is not a number of CPU shares, where 1024 is the usual weight",
              quote(text));
}

// No shell is there to expand the tilde.
Result<std::string> volume_value(std::string_view text) {
  return parse_volume(text.starts_with("~/")
                          ? home_directory().native() + std::string(text.substr(1))
                          : std::string(text));
}

// The name goes into a shell command, where it must stay one word and not become an option.
Result<std::string> package_value(std::string_view text) {
  if (is_alnum(text.front()) && is_alnum_or(text, "+-._:=~/")) return std::string(text);
  return fail(Fault::Invalid, "{} is not one package's name", quote(text));
}

Result<std::string> mount_point_value(std::string_view text) {
  const std::filesystem::path path = plain_path(text);
  if (path.is_absolute() && path != "/" && !text.contains(':')) return path.string();
  return fail(Fault::Invalid, "{} is not an absolute path such as /workspace", quote(text));
}

class AgentFileReader {
 public:
  AgentFileReader(const policy::Reader& reader, AgentFile& file) : reader_(reader), file_(file) {}

  void read(const Node& root) {
    constexpr auto kKeys = std::to_array<std::string_view>(
        {"image", "packages", "build_args", "allow", "secrets", "host_ports", "publish", "volumes",
         "name", "network", "detach", "env", "workspace", "resources", "entrypoint", "command"});
    const auto members = reader_.members(root, "agent.yaml", kKeys);
    if (!members) return;
    const auto& [image, packages, build_args, allow, secrets, host_ports, publish, volumes, name,
                 network, detach, env, workspace, resources, entrypoint, command] = *members;
    set("--image", value(image, any_value));
    set("--name", value(name, any_value));
    set("--network", value(network, any_value));
    set("--allow", list(allow, target_value));
    set("--secret", list(secrets, secret_value));
    set("--host-port", list(host_ports, checked_by<parse_port>));
    set("--publish", list(publish, checked_by<parse_port>));
    set("--volume", list(volumes, volume_value));
    set("--env", variables(env));
    set("--build-arg", variables(build_args));
    if (reader_.flag(detach).value_or(false)) file_.flags.given["--detach"];
    if (resources.has_value()) read_resources(*resources.value);
    file_.packages = list(packages, package_value);
    for (std::string& path : value(workspace, mount_point_value)) file_.workspace = std::move(path);
    if (entrypoint.has_value()) file_.entrypoint = list(entrypoint, any_value);
    file_.flags.trailing = list(command, any_value);
    if (image.has_value() && !file_.packages.empty()) {
      reader_.error(*packages.key, "`packages` go into the recipe's image, which `image` replaces");
    }
  }

 private:
  using Values = std::vector<std::string>;

  void read_resources(const Node& map) {
    constexpr auto kKeys = std::to_array<std::string_view>({"memory", "cpus", "pids"});
    const auto members = reader_.members(map, "`resources`", kKeys);
    if (!members) return;
    const auto& [memory, cpus, pids] = *members;
    set("--memory", value(memory, checked_by<parse_size>));
    set("--cpu-shares", value(cpus, shares_value));
    if (cpus && parse_number<int>(cpus.value->text).value_or(INT_MAX) <= kMostLikelyCpuCount) {
      reader_.warn(*cpus.value, "`cpus` is a weight, where 1024 is usual, and not a count of CPUs");
    }
    set("--pids-limit", value(pids, checked_by<parse_count>));
  }

  void set(const std::string& flag, Values values) {
    if (!values.empty()) file_.flags.given[flag] = std::move(values);
  }

  void add_checked(Member member, const Node& node, ValueCheck check, Values& values) const {
    const std::string_view key = member.key->text;
    // An argument may be empty.
    const bool may_be_empty = key == "command" || key == "entrypoint";
    if (node.kind != Kind::Scalar || (node.text.empty() && !may_be_empty)) {
      return reader_.error(node, fmt::format("expected one value for `{}`; quote it if it is "
                                             "null, or holds \": \" or starts with [ or {{",
                                             key));
    }
    auto text = check(node.text);
    if (!text) return reader_.error(node, fmt::format("`{}`: {}", key, text.error().message));
    values.push_back(std::move(*text));
  }

  // None or one.
  Values value(Member member, ValueCheck check) const {
    Values values;
    if (member.has_value()) add_checked(member, *member.value, check, values);
    return values;
  }

  Values list(Member member, ValueCheck check) const {
    Values values;
    for (const Node* item : reader_.items(member)) add_checked(member, *item, check, values);
    return values;
  }

  // Each is "KEY=VALUE", or "KEY" where the caller's value is meant.
  Values variables(Member member) const {
    if (!member.has_value()) return {};
    if (member.value->kind != Kind::Map) {
      reader_.error(*member.value,
                    fmt::format("`{}` must be a mapping; write KEY: VALUE", member.key->text));
      return {};
    }
    Values values;
    const auto items = member.value->items;
    for (std::size_t i = 0; i < items.size(); i += 2) {
      const Member variable{items[i], items[i + 1]};
      const std::string_view key = variable.key->text;
      if (key.empty() || !is_alnum_or(key, "_.-")) {
        reader_.error(*variable.key, "a variable's name is made of A-Za-z0-9_; write KEY: VALUE");
      } else if (!variable.has_value()) {
        values.emplace_back(key);
      } else if (const auto text = reader_.text(variable)) {
        values.push_back(fmt::format("{}={}", key, *text));
      }
    }
    return values;
  }

  const policy::Reader& reader_;
  AgentFile& file_;
};

// What a typed value must share with one of the file's to replace it.
std::string_view setting_of(std::string_view flag, std::string_view value) {
  if (flag == "--env" || flag == "--build-arg") return value.substr(0, value.find('='));
  const auto parts = split(value, ':');
  if (flag == "--volume" && parts.size() > 1) return parts[1];
  const bool adds = flag == "--allow" || flag == "--secret" || flag == "--host-port" ||
                    flag == "--publish" || flag == "--volume";
  return adds ? value : std::string_view();
}

// A secret is the stored one, or the caller's variable for any number of hosts, and is never also
// a plain variable.
void make_way_for_secret(std::string_view typed, Arguments& filed) {
  const std::string_view name = typed.substr(0, typed.find('='));
  const auto has_name = [&](std::string_view own) { return own.substr(0, own.find('=')) == name; };
  std::erase_if(filed.given["--env"], has_name);
  std::erase_if(filed.given["--secret"],
                [&](std::string_view own) { return typed == name ? has_name(own) : own == name; });
}

}  // namespace

Result<AgentFile> AgentFile::parse(const policy::SourceFile& file) {
  const policy::Source source(file);
  cel::Arena arena;
  policy::yaml::Budget budget{kMaxAgentFile, "1 MiB"};
  policy::Report report;
  const Node* const root = policy::yaml::parse(source, arena, budget, report);
  AgentFile parsed;
  if (root != nullptr && root->kind != Kind::Null) {
    const policy::Reader reader(source, report);
    AgentFileReader(reader, parsed).read(*root);
  }
  if (report.failed()) return report.failure();
  parsed.warnings = report.take_warnings();
  return parsed;
}

Arguments AgentFile::merged_with(const Arguments& typed) const {
  Arguments merged = flags;
  for (const std::string& secret : typed.values("--secret")) make_way_for_secret(secret, merged);
  for (const auto& entry : typed.given) {
    const std::string& flag = entry.first;
    std::set<std::string_view> replaced;
    for (const std::string& value : entry.second) replaced.insert(setting_of(flag, value));
    std::vector<std::string>& values = merged.given[flag];
    std::erase_if(values,
                  [&](const auto& own) { return replaced.contains(setting_of(flag, own)); });
    values.insert(values.end(), entry.second.begin(), entry.second.end());
  }
  if (!typed.trailing.empty()) merged.trailing = typed.trailing;
  return merged;
}

}  // namespace outcall::cli
