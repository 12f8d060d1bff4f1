#include "wire/permission.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "wire/json.hpp"
#include "wire/request_target.hpp"

namespace outcall::wire {
namespace {

using CheckMetadata = std::map<std::string, std::string>;

constexpr std::size_t kMaxCheckArguments = 1024;

std::unexpected<Error> unusable(std::string_view problem) {
  return fail(Fault::Invalid, "invalid request: {}", problem);
}

bool has_nul(std::string_view text) {
  return text.contains('\0');
}

std::string_view metadata_or(const CheckMetadata& metadata, const std::string& key,
                             std::string_view fallback) {
  const auto found = metadata.find(key);
  return found != metadata.end() ? found->second : fallback;
}

Result<std::vector<std::string>> check_arguments(const CheckMetadata& metadata) {
  std::vector<std::string> arguments;
  if (const auto listed = metadata.find("args_json"); listed != metadata.end()) {
    auto parsed = parse_json(listed->second).and_then(from_json<std::vector<std::string>>);
    if (!parsed) return unusable("args_json must be a JSON array of strings");
    arguments = std::move(*parsed);
  } else if (const auto joined = metadata.find("args"); joined != metadata.end()) {
    arguments.push_back(joined->second);
  }
  if (arguments.size() > kMaxCheckArguments) {
    return unusable(fmt::format("more than {} arguments", kMaxCheckArguments));
  }
  // A program would see such an argument end at the NUL, and the rules would not.
  if (std::any_of(arguments.begin(), arguments.end(), has_nul)) {
    return unusable("an argument holds a NUL");
  }
  return arguments;
}

// A network call's target. All but `destination` are empty unless it is a URL.
struct CallTarget {
  HostPort destination;
  std::string scheme;
  std::string path;
  std::string query;
};

Result<CallTarget> read_call_target(std::string_view text) {
  CallTarget target;
  std::string authority(text);
  if (const std::size_t colon = text.find("://"); colon != std::string_view::npos) {
    target.scheme = to_lower(text.substr(0, colon));
    if (target.scheme != "http" && target.scheme != "https") {
      return unusable("the scheme must be http or https");
    }
    // Read as the proxy will read the request, which has no fragment.
    const auto parts = parse_request_target("GET", text.substr(0, text.find('#')));
    if (!parts) return unusable(parts.error().message);
    authority = parts->authority;
    target.path = parts->path;
    if (!parts->query.empty()) target.query = parts->query.substr(1);
  }
  if (authority.contains('@')) {
    return unusable("the target must not hold credentials");
  }
  auto destination = HostPort::parse(authority, target.scheme == "http" ? 80 : 443);
  if (!destination) return unusable(destination.error().message);
  target.destination = std::move(*destination);
  return target;
}

Result<JudgedCheck> judge_network_call(const policy::Policy& policy,
                                       policy::PermissionRequest request) {
  const auto target = read_call_target(request.target);
  if (!target) return fail(target);
  const auto protocol = parse_protocol(metadata_or(request.metadata, "protocol", "tcp"));
  if (!protocol) return unusable(protocol.error().message);
  const std::string method = to_upper(metadata_or(request.metadata, "method", "GET"));
  if (method.empty() || !is_alnum_or(method, "!#$%&'*+-.^_`|~")) {
    return unusable(fmt::format("{} is not an HTTP method", quote(method)));
  }

  JudgedCheck judged{.destination = target->destination, .protocol = *protocol};
  request.tool = "network_call";
  request.args = {request.target};
  request.destination = target->destination;
  request.protocol = *protocol;
  if (!target->scheme.empty()) {
    if (*protocol != Protocol::Tcp) return unusable("a URL is reached over tcp");
    request.http.emplace(policy::HttpRequest{.host = target->destination.host,
                                             .port = target->destination.port,
                                             .scheme = target->scheme,
                                             .method = method,
                                             .path = target->path,
                                             .query = target->query});
    judged.method = method;
    judged.path = target->path;
    judged.scheme = target->scheme;
  }
  judged.outcome = policy::judge_permission(policy, request);
  return judged;
}

Result<JudgedCheck> judge_local_action(const policy::Policy& policy,
                                       policy::PermissionRequest request) {
  std::string_view subject = trim(request.target);
  if (request.action_type == "file_access") {
    request.tool = "file";
    request.args = {request.target};
  } else {
    auto arguments = check_arguments(request.metadata);
    if (!arguments) return fail(arguments);
    request.tool = request.target;
    request.args = std::move(*arguments);
    // A target may be a whole command line, whose arguments may hold secrets.
    subject = subject.substr(0, subject.find_first_of(" \t\n"));
  }
  return JudgedCheck{.outcome = policy::judge_permission(policy, request),
                     .method = request.action_type,
                     .path = std::string(subject.substr(0, subject.find('?')))};
}

}  // namespace

Result<JudgedCheck> judge_check(const policy::Policy& policy, const PermissionCheck& check) {
  const std::string& type = check.action_type;
  const bool network = type == "network_call";
  if (!network && type != "tool_exec" && type != "shell_exec" && type != "file_access") {
    return fail(Fault::Malformed,
                "field \"action_type\" must be one of tool_exec, shell_exec, file_access, "
                "network_call");
  }
  if (trim(check.target).empty()) return unusable("the target is blank");
  if (has_nul(check.target)) return unusable("the target holds a NUL");

  policy::PermissionRequest request{.action_type = type,
                                    .target = check.target,
                                    .metadata = check.metadata.value_or(CheckMetadata())};
  return network ? judge_network_call(policy, std::move(request))
                 : judge_local_action(policy, std::move(request));
}

}  // namespace outcall::wire
