"""The requirements of S013: who the daemon takes a caller to be."""

import pytest

from lab import cgroups, eventually, layout, run
from lab.origin import ECHO_PORT
from lab.probes import (ALLOW_ALL, agent_call, agent_command, agent_reply, blocked, echoes,
                        permission, rcode, through_proxy)

URL = "http://allowed.test/"


def rule(name, condition):
    return {"id": name, "condition": condition, "action": "allow"}


def evaluate(daemon, context):
    return daemon.request("POST", "/api/v1/rule/evaluate", {"context": context})


def verdicts(container):
    """What the DNS filter, the proxy and the agent socket each make of it."""
    return (rcode(container, "allowed.test"), through_proxy(container, URL).status,
            permission(container)["allowed"])


ALLOWED = ("NOERROR", 200, True)
BLOCKED = ("NXDOMAIN", 403, False)


def assert_refused_as_a_stranger(container, internet):
    site = internet.host("for-strangers.test")
    assert rcode(container, site.name) == "REFUSED"
    assert rcode(container, site.name, tcp=True) == "REFUSED"
    for page in (through_proxy(container, f"http://{site.name}/"),
                 through_proxy(container, f"{site.name}:443", "CONNECT")):
        assert page.status == 403
        assert page.text.startswith("Managed container identity required")
    assert site.seen == [] and not internet.dns.asked(site.name)


def test_s013_fr_001_an_agent_is_an_object_with_a_name(daemon):
    daemon.set_rules([rule("scout", 'agent.name == "scout"'), rule("nobody", 'agent.name == ""')])
    assert evaluate(daemon, {"agent": {"name": "scout"}}).data["matched_rule"] == "scout"
    assert evaluate(daemon, {"agent": {"name": "other"}}).data["matched_rule"] is None
    assert evaluate(daemon, {"agent": {}}).data["matched_rule"] == "nobody"
    for agent in ("scout", {"name": 7}, {"name": "scout", "role": "admin"}):
        assert evaluate(daemon, {"agent": agent}).status == 422


def test_s013_fr_002_a_context_needs_no_agent(daemon):
    daemon.set_rules([rule("scout", 'agent.name == "scout"'),
                      rule("name", 'dns.query == "a.test"')])
    for agent in ({}, {"agent": None}):
        verdict = evaluate(daemon, {"dns": {"query": "a.test"}, **agent}).data
        assert (verdict["decision"], verdict["matched_rule"]) == ("allow", "name")
        assert evaluate(daemon, {"dns": {"query": "b.test"}, **agent}).data["decision"] == "block"


def test_s013_fr_003_the_agent_socket_knows_its_caller_without_an_address(daemon, docker):
    daemon.set_rules([rule(name, f'agent.name == "{name}"') for name in ("admin", "foobar")])
    container = docker.run("foobar-1", "--network=none", "--label=managed-by=outcalld",
                           "--hostname=admin-1", *daemon.agent_mounts())
    status, session = agent_call(container, "/v1/checkin", {})
    assert (status, session["container_id"]) == (200, container.id)
    assert permission(container, agent="admin", name="admin")["matched_rule"] == "foobar"


def test_s013_fr_003_a_token_does_not_carry_an_identity(daemon, docker):
    daemon.set_rules(ALLOW_ALL)
    owner, other = daemon.create("owner-1"), daemon.create("other-1")
    stranger = docker.run("stranger-1", f"--network=container:{owner.id}", *daemon.agent_mounts())
    token = agent_call(owner, "/v1/checkin", {})[1]["session_token"]
    check = ("/v1/permissions/check", {"action_type": "tool_exec", "target": "ls"}, token)

    assert agent_call(owner, *check)[1]["allowed"]
    assert agent_call(other, *check)[0] == 403
    assert agent_call(stranger, "/v1/checkin", {})[0] == 403
    assert agent_call(stranger, *check)[0] == 403
    assert agent_reply(run(*agent_command(daemon.agent_socket, *check)))[0] == 403


def test_s013_fr_003_a_cgroup_that_is_only_named_after_a_container_proves_nothing(daemon):
    container = daemon.create("foobar-1")
    assert agent_call(container, "/v1/checkin", {})[0] == 200
    check_in = agent_command(daemon.agent_socket, "/v1/checkin", {})
    assert agent_reply(run(*check_in))[0] == 403
    for name in (container.id, f"docker-{container.id}.scope"):
        with cgroups.created(name) as groups:
            assert agent_reply(run(*check_in, preexec_fn=lambda: cgroups.join(groups)))[0] == 403


@pytest.mark.parametrize("container, agent", [
    ("foobar-1", "foobar"), ("my-agent-12", "my-agent"), ("standalone", "standalone"),
    ("scout-007", "scout"), ("job-4-2", "job-4"), ("solo-", "solo-"), ("solo-v2", "solo-v2"),
    ("solo_3", "solo_3"),
])
def test_s013_fr_004_the_name_loses_one_replica_number(daemon, internet, container, agent):
    daemon.set_rules([rule("named", f'agent.name == "{agent}"')])
    assert verdicts(daemon.create(container)) == ALLOWED


def test_s013_fr_004_a_rename_changes_the_name(daemon, docker, internet):
    site = internet["allowed.test"]
    daemon.allow(site.name, ports=[80, ECHO_PORT], agents=["scout"])
    container = docker.managed("scout-1")
    assert container.resolve(site.name) and echoes(container, site.address)

    docker("rename", "scout-1", "builder-1")

    eventually(lambda: not daemon.grants(), "its access to be judged again")
    daemon.settle()
    assert rcode(container, site.name) == "NXDOMAIN"
    assert '"builder"' in through_proxy(container, URL).text
    assert blocked(container, site)


