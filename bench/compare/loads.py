"""The kinds of work. Each function measures one subject once."""

import contextlib
import json
import re
import select
import ssl
import statistics
import subprocess
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import dns.message
from lab import kernel, layout
from lab.util import run

import rig
from rig import Rig, Subject

CONNECTIONS = 64
WARM_UP_SECONDS = 0.3
IDLE_TUNNELS = 4000
SERVER_HELLO_BYTES = 1400
ENDLESS = 1 << 60

Plan = dict[str, Any]


class Figure(NamedTuple):
    value: float
    # The subject's, for one unit of work. It shows the gap where the load's core is the limit.
    cpu_microseconds: float | None = None


def _client_hello(host: str) -> bytes:
    sent = ssl.MemoryBIO()
    stream = ssl.create_default_context().wrap_bio(ssl.MemoryBIO(), sent, server_hostname=host)
    with contextlib.suppress(ssl.SSLWantReadError):
        stream.do_handshake()
    return sent.read()


# All are padded to one size, which is how the origin knows that it has the whole.
_HELLOS = {host: _client_hello(host) for host in rig.SITES}
[_HELLO_BYTES] = {len(hello) for hello in _HELLOS.values()}


def _step(send: bytes, has_head: bool = False, size: int = 0) -> Plan:
    return {"send": send.hex(), "has_head": has_head, "size": size}


def _plan(subject: Subject, server: tuple[str, int], conversations: list[list[Plan]],
          origin: Plan | None, then: str, concurrency: int = CONNECTIONS) -> Plan:
    if origin:
        origin = {"network": layout.INTERNET, "address": rig.ORIGIN, "reply_head": "", **origin}
    return {"network": f"/proc/{subject.client.pid}/ns/net", "address": server[0],
            "port": server[1], "conversations": conversations, "origin": origin, "then": then,
            "concurrency": concurrency, "held": 0}


def _tunnel_plan(subject: Subject, port: int, by_connect: bool, reply_size: int, then: str,
                 concurrency: int = CONNECTIONS) -> Plan:
    conversations = []
    for host, hello in _HELLOS.items():
        connect = f"CONNECT {host}:{port} HTTP/1.1\r\nHost: {host}:{port}\r\n\r\n".encode()
        steps = [_step(connect, has_head=True), _step(hello, size=reply_size)]
        conversations.append(steps if by_connect else steps[1:])
    server = (subject.gateway, layout.PROXY_PORT) if by_connect else (rig.ORIGIN, port)
    origin = {"port": port, "has_head": False, "size": _HELLO_BYTES, "reply_size": reply_size}
    return _plan(subject, server, conversations, origin, then, concurrency)


def _load_command(plan: Plan, seconds: float) -> list[Any]:
    return [rig.LOAD_PROGRAM, Rig.file(json.dumps(plan | {"milliseconds": int(seconds * 1000)}))]


def _timed(bench: Rig, subject: Subject, work: Callable[[float], float]) -> Figure:
    """`work` runs for some seconds, and gives the units that it did."""
    rig.forget_flows()
    with rig.on_core(rig.LOAD_CORE):
        work(WARM_UP_SECONDS)
        before = subject.cpu_seconds()
        units = work(bench.seconds)
        cpu = subject.cpu_seconds() - before
    assert units > 0, "no work was done"
    return Figure(units / bench.seconds, cpu * 1e6 / units or None)


def _counted(bench: Rig, subject: Subject, plan: Plan, in_gigabytes: bool = False) -> Figure:
    def work(seconds: float) -> float:
        done, received = map(int, run(*_load_command(plan, seconds)).stdout.split())
        return received / 1e9 if in_gigabytes else done

    return _timed(bench, subject, work)


def connect_tunnels(bench: Rig, subject: Subject) -> Figure:
    return _counted(bench, subject, _tunnel_plan(subject, 443, True, SERVER_HELLO_BYTES, "close"))


def dialled(bench: Rig, subject: Subject, port: int = 443) -> Figure:
    """The client dials the origin itself."""
    return _counted(bench, subject, _tunnel_plan(subject, port, False, SERVER_HELLO_BYTES, "close"))


def download(bench: Rig, subject: Subject, port: int, by_connect: bool = False) -> Figure:
    plan = _tunnel_plan(subject, port, by_connect, ENDLESS, "close", concurrency=4)
    return _counted(bench, subject, plan, in_gigabytes=True)


def tunnel_gigabytes(bench: Rig, subject: Subject, by_connect: bool) -> Figure:
    """For each second of the subject's CPU."""
    return Figure(1e6 / (download(bench, subject, 443, by_connect).cpu_microseconds or 0))


