"""The wide benchmark's steps that would have nothing to do a second time, unless prepared for."""

import io
import json
import socket
import ssl
import tarfile
from typing import Any

from lab import layout
from lab.daemon import Daemon
from lab.docker import Container
from lab.util import read_all, read_until, run

import rig
from timing import Timings, time_after

CACHED = 200
REMOTE_IMAGE, BUILT_IMAGE = "registry.test/small", "outcall-bench"
INTERCEPTING_RULE = {"id": "leaves", "hosts": ["*.leaf.test"], "methods": ["GET"],
                     "action": "allow"}


def flushes(daemon: Daemon, client: Container) -> Timings:
    trusting = ssl.create_default_context(cadata=daemon.cli("ca", "bundle").stdout)

    def look_up() -> None:
        for name in rig.NAMES[:CACHED]:
            client.resolve(name, server=layout.GATEWAY)

    def shake_hands() -> None:
        for host in (f"host{n}.leaf.test" for n in range(CACHED)):
            with client.connect(layout.GATEWAY, layout.PROXY_PORT) as sock:
                sock.sendall(f"CONNECT {host}:443 HTTP/1.0\r\n\r\n".encode())
                read_until(sock)
                trusting.wrap_socket(sock, server_hostname=host).close()

    def flush(path: str) -> None:
        assert daemon.post(f"/api/v1/{path}")["entries_flushed"] >= CACHED

    for fill, path in ((look_up, "dns/cache/flush"), (shake_hands, "proxy/intercept/cache/flush")):
        yield f"`POST /{path}`", time_after(fill, lambda: flush(path))
    yield "`outcall dns flush`", time_after(look_up, lambda: daemon.cli("dns", "flush"))


def _stream(daemon: Daemon, path: str, body: dict[str, Any], upload: bytes = b"") -> None:
    text = json.dumps(body)
    with socket.socket(socket.AF_UNIX) as sock:
        sock.connect(str(daemon.socket))
        sock.sendall(f"POST /api/v1/{path} HTTP/1.1\r\nHost: outcall\r\n"
                     f"Content-Length: {len(text)}\r\n\r\n{text}".encode())
        read_until(sock)
        if upload:
            sock.sendall(upload)
        progress = read_all(sock)
    assert "done" in json.loads(progress.splitlines()[-1]), progress


def _build_context() -> bytes:
    dockerfile = f"FROM {layout.BUSYBOX_IMAGE}\nCOPY Dockerfile /\n".encode()
    entry = tarfile.TarInfo("Dockerfile")
    entry.size = len(dockerfile)
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as context:
        context.addfile(entry, io.BytesIO(dockerfile))
    return archive.getvalue()


def images(daemon: Daemon) -> Timings:
    context = _build_context()
    pull, build = {"image": REMOTE_IMAGE}, {"image": BUILT_IMAGE, "context_bytes": len(context)}
    for title, action in {
        "POST /container/pull": lambda: daemon.post("/api/v1/container/pull", pull),
        "POST /container/pull/stream": lambda: _stream(daemon, "container/pull/stream", pull),
        "POST /container/build/stream":
            lambda: _stream(daemon, "container/build/stream", build | {"build_args": {}}, context),
        "outcall container pull": lambda: daemon.cli("container", "pull", "--image", REMOTE_IMAGE),
    }.items():
        yield f"`{title}`", time_after(
            lambda: run("docker", "rmi", REMOTE_IMAGE, BUILT_IMAGE, check=False), action)


def service(daemon: Daemon) -> Timings:
    """Of a daemon in the background, without systemd."""
    def start() -> None:
        daemon.cli("daemon", "start", "--", "--agent-socket", daemon.agent_socket,
                   "--state-dir", daemon.state_dir, "--rules-dir", daemon.rules_dir)

    def stop() -> None:
        daemon.cli("daemon", "stop")

    daemon.stop()
    yield "`outcall daemon start`", time_after(stop, start)
    yield "`outcall daemon logs`", time_after(start, lambda: daemon.cli("daemon", "logs"))
    yield "`outcall daemon stop`", time_after(start, stop)
    daemon.start()
