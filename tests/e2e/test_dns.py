"""The DNS filter: what each kind of query gets, and what a client can then do."""

import contextlib
import itertools
import os
import signal
import socket
import threading
import time
from pathlib import Path

import dns.edns
import dns.flags
import dns.message
import dns.name
import dns.opcode
import dns.rcode
import dns.rdatatype
import dns.rrset
import pytest
from dns.rcode import FORMERR, NOERROR, NOTIMP, NXDOMAIN, REFUSED, SERVFAIL

from lab import DEADLINE, eventually, layout, read_all, read_exactly

ALLOW_ALL = [{"id": "all", "condition": "true", "action": "allow"}]
DENIAL_SOA = ("outcall.invalid. 60 IN SOA ns.outcall.invalid. hostmaster.outcall.invalid. "
              "1 3600 600 86400 60")
HEADER = b"\x12\x34\x01\x00\x00\x01\x00\x00\x00\x00\x00\x00"


@pytest.fixture
def scout(daemon, docker):
    return docker.managed("scout-1")


def counters(daemon):
    status = daemon.get("/api/v1/dns")
    return status["queries_total"], status["queries_allowed"], status["queries_blocked"]


@contextlib.contextmanager
def counted(daemon, total, allowed=0, blocked=0):
    before = counters(daemon)
    yield
    assert tuple(a - b for a, b in zip(counters(daemon), before)) == (total, allowed, blocked)


def cached(daemon):
    entries = daemon.get("/api/v1/dns/cache?entries=true")["entries"]
    return {(entry["hostname"], entry["record_type"]): entry for entry in entries}


def audited(daemon, container):
    """For each name that it looked up: how often it was allowed and blocked, and why."""
    summary = daemon.get(f"/api/v1/audit/summary?container={container.id}")
    return {row["host"]: (row["allowed"], row["blocked"], row["reason"])
            for row in summary["hosts"] if row["port"] is None}


def dial(container, kind=socket.SOCK_DGRAM):
    return container.connect(layout.GATEWAY, 53, kind)


def wire(name, kind="A", **options):
    return dns.message.make_query(name, kind, **options).to_wire()


def framed(message):
    return len(message).to_bytes(2, "big") + message


def receive(sock):
    if sock.type == socket.SOCK_DGRAM:
        return dns.message.from_wire(sock.recv(65535))
    return dns.message.from_wire(read_exactly(sock, int.from_bytes(read_exactly(sock, 2), "big")))


def exchange(container, message):
    with dial(container) as sock:
        sock.send(message)
        return receive(sock)


def addresses(reply):
    return [record.address for records in reply.answer for record in records
            if records.rdtype == dns.rdatatype.A]


def explanation(reply):
    [option] = reply.options
    assert option.code == dns.edns.EDECode.BLOCKED
    return option.text


def rcode_only(rcode):
    def handler(query):
        reply = dns.message.make_response(query.message)
        reply.set_rcode(rcode)
        return reply
    return handler


@contextlib.contextmanager
def held(server, name):
    """Keeps `server` from answering for `name` until the block ends."""
    release = threading.Event()
    server.handle(name, lambda query: release.wait(DEADLINE) and server.answer(query) or None)
    try:
        yield
    finally:
        release.set()


# What each kind of query gets.

def test_an_unparsable_message_gets_nothing(daemon, scout, internet):
    daemon.allow("allowed.test")
    good = wire("allowed.test")
    response = good[:2] + b"\x81" + good[3:]
    with counted(daemon, total=2, allowed=2), dial(scout) as udp:
        for junk in (b"", b"junk", good[:-1], response, HEADER + b"\xc0\x0c\0\1\0\1"):
            udp.send(junk)
            with dial(scout, socket.SOCK_STREAM) as tcp:
                tcp.sendall(framed(junk))
                assert read_all(tcp) == b""
        for _ in range(2):
            udp.send(good)
            assert addresses(receive(udp)) == [internet["allowed.test"].address]


