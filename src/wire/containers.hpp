#pragma once

// The request bodies of the host API's container calls. A `name` that picks a container may also
// be its ID.

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "wire/described.hpp"
#include "wire/secrets.hpp"

namespace outcall::wire {

// Who a container runs as when nobody else is named.
inline constexpr std::uint32_t kDefaultUserId = 65532;
inline constexpr std::string_view kDefaultHome = "/home/outcall";

// How the errors begin that a client can act on.
inline constexpr std::string_view kNoSuchImage = "no such image";
inline constexpr std::string_view kNameTaken = "a container named";
inline constexpr std::string_view kMountDenied = "bind mount denied";
inline constexpr std::string_view kNoSuchProgram = "no such program";
inline constexpr std::string_view kCannotExecute = "cannot execute";

// The daemon sets these, and drops a caller's own.
inline constexpr std::array<std::string_view, 6> kProxyVariables{
    "HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy"};

inline bool is_proxy_variable(std::string_view key) {
  return std::ranges::contains(kProxyVariables, key);
}

// Header fields in the answers that take a connection over.
inline constexpr std::string_view kContainerIdField = "Outcall-Container-Id";
inline constexpr std::string_view kContainerNameField = "Outcall-Container-Name";
inline constexpr std::string_view kExecIdField = "Outcall-Exec-Id";
// "true" when output comes as a terminal's raw bytes, and not in Docker's frames.
inline constexpr std::string_view kTerminalField = "Outcall-Terminal";
// "true" when what the client sends goes to the process.
inline constexpr std::string_view kInputField = "Outcall-Input";

struct TerminalSize {
  std::uint16_t rows = 0;
  std::uint16_t columns = 0;
};
BOOST_DESCRIBE_STRUCT(TerminalSize, (), (rows, columns))

struct CreateContainer {
  std::string image;
  std::optional<std::string> name;
  std::optional<std::string> network;
  std::optional<std::string> user;
  std::optional<std::int64_t> memory_limit;
  std::optional<std::int64_t> cpu_shares;
  std::optional<std::int64_t> pids_limit;
  std::optional<std::vector<std::string>> env;
  std::optional<std::vector<std::string>> volumes;
  std::optional<std::vector<std::string>> cmd;
  std::optional<std::vector<std::string>> entrypoint;
  std::optional<std::string> working_dir;
  std::optional<bool> interactive;
  std::optional<bool> tty;
  std::optional<TerminalSize> terminal_size;
  std::optional<bool> start;
  std::optional<bool> include_outcall_helper_mounts;
  std::optional<std::string> rule_file;
  std::optional<bool> only;
  std::optional<policy::Mode> mode;
  std::optional<std::vector<std::uint16_t>> host_ports;
  std::optional<std::vector<std::uint16_t>> publish;
  std::optional<std::vector<AskedSecret>> secrets;
  std::optional<std::string> project;
};
BOOST_DESCRIBE_STRUCT(CreateContainer, (),
                      (image, name, network, user, memory_limit, cpu_shares, pids_limit, env,
                       volumes, cmd, entrypoint, working_dir, interactive, tty, terminal_size,
                       start, include_outcall_helper_mounts, rule_file, only, mode, host_ports,
                       publish, secrets, project))

struct NamedContainer {
  std::string name;
};
BOOST_DESCRIBE_STRUCT(NamedContainer, (), (name))

struct StopContainer {
  std::string name;
  std::optional<std::int64_t> timeout;
};
BOOST_DESCRIBE_STRUCT(StopContainer, (), (name, timeout))

struct RemoveContainer {
  std::string name;
  std::optional<bool> force;
};
BOOST_DESCRIBE_STRUCT(RemoveContainer, (), (name, force))

struct ReadLogs {
  std::string name;
  std::optional<bool> follow;
};
BOOST_DESCRIBE_STRUCT(ReadLogs, (), (name, follow))

struct ExecCommand {
  std::string name;
  std::vector<std::string> cmd;
  std::optional<std::vector<std::string>> env;
  std::optional<bool> tty;
  std::optional<TerminalSize> terminal_size;
};
BOOST_DESCRIBE_STRUCT(ExecCommand, (), (name, cmd, env, tty, terminal_size))

// These three are for the container's own process or, with `exec_id`, for an exec's.
struct WaitProcess {
  std::string name;
  std::optional<std::string> exec_id;
};
BOOST_DESCRIBE_STRUCT(WaitProcess, (), (name, exec_id))

struct SignalProcess {
  std::string name;
  std::optional<std::string> exec_id;
  std::uint8_t signal = 0;
};
BOOST_DESCRIBE_STRUCT(SignalProcess, (), (name, exec_id, signal))

struct ResizeProcess {
  std::string name;
  std::optional<std::string> exec_id;
  TerminalSize terminal_size;
};
BOOST_DESCRIBE_STRUCT(ResizeProcess, (), (name, exec_id, terminal_size))

struct PullImage {
  std::string image;
};
BOOST_DESCRIBE_STRUCT(PullImage, (), (image))

struct StreamPull {
  std::string image;
  std::optional<std::string> registry_auth;  // As Docker's X-Registry-Auth takes it.
};
BOOST_DESCRIBE_STRUCT(StreamPull, (), (image, registry_auth))

}  // namespace outcall::wire
