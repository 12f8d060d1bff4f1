#include "shim/request.hpp"

#include <cstdlib>
#include <optional>
#include <thread>

#include "core/host.hpp"
#include "shim/exit.hpp"
#include "wire/json.hpp"

namespace outcall::shim {
namespace {

// A JSON string is a YAML string too.
std::string yaml_string(std::string_view text) {
  return wire::serialize(wire::to_json(printable(text)));
}

Result<std::string> rule_file_allowing(std::string_view target,
                                       const std::optional<std::string>& reason) {
  if (target.contains("://")) {
    return fail(Fault::Invalid, "request takes HOST[:PORT], not a URL");
  }
  const auto parts = split_host_port(target);
  if (!parts) return fail(parts);
  std::string file = "version: \"1\"\nrules:\n  - id: requested\n";
  if (reason) file += fmt::format("    description: {}\n", yaml_string(*reason));
  file += fmt::format("    hosts: [{}]\n", yaml_string(parts->host));
  if (parts->port) file += fmt::format("    ports: [{}]\n", *parts->port);
  return file + "    action: allow\n";
}

int status_of_decision(const wire::RequestProgress& decided) {
  if (decided.status == wire::RequestStatus::Approved) return EXIT_SUCCESS;
  return complain(kExitFailed,
                  fmt::format("request {} was {}{}", decided.id, wire::enum_name(decided.status),
                              decided.reason ? ": " + *decided.reason : ""));
}

}  // namespace

Result<HostRequest> read_host_request(std::span<const std::string> arguments) {
  constexpr std::string_view kJoinedReason = "--reason=";
  HostRequest request;
  std::optional<std::string> target;
  std::optional<std::string> reason;
  bool understood = true;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const std::string& word = arguments[i];
    if (word == "--wait") {
      request.wait = true;
    } else if (word == "--reason" && i + 1 < arguments.size()) {
      reason = arguments[++i];
    } else if (word.starts_with(kJoinedReason)) {
      reason = word.substr(kJoinedReason.size());
    } else {
      understood = understood && !word.starts_with('-') && !target;
      target = word;
    }
  }
  if (!understood || !target) {
    return fail(Fault::Invalid, "request takes HOST[:PORT] [--reason TEXT] [--wait]");
  }
  auto file = rule_file_allowing(*target, reason);
  if (!file) return fail(file);
  request.rules.rule_file = std::move(*file);
  return request;
}

int await_decision(const std::function<Result<wire::RequestProgress>()>& progress,
                   const Watch& watch) {
  auto last_answer = std::chrono::steady_clock::now();
  for (;;) {
    std::this_thread::sleep_for(watch.interval);
    const auto answer = progress();
    const auto now = std::chrono::steady_clock::now();
    if (answer && answer->status != wire::RequestStatus::Pending)
      return status_of_decision(*answer);
    if (answer) last_answer = now;
    // A daemon that has just returned refuses callers until it has heard from Docker.
    if (!answer &&
        (answer.error().fault == Fault::NotFound || now - last_answer >= watch.patience)) {
      return complain(kExitNoDaemon, answer.error().message);
    }
  }
}

}  // namespace outcall::shim
