"""Grants, beyond the acceptance scenarios: their shapes, their API, and how exactly they end."""

import queue
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import DEADLINE, engine, eventually, kernel, layout
from lab.origin import ECHO_PORT
from lab.probes import blocked, echoes, pings, rcode

UDP = socket.SOCK_DGRAM


def revoke(daemon, handle):
    assert daemon.post("/api/v1/rules/revoke", {"nft_handle": handle}) == {"removed": 1}


def assert_reset(connection):
    """Sends nothing, so the reset must come by itself."""
    with pytest.raises(ConnectionResetError):
        connection.recv(1)


def test_each_shape_opens_exactly_what_it_names(daemon, docker, internet):
    near = internet.host("near.test", addresses=["203.0.113.201"])
    far = internet.host("far.test", addresses=["203.0.113.209"])
    near.serve_tcp(70)
    scout, other = docker.managed(), docker.managed()

    def reached():
        probes = {"tcp": (near, ECHO_PORT), "port 70": (near, 70), "udp": (near, ECHO_PORT, UDP),
                  "far": (far, ECHO_PORT)}
        return {name for name, probe in probes.items() if not blocked(scout, *probe)}

    for destination, protocol, port, expected in [
            (near.address, "tcp", ECHO_PORT, {"tcp"}),
            (near.address, "udp", ECHO_PORT, {"udp"}),
            (near.address, None, None, {"tcp", "port 70", "udp"}),
            ("203.0.113.200/29", None, None, {"tcp", "port 70", "udp"}),
            ("203.0.113.200/29", "tcp", None, {"tcp", "port 70"}),
            ("0.0.0.0/0", "tcp", ECHO_PORT, {"tcp", "far"})]:
        handle = daemon.grant(scout, destination, port, protocol)
        assert reached() == expected, destination
        assert kernel.grant_handles() == {handle} and blocked(other, near)
        revoke(daemon, handle)
    assert blocked(scout, near)


def test_the_far_end_sees_the_host_and_cannot_dial_back(daemon, docker, internet):
    origin, scout = internet.host("db.test"), docker.managed()
    daemon.grant(scout, origin.address, protocol=None)
    assert echoes(scout, origin.address)
    assert [arrival.peer for arrival in origin.seen] == [layout.HOST_ADDRESS]

    with scout.socket() as listener, internet.socket(origin.address) as dialler:
        listener.bind(("", 4000))
        listener.listen()
        dialler.settimeout(DEADLINE)
        with pytest.raises(ConnectionRefusedError):
            dialler.connect((scout.ip, 4000))
        socket.create_connection((scout.ip, 4000), DEADLINE).close()


def test_equal_and_overlapping_grants_do_not_disturb_each_other(daemon, docker, internet):
    origin = internet.host("db.test")
    daemon.allow(origin.name, ports=[ECHO_PORT])
    scout = docker.managed()
    scout.resolve(origin.name)
    for destination in (origin.address, origin.name, "203.0.113.0/24"):
        daemon.grant(scout, destination, ECHO_PORT)
    handles = [grant["nft_handle"] for grant in daemon.grants()]
    assert len(handles) == 4

    with scout.connect(origin.address, ECHO_PORT) as connection:
        while handles:
            assert kernel.grant_handles() == set(handles)
            assert pings(connection) and echoes(scout, origin.address)
            revoke(daemon, handles.pop(0))
        assert_reset(connection)
    assert kernel.grant_handles() == set() and blocked(scout, origin)


def test_revoking_resets_both_ends_of_idle_connections_and_no_others(daemon, docker, internet):
    origin, endings = internet.host("db.test"), queue.Queue()

    def wait_for_the_end(connection):
        try:
            connection.sendall(b"!")
            endings.put(connection.recv(1))
        except OSError as error:
            endings.put(type(error))

    origin.serve_tcp(70, wait_for_the_end)
    scout, other = docker.managed(), docker.managed()
    doomed = daemon.grant(scout, origin.address, 70)
    daemon.grant(scout, origin.address, ECHO_PORT)
    daemon.grant(other, origin.address, protocol=None)

    with scout.connect(origin.address, 70) as idle, \
            scout.connect(origin.address, ECHO_PORT) as own, \
            other.connect(origin.address, ECHO_PORT) as neighbours:
        assert idle.recv(1) == b"!"
        revoke(daemon, doomed)
        assert_reset(idle)
        assert endings.get(timeout=DEADLINE) is ConnectionResetError
        assert pings(own) and pings(neighbours)


def test_a_udp_flow_ends_with_its_grant_and_resumes_with_the_next(daemon, docker, internet):
    origin, scout = internet.host("time.test"), docker.managed()
    handle = daemon.grant(scout, origin.address, ECHO_PORT, "udp")
    with scout.connect(origin.address, ECHO_PORT, UDP) as flow:
        assert pings(flow)
        revoke(daemon, handle)
        assert not pings(flow) and len(origin.seen) == 1
        daemon.grant(scout, origin.address, ECHO_PORT, "udp")
        assert pings(flow)


