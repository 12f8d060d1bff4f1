"""Times start-up, commands and API calls, at a usual size and at ten times that."""

import collections
import contextlib
import itertools
import json
import re
import socket
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import dns.message
from lab import layout
from lab.daemon import Daemon
from lab.docker import Container
from lab.registry import serve_registry
from lab.util import eventually, run

import chores
import outcall
import rig
import steps
from report import number
from rig import Rig
from timing import TIMES, Timings, time_after, timed

SHIM_REPEATS = 4
RULE_FILE = json.dumps({"version": "1", "rules": [
    {"id": "asked", "hosts": ["asked.test"], "action": "allow"}]})


class Size(NamedTuple):
    containers: int
    rules: int
    grants: int
    records: int


SIZES = [Size(10, 500, 1000, 100_000), Size(100, 5000, 10_000, 1_000_000)]


def _title(template: str) -> str:
    return re.sub(r"[^\s/=]*{\w+}[^\s/]*", "…", template)


class Stage:
    """An agent with rule requests and questions that wait, for one list of steps to use up."""

    def __init__(self, daemon: Daemon, name: str) -> None:
        self.daemon, self.name = daemon, name
        self.agent = daemon.create(name, mode="ask")
        self._token = ""
        self._token = self.agent_call("POST", "checkin", {})[0]["session_token"]
        self._requests = [
            self.agent_call("POST", "requests/rules", {"rule_file": RULE_FILE + " " * n})[0]["id"]
            for n in range(2 * TIMES)]
        self._held = [self.agent.connect(layout.GATEWAY, layout.PROXY_PORT) for _ in self._requests]
        for n, sock in enumerate(self._held):
            sock.sendall(f"CONNECT held-{n}.test:443 HTTP/1.0\r\n\r\n".encode())
        eventually(lambda: len(daemon.get("/api/v1/approvals")) == len(self._held))
        self._questions = [question["id"] for question in daemon.get("/api/v1/approvals")]
        self._handles = [grant["nft_handle"] for grant in daemon.grants()[:TIMES]]

    def close(self) -> None:
        self.daemon.post("/api/v1/container/remove", {"name": self.name, "force": True})
        for sock in self._held:
            sock.close()
        eventually(lambda: self.daemon.get("/api/v1/approvals") == [])

    def words(self, template: str, n: int) -> list[str]:
        return [word.format(
            n=n, c=self.name, image=layout.BUSYBOX_IMAGE, site=rig.SITES[0], rule_file=RULE_FILE,
            rules=self.daemon.rules_dir,
            handle=self._handles[n], request=self._requests[n], question=self._questions[n],
            other_request=self._requests[TIMES + n], other_question=self._questions[TIMES + n])
            for word in template.split()]

    def host_call(self, method: str, path: str, body: Any) -> tuple[Any, float]:
        return _call(lambda *words: run("curl", "--unix-socket", self.daemon.socket, *words),
                     method, f"api/v1/{path}", body)

    def agent_call(self, method: str, path: str, body: Any) -> tuple[Any, float]:
        return _call(lambda *words: self.agent.curl(
            "--unix-socket", "/run/outcall/agent.sock", "--oauth2-bearer", self._token or "none",
            *words, proxy=False), method, f"v1/{path}", body)


def _call(curl: Callable[..., Any], method: str, path: str, body: Any) -> tuple[Any, float]:
    """The answer's data, and the seconds that curl counted."""
    sent = ["--data-binary", json.dumps(body)] if method == "POST" else []
    done = curl("--write-out", "\n%{time_total}", *sent, f"http://outcall/{path}")
    answer, _, seconds = done.stdout.rpartition("\n")
    envelope = json.loads(answer)
    assert envelope["success"], (path, envelope)
    return envelope["data"], float(seconds)


def _calls(stage: Stage, templates: str, call: Callable[..., tuple[Any, float]],
           prefix: str = "") -> Timings:
    def seconds(template: str, n: int) -> float:
        method, path, *fields = stage.words(template, n)
        pairs = [field.split("=", 1) for field in fields]
        # key=text, or key:=JSON.
        body = {key.rstrip(":"): json.loads(text) if key.endswith(":") else text
                for key, text in pairs}
        return call(method, path, body)[1]

    for template in templates.splitlines():
        method, path = template.split()[:2]
        yield (f"{prefix}`{method} /{_title(path)}`",
               statistics.median(seconds(template, n) for n in range(TIMES)) * 1e3)


def _shim_commands(stage: Stage) -> Timings:
    """Less the time that Docker takes to enter the container."""
    def repeated(*words: str) -> float:
        script = " && ".join([" ".join(words)] * SHIM_REPEATS)
        return timed(lambda _: stage.agent.sh(script, check=True))

    for template in steps.SHIM_COMMANDS.splitlines():
        yield (f"In a container, `outcall {template.split()[0]}`",
               (repeated("outcall", *stage.words(template, 0)) - repeated("true")) / SHIM_REPEATS)


