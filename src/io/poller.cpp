#include "io/poller.hpp"

#include <algorithm>
#include <array>
#include <span>

#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/post.hpp>
#include <sys/epoll.h>

#include "io/await.hpp"
#include "io/fd.hpp"

namespace outcall::io {
namespace {

constexpr std::size_t kEventBatch = 128;
constexpr std::uint32_t kBrokenEvents = EPOLLERR | EPOLLHUP;
constexpr std::uint32_t kStoppingEvents = kBrokenEvents | EPOLLRDHUP | EPOLLPRI;
constexpr int kGenerationShift = 32;

std::uint32_t events_for(Readiness wanted) {
  if (wanted == Readiness::Readable) return kBrokenEvents | EPOLLIN;
  return wanted == Readiness::Writable ? kBrokenEvents | EPOLLOUT : kBrokenEvents;
}

}  // namespace

struct Poller::Set {
  asio::posix::stream_descriptor epoll;
};

Poller::Poller(asio::execution_context& context) : service(context) {}

Poller::~Poller() = default;

Poller& Poller::of(const Executor& executor) {
  auto& poller = asio::use_service<Poller>(asio::query(executor, asio::execution::context));
  if (poller.set_) return poller;
  // If this fails for lack of descriptors, so do the waits, until the next socket tries again.
  poller.executor_ = executor;
  UniqueFd epoll(::epoll_create1(EPOLL_CLOEXEC));
  asio::posix::stream_descriptor descriptor(executor);
  ErrorCode error;
  if (epoll) descriptor.assign(epoll.get(), error);
  if (!epoll || error) return poller;
  epoll.release();
  poller.set_ = std::make_unique<Set>(Set{std::move(descriptor)});
  return poller;
}

// A handler may own sockets, which free their slots as it goes.
void Poller::shutdown() {
  std::forward_list<Waiter> abandoned;
  for (Entry& entry : entries_) abandoned.splice_after(abandoned.before_begin(), entry.waiters);
  waiting_ = 0;
  set_.reset();
}

Poller::Slot Poller::take_slot() {
  if (free_.empty()) {
    entries_.emplace_back();
    return static_cast<Slot>(entries_.size() - 1);
  }
  const Slot slot = free_.back();
  free_.pop_back();
  return slot;
}

void Poller::free_slot(Slot slot) {
  cancel(slot);
  entries_[slot] = {.generation = entries_[slot].generation + 1};
  free_.push_back(slot);
}

void Poller::unwatch(Slot slot, int fd) {
  if (std::exchange(entries_[slot].watched, false) && set_) {
    ::epoll_ctl(set_->epoll.native_handle(), EPOLL_CTL_DEL, fd, nullptr);
  }
}

// The set is edge-triggered, but adding or changing a member makes the kernel look at it afresh.
bool Poller::watch(Slot slot, int fd, Readiness wanted) {
  if (!set_) return false;
  Entry& entry = entries_[slot];
  epoll_event event{EPOLLET | EPOLLIN | kStoppingEvents | events_for(wanted),
                    {.u64 = std::uint64_t{entry.generation} << kGenerationShift | slot}};
  for (const Waiter& other : entry.waiters) event.events |= events_for(other.wanted);
  const int change = entry.watched ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
  if (::epoll_ctl(set_->epoll.native_handle(), change, fd, &event) != 0) return false;
  entry.watched = true;
  return true;
}

void Poller::wait(Slot slot, int fd, Readiness wanted, WaitHandler handler) {
  const bool will_hear =
      fd >= 0 && wanted == Readiness::Readable && entries_[slot].watched && entries_[slot].drained;
  if (fd < 0 || (!will_hear && !watch(slot, fd, wanted))) return refuse(std::move(handler));
  entries_[slot].waiters.push_front({wanted, std::move(handler)});
  ++waiting_;
  follow_waiters();
}

void Poller::refuse(WaitHandler handler) {
  asio::post(executor_, [told = std::move(handler)]() mutable { std::move(told)(false); });
}

void Poller::cancel(Slot slot) {
  for (Waiter& waiter : std::exchange(entries_[slot].waiters, {})) {
    refuse(std::move(waiter.handler));
    // With nobody waiting, the set must not keep the loop running.
    if (--waiting_ == 0) set_->epoll.cancel();
  }
}

void Poller::follow_waiters() {
  if (waiting_ == 0 || std::exchange(listening_, true)) return;
  set_->epoll.async_wait(asio::posix::descriptor_base::wait_read,
                         [this](const ErrorCode&) { serve_batch(); });
}

void Poller::serve_batch() {
  std::array<epoll_event, kEventBatch> events;
  const int count = ::epoll_wait(set_->epoll.native_handle(), events.data(), events.size(), 0);
  for (const epoll_event& event : std::span(events).first(std::max(count, 0))) {
    Entry& entry = entries_[static_cast<Slot>(event.data.u64)];
    if (entry.generation == event.data.u64 >> kGenerationShift) serve(entry, event.events);
  }
  listening_ = false;
  follow_waiters();
}

// An event holds all that is true of its socket, and not just what has changed.
void Poller::serve(Entry& entry, std::uint32_t events) {
  entry.stops_reads = (events & kStoppingEvents) != 0;
  entry.drained = !entry.stops_reads && (events & EPOLLIN) == 0;
  std::forward_list<Waiter> woken;
  for (auto before = entry.waiters.before_begin(); std::next(before) != entry.waiters.end();) {
    if ((events_for(std::next(before)->wanted) & events) == 0) {
      ++before;
    } else {
      woken.splice_after(woken.before_begin(), entry.waiters, before);
      --waiting_;
    }
  }
  for (Waiter& waiter : woken) std::move(waiter.handler)(true);
}

}  // namespace outcall::io
