#include "control/audit/entry.hpp"

#include "control/audit/time.hpp"
#include "core/agent_name.hpp"

namespace outcall::control {

CountsAs counts_as(const wire::AuditRecord& record) {
  if (record.decision == policy::Action::Allow) return CountsAs::Allowed;
  const bool answered_later =
      record.decision == policy::Action::Ask && record.layer != wire::Layer::Permission;
  return answered_later ? CountsAs::Nothing : CountsAs::Blocked;
}

std::string host_or_address(const wire::AuditRecord& record) {
  return record.host.value_or(record.address ? record.address->text() : "");
}

std::string folding_key(const AuditEntry& entry) {
  const wire::AuditRecord& r = entry.record;
  constexpr std::size_t kUsualSize = 192;
  std::string key;
  key.reserve(kUsualSize);
  const auto number = [&](auto value) {
    key.append(reinterpret_cast<const char*>(&value), sizeof(value));
  };
  const auto text = [&](std::string_view value) {
    number(static_cast<std::uint16_t>(value.size()));
    key += value;
  };
  number(r.layer);
  number(r.decision);
  number(entry.counts_as);
  number(r.port.value_or(0));
  number(r.protocol ? static_cast<int>(*r.protocol) : -1);
  number(r.tier ? static_cast<int>(*r.tier) : -1);
  text(entry.source->container_id);
  text(entry.source->name);
  number(r.address.value_or(IpAddress()).bytes());
  text(r.reason);
  for (const auto* field : {&r.host, &r.record_type, &r.scheme, &r.method, &r.path, &r.rule}) {
    text(*field ? std::string_view(**field) : std::string_view());
  }
  return key;
}

AuditEntry loss_of(const AuditEntry& entry) {
  const std::string_view what = entry.counts_as == CountsAs::Allowed   ? "allowed traffic"
                                : entry.counts_as == CountsAs::Blocked ? "blocked traffic"
                                                                       : "questions and actions";
  return {.source = entry.source,
          .record = {.time_ms = entry.record.time_ms,
                     .layer = wire::Layer::System,
                     .reason = fmt::format("lost records of {}", what),
                     .count = entry.record.count},
          .counts_as = entry.counts_as,
          .bytes = entry.bytes};
}

boost::json::object entry_json(const AuditEntry& entry) {
  const wire::AuditRecord& record = entry.record;
  const auto or_null = [](std::string_view text) {
    return text.empty() ? wire::Json() : wire::to_json(text);
  };
  const bool is_verdict = wire::gives_verdicts(record.layer);
  constexpr std::size_t kFields = 19;
  boost::json::object json(kFields);
  json["id"] = entry.id;
  json["time"] = format_time_ms(record.time_ms);
  json["container"] = or_null(entry.source->name);
  json["container_id"] = or_null(entry.source->container_id);
  json["agent"] = or_null(agent_name(entry.source->name));
  json["layer"] = wire::to_json(record.layer);
  json["host"] = wire::to_json(record.host);
  json["address"] = wire::to_json(record.address);
  json["port"] = wire::to_json(record.port);
  json["protocol"] = wire::to_json(record.protocol);
  json["record_type"] = wire::to_json(record.record_type);
  json["method"] = wire::to_json(record.method);
  json["path"] = wire::to_json(record.path);
  json["decision"] = is_verdict ? wire::to_json(record.decision) : wire::Json();
  json["rule"] = wire::to_json(record.rule);
  json["reason"] = wire::to_json(record.reason);
  const bool proxied = record.layer == wire::Layer::Http || record.layer == wire::Layer::Tunnel;
  json["bytes_sent"] = proxied ? wire::to_json(entry.bytes.sent) : wire::Json();
  json["bytes_received"] = proxied ? wire::to_json(entry.bytes.received) : wire::Json();
  json["count"] = record.count;
  return json;
}

}  // namespace outcall::control
