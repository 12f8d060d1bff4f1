#pragma once

// From flags to the body of a create call.

#include <vector>

#include "cli/command.hpp"
#include "cli/run/volumes.hpp"
#include "wire/containers.hpp"

namespace outcall::cli {

// The flags that `run` and `container create` share.
inline const Option kImageOption{"--image", "IMAGE", "The image to run, such as node:26", true};
inline const Option kNameOption{"--name", "NAME",
                                "The container's name (default: outcall-XXXXXXXX)"};
inline const Option kNetworkOption{"--network", "NAME",
                                   "A managed network (default: outcall-default)"};
inline const Option kMemoryOption{"--memory", "SIZE", "Memory limit, such as 512m (default: 4g)"};
inline const Option kCpuSharesOption{"--cpu-shares", "N", "CPU weight (default: 1024)"};

// Values of flags, and of the keys of agent.yaml that stand for them.
[[nodiscard]] Result<std::int64_t> parse_count(std::string_view text);
[[nodiscard]] Result<std::string> parse_volume(std::string_view text);

[[nodiscard]] Result<wire::CreateContainer> create_request(const Arguments& arguments);

// What a project has a say in besides the flags.
struct RunExtras {
  std::string workspace{kWorkspaceMount};
  std::function<Result<>()> provide_image;  // Called before the image is asked anything.
};

// That, with the rest of `run`'s flags, the workspace and the terminal. It does not start itself.
[[nodiscard]] Result<wire::CreateContainer> run_request(const Arguments& arguments,
                                                        const Client& client,
                                                        const RunExtras& extras);

// Whether a run with these flags gives its container a terminal.
bool gets_terminal(const Arguments& arguments);

// Variables that describe the caller's terminal in terms that any image knows.
std::vector<std::string> terminal_variables();

}  // namespace outcall::cli
