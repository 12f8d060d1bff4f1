#include "policy/word_advice.hpp"

#include <algorithm>
#include <array>

#include "core/agent_name.hpp"
#include "core/text.hpp"

namespace outcall::policy {

std::string advice_on_agent(std::string_view name) {
  if (agent_name(name) == name) return {};
  return fmt::format("the container {} is the agent {}; write that", quote(name),
                     quote(agent_name(name)));
}

std::string advice_on_method(std::string_view method) {
  // HTTP's own, WebDAV's, and a few that are common.
  constexpr std::array<std::string_view, 22> kMethods{
      "GET",    "HEAD",   "POST",     "PUT",        "DELETE", "CONNECT", "OPTIONS", "TRACE",
      "PATCH",  "QUERY",  "PROPFIND", "PROPPATCH",  "MKCOL",  "COPY",    "MOVE",    "LOCK",
      "UNLOCK", "REPORT", "SEARCH",   "MKCALENDAR", "ACL",    "PURGE"};
  if (std::ranges::contains(kMethods, method)) return {};
  const bool every = method == "ALL" || method == "ANY" || method == "*";
  const auto close = nearest(method, kMethods);
  return fmt::format("{} is not a standard method{}", quote(method),
                     every   ? "; to cover every method, name none"
                     : close ? fmt::format("; did you mean {}?", quote(*close))
                             : "");
}

std::string advice_on_placeholder(std::string_view path) {
  const bool braces = path.find('}', path.find('{')) != std::string_view::npos;
  if (!braces && !path.contains("/:")) return {};
  return fmt::format("{} is taken letter for letter; for any segment, use * in `paths`",
                     quote(path));
}

}  // namespace outcall::policy
