#include "cli/run/npm_registry.hpp"

#include "cli/run/passthrough.hpp"
#include "cli/run/pull.hpp"
#include "cli/run/targets.hpp"
#include "cli/subprocess.hpp"
#include "core/text.hpp"
#include "wire/containers.hpp"

namespace outcall::cli {
namespace {

// Begins the description of a mirror's rule, so that a project's file says where npm should go.
constexpr std::string_view kMirrorNote = "npm registry ";
constexpr std::size_t kMaxNpmAnswer = 4096;

// Prints nothing where there is no npm.
std::vector<std::string> npm_question() {
  return {"sh", "-c",
          "command -v npm >/dev/null || exit 0; cd / && "
          "exec npm config get registry --no-update-notifier --logs-max=0"};
}

}  // namespace

Result<NpmRegistry> image_npm_registry(const Client& client, const std::string& image) {
  const auto session = open_pulling(
      client, {.image = image, .entrypoint = npm_question(), .start = false, .only = true});
  if (!session) return fail(session);
  const wire::Json container =
      wire::to_json(wire::NamedContainer{session->field(wire::kContainerIdField)});
  auto output = client.open("/container/attach", container);
  if (!output) return fail(output);
  // An image with no shell cannot start this, or says so on stderr. It has no npm either.
  if (!client.post("/container/start", container)) return NpmRegistry{};
  std::string answer;
  copy_output(*output, [&](int fd, std::string_view bytes) {
    if (fd == STDOUT_FILENO) answer += bytes;
    return answer.size() < kMaxNpmAnswer;
  });
  return NpmRegistry{std::string(trim(answer))};
}

Result<NpmRegistry> host_npm_registry() {
  const auto answer = output_of(npm_question());
  if (answer) return NpmRegistry{std::string(trim(*answer)), true};
  return fail(Fault::Invalid,
              "the npm preset needs your registry, and \"npm config get registry\" failed\n"
              "Run that to see why, or allow the registry by its URL.");
}

Result<NpmRegistry> find_npm_registry(const Client& client, const std::string& image,
                                      const std::function<Result<>()>& provide_image) {
  auto registry = host_npm_registry();
  if (!registry || !registry->url.empty()) return registry;
  return provide_image().and_then([&] { return image_npm_registry(client, image); });
}

Result<Allowances> for_npm_registry(Allowances rules, const NpmRegistry& registry) {
  if (registry.url.empty()) return rules;
  const auto mirror = Target::parse_url(registry.url);
  if (!mirror || mirror->host.contains('*')) {
    return fail(Fault::Invalid, "the npm preset cannot allow the registry that npm names: {}",
                mirror ? "its host has a wildcard" : mirror.error().message);
  }
  if (mirror->host == "localhost" || mirror->host.starts_with("127.")) {
    return fail(
        Fault::Invalid,
        "npm's registry is on the loopback, which no rule opens; in place of the preset, "
        "give\n  --host-port {0} --env NPM_CONFIG_REGISTRY=http://host.outcall.internal:{0}",
        *mirror->port);
  }
  if (*mirror == Target{rules.front().hosts.front(), 443}) return rules;
  for (Allowance& rule : rules) {
    rule.hosts = {mirror->host};
    rule.ports = {*mirror->port};
    for (std::string& path : rule.paths) path.insert(0, mirror->path);
    // A company's mirror is usually on its own network.
    rule.allow_private = registry.from_host;
  }
  rules.front().description = std::string(kMirrorNote) + registry.url;
  return rules;
}

std::vector<std::string> npm_variables(const std::string& rule_file) {
  for (const Allowance& rule : allowances_in(rule_file)) {
    if (!rule.description.starts_with(kMirrorNote)) continue;
    const std::string url = rule.description.substr(kMirrorNote.size());
    if (Target::parse_url(url)) return {"NPM_CONFIG_REGISTRY=" + url};
  }
  return {};
}

}  // namespace outcall::cli
