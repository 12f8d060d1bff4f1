"""Whole streams through interception, in each HTTP on each side, and the limits of HTTP/2."""

import contextlib
import os
import queue
import struct
import threading

import pytest
from h2.errors import ErrorCodes

from intercept_tools import client, intercept_all, origin_context, serve_http2, serve_tls, tls
from lab import DEADLINE, eventually, read_all, read_exactly
from lab.origin import Response
from lab.servers import echo, in_thread
from proxy_tools import (CHUNKED, OK, SWITCHING, WEBSOCKET, chunk, descriptors, head, read_body,
                         memory_bound, read_chunk, read_head, read_message, resident_kib)

VERSIONS = ["http/1.1", "h2"]


@pytest.fixture
def site(daemon, internet):
    intercept_all(daemon, "api.site.test")
    return internet.host("api.site.test")


@pytest.fixture
def scout(daemon, docker):
    return docker.managed("scout-1")


def serve_http1(origin, handler):
    serve_tls(origin, origin_context(origin.name), handler)


def mirror(peer, number):
    request = peer.finish(number)
    peer.send_block(number, {":status": "200", "x-request": repr(request.fields)})
    peer.send(number, request.body, end=not request.trailers)
    if request.trailers:
        peer.send_block(number, request.trailers, end=True)


def frame(kind, flags, number, payload=b""):
    return struct.pack("!I", len(payload))[1:] + struct.pack("!BBI", kind, flags, number) + payload


def frames(sock):
    """(type, stream, payload) of each frame, until the connection ends."""
    with contextlib.suppress(EOFError, OSError):
        while True:
            size, kind, _, number = struct.unpack("!IBBI", b"\0" + read_exactly(sock, 9))
            yield kind, number, read_exactly(sock, size)


def goaway_code(sock):
    return next(int.from_bytes(payload[4:8], "big") for kind, _, payload in frames(sock)
                if kind == 7)


@pytest.mark.parametrize("origin_alpn", VERSIONS)
@pytest.mark.parametrize("alpn", VERSIONS)
def test_large_bodies_cross_between_any_two_versions(daemon, site, scout, alpn, origin_alpn):
    site.routes["*"] = lambda request: request.body
    if origin_alpn == "h2":
        serve_http2(site, mirror)
    peer = client(daemon, scout, site.name, alpn)
    for size in (0, 1, 65535, 65536, 3_000_000):
        body = os.urandom(size)
        reply = peer.ask("PUT", "/a", body=body)
        assert reply.status == 200 and reply.body == body
    # An upload gets a new HTTP/1 connection after a pause of a second, as on a busy machine.
    assert len(site.seen) <= (1 if origin_alpn == "h2" else 2)


def test_an_http2_request_is_an_ordinary_one_to_an_http1_origin(daemon, site, scout):
    site.routes["/none"] = Response(status=204)
    peer = client(daemon, scout, site.name)
    peer.ask("POST", "/empty")
    peer.ask("POST", "/sized", ("content-length", "2"), ("te", "trailers"), body=b"hi")
    peer.ask("POST", "/unsized", body=b"hi")
    assert [dict(request.headers) for request in site.requests] == [
        {"Host": site.name, "Content-Length": "0"}, {"Host": site.name, "content-length": "2"},
        {"Host": site.name, "Transfer-Encoding": "chunked"}]
    reply = peer.ask("HEAD")
    assert reply.headers["content-length"] == str(len(site.greeting)) and reply.body == b""
    assert peer.ask("GET", "/none").status == 204


