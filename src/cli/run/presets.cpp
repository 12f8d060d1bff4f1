#include "cli/run/presets.hpp"

#include <algorithm>

#include "core/text.hpp"

namespace outcall::cli {
namespace {

std::vector<Preset> read_presets() {
  std::vector<Preset> all;
  for (const EmbeddedFile& file : preset_files()) {
    all.push_back({file.name.substr(0, file.name.rfind('.')),
                   trim(split(file.content, '\n').front().substr(1)),
                   allowances_in(std::string(file.content))});
  }
  std::sort(all.begin(), all.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
  return all;
}

}  // namespace

std::vector<std::string> Preset::hosts() const {
  std::vector<std::string> all;
  for (const Allowance& rule : rules) {
    for (const std::string& host : rule.hosts) {
      if (!std::ranges::contains(all, host)) all.push_back(host);
    }
  }
  return all;
}

const std::vector<Preset>& presets() {
  static const std::vector<Preset> all = read_presets();
  return all;
}

const Preset* find_preset(std::string_view name) {
  for (const Preset& preset : presets()) {
    if (preset.name == name) return &preset;
  }
  return nullptr;
}

}  // namespace outcall::cli
