#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>

#include "control/firewall/grant_sets.hpp"
#include "control/firewall/nft_batch.hpp"

namespace outcall::control {

// What the sets of grants and captures hold. An element is unique in the kernel, so this counts
// who shares it.
class GrantElements {
 public:
  using Commit = std::function<Result<>(nft::Batch&)>;

  // Remembers the change only if every `commit` succeeds. Many closings take several.
  [[nodiscard]] Result<> apply(const SetChange& change, const Commit& commit);

  // For new tables: writes the captures, and once that is committed, forgets the openings.
  void write_captures(nft::Batch& batch) const;
  void forget_openings();

 private:
  std::map<Opening, std::set<std::uint64_t>> holders_;
  std::map<Capture, int> captures_;
  std::set<std::string> sets_;
};

}  // namespace outcall::control
