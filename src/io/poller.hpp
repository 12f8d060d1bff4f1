#pragma once

#include <cstdint>
#include <deque>
#include <forward_list>
#include <memory>
#include <vector>

#include <boost/asio/any_completion_handler.hpp>
#include <boost/asio/execution_context.hpp>

#include "io/task.hpp"

namespace outcall::io {

// An error or a hang-up counts as any of them.
enum class Readiness : std::uint8_t { Readable, Writable, Broken };

// Told false if the wait was cancelled, or could not begin.
using WaitHandler = asio::any_completion_handler<void(bool)>;

// Tells one loop's sockets when they are ready, from an epoll set that the loop watches.
//
// Asio's own sockets make a needless system call before each wait, as they cannot know that the
// last read took everything. Here a short read is proof of that, unless the kernel has reported
// something at which reads stop early: the end of the stream, an error or an urgent byte.
class Poller final : public asio::execution_context::service {
 public:
  using Slot = std::uint32_t;

  static inline asio::execution_context::id id;
  explicit Poller(asio::execution_context& context);
  ~Poller() override;

  static Poller& of(const Executor& executor);
  const Executor& executor() const { return executor_; }

  Slot take_slot();
  // Cancels its waits. Its descriptor must be closed at once, or else have been `unwatch`ed.
  void free_slot(Slot slot);
  void unwatch(Slot slot, int fd);

  // Neither runs a handler before it returns.
  void wait(Slot slot, int fd, Readiness wanted, WaitHandler handler);
  void cancel(Slot slot);

  // Whether any input that comes, or has come, is sure to be announced.
  bool is_drained(Slot slot) const { return entries_[slot].drained; }
  void note_empty_read(Slot slot) { entries_[slot].drained = true; }
  void note_short_read(Slot slot) { entries_[slot].drained = !entries_[slot].stops_reads; }

 private:
  struct Waiter {
    Readiness wanted;
    WaitHandler handler;
  };
  struct Entry {
    std::forward_list<Waiter> waiters;
    // An event can outlast its socket: in a batch, or while a duplicate stays open.
    std::uint32_t generation = 0;
    bool watched = false;
    bool drained = false;
    bool stops_reads = false;
  };
  struct Set;

  void shutdown() override;
  bool watch(Slot slot, int fd, Readiness wanted);
  void refuse(WaitHandler handler);
  void follow_waiters();
  void serve_batch();
  void serve(Entry& entry, std::uint32_t events);

  Executor executor_;
  std::unique_ptr<Set> set_;
  std::deque<Entry> entries_;
  std::vector<Slot> free_;
  std::size_t waiting_ = 0;
  bool listening_ = false;  // The loop will call `serve_batch`, or is in it.
};

}  // namespace outcall::io
