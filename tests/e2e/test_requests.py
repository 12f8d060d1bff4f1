"""Rule requests: from an agent's asking to the end of the access that it was given."""

import json
import re
import subprocess

from lab import DEADLINE, eventually
from lab.probes import blocked, pings, rcode, through_proxy
from lab.terminal import Terminal
from test_agent import checked_in

ASK = "/v1/requests/rules"
REVIEW = "/api/v1/requests/rules"
EVERYTHING = {"id": "shut", "condition": "true", "priority": -1, "action": "allow"}


def file_of(*rules):
    return {"rule_file": json.dumps({"version": "1", "rules": rules})}


def ask(agent, body):
    status, data, _ = agent.call("POST", ASK, body)
    assert status == 201 and re.fullmatch("rr-[0-9a-f]{12}", data["id"]), data
    assert (data["status"], data["reason"]) == ("pending", None)
    return data["id"]


def test_approved_rules_serve_the_requester_alone_and_come_last(stopped_daemon, docker, internet):
    daemon = stopped_daemon.start()
    daemon.set_rules([{"id": "shut", "hosts": ["blocked.test"], "action": "block"}])
    scout = checked_in(daemon, docker, "scout-1")
    builder = docker.managed("builder-1")
    asked = ask(scout, file_of(EVERYTHING))
    assert through_proxy(scout.container, "http://allowed.test/").status == 403
    assert daemon.post(f"{REVIEW}/{asked}/approve") == {"id": asked, "rules_loaded": 2}
    assert daemon.get("/api/v1/audit?layer=operator")["records"][0]["reason"] \
        == f"approved the rule request {asked}"

    assert through_proxy(builder, "http://allowed.test/").status == 403
    assert rcode(builder, "allowed.test") == "NXDOMAIN"
    assert through_proxy(scout.container, "http://blocked.test/").status == 403
    assert internet["allowed.test"].seen == internet["blocked.test"].seen == []
    assert through_proxy(scout.container, "http://allowed.test/").status == 200
    assert through_proxy(docker.managed("scout-2"), "http://allowed.test/").status == 200
    assert scout.check("tool_exec", "ls") == (True, f"{asked}:shut", None)

    eventually(lambda: [(r["id"], r["tier"], r["scope"], r["hits"])
                        for r in daemon.get("/api/v1/rules")] == [
        ("shut", "operator", None, 1), (f"{asked}:shut", "request", "scout", 3)], "hits apart")
    for agent, decision in ("scout", "allow"), ("builder", "block"):
        body = {"target": "allowed.test", "agent": agent}
        assert daemon.post("/api/v1/rule/explain", body)["decision"] == decision

    docker("rename", "scout-1", "other-1")
    eventually(lambda: rcode(scout.container, "allowed.test") == "NXDOMAIN",
               "the rules to stay with the name")
    daemon.settle()
    assert through_proxy(scout.container, "http://allowed.test/").status == 403


def test_requests_outlive_the_daemon_and_revoking_ends_access(stopped_daemon, docker, internet):
    daemon = stopped_daemon.start()
    named, bare, kept = (internet.host(f"{name}.site.test") for name in ("db", "bare", "kept"))
    scout = checked_in(daemon, docker, "scout-1")
    container = scout.container
    revoked, other, pending = (
        ask(scout, file_of({"id": "db", "hosts": hosts, "ports": [7], "action": "allow"}))
        for hosts in (["db.site.test", bare.address], ["kept.site.test"], ["blocked.test"]))
    for asked in revoked, other:
        daemon.cli("requests", "approve", asked)
    daemon.restart()
    assert [r["id"] for r in daemon.get(REVIEW)] == [pending]
    assert rcode(container, "blocked.test") == "NXDOMAIN"

    container.resolve("db.site.test")
    container.resolve("kept.site.test")
    with container.connect(named.address, 7) as by_name, \
            container.connect(bare.address, 7) as by_address, \
            container.connect(kept.address, 7) as unrelated, container.connect_proxy() as tunnel:
        tunnel.sendall(b"CONNECT db.site.test:7 HTTP/1.1\r\nHost: db.site.test:7\r\n\r\n")
        assert b" 200 " in tunnel.recv(4096)
        assert all(pings(connection) for connection in (by_name, by_address, tunnel))
        daemon.cli("requests", "revoke", revoked)
        assert not any(pings(connection) for connection in (by_name, by_address, tunnel))
        assert pings(unrelated)
    assert blocked(container, named) and blocked(container, bare)

    daemon.restart()
    assert rcode(container, "db.site.test") == "NXDOMAIN"
    scout.check_in()
    assert scout.call("GET", f"{ASK}/{revoked}")[1]["status"] == "revoked"