def test_a_connection_outlives_the_element_of_a_rule_s_grant(daemon, docker, internet):
    origin = internet.host("git.test")
    daemon.allow(origin.name, ports=[ECHO_PORT])
    scout = docker.managed()
    scout.resolve(origin.name)
    with scout.connect(origin.address, ECHO_PORT) as session:
        assert pings(session)
        # Expiry would do the same, but is a minute away at the least.
        kernel.nft("flush set inet outcall grants_leased")
        assert blocked(scout, origin) and pings(session)

        daemon.set_rules([])
        assert_reset(session)


def test_a_port_of_the_host_can_be_granted_and_taken_back(daemon, docker):
    scout = docker.managed()
    with socket.create_server((layout.HOST_ADDRESS, 0)) as listener:
        address, port = listener.getsockname()
        assert not scout.reaches(address, port)
        handle = daemon.grant(scout, address, port)
        with scout.connect(address, port) as connection, listener.accept()[0] as served:
            served.settimeout(DEADLINE)
            assert served.getpeername()[0] == scout.ip
            revoke(daemon, handle)
            assert_reset(connection)
            assert_reset(served)
        assert not scout.reaches(address, port)


def test_a_udp_service_on_the_host_cannot_keep_a_revoked_flow_alive(daemon, docker):
    scout = docker.managed()
    with socket.socket(type=UDP) as service:
        service.bind((layout.GATEWAY, 0))
        service.settimeout(DEADLINE)
        address, port = service.getsockname()
        handle = daemon.grant(scout, address, port, "udp")
        with scout.connect(address, port, UDP) as flow:
            flow.send(b"before")
            _, peer = service.recvfrom(16)
            revoke(daemon, handle)

            with pytest.raises(PermissionError):
                service.sendto(b"still there?", peer)
            assert not pings(flow)
        service.setblocking(False)
        with pytest.raises(BlockingIOError):
            service.recv(16)


def test_a_name_opens_the_addresses_that_it_had_and_those_it_gets(daemon, docker, internet):
    first, second = internet.host("db.test", ttl=0), internet.host("spare.test")
    daemon.allow(first.name)
    scout = docker.managed()
    scout.resolve(first.name)
    assert blocked(scout, first)

    handle = daemon.grant(scout, first.name, ECHO_PORT)
    assert echoes(scout, first.address) and blocked(scout, second)
    internet.dns.set(first.name, "A", second.address, ttl=0)
    assert scout.resolve(first.name) == [second.address]
    assert echoes(scout, second.address) and echoes(scout, first.address)

    revoke(daemon, handle)
    assert blocked(scout, first) and blocked(scout, second)


@pytest.mark.parametrize("port", [443, None], ids=["port 443", "every port"])
def test_a_name_opens_no_neighbour_on_its_address_unless_direct(daemon, docker, internet, port):
    site, scout = internet.host("mine.test", "theirs.test"), docker.managed()
    theirs = ["--resolve", f"theirs.test:443:{site.address}", "https://theirs.test/"]
    daemon.grant(scout, "mine.test", port)
    assert scout.curl("https://mine.test/").stdout == site.greeting
    assert scout.curl(*theirs).returncode != 0 and len(site.requests) == 1
    assert echoes(scout, site.address) == (port is None)

    daemon.grant(scout, "mine.test", port, direct=True)
    assert scout.curl(*theirs).stdout == site.greeting
    assert [grant["direct"] for grant in daemon.grants()] == [False, True]


def test_a_name_reaches_a_private_address_only_with_private(daemon, docker, internet):
    origin, scout = internet.host("db.test", network=layout.PRIVATE), docker.managed()
    daemon.grant(scout, origin.name, ECHO_PORT)
    assert rcode(scout, origin.name) == "SERVFAIL" and blocked(scout, origin)
    daemon.grant(scout, origin.name, ECHO_PORT, private=True)
    assert scout.resolve(origin.name) == [origin.address] and echoes(scout, origin.address)


def test_addresses_in_rules_are_open_from_the_start_and_after_a_reload(daemon, docker, internet):
    origin = internet.host("db.test")
    daemon.allow(str(layout.PUBLIC), ports=[ECHO_PORT])
    scout = docker.managed()
    [grant] = eventually(daemon.grants, "the container's grant")
    assert (grant["source"], grant["destination"]) == ("allowed", str(layout.PUBLIC))
    assert echoes(scout, origin.address)

    assert daemon.post("/api/v1/rules/flush") == {"removed": 1}
    assert blocked(scout, origin)
    daemon.reload()
    assert echoes(scout, origin.address)


