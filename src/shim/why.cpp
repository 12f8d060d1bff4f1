#include "shim/why.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "wire/json.hpp"

namespace outcall::shim {
namespace {

std::string attempt_of(const wire::Refusal& refusal) {
  std::string text = refusal.method ? *refusal.method + " " : "";
  if (refusal.host) {
    const bool ipv6 = refusal.host->contains(':');
    text += ipv6 ? "[" + *refusal.host + "]" : *refusal.host;
  }
  if (refusal.port) text += fmt::format(":{}", *refusal.port);
  text += refusal.path.value_or("");
  return text.empty() ? "-" : printable(text);
}

}  // namespace

std::string describe_refusals(const std::vector<wire::Refusal>& refusals) {
  if (refusals.empty()) return "Nothing has been refused.\n";
  // One long path must not push every reason off the screen.
  constexpr std::size_t kMaxWidth = 48;
  std::size_t width = 0;
  for (const wire::Refusal& refusal : refusals) {
    width = std::max(width, std::min(attempt_of(refusal).size(), kMaxWidth));
  }
  std::string text;
  for (const wire::Refusal& refusal : refusals) {
    text +=
        fmt::format("{}  {:10}  {:{}}  {}", printable(refusal.time), wire::enum_name(refusal.layer),
                    attempt_of(refusal), width, printable(refusal.reason));
    if (refusal.rule) text += fmt::format(" (rule {})", printable(*refusal.rule));
    if (refusal.count > 1) text += fmt::format(", {} times", refusal.count);
    text += '\n';
  }
  return text;
}

}  // namespace outcall::shim