def test_s013_fr_005_every_layer_can_read_the_name(daemon, internet):
    daemon.set_rules([rule("scouts", 'agent.name == "scout"')])
    assert verdicts(daemon.create("builder-1")) == BLOCKED
    assert internet["allowed.test"].seen == []
    assert verdicts(daemon.create("scout-1")) == ALLOWED
    assert verdicts(daemon.create("scout-2")) == ALLOWED


def test_s013_fr_006_the_image_and_the_name_are_separate_fields(daemon, internet):
    image = f'docker.image == "{layout.PYTHON_IMAGE}"'
    both = daemon.create("scout-1", layout.PYTHON_IMAGE)
    only_name = daemon.create("scout-2")
    only_image = daemon.create("builder-1", layout.PYTHON_IMAGE)

    def admitted(condition):
        daemon.set_rules([rule("by-image", condition)])
        return [(rcode(container, "allowed.test"), through_proxy(container, URL).status)
                for container in (both, only_name, only_image)]

    yes, no = ALLOWED[:2], BLOCKED[:2]
    assert admitted(image) == [yes, no, yes]
    assert admitted(f'{image} && agent.name == "scout"') == [yes, no, no]
    daemon.set_rules([rule("by-image", f'docker.image == "{layout.BUSYBOX_IMAGE}"')])
    assert verdicts(only_name) == ALLOWED


@pytest.mark.parametrize("labels", [[], ["--label=managed-by=someone-else"]],
                         ids=["no label", "another label"])
def test_s013_fr_007_allowing_everything_admits_no_stranger(daemon, docker, internet, labels):
    daemon.set_rules(ALLOW_ALL)
    rules, stranger = daemon.get("/api/v1/rules"), docker.unmanaged("scout-1", *labels)
    assert_refused_as_a_stranger(stranger, internet)
    assert blocked(stranger, internet["allowed.test"], 80)
    assert daemon.get("/api/v1/rules")[0]["hits"] == rules[0]["hits"]
    assert verdicts(docker.managed("scout-2", *daemon.agent_mounts())) == ALLOWED


def test_s013_fr_007_nobody_is_admitted_while_docker_is_unreachable(
        stopped_daemon, docker, internet, docker_relay):
    daemon = stopped_daemon
    daemon.write_rules(ALLOW_ALL)
    daemon.start("--docker-socket", docker_relay.path)
    site = internet["allowed.test"]
    scout = daemon.create("scout-1")
    daemon.grant(scout, site.address, ECHO_PORT)
    assert verdicts(scout) == ALLOWED and echoes(scout, site.address)

    docker_relay.cut()

    eventually(lambda: rcode(scout, site.name) == "REFUSED", "the break to be noticed")
    daemon.settle()
    health = daemon.request("GET", "/api/v1/health")
    assert health.status == 503 and "identity" in health.error
    assert_refused_as_a_stranger(scout, internet)
    assert agent_call(scout, "/v1/checkin", {})[0] in (403, 503)
    assert daemon.grants() == [] and blocked(scout, site)
    assert daemon.request("GET", "/api/v1/containers").status == 503
    latecomer = docker.managed("scout-2", *daemon.agent_mounts())

    docker_relay.connect()

    daemon.wait_ready()
    assert verdicts(scout) == ALLOWED
    assert verdicts(latecomer) == ALLOWED


def test_s013_fr_007_the_next_holder_of_an_address_inherits_nothing(daemon, docker, internet):
    daemon.set_rules(ALLOW_ALL)
    site = internet["allowed.test"]
    first = docker.managed("scout-1", "--ip=10.200.0.77")
    daemon.grant(first, site.address, ECHO_PORT)
    assert through_proxy(first, URL).status == 200 and echoes(first, site.address)
    docker("rm", "--force", first.name)

    second = docker.unmanaged("scout-1", "--ip=10.200.0.77")

    assert_refused_as_a_stranger(second, internet)
    assert blocked(second, site)


def test_s013_fr_007_a_signal_or_a_pause_ends_no_identity(daemon, docker, internet):
    site = internet["allowed.test"]
    daemon.allow(site.name)
    scout = docker.managed("scout-1")
    handle = daemon.grant(scout, site.address, ECHO_PORT)

    docker("kill", "--signal=WINCH", scout.name)
    docker("pause", scout.name)
    docker("unpause", scout.name)
    # Events arrive in order, so once this container is known, so are the three above.
    assert rcode(docker.managed(), site.name) == "NOERROR"

    assert [grant["nft_handle"] for grant in daemon.grants()] == [handle]
    assert through_proxy(scout, URL).status == 200 and echoes(scout, site.address)


@pytest.mark.parametrize("route", [[], ["--proxy", layout.PROXY_URL]], ids=["capture", "proxy"])
def test_s013_fr_007_a_first_request_never_fails_for_want_of_identity(
        daemon, docker, internet, route):
    daemon.allow("allowed.test")
    for _ in range(3):
        done = docker("run", "--rm", "--label=managed-by=outcalld", "--network", layout.NETWORK,
                      "--dns", layout.GATEWAY, layout.BUSYBOX_IMAGE, "curl", "-sS", *route, URL)
        assert done.stdout == internet["allowed.test"].greeting
