"""What the proxy says when it refuses, and what it resets when access ends."""

import shlex
import socket
import statistics
import threading
import time

import pytest

from lab import DEADLINE, eventually, layout, read_all
from lab.servers import echo, in_thread
from proxy_tools import (CHUNKED, OK, SWITCHING, WEBSOCKET, Client, ask, captured, client_hello,
                         connect, echo_tunnel, echoes, get, head, is_reset, read_head, read_message,
                         refusals, tunnel)

PRIVATE_OPT_IN = {"allow_private_ips": True}


@pytest.fixture
def scout(daemon, docker):
    return docker.managed("scout-1")


def run_offered_command(daemon, reply):
    program, *arguments = shlex.split(reply.body.decode().partition("run on the host: ")[2])
    assert program == "outcall"
    daemon.cli(*arguments)


def endless(sock):
    """Starts a response or a WebSocket that never ends."""
    sock.sendall(SWITCHING if "upgrade" in read_head(sock).headers else CHUNKED)
    echo(sock)


def test_a_block_explains_itself_with_a_command_that_works(daemon, internet, scout):
    blocked = internet["blocked.test"]
    before = daemon.get("/api/v1/proxy")
    reply = connect(scout, blocked.name)
    assert (reply.status, reply.headers["content-type"]) == (403, "text/plain")
    assert reply.headers["x-outcall-block-reason"] == "default policy"
    assert reply.body.decode().splitlines() == [
        "Blocked by outcall: default policy",
        'Agent "scout" may not reach blocked.test:443. This is Outcall, not the remote service.',
        "To allow it, run on the host: outcall grant scout-1 blocked.test:443"]
    assert get(scout, blocked.name, "/?token=s3cret", "Cookie: s3cret").status == 403
    assert blocked.seen == [] and not internet.dns.asked(blocked.name)
    assert refusals(daemon, scout, 2) == {(blocked.name, 80): "default policy",
                                          (blocked.name, 443): "default policy"}
    assert "s3cret" not in daemon.log()

    run_offered_command(daemon, reply)
    tunnel(scout, blocked.name).close()
    assert get(scout, blocked.name).status == 403
    after = daemon.get("/api/v1/proxy")
    assert [after[key] - before[key] for key in ("total_requests", "total_blocked")] == [4, 3]


def test_a_private_address_needs_the_opt_in_even_on_a_pooled_connection(daemon, internet, scout):
    private = internet["private.test"]
    plain = {"id": "plain", "hosts": [private.name], "action": "allow"}
    daemon.set_rules([plain | {"id": "open", "paths": ["/open"], "egress": PRIVATE_OPT_IN}, plain])
    client = Client(scout, private.name)
    assert client.ask("GET", "/open").status == 200
    reply = client.ask("GET", "/other")
    assert reply.status == 403
    assert reply.body.startswith(b"Upstream resolved to a restricted address")
    assert "x-outcall-block-reason" not in reply.headers and b"192.168" not in reply.body
    daemon.set_rules([plain])
    assert client.ask("GET", "/open").status == 403
    assert [request.target for request in private.requests] == ["/open"]
    assert refusals(daemon, scout, 2) == {(private.name, 80): "restricted address"}

    run_offered_command(daemon, reply)
    assert client.ask("GET", "/other").status == 200
    literal = connect(scout, private.address)
    run_offered_command(daemon, literal)
    tunnel(scout, private.address).close()


def test_an_outage_is_a_502_and_no_block(daemon, internet, scout):
    down = internet.host("down.test", bare=True)
    daemon.allow(down.name, "absent.test")
    blocked = daemon.get("/api/v1/proxy")["total_blocked"]
    for name in (down.name, "absent.test"):
        for reply in (get(scout, name), connect(scout, name)):
            assert reply.status == 502 and reply.body.startswith(b"Upstream connection failed")
            assert "x-outcall-block-reason" not in reply.headers and b"203.0" not in reply.body
    assert daemon.get("/api/v1/proxy")["total_blocked"] == blocked


def test_the_health_page_needs_an_identity_but_no_rule(docker, scout):
    request = head("GET /outcall-health HTTP/1.1", "Host: proxy")
    assert ask(scout, request)[::2] == ("HTTP/1.1 200 OK", b'{"status":"ok"}')
    assert get(scout, f"{layout.GATEWAY}:{layout.PROXY_PORT}", "/outcall-health").status == 200
    reply = ask(docker.unmanaged(), request)
    assert reply.status == 403 and reply.body.startswith(b"Managed container identity required")