def test_only_a_grant_that_names_port_53_leads_past_the_filter(daemon, docker, internet):
    server, scout = internet.name_server(), docker.managed()
    daemon.grant(scout, server.address, protocol=None)
    for tcp in (False, True):
        assert rcode(scout, "blocked.test", server=server.address, tcp=tcp) == "NXDOMAIN"
    assert not server.queries

    daemon.grant(scout, server.address, 53, "udp")
    scout.query("blocked.test", server=server.address)
    assert server.asked("blocked.test")


def test_a_failed_request_gets_its_status_and_changes_nothing(daemon, docker):
    scout, neighbour = docker.managed("scout-1"), docker.managed("scout-2")
    docker.unmanaged("stranger")
    docker("create", "--name", "idle", "--label", "managed-by=outcalld", layout.BUSYBOX_IMAGE, "sh")
    good = {"container": scout.name, "destination": "203.0.113.200", "protocol": "tcp", "port": 22}

    for change, status in [
            ({"container": "absent"}, 404), ({"container": scout.id[:12]}, 404),
            ({"container": "stranger"}, 403), ({"container": "idle"}, 409),
            ({"container": None}, 422), ({"destination": neighbour.ip}, 422),
            ({"destination": "203.0.113.1/24"}, 422), ({"src_ip": neighbour.ip}, 422),
            ({"protocol": "icmp"}, 422), ({"protocol": None}, 422), ({"port": 0}, 422),
            ({"port": "22"}, 422), ({"expires_in_secs": 86401}, 422), ({"private": 1}, 422),
            ({"ports": [22]}, 422)]:
        assert daemon.request("POST", "/api/v1/rule/allow", good | change).status == status, change
    for body in ({}, {"nft_handle": 1, "container": scout.name}, {"nft_handle": -1}):
        assert daemon.request("POST", "/api/v1/rules/revoke", body).status == 422
    assert daemon.post("/api/v1/rules/revoke", {"container": "absent"}) == {"removed": 0}
    assert daemon.grants() == [] and kernel.grant_handles() == set()

    daemon.post("/api/v1/rule/allow", good | {"src_ip": scout.ip, "private": None})
    assert daemon.post("/api/v1/rules/revoke", {"container": scout.name}) == {"removed": 1}


def test_concurrent_changes_leave_the_kernel_and_the_list_in_step(daemon, docker):
    scout = docker.managed()

    def change(number):
        handle = daemon.grant(scout, f"203.0.113.{200 + number % 10}", 22)
        if number % 7 == 0:
            daemon.post("/api/v1/rules/revoke", {"nft_handle": handle})

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(change, range(1, 60)))
    listed = daemon.grants()
    assert len({grant["destination"] for grant in listed}) == len(listed) > 0
    assert kernel.grant_handles() == {grant["nft_handle"] for grant in listed}


def test_many_grants_end_in_small_transactions(daemon, docker, internet):
    scout, other = docker.managed(), docker.managed()
    origin = internet["allowed.test"]
    kept = daemon.grant(other, origin.address, ECHO_PORT)
    for port in range(1, 601):
        daemon.grant(scout, origin.address, port)
    assert echoes(scout, origin.address)

    with kernel.transactions() as sizes:
        assert daemon.post("/api/v1/rules/revoke", {"container": scout.name}) == {"removed": 600}

    # Each grant is in two tables.
    assert sum(sizes) >= 2 * 600 and max(sizes) <= 2 * 256
    assert kernel.grant_handles() == {kept}
    assert blocked(scout, origin) and echoes(other, origin.address)


def test_a_deletion_that_fails_after_many_others_restores_the_base_policy(daemon, docker, internet):
    scout, origin = docker.managed(), internet["allowed.test"]
    handles = [daemon.grant(scout, origin.address, port) for port in range(1, 601)]
    kernel.delete_grant_element(handles[300])

    assert daemon.post("/api/v1/rules/flush") == {"removed": 600}

    assert daemon.grants() == [] and kernel.grant_handles() == set() and blocked(scout, origin)
    again = daemon.grant(scout, origin.address, ECHO_PORT)
    assert kernel.grant_handles() == {again} and echoes(scout, origin.address)


def test_a_name_and_address_that_agree_are_granted_without_asking_docker(daemon, docker, internet):
    origin, scout, neighbour = internet["allowed.test"], docker.managed(), docker.managed()
    assert blocked(scout, origin) and blocked(neighbour, origin)
    daemon.grant(scout, origin.address, 1)  # This one waits until Docker has been asked.
    with engine.hung():
        daemon.grant(scout, origin.address, ECHO_PORT, src_ip=scout.ip)
    assert not blocked(scout, origin) and blocked(neighbour, origin)
