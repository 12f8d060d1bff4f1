#include "control/firewall/grant_elements.hpp"

#include <utility>

#include "control/firewall/base_policy.hpp"

namespace outcall::control {
namespace {

using Handles = std::set<std::uint64_t>;

// Until a transaction ends, the kernel holds a page for each element that it will announce.
constexpr std::size_t kClosedAtOnce = 256;

// The elements that come and go, by set.
class ElementEdits {
 public:
  // The oldest holder has its name on the opening, and each of the others has an element for show.
  void change_holders(const Opening& opening, const Handles& before, const Handles& after) {
    compare(opening, before, after, removed_);
    compare(opening, after, before, added_);
  }

  void change_capture(const Capture& capture, int before, int after) {
    if ((before > 0) == (after > 0)) return;
    (after > 0 ? added_ : removed_)[capture.port != 0 ? kCaptureSet : kWhollyCapturedSet].push_back(
        {key_of(capture)});
  }

  void write(nft::Batch& batch) const {
    for (const nft::Table& table : kFilterTables) {
      const auto has = [&](const std::string& set) {
        return !table.owned ||
               (set != kCaptureSet && set != kWhollyCapturedSet && set != kEqualGrantSet);
      };
      for (const auto& [set, elements] : removed_) {
        if (has(set)) batch.remove_elements(table, set, elements);
      }
      for (const auto& [set, elements] : added_) {
        if (has(set)) batch.add_elements(table, set, elements);
      }
    }
  }

 private:
  using BySet = std::map<std::string, std::vector<nft::Element>>;

  // Collects the elements that stand for `these` holders and not for `those`.
  static void compare(const Opening& opening, const Handles& these, const Handles& those,
                      BySet& out) {
    for (const std::uint64_t handle : these) {
      const bool oldest = handle == *these.begin();
      if (those.contains(handle) && oldest == (handle == *those.begin())) continue;
      out[oldest ? grant_set_name(opening) : kEqualGrantSet].push_back(
          {oldest ? key_of(opening) : key_of(Hold{opening, handle}),
           fmt::format("grant {}", handle)});
    }
  }

  BySet removed_;
  BySet added_;
};

// The new values of some of a map's entries. An entry with the default value is absent.
template <class Key, class Value>
class Staged {
 public:
  explicit Staged(std::map<Key, Value>& current) : current_(current) {}

  Value before(const Key& key) const {
    const auto found = current_.find(key);
    return found == current_.end() ? Value{} : found->second;
  }
  Value& operator[](const Key& key) { return after_.try_emplace(key, before(key)).first->second; }
  const std::map<Key, Value>& after() const { return after_; }

  void keep() {
    for (auto& [key, value] : after_) {
      if (value == Value{}) {
        current_.erase(key);
      } else {
        current_[key] = std::move(value);
      }
    }
  }

 private:
  std::map<Key, Value>& current_;
  std::map<Key, Value> after_;
};

}  // namespace

Result<> GrantElements::apply(const SetChange& change, const Commit& commit) {
  Staged holders(holders_);
  for (const Hold& hold : change.closed) holders[hold.opening].erase(hold.handle);
  for (const Hold& hold : change.opened) holders[hold.opening].insert(hold.handle);
  Staged captures(captures_);
  for (const Capture& capture : change.released) --captures[capture];
  for (const Capture& capture : change.captured) ++captures[capture];

  nft::Batch batch;
  std::set<std::string> new_sets;
  for (const Hold& hold : change.opened) {
    const std::string set = grant_set_name(hold.opening);
    if (!sets_.contains(set) && new_sets.insert(set).second) write_grant_set(batch, hold.opening);
  }
  ElementEdits edits;
  for (const auto& [capture, after] : captures.after()) {
    edits.change_capture(capture, captures.before(capture), after);
  }
  // All that opens is in the first transaction, so a flow that moves to another grant has no gap.
  for (const auto& [opening, after] : holders.after()) {
    if (!after.empty()) edits.change_holders(opening, holders.before(opening), after);
  }
  const auto send = [&] {
    std::exchange(edits, {}).write(batch);
    nft::Batch whole = std::exchange(batch, {});
    return commit(whole);
  };
  std::size_t closed = 0;
  for (const auto& [opening, after] : holders.after()) {
    if (!after.empty()) continue;
    edits.change_holders(opening, holders.before(opening), after);
    if (++closed % kClosedAtOnce != 0) continue;
    if (auto committed = send(); !committed) return committed;
  }
  if (auto committed = send(); !committed) return committed;

  holders.keep();
  captures.keep();
  sets_.merge(new_sets);
  return {};
}

void GrantElements::write_captures(nft::Batch& batch) const {
  ElementEdits edits;
  for (const auto& [capture, count] : captures_) edits.change_capture(capture, 0, count);
  edits.write(batch);
}

void GrantElements::forget_openings() {
  holders_.clear();
  sets_.clear();
}

}  // namespace outcall::control