def http_requests(bench: Rig, subject: Subject, padding: int = 0,
                  body: int = rig.BODY_BYTES) -> Figure:
    """Paths and hosts differ from one request to the next, so the audit keeps all that it will."""
    conversations = []
    for number in range(64 if padding else 4096):
        host = rig.SITES[number % len(rig.SITES)]
        cookie = f"Cookie: {'c' * padding}\r\n" if padding else ""
        request = (f"GET http://{host}/packages/item-{number}.json HTTP/1.1\r\nHost: {host}\r\n"
                   f"User-Agent: bench/1.0\r\nAccept: */*\r\nAccept-Encoding: gzip\r\n{cookie}\r\n")
        conversations.append([_step(request.encode(), True, body)])
    head = ("HTTP/1.1 200 OK\r\nServer: bench\r\nDate: Mon, 04 Jan 2027 12:00:00 GMT\r\n"
            f"Content-Type: application/json\r\nContent-Length: {body}\r\n\r\n")
    origin = {"port": 80, "has_head": True, "size": 0, "reply_head": head.encode().hex(),
              "reply_size": body}
    plan = _plan(subject, (subject.gateway, layout.PROXY_PORT), conversations, origin, "continue")
    return _counted(bench, subject, plan)


def https_requests(bench: Rig, subject: Subject, http2: bool) -> Figure:
    shape = ["--clients=4", "--max-concurrent-streams=8"] if http2 else ["--clients=32", "--h1"]
    uris = Rig.file("".join(f"https://{rig.API}/v1/item-{number}\n" for number in range(4096)))
    command = ["h2load", *shape, "--warm-up-time=1", f"--duration={int(bench.seconds * 1000)}ms",
               f"--connect-to={rig.TLS_ORIGIN}:443", f"--input-file={uris}"]
    report, cpu = "", []
    with rig.on_core(rig.LOAD_CORE), subject.client.namespace(), \
            subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as load:
        for line in load.stdout or []:
            report += line
            if line.startswith("Main benchmark duration"):
                cpu.append(subject.cpu_seconds())
    [(good, *bad)] = re.findall(r"codes: (\d+) 2xx, (\d+) 3xx, (\d+) 4xx, (\d+) 5xx", report)
    assert set(bad) == {"0"} and " 0 failed" in report, report
    return Figure(int(good) / bench.seconds, (cpu[1] - cpu[0]) * 1e6 / int(good))


def cached_answers(bench: Rig, subject: Subject) -> Figure:
    for name in rig.NAMES:
        assert subject.client.resolve(name, server=subject.gateway) == [rig.ORIGIN]
    queries = [[_step(dns.message.make_query(name, "A").to_wire())] for name in rig.NAMES]
    plan = _plan(subject, (subject.gateway, 53), queries, None, "continue")
    return _counted(bench, subject, plan)


def idle_tunnel_bytes(_: Rig, subject: Subject, by_connect: bool) -> Figure:
    plan = _tunnel_plan(subject, 443, by_connect, SERVER_HELLO_BYTES, "hold")

    def resident_with(tunnels: int) -> int:
        with subprocess.Popen(_load_command(plan | {"held": tunnels}, 60), text=True,
                              stdin=subprocess.PIPE, stdout=subprocess.PIPE) as load:
            assert load.stdout and load.stdout.readline() == "holding\n"
            time.sleep(0.5)
            resident = subject.resident_bytes()
            load.communicate()
        return resident

    few = 2 * CONNECTIONS
    before = resident_with(few)
    return Figure((resident_with(IDLE_TUNNELS) - before) / (IDLE_TUNNELS - few))


def resting_megabytes(_: Rig, subject: Subject) -> Figure:
    time.sleep(1)
    return Figure(subject.resident_bytes() / 1e6)


def grant_microseconds(times: int, begin: Callable[[int], object], finish: Callable[[], object],
                       to_kernel: bool) -> Figure:
    """Until the kernel announces the change, or else until the grant is finished."""
    if not to_kernel:
        return Figure(median_seconds(times, lambda number: (begin(number), finish())) * 1e6)
    taken = []
    for number in range(times):
        with kernel.table_events() as events:
            start = time.perf_counter()
            begin(number)
            # It spins, so that waking is not counted. The heartbeat is announced too.
            while not (select.select([events], [], [], 0)[0] and b"grants" in events.recv(4096)):
                assert time.perf_counter() < start + 10, "the kernel announced nothing"
            taken.append(time.perf_counter() - start)
        finish()
    return Figure(statistics.median(taken) * 1e6)


def median_seconds(times: int, action: Callable[[int], object]) -> float:
    taken = []
    for number in range(times):
        start = time.perf_counter()
        action(number)
        taken.append(time.perf_counter() - start)
    return statistics.median(taken)
