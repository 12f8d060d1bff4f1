#include "edge/loop.hpp"

#include <utility>

#include "wire/to_control.hpp"

namespace outcall::edge {
namespace {

// A refusal is never remembered, since the next container to start may get that very address.
// Instead each call is followed by a pause, which those who come meanwhile wait out.
constexpr std::chrono::milliseconds kInquiryPause{100};
constexpr std::size_t kMaxInquiryCalls = 32;
constexpr std::size_t kMaxInquiries = 4096;
constexpr std::size_t kMaxInquiryWaiters = 512;
constexpr std::chrono::seconds kInquiryPatience{10};

constexpr std::chrono::milliseconds kRecordInterval{100};
constexpr std::size_t kRecordsPerCall = 64;
constexpr std::size_t kTransfersPerCall = 512;

std::unexpected<Error> could_not_check(std::string_view why) {
  return fail(Fault::Unavailable, "could not check identity: {}", why);
}

bool is_unknown(const Loop& loop, Ipv4 address) {
  return loop.snapshot().identity_healthy && loop.find_caller(address) == nullptr;
}

std::string_view reason_of(const policy::Verdict& verdict) {
  if (verdict.decision == policy::Action::Ask) return wire::kApprovalRequired;
  if (!verdict.allowed()) return verdict.rule != nullptr ? wire::kByRule : wire::kByDefault;
  if (verdict.approved) return "approved";
  if (verdict.learned()) return wire::kLearned;
  return verdict.grant != nullptr ? wire::kByGrant : "allowed by rule";
}

// Runs on the channel's loop. Every call is queued before the first wait, so that no later flush
// can overtake a part of this one.
io::Task<> deliver_records(io::Channel& channel, std::vector<wire::AuditRecord> records,
                           wire::AddUsage usage) {
  std::vector<io::Task<Result<wire::Nothing>>> replies;
  wire::AddRecords call;
  for (std::size_t i = 0; i < records.size(); ++i) {
    call.records.push_back(std::move(records[i]));
    if (call.records.size() < kRecordsPerCall && i + 1 < records.size()) continue;
    replies.push_back(channel.call(call));
    call.records.clear();
  }
  wire::AddUsage part{.evaluations = std::move(usage.evaluations)};
  while (!usage.transfers.empty() || !part.evaluations.counts.empty()) {
    for (; !usage.transfers.empty() && part.transfers.size() < kTransfersPerCall;
         usage.transfers.pop_back()) {
      part.transfers.push_back(usage.transfers.back());
    }
    replies.push_back(channel.call(std::exchange(part, {})));
  }
  // These fail only when the channel has closed, which ends this process.
  for (auto& reply : replies) co_await std::move(reply);
}

}  // namespace

// The asking after one unknown address, for as long as anyone waits for it.
struct Loop::Inquiry {
  explicit Inquiry(const io::Executor& executor) : news(executor) {}

