#include "edge/dns/lanes.hpp"

#include <algorithm>
#include <cstddef>
#include <vector>

#include <linux/filter.h>
#include <netinet/ip.h>
#include <spdlog/spdlog.h>
#include <sys/socket.h>

namespace outcall::edge::dns {

Lanes::Lanes(int socket) : socket_(socket) {
  steer();
}

void Lanes::sample(Ipv4 source) {
  const auto now = io::Clock::now();
  auto* lane =
      std::find_if(own_.begin(), own_.end(), [&](const Own& own) { return own.source == source; });
  if (lane == own_.end()) {
    lane = std::min_element(own_.begin(), own_.end(),
                            [](const Own& a, const Own& b) { return a.kept_until < b.kept_until; });
    if (lane->kept_until > now) return;
    lane->source = source;
    steer();
  }
  lane->kept_until = now + std::chrono::seconds(1);
}

// The kernel's own choice hashes the source port too, which would spread a flood over them all.
void Lanes::steer() const {
  constexpr auto kSourceAddress = static_cast<std::uint32_t>(SKF_NET_OFF) + offsetof(iphdr, saddr);
  std::vector<sock_filter> steps{BPF_STMT(BPF_LD | BPF_W | BPF_ABS, kSourceAddress)};
  std::uint32_t lane = wire::kSharedDnsLanes;
  for (const Own& own : own_) {
    steps.push_back(BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, own.source.value, 0, 1));
    steps.push_back(BPF_STMT(BPF_RET | BPF_K, lane++));
  }
  steps.push_back(BPF_STMT(BPF_ALU | BPF_MOD | BPF_K, wire::kSharedDnsLanes));
  steps.push_back(BPF_STMT(BPF_RET | BPF_A, 0));
  const sock_fprog program{static_cast<std::uint16_t>(steps.size()), steps.data()};
  if (::setsockopt(socket_, SOL_SOCKET, SO_ATTACH_REUSEPORT_CBPF, &program, sizeof(program)) != 0) {
    spdlog::warn("{}", fail_errno("cannot steer DNS queries by their source").error().message);
  }
}

}  // namespace outcall::edge::dns
