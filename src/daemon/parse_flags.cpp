#include <CLI/CLI.hpp>

#include "daemon/flags.hpp"

namespace outcall::outcalld {

Result<Flags, int> parse_flags(int argc, const char* const* argv) {
  Flags flags;
  CLI::App app("The Outcall daemon: an egress firewall for containers. It runs as root.",
               "outcalld");
  app.footer("OUTCALL_LOG sets the log level: trace, debug, info, warn, error or off.");
  app.set_version_flag("-V,--version", "outcalld " OUTCALL_VERSION);
  const auto option = [&](const char* name, std::string& value, const char* type,
                          const char* help) {
    return app.add_option(name, value, help)->type_name(type)->capture_default_str();
  };
  option("--socket", flags.socket, "PATH", "The host API");
  option("--operator-group", flags.operator_group, "GROUP", "Who may use the host API");
  option("--agent-socket", flags.agent_socket, "PATH",
         "The agent API; containers see its directory");
  option("--state-dir", flags.state_dir, "DIR", "Where the store, the audit and the CA are kept");
  option("--rules-dir", flags.rules_dir, "DIR", "Where the rule files are");
  option("--docker-socket", flags.docker_socket, "PATH",
         "Default: a unix DOCKER_HOST, else /var/run/docker.sock");
  option("--bridge", flags.bridge, "NAME", "The default network's bridge");
  option("--subnet-block", flags.subnet_block, "CIDR",
         "Where networks get addresses; its first host is the gateway");
  option("--dns-listen", flags.dns_listen, "IPV4",
         "The DNS filter's address. Default: the gateway");
  option("--dns-port", flags.dns_port, "PORT", "The DNS filter's port");
  std::string upstreams;
  const auto* upstreams_given =
      option("--dns-upstream", upstreams, "IP[:PORT],...", "Default: those in /etc/resolv.conf");
  auto* no_proxy = app.add_flag("--no-proxy", flags.no_proxy, "Run no proxy and no capture");
  option("--proxy-addr", flags.proxy_addr, "IPV4:PORT", "Default: the gateway, port 8080")
      ->excludes(no_proxy);
  auto* parent =
      option("--parent-proxy", flags.parent_proxy, "URL", "A proxy to send allowed traffic through")
          ->excludes(no_proxy);
  option("--parent-no-proxy", flags.parent_no_proxy, "HOST,...", "Hosts that skip the parent proxy")
      ->needs(parent);
  app.add_option("--ca-cert", flags.ca_cert, "A CA to use in place of the daemon's own, in PEM")
      ->type_name("PATH");
  app.add_option("--ca-key", flags.ca_key, "Its key, in PEM, with mode 0600")->type_name("PATH");
  app.add_option("--upstream-ca", flags.upstream_ca, "More roots for intercepted origins, in PEM")
      ->type_name("PATH");
  option("--intercept-leaf-ttl-secs", flags.leaf_ttl_secs, "SECONDS",
         "How long a certificate for an intercepted host lasts");
  option("--intercept-body-cap-bytes", flags.body_cap_bytes, "BYTES",
         "The most that is held for http.body");
  option("--audit-max-size", flags.audit_max_size, "SIZE",
         "The most disk that the audit takes: bytes, or with k, m or g");
  option("--metrics-addr", flags.metrics_addr, "IP:PORT", "Serve /metrics there too, to anyone");
  option("--shim-host-path", flags.shim_host_path, "PATH",
         "Default: outcall-agent beside outcalld");
  option("--ask-timeout", flags.ask_timeout, "SECONDS", "How long a question waits for an answer");
  option("--agent-timeout", flags.agent_timeout, "SECONDS", "The time for one permission check");
  option("--agent-perm-rate", flags.agent_perm_rate, "COUNT/SECONDS",
         "Permission checks for each container");
  option("--agent-rule-rate", flags.agent_rule_rate, "COUNT/SECONDS",
         "Rule requests for each container");
  app.add_flag("--lock", flags.lock, "Install the base policy and exit");
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& stop) {
    return std::unexpected(app.exit(stop) == 0 ? 0 : 2);
  }
  if (*upstreams_given) flags.dns_upstream = upstreams;
  return flags;
}

}  // namespace outcall::outcalld
