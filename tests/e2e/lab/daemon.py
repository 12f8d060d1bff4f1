"""Drives the real `outcalld`: its process, rules, host API and command line."""

import contextlib
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import textwrap
from pathlib import Path
from typing import Any, NamedTuple

from . import kernel, layout
from .docker import IDLE, Container
from .util import eventually, run

_TIMEOUT = 60
_CRASH = re.compile(r"^.*(Sanitizer|:\d+:\d+: runtime error: |terminate called"
                    r"|Assertion .* failed).*$", re.M)


class Reply(NamedTuple):
    """An API answer, with its envelope opened."""
    status: int
    data: Any
    error: str
    headers: Any


class _UnixConnection(http.client.HTTPConnection):
    def __init__(self, path):
        super().__init__("localhost")
        self._path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(_TIMEOUT)
        self.sock.connect(self._path)


def request(socket_path, method, path, body=None, headers=None):
    """One call on a Unix socket. `body` is sent as it is if bytes, else as JSON."""
    if body is not None and not isinstance(body, bytes):
        body = json.dumps(body).encode()
    connection = _UnixConnection(socket_path)
    try:
        connection.request(method, path, body,
                           {"Content-Type": "application/json", **(headers or {})})
        response = connection.getresponse()
        envelope = json.loads(response.read())
    finally:
        connection.close()
    assert envelope["success"] == (response.status < 300), (response.status, envelope)
    return Reply(response.status, envelope.get("data"), envelope.get("error"), response.headers)


