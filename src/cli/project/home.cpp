#include "cli/project/home.hpp"

#include <algorithm>
#include <set>

#include "cli/output.hpp"
#include "cli/project/credentials.hpp"
#include "cli/project/state.hpp"
#include "io/files.hpp"
#include "wire/secrets.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kMaxLoginFile = std::size_t{1} << 20;

enum class Login { None, FromVariable, Own };

// The SHA-256 of each real key that a variable has brought in, and that the login file may hold.
using KeyDigests = std::set<std::string>;

std::filesystem::path home_name(const Recipe& recipe) {
  return "homes/" + recipe.id;
}

// Where the user's own login waits while a variable's has its place.
std::string set_aside_name(const Recipe& recipe) {
  return recipe.login_file + ".own";
}

// Beside the homes, where the agent cannot change it.
std::filesystem::path digests_name(const Recipe& recipe) {
  return "lent/" + recipe.id;
}

KeyDigests read_digests(const Folder& state, const Recipe& recipe) {
  const auto file = state.read(digests_name(recipe), kMaxLoginFile);
  return wire::parse_body<std::vector<std::string>>(file ? file->text : "")
      .transform([](const auto& list) { return KeyDigests(list.begin(), list.end()); })
      .value_or(KeyDigests());
}

Result<> write_digests(const Folder& state, const Recipe& recipe, const KeyDigests& digests) {
  if (digests == read_digests(state, recipe)) return {};
  const std::vector<std::string> list(digests.begin(), digests.end());
  return state.write(digests_name(recipe), wire::serialize(wire::to_json(list)),
                     Folder::Privacy::OwnerOnly);
}

std::string login_text(const Folder& config, const std::string& name) {
  return config.read(name, kMaxLoginFile).value_or(FileContent()).text;
}

// As one of its JSON strings.
bool holds_key(std::string_view text, const KeyDigests& digests) {
  const auto pieces = split(text, '"');
  return !digests.empty() && std::any_of(pieces.begin(), pieces.end(), [&](std::string_view piece) {
    return digests.contains(sha256(piece));
  });
}

Login login_in(const Folder& config, const std::string& name, const KeyDigests& lent = {}) {
  const std::string text = login_text(config, name);
  if (trim(text).empty()) return Login::None;
  return wire::holds_placeholder(text) || holds_key(text, lent) ? Login::FromVariable : Login::Own;
}

bool has_own_login(const Folder& state, const Recipe& recipe) {
  const auto config = state.enter(home_name(recipe) / recipe.config_folder);
  return config &&
         (login_in(*config, recipe.login_file, read_digests(state, recipe)) == Login::Own ||
          login_in(*config, set_aside_name(recipe)) == Login::Own);
}

// Logging in with a variable must not cost the user a login of their own, nor outlast its use.
Result<> swap_login(const Folder& config, const Recipe& recipe, const KeyDigests& lent,
                    bool has_variable) {
  const std::string aside = set_aside_name(recipe);
  const Login login = login_in(config, recipe.login_file, lent);
  if (login == Login::Own) {
    if (has_variable) return config.rename(recipe.login_file, aside);
    return config.kind_of(aside) != 0 ? config.remove(aside) : Result<>();
  }
  if (has_variable) return {};
  if (login_in(config, aside) == Login::Own) return config.rename(aside, recipe.login_file);
  return login == Login::FromVariable ? config.remove(recipe.login_file) : Result<>();
}

Result<> prepare_login(const Folder& state, const Recipe& recipe, const Arguments& flags) {
  KeyDigests given;
  for (const std::string& key : plain_credentials(recipe, flags)) given.insert(sha256(trim(key)));
  KeyDigests lent = read_digests(state, recipe);
  if (const auto config = state.enter(home_name(recipe) / recipe.config_folder)) {
    // A real key is for the runs that are given it.
    const std::string text = login_text(*config, recipe.login_file);
    if (holds_key(text, lent) && !holds_key(text, given)) {
      if (auto removed = config->remove(recipe.login_file); !removed) return removed;
      lent.clear();
    }
    auto swapped = swap_login(*config, recipe, lent, gives_credential(recipe, flags));
    if (!swapped) return swapped;
  }
  lent.merge(given);
  return write_digests(state, recipe, lent);
}

}  // namespace

bool has_saved_login(const std::filesystem::path& root, const Recipe& recipe) {
  const auto state = state_path(root).and_then(Folder::open);
  return state && has_own_login(*state, recipe);
}

Result<AgentHome> AgentHome::open(const std::filesystem::path& root, const Recipe& recipe,
                                  std::string_view user) {
  auto state = open_state(root);
  if (!state) return fail(state);
  auto folder = state->enter(home_name(recipe), Folder::Privacy::OwnerOnly);
  if (!folder) return fail(folder);
  const auto ids = split(user, ':');
  if (::geteuid() == 0 && ::lchown(folder->path().c_str(), *parse_number<uid_t>(ids.front()),
                                   *parse_number<gid_t>(ids.back())) != 0) {
    return fail_errno("cannot give the agent " + folder->path().native());
  }
  return AgentHome(std::move(*state), std::move(*folder), recipe);
}

Result<> AgentHome::copy_host_login() const {
  const auto text = io::read_file(host_login_path(*recipe_), kMaxLoginFile);
  if (!text) return fail(Fault::Invalid, "--auth copy: {}", text.error().message);
  print_notice(
      "copying your login, which the agent can then read\n"
      "Its refresh token works once, so the agent's use of it can sign this machine out.");
  return folder_
      .write(std::filesystem::path(recipe_->config_folder) / recipe_->login_file, *text,
             Folder::Privacy::OwnerOnly)
      .and_then([&] { return write_digests(state_, *recipe_, {}); });
}

Result<> AgentHome::prepare(const Arguments& flags) const {
  const auto lock = take_lock(path().native());
  if (!lock) return fail(lock);
  if (recipe_->logs_in_with_variable) {
    if (auto ready = prepare_login(state_, *recipe_, flags); !ready) return ready;
  }
  if (!gives_credential(*recipe_, flags) && !has_own_login(state_, *recipe_)) return {};
  for (const EmbeddedFile& file : recipe_->first_files) {
    if (folder_.kind_of(std::string(file.name)) != 0) continue;
    auto written = folder_.write(file.name, file.content, Folder::Privacy::OwnerOnly);
    if (!written) return written;
  }
  return {};
}

}  // namespace outcall::cli