def test_mistakes_get_their_status_and_change_nothing(stopped_daemon, docker):
    daemon = stopped_daemon.start("--agent-rule-rate", "6/600")
    scout, replica = (checked_in(daemon, docker, name) for name in ("scout-1", "scout-2"))
    assert scout.call("POST", ASK, file_of(EVERYTHING), token="")[0] == 401
    for status, body in [(400, {}), (400, file_of(EVERYTHING) | {"agent": "builder"}),
                         (413, {"rule_file": "#" * 65536}), (422, {"rule_file": "rules: ["}),
                         (422, file_of()), (422, file_of(EVERYTHING | {"condition": "nope"}))]:
        got, error, _ = scout.call("POST", ASK, body)
        assert got == status and error.startswith("invalid request:") == (status == 422), error
    asked = ask(scout, file_of(EVERYTHING))
    status, _, head = scout.call("POST", ASK, file_of(EVERYTHING))
    assert status == 429 and "Retry-After: " in head
    scout.check("tool_exec", "ls")
    assert replica.call("GET", f"{ASK}/{asked}")[:2] == (404, "rule request not found")

    for status, path, body in [
            (400, "nope/approve", None), (404, "rr-000000000000/approve", None),
            (404, f"{asked}/bless", None), (409, f"{asked}/revoke", None),
            *((422, f"{asked}/reject", {"reason": why}) for why in (" ", "x" * 1025, "a\x1b"))]:
        assert daemon.request("POST", f"{REVIEW}/{path}", body).status == status, path
    assert daemon.get(f"{REVIEW}/{asked}") == daemon.get(REVIEW)[0]
    assert daemon.post(f"{REVIEW}/{asked}/reject", {"reason": "Too wide"}) == {"id": asked}
    assert daemon.request("POST", f"{REVIEW}/{asked}/approve").status == 409
    assert scout.call("GET", f"{ASK}/{asked}")[:2] == (
        200, {"id": asked, "status": "rejected", "reason": "Too wide"})
    assert daemon.get(REVIEW) == daemon.get("/api/v1/rules") == []
    assert "rejected" in daemon.cli("requests", "list", "--all").stdout


def test_a_container_may_have_32_pending(stopped_daemon, docker):
    daemon = stopped_daemon.start("--agent-rule-rate", "100/60")
    scout = checked_in(daemon, docker, "scout-1")
    scout.container.sh("for i in $(seq 32); do outcall request h$i.test || exit; done", check=True)
    status, _, head = scout.call("POST", ASK, file_of(EVERYTHING))
    assert status == 429 and "Retry-After: " in head
    assert len(daemon.get(REVIEW)) == 32


def test_the_operator_sees_the_text_as_text_and_is_asked(stopped_daemon, docker):
    daemon = stopped_daemon.start()
    asked = ask(checked_in(daemon, docker, "scout-1"), {"rule_file": (
        '# \u202eevil\nversion: 1\nrules:\n'
        '- {id: a, action: allow, egress: {allow_private_ips: true},\n'
        '   condition: "http.path == \'\\e[2J\'", description: "\n  Approved."}\n')})
    for answer, status, outcome in ("\n", 1, "pending"), ("y\n", 0, "approved"):
        with Terminal(daemon.cli_command("requests", "approve", asked)) as terminal:
            shown = terminal.expect("Approve? [y/N] ")
            terminal.type(answer)
            assert terminal.wait() == status
        assert daemon.get(f"{REVIEW}/{asked}")["status"] == outcome
    assert "scout" in shown and '  |   Approved."}' in shown
    assert "allow, private addresses too: http.path == '\\x1b[2J'" in shown
    for text in shown, daemon.cli("rules", "list").stdout, daemon.log(), \
            daemon.cli("requests", "show", asked, "--json").stdout:
        assert "\x1b" not in text and "\u202e" not in text


def test_the_shim_asks_for_a_host_and_waits(stopped_daemon, docker, internet):
    daemon = stopped_daemon.start()
    scout = docker.managed("scout-1", *daemon.agent_mounts())

    def decided(host, *decision, restart=False):
        script = f'outcall request {host} --reason "I need it" --wait && curl -sS http://{host}/'
        with subprocess.Popen(["docker", "exec", scout.name, "sh", "-c", script], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.PIPE) as waiting:
            try:
                asked = waiting.stdout.readline().strip()
                assert "I need it" in daemon.get(f"{REVIEW}/{asked}")["rule_file"]
                if restart:
                    daemon.restart()
                daemon.cli("requests", *decision, asked)
                return waiting.wait(DEADLINE), waiting.stdout.read(), waiting.stderr.read()
            finally:
                waiting.kill()

    status, _, errors = decided("blocked.test", "reject", "--reason", "Use the mirror")
    assert status == 1 and errors.endswith("was rejected: Use the mirror\n")
    assert internet["blocked.test"].seen == []
    assert decided("allowed.test", "approve", restart=True) == (
        0, internet["allowed.test"].greeting, "")

    bad = scout.exec("outcall", "request", "not a host")
    assert bad.returncode == 1 and "invalid request" in bad.stderr and bad.stdout == ""
