#pragma once

#include <array>
#include <cstdint>

#include "core/address.hpp"
#include "io/task.hpp"
#include "wire/to_edge.hpp"

namespace outcall::edge::dns {

// Decides which socket of the UDP listener's group gets each source's queries. Most sources share
// one with a few others. Those that send the most have one each, which only they can fill.
class Lanes {
 public:
  // `socket` is any of the group's, and must outlive this.
  explicit Lanes(int socket);

  // Call it for each query.
  void count(Ipv4 source) {
    if (++queries_ % kSampleEvery == 0) sample(source);
  }

 private:
  // Far fewer than a queue holds, so that a flood fills a shared one only if the loop stalls.
  static constexpr std::uint32_t kSampleEvery = 256;

  struct Own {
    Ipv4 source;
    io::Clock::time_point kept_until;
  };

  void sample(Ipv4 source);
  void steer() const;

  int socket_;
  std::array<Own, wire::kDnsLanes - wire::kSharedDnsLanes> own_{};
  std::uint32_t queries_ = 0;
};

}  // namespace outcall::edge::dns
