"""The acceptance scenarios of S009, dynamic rules."""

import json
import socket
import time

import pytest

from lab import eventually, kernel
from lab.origin import ECHO_PORT
from lab.probes import blocked, echoes, pings

GIT = "git.example.org"
DIRECT = {"id": "git", "action": "allow", "egress": {"mode": "direct_ip", "ports": [443]}}
GIT_RULE = DIRECT | {"hosts": [GIT]}


@pytest.fixture
def git(internet):
    """Echoes on port 443, which tells a direct path from the proxy: that would carry only TLS."""
    origin = internet.host(GIT)
    origin.serve_tcp(443)
    return origin


def handles(daemon):
    return {grant["nft_handle"] for grant in daemon.grants()}


def look_up_git(daemon, container, git):
    """Gets the container its rule-made grant, and returns the handle."""
    daemon.set_rules([GIT_RULE])
    assert container.resolve(GIT) == [git.address]
    [handle] = handles(daemon)
    return handle


@pytest.mark.parametrize("rule", [GIT_RULE, DIRECT | {"condition": f'dns.query == "{GIT}"'}],
                         ids=["hosts", "condition"])
def test_s009_as_001_an_allowed_lookup_opens_that_address_and_port(
        daemon, docker, internet, git, rule):
    daemon.set_rules([rule])
    scout, neighbour = docker.managed("scout-1"), docker.managed("scout-2")
    assert kernel.grant_handles() == set()
    assert blocked(scout, git, 443)

    assert scout.resolve(GIT) == [git.address]

    [grant] = daemon.grants()
    assert grant.items() >= {"container": "scout-1", "src_ip": scout.ip, "source": "git",
                             "destination": git.address, "protocol": "tcp", "port": 443}.items()
    assert kernel.grant_handles() == {grant["nft_handle"]}
    assert echoes(scout, git.address, 443)
    assert blocked(scout, git, ECHO_PORT)
    assert blocked(scout, git, ECHO_PORT, socket.SOCK_DGRAM)
    assert blocked(scout, internet["blocked.test"], 443)
    assert blocked(neighbour, git, 443)


def test_s009_as_001_a_real_client_works_on_its_first_try(daemon, docker, internet):
    git = internet.host(GIT)
    daemon.set_rules([GIT_RULE])
    done = docker.managed("scout-1").curl(f"https://{GIT}/")
    assert done.stdout == git.greeting, done.stderr
    assert kernel.grant_handles() == handles(daemon) != set()


@pytest.mark.parametrize("withdrawal", ["reload", "expiry", "revocation"])
def test_s009_as_002_a_withdrawn_grant_blocks_again(daemon, docker, git, withdrawal):
    scout = docker.managed("scout-1")
    handle = daemon.grant(scout, git.address, 443) if withdrawal == "expiry" \
        else look_up_git(daemon, scout, git)
    assert kernel.grant_handles() == {handle}
    with scout.connect(git.address, 443) as connection:
        assert pings(connection)

        if withdrawal == "reload":
            daemon.set_rules([])
        elif withdrawal == "revocation":
            assert daemon.post("/api/v1/rules/revoke", {"nft_handle": handle}) == {"removed": 1}
        else:
            assert daemon.grant(scout, git.address, 443, expires_in_secs=1) == handle
            eventually(lambda: not daemon.grants(), "the grant to expire")

        assert kernel.grant_handles() == handles(daemon) == set()
        if withdrawal == "expiry":
            daemon.settle()
        assert blocked(scout, git, 443)
        with pytest.raises(ConnectionResetError):
            connection.recv(1)


@pytest.mark.parametrize("ending", [["stop"], ["rm", "--force"]], ids=["stopped", "removed"])
def test_s009_as_003_a_container_takes_its_grants_with_it(daemon, docker, internet, git, ending):
    base = kernel.forward_chain()
    pypi, mirror = internet.host("pypi.test"), internet.host("mirror.test")
    scout, builder = docker.managed("scout-1"), docker.managed("builder-1")
    held = {look_up_git(daemon, scout, git), daemon.grant(scout, pypi.address, ECHO_PORT),
            daemon.grant(scout, mirror.name, ECHO_PORT)}
    kept = daemon.grant(builder, pypi.address, ECHO_PORT)
    assert scout.resolve(mirror.name) == [mirror.address]
    assert echoes(scout, git.address, 443) and echoes(scout, pypi.address)
    assert echoes(scout, mirror.address)
    assert len(held) == 3 and kernel.grant_handles() == held | {kept}

    docker(*ending, scout.name)

    eventually(lambda: handles(daemon) == {kept}, "its grants to end")
    assert kernel.grant_handles() == {kept}
    assert kernel.forward_chain() == base
    assert echoes(builder, pypi.address)


