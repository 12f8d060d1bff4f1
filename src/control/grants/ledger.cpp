#include "control/grants/ledger.hpp"

#include <algorithm>
#include <array>

#include "control/grants/bookkeeper.hpp"

namespace outcall::control {
namespace {

constexpr int kSweepsPerPruning = 5;

GrantKey operator_key(const policy::OperatorGrant& terms) {
  return {.network = terms.network.value_or(Cidr{}),
          .name = terms.name ? terms.name->text() : "",
          .protocol = terms.protocol,
          .port = terms.port,
          .direct = terms.direct,
          .allow_private = terms.allow_private};
}

void append_handles(const Account& account, std::vector<Handle>& handles) {
  for (const auto& [handle, grant] : account.grants) handles.push_back(handle);
}

}  // namespace

struct Ledger::State : Bookkeeper {
  using Bookkeeper::Bookkeeper;

  Account* admitted(const std::string& id) {
    Account* account = book().account(id);
    return account != nullptr && !account->departed ? account : nullptr;
  }

  Result<> dismiss(Account& account) {
    account.departed = true;
    return review(std::array{&account});
  }

  template <class Lease>
  Result<> lease(const Lease& request) {
    Account* account = admitted(request.container_id);
    if (account == nullptr) return fail(Fault::Forbidden, "not a container on a managed network");
    Draft draft;
    Planner plan = planner(*account, draft);
    if (auto planned = plan.lease(request); !planned) return planned;
    return commit_addition(*account, plan, std::move(draft));
  }

  Result<Handle> add_grant(Account& account, policy::OperatorGrant terms, Grant listed) {
    const Handle handle = terms.handle = book().new_handle();
    // The plan for a name is made from the policy. An address need not wait for that.
    if (terms.name) account.policy.grants.add(terms);
    Draft draft;
    Planner plan = planner(account, draft);
    plan.grant(operator_key(terms), terms, std::move(listed));
    const auto added = commit_addition(account, plan, std::move(draft));
    if (account.grants.contains(handle)) {
      if (!terms.name) account.policy.grants.add(terms);
      announce({.container_id = account.id, .added = {std::move(terms)}});
    } else {
      account.policy.grants.remove({handle});
    }
    if (!added) return fail(added);
    return handle;
  }

