#pragma once

// Readings of the audit's file. Each may take long, so none runs on control's thread.

#include <cstdint>
#include <deque>
#include <limits>
#include <optional>
#include <vector>

#include "control/audit/entry.hpp"
#include "control/audit/filter.hpp"
#include "wire/audit_summary.hpp"

namespace outcall::control {

class Sqlite;

struct PageRange {
  std::int64_t after = 0;  // Neither of these two ids is included.
  std::int64_t before = std::numeric_limits<std::int64_t>::max();
  std::size_t limit = 100;
  bool oldest_first = false;
};

struct AuditPage {
  std::vector<AuditEntry> entries;
  bool more = false;
};

// Each is the latest of its kind, with the count and bytes of them all. To ask its question again:
// - The caller is `source->name` (the agent follows from it), `image` and `container_id`, which is
//   empty if it was not identified.
// - A lookup has `record_type`. A request, or a permission check for a URL, has `scheme`, `method`
//   and `path`. Another permission check has its action type in `method`.
// - Under a flood `path` may be absent. One of wire::kMaxRecordedText bytes may have been cut.
struct DistinctVerdicts {
  static constexpr std::size_t kMost = 200000;

  std::deque<AuditEntry> entries;  // Newest first.
  bool complete = true;            // False if older ones were left out, past `kMost`.
  std::uint64_t lost = 0;          // Verdicts of which only the number is known.
};

struct SummaryQuery {
  static constexpr std::size_t kMaxHosts = 5000;
  static constexpr std::int64_t kMaxBuckets = 10000;

  AuditFilter filter;
  std::optional<std::int64_t> bucket_secs;
  std::int64_t now_ms = 0;                   // Where a series ends, without `until_ms`.
  std::vector<std::int64_t> except_tallies;  // Their verdicts count only in the series.
  wire::AuditSummary start;                  // What those tallies hold.
};

Result<AuditPage> read_page(Sqlite& file, const AuditFilter& filter, const PageRange& range);
Result<DistinctVerdicts> read_distinct_verdicts(Sqlite& file, const AuditFilter& filter);
Result<wire::AuditSummary> read_summary(Sqlite& file, const SummaryQuery& query);

}  // namespace outcall::control
