#include "control/audit/streams.hpp"

#include "control/audit/schema.hpp"
#include "control/audit/time.hpp"

namespace outcall::control {
namespace {

template <class Enum>
std::optional<Enum> stored_choice(std::string_view name) {
  if (name.empty()) return std::nullopt;
  const auto value = wire::from_json<Enum>(wire::to_json(name));
  return value ? std::optional(*value) : std::nullopt;
}

}  // namespace

IdRange ids_between(Sqlite& file, std::int64_t from_ms, std::int64_t to_ms) {
  IdRange range;
  file.run("SELECT min(first_id), max(last_id) FROM clock WHERE start > ? AND start <= ?",
           {from_ms - kMinuteMs, to_ms},
           [&](const Sqlite::Row& row) { range = {row.integer(0), row.integer(1)}; });
  return range;
}

std::vector<Streams::Found> Streams::matching(const AuditFilter& filter, IdRange range,
                                              bool and_losses) {
  std::vector<Found> found;
  file_.run(
      "SELECT id, first_id, last_id, count, source FROM streams "
      "WHERE last_id >= ?1 AND first_id <= ?2 AND (?3 IS NULL OR layer = ?3) "
      "AND (?4 IS NULL OR rule = ?4) "
      "AND (?5 IS NULL OR decision = ?5 OR (?6 AND decision = '' AND counts_as = ?5))",
      {range.first, range.last, filter.layer, filter.rule, filter.decision, and_losses},
      [&](const Sqlite::Row& row) {
        if (filter.agent || filter.container) {
          const AuditSource& from = *source(row.integer(4));
          if (!filter.admits_container(from.container_id, from.name)) return;
        }
        found.push_back({row.integer(0),
                         {row.integer(1), row.integer(2)},
                         static_cast<std::uint64_t>(row.integer(3))});
      });
  return found;
}

const AuditSourcePtr& Streams::source(std::int64_t id) {
  AuditSourcePtr& known = sources_[id];
  if (known) return known;
  const auto read = std::make_shared<AuditSource>();
  file_.run("SELECT container_id, name, image, tally, terms FROM sources WHERE id = ?", {id},
            [&](const Sqlite::Row& row) {
              read->container_id = row.text(0);
              read->name = row.text(1);
              read->image = row.text(2);
              read->tally = row.integer(3);
              read->terms = row.text(4);
            });
  return known = read;
}

const AuditEntry& Streams::shared(std::int64_t stream) {
  AuditEntry& entry = streams_[stream];
  if (entry.source) return entry;
  wire::AuditRecord& r = entry.record;
  std::int64_t from = 0;
  file_.run(
      "SELECT source, layer, decision, counts_as, nullif(rule, ''), tier, protocol, "
      "nullif(scheme, '') FROM streams WHERE id = ?",
      {stream}, [&](const Sqlite::Row& row) {
        from = row.integer(0);
        r.layer = stored_choice<wire::Layer>(row.text(1)).value_or(wire::Layer::System);
        r.decision = stored_choice<policy::Action>(row.text(2)).value_or(policy::Action::Block);
        for (const CountsAs counted : {CountsAs::Allowed, CountsAs::Blocked}) {
          if (row.text(3) == counts_as_name(counted)) entry.counts_as = counted;
        }
        r.rule = row.text_or_null(4);
        r.tier = stored_choice<policy::Tier>(row.text(5));
        r.protocol = stored_choice<Protocol>(row.text(6));
        r.scheme = row.text_or_null(7);
      });
  entry.source = source(from);
  r.container_id = entry.source->container_id;
  return entry;
}

}  // namespace outcall::control
