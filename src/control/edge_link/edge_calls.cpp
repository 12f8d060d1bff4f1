#include "control/edge_link/edge_calls.hpp"

#include "control/approvals/approvals.hpp"
#include "control/audit/audit.hpp"
#include "control/ca/ca.hpp"
#include "control/edge_link/edge_link.hpp"
#include "control/firewall/kernel.hpp"
#include "control/grants/ledger.hpp"
#include "control/identity/identities.hpp"
#include "control/log.hpp"
#include "control/requests/requests.hpp"
#include "core/agent_name.hpp"
#include "policy/judge.hpp"
#include "wire/to_control.hpp"

namespace outcall::control {
namespace {

template <class T>
io::Task<Result<T>> at_once(Result<T> reply) {
  co_return reply;
}

// Edge looks the answer up in its snapshot, so the caller must be there first.
io::Task<Result<wire::Identified>> once_known(EdgeLink& edge,
                                              io::Task<Result<std::string>> lookup) {
  const auto id = co_await std::move(lookup);
  if (!id) co_return fail(id);
  co_await edge.settle();
  co_return wire::Identified{*id};
}

Result<wire::RequestProgress> file_request(const Services& services,
                                           const wire::FileRuleRequest& call) {
  const Container* container = services.identities.find(call.container_id);
  if (container == nullptr) return fail(Fault::Forbidden, "Managed container identity required");
  return services.requests.file(call, std::string(agent_name(container->name)));
}

// An agent that reads "approved" goes ahead at once, so every loop must have the rules by then.
io::Task<Result<wire::RequestProgress>> once_applied(EdgeLink& edge,
                                                     Result<wire::RequestProgress> progress) {
  co_await edge.settle();
  co_return progress;
}

template <class Lease>
void answer_lease(io::Channel& channel, const Services& services) {
  channel.on<Lease>([&](const Lease& lease, const io::Fds&) {
    // A break in Docker's events ended every grant, and one in flight must not follow it.
    const Result<> made = services.identities.healthy()
                              ? services.ledger.lease(lease)
                              : fail(Fault::Unavailable, "the identity source is unhealthy");
    return at_once(made.transform([] { return wire::Nothing{}; }));
  });
}

Result<wire::Leaf> issue_leaf(const Services& services, const wire::IssueLeaf& call) {
  const policy::Policy* policy = services.ledger.policy_of(call.container_id);
  if (policy == nullptr || !policy::judge_tunnel(*policy, call.host, call.port).depends_on_inside) {
    return fail(Fault::Forbidden, "that tunnel is not intercepted");
  }
  auto leaf = services.ca.leaf_for(call.host);
  log_failure("signing a leaf", leaf);
  return leaf;
}

void answer_questions(io::Channel& channel, const Services& services) {
  services.approvals.expire_open();
  channel.on<wire::AskOperator>([&](const wire::AskOperator& call, const io::Fds&) {
    const Container* container = services.identities.find(call.container_id);
    return container != nullptr ? services.approvals.ask(*container, call)
                                : at_once<wire::QuestionStatus>(wire::QuestionStatus::Expired);
  });
  channel.on<wire::UpdateQuestion>([&](const wire::UpdateQuestion& call, const io::Fds&) {
    services.approvals.update(call);
    return at_once<wire::Nothing>({});
  });
}

}  // namespace

void answer_edge_calls(io::Channel& channel, const Services& services) {
  channel.on<wire::IdentifyAddress>([&](wire::IdentifyAddress call, const io::Fds&) {
    return once_known(services.edge, services.identities.identify_address(call.address));
  });
  channel.on<wire::IdentifyPeer>([&](wire::IdentifyPeer, io::Fds fds) {
    fds.resize(1);
    return once_known(services.edge, services.identities.identify_peer(std::move(fds.front())));
  });
  channel.on<wire::PlacePeer>([&](wire::PlacePeer, io::Fds fds) {
    fds.resize(1);
    return at_once<wire::Identified>(wire::Identified{services.identities.place_peer(fds.front())});
  });
  answer_lease<wire::LeaseLookup>(channel, services);
  answer_lease<wire::LeaseCall>(channel, services);
  answer_questions(channel, services);
  services.edge.send(services.ca.trust());
  channel.on<wire::IssueLeaf>([&](const wire::IssueLeaf& call, const io::Fds&) {
    return at_once(issue_leaf(services, call));
  });
  services.audit.forget_transfers();
  channel.on<wire::AddRecords>([&](wire::AddRecords call, const io::Fds&) {
    for (wire::AuditRecord& record : call.records) services.audit.add(std::move(record));
    return at_once<wire::Nothing>({});
  });
  channel.on<wire::AddUsage>([&](const wire::AddUsage& call, const io::Fds&) {
    services.audit.add(call);
    return at_once<wire::Nothing>({});
  });
  channel.on<wire::FileRuleRequest>([&](const wire::FileRuleRequest& call, const io::Fds&) {
    return at_once(file_request(services, call));
  });
  channel.on<wire::GetRuleRequest>([&](const wire::GetRuleRequest& call, const io::Fds&) {
    return once_applied(services.edge, services.requests.progress(call));
  });
  channel.on<wire::GetRefusals>([&](const wire::GetRefusals& call, const io::Fds&) {
    services.kernel.flush_refusals();
    return at_once<std::vector<wire::Refusal>>(
        services.audit.tallies().refusals(call.container_id));
  });
}

}  // namespace outcall::control
