"""Plain HTTP through the proxy: by proxy request, by capture and inside a CONNECT."""

import os
import queue
import socket
import threading
import time

import pytest

from lab import DEADLINE, eventually, read_all, read_exactly, read_until
from lab.servers import echo, in_thread
from proxy_tools import (CHUNKED, FULL_SIZE, OK, SWITCHING, WEBSOCKET, Client, ask, chunk, clients,
                         echoes, get, head, is_reset, read_body, read_chunk, read_head,
                         read_message, reset)

EVENT_PAUSE_SECS = 185 if FULL_SIZE else 0.2


@pytest.fixture
def site(daemon, internet):
    daemon.allow("allowed.test")
    return internet["allowed.test"]


@pytest.fixture
def scout(daemon, docker):
    return docker.managed("scout-1")


def test_a_request_arrives_as_sent_less_its_hop_by_hop_fields(site, scout):
    target = "/a%2fb//c/../d;v=1?q=%2F&r=//"
    for client in clients(scout, site.name):
        reply = client.ask("GET", target, "X-Kept: a\tb", "Connection: X-Hop", "X-Hop: 1",
                           "Proxy-Authorization: Basic eDp5", "Proxy-Connection: keep-alive",
                           "Keep-Alive: 5", "Upgrade: h2c")
        assert reply.body.decode() == site.greeting and "via" not in reply.headers
        assert site.requests[-1].target == target
        assert site.requests[-1].headers.items() == [("Host", site.name), ("X-Kept", "a\tb")]


def test_pipelined_requests_are_judged_and_answered_in_order(daemon, site, scout):
    daemon.set_rules([{"id": "no-admin", "paths": ["/admin/**"], "action": "block"},
                      {"id": "site", "hosts": [site.name], "action": "allow"}])
    site.routes["*"] = lambda request: request.target.encode() + request.body
    for route in ("proxy", "capture"):
        client = Client(scout, site.name, route)
        client.sock.sendall(
            client.head("POST", "/1", "Content-Length: 4") + b"body\r\n" + client.head("HEAD", "/2")
            + client.head("GET", "/x/..%2Fadmin/3") + client.head("GET", "/4", "Connection: close"))
        assert read_message(client.sock).body == b"/1body"
        assert read_head(client.sock).headers["content-length"] == "2"
        assert read_message(client.sock).headers["x-outcall-block-reason"] == "no-admin"
        assert read_message(client.sock).body == b"/4"
        assert read_all(client.sock) == b""
    assert [request.target for request in site.requests] == ["/1", "/2", "/4"] * 2


def test_a_large_body_ends_at_its_length_and_what_follows_is_judged(daemon, site, scout):
    daemon.set_rules([{"id": "no-admin", "paths": ["/admin"], "action": "block"},
                      {"id": "site", "hosts": [site.name], "action": "allow"}])
    site.routes["/echo"] = lambda request: request.body
    body = os.urandom(5_000_001)
    client = Client(scout, site.name, "proxy")
    in_thread(client.sock.sendall, client.head("POST", "/echo", f"Content-Length: {len(body)}")
              + body + client.head("GET", "/admin") + client.head("GET", "/last"))
    assert read_message(client.sock).body == body
    assert read_message(client.sock).headers["x-outcall-block-reason"] == "no-admin"
    assert read_message(client.sock).body.decode() == site.greeting
    assert [request.target for request in site.requests] == ["/echo", "/last"]
    [host] = eventually(lambda: [
        row for row in daemon.get(f"/api/v1/audit/summary?container={scout.id}")["hosts"]
        if row["bytes_received"] > len(body)], "the bytes to be counted")
    assert all(0 < host[key] - len(body) < 1000 for key in ("bytes_sent", "bytes_received"))


def test_origin_connections_are_pooled_but_never_across_containers(docker, site, scout):
    other = docker.managed("scout-2")
    client = Client(scout, site.name)
    assert [client.ask("GET").status for _ in range(20)] == [200] * 20
    assert len(site.seen) <= 2
    before = len(site.seen)
    for _ in range(5):
        assert get(other, site.name).status == 200
    assert len(site.seen) > before


