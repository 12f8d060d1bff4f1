#pragma once

// The seam between the ledger and the firewall.

#include <compare>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "core/address.hpp"
#include "core/result.hpp"

namespace outcall::control {

// Packets that one container may send, and be answered.
struct Opening {
  Ipv4 source;
  Cidr destination;
  std::optional<Protocol> protocol;   // Absent: every protocol.
  std::optional<std::uint16_t> port;  // Absent: every port.
  bool except_web = false;            // Leaves out TCP 80 and 443. Only without a port.
  // Its connections go on when it closes, until `end_flows`. Only for one address and port.
  bool leased = false;

  auto operator<=>(const Opening&) const = default;
};

// One grant's hold on an opening, which stays open until the last hold on it goes.
struct Hold {
  Opening opening;
  std::uint64_t handle = 0;

  auto operator<=>(const Hold&) const = default;
};

// TCP that is taken to the proxy. It stays until it has been released as often as it was captured.
struct Capture {
  Ipv4 source;
  Ipv4 destination;
  std::uint16_t port = 0;  // 0: every port of every address that no opening covers.

  auto operator<=>(const Capture&) const = default;
};

struct SetChange {
  std::vector<Hold> opened;
  std::vector<Hold> closed;
  std::vector<Capture> captured;
  std::vector<Capture> released;
};

// A connection that an opening let through.
struct Flow {
  struct Ends {
    Ipv4 source;
    Ipv4 destination;
    std::uint16_t source_port = 0;
    std::uint16_t destination_port = 0;
  };

  Ends dialled;                      // As the container sends it.
  Ends answered;                     // As the far end replies.
  std::optional<Protocol> protocol;  // Absent: neither TCP nor UDP.
  bool leased = false;               // It would outlive its opening.
  bool open = true;                  // False once TCP has closed or reset it.
  bool finished = false;             // Both ends have closed it.
  std::uint16_t zone = 0;
};

class GrantSets {
 public:
  virtual ~GrantSets() = default;

  // Closing or releasing what the kernel has lost is a failure. A change that closes nothing is all
  // or nothing; one that fails to close may be half made, until `reinstall`.
  [[nodiscard]] virtual Result<> apply(const SetChange& change) = 0;
  // Installs the whole base policy, which ends every opening and flow. Captures stay.
  [[nodiscard]] virtual Result<> reinstall() = 0;

  [[nodiscard]] virtual Result<std::vector<Flow>> flows() = 0;
  // Their openings must be closed already.
  [[nodiscard]] virtual Result<> end_flows(std::span<const Flow> flows) = 0;

  // While a managed container has an address, no port gets it without Docker's word, and the
  // container's other networks do not lead to the host.
  virtual void set_occupied(Ipv4 address, bool occupied) = 0;
};

}  // namespace outcall::control
