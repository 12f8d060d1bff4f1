#include "cli/project/running.hpp"

#include <set>

#include "cli/project/project.hpp"
#include "cli/run/mount.hpp"

namespace outcall::cli {

Result<std::vector<Visitor>> running_in(const Client& client, const std::filesystem::path& root) {
  const auto listing = client.get("/containers", "detail", "true");
  if (!listing) return fail(listing);
  std::vector<Visitor> visitors;
  for (const wire::Json& detail : wire::array_at(*listing, "")) {
    if (wire::text_at(detail, "/state") != "running") continue;
    std::set<std::filesystem::path> sources;
    for (const wire::Json& volume : wire::array_at(detail, "/mounts")) {
      const Mount mount = Mount::planned(wire::text_at(volume, ""));
      // Only a writable mount gets the guard that tells.
      if (mount.is_writable_path() || mount.real() != root) sources.insert(mount.real());
    }
    if (!sources.contains(root)) continue;
    visitors.push_back({std::string(wire::text_at(detail, "/name")),
                        std::string(wire::text_at(detail, "/image")),
                        sources.contains(root / kProjectFolder)});
  }
  return visitors;
}

}  // namespace outcall::cli