def test_a_stale_connection_is_retried_only_when_that_is_safe(site, scout):
    arrived = []

    def answer_once_then_hang_up(sock):
        arrived.append(read_message(sock).line)
        sock.sendall(OK)
        arrived.append(read_message(sock).line)

    site.serve_tcp(80, answer_once_then_hang_up)
    client = Client(scout, site.name)
    assert [client.ask("GET", f"/{n}").status for n in range(4)] == [200] * 4
    assert client.ask("POST", "/pay", "Content-Length: 1", body=b"$").status in (200, 502)
    assert arrived.count("POST /pay HTTP/1.1") == 1


def test_what_an_origin_sends_unasked_is_never_the_next_response(site, scout):
    def answer_twice(sock):
        while read_message(sock):
            sock.sendall(OK + OK.replace(b"ok", b"no"))

    site.serve_tcp(80, answer_twice)
    client = Client(scout, site.name)
    assert [client.ask("GET").body for _ in range(3)] == [b"ok"] * 3


def test_chunked_bodies_and_trailers_stream_both_ways_at_once(site, scout):
    def mirror(sock):
        request = read_head(sock)
        sock.sendall(CHUNKED + chunk(read_chunk(sock)))
        rest = read_body(sock, request)
        sock.sendall(chunk(rest.body) + b"0\r\n" + rest.trailers + b"\r\n")

    site.serve_tcp(80, mirror)
    large = os.urandom(300_000)
    for client in clients(scout, site.name):
        sock = client.send("POST", "/", "Transfer-Encoding: chunked", body=b"3;ext=1\r\none\r\n")
        response = read_head(sock)
        assert read_chunk(sock) == b"one"
        sock.sendall(chunk(large) + b"0\r\nChecksum: 42\r\n\r\n")
        assert read_body(sock, response)[2:] == (large, b"Checksum: 42\r\n")


def test_an_http_1_0_client_gets_no_chunks_and_no_interim_response(site, scout):
    site.serve_tcp(80, lambda sock: read_head(sock) and sock.sendall(
        head("HTTP/1.1 103 Early Hints") + CHUNKED + chunk(b"plain") + b"0\r\n\r\n"))
    reply = ask(scout, head(f"GET http://{site.name}/ HTTP/1.0"))
    assert (reply.status, reply.headers, reply.body) == (200, {"connection": "close"}, b"plain")


def test_the_origin_answers_100_continue(site, scout):
    for client in clients(scout, site.name):
        sock = client.send("PUT", "/", "Expect: 100-continue", "Content-Length: 4")
        assert read_head(sock).status == 100
        sock.sendall(b"body")
        assert read_message(sock).status == 200 and site.requests[-1].body == b"body"
        assert client.ask("GET").status == 200


def test_an_early_refusal_reaches_a_client_that_is_still_uploading(site, scout):
    done = threading.Event()

    def refuse_without_reading(sock):
        read_head(sock)
        sock.sendall(head("HTTP/1.1 413 Too Large", "Content-Length: 0"))
        done.wait(DEADLINE)

    site.serve_tcp(80, refuse_without_reading)
    body = bytes(30_000_000)
    for host, status in ((site.name, 413), ("blocked.test", 403)):
        reply = Client(scout, host).ask("PUT", "/", f"Content-Length: {len(body)}", body=body)
        assert (reply.status, reply.headers["connection"]) == (status, "close")
    done.set()


def test_a_101_and_the_first_websocket_frame_in_one_write(site, scout):
    def upgrade(sock):
        assert read_head(sock).headers["upgrade"] == "websocket"
        sock.sendall(SWITCHING + b"\x81\x02hi")
        echo(sock)

    site.serve_tcp(80, upgrade)
    for client in clients(scout, site.name):
        sock = client.send("GET", "/", *WEBSOCKET)
        assert read_until(sock) == SWITCHING
        assert read_exactly(sock, 4) == b"\x81\x02hi" and echoes(sock)


