#include "control/api/services.hpp"
#include "control/edge_link/edge_link.hpp"
#include "control/requests/requests.hpp"

namespace outcall::control {
namespace {

constexpr std::string_view kReviewPath = "/api/v1/requests/rules";

struct Rejection {
  std::optional<std::string> reason;
};
BOOST_DESCRIBE_STRUCT(Rejection, (), (reason))

std::string request_id_in(const io::ApiRequest& request) {
  return std::string(split(std::string_view(request.path).substr(kReviewPath.size()), '/')[1]);
}

Result<std::vector<wire::RuleRequest>> list_requests(const Services& services,
                                                     const io::ApiRequest& request) {
  return request.flag("all").transform([&](bool all) { return services.requests.list(all); });
}

Result<wire::Json> decide_request(const Services& services, const io::ApiRequest& request) {
  const std::string id = request_id_in(request);
  const bool approving = request.path.ends_with("/approve");
  Result<> done;
  if (request.path.ends_with("/reject")) {
    done = wire::parse_body<Rejection>(request.body).and_then([&](const Rejection& body) {
      return services.requests.reject(id, body.reason);
    });
  } else {
    done = wire::parse_body<wire::Nothing>(request.body).and_then([&](wire::Nothing) {
      return approving ? services.requests.approve(id) : services.requests.revoke(id);
    });
  }
  if (!done) return fail(done);
  boost::json::object data;
  data["id"] = id;
  if (approving) data["rules_loaded"] = count_rules_in_force(services);
  return wire::Json(std::move(data));
}

io::Task<Result<wire::Json>> decide_and_settle(Services services, const io::ApiRequest& request) {
  auto decided = decide_request(services, request);
  co_await services.edge.settle();
  co_return decided;
}

}  // namespace

void add_request_routes(io::Router& router, const Services& services) {
  router.route("GET", std::string(kReviewPath), [services](const io::ApiRequest& request) {
    return list_requests(services, request);
  });
  router.route("GET", fmt::format("{}/", kReviewPath), [services](const io::ApiRequest& request) {
    return services.requests.find(request_id_in(request));
  });
  for (const std::string_view action : {"approve", "reject", "revoke"}) {
    router.route(
        "POST", fmt::format("{}/*/{}", kReviewPath, action),
        [services](const io::ApiRequest& request) { return decide_and_settle(services, request); });
  }
}

}  // namespace outcall::control