def test_a_long_name_or_a_wrong_question_count_is_formerr(daemon, scout):
    question = b"\1a\4test\0\0\1\0\1"
    too_long = HEADER + (b"\x3f" + b"a" * 63) * 3 + b"\x3e" + b"a" * 62 + b"\0\0\1\0\1"
    none, two = (HEADER[:5] + bytes([n]) + HEADER[6:] + question * n for n in (0, 2))
    with counted(daemon, total=3):
        for message in (too_long, none, two):
            reply = exchange(scout, message)
            assert (reply.id, reply.rcode()) == (0x1234, FORMERR)
    assert scout.query(".".join(["a" * 63] * 3 + ["a" * 61])).rcode() == NXDOMAIN


def test_a_stranger_is_refused_before_any_rule(daemon, scout, docker, internet):
    daemon.set_rules(ALLOW_ALL)
    stranger = docker.unmanaged()
    with counted(daemon, total=2, blocked=2):
        for tcp in (False, True):
            reply = stranger.query("allowed.test", tcp=tcp)
            assert reply.rcode() == REFUSED and not reply.flags & dns.flags.RA
    assert internet.dns.queries == []
    assert scout.resolve("allowed.test")


def test_what_is_not_a_lookup_is_not_implemented(daemon, scout, internet):
    daemon.set_rules(ALLOW_ALL)
    notify = dns.message.make_query("allowed.test", "SOA")
    notify.set_opcode(dns.opcode.NOTIFY)
    messages = [notify.to_wire(), wire("version.bind", "TXT", rdclass="CH"),
                wire("allowed.test", "AXFR"), wire("allowed.test", "IXFR")]
    edns_version_1 = wire("allowed.test", use_edns=0)[:-5] + b"\1\0\0\0\0"
    with counted(daemon, total=5):
        assert [exchange(scout, message).rcode() for message in messages] == [NOTIMP] * 4
        assert exchange(scout, edns_version_1).rcode() == dns.rcode.BADVERS
    assert internet.dns.queries == []


def test_multicast_names_do_not_exist(daemon, scout, internet):
    daemon.set_rules(ALLOW_ALL)
    internet.host("printer.local", "local.test")
    with counted(daemon, total=1):
        reply = scout.query("printer.LOCAL")
    assert reply.rcode() == NXDOMAIN and reply.authority[0].to_text() == DENIAL_SOA
    assert internet.dns.queries == []
    assert scout.resolve("local.test")


def test_the_host_has_a_name_only_with_host_ports(daemon, scout, internet):
    daemon.set_rules(ALLOW_ALL)
    local = daemon.create("local", host_ports=[5432])
    with counted(daemon, total=3, allowed=2, blocked=1):
        assert local.resolve("host.outcall.internal") == ["192.0.0.8"]
        other_type = local.query("host.outcall.internal", "TXT")
        assert (other_type.rcode(), other_type.answer) == (NOERROR, [])
        assert scout.query("host.outcall.internal").rcode() == NXDOMAIN
    assert internet.dns.queries == []


def test_a_block_explains_itself(daemon, scout, internet):
    daemon.set_rules([{"id": "no-tracker", "hosts": ["blocked.test"], "action": "block"}])
    with counted(daemon, total=3, blocked=3):
        plain = scout.query("example.org")
        by_default, by_rule = (scout.query(name, use_edns=0)
                               for name in ("example.org", "blocked.test"))
    for reply in (plain, by_default, by_rule):
        assert reply.rcode() == NXDOMAIN
        assert dns.flags.to_text(reply.flags) == "QR AA RD RA"
        assert [records.to_text() for records in reply.authority] == [DENIAL_SOA]
    assert plain.edns == -1
    assert explanation(by_default) == 'blocked by default policy for agent "scout"'
    assert explanation(by_rule) == 'blocked by rule no-tracker for agent "scout"'
    assert internet.dns.queries == []
    assert audited(daemon, scout) == {"example.org": (0, 2, "default policy"),
                                      "blocked.test": (0, 1, "blocked by rule")}


