#include "edge/proxy/http1_writer.hpp"

#include <array>
#include <charconv>

namespace outcall::edge::proxy {
namespace {

constexpr std::string_view kChunkedField = "Transfer-Encoding: chunked\r\n";

template <class... Pieces>
void append(std::string& out, const Pieces&... pieces) {
  (out.append(std::string_view(pieces)), ...);
}

void append_number(std::string& out, std::uint64_t number, int base = 10) {
  std::array<char, 20> digits{};
  out.append(digits.data(), std::to_chars(digits.begin(), digits.end(), number, base).ptr);
}

void write_field(std::string& out, const io::HttpField& field) {
  append(out, field.name, ": ", field.value, "\r\n");
}

void write_length(std::string& out, std::string_view name, std::uint64_t length) {
  append(out, name, ": ");
  append_number(out, length);
  out += "\r\n";
}

// Whatever Connection lists, the length stays, and in one spelling. A message from HTTP/2 may have
// a length without the field, or the field beside trailers.
template <class Wanted>
void write_fields(std::string& out, const io::HttpHead& head, bool chunked, Wanted wanted) {
  const HopByHop hop_by_hop(head.fields);
  bool length_due = head.framing == io::Framing::Length;
  for (const io::HttpField& field : head.fields) {
    if (io::equals_ignoring_case(field.name, "content-length")) {
      if (!chunked) write_length(out, field.name, head.content_length);
      length_due = false;
    } else if (wanted(field) && !hop_by_hop.contains(field.name)) {
      write_field(out, field);
    }
  }
  if (length_due) write_length(out, "Content-Length", head.content_length);
  if (chunked) out += kChunkedField;
}

std::string_view connection_fields(Persistence persistence) {
  constexpr std::array<std::string_view, 4> kFields{
      "", "Connection: keep-alive\r\n", "Connection: close\r\n",
      "Connection: Upgrade\r\nUpgrade: websocket\r\n"};
  return kFields.at(static_cast<std::size_t>(persistence));
}

}  // namespace

void write_request_head(std::string& out, const io::HttpHead& head, const Destination& destination,
                        const RequestStyle& style) {
  const wire::RequestTarget& uri = destination.uri;
  append(out, head.method, " ");
  if (style.parent_fields != nullptr) append(out, "http://", destination.target_authority());
  if (style.parent_fields == nullptr || uri.path != "*") append(out, uri.path, uri.query);
  append(out, " HTTP/1.1\r\nHost: ", destination.host_field);
  if (destination.host_field.empty()) out += destination.target_authority();
  out += "\r\n";

  write_fields(out, head, head.framing == io::Framing::Chunked, [&](const io::HttpField& field) {
    return !io::equals_ignoring_case(field.name, "host") &&
           !(style.continued && io::equals_ignoring_case(field.name, "expect"));
  });
  if (style.websocket) out += connection_fields(Persistence::WebSocket);
  if (style.parent_fields != nullptr) out += *style.parent_fields;
  out += "\r\n";
}

Persistence persistence_for(const io::HttpHead& request, bool keep_alive) {
  if (!keep_alive) return Persistence::Close;
  return request.version >= 11 ? Persistence::Implied : Persistence::KeepAlive;
}

void write_response_head(std::string& out, const io::HttpHead& head, bool chunked,
                         Persistence persistence) {
  out += "HTTP/1.1 ";
  append_number(out, head.status);
  append(out, " ", head.reason, "\r\n");
  write_fields(out, head, chunked,
               [](const io::HttpField& field) { return !is_own_field(field.name); });
  append(out, connection_fields(persistence), "\r\n");
}

void write_body_piece(std::string& out, std::string_view piece, bool chunked) {
  if (!chunked || piece.empty()) return append(out, piece);
  append_number(out, piece.size(), 16);
  append(out, "\r\n", piece, "\r\n");
}

void write_last_chunk(std::string& out, const io::HttpFields& trailers) {
  out += "0\r\n";
  const HopByHop hop_by_hop(trailers);
  for (const io::HttpField& field : trailers) {
    if (!hop_by_hop.contains(field.name) && !is_own_field(field.name)) write_field(out, field);
  }
  out += "\r\n";
}

std::string render(const Answer& answer, Persistence persistence, bool head_only) {
  std::string out =
      fmt::format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n", answer.status,
                  io::reason_phrase(answer.status), answer.content_type, answer.body.size());
  if (!answer.reason.empty()) write_field(out, {answer.reason_field, answer.reason});
  append(out, connection_fields(persistence), "\r\n");
  if (!head_only) out += answer.body;
  return out;
}

}  // namespace outcall::edge::proxy
