#include "control/grants/bookkeeper.hpp"

#include <algorithm>

#include <spdlog/spdlog.h>

#include "control/grants/coverage.hpp"

namespace outcall::control {
namespace {

std::size_t room_below(std::size_t limit, std::size_t used) {
  return limit - std::min(limit, used);
}

}  // namespace

Account& Bookkeeper::open_account(const std::string& id, Ipv4 address) {
  sets_.set_occupied(address, true);
  return book_.open(id, address);
}

void Bookkeeper::close_departed() {
  for (auto next = book_.accounts().begin(); next != book_.accounts().end();) {
    const Account& account = (next++)->second;
    if (!account.departed || !account.grants.empty() || !account.sightings.empty()) continue;
    sets_.set_occupied(account.address, false);
    book_.close(account);
  }
}

Result<Bookkeeper::Outcome> Bookkeeper::commit(Draft&& draft) {
  const SetChange& change = draft.change();
  if (const auto applied = sets_.apply(change); !applied) {
    const bool deletes =
        !change.closed.empty() || !change.released.empty() || !draft.narrowed().empty();
    if (!deletes) return fail(applied);
    return recover(applied.error());
  }
  const std::set<Ipv4> narrowed = draft.narrowed();
  const bool loses_captures = draft.loses_captures();
  book_.apply(std::move(draft));
  if (loses_captures) events_.captures_lost();
  if (const auto ended = end_uncovered(narrowed); !ended) return recover(ended.error());
  return Outcome::Applied;
}

Result<Bookkeeper::Outcome> Bookkeeper::recover(const Error& cause) {
  if (resetting_) return std::unexpected(cause);
  spdlog::warn("a deletion failed ({}), so the base policy is installed again and every grant ends",
               cause.message);
  if (const auto done = reset(); !done) {
    return fail(Fault::Internal, "a deletion failed ({}), and so did the reset ({})", cause.message,
                done.error().message);
  }
  return Outcome::Reset;
}

Result<> Bookkeeper::reset() {
  if (auto installed = sets_.reinstall(); !installed) return installed;
  book_.forget_grants();
  for (auto& [id, account] : book_.accounts()) {
    std::set<Handle> handles;
    for (const auto& grant : account.policy.grants.all()) handles.insert(grant.handle);
    drop_operator_grants(account, handles);
  }
  resetting_ = true;
  auto reviewed = review_all();
  resetting_ = false;
  return reviewed;
}

void Bookkeeper::drop_operator_grants(Account& account, const std::set<Handle>& handles) {
  if (handles.empty()) return;
  account.policy.grants.remove(handles);
  announce({.container_id = account.id, .removed = {handles.begin(), handles.end()}});
}

Result<> Bookkeeper::end_uncovered(const std::set<Ipv4>& sources) {
  if (sources.empty()) return {};
  auto flows = sets_.flows();
  if (!flows) return fail(flows);
  std::map<Ipv4, Coverage> coverage;
  std::erase_if(*flows, [&](const Flow& flow) {
    const Ipv4 source = flow.dialled.source;
    if (!sources.contains(source)) return true;
    return coverage.try_emplace(source, *book_.account_at(source)).first->second.covers(flow);
  });
  return sets_.end_flows(*flows);
}

Result<std::set<Handle>> Bookkeeper::leases_in_use(bool only_open) {
  const auto flows = sets_.flows();
  if (!flows) return fail(flows);
  std::set<Handle> used;
  for (const Flow& flow : *flows) {
    const Account* account = book_.account_at(flow.dialled.source);
    const Grant* lease = account != nullptr ? lease_for(*account, flow) : nullptr;
    if (lease != nullptr && (only_open ? flow.open : flow.leased)) used.insert(lease->handle);
  }
  return used;
}

// A lease that makes room only lapses, so a connection that began since the last look is unharmed.
Result<> Bookkeeper::make_room(Account& account, const Planner& plan, Draft& draft) {
  const std::size_t over_own = room_below(account.live + plan.made(), kGrantsPerContainer);
  const std::size_t over_all = room_below(book_.live() + plan.made(), kGrantsInAll);
  if (plan.made() == 0 || (over_own == 0 && over_all == 0)) return {};

  const auto now = std::chrono::steady_clock::now();
  if (now >= busy_leases_expiry_) {
    auto busy = leases_in_use(true);
    if (!busy) return fail(busy);
    busy_leases_ = std::move(*busy);
    busy_leases_expiry_ = now + std::chrono::seconds(1);
  }
  std::set<Handle> chosen;
  const auto choose = [&](const std::set<Handle>& oldest_first, std::size_t count) {
    for (auto next = oldest_first.begin(); next != oldest_first.end() && chosen.size() < count;) {
      const Handle handle = *next++;
      if (!busy_leases_.contains(handle) && !plan.renewed().contains(handle)) chosen.insert(handle);
    }
    return chosen.size() >= count;
  };
  if (!choose(account.leases, over_own)) {
    return fail(Fault::OverLimit, "{} is at the limit of {} grants", account.name,
                kGrantsPerContainer);
  }
  if (!choose(book_.leases(), over_all)) {
    return fail(Fault::OverLimit, "the daemon is at the limit of {} grants", kGrantsInAll);
  }
  for (const Handle handle : chosen) {
    Account& owner = *book_.owner_of(handle);
    draft.lapse(owner, owner.grants.at(handle));
  }
  return {};
}

Result<> Bookkeeper::commit_addition(Account& account, const Planner& plan, Draft&& draft) {
  if (auto room = make_room(account, plan, draft); !room) return room;
  const auto outcome = commit(std::move(draft));
  if (!outcome) return fail(outcome);
  if (*outcome == Outcome::Reset) {
    return fail(Fault::Internal, "a deletion failed, so the firewall was reset; try again");
  }
  return {};
}

Result<> Bookkeeper::review(std::span<Account* const> accounts) {
  Draft draft;
  std::size_t total = book_.live();
  for (Account* account : accounts) {
    Planner plan = planner(*account, draft);
    if (account->departed) {
      plan.end_everything();
    } else {
      plan.review(std::min(room_below(kGrantsPerContainer, account->live),
                           room_below(kGrantsInAll, total)));
    }
    total += plan.made();
  }
  if (const auto outcome = commit(std::move(draft)); !outcome) return fail(outcome);
  close_departed();
  return {};
}

Result<> Bookkeeper::review_all() {
  std::vector<Account*> accounts;
  for (auto& [id, account] : book_.accounts()) accounts.push_back(&account);
  return review(accounts);
}

Result<std::size_t> Bookkeeper::withdraw(std::span<const Handle> handles, bool lapse) {
  Draft draft;
  std::size_t listed = 0;
  std::map<Account*, std::set<Handle>> operators;
  std::set<std::pair<Account*, std::string>> names;
  for (const Handle handle : handles) {
    Account* account = book_.owner_of(handle);
    if (account == nullptr) continue;
    const Grant& grant = account->grants.at(handle);
    if (!grant.lapsed) ++listed;
    if (grant.key.kind == GrantKind::Operator) operators[account].insert(handle);
    if (!grant.key.name.empty()) names.emplace(account, grant.key.name);
    if (lapse && grant.key.kind == GrantKind::Lease) {
      draft.lapse(*account, grant);
    } else {
      draft.end(*account, grant);
    }
  }
  std::map<Account*, policy::Policy> remaining;
  for (const auto& [account, name] : names) {
    const auto [policy, is_new] = remaining.try_emplace(account, account->policy);
    if (is_new) policy->second.grants.remove(operators[account]);
    planner(*account, draft).review_name(policy->second, name);
  }

  const auto outcome = commit(std::move(draft));
  if (outcome == Outcome::Reset) return listed;
  // After a failure, the grants may have left the book all the same.
  for (const auto& [account, ended] : operators) {
    if (!account->grants.contains(*ended.begin())) drop_operator_grants(*account, ended);
  }
  if (!outcome) return fail(outcome);
  return listed;
}

Result<> Bookkeeper::prune_lapsed() {
  if (book_.lapsed().empty()) return {};
  const auto used = leases_in_use(false);
  if (!used) return fail(used);
  Draft draft;
  for (const Handle handle : book_.lapsed()) {
    Account& account = *book_.owner_of(handle);
    if (!used->contains(handle)) draft.discard(account, account.grants.at(handle));
  }
  book_.apply(std::move(draft));
  return {};
}

}  // namespace outcall::control