def test_a_client_sees_no_ipv6_address_hint_or_ech_key(daemon, scout, internet):
    daemon.set_rules(ALLOW_ALL)
    with counted(daemon, total=3, allowed=3):
        for kind in ("AAAA", "HTTPS", "SVCB"):
            reply = scout.query("v6.test", kind)
            assert (reply.rcode(), reply.answer) == (NOERROR, [])
    assert internet.dns.queries == []

    def everything(query):
        reply = dns.message.make_response(query.message)
        for section in (reply.answer, reply.additional):
            section += [dns.rrset.from_text("v6.test.", 60, "IN", *record) for record in (
                ("AAAA", "2001:db8:1::2"), ("HTTPS", '1 . ech="AAAA"'), ("TXT", "kept"))]
        return reply

    internet.dns.handle("v6.test", everything)
    reply = scout.query("v6.test", "ANY")
    assert [r.rdtype for r in reply.answer + reply.additional] == [dns.rdatatype.TXT] * 2


def test_failing_upstreams_give_servfail_and_are_not_remembered(daemon, scout, internet):
    daemon.allow("allowed.test")
    internet.dns.handle("allowed.test", rcode_only(SERVFAIL))
    with counted(daemon, total=1):
        assert scout.query("allowed.test").rcode() == SERVFAIL
    internet.dns.handle("allowed.test", internet.dns.answer)
    assert scout.resolve("allowed.test")


def test_a_grant_that_cannot_be_made_gives_servfail(daemon, scout, internet):
    # 100 addresses on 50 ports are more grants than a container may hold.
    internet.dns.set("big.test", "A", *(f"203.0.113.{n}" for n in range(150, 250)))
    daemon.allow("big.test", "allowed.test", ports=list(range(2000, 2050)))
    with counted(daemon, total=1):
        assert scout.query("big.test", tcp=True).rcode() == SERVFAIL
    assert scout.resolve("allowed.test")


def test_restricted_addresses_are_left_out_for_each_caller(daemon, scout, docker, internet):
    private, public = internet["private.test"].address, internet["allowed.test"].address
    internet.dns.set("mixed.test", "A", private, public, scout.ip)
    hosts = ["private.test", "mixed.test"]
    daemon.set_rules([{"id": "inside", "agents": ["admin"], "hosts": hosts, "action": "allow",
                       "egress": {"allow_private_ips": True}},
                      {"id": "outside", "hosts": hosts, "action": "allow"}])
    admin = docker.managed("admin")

    assert admin.resolve("private.test") == [private]
    assert admin.resolve("mixed.test") == [private, public]
    with counted(daemon, total=2, allowed=1, blocked=1):
        assert scout.query("private.test").rcode() == SERVFAIL
        assert scout.resolve("mixed.test") == [public]
    assert len(internet.dns.queries) == 2
    assert audited(daemon, scout)["private.test"] == (0, 1, "restricted address")


def test_other_types_are_judged_and_forwarded(daemon, scout, internet):
    internet.dns.set("allowed.test", "TXT", "hello")
    internet.dns.set("3.113.0.203.in-addr.arpa", "PTR", "allowed.test.")
    daemon.set_rules([{"id": "types", "condition": 'dns.record_type in ["TXT", "PTR"]',
                       "action": "allow"}])
    assert scout.query("allowed.test", "TXT").answer[0][0].strings == (b"hello",)
    assert str(scout.query("3.113.0.203.in-addr.arpa", "PTR").answer[0][0]) == "allowed.test."
    assert scout.query("allowed.test", "MX").rcode() == NXDOMAIN
    assert not internet.dns.asked("allowed.test", "MX")


def test_a_grant_by_name_lets_its_container_resolve(daemon, scout):
    assert scout.resolve("allowed.test") == []
    handle = daemon.grant(scout, "allowed.test", 443)
    assert scout.resolve("allowed.test")
    daemon.post("/api/v1/rules/revoke", {"nft_handle": handle})
    assert scout.query("allowed.test").rcode() == NXDOMAIN


# What leaves the host.

@pytest.mark.parametrize("server", [layout.GATEWAY, layout.RESOLVER, layout.SILENT])
def test_no_upstream_sees_a_blocked_name(daemon, scout, internet, server):
    daemon.allow("allowed.test")
    for tcp in (False, True):
        assert scout.query("blocked.test", server=server, tcp=tcp).rcode() == NXDOMAIN
        assert scout.resolve("allowed.test", server=server, tcp=tcp)
    assert [query.name for query in internet.dns.queries] == ["allowed.test"]


