#include "control/rules/projects.hpp"

#include <algorithm>
#include <climits>
#include <set>

#include "control/audit/time.hpp"
#include "control/log.hpp"
#include "control/store/store.hpp"
#include "core/path.hpp"

namespace outcall::control {

Result<std::string> project_key(std::string_view path) {
  if (path.starts_with('/') && path.size() < PATH_MAX && !path.contains('\0')) {
    return plain_path(path).native();
  }
  return fail(Fault::Invalid, "project {} is not an absolute path", quote(path));
}

Projects::Projects(Store& store, bool proxy_enabled)
    : store_(store), proxy_enabled_(proxy_enabled) {
  for (const auto& [key, project] : store_.projects()) {
    const auto rules = policy::RuleSet::load(project.files, {policy::Tier::Project, proxy_enabled});
    if (rules) rules_[key] = *rules;
    log_failure("loading the rules of " + printable(key), rules);
  }
}

std::shared_ptr<const policy::RuleSet> Projects::rules_of(const std::string& key) const {
  const auto found = rules_.find(key);
  return found != rules_.end() ? found->second : nullptr;
}

Result<ProjectLoaded> Projects::replace(const wire::SetProjectRules& request) {
  const auto key = project_key(request.project);
  if (!key) return fail(key);
  if (request.rule_file.has_value() == request.files.has_value()) {
    return fail(Fault::Invalid, "give one of rule_file and files");
  }
  StoredProject project{.loaded_ms = wall_clock_ms()};
  if (request.rule_file) project.files.push_back({"rule_file", *request.rule_file});
  if (request.files) {
    for (const auto& [name, text] : *request.files) project.files.push_back({name, text});
  }
  const auto rules = policy::RuleSet::load(project.files, {policy::Tier::Project, proxy_enabled_});
  if (!rules)
    return fail(Fault::Invalid, "{}\nPrevious rules remain active.", rules.error().message);
  const bool is_empty = (*rules)->rules().empty();
  const auto stored = is_empty ? store_.remove_project(*key) : store_.put_project(*key, project);
  if (!stored) return fail(stored);
  rules_[*key] = *rules;
  if (is_empty) rules_.erase(*key);
  forget_idle();
  return ProjectLoaded{(*rules)->rules().size(), (*rules)->warnings()};
}

void Projects::forget_idle() {
  std::set<std::string> used;
  for (const auto& run : store_.runs()) used.insert(run.second.project.value_or(""));
  std::vector<std::pair<std::int64_t, std::string>> idle;
  for (const auto& [key, project] : store_.projects()) {
    if (!used.contains(key)) idle.emplace_back(project.loaded_ms, key);
  }
  std::sort(idle.begin(), idle.end());
  for (std::size_t i = 0; i + kMaxIdle < idle.size(); ++i) {
    if (store_.remove_project(idle[i].second)) rules_.erase(idle[i].second);
  }
}

}  // namespace outcall::control
