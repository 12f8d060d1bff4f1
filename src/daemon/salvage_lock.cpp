#include <algorithm>

#include "daemon/flags.hpp"

namespace outcall::outcalld {

std::optional<control::Settings> salvage_lock(std::span<const std::string_view> words) {
  if (!std::ranges::contains(words, "--lock")) return std::nullopt;
  Flags flags;
  for (const auto& [name, member] :
       {std::pair("--socket", &Flags::socket), std::pair("--bridge", &Flags::bridge),
        std::pair("--subnet-block", &Flags::subnet_block)}) {
    for (std::size_t i = 0; i < words.size(); ++i) {
      const std::size_t equals = words[i].find('=');
      const bool joined = equals != std::string_view::npos;
      if (words[i].substr(0, equals) != name || (!joined && i + 1 == words.size())) continue;
      Flags tried = flags;
      tried.*member = joined ? words[i].substr(equals + 1) : words[i + 1];
      if (check_flags(tried)) flags = tried;
    }
  }
  const auto settings = check_flags(flags);
  return settings ? std::optional(*settings) : std::nullopt;
}

}  // namespace outcall::outcalld