def test_a_dot_inside_a_label_does_not_reach_below_a_suffix(daemon, scout, internet):
    daemon.set_rules([{"id": "short", "hosts": ["*.site.test", "site.test"], "action": "allow"},
                      {"id": "long", "condition": 'dns.query.endsWith(".site.test")',
                       "action": "allow"}])
    internet.host("x.site.test")
    for labels in ([b"x.site", b"test"], [b"site.test"], [b"site", b"test\0", b"evil"]):
        assert scout.query(dns.name.Name([*labels, b""])).rcode() == NXDOMAIN
    assert internet.dns.queries == []
    assert "x\\046site.test" in audited(daemon, scout)
    assert scout.resolve("x.site.test")


def test_an_upstream_learns_only_the_name_and_type(daemon, scout, internet):
    daemon.allow("*.site.test")
    secret = dns.edns.GenericOption(65001, b"secret")
    for number in range(8):
        scout.query(f"N{number}.SiTe.test", id=77, use_edns=0, payload=777, options=[secret],
                    flags=dns.flags.CD | dns.flags.AD)
    assert len(internet.dns.queries) == 8
    for query in internet.dns.queries:
        expected = wire(query.name, id=query.message.id, want_dnssec=True, payload=1232)
        assert query.message.to_wire() == expected
    assert len({query.message.id for query in internet.dns.queries}) > 4
    assert len({query.peer[1] for query in internet.dns.queries}) > 4


def test_only_the_addresses_of_the_chain_are_granted(daemon, scout, internet):
    wanted, other = internet["allowed.test"], internet["blocked.test"]

    def padded(query):
        reply = internet.dns.answer(query)
        for section in (reply.answer, reply.additional):
            section.append(dns.rrset.from_text("blocked.test.", 60, "IN", "A", other.address))
        return reply

    internet.dns.handle("allowed.test", padded)
    daemon.allow("allowed.test", ports=[7])
    assert scout.resolve("allowed.test") == [wanted.address]
    assert scout.reaches(wanted.address, 7)
    assert not scout.reaches(other.address, 7) and other.seen == []


def test_a_query_in_flight_is_judged_by_the_new_rules(daemon, scout, internet):
    daemon.allow("allowed.test", ports=[7])
    with dial(scout) as sock:
        with held(internet.dns, "allowed.test"):
            sock.send(wire("allowed.test"))
            eventually(lambda: internet.dns.queries, "the query")
            daemon.set_rules([])
        assert receive(sock).rcode() == NXDOMAIN
    assert daemon.grants() == []


# What ordinary programs rely on.

@pytest.mark.parametrize("proxy", [False, True])
def test_a_new_address_on_every_lookup(daemon, scout, internet, proxy):
    origin = internet.host("cdn.test", addresses=[internet.address() for _ in range(6)])
    rotation = itertools.cycle(origin.addresses)

    def rotate(query):
        internet.dns.set("cdn.test", "A", next(rotation), ttl=0)
        return internet.dns.answer(query)

    internet.dns.handle("cdn.test", rotate)
    daemon.allow("cdn.test")
    for _ in range(4):
        assert scout.curl("https://cdn.test/", proxy=proxy).stdout == origin.greeting
    assert len(internet.dns.asked("cdn.test", "A")) >= 4


def test_a_cname_chain_needs_only_its_first_name_allowed(daemon, scout, internet):
    origin = internet.host("www.site.test", "edge.cdn.test")
    internet.dns.clear()
    chain = ["www.site.test", "one.cdn.test", "two.cdn.test", "edge.cdn.test"]
    for alias, target in zip(chain, chain[1:]):
        internet.dns.set(alias, "CNAME", target + ".")
    internet.dns.set("edge.cdn.test", "A", origin.address)
    daemon.allow("www.site.test", ports=[443, 7])

    for proxy in (False, True):
        assert scout.curl("https://www.site.test/", proxy=proxy).stdout == origin.greeting
    assert scout.reaches(origin.address, 7)
    assert scout.query("edge.cdn.test").rcode() == NXDOMAIN


