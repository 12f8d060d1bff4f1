#include "policy/target.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "policy/path_readings.hpp"

namespace outcall::policy {

Result<Target> Target::parse(std::string_view text) {
  Target target;
  std::string_view authority = text;
  if (const std::size_t mark = text.find("://"); mark != std::string_view::npos) {
    target.scheme = to_lower(text.substr(0, mark));
    if (target.scheme != "http" && target.scheme != "https") {
      return fail(Fault::Invalid,
                  "{} is not an http or https URL; for other protocols write "
                  "HOST:PORT",
                  quote(text));
    }
    std::string_view rest = text.substr(mark + 3);
    rest = rest.substr(0, rest.find('#'));
    authority = rest.substr(0, rest.find_first_of("/?"));
    rest.remove_prefix(authority.size());
    const std::string_view path = rest.substr(0, rest.find('?'));
    target.path = path.empty() ? "/" : encode_path(path);
    target.query = rest.substr(std::min(path.size() + 1, rest.size()));
  } else if (text.contains('/')) {
    return fail(Fault::Invalid, "{} has a path, so it must start with http:// or https://",
                quote(text));
  }
  if (authority.contains('@')) {
    return fail(Fault::Invalid, "leave the user name and password out of the target");
  }
  auto destination = HostPort::parse(authority, target.scheme == "http" ? 80 : 443);
  if (!destination) return fail(destination);
  target.host = std::move(destination->host);
  target.port = destination->port;
  return target;
}

Result<std::string> parse_method(std::string_view text) {
  if (text.empty() || !is_alnum_or(text, "-_")) {
    return fail(Fault::Invalid, "{} is not an HTTP method, such as GET", quote(text));
  }
  return to_upper(text);
}

}  // namespace outcall::policy
