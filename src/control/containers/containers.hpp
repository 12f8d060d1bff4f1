#pragma once

#include <set>
#include <string>

#include "control/api/services.hpp"
#include "control/containers/blueprint.hpp"
#include "control/containers/image_roots.hpp"
#include "control/containers/publisher.hpp"
#include "control/containers/starter.hpp"
#include "core/result.hpp"
#include "io/task.hpp"
#include "wire/containers.hpp"
#include "wire/doctor.hpp"
#include "wire/json.hpp"

namespace outcall::control {

// A managed container, as just inspected. Calls go to its ID, which no rename can redirect.
struct ManagedContainer {
  std::string id;
  std::string name;
  bool running = false;
  wire::Json inspection;

  // Its path in Docker's API, followed by `rest`.
  std::string path(std::string_view rest) const;
};

// The life of managed containers. Each call gives the host API's `data`.
class Containers {
 public:
  explicit Containers(const Services& services);

  // By its name, or by at least 12 digits of its ID. Fault::NotFound if it is absent, and
  // Fault::Forbidden if it is not managed.
  io::Task<Result<ManagedContainer>> find(std::string name);

  io::Task<Result<wire::Json>> create(wire::CreateContainer request);
  io::Task<Result<wire::Json>> start(wire::NamedContainer request);
  io::Task<Result<wire::Json>> list(bool in_detail);
  io::Task<Result<wire::Json>> inspect(std::string name);
  io::Task<Result<wire::Json>> stop(wire::StopContainer request);
  io::Task<Result<wire::Json>> remove(wire::RemoveContainer request);
  io::Task<Result<wire::Confinement>> confinement(std::string network);

  // Removes a container of our own making, whatever its state. A failure is logged.
  io::Task<> discard(std::string id);

  Engine& engine() { return services_.engine; }

 private:
  // Gives the named volumes that exist already.
  io::Task<Result<std::set<std::string>>> check_with_docker(const Blueprint& blueprint);
  io::Task<Result<>> hand_over_volumes(std::string id, const UserAccount& account,
                                       const std::set<std::string>& existing);
  io::Task<Result<>> add_ca_bundle(Blueprint& blueprint);
  io::Task<Result<>> launch(std::string id);
  io::Task<Result<>> destroy(std::string id, bool force);
  io::Task<> notice_end(std::string id);

  Services services_;
  Publisher publisher_;
  ImageRoots image_roots_;
  Starter starter_;
};

}  // namespace outcall::control
