#include "policy/reader.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace outcall::policy {
namespace {

std::string unknown_key(std::string_view key, std::string_view what,
                        std::span<const std::string_view> keys) {
  if (key == "enrich") return "`enrich` is not supported: rules never run programs";
  const bool misplaced = (key == "mode" || key == "allow_private_ips" || key == "match_body") &&
                         std::ranges::contains(keys, "egress");
  return fmt::format(
      "unknown key {} in {}; {}", quote(key), what,
      misplaced ? fmt::format("write egress: {{{}: ...}}", key) : suggestion(key, keys));
}

}  // namespace

bool Reader::find_members(const yaml::Node& map, std::string_view what,
                          std::span<const std::string_view> keys, std::span<Member> found) const {
  if (map.kind != yaml::Kind::Map) {
    error(map, fmt::format("{} must be a mapping, with keys such as `{}`", what, keys.front()));
    return false;
  }
  bool known = true;
  for (std::size_t i = 0; i < map.items.size() && !full(); i += 2) {
    const yaml::Node& key = *map.items[i];
    const auto place = std::find(keys.begin(), keys.end(), key.text);
    if (place != keys.end()) {
      found[static_cast<std::size_t>(place - keys.begin())] = {&key, map.items[i + 1]};
      continue;
    }
    known = false;
    error(key, unknown_key(key.text, what, keys));
  }
  return known && !full();
}

std::optional<std::string_view> Reader::text(Member member) const {
  if (!member) return std::nullopt;
  if (member.value->kind == yaml::Kind::Scalar) return member.value->text;
  if (member.has_value()) {
    error(*member.value, fmt::format("`{}` must be one value; if it starts with [ or {{, quote it",
                                     member.key->text));
  } else {
    error(*member.key, fmt::format("`{}` has no value", member.key->text));
  }
  return std::nullopt;
}

std::optional<bool> Reader::flag(Member member) const {
  const auto word = member.has_value() ? text(member) : std::nullopt;
  if (!word) return std::nullopt;
  const std::string lower = to_lower(*word);
  if (lower == "true" || lower == "false") return lower == "true";
  error(*member.value,
        fmt::format("`{}` must be true or false, not {}", member.key->text, quote(*word)));
  return std::nullopt;
}

std::optional<std::size_t> Reader::choice(Member member,
                                          std::span<const std::string_view> choices) const {
  const auto word = text(member);
  if (!word) return std::nullopt;
  const auto place = std::find(choices.begin(), choices.end(), *word);
  if (place != choices.end()) return static_cast<std::size_t>(place - choices.begin());
  error(*member.value, fmt::format("unknown {} {}; {}", member.key->text, quote(*word),
                                   suggestion(*word, choices)));
  return std::nullopt;
}

std::span<const yaml::Node* const> Reader::words(Member member) const {
  if (!member) return {};
  const yaml::Node& list = *member.value;
  const std::string_view key = member.key->text;
  if (list.kind == yaml::Kind::Scalar) {
    error(list, fmt::format("`{}` must be a list; write [{}]", key, quote(list.text)));
    return {};
  }
  if (list.kind == yaml::Kind::Map) {
    error(list, fmt::format("`{}` must be a list", key));
    return {};
  }
  if (list.items.empty()) {
    error(member.has_value() ? list : *member.key,
          fmt::format("`{}` is an empty list, which nothing would match", key));
  }
  for (const yaml::Node* item : list.items) {
    if (item->kind == yaml::Kind::Scalar && !item->text.empty()) continue;
    error(*item, fmt::format("each item of `{}` must be one value, and not empty", key));
    return {};
  }
  return list.items;
}

std::span<const yaml::Node* const> Reader::items(Member member) const {
  if (!member.has_value()) return {};
  if (member.value->kind == yaml::Kind::List) return member.value->items;
  error(*member.value,
        fmt::format("`{}` must be a list; start each item with \"- \"", member.key->text));
  return {};
}

}  // namespace outcall::policy
