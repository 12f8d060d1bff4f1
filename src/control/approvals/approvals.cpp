#include "control/approvals/approvals.hpp"

#include <algorithm>

#include "control/store/store.hpp"
#include "core/text.hpp"

namespace outcall::control {
namespace {

using wire::QuestionStatus;

constexpr std::string_view kQuestionPrefix = "ask-";
constexpr std::int64_t kLongestApprovalSecs = 86400;
// Edge has one for each of its loops.
constexpr std::size_t kMaxAskers = 1024;

// 0, which no question has, if `id` is not one.
std::uint64_t question_number(std::string_view id) {
  if (!id.starts_with(kQuestionPrefix)) return 0;
  return parse_number<std::uint64_t>(id.substr(kQuestionPrefix.size())).value_or(0);
}

Result<> check_approval_terms(const wire::Approve& terms) {
  if (!terms.expires_in_secs) return {};
  if (terms.always.value_or(false)) {
    return fail(Fault::Invalid, "give only one of \"expires_in_secs\" and \"always\"");
  }
  if (*terms.expires_in_secs < 1 || *terms.expires_in_secs > kLongestApprovalSecs) {
    return fail(Fault::Invalid, "\"expires_in_secs\" must be from 1 to {}", kLongestApprovalSecs);
  }
  return {};
}

}  // namespace

wire::Question Approvals::Entry::view() const {
  wire::Question shown = question;
  wire::HeldRequests all;
  for (const auto& asker : askers) all.add(asker.second);
  shown.waiting = all.count;
  if (all.count > 0) std::tie(shown.method, shown.path) = std::tie(all.method, all.path);
  if (deadline) {
    const auto left = std::chrono::ceil<std::chrono::seconds>(*deadline - WallClock::now());
    shown.expires_in_secs = std::max<std::int64_t>(left.count(), 0);
  }
  return shown;
}

bool Approvals::Entry::is_about(const HostPort& target) const {
  return question.port == target.port && question.host == target.host;
}

Approvals::Approvals(io::Executor executor, std::chrono::seconds timeout, Store& store,
                     Events events)
    : executor_(std::move(executor)),
      timeout_(timeout),
      store_(store),
      events_(std::move(events)) {}

io::Task<Result<QuestionStatus>> Approvals::ask(const Container& container,
                                                const wire::AskOperator& call) {
  return outcome_of(open_or_join(container, call));
}

io::Task<Result<QuestionStatus>> Approvals::outcome_of(Result<EntryPtr> entry) {
  if (!entry) co_return fail(entry);
  while ((*entry)->question.status == QuestionStatus::Pending) co_await (*entry)->ended.wait();
  co_return (*entry)->question.status;
}

Result<Approvals::EntryPtr> Approvals::open_or_join(const Container& container,
                                                    const wire::AskOperator& call) {
  std::size_t its_own = 0;
  for (const auto& [number, entry] : open_) {
    if (entry->container_id != container.id) continue;
    ++its_own;
    if (!entry->is_about(call.target)) continue;
    if (entry->askers.size() >= kMaxAskers) return fail(Fault::OverLimit, "too many askers");
    entry->askers[call.asker] = call.held;
    numbers_[call.asker] = number;
    return entry;
  }
  if (its_own >= wire::kMaxOpenQuestions) return fail(Fault::OverLimit, "too many questions");

  const std::uint64_t number = store_.take_question_number();
  const auto now = WallClock::now();
  auto entry = std::make_shared<Entry>(executor_);
  entry->question = {.id = fmt::format("{}{}", kQuestionPrefix, number),
                     .container = container.name,
                     .agent = container.policy.agent,
                     .host = call.target.host,
                     .port = call.target.port,
                     .method = call.held.method,
                     .path = call.held.path,
                     .rule = call.rule,
                     .created_at = format_time(now)};
  entry->container_id = container.id;
  entry->deadline = now + timeout_;
  entry->askers[call.asker] = call.held;
  numbers_[call.asker] = number;
  open_[number] = entry;
  events_.status_changed(entry->view(), container.id);
  return entry;
}

// A question whose clients have given up stays open, so that their next try can be approved ahead.
void Approvals::update(const wire::UpdateQuestion& call) {
  const auto number = numbers_.find(call.asker);
  if (number == numbers_.end()) return;
  const auto entry = open_.find(number->second);
  entry->second->askers[call.asker] = call.held;
  if (call.moot && entry->second->view().waiting == 0) close(entry, QuestionStatus::Expired);
}

wire::Question Approvals::close(Entries::iterator entry, QuestionStatus status) {
  const auto node = open_.extract(entry);
  Entry& closed = *node.mapped();
  if (!timed_.contains(node.key())) closed.deadline.reset();
  closed.question.status = status;
  wire::Question shown = closed.view();
  for (const auto& asker : std::exchange(closed.askers, {})) numbers_.erase(asker.first);
  closed.ended.notify_all();
  events_.status_changed(shown, closed.container_id);
  return shown;
}

template <class Predicate>
void Approvals::close_if(QuestionStatus status, Predicate closes) {
  for (auto next = open_.begin(); next != open_.end();) {
    const auto entry = next++;
    if (closes(*entry->second)) close(entry, status);
  }
}

Result<Approvals::Entries::iterator> Approvals::find_open(const std::string& id) {
  const std::uint64_t number = question_number(id);
  if (const auto entry = open_.find(number); entry != open_.end()) return entry;
  if (number == 0 || number > store_.last_question_number()) {
    return fail(Fault::NotFound, "there is no question {}", quote(id));
  }
  return fail(Fault::Conflict, "the question {} has ended", id);
}

Result<wire::Question> Approvals::approve(const std::string& id, const wire::Approve& terms) {
  if (const auto checked = check_approval_terms(terms); !checked) return fail(checked);
  const auto found = find_open(id);
  if (!found) return fail(found);
  const EntryPtr entry = (*found)->second;
  const bool always = terms.always.value_or(false);
  if (always) {
    wire::Question kept = entry->question;
    kept.status = QuestionStatus::Approved;
    if (const auto put = store_.put_approval(kept); !put) return fail(put);
  } else if (terms.expires_in_secs) {
    entry->deadline = WallClock::now() + std::chrono::seconds(*terms.expires_in_secs);
    timed_.insert(**found);
  }
  // Edge must have the approval before the answer, so that what it releases ends with it.
  if (always || terms.expires_in_secs) events_.standing_changed();
  if (!open_.contains(question_number(id))) return entry->view();
  wire::Question approved = close(*found, QuestionStatus::Approved);
  close_if(QuestionStatus::Approved, [&](const Entry& other) {
    return always && other.question.agent == approved.agent &&
           other.is_about({approved.host, approved.port});
  });
  return approved;
}

Result<wire::Question> Approvals::deny(const std::string& id) {
  wire::Question withdrawn;
  std::string container_id;
  if (const auto timed = timed_.extract(question_number(id))) {
    withdrawn = timed.mapped()->question;
    container_id = timed.mapped()->container_id;
  } else if (const auto kept = store_.approvals().find(id); kept != store_.approvals().end()) {
    withdrawn = kept->second;
    if (const auto removed = store_.remove_approval(id); !removed) {
      return fail(Fault::Internal, "the approval is still in force: {}", removed.error().message);
    }
  } else {
    return find_open(id).transform(
        [this](auto entry) { return close(entry, QuestionStatus::Denied); });
  }
  withdrawn.status = QuestionStatus::Denied;
  events_.standing_changed();
  events_.status_changed(withdrawn, container_id);
  return withdrawn;
}

std::vector<wire::Question> Approvals::open() const {
  std::vector<wire::Question> listed;
  for (const auto& entry : open_) listed.push_back(entry.second->view());
  return listed;
}

std::vector<wire::Question> Approvals::standing() const {
  std::vector<wire::Question> listed;
  for (const auto& entry : timed_) listed.push_back(entry.second->view());
  for (const auto& kept : store_.approvals()) listed.push_back(kept.second);
  std::sort(listed.begin(), listed.end(), [](const auto& a, const auto& b) {
    return question_number(a.id) < question_number(b.id);
  });
  return listed;
}

std::vector<HostPort> Approvals::standing_for(const std::string& container_id,
                                              std::string_view agent) const {
  std::vector<HostPort> targets;
  for (const auto& [number, entry] : timed_) {
    if (entry->container_id != container_id) continue;
    targets.push_back({entry->question.host, entry->question.port});
  }
  for (const auto& [id, kept] : store_.approvals()) {
    if (kept.agent == agent) targets.push_back({kept.host, kept.port});
  }
  return targets;
}

// Gives whether a timed approval was among them.
template <class Predicate>
bool Approvals::expire_if(Predicate expires) {
  close_if(QuestionStatus::Expired, expires);
  const auto ends = [&](const auto& timed) {
    Entry& entry = *timed.second;
    if (!expires(entry)) return false;
    entry.question.status = QuestionStatus::Expired;
    events_.status_changed(entry.question, entry.container_id);
    return true;
  };
  return std::erase_if(timed_, ends) > 0;
}

void Approvals::container_ended(const std::string& container_id) {
  expire_if([&](const Entry& entry) { return entry.container_id == container_id; });
}

void Approvals::expire_open() {
  close_if(QuestionStatus::Expired, [](const Entry&) { return true; });
}

void Approvals::sweep(WallClock::time_point now) {
  if (expire_if([&](const Entry& entry) { return entry.deadline <= now; })) {
    events_.standing_changed();
  }
}

}  // namespace outcall::control
