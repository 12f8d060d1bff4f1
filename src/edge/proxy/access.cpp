#include "edge/proxy/access.hpp"

#include <algorithm>

#include "core/text.hpp"
#include "io/http_message.hpp"

namespace outcall::edge::proxy {
namespace {

constexpr std::size_t kShownPath = 1024;
constexpr std::size_t kShownMethod = 32;

Ruling ruling_of(policy::Verdict verdict, const Access& access) {
  if (access.approved) verdict.approve();
  const Outcome outcome = verdict.allowed()                         ? Outcome::Allowed
                          : verdict.decision == policy::Action::Ask ? Outcome::NeedsApproval
                                                                    : Outcome::Blocked;
  return {outcome, std::move(verdict)};
}

Ruling rule_on_tunnel(const policy::Policy& policy, const Access& access) {
  const HostPort& target = access.target;
  auto tunnel = policy::judge_tunnel(policy, target.host, target.port);
  Ruling ruling = ruling_of(std::move(tunnel.verdict), access);
  ruling.any_protocol = is_host_port(target) || (tunnel.direct && !is_web_port(target.port));
  if (tunnel.depends_on_inside) ruling.outcome = Outcome::NeedsInterception;
  if (!tunnel.port_named && policy::is_guarded_port(target.port)) {
    ruling.outcome = Outcome::PortListed;
  }
  return ruling;
}

bool is_encoded(const Request& request) {
  return std::any_of(request.fields.begin(), request.fields.end(), [](const policy::Header& field) {
    return io::equals_ignoring_case(field.name, "content-encoding") &&
           !io::equals_ignoring_case(field.value, "identity");
  });
}

Ruling rule_on_method(const policy::Policy& policy, const Access& access, const std::string& method,
                      std::size_t body_cap, bool may_hold) {
  const Request& request = *access.request;
  policy::HttpRequest http{.host = access.target.host,
                           .port = access.target.port,
                           .scheme = request.secure ? "https" : "http",
                           .method = method,
                           .path = request.path,
                           .query = request.query,
                           .headers = request.fields};
  if (!request.body_complete || !request.body.empty()) {
    http.body.reset();
    http.body_size.reset();
    if (request.declared_size) http.body_size = static_cast<std::int64_t>(*request.declared_size);
  }
  auto answer = policy::judge_http(policy, http);
  if (!answer.needs_body) return ruling_of(std::move(answer.verdict), access);

  const bool over_cap = request.declared_size.value_or(request.body.size()) > body_cap;
  const bool encoded = is_encoded(request);
  const bool known = request.body_complete && !over_cap;
  const bool worth_holding = !over_cap && !(encoded && request.declared_size);
  if (!known && worth_holding && may_hold) return {Outcome::NeedsBody};

  http.body_unreadable = encoded || !known;
  if (known) http.body_size = static_cast<std::int64_t>(request.body.size());
  if (!http.body_unreadable) http.body = request.body;
  answer = policy::judge_http(policy, http);
  if (answer.needs_body) answer.verdict.decision = policy::Action::Block;
  return ruling_of(std::move(answer.verdict), access);
}

// CGI and its heirs read "_" in a name as "-".
bool overrides_method(std::string_view name) {
  if (!name.starts_with('x') && !name.starts_with('X')) return false;
  std::string plain = to_lower(name);
  std::replace(plain.begin(), plain.end(), '_', '-');
  return plain == "x-http-method-override" || plain == "x-http-method" ||
         plain == "x-method-override";
}

// Many servers take a method from a field in place of the real one, so both must be allowed.
Ruling rule_on_request(const policy::Policy& policy, const Access& access, std::size_t body_cap,
                       bool may_hold) {
  const Request& request = *access.request;
  Ruling ruling = rule_on_method(policy, access, to_upper(request.method), body_cap, may_hold);
  std::optional<std::string> other;
  for (const policy::Header& field : request.fields) {
    if (!overrides_method(field.name) || field.value.empty()) continue;
    const std::string named = to_upper(field.value);
    // Servers differ on which of several counts.
    if (other.value_or(named) != named || named.contains(',')) return {};
    other = named;
  }
  if (!other || (!ruling.allowed() && ruling.outcome != Outcome::NeedsApproval)) return ruling;
  Ruling second = rule_on_method(policy, access, *other, body_cap, may_hold);
  return second.allowed() ? ruling : second;
}

}  // namespace

std::string Access::shown_method() const {
  return request != nullptr ? to_upper(request->method.substr(0, kShownMethod)) : "CONNECT";
}

std::string Access::asked_method() const {
  std::string method = shown_method();
  if (request == nullptr) return method;
  for (const policy::Header& field : request->fields) {
    if (!overrides_method(field.name) || field.value.empty()) continue;
    return fmt::format("{} as {}", method, to_upper(field.value.substr(0, kShownMethod)));
  }
  return method;
}

std::optional<std::string> Access::shown_path() const {
  if (request == nullptr) return std::nullopt;
  return std::string(request->path.substr(0, kShownPath));
}

StoredRequest::StoredRequest(const Request& request) : request_(request) {
  fields_.assign(request.fields.begin(), request.fields.end());
  request_.fields = fields_;
  std::vector views{&request_.method, &request_.path, &request_.query, &request_.body};
  for (policy::Header& field : fields_) views.insert(views.end(), {&field.name, &field.value});
  for (const std::string_view* view : views) text_ += *view;
  std::size_t offset = 0;
  for (std::string_view* view : views) {
    *view = std::string_view(text_).substr(offset, view->size());
    offset += view->size();
  }
}

bool is_host_port(const HostPort& target) {
  return target.host.text() == policy::kHostPortsName;
}

Ruling judge(const policy::Policy& policy, const Access& access, std::size_t body_cap) {
  if (access.request == nullptr) return rule_on_tunnel(policy, access);
  return rule_on_request(policy, access, body_cap, true);
}

Ruling judge_again(const policy::Policy& policy, const Access& access, std::size_t body_cap,
                   const LocalAddresses& local) {
  Ruling ruling = access.request == nullptr ? rule_on_tunnel(policy, access)
                                            : rule_on_request(policy, access, body_cap, false);
  if (access.read_inside && ruling.outcome == Outcome::NeedsInterception) {
    ruling.outcome = Outcome::Allowed;
  }
  if (!ruling.allowed()) return ruling;
  if (access.any_protocol && !ruling.any_protocol) return {Outcome::Blocked};
  if (access.address &&
      is_restricted(*access.address, access.target.port, local, ruling.verdict.allow_private())) {
    ruling.outcome = Outcome::PrivateAddress;
  }
  return ruling;
}

}  // namespace outcall::edge::proxy
