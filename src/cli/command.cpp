#include "cli/command.hpp"

#include <cstdlib>

#include "cli/output.hpp"

namespace outcall::cli {

std::optional<std::string> environment(const char* name) {
  const char* const value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

std::optional<std::string> Arguments::value(std::string_view name) const {
  const auto found = given.find(name);
  if (found == given.end() || found->second.empty()) return std::nullopt;
  return found->second.back();
}

std::vector<std::string> Arguments::values(std::string_view name) const {
  const auto found = given.find(name);
  return found != given.end() ? found->second : std::vector<std::string>();
}

Result<std::string> full_name_of(const Client& client, const std::string& container) {
  return client.get("/container", "name", container).transform([](const wire::Json& detail) {
    return std::string(wire::text_at(detail, "/name"));
  });
}

Result<int> show(const Arguments& arguments, const Result<wire::Json>& data,
                 const std::function<void(const wire::Json&)>& print) {
  if (!data) return fail(data);
  if (arguments.has(kJsonOption.name)) {
    print_json(*data);
  } else {
    print(*data);
  }
  return 0;
}

}  // namespace outcall::cli