def test_trailers_cross_both_ways_between_versions(daemon, internet, site, scout):
    old = internet.host("old.test")
    intercept_all(daemon, site.name, old.name)
    serve_http2(site, mirror)
    with tls(daemon, scout, site.name) as sock:
        sock.sendall(head("POST /a?b HTTP/1.1", f"Host: {site.name}", "Transfer-Encoding: chunked",
                          "TE: trailers", "Connection: TE, X-Hop", "X-Hop: 1", "X-Kept: 2")
                     + chunk(b"body") + b"0\r\nX-Sum: 7\r\n\r\n")
        reply = read_message(sock)
    assert (reply.body, reply.trailers) == (b"body", b"x-sum: 7\r\n")
    assert reply.headers["x-request"] == repr([
        (":method", "POST"), (":scheme", "https"), (":authority", site.name), (":path", "/a?b"),
        ("x-kept", "2"), ("te", "trailers")])

    def reflect(sock):
        request = read_message(sock)
        sock.sendall(CHUNKED + chunk(request.body) + b"0\r\n" + request.trailers + b"\r\n")

    serve_http1(old, reflect)
    peer = client(daemon, scout, old.name)
    number = peer.start("POST", "/", ("content-length", "4"), ("trailer", "x-sum"), end=False)
    peer.send(number, b"body")
    peer.send_block(number, {"x-sum": "7"}, end=True)
    assert (peer.finish(number).body, peer.finish(number).trailers) == (b"body", {"x-sum": "7"})


def test_a_head_that_is_a_whole_response_stays_one(daemon, site, scout):
    serve_http2(site, lambda peer, number: peer.send_block(
        number, {":status": "200", "grpc-status": "5"}, end=True))
    reply = client(daemon, scout, site.name).ask("POST", body=b"x")
    assert reply.head_ended_it and reply.headers == {":status": "200", "grpc-status": "5"}
    old = client(daemon, scout, site.name, "http/1.1")
    assert [old.ask("GET").headers["content-length"] for _ in range(2)] == ["0", "0"]


def test_100_continue_comes_from_the_origin(daemon, site, scout):
    def serve(sock):
        request = read_head(sock)
        sock.sendall(head("HTTP/1.1 100 Continue"))
        assert read_body(sock, request).body == b"body"
        sock.sendall(OK)

    serve_http1(site, serve)
    peer = client(daemon, scout, site.name)
    number = peer.start("PUT", "/", ("expect", "100-continue"), end=False)
    peer.until(lambda: peer.streams[number].interim == ["100"])
    peer.send(number, b"body", end=True)
    assert peer.finish(number).body == b"ok"


@pytest.mark.parametrize("origin_alpn", VERSIONS)
def test_each_event_arrives_before_the_next_is_made_and_an_abort_shows(
        daemon, site, scout, origin_alpn):
    events = queue.Queue()

    def over_http1(sock):
        read_head(sock)
        sock.sendall(CHUNKED)
        while event := events.get(timeout=DEADLINE):
            sock.sendall(chunk(event))

    def over_http2(peer, number):
        peer.send_block(number, {":status": "200"})
        while event := events.get(timeout=DEADLINE):
            peer.send(number, event)
        peer.h2.reset_stream(number, ErrorCodes.INTERNAL_ERROR)
        peer.flush()

    serve_http2(site, over_http2) if origin_alpn == "h2" else serve_http1(site, over_http1)
    with tls(daemon, scout, site.name) as sock:
        sock.sendall(head("GET / HTTP/1.1", f"Host: {site.name}"))
        assert read_head(sock).status == 200
        for event in (b"data: 1\n\n", b"data: 2\n\n"):
            events.put(event)
            assert read_chunk(sock) == event
        events.put(None)
        with pytest.raises(OSError):
            read_chunk(sock)

    peer = client(daemon, scout, site.name)
    stream = peer.streams[number := peer.start("GET")]
    peer.until(lambda: stream.fields)
    for event in (b"data: 1\n\n", b"data: 2\n\n"):
        events.put(event)
        peer.until(lambda: stream.body.endswith(event))
    events.put(None)
    assert peer.finish(number).reset == ErrorCodes.INTERNAL_ERROR and not stream.ended


def test_a_response_that_runs_to_the_close_ends_cleanly(daemon, site, scout):
    body = os.urandom(2_000_000)
    serve_http1(site, lambda sock: (read_head(sock), sock.sendall(head("HTTP/1.0 200 OK") + body)))
    for alpn in VERSIONS:
        assert client(daemon, scout, site.name, alpn).ask("GET").body == body