def test_no_other_upgrade_leads_past_the_rules(site, scout):
    site.serve_tcp(80, lambda sock: read_head(sock) and sock.sendall(SWITCHING))
    assert get(scout, site.name, "/", "Connection: Upgrade", "Upgrade: h2c").status == 502

    site.serve_http(80)
    client = Client(scout, site.name, "capture")
    smuggled = head("GET /smuggled HTTP/1.1", "Host: blocked.test")
    assert client.ask("GET", "/", *WEBSOCKET, body=smuggled).status == 200
    assert read_message(client.sock).status == 403
    assert [request.target for request in site.requests] == ["/"]


def test_an_event_stream_is_neither_buffered_nor_cut(site, scout):
    events = queue.Queue()

    def stream(sock):
        read_head(sock)
        sock.sendall(CHUNKED)
        for event in iter(events.get, None):
            sock.sendall(chunk(event))
        events.put(read_all(sock))

    site.serve_tcp(80, stream)
    sock = Client(scout, site.name).send("GET")
    assert read_head(sock).status == 200
    for pause in (0, EVENT_PAUSE_SECS):
        time.sleep(pause)
        events.put(b"data: x\n\n")
        assert read_chunk(sock) == b"data: x\n\n"

    # The origin learns that its client has left, with nothing more sent.
    events.put(None)
    eventually(events.empty, "the stream to pause")
    sock.close()
    assert events.get(timeout=DEADLINE) == b""


def test_an_origin_that_aborts_looks_aborted(site, scout):
    close = socket.socket.close
    for start, end in ((CHUNKED + chunk(b"part"), close),
                       (head("HTTP/1.1 200 OK", "Content-Length: 9") + b"part", close),
                       (head("HTTP/1.1 200 OK") + b"part", reset)):
        site.serve_tcp(80, lambda sock: (read_head(sock), sock.sendall(start), end(sock)))
        sock = Client(scout, site.name).send("GET")
        assert read_until(sock, b"part").startswith(b"HTTP/1.1 200") and is_reset(sock)


def test_an_upload_that_is_cut_short_looks_so(site, scout):
    received = queue.Queue()
    site.serve_tcp(80, lambda sock: read_head(sock) and received.put(read_all(sock)))
    client = Client(scout, site.name)
    client.send("PUT", "/", "Transfer-Encoding: chunked", body=chunk(b"a")).close()
    assert received.get(timeout=DEADLINE) == chunk(b"a")


def test_a_large_body_that_is_cut_short_looks_so_in_either_direction(site, scout):
    part, length = os.urandom(1_000_000), "Content-Length: 2000000"
    received = queue.Queue()

    def stop_halfway(sock):
        read_head(sock)
        sock.sendall(head("HTTP/1.1 200 OK", length) + part)
        sock.close()

    site.serve_tcp(80, stop_halfway)
    sock = Client(scout, site.name).send("GET")
    assert read_head(sock).status == 200
    assert read_exactly(sock, len(part)) == part and is_reset(sock)

    site.serve_tcp(80, lambda sock: read_head(sock) and received.put(read_all(sock)))
    sock = Client(scout, site.name).send("PUT", "/", length)
    sock.sendall(part)
    sock.close()
    assert received.get(timeout=DEADLINE) == part


def test_every_byte_reaches_a_slow_reader_that_has_shut_its_write_side(site, scout):
    large = os.urandom(12_000_000)
    response = head("HTTP/1.1 200 OK") + large
    site.serve_tcp(80, lambda sock: read_head(sock) and sock.sendall(response))
    for client in clients(scout, site.name):
        client.send("GET").shutdown(socket.SHUT_WR)
        time.sleep(0.1)
        assert read_message(client.sock).body == large


