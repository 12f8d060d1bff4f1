#include <algorithm>
#include <cstdlib>
#include <set>

#include <boost/unordered/unordered_flat_map.hpp>

#include "control/audit/reader.hpp"
#include "control/audit/streams.hpp"
#include "control/audit/time.hpp"

namespace outcall::control {
namespace {

// The first `wanted` ids in a page's order, of those that it is offered.
class FirstIds {
 public:
  FirstIds(IdRange range, std::size_t wanted, bool ascending)
      : range_(range), wanted_(wanted), ascending_(ascending) {}

  void offer(std::int64_t id) {
    ids_.insert(id);
    if (ids_.size() > wanted_) ids_.erase(ascending_ ? std::prev(ids_.end()) : ids_.begin());
    if (ids_.size() < wanted_) return;
    if (ascending_) {
      range_.last = *ids_.rbegin();
    } else {
      range_.first = *ids_.begin();
    }
  }

  // Where an id must lie to be of use.
  IdRange range() const { return range_; }
  std::vector<std::int64_t> in_order() const {
    if (ascending_) return {ids_.begin(), ids_.end()};
    return {ids_.rbegin(), ids_.rend()};
  }

 private:
  IdRange range_;
  std::size_t wanted_;
  bool ascending_;
  std::set<std::int64_t> ids_;
};

// SQLite would sort all the records of the streams. This takes the head of each, and the more it
// has, the fewer of the next stream's it must look at.
std::vector<std::int64_t> find_ids(Sqlite& file, Streams& streams, const AuditFilter& filter,
                                   const PageRange& page) {
  const std::int64_t since = filter.since_ms.value_or(0);
  const std::int64_t until = filter.until_ms.value_or(kEndOfTimeMs);
  const bool timed = filter.since_ms || filter.until_ms;
  if (page.after >= page.before) return {};
  IdRange range{page.after + 1, page.before - 1};
  if (timed) {
    const IdRange within = ids_between(file, since, until);
    range = {std::max(range.first, within.first), std::min(range.last, within.last)};
  }
  const bool by_stream = filter.agent || filter.container || filter.layer || filter.decision ||
                         filter.rule || filter.host;
  const std::string sql =
      fmt::format("SELECT id FROM records {} id BETWEEN ?3 AND ?4 {} ORDER BY id {} LIMIT ?7",
                  filter.host ? "INDEXED BY by_host WHERE host = ?1 AND stream = ?2 AND"
                  : by_stream ? "INDEXED BY by_stream WHERE stream = ?2 AND"
                              : "NOT INDEXED WHERE",
                  timed ? "AND time BETWEEN ?5 AND ?6" : "", page.oldest_first ? "ASC" : "DESC");

  std::vector<Streams::Found> found{{.records = range}};
  if (by_stream) found = streams.matching(filter, range, false);
  std::sort(found.begin(), found.end(), [&](const auto& a, const auto& b) {
    return page.oldest_first ? a.records.first < b.records.first : a.records.last > b.records.last;
  });
  FirstIds ids(range, page.limit + 1, page.oldest_first);
  for (const Streams::Found& stream : found) {
    const IdRange useful = ids.range();
    if (stream.records.last < useful.first || stream.records.first > useful.last) continue;
    file.run(sql, {filter.host, stream.id, useful.first, useful.last, since, until, page.limit + 1},
             [&](const Sqlite::Row& row) { ids.offer(row.integer(0)); });
  }
  return ids.in_order();
}

AuditEntry stored_entry(const Sqlite::Row& row, Streams& streams) {
  AuditEntry entry = streams.shared(row.integer(2));
  wire::AuditRecord& record = entry.record;
  entry.id = row.integer(0);
  record.time_ms = row.integer(1);
  if (row.text(3) != row.text(4)) record.host = row.text(3);
  if (!row.is_null(4)) record.address = IpAddress::parse(row.text(4)).value_or(IpAddress());
  if (!row.is_null(5)) record.port = static_cast<std::uint16_t>(row.integer(5));
  record.record_type = row.text_or_null(6);
  record.method = row.text_or_null(7);
  record.path = row.text_or_null(8);
  record.reason = row.text(9);
  record.count = row.integer(10);
  entry.bytes.sent = row.integer(11);
  entry.bytes.received = row.integer(12);
  return entry;
}

// Says whether more pages follow.
template <class Visit>
Result<bool> visit_page(Sqlite& file, const AuditFilter& filter, const PageRange& range,
                        const Visit& visit) {
  file.run("BEGIN");
  Streams streams(file);
  std::vector<std::int64_t> ids = find_ids(file, streams, filter, range);
  const bool more = ids.size() > range.limit;
  if (more) ids.pop_back();
  const std::string sql =
      fmt::format("SELECT * FROM records WHERE id BETWEEN ? AND ? ORDER BY id {}",
                  range.oldest_first ? "ASC" : "DESC");
  // Neighbours are read together, which spares a search for each.
  for (auto first = ids.begin(); first != ids.end();) {
    auto last = first;
    while (last + 1 != ids.end() && std::abs(last[1] - last[0]) == 1) ++last;
    file.run(sql, {std::min(*first, *last), std::max(*first, *last)},
             [&](const Sqlite::Row& row) { visit(stored_entry(row, streams)); });
    first = last + 1;
  }
  file.run("COMMIT");
  if (!file.status()) return fail(file.status());
  return more;
}

}  // namespace

Result<AuditPage> read_page(Sqlite& file, const AuditFilter& filter, const PageRange& range) {
  AuditPage page;
  const auto more = visit_page(
      file, filter, range, [&](AuditEntry&& entry) { page.entries.push_back(std::move(entry)); });
  if (!more) return fail(more);
  page.more = *more;
  return page;
}

// By pages, so that no transaction is long enough to hold the writer up.
Result<DistinctVerdicts> read_distinct_verdicts(Sqlite& file, const AuditFilter& filter) {
  DistinctVerdicts found;
  boost::unordered_flat_map<std::string, AuditEntry*> by_key;
  std::int64_t oldest = PageRange().before;
  const auto add = [&](AuditEntry&& entry) {
    oldest = entry.id;
    if (!found.complete) return;
    if (!wire::gives_verdicts(entry.record.layer)) {
      if (entry.counts_as != CountsAs::Nothing) found.lost += entry.record.count;
      return;
    }
    AuditEntry*& latest = by_key[folding_key(entry)];
    if (latest != nullptr) {
      latest->record.count += entry.record.count;
      latest->bytes += entry.bytes;
    } else if (found.entries.size() < DistinctVerdicts::kMost) {
      latest = &found.entries.emplace_back(std::move(entry));
    } else {
      found.complete = false;
    }
  };
  while (true) {
    const auto more = visit_page(file, filter, {.before = oldest, .limit = 10000}, add);
    if (!more) return fail(more);
    if (!*more || !found.complete) return found;
  }
}

}  // namespace outcall::control
