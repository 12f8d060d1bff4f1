#include <algorithm>

#include "cli/commands/commands.hpp"
#include "cli/duration.hpp"
#include "cli/output.hpp"
#include "core/host.hpp"

namespace outcall::cli {
namespace {

struct GrantTarget {
  std::string destination;
  std::vector<std::optional<std::uint16_t>> ports;  // An absent one is every port.
};

Result<GrantTarget> parse_grant_target(std::string_view text) {
  if (text.contains("://")) {
    return bad_usage("{} is a URL; a grant takes HOST or HOST:PORT", quote(text));
  }
  if (text.ends_with(":*")) {
    return GrantTarget{std::string(text.substr(0, text.size() - 2)), {std::nullopt}};
  }
  const auto parts = split_host_port(text);
  if (!parts) return bad_argument("HOST", parts);
  if (parts->port) return GrantTarget{std::string(parts->host), {parts->port}};
  return GrantTarget{std::string(parts->host), {80, 443}};
}

Result<int> grant_access(const Arguments& arguments, const Client& client) {
  const auto target = parse_grant_target(*arguments.value("HOST"));
  if (!target) return fail(target);
  boost::json::object body{{"destination", target->destination},
                           {"protocol", arguments.has("--udp") ? "udp" : "tcp"}};
  if (arguments.has("--direct")) body["direct"] = true;
  if (arguments.has("--private")) body["private"] = true;
  if (const auto text = arguments.value("--for")) {
    const auto duration = parse_term(*text);
    if (!duration) return bad_argument("--for", duration);
    body["expires_in_secs"] = duration->count();
  }
  const auto name = full_name_of(client, *arguments.value("CONTAINER"));
  if (!name) return fail(name);
  body["container"] = *name;
  for (const auto& port : target->ports) {
    body["port"] = wire::to_json(port);
    const auto granted = client.post("/rule/allow", body);
    if (!granted) return fail(granted);
    print_line("{}", cell(*granted, "/nft_handle"));
  }
  return 0;
}

std::vector<std::string> grant_row(const wire::Json& grant) {
  const auto or_all = [&](std::string_view pointer) {
    return wire::json_at(grant, pointer).is_null() ? "all" : cell(grant, pointer);
  };
  const std::chrono::seconds left(wire::integer_at(grant, "/expires_in_secs"));
  return {cell(grant, "/nft_handle"),
          cell(grant, "/container"),
          cell(grant, "/destination"),
          or_all("/protocol"),
          or_all("/port"),
          cell(grant, "/source"),
          wire::json_at(grant, "/expires_in_secs").is_null() ? "-" : format_duration(left)};
}

Result<int> list_grants(const Arguments& arguments, const Client& client) {
  return show(arguments, client.get("/rules/active"), [](const wire::Json& data) {
    std::map<std::int64_t, const wire::Json*> by_handle;
    for (const wire::Json& grant : wire::array_at(data, "")) {
      by_handle[wire::integer_at(grant, "/nft_handle")] = &grant;
    }
    Rows rows{{"HANDLE", "CONTAINER", "DESTINATION", "PROTOCOL", "PORT", "SOURCE", "TIME LEFT"}};
    for (const auto& [handle, grant] : by_handle) rows.push_back(grant_row(*grant));
    print_table(rows);
  });
}

// As typed first, so that taking access away by name never waits for Docker.
Result<wire::Json> revoke_container(const Client& client, const std::string& container) {
  const auto revoke = [&](const std::string& name) {
    return client.post("/rules/revoke", boost::json::object{{"container", name}});
  };
  auto revoked = revoke(container);
  if (!revoked || wire::integer_at(*revoked, "/removed") != 0) return revoked;
  return full_name_of(client, container).and_then(revoke);
}

Result<int> revoke_grants(const Arguments& arguments, const Client& client) {
  const auto choices = {"HANDLE", "--container", "--all"};
  if (std::count_if(choices.begin(), choices.end(),
                    [&](const char* name) { return arguments.has(name); }) != 1) {
    return bad_usage("give exactly one of HANDLE, --container and --all");
  }
  boost::json::object body;
  if (const auto text = arguments.value("HANDLE")) {
    const auto handle = parse_number<std::uint64_t>(*text);
    if (!handle)
      return bad_usage("{} is not a handle; \"outcall grants\" lists them", quote(*text));
    body["nft_handle"] = *handle;
  }
  const auto container = arguments.value("--container");
  const auto data = container      ? revoke_container(client, *container)
                    : body.empty() ? client.post("/rules/flush")
                                   : client.post("/rules/revoke", body);
  return show(arguments, data, [](const wire::Json& revoked) {
    print_line("Revoked {}.", count_of(wire::integer_at(revoked, "/removed"), "grant"));
  });
}

}  // namespace

void add_grant_commands(Commands& commands) {
  commands.push_back(
      {"grant",
       "Let a running container reach one more destination",
       {{"CONTAINER", "", "A running, managed container's name or ID", true},
        {"HOST", "", "A name, IPv4 address or CIDR, with :PORT or :* (default: 80 and 443)", true},
        {"--for", "DURATION", "End it after this long, such as 10m (at most 24h)"},
        {"--udp", "", "Grant UDP in place of TCP"},
        {"--direct", "", "Open the name's addresses on ports 80 and 443, past the proxy"},
        {"--private", "", "Let the name lead to private addresses"}},
       grant_access,
       "Prints the handle of each grant, which \"outcall revoke\" takes.\n\n"
       "Examples:\n"
       "  outcall grant scout-1 api.example.org --for 10m\n"
       "  outcall grant scout-1 db.corp.example:5432 --private\n"});
  commands.push_back({"grants",
                      "List the grants in force",
                      {kJsonOption},
                      list_grants,
                      "Example:\n  outcall grants\n"});
  commands.push_back({"revoke",
                      "End grants, and the connections that rely on them",
                      {{"HANDLE", "", "One grant"},
                       {"--container", "NAME", "Every grant of the container with this name or ID"},
                       {"--all", "", "Every grant"},
                       kJsonOption},
                      revoke_grants,
                      "Examples:\n"
                      "  outcall revoke 7\n"
                      "  outcall revoke --container scout-1\n"});
}

}  // namespace outcall::cli
