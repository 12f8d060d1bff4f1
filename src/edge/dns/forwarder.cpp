#include "edge/dns/forwarder.hpp"

#include <optional>

#include "edge/dns/upstream.hpp"

namespace outcall::edge::dns {

struct Forwarder::Flight {
  explicit Flight(const io::Executor& executor) : landed(executor) {}

  io::Signal landed;
  std::optional<Result<FetchedPtr>> result;
};

void Forwarder::use_upstreams(const std::vector<Endpoint>& upstreams) {
  if (upstreams == upstreams_) return;
  upstreams_ = upstreams;
  flush();
}

io::Task<Result<FetchedPtr>> Forwarder::fetch(wire::DnsQuestion question) {
  const std::string key(question.key());
  if (const auto found = flights_.find(key); found != flights_.end()) {
    const std::shared_ptr<Flight> joined = found->second;
    while (!joined->result) co_await joined->landed.wait();
    co_return *joined->result;
  }

  const auto flight = std::make_shared<Flight>(executor_);
  flights_.emplace(key, flight);
  const std::uint64_t began_in = generation();
  Result<wire::DnsAnswer> answer = co_await ask_upstreams(executor_, upstreams_, question);

  const TimePoint now = io::Clock::now();
  const Result<FetchedPtr> result = std::move(answer).transform([now](wire::DnsAnswer&& got) {
    const TimePoint expires = now + std::chrono::seconds(got.ttl_secs);
    return std::make_shared<const Fetched>(Fetched{std::move(got), expires});
  });
  if (began_in == generation()) {
    flights_.erase(key);
    if (result) cache_.store(question, *result, now);
  }
  flight->result = result;
  flight->landed.notify_all();
  co_return result;
}

std::size_t Forwarder::flush() {
  generation_.fetch_add(1, std::memory_order_release);
  // Those under way still answer whoever waits, but nobody joins them and they are not kept.
  flights_.clear();
  return cache_.flush(io::Clock::now());
}

}  // namespace outcall::edge::dns
