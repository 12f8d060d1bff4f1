#include "control/audit/filter.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "control/audit/time.hpp"
#include "core/agent_name.hpp"
#include "core/host.hpp"
#include "wire/audit_record.hpp"
#include "wire/json.hpp"

namespace outcall::control {
namespace {

template <class Enum>
Result<> take_choice(std::optional<std::string>& field, const std::string& value) {
  std::vector<std::string_view> choices;
  boost::mp11::mp_for_each<boost::describe::describe_enumerators<Enum>>(
      [&](auto choice) { choices.push_back(wire::enum_name(choice.value)); });
  field = value;
  if (std::ranges::contains(choices, value)) return {};
  return fail(Fault::Invalid, "it must be one of {}", fmt::join(choices, ", "));
}

Result<> take_time(std::optional<std::int64_t>& field, const std::string& value) {
  return parse_time_ms(value).transform([&](std::int64_t time_ms) { field = time_ms; });
}

Result<> take_filter(AuditFilter& filter, const std::string& key, const std::string& value) {
  if (key == "layer") return take_choice<wire::Layer>(filter.layer, value);
  if (key == "decision") return take_choice<policy::Action>(filter.decision, value);
  if (key == "since") return take_time(filter.since_ms, value);
  if (key == "until") return take_time(filter.until_ms, value);
  if (key == "agent") {
    filter.agent = value;
  } else if (key == "container") {
    filter.container = value;
  } else if (key == "rule") {
    filter.rule = value;
  } else if (key == "host") {
    // A lookup may be for a name that no host could have.
    const auto host = Host::parse(value);
    filter.host = host ? std::string(host->text()) : to_lower(value);
  } else {
    return fail(Fault::Invalid,
                "the filters are agent, container, layer, decision, host, rule, since and until");
  }
  if (value.empty()) return fail(Fault::Invalid, "it must not be empty");
  return {};
}

}  // namespace

Result<AuditFilter> AuditFilter::parse(const std::map<std::string, std::string>& query,
                                       std::initializer_list<std::string_view> others) {
  AuditFilter filter;
  for (const auto& [key, value] : query) {
    if (std::ranges::contains(others, key)) continue;
    if (const auto taken = take_filter(filter, key, value); !taken) {
      return fail(Fault::Invalid, "bad filter {}: {}", quote(key), taken.error().message);
    }
  }
  return filter;
}

bool AuditFilter::admits_container(std::string_view id, std::string_view name) const {
  constexpr std::size_t kShortId = 12;
  if (agent && *agent != agent_name(name)) return false;
  return !container || *container == name || *container == id ||
         (container->size() >= kShortId && id.starts_with(*container));
}

}  // namespace outcall::control
