#include "control/secrets/secret.hpp"

#include <algorithm>
#include <chrono>

#include <fmt/format.h>

#include "control/secrets/placeholder.hpp"
#include "core/agent_name.hpp"
#include "core/text.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxHeldSecrets = 100;

Result<HeldSecret> hold_own_secret(const wire::AskedSecret& asked, std::string_view seed) {
  if (!asked.value || !asked.hosts) {
    return fail(Fault::Invalid, "the secret {} needs both a value and hosts, or neither",
                asked.name);
  }
  auto own = Secret::check({asked.name, *asked.value, *asked.hosts});
  if (!own) return fail(Fault::Invalid, "the secret {}: {}", asked.name, own.error().message);
  return HeldSecret{asked.name, placeholder_for(seed, asked.name, *asked.value), std::move(*own)};
}

Result<HeldSecret> hold_stored_secret(const std::string& name, std::string_view container_name,
                                      const SecretsByName& stored, std::string_view seed) {
  const auto found = stored.find(name);
  if (found == stored.end()) {
    return fail(Fault::Invalid, "there is no stored secret {}; see \"outcall secret list\"", name);
  }
  const Secret& secret = found->second;
  if (!secret.is_open_to(container_name)) {
    return fail(Fault::Invalid,
                "the secret {} is limited to the agents {}, and the container's name makes it {}",
                name, fmt::join(secret.agents, ", "), agent_name(container_name));
  }
  return HeldSecret{name, placeholder_for(seed, name, secret.value)};
}

}  // namespace

Result<Secret> Secret::check(const wire::SetSecret& request) {
  auto hosts = wire::check_secret_name(request.name)
                   .and_then([&] { return wire::check_secret_value(request.value); })
                   .and_then([&] { return wire::read_secret_hosts(request.hosts, request.value); });
  if (!hosts) return fail(hosts);
  Secret secret{.value = request.value,
                .hosts = std::move(*hosts),
                .agents = request.agents.value_or(std::vector<std::string>()),
                .updated_at = format_time(std::chrono::system_clock::now())};
  for (std::size_t i = 0; i < secret.agents.size(); ++i) {
    if (!secret.agents[i].empty() && is_alnum_or(secret.agents[i], "_.-")) continue;
    return fail(Fault::Invalid, "agent {} is not one name made of A-Za-z0-9_.-", i + 1);
  }
  return secret;
}

bool Secret::is_open_to(std::string_view container_name) const {
  return agents.empty() || std::ranges::contains(agents, agent_name(container_name));
}

Result<std::vector<HeldSecret>> hold_secrets(const std::vector<wire::AskedSecret>& asked,
                                             std::string_view container_name,
                                             const SecretsByName& stored, std::string_view seed) {
  if (asked.size() > kMaxHeldSecrets) {
    return fail(Fault::Invalid, "a container may have at most {} secrets", kMaxHeldSecrets);
  }
  std::vector<HeldSecret> held;
  for (const wire::AskedSecret& item : asked) {
    if (const auto named = wire::check_secret_name(item.name); !named) return fail(named);
    const auto is_same = [&](const HeldSecret& other) { return other.name == item.name; };
    if (std::any_of(held.begin(), held.end(), is_same)) {
      return fail(Fault::Invalid, "the secret {} is asked for twice", item.name);
    }
    auto secret = item.value || item.hosts
                      ? hold_own_secret(item, seed)
                      : hold_stored_secret(item.name, container_name, stored, seed);
    if (!secret) return fail(secret);
    held.push_back(std::move(*secret));
  }
  return held;
}

std::vector<wire::GivenSecret> resolve_secrets(const std::vector<HeldSecret>& held,
                                               std::string_view container_name,
                                               const SecretsByName& stored) {
  std::vector<wire::GivenSecret> given;
  for (const HeldSecret& item : held) {
    const auto found = stored.find(item.name);
    if (!item.own && found == stored.end()) continue;
    const Secret& secret = item.own ? *item.own : found->second;
    if (secret.is_open_to(container_name)) {
      given.push_back({item.placeholder, secret.value, secret.hosts});
    }
  }
  return given;
}

}  // namespace outcall::control