  io::Signal news;
  bool started = false;
  std::size_t waiters = 0;
  std::uint64_t answers = 0;
  Error refusal;  // The last answer, unless the snapshot has the address.
};

Loop::Loop(io::Executor executor, const wire::EdgeSettings& settings, ControlLink control)
    : executor_(std::move(executor)),
      settings_(settings),
      control_(std::move(control)),
      snapshot_(std::make_shared<const Snapshot>()) {}

void Loop::publish(std::shared_ptr<const Snapshot> snapshot) {
  snapshot_ = std::move(snapshot);
  for (const auto& changed : observers_) changed();
  for (const auto& [address, inquiry] : inquiries_) {
    if (!snapshot_->identity_healthy || find_caller(address) != nullptr) inquiry->news.notify_all();
  }
}

const CallerPtr* Loop::find_caller(Ipv4 address) const {
  if (!snapshot_->identity_healthy) return nullptr;
  const auto found = snapshot_->by_address.find(address);
  return found != snapshot_->by_address.end() ? &found->second : nullptr;
}

io::Task<Result<CallerPtr>> Loop::identify(Ipv4 address) {
  if (is_unknown(*this, address)) {
    if (!inquiries_.contains(address)) {
      if (inquiries_.size() >= kMaxInquiries) co_return could_not_check("too many strangers");
      inquiries_[address] = std::make_shared<Inquiry>(executor_);
    }
    const std::shared_ptr<Inquiry> inquiry = inquiries_[address];
    if (inquiry->waiters >= kMaxInquiryWaiters) co_return could_not_check("too many requests");

    const std::uint64_t answers = inquiry->answers;
    const auto deadline = io::Clock::now() + kInquiryPatience;
    ++inquiry->waiters;
    if (!std::exchange(inquiry->started, true)) io::spawn(executor_, inquire(address, inquiry));
    bool in_time = true;
    while (in_time && is_unknown(*this, address) && inquiry->answers == answers) {
      in_time = co_await inquiry->news.wait_until(deadline);
    }
    --inquiry->waiters;
    if (is_unknown(*this, address)) {
      co_return in_time ? std::unexpected(inquiry->refusal) : could_not_check("no answer in time");
    }
  }
  if (const CallerPtr* caller = find_caller(address)) co_return *caller;
  co_return could_not_check("Docker is not being followed");
}

// With every call in use, a real container still gets through: control announces it unasked.
io::Task<> Loop::inquire(Ipv4 address, std::shared_ptr<Inquiry> inquiry) {
  while (inquiry->waiters > 0) {
    if (calls_in_use_ >= kMaxInquiryCalls) {
      co_await io::sleep(kInquiryPause);
      continue;
    }
    ++calls_in_use_;
    const wire::IdentifyAddress call{address};
    const auto reply = co_await ask_control(call);
    inquiry->refusal = reply ? could_not_check("the container has gone").error() : reply.error();
    ++inquiry->answers;
    inquiry->news.notify_all();
    co_await io::sleep(kInquiryPause);
    --calls_in_use_;
  }
  inquiries_.erase(address);
}

void Loop::record(wire::AuditRecord record) {
  records_.add(std::move(record));
  send_soon();
}

void Loop::record(const Caller& caller, const policy::Verdict& verdict, wire::AuditRecord record) {
  take_verdict(caller, verdict, record);
  this->record(std::move(record));
}

Transfer Loop::record_transfer(const Caller& caller, const policy::Verdict& verdict,
                               wire::AuditRecord record) {
  take_verdict(caller, verdict, record);
  const std::uint64_t ticket = records_.begin_transfer(std::move(record));
  send_soon();
  return {*this, ticket};
}

Transfer::~Transfer() {
  if (loop_ == nullptr) return;
  loop_->records_.end_transfer(ticket_, bytes_);
  loop_->send_soon();
}

void Loop::take_verdict(const Caller& caller, const policy::Verdict& verdict,
                        wire::AuditRecord& record) {
  record.container_id = caller.id;
  record.decision = verdict.decision;
  if (verdict.rule != nullptr) {
    record.rule = verdict.rule->id;
    record.tier = verdict.rule->tier;
  }
  if (record.reason.empty()) record.reason = reason_of(verdict);
  log_.write(caller, verdict, record);
}

void Loop::send_soon() {
  if (!std::exchange(sending_, true)) io::spawn(executor_, send_records());
}

// One batch is under way at a time, so a slow control makes records fold rather than pile up.
io::Task<> Loop::send_records() {
  while (!records_.empty()) {
    co_await io::sleep(kRecordInterval);
    co_await flush_records();
  }
  sending_ = false;
}

io::Task<> Loop::flush_records() {
  for (const auto& hand_over : folders_) hand_over();
  wire::AddUsage usage{records_.take_ended(), records_.take_evaluations()};
  auto delivery = deliver_records(control_.channel, records_.take(), std::move(usage));
  co_await io::run_on(control_.executor, std::move(delivery));
}

}  // namespace outcall::edge
