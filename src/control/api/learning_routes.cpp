#include <algorithm>

#include <boost/asio/thread_pool.hpp>

#include "control/api/services.hpp"
#include "control/audit/audit.hpp"
#include "control/grants/ledger.hpp"
#include "control/learning/replay.hpp"
#include "control/learning/suggest.hpp"
#include "control/requests/requests.hpp"
#include "control/rules/projects.hpp"
#include "control/rules/rulebook.hpp"

namespace outcall::control {
namespace {

constexpr std::size_t kMaxPredictions = 10000;

struct ReplayBody {
  std::map<std::string, std::string> files;
  std::optional<std::string> agent;
  std::optional<std::string> since;
};
BOOST_DESCRIBE_STRUCT(ReplayBody, (), (files, agent, since))

using JsonWork = std::function<Result<wire::Json>()>;

io::Task<Result<wire::Json>> do_work(const JsonWork& work) {
  co_return work();
}

// On control's thread it would hold up the heartbeat, and with it every granted flow.
io::Task<Result<wire::Json>> work_aside(JsonWork work) {
  io::asio::thread_pool worker(1);
  co_return co_await io::run_on(worker.get_executor(), do_work(work));
}

io::Task<Result<wire::Json>> suggest_route(Services services, const io::ApiRequest& request) {
  const auto filter = AuditFilter::parse(request.query);
  if (!filter) co_return fail(filter);
  auto verdicts = co_await services.audit.distinct_verdicts(*filter);
  if (!verdicts) co_return fail(verdicts);
  SuggestionScope scope{filter->agent, services.ledger.local(), services.rules.current()};
  JsonWork work = [verdicts = std::move(*verdicts), scope = std::move(scope)] {
    boost::json::object data;
    data["rule_file"] = suggest_rules(verdicts, scope);
    return wire::Json(std::move(data));
  };
  co_return co_await work_aside(std::move(work));
}

// The most frequent first.
boost::json::array describe_predictions(std::vector<Prediction> predictions) {
  std::stable_sort(predictions.begin(), predictions.end(), [](const auto& a, const auto& b) {
    return a.entry->record.count > b.entry->record.count;
  });
  predictions.resize(std::min(predictions.size(), kMaxPredictions));
  boost::json::array items;
  for (const Prediction& prediction : predictions) {
    boost::json::object item = entry_json(*prediction.entry);
    if (prediction.depends_on.empty()) {
      item["new_decision"] = policy::action_name(prediction.decision);
      item["new_rule"] = wire::to_json(prediction.rule);
    } else {
      item["depends_on"] = prediction.depends_on;
    }
    items.push_back(std::move(item));
  }
  return items;
}

Result<wire::Json> replay_files(const ReplayBody& body, const DistinctVerdicts& verdicts,
                                ReplayRules rules) {
  std::vector<policy::SourceFile> files;
  files.reserve(body.files.size());
  for (const auto& [name, text] : body.files) files.push_back({name, text});
  auto proposed = policy::RuleSet::load(files, {policy::Tier::Operator, rules.proxy_enabled});
  if (!proposed) return fail(proposed);
  rules.proposed = std::move(*proposed);
  Replay replay = replay_verdicts(verdicts, rules);
  boost::json::object data;
  data["replayed"] = replay.replayed;
  data["complete"] = verdicts.complete && verdicts.lost == 0 &&
                     std::max(replay.changed.size(), replay.unknown.size()) <= kMaxPredictions;
  data["changed"] = describe_predictions(std::move(replay.changed));
  data["unknown"] = describe_predictions(std::move(replay.unknown));
  return wire::Json(std::move(data));
}

io::Task<Result<wire::Json>> replay_route(Services services, ReplayBody body) {
  std::map<std::string, std::string> query;
  if (body.agent) query["agent"] = *body.agent;
  if (body.since) query["since"] = *body.since;
  const auto filter = AuditFilter::parse(query);
  if (!filter) co_return fail(filter);
  auto verdicts = co_await services.audit.distinct_verdicts(*filter);
  if (!verdicts) co_return fail(verdicts);
  ReplayRules rules{.present = services.rules.current(),
                    .requested = services.requests.in_force(),
                    .proxy_enabled = services.settings.edge.proxy.has_value(),
                    .local = services.ledger.local(),
                    .projects = services.projects.in_force()};
  JsonWork work = [body = std::move(body), verdicts = std::move(*verdicts),
                   rules = std::move(rules)] { return replay_files(body, verdicts, rules); };
  co_return co_await work_aside(std::move(work));
}

}  // namespace

void add_learning_routes(io::Router& router, const Services& services) {
  router.route("GET", "/api/v1/audit/suggest", [services](const io::ApiRequest& request) {
    return suggest_route(services, request);
  });
  router.post<ReplayBody>("/api/v1/audit/replay", [services](ReplayBody body) {
    return replay_route(services, std::move(body));
  });
}

}  // namespace outcall::control