def test_refusals_wait_for_nothing(daemon, internet, scout):
    daemon.allow("allowed.test", "private.test")
    address, other = scout.resolve("allowed.test")[0], client_hello("blocked.test")

    def captured_refusal(port, first):
        with scout.connect(address, port) as sock:
            sock.sendall(first)
            assert read_all(sock)

    def refused_datagram():
        with scout.connect(address, 443, socket.SOCK_DGRAM) as quic:
            quic.send(b"hello")
            with pytest.raises(ConnectionRefusedError):
                quic.recv(1)

    for refuse in (lambda: scout.query("blocked.test"), refused_datagram,
                   lambda: get(scout, "blocked.test"), lambda: connect(scout, "blocked.test"),
                   lambda: connect(scout, "allowed.test:22"), lambda: get(scout, "private.test"),
                   lambda: read_all(tunnel(scout, "allowed.test", early=other)),
                   lambda: captured_refusal(443, other),
                   lambda: captured_refusal(80, head("GET / HTTP/1.0", "Host: blocked.test")),
                   lambda: scout.reaches(internet["blocked.test"].address, 443)):
        times = []
        for _ in range(15):
            start = time.monotonic()
            refuse()
            times.append(time.monotonic() - start)
        # A timer or a retransmission would slow every try; a busy machine slows only some.
        print(f"the slowest of {len(times)} refusals took {max(times) * 1000:.1f} ms")
        assert statistics.median(times) < 0.1


def test_a_reload_resets_what_it_ends_and_nothing_else(daemon, internet, scout):
    flows = {}
    daemon.allow("allowed.test", "example.org", "private.test", egress=PRIVATE_OPT_IN)
    for name in ("allowed.test", "example.org", "private.test"):
        internet[name].serve_tcp(80, endless)
        internet[name].serve_tcp(443)
        download = Client(scout, name).send("GET")
        websocket = Client(scout, name).send("GET", "/", *WEBSOCKET)
        assert (read_head(download).status, read_head(websocket).status) == (200, 101)
        by_capture = captured(scout, name, 443)
        assert echoes(by_capture, client_hello(name))
        flows[name] = [download, websocket, by_capture, echo_tunnel(scout, name)]
    idle = Client(scout, "example.org")

    daemon.allow("allowed.test", "private.test")
    assert all(map(is_reset, flows["example.org"] + flows["private.test"]))
    download, *tunnels = flows["allowed.test"]
    assert all(map(echoes, tunnels))
    assert idle.ask("GET").status == 403
    download.setblocking(False)
    with pytest.raises(BlockingIOError):
        download.recv(1)


def test_revoking_a_grant_resets_its_own_tunnels_at_both_ends(daemon, docker, internet, scout):
    site, other = internet["allowed.test"], docker.managed("scout-2")
    site.serve_tcp(443)
    handle = daemon.grant(scout, site.name, 443)
    daemon.grant(other, site.name, 443)
    theirs, mine = echo_tunnel(other, site.name), echo_tunnel(scout, site.name)
    assert daemon.get("/api/v1/proxy")["active_connections"] == 2
    daemon.post("/api/v1/rules/revoke", {"nft_handle": handle})
    assert is_reset(mine) and echoes(theirs)

    # A rule that covers it too keeps it going.
    daemon.allow(site.name)
    daemon.post("/api/v1/rules/flush")
    assert echoes(theirs)


def test_a_rename_or_an_end_of_identity_ends_its_connections(daemon, docker, internet, scout):
    site = internet["allowed.test"]
    site.serve_tcp(443)
    daemon.allow(site.name, agents=["scout"])
    flow, idle = echo_tunnel(scout, site.name), Client(scout, site.name)
    assert idle.ask("GET").status == 200
    docker("rename", scout.name, "builder-1")
    assert is_reset(flow)
    daemon.settle()
    assert idle.ask("GET").status == 403

    docker("kill", scout.id)
    eventually(lambda: daemon.get("/api/v1/proxy")["active_connections"] == 0, "the idle one to go")


def test_a_stopping_daemon_lets_a_request_finish(daemon, internet, scout):
    site, release = internet["allowed.test"], threading.Event()
    daemon.allow(site.name)
    idle = Client(scout, "blocked.test")
    assert idle.ask("GET").status == 403
    site.serve_tcp(80, lambda sock: read_head(sock) and release.wait(DEADLINE) and sock.sendall(OK))
    busy = Client(scout, site.name).send("GET")
    eventually(lambda: site.seen, "the request")

    stopping = in_thread(daemon.stop)
    assert read_all(idle.sock) == b""
    release.set()
    with busy:
        reply = read_message(busy)
    assert (reply.body, reply.headers["connection"]) == (b"ok", "close")
    stopping.join()
