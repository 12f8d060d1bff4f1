"""A round: each contender starts, does the work that it can, and stops."""

import contextlib
import os
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

from lab import layout
from lab.util import run

import loads
import outcall
import peers
import rig
from loads import Figure
from rig import Rig

_GRANTS_TIMED = 300


class Turn(NamedTuple):
    contender: str
    start: Callable[[Rig], contextlib.AbstractContextManager[Any]]
    # In the order run: memory comes first, before any load has grown the heap.
    works: dict[str, Callable[[Rig, Any], Figure]]


def _run_milliseconds(*command: Any) -> Figure:
    rig.forget_flows()
    run(*command)
    return Figure(loads.median_seconds(5, lambda _: run(*command)) * 1e3)


def _outcall_run(_: Rig, subject: outcall.Outcall) -> Figure:
    with tempfile.TemporaryDirectory() as workspace, contextlib.chdir(workspace):
        return _run_milliseconds(*subject.daemon.cli_command(
            "run", "--image", layout.BUSYBOX_IMAGE, "--", "true"))


def _docker_run(*_: Any) -> Figure:
    return _run_milliseconds("docker", "run", "--rm", layout.BUSYBOX_IMAGE, "true")


def _outcall_grant(_: Rig, subject: outcall.Outcall, with_address: bool = True,
                   to_kernel: bool = True) -> Figure:
    made = len(subject.daemon.grants())
    assert made >= outcall.GRANTS
    with contextlib.closing(outcall.Granter(subject.daemon, made)) as granter:
        requests = [granter.request(subject.client, with_address) for _ in range(_GRANTS_TIMED)]
        with rig.on_core(rig.LOAD_CORE):
            return loads.grant_microseconds(len(requests), lambda n: granter.begin(requests[n]),
                                            granter.finish, to_kernel)


@contextlib.contextmanager
def _grant_set(_: Rig) -> Iterator[None]:
    rig.nft("add table inet bench\nadd set inet bench grants"
            " { type ipv4_addr . ipv4_addr . inet_proto . inet_service; }")
    yield
    rig.nft("delete table inet bench")


def _nft_grant(*_: Any, to_kernel: bool = True) -> Figure:
    started = []

    def begin(number: int) -> None:
        change = f"add element inet bench grants {{ 10.0.0.2 . 198.18.0.{number} . tcp . 5432 }}"
        started.append(os.posix_spawnp("nft", ["nft", change], os.environ))

    def finish() -> None:
        assert os.waitpid(started.pop(), 0)[1] == 0

    rig.nft("flush set inet bench grants")
    return loads.grant_microseconds(50, begin, finish, to_kernel)


def _tunnel_works(by_connect: bool) -> dict[str, Callable[[Rig, Any], Figure]]:
    return {"rest": loads.resting_megabytes,
            "idle": partial(loads.idle_tunnel_bytes, by_connect=by_connect),
            "bytes": partial(loads.tunnel_gigabytes, by_connect=by_connect)}


_HTTP = {"http": loads.http_requests,
         "http-heads": partial(loads.http_requests, padding=8000),
         "http-bodies": partial(loads.http_requests, body=1 << 20)}
_RULES = {"rules": loads.http_requests}
_HTTPS = {"https1": partial(loads.https_requests, http2=False),
          "https2": partial(loads.https_requests, http2=True)}
_DIRECT = {"direct": partial(loads.dialled, port=rig.DIRECT_PORT),
           "direct-bytes": partial(loads.download, port=rig.DIRECT_PORT)}
_GRANTS = {"grant": _outcall_grant,
           "grant-by-name": partial(_outcall_grant, with_address=False),
           "grant-call": partial(_outcall_grant, to_kernel=False)}

TURNS = [
    Turn("Squid", peers.squid, _tunnel_works(True) | {"connect": loads.connect_tunnels} | _HTTP),
    Turn("HAProxy", peers.haproxy, _tunnel_works(False) | {"captured": loads.dialled} | _HTTP),
    Turn("Outcall", outcall.running, _tunnel_works(True) | {
        "connect": loads.connect_tunnels, "captured": loads.dialled} | _HTTP | _HTTPS | {
        "dns": loads.cached_answers, "run": _outcall_run}),
    Turn("Unbound", peers.unbound, {"dns": loads.cached_answers}),
    Turn("HAProxy", peers.haproxy_with_tls, _HTTPS),
    Turn("mitmproxy", peers.mitmproxy, _HTTPS),
    Turn("10 rules", partial(outcall.running, rules=10, only_sites=True), _RULES),
    Turn("Outcall", partial(outcall.running, rules=10_000, only_sites=True), _RULES),
    Turn("Outcall", outcall.with_grants, _DIRECT | _GRANTS),
    Turn("Docker", peers.plain_docker, _DIRECT | {"run": _docker_run}),
    Turn("nft", _grant_set, {"grant": _nft_grant, "grant-by-name": _nft_grant,
                             "grant-call": partial(_nft_grant, to_kernel=False)}),
]