  std::shared_ptr<const policy::RuleSet> rules;
  int sweeps = 0;
};

Ledger::Ledger(GrantSets& sets, Events events)
    : state_(std::make_unique<State>(sets, std::move(events))) {}

Ledger::~Ledger() = default;

Result<> Ledger::admit(Holder holder) {
  Book& book = state_->book();
  // Whatever is left of an earlier container must not pass to this one.
  if (Account* old = book.account(holder.id);
      old != nullptr && (old->departed || old->address != holder.address)) {
    if (auto dismissed = state_->dismiss(*old); !dismissed) return dismissed;
  }
  if (Account* old = book.account_at(holder.address); old != nullptr && old->id != holder.id) {
    if (auto dismissed = state_->dismiss(*old); !dismissed) return dismissed;
  }

  Account* account = book.account(holder.id);
  if (account == nullptr) account = &state_->open_account(holder.id, holder.address);
  account->name = std::move(holder.name);
  holder.policy.operator_rules = state_->rules;
  holder.policy.grants = {};
  account->rules_only = holder.policy;
  holder.policy.grants = std::move(account->policy.grants);
  account->policy = std::move(holder.policy);
  return state_->review(std::array{account});
}

Result<> Ledger::dismiss(const std::string& container_id) {
  Account* account = state_->book().account(container_id);
  return account != nullptr ? state_->dismiss(*account) : Result<>();
}

const policy::Policy* Ledger::policy_of(const std::string& container_id) const {
  const Account* account = state_->admitted(container_id);
  return account != nullptr ? &account->policy : nullptr;
}

std::optional<std::string> Ledger::name_behind(const std::string& container_id,
                                               Ipv4 address) const {
  const Account* account = state_->admitted(container_id);
  if (account == nullptr) return std::nullopt;
  std::optional<std::string> name;
  std::uint64_t latest = 0;
  for (const auto& [key, sighting] : account->sightings) {
    if (key.second != address || sighting.order < latest) continue;
    name = key.first;
    latest = sighting.order;
  }
  return name;
}

Result<> Ledger::set_rules(std::shared_ptr<const policy::RuleSet> rules) {
  state_->rules = std::move(rules);
  for (auto& [id, account] : state_->book().accounts()) {
    account.policy.operator_rules = account.rules_only.operator_rules = state_->rules;
  }
  return state_->review_all();
}

Result<> Ledger::set_local(LocalAddresses local) {
  if (local == state_->local()) return {};
  state_->set_local(std::move(local));
  return state_->review_all();
}

const LocalAddresses& Ledger::local() const {
  return state_->local();
}

Result<> Ledger::lease(const wire::LeaseLookup& lookup) {
  return state_->lease(lookup);
}

Result<> Ledger::lease(const wire::LeaseCall& call) {
  return state_->lease(call);
}

Result<std::uint64_t> Ledger::grant(const std::string& container_id, const GrantRequest& request) {
  auto terms = read_grant_request(request);
  if (!terms) return fail(terms);
  Account* account = state_->admitted(container_id);
  if (account == nullptr) return fail(Fault::Conflict, "the container is not on a managed network");
  if (request.src_ip && request.src_ip != account->address) {
    return fail(Fault::Invalid, "\"src_ip\" must be the container's address, {}",
                account->address.text());
  }
  if (terms->network) {
    const auto reachable = check_reachable(*terms->network, state_->local());
    if (!reachable) return fail(reachable);
  }

  const WallTime now = WallClock::now();
  std::optional<WallTime> deadline;
  if (request.expires_in_secs) deadline = now + std::chrono::seconds(*request.expires_in_secs);
  if (const Grant* same = account->find(operator_key(*terms))) {
    Grant renewed = *same;
    renewed.deadline = deadline;
    const Handle handle = renewed.handle;
    Draft draft;
    draft.put(*account, std::move(renewed));
    state_->book().apply(std::move(draft));
    return handle;
  }
  Grant listed{.source = "operator",
               .destination = request.destination,
               .direct = !is_enforced_by_name(*terms, account->policy.proxy_enabled),
               .allow_private = terms->allow_private,
               .inserted_at = now,
               .deadline = deadline};
  return state_->add_grant(*account, std::move(*terms), std::move(listed));
}

std::vector<ListedGrant> Ledger::list() const {
  std::vector<ListedGrant> listed;
  listed.reserve(state_->book().live());
  for (const auto& [id, account] : state_->book().accounts()) {
    for (const auto& [handle, grant] : account.grants) {
      if (grant.lapsed) continue;
      listed.push_back({account.name, account.address, grant.destination, grant.key.protocol,
                        grant.key.port, handle, grant.source, grant.direct, grant.allow_private,
                        grant.inserted_at, grant.deadline});
    }
  }
  std::sort(listed.begin(), listed.end(),
            [](const ListedGrant& a, const ListedGrant& b) { return a.handle < b.handle; });
  return listed;
}

Result<std::size_t> Ledger::revoke(std::uint64_t handle) {
  return state_->withdraw(std::array{handle});
}

Result<std::size_t> Ledger::revoke_container(const std::string& name) {
  std::vector<Handle> handles;
  for (const auto& [id, account] : state_->book().accounts()) {
    if (account.name == name) append_handles(account, handles);
  }
  return state_->withdraw(handles);
}

Result<std::size_t> Ledger::flush() {
  std::vector<Handle> handles;
  for (const auto& [id, account] : state_->book().accounts()) append_handles(account, handles);
  return state_->withdraw(handles);
}

Result<> Ledger::reset() {
  return state_->reset();
}

Result<> Ledger::sweep(WallClock::time_point now) {
  if (const auto ended = state_->withdraw(state_->book().due(now), true); !ended)
    return fail(ended);
  state_->sweeps = (state_->sweeps + 1) % kSweepsPerPruning;
  return state_->sweeps == 0 ? state_->prune_lapsed() : Result<>();
}

}  // namespace outcall::control
