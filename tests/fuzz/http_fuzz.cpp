// The input is the bytes of one connection, read both as requests and as responses. If it starts
// with a slash, it is instead a pattern of a rule's `paths`, a space and a path.

#include <algorithm>

#include <re2/re2.h>

#include "fuzz.hpp"
#include "io/http_parser.hpp"
#include "policy/path.hpp"
#include "wire/request_target.hpp"

namespace outcall::fuzz {
namespace {

using HttpKind = io::HttpParser::Kind;

// Listing the readings of longer paths would take most of a run.
constexpr std::size_t kLongestReadPath = 16;

void check_readings(std::string_view path) {
  const auto readings = policy::other_readings(path);
  if (!readings) return;
  require(readings->empty() || !policy::is_plain_path(path), "a plain path has no other reading");
  constexpr std::size_t kKinds = static_cast<std::size_t>(policy::PathStep::DropAuthority) + 1;
  std::vector<policy::PathStep> steps;
  for (std::size_t choices = choices_for(path) % 1000000; choices > 0; choices /= kKinds) {
    steps.push_back(static_cast<policy::PathStep>(choices % kKinds));
  }
  const std::string read = policy::after_steps(path, steps);
  const auto is_read = [&](const policy::PathReading& reading) { return reading.text == read; };
  require(read == path || std::any_of(readings->begin(), readings->end(), is_read),
          "whatever a server makes of a path is judged");
}

void check_path(std::string_view path) {
  const std::string normal = policy::normalised_path(path).value_or(std::string(path));
  require_same(policy::normalised_path(normal).value_or(normal), normal,
               "a normalised path is normal");
  require(wire::is_visible_ascii(normal), "a normalised path is visible ASCII");
  for (const std::string_view trick : {"//", "/./", "/../", "\\", ";", "%2F", "%2E", "%5C"}) {
    require(!normal.contains(trick) && !normal.ends_with("/.."),
            "a normalised path has one reading");
  }
}

void check_pattern(std::string_view pattern, std::string_view path) {
  if (pattern.size() > policy::kMaxPatternSize) return;
  const RE2 regex(policy::pattern_regex(pattern), RE2::Quiet);
  require(
      regex.ok() && RE2::FullMatch(std::string(path), regex) == policy::path_matches(pattern, path),
      "a pattern means what its regular expression does");
}

void check_authority(std::string_view text) {
  const auto authority = wire::parse_authority(text);
  if (!authority) return require_printable(authority.error().message);
  const HostPort target{authority->host, authority->port.value_or(80)};
  const auto again = wire::parse_authority(target.text());
  require(again && again->agrees_with(target) && again->host.address() == target.host.address(),
          "a written authority names the same place");
}

void check_destination(const io::HttpHead& head) {
  if (const auto host = io::find_field(head.fields, "host")) check_authority(*host);
  if (head.method == "CONNECT") return check_authority(head.target);
  const auto target = wire::parse_request_target(head.method, head.target);
  if (!target || target->path == "*") return;
  if (!target->authority.empty()) check_authority(target->authority);
  const std::string forwarded = fmt::format("{}{}", target->path, target->query);
  const auto again = wire::parse_request_target(head.method, forwarded);
  require(again && again->authority.empty() && again->path == target->path &&
              again->query == target->query,
          "the target that is forwarded is the target that is judged");
  check_path(target->path);
}

// The proxy copies these into the message that it writes.
std::string_view one_line(std::string_view text) {
  require(text.find_first_of(std::string_view("\r\n\0", 3)) == std::string_view::npos,
          "no part of a head can end its line");
  return text;
}

void write_fields(std::string& out, const io::HttpFields& fields) {
  for (const auto& [name, value] : fields) {
    require(!name.empty() && is_alnum_or(name, "!#$%&'*+-.^_`|~"), "a field's name is a token");
    out.append(name).append(": ").append(one_line(value)).append("\r\n");
  }
  out += "\r\n";
}

// A finished message in one spelling.
std::string write_message(const io::HttpParser& parser, HttpKind kind, std::string_view body) {
  const io::HttpHead& head = parser.head();
  std::string out = kind == HttpKind::Request
                        ? fmt::format("{} {} HTTP/1.{}\r\n", one_line(head.method),
                                      one_line(head.target), head.version - 10)
                        : fmt::format("HTTP/1.{} {:03} {}\r\n", head.version - 10, head.status,
                                      one_line(head.reason));
  write_fields(out, head.fields);
  require(!io::find_field(head.fields, "content-length") ||
              !io::find_field(head.fields, "transfer-encoding"),
          "a message has one length");
  require(head.framing != io::Framing::None || body.empty(), "a body is framed");
  require(head.framing != io::Framing::Length || body.size() == head.content_length,
          "a body is as long as declared");
  if (head.framing != io::Framing::Chunked) return out.append(body);
  if (!body.empty()) out += fmt::format("{:x}\r\n{}\r\n", body.size(), body);
  write_fields(out += "0\r\n", parser.trailers());
  return out;
}

// The messages that finish when `input` arrives `step` bytes at a time, written afresh.
std::string read_messages(std::string_view input, HttpKind kind, bool bodiless, std::size_t step) {
  io::HttpParser parser(kind);
  parser.reset(bodiless);
  std::string messages;
  std::string body;
  for (std::size_t arrived = std::min(step, input.size());;) {
    const ExactCopy offered(input.substr(0, arrived));
    const auto taken = parser.feed(offered.view());
    if (!taken) return messages;
    require(taken->consumed <= arrived, "no more is taken than is offered");
    body += taken->body;
    input.remove_prefix(taken->consumed);
    arrived -= taken->consumed;
    if (taken->consumed == 0 && !parser.done()) {
      if (arrived == input.size() && !parser.finish()) return messages;
      arrived = std::min(arrived + step, input.size());
    }
    if (!parser.done()) continue;
    if (kind == HttpKind::Request && step > input.size()) check_destination(parser.head());
    messages += write_message(parser, kind, std::exchange(body, {}));
    parser.reset(bodiless);
  }
}

}  // namespace

void fuzz_http(std::string_view input) {
  if (input.starts_with('/')) {
    const std::string_view pattern = input.substr(0, input.find(' '));
    const std::string_view path = input.substr(std::min(pattern.size() + 1, input.size()));
    check_path(pattern);
    check_readings(pattern.substr(0, kLongestReadPath));
    return check_pattern(policy::encode_path(pattern), policy::encode_path(path));
  }
  const std::size_t choices = choices_for(input);
  for (const HttpKind kind : {HttpKind::Request, HttpKind::Response}) {
    const bool bodiless = kind == HttpKind::Response && choices % 7 == 0;
    const std::string whole = read_messages(input, kind, bodiless, input.size() + 1);
    require_same(read_messages(input, kind, bodiless, 1 + choices % 8), whole,
                 "segments do not matter");
    require_same(read_messages(whole, kind, bodiless, whole.size() + 1), whole,
                 "a message that is written afresh reads the same");
  }
}

}  // namespace outcall::fuzz
