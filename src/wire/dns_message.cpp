#include "wire/dns_message.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "policy/record_type.hpp"

namespace outcall::wire {

std::string dns_type_name(DnsType type) {
  return policy::record_type_name(static_cast<std::uint16_t>(type));
}

Result<DnsType> parse_dns_type(const std::string& text) {
  return policy::parse_record_type(text).transform(
      [](std::uint16_t type) { return static_cast<DnsType>(type); });
}

std::string dns_frame(std::string_view message) {
  std::string frame;
  frame.reserve(2 + message.size());
  append_u16(frame, message.size());
  frame += message;
  return frame;
}

DnsQuestion::DnsQuestion(std::string_view name, DnsType type) : size_(name.size()) {
  // A length byte is at most 63, so it is never taken for a letter.
  std::transform(name.begin(), name.end(), bytes_.begin(), [](char c) { return to_lower(c); });
  end_with(type);
}

DnsQuestion::DnsQuestion(const Host& host, DnsType type) {
  std::size_t length_at = size_++;
  bytes_[length_at] = 0;
  for (const char c : host.text()) {
    if (c == '.') {
      length_at = size_++;
      bytes_[length_at] = 0;
    } else {
      bytes_[size_++] = c;
      ++bytes_[length_at];
    }
  }
  bytes_[size_++] = 0;
  end_with(type);
}

void DnsQuestion::end_with(DnsType type) {
  store_u16(&bytes_[size_], static_cast<std::uint16_t>(type));
  size_ += 2;
}

bool DnsQuestion::is_multicast() const {
  std::string_view last;
  for (std::string_view rest = name(); rest.front() != 0; rest.remove_prefix(1 + last.size())) {
    last = rest.substr(1, static_cast<std::uint8_t>(rest.front()));
  }
  return last == "local";
}

std::string DnsQuestion::text() const {
  std::string text;
  for (std::string_view rest = name(); rest.front() != 0;) {
    const std::size_t size = static_cast<std::uint8_t>(rest.front());
    if (!text.empty()) text += '.';
    for (const char c : rest.substr(1, size)) {
      if (is_alnum(c) || c == '-' || c == '_') {
        text += c;
      } else {
        text += fmt::format("\\{:03}", static_cast<std::uint8_t>(c));
      }
    }
    rest.remove_prefix(1 + size);
  }
  return text.empty() ? "." : text;
}

}  // namespace outcall::wire