class Daemon:
    """An `outcalld` with its sockets, state and rules in `directory`."""

    def __init__(self, directory):
        self.directory = Path(directory)
        self.socket = self.directory / "run/host.sock"
        self.agent_socket = self.directory / "run/agent/agent.sock"
        self.state_dir = self.directory / "state"
        self.rules_dir = self.directory / "rules.d"
        self.log_path = self.directory / "outcalld.log"
        self.process = None
        self.starts = 0
        # A test that kills the edge process on purpose sets this.
        self.edge_may_restart = False
        self._edge = None
        self._log_start = 0
        self.rules_dir.mkdir(parents=True)
        self.log_path.touch()

    # The process.

    def command(self, *flags):
        """The command line: `flags`, and this daemon's paths for those they leave out."""
        paths = {"--socket": self.socket, "--agent-socket": self.agent_socket,
                 "--state-dir": self.state_dir, "--rules-dir": self.rules_dir}
        defaults = [word for pair in paths.items() if pair[0] not in flags for word in pair]
        return [str(word) for word in (layout.BIN / "outcalld", *defaults, *flags)]

    def start(self, *flags, env=None, wait=True):
        assert self.process is None, "the daemon is already running"
        with self.log_path.open("a") as log:
            self.process = subprocess.Popen(
                self.command(*flags), stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                env=os.environ | (env or {}), start_new_session=True)
        self.starts += 1
        self._edge = None
        if wait:
            self.wait_ready()
        return self

    def ready(self):
        try:
            return self.request("GET", "/api/v1/health").status == 200
        except OSError:
            return False

    def wait_ready(self):
        eventually(lambda: self.process.poll() is not None or self.ready(), "health", _TIMEOUT)
        assert self.process.poll() is None, (
            f"outcalld exited {self.process.returncode}:\n{self.log()[-4000:]}")
        self._edge = self._edge or self.edge_pid()

    def stop(self, number=signal.SIGTERM):
        """Signals it and waits. Unless it was killed, it must exit 0."""
        process, self.process = self.process, None
        process.send_signal(number)
        try:
            status = process.wait(_TIMEOUT)
        finally:
            process.kill()
        assert status == 0 or number == signal.SIGKILL, (
            f"outcalld exited {status}:\n{self.log()[-4000:]}")

    def kill(self):
        self.stop(signal.SIGKILL)

    @contextlib.contextmanager
    def hung(self):
        """Control is stopped meanwhile, and edge is not."""
        self.process.send_signal(signal.SIGSTOP)
        try:
            eventually(lambda: kernel.status(self.pid)["State"].startswith("T"), "control to stop")
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)

    def settle(self):
        """Waits until a change that control or one loop of edge has shown is in every loop."""
        # Each loop gives its counters after all that it was sent before.
        self.get("/api/v1/proxy")

    def restart(self, *flags, **options):
        self.stop()
        return self.start(*flags, **options)

    @property
    def pid(self):
        return self.process.pid

    def edge_pid(self):
        return next(iter(kernel.children(self.pid)), None)

    def is_sanitized(self):
        return bool(re.search(r"/lib[at]san\.so", Path(f"/proc/{self.pid}/maps").read_text()))

    def log(self):
        """What it has logged during this test."""
        return self.log_path.read_bytes()[self._log_start:].decode(errors="replace")

    def mark_log(self):
        self._log_start = self.log_path.stat().st_size

    def faults(self):
        """Signs that either process has crashed or a sanitizer has reported, even between tests."""
        whole_log = self.log_path.read_text(errors="replace")
        found = [match.group() for match in _CRASH.finditer(whole_log)]
        if self.process and self.process.poll() is not None:
            found.append(f"outcalld exited {self.process.returncode}")
        elif self.process and not self.edge_may_restart \
                and self._edge not in (None, self.edge_pid()):
            found.append("the edge process died")
        return found

    # The host API and the command line.

    def request(self, method, path, body=None, headers=None):
        return request(self.socket, method, path, body, headers)

    def get(self, path):
        """The `data` of a call that must succeed."""
        return _data(self.request("GET", path))

    def post(self, path, body=None):
        return _data(self.request("POST", path, body))

    def cli_command(self, *arguments):
        return [str(w) for w in (layout.BIN / "outcall", "--socket", self.socket, *arguments)]

    def cli(self, *arguments, check=True, env=None, **options):
        environment = os.environ | {"OUTCALL_SOCKET": str(self.socket)} | (env or {})
        return run(layout.BIN / "outcall", *arguments, check=check, env=environment, **options)

    # Rules, grants and containers.

    def write_rules(self, rules, name="10-test.yaml"):
        """`rules` is a whole file's text, or a list of rules as dictionaries."""
        text = textwrap.dedent(rules) if isinstance(rules, str) else json.dumps(
            {"version": "1", "rules": rules} if rules else {"version": "1"}, indent=1)
        (self.rules_dir / name).write_text(text)

    def clear_rules(self):
        shutil.rmtree(self.rules_dir, ignore_errors=True)
        self.rules_dir.mkdir()

    def reload(self):
        return self.post("/api/v1/rules/reload")

    def set_rules(self, rules):
        """Makes `rules` the only rules in force."""
        self.clear_rules()
        if rules:
            self.write_rules(rules)
        return self.reload()

    def allow(self, *hosts, **keys):
        """Makes one short-form rule, `allowed`, the only rule in force."""
        return self.set_rules([{"id": "allowed", "hosts": hosts, "action": "allow", **keys}])

    def grant(self, container, destination, port=None, protocol="tcp", **fields):
        """An operator's grant; returns its handle."""
        body = {"container": container.name, "destination": destination, "protocol": protocol,
                "port": port, **fields}
        return self.post("/api/v1/rule/allow", body)["nft_handle"]

    def grants(self):
        return self.get("/api/v1/rules/active")

    def create(self, name=None, image=layout.BUSYBOX_IMAGE, cmd=IDLE, **fields):
        """A container made by the API: hardened, with proxy variables and the shim."""
        body = {"name": name, "image": image, "cmd": cmd, **fields}
        return Container(self.post("/api/v1/container/create", body)["container_id"])

    def agent_mounts(self):
        """Arguments that give a plain `docker run` the agent socket and the shim."""
        return [f"--volume={self.agent_socket.parent}:/run/outcall:ro",
                f"--volume={layout.BIN / 'outcall-agent'}:/usr/local/bin/outcall:ro"]


def _data(reply):
    assert reply.status < 300, f"{reply.status}: {reply.error}"
    return reply.data
