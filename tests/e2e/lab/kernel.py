"""What the lab's kernel holds: the firewall, routing rules and processes."""

import contextlib
import json
import re
import socket
import struct
from pathlib import Path

from .util import run

_STOCK_RULE_PRIORITIES = (0, 32766, 32767)
_NETLINK_NETFILTER, _NFTABLES_EVENTS, _SO_RCVBUFFORCE = 12, 1 << 6, 33
_NEW_GENERATION = 10 << 8 | 15


def nft(*arguments, **options):
    """Runs `nft` and returns what it printed."""
    return run("nft", *arguments, **options).stdout


def grant_handles():
    """The handles of the grants in table `inet outcall`."""
    return {int(n) for n in re.findall(r'comment "grant (\d+)"', nft("list table inet outcall"))}


def delete_grant_element(handle):
    """Removes a grant's element behind the daemon's back."""
    for entry in json.loads(nft("--json", "list table inet outcall"))["nftables"]:
        for element in entry.get("set", {}).get("elem", []):
            if f'"grant {handle}"' in json.dumps(element):
                target = {"family": "inet", "table": "outcall", "name": entry["set"]["name"],
                          "elem": [element["elem"]["val"]]}
                nft("--json", json.dumps({"nftables": [{"delete": {"element": target}}]}))
                return
    raise AssertionError(f"the kernel has no element for grant {handle}")


def table_events():
    """A socket on which the kernel announces each change to the ruleset."""
    events = socket.socket(socket.AF_NETLINK, socket.SOCK_RAW, _NETLINK_NETFILTER)
    events.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 16 << 20)
    events.bind((0, _NFTABLES_EVENTS))
    return events


@contextlib.contextmanager
def transactions():
    """Gives a list that, afterwards, has the number of changes in each transaction meanwhile."""
    sizes, messages = [0], b""
    with table_events() as events:
        yield sizes
        with contextlib.suppress(BlockingIOError):
            while True:
                messages += events.recv(65536, socket.MSG_DONTWAIT)
    while messages:
        length, kind = struct.unpack_from("IH", messages)
        messages = messages[length:]
        if kind == _NEW_GENERATION:
            sizes.append(0)
        else:
            sizes[-1] += 1


def forward_chain():
    return nft("--stateless", "list chain inet outcall forward")


@contextlib.contextmanager
def sysctl(name, value):
    path = Path("/proc/sys/net", name)
    before = path.read_text()
    path.write_text(str(value))
    try:
        yield
    finally:
        path.write_text(before)


def routing_locks():
    return [line for line in run("ip", "rule").stdout.splitlines() if "prohibit" in line]


def links():
    return sorted(path.name for path in Path("/sys/class/net").iterdir())


def children(pid):
    """Those that its main thread started. pgrep takes minutes among many busy containers."""
    with contextlib.suppress(FileNotFoundError):
        return [int(n) for n in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return []


def status(pid):
    """The fields of /proc/PID/status."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, _, value in (line.partition(":") for line in lines)}


def remove_outcall():
    """Removes what a stopped daemon leaves on purpose: its tables, routing rules and bridges."""
    for table in nft("list tables").splitlines():
        if "outcall" in table:
            nft("delete", table)
    for family in ("-4", "-6"):
        for rule in json.loads(run("ip", family, "-json", "rule").stdout):
            if rule["priority"] not in _STOCK_RULE_PRIORITIES:
                run("ip", family, "rule", "delete", "priority", rule["priority"])
    for name in links():
        if name != "docker0" and Path("/sys/class/net", name, "bridge").exists():
            run("ip", "link", "delete", name)
