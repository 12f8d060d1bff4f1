#include <algorithm>
#include <array>
#include <cstdio>

#include <fmt/format.h>

#include "cli/audit_text.hpp"
#include "cli/commands/commands.hpp"
#include "cli/events.hpp"
#include "cli/output.hpp"

namespace outcall::cli {
namespace {

constexpr int kLatestRecords = 100;
constexpr int kRecordsPerPage = 1000;

std::string format_bytes(std::int64_t bytes) {
  if (bytes < 1000) return fmt::format("{} B", bytes);
  double size = static_cast<double>(bytes) / 1000;
  std::size_t unit = 0;
  constexpr std::array kUnits{"kB", "MB", "GB", "TB"};
  for (; size >= 999.95 && unit + 1 < kUnits.size(); ++unit) size /= 1000;
  return fmt::format("{:.1f} {}", size, kUnits[unit]);
}

std::string describe_record(const wire::Json& record) {
  const auto text = [&](std::string_view pointer) { return wire::text_at(record, pointer); };
  std::vector<std::string> parts;
  if (const std::string request = logged_request(record); !request.empty())
    parts.push_back(request);
  if (const std::int64_t count = wire::integer_at(record, "/count"); count > 1) {
    parts.push_back(fmt::format("x{}", count));
  }
  const std::string_view reason = text("/reason");
  if (text("/rule").empty()) {
    parts.emplace_back(reason);
  } else if (reason.ends_with(" by rule")) {
    parts.push_back(fmt::format("rule {}", text("/rule")));
  } else {
    parts.push_back(fmt::format("{} (rule {})", reason, text("/rule")));
  }
  const std::int64_t sent = wire::integer_at(record, "/bytes_sent");
  const std::int64_t received = wire::integer_at(record, "/bytes_received");
  if (sent != 0 || received != 0) {
    parts.push_back(fmt::format("{} out, {} in", format_bytes(sent), format_bytes(received)));
  }
  return fmt::format("{}", fmt::join(parts, "  "));
}

// Its columns only widen, as lines go out before all are known.
class RecordPrinter {
 public:
  explicit RecordPrinter(bool as_json) : as_json_(as_json) {}

  void print(const boost::json::array& records) {
    for (const wire::Json& record : records) {
      container_width_ = std::max(container_width_, cell(record, "/container").size());
      layer_width_ = std::max(layer_width_, cell(record, "/layer").size());
    }
    for (const wire::Json& record : records) {
      if (as_json_) {
        print_json(record);
        continue;
      }
      const std::string decision = cell(record, "/decision");
      print_text(printable(fmt::format("{}  {:<{}}  {:<{}}  {:<5}  {}", cell(record, "/time"),
                                       cell(record, "/container"), container_width_,
                                       cell(record, "/layer"), layer_width_, decision,
                                       describe_record(record))),
                 decision == "block" ? Colour::Red : Colour::None);
    }
    std::fflush(stdout);
  }

 private:
  bool as_json_;
  std::size_t container_width_ = 0;
  std::size_t layer_width_ = 6;
};

void print_log_summary(const wire::Json& summary) {
  Rows rows{{"AGENT", "HOST", "ALLOWED", "BLOCKED", "SENT", "RECEIVED"}};
  for (const wire::Json& row : wire::array_at(summary, "/hosts")) {
    const std::string agent(wire::text_at(row, "/agent"));
    const bool is_lookup = wire::integer_at(row, "/port") == 0;
    const auto bytes = [&](std::string_view pointer) {
      return is_lookup ? "-" : format_bytes(wire::integer_at(row, pointer));
    };
    rows.push_back({agent.empty() ? "-" : agent, logged_destination(row), cell(row, "/allowed"),
                    cell(row, "/blocked"), bytes("/bytes_sent"), bytes("/bytes_received")});
  }
  if (rows.size() > 1) print_table(rows);
  const std::int64_t lost = wire::integer_at(summary, "/lost");
  print_line("{} allowed, {} blocked{}", cell(summary, "/allowed"), cell(summary, "/blocked"),
             lost == 0 ? "" : fmt::format("; the details of {} were lost", lost));
}

// `query` holds the bound above.
Result<> print_history(const Client& client, const std::string& query, bool whole,
                       RecordPrinter& printer) {
  for (std::int64_t after = 0;;) {
    const auto page =
        client.get(whole ? fmt::format("/audit?{}limit={}&after={}", query, kRecordsPerPage, after)
                         : fmt::format("/audit?{}limit={}", query, kLatestRecords));
    if (!page) return fail(page);
    boost::json::array records = wire::array_at(*page, "/records");
    if (!whole) std::reverse(records.begin(), records.end());
    printer.print(records);
    after = wire::integer_at(*page, "/next");
    if (!whole || after == 0) return {};
  }
}

// The daemon drops a reader that is slow, as one behind a pager is, so this resumes.
Result<int> follow_log(const Client& client, std::string query, std::int64_t last_id,
                       RecordPrinter& printer) {
  if (!query.empty()) query.pop_back();
  while (true) {
    auto stream = client.follow(query.empty() ? "/events" : "/events?" + query, last_id);
    if (!stream) return fail(stream);
    Events events(std::move(*stream));
    while (const auto event = events.next()) {
      if (event->name != "audit") continue;
      last_id = wire::integer_at(event->data, "/id");
      printer.print(boost::json::array(1, event->data));
    }
  }
}

Result<int> show_log(const Arguments& arguments, const Client& client) {
  auto query = audit_query(arguments).transform(query_text);
  if (!query) return fail(query);
  const bool follow = arguments.has("--follow");
  if (follow && (arguments.has("--summary") || arguments.has("--until"))) {
    return bad_usage("--follow goes with neither --summary nor --until");
  }
  if (arguments.has("--summary")) {
    if (!query->empty()) query->pop_back();
    return show(arguments,
                client.get(query->empty() ? "/audit/summary" : "/audit/summary?" + *query),
                print_log_summary);
  }

  // History ends here, however fast records come, and following begins.
  const auto newest = client.get("/audit?limit=1");
  if (!newest) return fail(newest);
  const std::int64_t last_id = wire::integer_at(*newest, "/records/0/id");
  RecordPrinter printer(arguments.has("--json"));
  const auto printed = print_history(client, fmt::format("{}before={}&", *query, last_id + 1),
                                     arguments.has("--since"), printer);
  if (!printed) return fail(printed);
  if (!follow) return 0;
  return follow_log(client, std::move(*query), last_id, printer);
}

}  // namespace

void add_log_command(Commands& commands) {
  commands.push_back(
      {"log",
       "Show what agents tried, and what the operator did",
       {{.name = "--follow", .help = "Go on printing new records", .letter = 'f'},
        {"--agent", "AGENT", "Only this agent's"},
        {"--container", "NAME", "Only this container's, by name or ID"},
        {"--blocked", "", "Only what was blocked"},
        {"--host", "HOST", "Only those for this name or address"},
        {"--rule", "ID", "Only what this rule decided"},
        {"--layer", "LAYER", "dns, http, tunnel, packet, permission, operator or system"},
        {"--since", "WHEN", "All since then, and not only the last 100"},
        {"--until", "WHEN", "None after then"},
        {"--summary", "", "Count by agent and host instead"},
        {"--json", "", "Print one record a line, or the summary, as JSON"}},
       show_log,
       "WHEN is a time ago, such as 90s, 10m or 1h, or a date such as 2027-03-09T08:15:00Z.\n\n"
       "Examples:\n"
       "  outcall log --follow --blocked\n"
       "  outcall log --container scout-1 --since 1h --summary\n"});
}

}  // namespace outcall::cli