def test_s009_as_004_the_operator_lists_the_grants(daemon, docker, git):
    scout, builder = docker.managed("scout-1"), docker.managed("builder-1")
    daemon.grant(scout, git.address, 443, expires_in_secs=900)
    daemon.grant(builder, "203.0.113.192/28", 123, protocol="udp")
    expected = {("scout-1", git.address, "tcp", 443), ("builder-1", "203.0.113.192/28", "udp", 123)}

    for listed in (daemon.grants(), json.loads(daemon.cli("grants", "--json").stdout)):
        assert {(grant["container"], grant["destination"], grant["protocol"], grant["port"])
                for grant in listed} == expected
        by_name = {grant["container"]: grant for grant in listed}
        assert 800 < by_name["scout-1"]["expires_in_secs"] <= 900
        assert "expires_in_secs" not in by_name["builder-1"]
        assert {grant["source"] for grant in listed} == {"operator"}

    rows = daemon.cli("grants").stdout.splitlines()
    for grant in expected:
        assert any(all(str(field) in row for field in grant) for row in rows), rows


def test_s009_as_005_a_grant_helps_no_other_destination(daemon, docker, internet, git):
    other = internet.host("evil.test")
    other.serve_tcp(80)
    other.serve_tcp(443)
    scout = docker.managed("scout-1")
    handle = look_up_git(daemon, scout, git)

    for port in (80, 443):
        with pytest.raises(ConnectionRefusedError):
            scout.connect(other.address, port)
    assert scout.curl("http://evil.test/").returncode != 0
    assert other.seen == []
    assert kernel.grant_handles() == {handle} and echoes(scout, git.address, 443)

    daemon.grant(scout, other.address, 80)
    assert echoes(scout, other.address, 80)


@pytest.mark.parametrize("operation", ["stop", "flush", "revoke"])
def test_s009_as_006_a_failed_deletion_restores_the_base_policy(daemon, docker, git, operation):
    base = kernel.forward_chain()
    scout, builder = docker.managed("scout-1"), docker.managed("builder-1")
    doomed = daemon.grant(scout, git.address, 443)
    daemon.grant(builder, git.address, 443)
    daemon.grant(builder, git.address, ECHO_PORT)
    with builder.connect(git.address, ECHO_PORT) as connection:
        assert pings(connection)
        kernel.delete_grant_element(doomed)
        assert len(daemon.grants()) == 3

        if operation == "stop":
            docker("stop", scout.name)
        elif operation == "flush":
            assert daemon.post("/api/v1/rules/flush") == {"removed": 3}
        else:
            daemon.post("/api/v1/rules/revoke", {"nft_handle": doomed})

        # The kernel is read second: an empty list must never come before the reset.
        eventually(lambda: not daemon.grants(), "the list to empty")
        assert kernel.grant_handles() == set()
        assert not pings(connection)
    assert kernel.forward_chain() == base
    daemon.settle()
    assert blocked(builder, git, 443) and blocked(builder, git, ECHO_PORT)
    assert "warn" in daemon.log().lower()

    assert daemon.grant(builder, git.address, 443) > doomed
    assert echoes(builder, git.address, 443)


def test_s009_as_007_a_temporary_grant_expires(daemon, docker, git):
    scout = docker.managed("scout-1")
    lasting = daemon.grant(scout, git.address, ECHO_PORT)
    temporary = daemon.grant(scout, git.address, 443)
    assert kernel.grant_handles() == {lasting, temporary} and echoes(scout, git.address, 443)

    started = time.monotonic()
    assert daemon.grant(scout, git.address, 443, expires_in_secs=2) == temporary
    eventually(lambda: handles(daemon) == {lasting}, "the grant to expire")

    assert time.monotonic() - started > 1.9
    assert kernel.grant_handles() == {lasting}
    daemon.settle()
    assert blocked(scout, git, 443) and echoes(scout, git.address)


def test_s009_as_007_a_failed_deletion_at_expiry_restores_the_base_policy(daemon, docker, git):
    base = kernel.forward_chain()
    scout = docker.managed("scout-1")
    daemon.grant(scout, git.address, ECHO_PORT)
    assert echoes(scout, git.address)

    kernel.delete_grant_element(daemon.grant(scout, git.address, 443, expires_in_secs=2))

    eventually(lambda: not daemon.grants(), "every grant to end")
    assert kernel.grant_handles() == set()
    assert kernel.forward_chain() == base
    assert blocked(scout, git)
