#include "cli/audit_text.hpp"

#include <algorithm>

#include "cli/duration.hpp"
#include "io/http_client.hpp"

namespace outcall::cli {
namespace {

// A date is left for the daemon to check.
Result<std::string> moment_of(std::string_view option, const std::string& text) {
  if (text.size() > 4 && text[4] == '-') return text;
  const auto ago = parse_duration(text);
  if (!ago) return bad_argument(option, ago);
  const auto now = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  return format_time(now - std::min(*ago, now.time_since_epoch()));
}

}  // namespace

Result<AuditQuery> audit_query(const Arguments& arguments) {
  AuditQuery query;
  for (const std::string key : {"agent", "container", "layer", "host", "rule", "since", "until"}) {
    auto value = arguments.value("--" + key);
    if (!value) continue;
    if (key == "since" || key == "until") {
      const auto moment = moment_of("--" + key, *value);
      if (!moment) return fail(moment);
      value = *moment;
    }
    query[key] = *value;
  }
  if (arguments.has("--blocked")) query["decision"] = "block";
  return query;
}

std::string query_text(const AuditQuery& query) {
  std::string text;
  for (const auto& [key, value] : query) text += fmt::format("{}={}&", key, io::url_escape(value));
  return text;
}

std::string logged_destination(const wire::Json& item) {
  std::string host(wire::text_at(item, "/host"));
  if (host.empty()) host = wire::text_at(item, "/address");
  const std::int64_t port = wire::integer_at(item, "/port");
  if (port == 0) return host;
  if (host.contains(':')) host = "[" + host + "]";
  return fmt::format("{}:{}{}", host, port,
                     wire::text_at(item, "/protocol") == "udp" ? "/udp" : "");
}

std::string logged_request(const wire::Json& record) {
  const auto text = [&](std::string_view pointer) { return wire::text_at(record, pointer); };
  const std::string request = fmt::format("{}{} {}{}", text("/record_type"),
                                          text("/method") == "CONNECT" ? "" : text("/method"),
                                          logged_destination(record), text("/path"));
  return std::string(trim(request));
}

}  // namespace outcall::cli
