#pragma once

// Reads YAML nodes as the values that a rule file expects, and reports those that are not.

#include <algorithm>
#include <array>
#include <optional>
#include <span>
#include <string_view>

#include "cel/arena.hpp"
#include "policy/report.hpp"
#include "policy/short_form.hpp"
#include "policy/yaml.hpp"

namespace outcall::policy {

// A key of a map, and its value. Both are null when the key is absent.
struct Member {
  const yaml::Node* key = nullptr;
  const yaml::Node* value = nullptr;

  explicit operator bool() const { return key != nullptr; }
  // Present, and not null.
  bool has_value() const { return key != nullptr && value->kind != yaml::Kind::Null; }
};

class Reader {
 public:
  Reader(const Source& source, Report& report) : source_(source), report_(report) {}

  void error(const yaml::Node& node, std::string_view message) const {
    report_.error(source_, node.at, message);
  }
  void warn(const yaml::Node& node, std::string_view message) const {
    report_.warn(source_, [&] { return node.at; }, message);
  }
  bool full() const { return report_.full(); }

  // The member for each of `keys`, in that order. Nothing if `map` is no map or has another key.
  template <std::size_t N>
  std::optional<std::array<Member, N>> members(const yaml::Node& map, std::string_view what,
                                               const std::array<std::string_view, N>& keys) const {
    std::array<Member, N> found;
    return find_members(map, what, keys, found) ? std::optional(found) : std::nullopt;
  }

  // Each of these gives nothing for an absent member too.
  std::optional<std::string_view> text(Member member) const;
  std::optional<bool> flag(Member member) const;
  // The position of the member's value among `choices`.
  std::optional<std::size_t> choice(Member member, std::span<const std::string_view> choices) const;
  // A list of one or more scalars.
  std::span<const yaml::Node* const> words(Member member) const;
  // A list, or null.
  std::span<const yaml::Node* const> items(Member member) const;

 private:
  bool find_members(const yaml::Node& map, std::string_view what,
                    std::span<const std::string_view> keys, std::span<Member> found) const;

  const Source& source_;
  Report& report_;
};

struct ShortFormMembers {
  Member agents;
  Member hosts;
  Member ports;
  Member direct_ports;  // `egress.ports`, under `direct_ip`.
  Member methods;
  Member paths;
};

// The lists are kept in `arena`.
ShortForm read_short_form(const Reader& reader, const ShortFormMembers& members, Action action,
                          cel::Arena& arena);

}  // namespace outcall::policy
