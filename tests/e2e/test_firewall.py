"""The base policy: its refusals and its port binding. faults/ has what happens when it fails."""

import socket
from pathlib import Path

import pytest

from lab import DEADLINE, eventually, kernel, layout
from lab.kernel import routing_locks, sysctl
from lab.origin import ECHO_PORT
from lab.probes import ALLOW_ALL, blocked, echoes, rcode
from lab.util import network_namespace, run

# Seconds after which a packet that is dropped in silence counts as lost.
SILENCE = 0.3


@pytest.fixture
def host_port():
    """A port on which the host listens."""
    with socket.create_server(("", 0)) as listener:
        yield listener.getsockname()[1]


def ip_in(container, *arguments):
    with container.namespace():
        return run("ip", *arguments).stdout


@pytest.mark.parametrize("br_netfilter", [0, 1])
@pytest.mark.parametrize("rp_filter", [0, 1])
def test_every_path_works_and_every_refusal_is_spoken(
        daemon, docker, internet, host_port, br_netfilter, rp_filter):
    site, other = internet.host("site.test"), internet.host("other.test")
    daemon.allow(site.name)
    scout, neighbour = docker.managed(), docker.managed()
    daemon.grant(scout, site.address, ECHO_PORT)

    with sysctl("bridge/bridge-nf-call-iptables", br_netfilter), \
            sysctl("ipv4/conf/all/rp_filter", rp_filter), neighbour.socket() as listener:
        listener.bind(("", ECHO_PORT))
        listener.listen()
        assert echoes(scout, site.address)
        assert scout.curl(f"http://{site.name}/", proxy=False).stdout == site.greeting
        assert scout.resolve(site.name, server=other.address) == [site.address]

        for address, port in [(other.address, ECHO_PORT), (other.address, 443),
                              (neighbour.ip, ECHO_PORT), (layout.GATEWAY, host_port)]:
            with pytest.raises(ConnectionRefusedError):
                scout.connect(address, port)
        with scout.connect(site.address, 443, socket.SOCK_DGRAM) as quic:
            quic.send(b"hello")
            with pytest.raises(ConnectionRefusedError):
                quic.recv(1)
    assert other.seen == []


def test_a_grant_of_everything_opens_no_neighbour(daemon, docker, internet):
    scout, neighbour = docker.managed(), docker.managed()
    for container in (scout, neighbour):
        daemon.grant(container, "0.0.0.0/0", protocol=None)
    with neighbour.socket() as listener:
        listener.bind(("", ECHO_PORT))
        listener.listen()
        assert echoes(scout, internet["blocked.test"].address)
        assert not scout.reaches(neighbour.ip, ECHO_PORT)


def test_the_host_itself_cannot_use_the_listeners(daemon):
    for port in (53, layout.PROXY_PORT):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection((layout.GATEWAY, port), DEADLINE)


def test_a_proxy_on_another_address_serves_containers_alone(stopped_daemon, internet):
    daemon = stopped_daemon.start("--proxy-addr", f"{layout.HOST_ADDRESS}:3128")
    daemon.allow("allowed.test")
    assert daemon.create().curl("http://allowed.test/").stdout == internet["allowed.test"].greeting
    for listener in ((layout.GATEWAY, 53), (layout.HOST_ADDRESS, 3128)):
        with pytest.raises(ConnectionRefusedError):
            socket.create_connection(listener, DEADLINE)


def test_a_refused_packet_is_audited(daemon, docker, internet):
    origin, scout = internet.host("db.test"), docker.managed()
    assert rcode(scout, "wake.local") == "NXDOMAIN"
    assert blocked(scout, origin)
    [row] = [row for row in daemon.get(f"/api/v1/audit/summary?container={scout.id}")["hosts"]
             if row["host"] == origin.address]
    assert (row["port"], row["blocked"]) == (ECHO_PORT, 1)


