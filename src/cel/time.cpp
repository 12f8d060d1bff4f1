// Timestamps, of the years 1 to 9999, and durations, of as many nanoseconds as an int holds.

#include <memory>

#include <unicode/putil.h>
#include <unicode/timezone.h>
#include <unicode/udata.h>

#include "cel/library.hpp"
#include "cel/time_text.hpp"
#include "core/text.hpp"

namespace outcall::cel {
namespace {

// Holds any timestamp in nanoseconds, and any sum of two times.
using WideNanos = __int128;

constexpr std::int64_t kFirstSecond = -62'135'596'800;
constexpr std::int64_t kLastSecond = 253'402'300'799;

WideNanos total_nanos(Value time) {
  if (time.is(Kind::Duration)) return time.as_int();
  return WideNanos{time.as_timestamp().seconds} * kNanosPerSecond + time.as_timestamp().nanos;
}

Value checked_timestamp(WideNanos nanos) {
  const WideNanos fraction = (nanos % kNanosPerSecond + kNanosPerSecond) % kNanosPerSecond;
  const WideNanos seconds = (nanos - fraction) / kNanosPerSecond;
  if (seconds < kFirstSecond || seconds > kLastSecond) {
    return Value::error("the timestamp is outside the years 1 to 9999");
  }
  return Value::timestamp(
      {static_cast<std::int64_t>(seconds), static_cast<std::uint32_t>(fraction)});
}

Value checked_duration(WideNanos nanos) {
  const auto narrow = static_cast<std::int64_t>(nanos);
  return narrow == nanos ? Value::duration(narrow) : Value::error("the duration is over 292 years");
}

template <Value (*Checked)(WideNanos), int Sign>
Value time_sum(Call& call) {
  return Checked(total_nanos(call[0]) + Sign * total_nanos(call[1]));
}

Value timestamp_from_string(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  const auto time = parse_timestamp(call.text(0));
  if (!time) return call.refuse(call[0], "is not a timestamp such as 2030-01-31T12:00:00Z");
  return checked_timestamp(total_nanos(Value::timestamp(*time)));
}

Value duration_from_string(Call& call) {
  if (!call.afford_decoding(0)) return over_budget();
  const auto nanos = parse_duration(call.text(0));
  if (!nanos) return call.refuse(call[0], "is not a duration such as 1h30m, of at most 292 years");
  return Value::duration(*nanos);
}

// Seconds east of UTC in an IANA zone.
std::optional<int> zone_offset(std::string_view name, std::int64_t seconds) {
  if (name.size() > 64 || !is_alnum_or(name, "/_+-")) return std::nullopt;
  // The zones are in the library itself. A confined process could not look for newer ones in
  // files, and every process must give the same answer.
  [[maybe_unused]] static const UErrorCode kNoFiles = [] {
    UErrorCode status = U_ZERO_ERROR;
    udata_setFileAccess(UDATA_NO_FILES, &status);
    u_setTimeZoneFilesDirectory("", &status);
    return status;
  }();
  const std::unique_ptr<icu::TimeZone> zone(icu::TimeZone::createTimeZone(
      icu::UnicodeString(name.data(), static_cast<std::int32_t>(name.size()), US_INV)));
  if (zone == nullptr || *zone == icu::TimeZone::getUnknown()) return std::nullopt;
  std::int32_t standard = 0;
  std::int32_t summer = 0;
  UErrorCode status = U_ZERO_ERROR;
  zone->getOffset(static_cast<UDate>(seconds) * 1000, /*local=*/0, standard, summer, status);
  if (U_FAILURE(status) != 0) return std::nullopt;
  return (standard + summer) / 1000;
}

// The offset in force at the call's timestamp, in the call's zone or else in UTC.
std::optional<int> offset_in_force(Call& call) {
  if (call.size() == 1) return 0;
  if (const auto fixed = parse_utc_offset(call.text(1))) return fixed;
  if (!call.afford(256 * kStep)) return std::nullopt;
  return zone_offset(call.text(1), call[0].as_timestamp().seconds);
}

Value refuse_zone(const Call& call) {
  return call.refuse(call[1], "is not a time zone such as Europe/Paris or +01:00");
}

template <int CivilTime::* Field, int Base = 0>
Value calendar_field(Call& call) {
  const auto offset = offset_in_force(call);
  if (!offset) return refuse_zone(call);
  return Value::integer(CivilTime(call[0].as_timestamp().seconds + *offset).*Field - Base);
}

Value timestamp_milliseconds(Call& call) {
  if (!offset_in_force(call)) return refuse_zone(call);
  return Value::integer(call[0].as_timestamp().nanos / 1'000'000);
}

template <std::int64_t Seconds>
Value whole_units(Call& call) {
  return Value::integer(call.integer(0) / kNanosPerSecond / Seconds);
}

void add_time_conversions(Library& library) {
  const auto add = [&](std::string_view name, Kind from, Kind to, Implementation implementation) {
    library.add(Form::Call, name, {from}, to, implementation);
  };
  add("timestamp", Kind::String, Kind::Timestamp, timestamp_from_string);
  add("timestamp", Kind::Int, Kind::Timestamp,
      [](Call& call) { return checked_timestamp(WideNanos{call.integer(0)} * kNanosPerSecond); });
  add("timestamp", Kind::Timestamp, Kind::Timestamp, [](Call& call) { return call[0]; });
  add("duration", Kind::String, Kind::Duration, duration_from_string);
  add("duration", Kind::Duration, Kind::Duration, [](Call& call) { return call[0]; });
  add("int", Kind::Timestamp, Kind::Int,
      [](Call& call) { return Value::integer(call[0].as_timestamp().seconds); });
  add("string", Kind::Timestamp, Kind::String,
      [](Call& call) { return call.make_string(timestamp_text(call[0].as_timestamp())); });
  add("string", Kind::Duration, Kind::String,
      [](Call& call) { return call.make_string(duration_text(call.integer(0))); });
}

void add_time_arithmetic(Library& library) {
  constexpr Kind kMoment = Kind::Timestamp;
  constexpr Kind kSpan = Kind::Duration;
  library.add(Form::Operator, "+", {kMoment, kSpan}, kMoment, time_sum<checked_timestamp, 1>);
  library.add(Form::Operator, "+", {kSpan, kMoment}, kMoment, time_sum<checked_timestamp, 1>);
  library.add(Form::Operator, "+", {kSpan, kSpan}, kSpan, time_sum<checked_duration, 1>);
  library.add(Form::Operator, "-", {kMoment, kSpan}, kMoment, time_sum<checked_timestamp, -1>);
  library.add(Form::Operator, "-", {kMoment, kMoment}, kSpan, time_sum<checked_duration, -1>);
  library.add(Form::Operator, "-", {kSpan, kSpan}, kSpan, time_sum<checked_duration, -1>);
}

void add_time_fields(Library& library) {
  const auto of_timestamp = [&](std::string_view name, Implementation implementation) {
    library.add(Form::Method, name, {Kind::Timestamp}, Kind::Int, implementation);
    library.add(Form::Method, name, {Kind::Timestamp, Kind::String}, Kind::Int, implementation);
  };
  of_timestamp("getFullYear", calendar_field<&CivilTime::year>);
  of_timestamp("getMonth", calendar_field<&CivilTime::month, 1>);
  of_timestamp("getDate", calendar_field<&CivilTime::day>);
  of_timestamp("getDayOfMonth", calendar_field<&CivilTime::day, 1>);
  of_timestamp("getDayOfYear", calendar_field<&CivilTime::day_of_year>);
  of_timestamp("getDayOfWeek", calendar_field<&CivilTime::day_of_week>);
  of_timestamp("getHours", calendar_field<&CivilTime::hour>);
  of_timestamp("getMinutes", calendar_field<&CivilTime::minute>);
  of_timestamp("getSeconds", calendar_field<&CivilTime::second>);
  of_timestamp("getMilliseconds", timestamp_milliseconds);

  const auto of_duration = [&](std::string_view name, Implementation implementation) {
    library.add(Form::Method, name, {Kind::Duration}, Kind::Int, implementation);
  };
  of_duration("getHours", whole_units<3600>);
  of_duration("getMinutes", whole_units<60>);
  of_duration("getSeconds", whole_units<1>);
  of_duration("getMilliseconds",
              [](Call& call) { return Value::integer(call.integer(0) / 1'000'000 % 1000); });
}

}  // namespace

void add_time(Library& library) {
  add_time_conversions(library);
  add_time_arithmetic(library);
  add_time_fields(library);
}

}  // namespace outcall::cel