def test_requests_that_could_be_read_two_ways_get_400(site, scout):
    line, host = f"POST http://{site.name}/ HTTP/1.1", f"Host: {site.name}"
    chunked = head(line, host, "Transfer-Encoding: chunked")
    requests = [head(f"GET {target} HTTP/1.1", host) for target in (
        f"ftp://{site.name}/", f"http://user@{site.name}/",
        f"http://{site.name}/#part", f"http://{site.name}:0/", "/")]
    requests += [head(line, *fields) for fields in (
        (), (host, host), ("Host: blocked.test",), (host + ":81",))]
    requests += [head(line, host, *fields) + b"0\r\n\r\n" for fields in (
        ["Content-Length: x"], ["Content-Length: -5"], ["Content-Length: 5, 5"],
        ["Content-Length: 5"] * 2, ["Content-Length: 5", "Transfer-Encoding: chunked"],
        ["Transfer-Encoding: gzip, chunked"], ["Transfer-Encoding: identity"],
        ["Connection: close, Host"], ["Connection: content-length", "Content-Length: 5"],
        ["X: a\0b"], ["X: a\x7fb"], ["X: a\rb"], ["X: a\nY: b"], ["X: a", " folded"])]
    requests += [chunked + b"0\r\n%s\r\n\r\n" % trailer for trailer in (
        b"Content-Length: 1", b"Transfer-Encoding: chunked", b"Host: a.test", b"Authorization: x")]
    requests += [chunked + b"z\r\n\r\n",
                 head(f"CONNECT {site.name} HTTP/1.1", "Host: blocked.test"),
                 head(f"CONNECT {site.name}:0 HTTP/1.1"), head(f"CONNECT u@{site.name} HTTP/1.1")]
    for request in requests:
        reply = ask(scout, request)
        assert (reply.status, reply.headers["connection"]) == (400, "close"), request
        assert "x-outcall-block-reason" not in reply.headers
    assert get(scout, site.name, "/", "X: " + "a" * 66_000).status == 431
    assert site.seen == []
    assert get(scout, site.name, "/", "X: " + "a" * 60_000).status == 200

    # A bad trailer may come long after the head has gone, but the request never completes.
    with scout.connect_proxy() as sock:
        sock.sendall(chunked.replace(host.encode(), b"Expect: 100-continue\r\n" + host.encode()))
        assert read_head(sock).status == 100
        sock.sendall(b"0\r\nHost: blocked.test\r\n\r\n")
        assert read_message(sock).status == 400


def test_a_body_is_held_for_a_rule_that_reads_it(daemon, site, scout):
    daemon.set_rules([{"id": "keys", "condition": 'http.body.contains("key")', "action": "block"},
                      {"id": "site", "hosts": [site.name], "action": "allow"}])

    def post(body, *fields):
        client = Client(scout, site.name)
        sending = in_thread(client.sock.sendall, client.head("POST", "/", *fields) + body)
        reply = read_message(client.sock)
        sending.join()
        return reply.status

    def chunks(*pieces):
        return b"".join(map(chunk, pieces)) + b"0\r\n\r\n", "Transfer-Encoding: chunked"

    cap = 1 << 20
    assert post(*chunks(bytes(200_000) + b"k", b"ey")) == 403
    assert post(*chunks(bytes(cap), b"x")) == 403
    assert post(bytes(cap + 1), f"Content-Length: {cap + 1}") == 403
    assert post(b"x", "Content-Length: 1", "Content-Encoding: gzip") == 403
    assert site.seen == []
    assert post(*chunks(bytes(cap - 1), b"x")) == 200
    assert site.requests[-1].body == bytes(cap - 1) + b"x"

    sock = Client(scout, site.name).send("PUT", "/", "Expect: 100-continue", "Content-Length: 2")
    assert read_head(sock).status == 100
    sock.sendall(b"ok")
    assert read_message(sock).status == 200 and site.requests[-1].body == b"ok"


def test_a_field_that_a_rule_demands_cannot_be_withheld_from_the_origin(daemon, site, scout):
    daemon.allow(site.name, condition='"x-tenant" in http.headers')
    assert get(scout, site.name, "/", "X-Tenant: ours", "Connection: x-tenant").status == 403
    assert get(scout, site.name, "/", "X-Tenant: ours").status == 200