def test_the_first_packet_of_a_created_container_is_not_lost(daemon, docker, internet):
    origin = internet.host("site.test")
    daemon.allow(origin.name)
    script = f"wget -q -O - http://{origin.name}/"
    for _ in range(3):
        scout = daemon.create(cmd=["sh", "-c", f"{script}; exec sleep 86400"])
        eventually(lambda: origin.greeting in docker("logs", scout.id).stdout, "the page")
        names, values = [line.split() for line in Path(
            f"/proc/{scout.pid}/net/snmp").read_text().splitlines() if line.startswith("Tcp:")]
        assert dict(zip(names, values))["RetransSegs"] == "0"


def test_a_hand_made_peer_is_refused_aloud(daemon):
    daemon.set_rules(ALLOW_ALL)
    run("ip", "netns", "add", "by-hand")
    try:
        for command in ["link add by-hand type veth peer name eth0 netns by-hand",
                        "link set by-hand master outcall0 up", "-n by-hand link set eth0 up",
                        "-n by-hand address add 10.200.0.200/24 dev eth0"]:
            run("ip", *command.split())
        with network_namespace("/run/netns/by-hand"):
            connection = socket.create_connection((layout.GATEWAY, layout.PROXY_PORT), DEADLINE)
        with connection:
            connection.sendall(b"GET http://allowed.test/ HTTP/1.0\r\n\r\n")
            assert b" 403 " in connection.recv(64)
    finally:
        run("ip", "link", "delete", "by-hand", check=False)
        run("ip", "netns", "delete", "by-hand")


@pytest.mark.parametrize("group", ["00", "02", "03", "0e"])
def test_a_link_local_frame_does_not_lead_round_the_bridge(daemon, docker, group):
    scout = docker.managed()
    with socket.socket(type=socket.SOCK_DGRAM) as service:
        service.bind(("", 0))
        service.settimeout(SILENCE)
        port = service.getsockname()[1]
        handle = daemon.grant(scout, layout.GATEWAY, port, "udp")
        with scout.connect(layout.GATEWAY, port, socket.SOCK_DGRAM) as flow:
            flow.send(b"granted")
            assert service.recv(16) == b"granted"
            daemon.post("/api/v1/rules/revoke", {"nft_handle": handle})
            ip_in(scout, "neighbour", "replace", layout.GATEWAY, "dev", "eth0",
                  "lladdr", f"01:80:c2:00:00:{group}")
            flow.send(b"revoked")
            with pytest.raises(TimeoutError):
                service.recv(16)


def test_changes_to_other_tables_end_no_grant(daemon, docker):
    handle = daemon.grant(docker.managed(), "203.0.113.200", 22)
    addresses = ", ".join(f"198.18.{n // 256}.{n % 256}" for n in range(20000))
    kernel.nft("--file", "-", input=f"""
        table ip outcall {{ set many {{ type ipv4_addr; elements = {{ {addresses} }}; }}; }}\n""")
    kernel.nft("delete table ip outcall")
    assert daemon.ready()
    assert kernel.grant_handles() == {handle} == {grant["nft_handle"] for grant in daemon.grants()}


def test_the_routing_lock_stays_ahead_of_a_new_rule(daemon):
    run("ip", "rule", "add", "priority", 50, "lookup", 77)
    try:
        eventually(lambda: [line.split(":")[0] for line in routing_locks()] == ["49"], "its move")
    finally:
        run("ip", "rule", "delete", "priority", 50)


def test_a_network_needs_no_masquerading_from_docker(daemon, docker, internet):
    daemon.post("/api/v1/network/create", {"name": "far", "subnet": "172.30.9.0/24"})
    origin, scout = internet.host("db.test"), docker.managed(network="outcall-far")
    daemon.grant(scout, origin.address, ECHO_PORT)
    dockers_rules = run("iptables-save").stdout
    run("iptables", "--table", "nat", "--flush", "POSTROUTING")
    try:
        assert echoes(scout, origin.address)
    finally:
        run("iptables-restore", input=dockers_rules)
    assert origin.seen[0].peer == layout.HOST_ADDRESS
    assert len(routing_locks()) == 2