@pytest.mark.parametrize("ttl", [0, 1])
def test_a_direct_connection_outlives_a_short_ttl(daemon, scout, internet, ttl):
    origin = internet.host("git.test", ttl=ttl)
    daemon.allow("git.test", ports=[7])
    reply = scout.query("git.test")
    assert reply.answer[0].ttl <= ttl
    with scout.connect(addresses(reply)[0], 7) as session:
        # Long enough for the record to expire and for a sweep of the grants to follow.
        for _ in range(11):
            time.sleep(0.2)
            session.sendall(b"ping")
            assert read_exactly(session, 4) == b"ping"
    assert cached(daemon) == {}
    assert [grant["destination"] for grant in daemon.grants()] == [origin.address]


@pytest.mark.parametrize("ttl", [0, 1])
def test_a_captured_download_outlives_a_short_ttl(daemon, scout, internet, ttl):
    def drip(connection):
        connection.recv(4096)
        connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: 11\r\n\r\n")
        for _ in range(11):
            time.sleep(0.2)
            connection.sendall(b"x")

    internet.host("files.test", ttl=ttl).serve_tcp(80, drip)
    daemon.allow("files.test")
    assert scout.curl("http://files.test/").stdout == "x" * 11


def test_a_and_aaaa_at_once_and_a_search_list(daemon, docker, internet):
    origin = internet.host("api.site.test", "db.corp.test")
    daemon.allow("api.site.test", "db.corp.test")
    scout = docker.managed("scout-1", "--dns-search=svc.test", "--dns-search=corp.test",
                           "--dns-option=ndots:5")

    # As musl asks. It gives up on a name if either reply is NXDOMAIN.
    with dial(scout) as sock:
        sock.send(wire("api.site.test", "A"))
        sock.send(wire("api.site.test", "AAAA"))
        replies = [receive(sock), receive(sock)]
    assert [reply.rcode() for reply in replies] == [NOERROR, NOERROR]
    assert sorted(map(addresses, replies)) == [[], [origin.address]]

    assert scout.curl("https://api.site.test/").stdout == origin.greeting
    assert scout.sh("echo hello | nc -w 20 db 80", check=False).returncode == 0
    assert {query.name for query in internet.dns.queries} == {"api.site.test", "db.corp.test"}
    assert "api.site.test.svc.test" in audited(daemon, scout)


def test_a_hundred_addresses_all_arrive(daemon, docker, internet):
    pool = [f"203.0.113.{n}" for n in range(150, 250)]
    internet.dns.set("pool.test", "A", *pool)
    origin = internet.host("last.test", addresses=pool[-1:])
    daemon.allow("pool.test", ports=[7])
    scout = docker.managed("scout-1", image=layout.PYTHON_IMAGE)

    for size, options in ((512, {}), (1232, {"use_edns": 0, "payload": 1232})):
        with dial(scout) as sock:
            sock.send(wire("pool.test", **options))
            data = sock.recv(65535)
        assert len(data) <= size and dns.message.from_wire(data).flags & dns.flags.TC
    assert scout.resolve("pool.test", use_edns=0, payload=4096) == pool
    assert scout.resolve("pool.test", tcp=True) == pool
    found = scout.python("import socket; print(*socket.gethostbyname_ex('pool.test')[2])")
    assert sorted(found.stdout.split()) == pool
    assert [query.transport for query in internet.dns.queries] == ["udp", "tcp"]
    assert scout.reaches(origin.address, 7)


def test_case_is_ignored_and_kept(daemon, scout, internet):
    origin = internet.host("api.site.test", "ads.site.test")
    daemon.set_rules([{"id": "no-ads", "hosts": ["ads.site.test"], "action": "block"},
                      {"id": "site", "hosts": ["*.site.test"], "action": "allow"}])
    for name in ("API.Site.Test.", "api.SITE.test."):
        reply = scout.query(name)
        assert str(reply.question[0].name) == name and addresses(reply) == [origin.address]
    assert scout.query("ADS.Site.Test.").rcode() == NXDOMAIN
    assert [query.name for query in internet.dns.queries] == ["api.site.test"]


# Upstreams.