def test_a_websocket_works_from_either_version(daemon, site, scout):
    def serve(sock):
        requests.append(read_head(sock))
        sock.sendall(SWITCHING + b"first")
        echo(sock)

    requests, large = [], os.urandom(50_000)
    context = origin_context(site.name)
    context.set_alpn_protocols(["h2", "http/1.1"])
    serve_tls(site, context, serve)
    with tls(daemon, scout, site.name) as sock:
        sock.sendall(head("GET /chat HTTP/1.1", f"Host: {site.name}", *WEBSOCKET) + b"early")
        assert read_head(sock).status == 101
        sock.sendall(large)
        assert read_exactly(sock, len(large) + 10) == b"firstearly" + large
        sock.unwrap()

    peer = client(daemon, scout, site.name)
    peer.until(lambda: peer.h2.remote_settings.enable_connect_protocol)
    number = peer.start("CONNECT", "/chat", (":protocol", "websocket"), end=False)
    peer.send(number, large, end=True)
    reply = peer.finish(number)
    assert (reply.status, reply.body) == (200, b"first" + large)
    assert [request.line for request in requests] == ["GET /chat HTTP/1.1"] * 2
    assert len(requests[1].headers["sec-websocket-key"]) == 24


def test_streams_share_a_connection_within_a_container_only(daemon, docker, site, scout):
    serve_http2(site, mirror)
    for count, container in enumerate((scout, docker.managed("scout-2")), 1):
        peer = client(daemon, container, site.name)
        numbers = [peer.start("GET", f"/{n}", flush=n == 49) for n in range(50)]
        for n, number in enumerate(numbers):
            assert f"'/{n}'" in peer.finish(number).headers["x-request"]
        assert len(site.seen) == count


def test_a_request_that_the_origin_turned_down_is_sent_again(daemon, site, scout):
    def serve(peer, number):
        if len(site.seen) > 1:
            return mirror(peer, number)
        peer.h2.close_connection(last_stream_id=0)
        peer.flush()
        read_all(peer.sock)

    serve_http2(site, serve)
    assert client(daemon, scout, site.name, "http/1.1").ask("POST", body=b"once").body == b"once"


@pytest.mark.parametrize("alpn", VERSIONS)
def test_a_cancelled_request_is_cancelled_at_the_origin(daemon, site, scout, alpn):
    arrived, resets = threading.Event(), queue.Queue()

    def serve(peer, number):
        arrived.set()
        peer.until(lambda: peer.streams[number].reset is not None)
        resets.put(peer.streams[number].reset)

    serve_http2(site, serve)
    peer = client(daemon, scout, site.name, alpn)
    if alpn == "h2":
        number = peer.start("GET")
        assert arrived.wait(DEADLINE)
        peer.h2.reset_stream(number, ErrorCodes.CANCEL)
        peer.flush()
    else:
        peer.sock.sendall(head("GET / HTTP/1.1", f"Host: {site.name}"))
        assert arrived.wait(DEADLINE)
        peer.sock.close()
    assert resets.get(timeout=DEADLINE) == ErrorCodes.CANCEL


def test_a_stream_that_nobody_reads_holds_up_its_origin_and_no_other_stream(daemon, site, scout):
    def serve(sock):
        if "/endless" not in read_head(sock).line:
            return sock.sendall(OK)
        sock.sendall(head("HTTP/1.1 200 OK"))
        sock.settimeout(1)
        with contextlib.suppress(TimeoutError):
            for _ in range(1000):
                sock.sendall(bytes(1 << 20))
            return
        stalled.set()

    stalled = threading.Event()
    serve_http1(site, serve)
    peer = client(daemon, scout, site.name)
    assert peer.ask("GET").body == b"ok"
    before = resident_kib(daemon)
    peer.unread.add(peer.start("GET", "/endless"))
    assert stalled.wait(DEADLINE)
    assert peer.ask("GET").body == b"ok"
    assert resident_kib(daemon) - before < memory_bound(daemon, 4096)


@pytest.fixture
def neighbour(daemon, docker, site):
    """Another container, whose requests must all succeed while the test runs."""
    def keep_asking():
        while not (statuses and done.wait(0.02)):
            statuses.append(client(daemon, container, site.name).ask("GET", "/neighbour").status)
        statuses.append("done")

    container, statuses, done = docker.managed("builder-1"), [], threading.Event()
    thread = in_thread(keep_asking)
    yield
    done.set()
    thread.join()
    assert set(statuses) == {200, "done"}


def own_requests(site):
    return [request for request in site.requests if request.target != "/neighbour"]


