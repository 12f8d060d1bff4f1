#include "cli/ui/gate.hpp"

#include <algorithm>
#include <array>

#include <openssl/crypto.h>

#include "io/files.hpp"
#include "wire/dashboard.hpp"

namespace outcall::cli {
namespace {

constexpr std::size_t kGateSecretBytes = 32;
constexpr std::string_view kTokenField = "X-Outcall-Token";
constexpr std::string_view kApiPath = "/api/v1/";

// All that the page uses, below kApiPath. "*" stands for an id.
constexpr auto kPageReads = std::to_array<std::string_view>(
    {"approvals", "audit", "audit/summary", "bridge", "containers", "dns", "dns/cache", "events",
     "health", "networks", "proxy", "requests/rules", "rules", "rules/active"});
constexpr auto kPagePosts = std::to_array<std::string_view>(
    {"approvals/*/approve", "approvals/*/deny", "requests/rules/*/approve",
     "requests/rules/*/reject", "rule/allow", "rules/revoke"});

struct SignInBody {
  std::string code;
};
BOOST_DESCRIBE_STRUCT(SignInBody, (), (code))

bool is_same_secret(std::string_view given, std::string_view secret) {
  return given.size() == secret.size() &&
         CRYPTO_memcmp(given.data(), secret.data(), secret.size()) == 0;
}

// Such a path reads the same to the daemon as it does here, and needs no escaping on the way.
bool is_plain_path(std::string_view path) {
  return is_alnum_or(path, "/._-") && !path.contains("/.") && !path.contains("//");
}

bool is_page_call(std::string_view method, std::string_view route) {
  const auto matches = [given = split(route, '/')](std::string_view pattern) {
    return std::ranges::equal(split(pattern, '/'), given, [](auto wanted, auto part) {
      return wanted == "*" || wanted == part;
    });
  };
  return (method == "GET" && std::ranges::any_of(kPageReads, matches)) ||
         (method == "POST" && std::ranges::any_of(kPagePosts, matches));
}

Result<> check_unambiguous(const io::ApiRequest& request) {
  for (const std::string_view name :
       std::to_array<std::string_view>({"Host", "Origin", kTokenField})) {
    const auto count = std::ranges::count_if(request.fields, [&](const io::HttpField& field) {
      return io::equals_ignoring_case(field.name, name);
    });
    if (count > 1) return fail(Fault::Malformed, "{} is given more than once", name);
  }
  if (!io::find_field(request.fields, "Host")) return fail(Fault::Malformed, "Host is missing");
  if (!is_plain_path(request.path)) {
    return fail(Fault::Malformed, "{} is not a plain path", quote(request.path));
  }
  return {};
}

}  // namespace

Gate::Gate(std::uint16_t port) : port_(port), token_(io::random_hex(kGateSecretBytes)) {}

std::string Gate::new_url() {
  code_ = io::random_hex(kGateSecretBytes);
  return fmt::format("http://127.0.0.1:{}{}#code={}", port_, wire::kDashboardPath, *code_);
}

bool Gate::is_own_host(std::string_view host) const {
  // A browser leaves port 80 out.
  const bool has_port = host.contains(':');
  const std::string full = to_lower(host) + (has_port ? "" : ":80");
  return full == fmt::format("127.0.0.1:{}", port_) || full == fmt::format("localhost:{}", port_);
}

Result<Gate::Admitted> Gate::admit(const io::ApiRequest& request) const {
  if (const auto plain = check_unambiguous(request); !plain) return fail(plain);

  // Another name is a site that has rebound itself to this address.
  const std::string_view host = io::find_field(request.fields, "Host").value_or("");
  if (!is_own_host(host)) return fail(Fault::Forbidden, "{} is not this server", quote(host));
  constexpr std::string_view kScheme = "http://";
  if (const auto origin = io::find_field(request.fields, "Origin");
      origin && !(origin->starts_with(kScheme) && is_own_host(origin->substr(kScheme.size())))) {
    return fail(Fault::Forbidden, "requests from {} are refused", quote(*origin));
  }

  const std::string_view path = request.path;
  if (request.method == "POST" && path == "/ui/session") return Admitted::SignIn;
  if (request.method == "GET" && path.starts_with(wire::kDashboardPath)) return Admitted::File;
  if (path.starts_with(kApiPath)) {
    if (!is_same_secret(io::find_field(request.fields, kTokenField).value_or(""), token_)) {
      return fail(Fault::Unauthorized, "the session's token is not in {}", kTokenField);
    }
    const std::string_view route = path.substr(kApiPath.size());
    if (is_page_call(request.method, route)) {
      return route == "events" ? Admitted::Events : Admitted::Call;
    }
  }
  return fail(Fault::Forbidden, "the dashboard may not {} {}", request.method, quote(path));
}

Result<wire::Json> Gate::sign_in(std::string_view body) {
  const auto given = wire::parse_body<SignInBody>(body);
  if (!given) return fail(Fault::Malformed, "{}", given.error().message);
  if (!code_ || !is_same_secret(given->code, *code_)) {
    return fail(Fault::Unauthorized, "the code is wrong or has been used");
  }
  code_.reset();
  wire::Json data;
  data.emplace_object()["token"] = token_;
  return data;
}

}  // namespace outcall::cli
