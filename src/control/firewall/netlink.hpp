#pragma once

// Netlink sockets and messages, on libmnl.

#include <array>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <system_error>
#include <vector>

#include <libmnl/libmnl.h>
// Before any of the kernel's headers, whose declarations it would otherwise repeat.
#include <netinet/in.h>

#include "core/result.hpp"

namespace outcall::control {

// One request, under construction.
class NetlinkMessage {
 public:
  NetlinkMessage(std::uint16_t type, std::uint16_t flags);

  // `header` is the fixed part that precedes the attributes.
  template <class Header>
  NetlinkMessage(std::uint16_t type, std::uint16_t flags, const Header& header)
      : NetlinkMessage(type, flags) {
    std::memcpy(mnl_nlmsg_put_extra_header(get(), sizeof(header)), &header, sizeof(header));
  }

  template <class Value>
  void put(std::uint16_t type, const Value& value) {
    mnl_attr_put(get(), type, sizeof(value), &value);
  }
  void put_text(std::uint16_t type, const std::string& text);
  // The attributes that `fill` puts go inside one of this type.
  void nest(std::uint16_t type, const std::function<void()>& fill);

  nlmsghdr* get() { return reinterpret_cast<nlmsghdr*>(bytes_.data()); }

 private:
  alignas(nlmsghdr) std::array<char, 512> bytes_{};
};

// The attributes of a message from the kernel. Valid for as long as that message is.
class NetlinkAttributes {
 public:
  NetlinkAttributes(const nlmsghdr& message, std::size_t header_size);

  // Empty if it is absent.
  std::string_view bytes(std::uint16_t type) const;
  std::string_view text(std::uint16_t type) const;
  NetlinkAttributes nested(std::uint16_t type) const { return NetlinkAttributes(bytes(type)); }

  template <class Value>
  std::optional<Value> get(std::uint16_t type) const {
    const std::string_view found = bytes(type);
    if (found.size() != sizeof(Value)) return std::nullopt;
    Value value{};
    std::memcpy(&value, found.data(), found.size());
    return value;
  }

 private:
  explicit NetlinkAttributes(std::string_view all) : all_(all) {}

  std::string_view all_;
};

template <class Header>
const Header& header_of(const nlmsghdr& message) {
  return *static_cast<const Header*>(mnl_nlmsg_get_payload(&message));
}

// The kernel handles a request inside the call that sends it, so nothing here waits. A visitor
// must not use the socket that called it.
class Netlink {
 public:
  using Visitor = std::function<void(const nlmsghdr&)>;

  // With `groups`, the socket is for their events alone.
  [[nodiscard]] static Result<Netlink> open(int bus, std::initializer_list<int> groups = {});

  int fd() const { return mnl_socket_get_fd(socket_.get()); }
  std::uint32_t port_id() const { return mnl_socket_get_portid(socket_.get()); }
  [[nodiscard]] Result<> enable(int option);
  [[nodiscard]] Result<> make_room_for_events() const;

  [[nodiscard]] std::error_code request(NetlinkMessage& message, const Visitor& visit = {});
  // Sends messages that ask for no answer, and gives the first error.
  [[nodiscard]] std::error_code send_batch(std::string_view batch);

  // What `parse` makes of each object of a dump. One that a change interrupts starts again.
  template <class Item>
  [[nodiscard]] Result<std::vector<Item>> dump(
      std::string_view what, NetlinkMessage& message,
      const std::function<std::optional<Item>(const nlmsghdr&)>& parse) {
    std::vector<Item> items;
    std::error_code error;
    int attempts = 0;
    do {
      items.clear();
      error = request(message, [&](const nlmsghdr& reply) {
        if (auto item = parse(reply)) items.push_back(std::move(*item));
      });
    } while (error == std::errc::interrupted && ++attempts < kDumpAttempts);
    if (error) return fail(Fault::Internal, "cannot list {}: {}", what, error.message());
    return items;
  }

  // Visits the events that are waiting, up to a bound. False if the kernel had to drop some.
  bool drain(const Visitor& visit = {});

 private:
  static constexpr int kDumpAttempts = 20;

  explicit Netlink(mnl_socket* socket) : socket_(socket, mnl_socket_close) {}
  std::error_code receive(const Visitor& visit);

  std::unique_ptr<mnl_socket, int (*)(mnl_socket*)> socket_;
  std::vector<char> buffer_ = std::vector<char>(std::size_t{64} << 10);
  std::uint32_t sequence_ = 0;
  std::size_t largest_batch_ = std::size_t{64} << 10;
};

// Success, or "cannot <action>: <the error's text>".
[[nodiscard]] Result<> outcome_of(std::error_code error, std::string_view action);

}  // namespace outcall::control
