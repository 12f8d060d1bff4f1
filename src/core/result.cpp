#include "core/result.hpp"

#include <cerrno>
#include <system_error>

namespace outcall {

std::unexpected<Error> fail_errno(std::string_view what) {
  const std::string cause = std::generic_category().message(errno);
  return fail(Fault::Internal, "{}: {}", what, cause);
}

}  // namespace outcall
