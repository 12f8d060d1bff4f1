#include "control/api/rule_context.hpp"

#include <algorithm>
#include <vector>

#include "core/host.hpp"
#include "core/text.hpp"

namespace outcall::control {
namespace {

using policy::Field;

// The parser bounds the depth.
cel::Value cel_value_of(const wire::Json& json, cel::Arena& arena) {
  if (const auto* list = json.if_array()) {
    const auto items = arena.array<cel::Value>(list->size());
    std::transform(list->begin(), list->end(), items.begin(),
                   [&](const wire::Json& item) { return cel_value_of(item, arena); });
    return cel::Value::list(items);
  }
  if (const auto* object = json.if_object()) {
    const auto entries = arena.array<cel::MapEntry>(object->size());
    std::transform(object->begin(), object->end(), entries.begin(), [&](const auto& item) {
      return cel::MapEntry{cel::Value::string(item.key()), cel_value_of(item.value(), arena)};
    });
    return cel::Value::map(entries);
  }
  if (json.is_string()) return cel::Value::string(json.get_string());
  if (json.is_int64()) return cel::Value::integer(json.get_int64());
  if (json.is_uint64()) return cel::Value::uinteger(json.get_uint64());
  if (json.is_double()) return cel::Value::real(json.get_double());
  return json.is_bool() ? cel::Value::boolean(json.get_bool()) : cel::Value();
}

bool has_cel_type(cel::Value value, const cel::Type& type) {
  if (type.kind() == cel::Kind::Dyn) return true;
  if (!value.is(type.kind())) return false;
  const cel::Type element = type.element();
  if (value.is(cel::Kind::List)) {
    return std::all_of(value.as_list().begin(), value.as_list().end(),
                       [&](cel::Value item) { return has_cel_type(item, element); });
  }
  return !value.is(cel::Kind::Map) ||
         std::all_of(value.as_map().begin(), value.as_map().end(),
                     [&](const cel::MapEntry& item) { return has_cel_type(item.value, element); });
}

cel::Value as_a_layer_spells(Field field, cel::Value value, cel::Arena& arena) {
  if (field == Field::Method || field == Field::RecordType) {
    return cel::Value::string(arena.copy(to_upper(value.as_string())));
  }
  if ((policy::set_of(field) & policy::kHostFields) != 0) {
    const auto host = Host::parse(value.as_string());
    const bool usable = host && (host->is_name() || field != Field::Query);
    return cel::Value::string(arena.copy(usable ? host->text() : to_lower(value.as_string())));
  }
  if (field != Field::Headers) return value;
  std::vector<policy::Header> headers;
  for (const cel::MapEntry& entry : value.as_map()) {
    headers.push_back({entry.key.as_string(), entry.value.as_string()});
  }
  return policy::header_map(headers, arena);
}

// `name` is a field, or with `group` the word before a field's dot.
std::unexpected<Error> unknown_context_field(std::string_view name, bool group) {
  std::vector<std::string_view> names;
  for (const cel::Variable& variable : policy::environment().variables()) {
    const std::string_view known = variable.name;
    names.push_back(group ? known.substr(0, known.find('.')) : known);
  }
  const auto close = nearest(name, names);
  return fail(Fault::Invalid, "the context has no field {}{}", quote(name),
              close ? fmt::format("; did you mean {}?", quote(*close)) : "");
}

Result<> fill_context_field(const std::string& name, const wire::Json& json,
                            policy::Context& context, cel::Arena& arena) {
  const auto slot = policy::environment().find(name);
  if (!slot) return unknown_context_field(name, false);
  if (json.is_null()) return {};
  const auto field = static_cast<Field>(*slot);
  const cel::Type& type = policy::environment().variables()[*slot].type;
  const cel::Value value = cel_value_of(json, arena);
  if (!has_cel_type(value, type)) {
    return fail(Fault::Invalid, "context field {} must be of type {}", quote(name), type.text());
  }
  if (field == Field::Port && (value.as_int() < 0 || value.as_int() > UINT16_MAX)) {
    return fail(Fault::Invalid, "context field {} must be from 0 to 65535", quote(name));
  }
  context.set(field, as_a_layer_spells(field, value, arena));
  return {};
}

}  // namespace

Result<> fill_context(const wire::Json& json, policy::Context& context, cel::Arena& arena) {
  if (json.is_null()) return {};
  if (!json.is_object()) return fail(Fault::Invalid, "field \"context\" must be an object");
  const auto& fields = policy::environment().variables();
  for (const auto& group : json.get_object()) {
    const std::string prefix = std::string(group.key()) + ".";
    if (std::none_of(fields.begin(), fields.end(),
                     [&](const cel::Variable& field) { return field.name.starts_with(prefix); })) {
      return unknown_context_field(group.key(), true);
    }
    if (group.value().is_null()) continue;
    if (!group.value().is_object()) {
      return fail(Fault::Invalid, "context field {} must be an object", quote(group.key()));
    }
    for (const auto& item : group.value().get_object()) {
      auto filled =
          fill_context_field(prefix + std::string(item.key()), item.value(), context, arena);
      if (!filled) return filled;
    }
  }
  if (const auto address = Ipv4::parse(context.destination())) context.set_address(*address);
  return {};
}

}  // namespace outcall::control
