// Tells edge who is calling: by address on the network, and by process on the agent socket.

#include "control/firewall/kernel.hpp"
#include "control/identity/cgroup.hpp"
#include "control/identity/identities.hpp"
#include "control/networks/networks.hpp"

namespace outcall::control {
namespace {

constexpr auto kLookupTimeout = std::chrono::seconds(5);
// How long a container's first request may wait for Docker to finish starting it.
constexpr auto kStartTimeout = std::chrono::seconds(10);
constexpr std::size_t kMaxNewPorts = 4096;

std::unexpected<Error> not_managed() {
  return fail(Fault::Forbidden, "not managed");
}

std::unexpected<Error> could_not_check() {
  return fail(Fault::Unavailable, "could not check");
}

}  // namespace

// Asks Docker at most once for each new port, so a flood of packets makes no flood of calls.
io::Task<bool> Identities::is_starting_at(Ipv4 address) {
  const auto bound_at = kernel_.unconfirmed_since(address);
  if (!bound_at) co_return false;
  if (const auto known = new_ports_.find(address);
      known != new_ports_.end() && known->second.bound_at == *bound_at) {
    co_return known->second.is_container&& io::Clock::now() < *bound_at + kStartTimeout;
  }
  if (new_ports_.size() >= kMaxNewPorts) new_ports_.clear();
  new_ports_[address] = {*bound_at, true};
  const auto networks = co_await networks_.list();
  if (!networks) co_return true;
  for (const Network& network : *networks) {
    for (const NetworkMember& member : network.members) {
      if (member.address == address) co_return true;
    }
  }
  new_ports_[address] = {*bound_at, false};
  co_return false;
}

io::Task<Result<std::string>> Identities::identify_address(Ipv4 address) {
  const auto give_up = io::Clock::now() + kStartTimeout;
  // Docker's `start` event usually comes sooner than an answer to any question would.
  auto ask_docker = io::Clock::now() + std::chrono::milliseconds(200);
  while (healthy() && kernel_.unconfirmed_since(address)) {
    if (io::Clock::now() >= give_up) co_return could_not_check();
    if (io::Clock::now() < ask_docker) {
      co_await changed_.wait_until(ask_docker);
      continue;
    }
    const bool starting = co_await is_starting_at(address);
    if (!starting && kernel_.unconfirmed_since(address)) co_return not_managed();
    ask_docker = give_up;
  }
  if (!healthy()) co_return could_not_check();
  const Container* container = find_at(address);
  if (container == nullptr) co_return not_managed();
  if (!container->address) co_return fail(Fault::Forbidden, "unconfined");
  co_return container->id;
}

// A container chooses only what follows its own ID in the path.
std::string Identities::place_peer(const io::UniqueFd& pidfd) const {
  for (const std::string& id : container_ids_in(read_cgroups(pidfd).value_or(""))) {
    if (find(id) != nullptr) return id;
  }
  return {};
}

io::Task<Result<std::string>> Identities::identify_peer(io::UniqueFd pidfd) {
  const auto peer = read_cgroups(pidfd);
  if (!peer) co_return not_managed();
  for (const std::string& id : container_ids_in(*peer)) {
    if (!healthy()) co_return could_not_check();
    const auto seen = co_await update(id, kLookupTimeout);
    if (!seen && seen.error().fault == Fault::NotFound) continue;
    if (!seen) co_return could_not_check();
    if (!seen->running || !is_inside(*peer, read_cgroups(seen->pid).value_or(""), id)) continue;
    if (find(id) == nullptr) break;
    co_return id;
  }
  co_return not_managed();
}

}  // namespace outcall::control
