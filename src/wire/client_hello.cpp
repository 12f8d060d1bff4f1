#include "wire/client_hello.hpp"

#include <algorithm>
#include <cstdint>

#include "core/text.hpp"
#include "wire/request_target.hpp"

namespace outcall::wire {
namespace {

constexpr char kHandshakeRecord = 0x16;
constexpr char kClientHelloType = 1;
constexpr std::size_t kRecordHeader = 5;
constexpr std::size_t kMaxRecord = 16384;
constexpr std::size_t kHandshakeHeader = 4;
constexpr std::size_t kVersionAndRandom = 34;
constexpr std::size_t kServerNameExtension = 0;
constexpr std::size_t kLongestMethod = 32;

// Reads the fields of RFC 8446, section 3. A read past the end gives nothing and marks it failed.
class TlsFields {
 public:
  explicit TlsFields(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(std::size_t size) {
    failed_ = failed_ || size > rest_.size();
    const std::string_view taken = rest_.substr(0, size);
    rest_.remove_prefix(taken.size());
    return failed_ ? std::string_view() : taken;
  }
  std::size_t number(std::size_t width) {
    std::size_t value = 0;
    for (const char byte : bytes(width)) value = value << 8 | static_cast<std::uint8_t>(byte);
    return value;
  }
  std::string_view vector(std::size_t length_width) { return bytes(number(length_width)); }

  bool at_end() const { return rest_.empty(); }
  bool read_exactly() const { return !failed_ && at_end(); }

 private:
  std::string_view rest_;
  bool failed_ = false;
};

std::unexpected<Error> bad_hello(std::string_view cause) {
  return fail(Fault::Malformed, "malformed ClientHello: {}", cause);
}

std::unexpected<Error> oversized_hello() {
  return fail(Fault::TooLarge, "ClientHello over {} bytes", kMaxClientHello);
}

Result<Host> parse_server_name(std::string_view extension) {
  TlsFields outer(extension);
  TlsFields list(outer.vector(2));
  const std::size_t type = list.number(1);
  const std::string_view name = list.vector(2);
  if (!outer.read_exactly() || !list.read_exactly() || type != 0) {
    return bad_hello("server_name must hold exactly one host name");
  }
  auto host = Host::parse(name);
  if (!host || !is_visible_ascii(name)) return bad_hello("its server name is not a host name");
  return host;
}

Result<std::optional<ClientHello>> parse_hello(std::string_view body) {
  TlsFields fields(body);
  fields.bytes(kVersionAndRandom);
  fields.vector(1);  // Session ID.
  fields.vector(2);  // Cipher suites.
  fields.vector(1);  // Compression methods.
  TlsFields extensions(fields.at_end() ? std::string_view() : fields.vector(2));

  ClientHello hello;
  while (!extensions.at_end()) {
    const std::size_t type = extensions.number(2);
    const std::string_view data = extensions.vector(2);
    if (type != kServerNameExtension) continue;
    if (hello.server_name) return bad_hello("it names two servers");
    auto name = parse_server_name(data);
    if (!name) return fail(name);
    hello.server_name = std::move(*name);
  }
  if (!fields.read_exactly() || !extensions.read_exactly()) return bad_hello("a length is wrong");
  return hello;
}

}  // namespace

Result<std::optional<ClientHello>> ClientHelloReader::read(std::string_view received) {
  while (received.size() >= next_record_ + kRecordHeader) {
    TlsFields record(received.substr(next_record_));
    const std::size_t type = record.number(1);
    const std::size_t major_version = record.number(2) >> 8;
    const std::size_t size = record.number(2);
    if (type != kHandshakeRecord || major_version != 3 || size == 0 || size > kMaxRecord) {
      return bad_hello("not a TLS handshake record");
    }
    const std::size_t record_end = next_record_ + kRecordHeader + size;
    if (record_end > kMaxClientHello) return oversized_hello();
    if (record_end > received.size()) return std::nullopt;
    handshake_ += record.bytes(size);
    next_record_ = record_end;

    if (handshake_.front() != kClientHelloType) return bad_hello("another message comes first");
    if (handshake_.size() < kHandshakeHeader) continue;
    TlsFields message(std::string_view(handshake_).substr(1));
    const std::size_t body_size = message.number(3);
    if (body_size > kMaxClientHello) return oversized_hello();
    if (handshake_.size() < kHandshakeHeader + body_size) continue;
    const std::string_view body = message.bytes(body_size);
    if (!message.at_end()) return bad_hello("another message shares its record");
    return parse_hello(body);
  }
  if (next_record_ + kRecordHeader >= kMaxClientHello) return oversized_hello();
  return std::nullopt;
}

Opening classify_opening(std::string_view received) {
  if (received.starts_with(kHandshakeRecord)) return Opening::Tls;
  const std::string_view method = received.substr(0, received.find(' '));
  if (method.size() > kLongestMethod || !is_alnum_or(method, "-_")) return Opening::Other;
  if (received.size() <= method.size() + 1) return Opening::Undecided;
  if (method.empty()) return Opening::Other;

  const std::string_view target = received.substr(method.size() + 1);
  if (target.front() == '/' || (target.front() == '*' && method == "OPTIONS")) return Opening::Http;
  constexpr std::string_view kScheme = "http://";
  if (!kScheme.starts_with(to_lower(target.substr(0, kScheme.size())))) return Opening::Other;
  return target.size() < kScheme.size() ? Opening::Undecided : Opening::Http;
}

}  // namespace outcall::wire