def _first_line(command: list[str]) -> None:
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                          stderr=subprocess.DEVNULL) as process:
        assert process.stdout and process.stdout.readline(), command
        process.kill()


def _commands(stage: Stage) -> Timings:
    daemon = stage.daemon
    with tempfile.TemporaryDirectory() as workspace, contextlib.chdir(workspace):
        Path("compose.yaml").write_text("services: {agent: {image: agent}}\n")
        for template in steps.COMMANDS.splitlines():
            yield f"`outcall {_title(template)}`", timed(lambda n: daemon.cli(
                *stage.words(template, n), env={f"TOKEN{n}": "a value for the benchmark"}))
    talker = daemon.create("talker", cmd=["sh", "-c", "while echo; do usleep 2000; done"])
    for title, words in (("attach", ["attach", talker.name]), ("log --follow", ["log", "--follow"]),
                         ("ui", ["ui", "--no-open"])):
        yield (f"`outcall {title}`, to its first line",
               timed(lambda _: _first_line(daemon.cli_command(*words))))
    daemon.cli("rm", "--force", talker.name)


def _uncached_lookups(client: Container) -> Timings:
    """The lab's own DNS server is slow, so it is timed alone as well."""
    queries = [dns.message.make_query(name, "A").to_wire() for name in rig.NAMES[:200]]
    with socket.socket(type=socket.SOCK_DGRAM) as upstream, \
            client.connect(layout.GATEWAY, 53, socket.SOCK_DGRAM) as filtered:
        upstream.connect((layout.RESOLVER, 53))
        for title, sock in (("An uncached lookup", filtered), ("Its upstream alone", upstream)):
            yield title, timed(lambda n: sock.send(queries[n]) and sock.recv(512), len(queries))


def _grant(daemon: Daemon, holders: list[Container], count: int) -> None:
    with contextlib.closing(outcall.Granter(daemon)) as granter:
        for holder in itertools.islice(itertools.cycle(holders), count):
            granter.send(granter.request(holder))


def _start(daemon: Daemon) -> None:
    """The lab's own wait backs off, and would overshoot."""
    daemon.start("--agent-rule-rate", "100/60", wait=False)
    while daemon.process.poll() is None and not daemon.ready():
        time.sleep(0.002)
    daemon.wait_ready()


def _timings(bench: Rig, size: Size, directory: Path) -> Timings:
    daemon = Daemon(directory)
    daemon.state_dir.mkdir(mode=0o700)
    run(layout.ROOT / "build/bench/audit_fill", daemon.state_dir / "audit.db", size.records,
        timeout=600)
    daemon.write_rules([*outcall.host_rules(size.rules - 1, [*rig.SITES, *rig.NAMES[:200]]),
                        chores.INTERCEPTING_RULE])
    daemon.start()
    holders = [bench.docker.managed(f"holder-{n}") for n in range(size.containers)]
    yield "Start-up, until healthy", time_after(daemon.stop, lambda: _start(daemon))

    def grant() -> None:
        _grant(daemon, holders, size.grants)

    yield "`POST /rules/flush`", time_after(grant, lambda: daemon.post("/api/v1/rules/flush"))
    yield "`outcall bridge up`", time_after(grant, lambda: daemon.cli("bridge", "up"))
    grant()
    yield from _uncached_lookups(holders[-1])
    with contextlib.closing(Stage(daemon, "caller")) as stage:
        yield from _calls(stage, steps.CALLS, stage.host_call)
        yield from _calls(stage, steps.AGENT_CALLS, stage.agent_call, "In a container, ")
        yield from _shim_commands(stage)
    with contextlib.closing(Stage(daemon, "typist")) as stage:
        yield from _commands(stage)
    yield "`GET /metrics`", statistics.median(
        float(run("curl", "-fsS", "-o", "/dev/null", "-w", "%{time_total}", "--unix-socket",
                  daemon.socket, "http://outcall/metrics").stdout) for _ in range(TIMES)) * 1e3
    yield from chores.flushes(daemon, holders[-1])
    yield from chores.images(daemon)
    yield from chores.service(daemon)
    bench.docker.remove_containers()
    yield "`outcall bridge down`, with no containers", time_after(
        lambda: (daemon.cli("bridge", "up"), daemon.cli("network", "destroy")),
        lambda: daemon.cli("bridge", "down"))
    daemon.stop()


def table(bench: Rig) -> str:
    serve_registry(bench.internet.host("registry.test"))
    rows: dict[str, list[str]] = collections.defaultdict(list)
    for size in SIZES:
        with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
            for title, milliseconds in _timings(bench, size, Path(directory)):
                rows[title].append(number(milliseconds))
    lines = ["| Milliseconds | Usual size | Ten times |", "|---|--:|--:|"]
    return "\n".join(lines + [f"| {title} | {' | '.join(row)} |" for title, row in rows.items()])
