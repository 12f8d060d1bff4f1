#include "control/rules/rulebook.hpp"

#include <boost/asio/thread_pool.hpp>
#include <spdlog/spdlog.h>

#include "control/edge_link/edge_link.hpp"
#include "control/grants/ledger.hpp"
#include "io/rule_files.hpp"

namespace outcall::control {
namespace {

io::Task<Result<LoadedRules>> read_rules(const Settings& settings) {
  co_return LoadedRules::read(settings);
}

}  // namespace

Result<LoadedRules> LoadedRules::read(const Settings& settings) {
  LoadedRules loaded;
  auto files = io::read_rule_files(settings.rules_dir);
  if (files) {
    loaded.source.files = std::move(*files);
  } else if (files.error().fault == Fault::NotFound) {
    loaded.report.warnings.push_back(
        fmt::format("the rules directory {} does not exist, so it allows nothing",
                    settings.rules_dir.string()));
  } else {
    return fail(files);
  }
  auto rules = policy::RuleSet::load(loaded.source.files,
                                     {policy::Tier::Operator, settings.edge.proxy.has_value()});
  if (!rules) return fail(rules);
  loaded.rules = std::move(*rules);
  loaded.report.files_loaded = loaded.source.files.size();
  loaded.report.rules_loaded = loaded.rules->rules().size();
  for (const std::string& warning : loaded.rules->warnings())
    loaded.report.warnings.push_back(warning);
  return loaded;
}

Rulebook::Rulebook(const io::Executor& executor, const Settings& settings, Ledger& ledger,
                   EdgeLink& edge)
    : settings_(settings), ledger_(ledger), edge_(edge), reloading_(executor) {
  edge_.on_start([this](io::Channel&) { edge_.send(loaded_.source); });
}

Result<> Rulebook::adopt(LoadedRules loaded) {
  loaded_ = std::move(loaded);
  for (const std::string& warning : loaded_.report.warnings) spdlog::warn("{}", warning);
  spdlog::info("loaded {} rules from {} files", loaded_.report.rules_loaded,
               loaded_.report.files_loaded);
  edge_.send(loaded_.source);
  return ledger_.set_rules(loaded_.rules);
}

io::Task<Result<Reloaded>> Rulebook::reload() {
  const auto lock = co_await reloading_.lock();
  // On this thread a large set would hold up the heartbeat, and with it every granted flow.
  io::asio::thread_pool compiler(1);
  auto loaded = co_await io::run_on(compiler.get_executor(), read_rules(settings_));
  if (!loaded) {
    const auto refusal =
        fail(Fault::Invalid, "{}\nPrevious rules remain active.", loaded.error().message);
    spdlog::error("{}", refusal.error().message);
    co_return refusal;
  }
  const auto adopted = adopt(std::move(*loaded));
  co_await edge_.settle();
  if (!adopted) co_return fail(adopted);
  co_return loaded_.report;
}

}  // namespace outcall::control