def test_resolvers_change_under_a_running_daemon(daemon, scout, internet):
    before, after = internet.host("site.test"), internet.host("site.test")
    internet.dns.set("site.test", "A", before.address)
    other = internet.name_server()
    other.set("site.test", "A", after.address)
    daemon.allow("site.test")
    assert scout.resolve("site.test") == [before.address]
    assert scout.curl("http://site.test/", proxy=True).returncode == 0

    def use(text, upstreams):
        Path("/etc/resolv.conf").write_text(text)
        eventually(lambda: daemon.get("/api/v1/dns")["upstreams"] == upstreams, "the new list")

    original = Path("/etc/resolv.conf").read_text()
    try:
        use(f"nameserver {other.address}\n", [f"{other.address}:53"])
        eventually(lambda: scout.resolve("site.test") == [after.address], "the new answer")
        daemon.settle()
        assert scout.curl("https://site.test/", proxy=True).returncode == 0
        assert (len(before.requests), len(after.requests)) == (1, 1)
        use("", [])
        eventually(lambda: scout.query("site.test").rcode() == SERVFAIL, "no resolver")
    finally:
        use(original, [f"{layout.RESOLVER}:53"])


def test_upstreams_are_tried_in_order(stopped_daemon, docker, internet):
    silent, failing, spare = (internet.name_server(5353) for _ in range(3))
    silent.handle("*", lambda query: None)
    failing.handle("*", rcode_only(SERVFAIL))
    closed_port = f"{internet.address()}:5353"
    upstreams = [f"{silent.address}:5353", closed_port, f"{failing.address}:5353",
                 f"{layout.RESOLVER}:53", f"{spare.address}:5353"]
    daemon = stopped_daemon.start("--dns-upstream", ",".join(upstreams))
    daemon.allow("allowed.test")
    scout = docker.managed("scout-1")

    assert daemon.get("/api/v1/dns")["upstreams"] == upstreams
    assert scout.resolve("allowed.test")
    assert [len(s.queries) for s in (silent, failing, internet.dns, spare)] == [1, 1, 1, 0]


def test_a_reply_counts_only_if_it_matches(daemon, scout, internet):
    def noisy(query):
        wrong = [dns.message.make_response(dns.message.make_query(name, "A", id=number))
                 for name, number in (("allowed.test", query.message.id ^ 1),
                                      ("blocked.test", query.message.id))]
        return [b"junk", *wrong, internet.dns.answer(query)]

    internet.dns.handle("allowed.test", noisy)
    daemon.allow("allowed.test")
    assert scout.resolve("allowed.test") == [internet["allowed.test"].address]


def test_an_upstream_without_edns_is_asked_plainly(daemon, scout, internet):
    internet.dns.handle("allowed.test", lambda query: (
        rcode_only(FORMERR) if query.message.edns >= 0 else internet.dns.answer)(query))
    daemon.allow("allowed.test")
    assert scout.resolve("allowed.test")


def test_simultaneous_misses_share_one_query(daemon, scout, internet):
    daemon.allow("allowed.test")
    total = counters(daemon)[0]
    with dial(scout) as sock:
        with held(internet.dns, "allowed.test"):
            for number in range(20):
                sock.send(wire("allowed.test", id=number))
            eventually(lambda: counters(daemon)[0] == total + 20, "the queries")
        replies = [receive(sock) for _ in range(20)]
    assert sorted(reply.id for reply in replies if addresses(reply)) == list(range(20))
    assert len(internet.dns.queries) == 1


# The cache.

def test_the_cache_counts_down_and_can_be_flushed(daemon, scout, internet):
    internet.host("site.test", ttl=86400)
    daemon.allow("site.test")
    before = daemon.get("/api/v1/dns/cache")["stats"]
    assert 280 < scout.query("site.test").answer[0].ttl <= 300
    with counted(daemon, total=10, allowed=10):
        for _ in range(10):
            assert scout.resolve("site.test")
    assert audited(daemon, scout)["site.test"][:2] == (11, 0)
    report = daemon.get("/api/v1/dns/cache")
    assert report == {"entries": [], "stats": before | {
        "entries": 1, "hits": before["hits"] + 10, "misses": before["misses"] + 1}}
    eventually(lambda: scout.query("site.test").answer[0].ttl < 300, "the TTL to fall")
    assert cached(daemon)["site.test", "A"]["ttl_remaining_secs"] < 300
    assert len(internet.dns.queries) == 1

    assert daemon.post("/api/v1/dns/cache/flush") == {"entries_flushed": 1}
    assert scout.resolve("site.test") and len(internet.dns.queries) == 2


