"""Outcall as a contender: its defaults, with the audit on."""

import contextlib
import ipaddress
import json
import socket
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from lab import layout
from lab.daemon import Daemon
from lab.docker import Container

import rig
from rig import Rig, Subject

GRANTS = 100_000
GRANT_HOLDERS = 32
# Addresses that no traffic goes to.
_GRANTED = ipaddress.ip_address("198.18.0.0")


@dataclass
class Outcall(Subject):
    daemon: Any = None


def host_rules(count: int, used: list[str]) -> list[dict[str, Any]]:
    return [{"id": f"rule-{number}", "hosts": [host], "action": "allow",
             **({"methods": ["GET"]} if host == rig.API else {})}
            for number, host in enumerate(rig.allowed_hosts(count, used))]


@contextlib.contextmanager
def running(bench: Rig, rules: int = rig.RULES, only_sites: bool = False) -> Iterator[Outcall]:
    dialled = rig.SITES if only_sites else [*rig.SITES, rig.API]
    # The audit goes to a real disk.
    with tempfile.TemporaryDirectory(dir="/var/tmp") as directory:
        daemon = Daemon(directory)
        daemon.write_rules(host_rules(rules, dialled if only_sites else dialled + rig.NAMES))
        with rig.on_core(rig.SUBJECT_CORE):
            daemon.start()
        try:
            with bench.client(managed=True) as client:
                for name in dialled:
                    assert client.resolve(name)
                yield Outcall(client, layout.GATEWAY, daemon.pid, daemon)
            assert daemon.faults() == []
        finally:
            daemon.stop()
            rig.unlock_host()


class Granter:
    """Asks for grants on one connection, with as little work of its own as Python allows."""

    def __init__(self, daemon: Daemon, made: int = 0) -> None:
        self._socket = socket.socket(socket.AF_UNIX)
        self._socket.connect(str(daemon.socket))
        self._made = made

    def request(self, holder: Container, with_address: bool = True) -> bytes:
        self._made += 1
        body = json.dumps({"container": holder.name, "destination": str(_GRANTED + self._made),
                           "protocol": "tcp", "port": rig.DIRECT_PORT,
                           "src_ip": holder.ip if with_address else None})
        return (f"POST /api/v1/rule/allow HTTP/1.1\r\nHost: outcall\r\n"
                f"Content-Length: {len(body)}\r\n\r\n{body}").encode()

    def send(self, request: bytes) -> None:
        self.begin(request)
        self.finish()

    def begin(self, request: bytes) -> None:
        self._socket.sendall(request)

    def finish(self) -> None:
        reply = self._socket.recv(4096)
        assert reply.startswith(b"HTTP/1.1 200") and reply.endswith((b"}", b"}\n")), reply

    def close(self) -> None:
        self._socket.close()


@contextlib.contextmanager
def with_grants(bench: Rig) -> Iterator[Outcall]:
    with running(bench) as outcall, contextlib.closing(Granter(outcall.daemon)) as granter:
        holders = [outcall.client] + [bench.docker.managed() for _ in range(GRANT_HOLDERS - 1)]
        for number in range(GRANTS):
            granter.send(granter.request(holders[number % len(holders)]))
        outcall.daemon.grant(outcall.client, rig.ORIGIN, rig.DIRECT_PORT)
        yield outcall