def test_a_flood_of_streams_meets_the_limit_of_100(daemon, site, scout, neighbour):
    release = threading.Event()
    site.routes["/slow"] = lambda _: b"late" if release.wait(DEADLINE) else b""
    peer = client(daemon, scout, site.name)
    # All are sent before the proxy's settings are read.
    numbers = [peer.start("GET", "/slow", flush=n == 299) for n in range(300)]
    assert {peer.finish(number).reset for number in numbers[100:]} == {ErrorCodes.REFUSED_STREAM}
    assert peer.h2.remote_settings.max_concurrent_streams == 100
    release.set()
    assert {peer.finish(number).body for number in numbers[:100]} == {b"late"}
    assert len(own_requests(site)) == 100


def test_rapid_resets_end_the_connection_and_reach_no_origin(daemon, site, scout, neighbour):
    at_rest = descriptors(daemon)
    peer = client(daemon, scout, site.name)
    for _ in range(20):
        for _ in range(100):
            peer.h2.reset_stream(peer.start("GET", flush=False), ErrorCodes.CANCEL)
        peer.flush()
    assert goaway_code(peer.sock) == ErrorCodes.ENHANCE_YOUR_CALM
    assert own_requests(site) == []
    eventually(lambda: descriptors(daemon)[1] <= at_rest[1] + 8, "the descriptors to be closed")


def test_an_oversized_header_list_is_refused(daemon, site, scout, neighbour):
    peer = client(daemon, scout, site.name)
    # Each repeat of a field costs one byte on the wire.
    field = ("x-pad", "a" * 1000)
    assert peer.ask("GET", "/", *[field] * 60).status == 200
    assert peer.ask("GET", "/", *[field] * 70).status == 431
    assert peer.ask("GET").status == 200
    peer.start("GET", "/", *[field] * 5000)
    assert goaway_code(peer.sock) == ErrorCodes.ENHANCE_YOUR_CALM
    assert len(own_requests(site)) == 2


@pytest.mark.parametrize("flood", [
    frame(6, 0, 0, bytes(8)), frame(4, 0, 0), frame(9, 0, 1, b"\0\1a\1b" * 100),
], ids=["PING", "SETTINGS", "CONTINUATION"])
def test_a_flood_of_frames_ends_the_connection(daemon, site, scout, neighbour, flood):
    peer = client(daemon, scout, site.name)
    if flood[3] == 9:
        peer.sock.sendall(frame(1, 0, 1, b"\x82\x87\x84"))
    with pytest.raises(OSError) as ended:
        for _ in range(1 << 17):
            peer.sock.sendall(flood * (1 + 16000 // len(flood)))
    assert not isinstance(ended.value, TimeoutError)


@pytest.mark.parametrize("fields", [
    [("x", "a\r\nb: c")], [("transfer-encoding", "chunked")], [("content-length", "9")],
    [("a b", "c")], [("host", "other.test")],
], ids=["a line break", "a transfer coding", "a wrong length", "a space in a name", "two hosts"])
def test_what_http1_would_read_otherwise_never_reaches_an_origin(daemon, site, scout, fields):
    peer = client(daemon, scout, site.name)
    request = [(":method", "POST"), (":scheme", "https"), (":path", "/"),
               (":authority", site.name), *fields]
    peer.sock.sendall(frame(1, 4, 1, peer.h2.encoder.encode(request)) + frame(0, 1, 1, b"body"))
    kind, payload = next((kind, payload) for kind, number, payload in frames(peer.sock)
                         if number == 1)
    assert kind == 3 or peer.h2.decoder.decode(payload)[0] == (":status", "421")
    # A length proves wrong only after the head has been allowed, so the origin may be dialled.
    assert client(daemon, scout, site.name).ask("GET", "/next").status == 200
    assert [request.target for request in site.requests] == ["/next"]


def test_connections_leave_no_descriptors_behind(daemon, site, scout):
    serve_http2(site, mirror)
    at_rest = descriptors(daemon)
    for n in range(60):
        peer = client(daemon, scout, site.name, VERSIONS[n % 2])
        assert peer.ask("POST", body=b"x").body == b"x"
        peer.sock.close()
    daemon.reload()
    eventually(lambda: all(now <= then for now, then in zip(descriptors(daemon), at_rest)),
               "the descriptors to be closed")
