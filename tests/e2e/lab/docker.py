"""Containers on the lab's Docker engine, and probes that run from inside them."""

import contextlib
import itertools
import json
from socket import AF_INET, AF_INET6, SOCK_STREAM, socket

import dns.message
import dns.query
import dns.rdatatype

from . import layout
from .util import DEADLINE, network_namespace, run

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY")
# Arguments for `docker run` or `docker exec` that point a program at the proxy.
PROXY_ENV = [f"--env={name}={layout.PROXY_URL}" for name in _PROXY_VARIABLES]
# Volumes that let a container of the busybox image run any program of the machine's packages.
MACHINE_PROGRAMS = ["/usr/lib:/lib:ro"] + [
    f"/usr/{name}:/usr/{name}:ro" for name in ("bin", "sbin", "lib", "share")] + [
    f"{source}:{place}:ro" for place, source in layout.NODE_FILES.items()]
IDLE = ["sleep", "86400"]


class Container:
    """A container, however it was made. `name` is the name it had at first."""

    def __init__(self, name):
        details = json.loads(run("docker", "container", "inspect", name).stdout)[0]
        self.id = details["Id"]
        self.name = details["Name"].lstrip("/")
        self._read(details)

    def inspect(self):
        """Docker's view of it now. Also brings `pid` and `ip` up to date, as after a restart."""
        details = json.loads(run("docker", "container", "inspect", self.id).stdout)[0]
        self._read(details)
        return details

    def running(self):
        return self.inspect()["State"]["Running"]

    def exec(self, *command, options=(), check=False, **run_options):
        """Runs a command in it. `options` go to `docker exec`."""
        stdin = ["--interactive"] if "input" in run_options else []
        return run("docker", "exec", *stdin, *options, self.id, *command, check=check,
                   **run_options)

    def sh(self, script, **options):
        return self.exec("sh", "-c", script, **options)

    def python(self, script, *arguments, **options):
        """Needs PYTHON_IMAGE."""
        return self.exec("python3", "-c", script, *arguments, **options)

    def curl(self, *arguments, proxy=None, **options):
        """`proxy` is True to use the proxy, False not to, or None to follow the environment."""
        route = {True: ["--proxy", layout.PROXY_URL], False: ["--noproxy", "*"], None: []}[proxy]
        return self.exec("curl", "-sS", "--max-time", DEADLINE, *route, *arguments, **options)

    def namespace(self):
        """A context in which the test's new sockets and processes use this container's network."""
        return network_namespace(f"/proc/{self.pid}/ns/net")

    def socket(self, kind=SOCK_STREAM, family=AF_INET):
        with self.namespace():
            sock = socket(family, kind)
        sock.settimeout(DEADLINE)
        return sock

    def connect(self, address, port, kind=SOCK_STREAM, timeout=DEADLINE):
        """A socket connected from inside it. `address` is numeric; see `resolve`."""
        with contextlib.ExitStack() as on_failure:
            family = AF_INET6 if ":" in address else AF_INET
            sock = on_failure.enter_context(self.socket(kind, family))
            sock.settimeout(timeout)
            sock.connect((address, port))
            on_failure.pop_all()
        return sock

    def connect_proxy(self):
        return self.connect(layout.GATEWAY, layout.PROXY_PORT)

    def reaches(self, address, port, timeout=DEADLINE):
        """Whether a TCP handshake completes. Capture completes one too, so ask the origin."""
        try:
            self.connect(address, port, timeout=timeout).close()
        except OSError:
            return False
        return True

    def query(self, name, kind="A", server=layout.GATEWAY, port=53, tcp=False, timeout=DEADLINE,
              **options):
        """Sends one DNS query and returns dnspython's message. `options` go to `make_query`."""
        message = dns.message.make_query(name, kind, **options)
        with self.namespace():
            return (dns.query.tcp if tcp else dns.query.udp)(message, server, timeout, port)

    def resolve(self, name, **options):
        """The IPv4 addresses that the DNS filter gives it for `name`."""
        return [record.address for records in self.query(name, **options).answer
                for record in records if record.rdtype == dns.rdatatype.A]

    def _read(self, details):
        networks = details["NetworkSettings"]["Networks"]
        first = networks.get(details["HostConfig"]["NetworkMode"]) or next(
            iter(networks.values()), {})
        self.pid = details["State"]["Pid"]
        self.ip = first.get("IPAddress")


class Docker:
    """Calling it runs the `docker` program."""

    def __init__(self):
        self._numbers = itertools.count(1)

    def __call__(self, *arguments, **options):
        return run("docker", *arguments, **options)

    def run(self, name=None, *options, image=layout.BUSYBOX_IMAGE, command=IDLE):
        """A plain `docker run --detach`, on Docker's own bridge unless `options` say otherwise."""
        name = name or f"agent-{next(self._numbers)}"
        self("run", "--detach", "--name", name, "--stop-timeout", 0, *options, image, *command)
        return Container(name)

    def unmanaged(self, name=None, *options, network=layout.NETWORK, **more):
        """A stranger: on a managed network, without the label."""
        return self.run(name, "--network", network, "--dns", layout.GATEWAY, *options, **more)

    def managed(self, name=None, *options, **more):
        """A managed container by plain `docker run`: root, with no proxy variables."""
        return self.unmanaged(name, "--label", "managed-by=outcalld", *options, **more)

    def names(self):
        return self("ps", "--all", "--format", "{{.Names}}").stdout.split()

    def remove_containers(self):
        # One that is already being removed gives an error, and is gone by the next round.
        for _ in range(50):
            if not (names := self.names()):
                return
            self("rm", "--force", "--volumes", *names, check=False)
        raise AssertionError(f"cannot remove {names}")

    def networks(self):
        """The names of all but Docker's built-in networks."""
        return self("network", "ls", "--filter", "type=custom", "--format",
                    "{{.Name}}").stdout.split()
