// Questions and standing approvals.

#include "control/api/services.hpp"
#include "control/approvals/approvals.hpp"
#include "control/edge_link/edge_link.hpp"

namespace outcall::control {
namespace {

Result<std::vector<wire::Question>> list_questions(const Approvals& approvals,
                                                   const io::ApiRequest& request) {
  return request.flag("standing").transform([&](bool standing) {
    return standing ? approvals.standing() : approvals.open();
  });
}

io::Task<Result<wire::Question>> once_in_force(EdgeLink& edge, Result<wire::Question> answered) {
  co_await edge.settle();
  co_return answered;
}

}  // namespace

void add_approval_routes(io::Router& router, const Services& services) {
  router.route("GET", "/api/v1/approvals", [&](const io::ApiRequest& request) {
    return list_questions(services.approvals, request);
  });
  router.route("POST", "/api/v1/approvals/*/approve", [&](const io::ApiRequest& request) {
    const auto terms = wire::parse_body<wire::Approve>(request.body);
    return once_in_force(
        services.edge,
        terms ? services.approvals.approve(request.starred_part(), *terms) : fail(terms));
  });
  router.route("POST", "/api/v1/approvals/*/deny", [&](const io::ApiRequest& request) {
    const auto body = wire::parse_body<wire::Nothing>(request.body);
    return once_in_force(services.edge,
                         body ? services.approvals.deny(request.starred_part()) : fail(body));
  });
}

}  // namespace outcall::control