def test_a_cached_name_is_still_judged_and_granted(daemon, scout, internet):
    origin = internet["allowed.test"]
    daemon.allow("allowed.test", ports=[7])
    scout.resolve("allowed.test")
    daemon.post("/api/v1/rules/flush")
    assert not scout.reaches(origin.address, 7)
    scout.resolve("allowed.test")
    assert scout.reaches(origin.address, 7)
    daemon.set_rules([])
    assert scout.query("allowed.test").rcode() == NXDOMAIN
    assert len(internet.dns.queries) == 1


def test_absence_is_passed_on_and_remembered(daemon, scout, internet):
    daemon.allow("absent.test", "v6.test")
    for name, rcode in [("absent.test", NXDOMAIN), ("v6.test", NOERROR)] * 2:
        reply = scout.query(name)
        assert (reply.rcode(), reply.answer) == (rcode, [])
        assert str(reply.authority[0].name) == "test." and 0 < reply.authority[0].ttl <= 30
    assert len(internet.dns.queries) == 2


def test_the_proxy_shares_the_cache_and_its_flush(daemon, scout, internet):
    daemon.allow("allowed.test")
    scout.resolve("allowed.test")
    for asked in (1, 2):
        for _ in range(3):
            assert scout.curl("https://allowed.test/", proxy=True).returncode == 0
        assert len(internet.dns.asked("allowed.test", "A")) == asked
        daemon.post("/api/v1/dns/cache/flush")


# TCP, and limits.

def test_pipelined_queries_are_answered_as_they_become_ready(daemon, scout, internet):
    daemon.allow("allowed.test")
    quick = b"".join(framed(wire("blocked.test", id=number)) for number in range(1, 300))
    with dial(scout, socket.SOCK_STREAM) as sock:
        with held(internet.dns, "allowed.test"):
            stream = framed(wire("allowed.test", id=0)) + quick
            for piece in (stream[:1], stream[1:9], stream[9:]):
                sock.sendall(piece)
            sock.shutdown(socket.SHUT_WR)
            assert receive(sock).id == 1
        rest = {reply.id: reply for reply in (receive(sock) for _ in range(299))}
        assert set(rest) == set(range(300)) - {1} and addresses(rest[0])
        assert read_all(sock) == b""


def test_tcp_connections_are_limited_for_each_container_and_close_when_idle(daemon, scout, docker):
    builder = docker.managed("builder-1")
    began = time.monotonic()
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(dial(scout, socket.SOCK_STREAM)) for _ in range(65)]
        assert read_all(idle.pop()) == b""
        idle[0].sendall(b"\0")
        idle[-1].sendall(framed(wire("blocked.test")))
        assert receive(idle[-1]).rcode() == NXDOMAIN
        assert builder.query("blocked.test", tcp=True).rcode() == NXDOMAIN
        for sock in idle:
            assert read_all(sock) == b"" and time.monotonic() - began >= 10
    assert scout.query("blocked.test", tcp=True).rcode() == NXDOMAIN


def test_a_full_queue_loses_no_other_containers_query(daemon, scout, docker):
    builder = docker.managed("builder-1")
    total = counters(daemon)[0]
    message = wire("blocked.test")
    with dial(scout) as flood, dial(builder) as quiet:
        flood.send(message)
        receive(flood)
        os.kill(daemon.edge_pid(), signal.SIGSTOP)
        try:
            for _ in range(5000):
                flood.send(message)
            quiet.send(message)
        finally:
            os.kill(daemon.edge_pid(), signal.SIGCONT)
        assert receive(quiet).rcode() == NXDOMAIN
    eventually(lambda: counters(daemon)[0] - total > 1000, "the queue to be served")
    assert scout.query("blocked.test").rcode() == NXDOMAIN
    assert counters(daemon)[0] - total < 5000, "the queue never filled"
