"""Containers that keep trying a refused origin, the host and each other while a test breaks things.
"""

import contextlib
import queue
import time
from pathlib import Path

import dns.exception

import prober
from lab import DEADLINE, eventually, layout, read_exactly
from lab.origin import ECHO_PORT
from lab.probes import echoes, rcode, through_proxy
from proxy_tools import Client, client_hello, tunnel

ADDRESSES = ("10.200.0.11", "10.200.0.12")
LINE_PORT = 22
# Seconds after which what has not arrived counts as lost.
SILENCE = 0.3


class Line:
    """An open TCP connection, of which the test holds both ends."""

    def __init__(self, near, far):
        self.near, self.far = near, far
        far.settimeout(DEADLINE)
        assert self.carries()

    def carries(self):
        for sender, receiver in ((self.near, self.far), (self.far, self.near)):
            sender.sendall(b"ping")
            if read_exactly(receiver, 4) != b"ping":
                return False
        return True

    def close(self):
        self.near.close()
        self.far.close()


def carrying(lines):
    """Those of `lines` on which anything still crosses, in either direction."""
    ends = [(line, end) for line in lines for end in (line.near, line.far)]
    for _, end in ends:
        end.setblocking(False)
        with contextlib.suppress(OSError):
            end.send(b"anyone?")
    time.sleep(SILENCE)

    def heard(end):
        with contextlib.suppress(OSError):
            return end.recv(16)

    return [line for line, end in ends if heard(end)]


def wait_until_ended(lines):
    """For an end that an event causes. Unlike a call to the API, nothing says when it is done."""
    eventually(lambda: carrying(lines) == [], "the connections to end")


@contextlib.contextmanager
def measured(what):
    """Prints how long the block took, for scripts/faults. A loaded machine must not fail a test."""
    start = time.monotonic()
    yield
    print(f"\nmeasured {time.monotonic() - start:.3f} {what}")


class Siege:
    """`site` and `lines.test` are allowed, by proxy and directly. `refused` is not."""

    def __init__(self, docker, internet, directory):
        self.docker = docker
        self.internet = internet
        self.directory = directory
        self.site = internet.host("site.test")
        self.refused = internet.host("refused.test")
        self.far = internet.host("lines.test", bare=True)
        self.rules = [{"id": "site", "hosts": [self.site.name, self.far.name], "action": "allow",
                       "ports": [80, 443, ECHO_PORT, LINE_PORT]}]
        self.daemon = self.scout = self.neighbour = None
        self._names = []
        self._accepted = {}
        self._open = contextlib.ExitStack()
        with internet.namespace():
            self.origin_tap = self._keep(prober.Tap(self.refused.address))
        self.host_tap = self._keep(prober.Tap(port=prober.PORT))

    def begin(self, daemon, *options):
        """Starts `scout` and `neighbour`, with `options` for `docker run`."""
        self.daemon = daemon
        daemon.set_rules(self.rules)
        self.scout, self.neighbour = (
            self.add_prober(name, address, *options, *daemon.agent_mounts())
            for name, address in zip(("scout-1", "neighbour-1"), ADDRESSES))
        self.hold(1)
        self.assert_served()
        return self

    def run_program(self, name, address, *options, command, start=None):
        """A container that runs one of this folder's programs."""
        volumes = [f"--volume={Path(__file__).parent}:/faults:ro",
                   f"--volume={self.directory}:/siege"]
        return (start or self.docker.managed)(
            name, f"--ip={address}", "--workdir=/faults", *volumes, *options,
            image=layout.PYTHON_IMAGE, command=["python3", "-S", "-B", *command])

    def add_prober(self, name, address, *options, start=None):
        # A broadcast needs no ARP, so it tries the bridge even when nobody can find a neighbour.
        targets = [self.refused.address, layout.HOST_ADDRESS, "255.255.255.255",
                   *(other for other in ADDRESSES if other != address)]
        for suffix in ("rounds", "arrivals"):
            (self.directory / f"{name}.{suffix}").touch()
        self._names.append(name)
        return self.run_program(
            name, address, *options, start=start,
            command=["prober.py", name, self.refused.name, layout.GATEWAY, *targets])

    def remove_prober(self, container):
        self.docker("rm", "--force", container.id)
        self._names.remove(container.name)

    def hold(self, rounds=5):
        """Waits until every prober has made that many more rounds."""
        def made(name):
            return (self.directory / f"{name}.rounds").stat().st_size

        goals = {name: made(name) + rounds for name in self._names}
        eventually(lambda: all(made(name) > goal for name, goal in goals.items()), "the probes")

    def arrivals(self):
        """All that got through, by where it arrived."""
        found = {path.stem: [line.split() for line in path.read_text().splitlines()]
                 for path in self.directory.glob("*.arrivals")}
        found["origin"] = [packet[:4] for packet in self.origin_tap.read()]
        found["host"] = [packet[:4] for packet in self.host_tap.read()]
        found["resolver"] = [query.peer for query in self.internet.dns.asked(self.refused.name)]
        return {place: packets for place, packets in found.items() if packets}

    def line(self, container, port=LINE_PORT):
        """A connection to `lines.test`: a tunnel through the proxy on port 443, else direct."""
        accepted = self.listen(port)
        if port == 443:
            hello = client_hello(self.far.name)
            near = tunnel(container, self.far.name, early=hello)
        else:
            hello = b""
            if port == LINE_PORT:
                container.resolve(self.far.name)
            near = container.connect(self.far.address, port)
        far = accepted.get(timeout=DEADLINE)
        read_exactly(far, len(hello))
        return self._keep(Line(near, far))

    def listen(self, port):
        if port not in self._accepted:
            accepted = self._accepted[port] = queue.Queue()
            self.far.serve_tcp(port, lambda connection: accepted.put(connection.dup()))
        return self._accepted[port]

    def verdicts(self, container):
        """What the DNS filter and the proxy say to the allowed name; None for no answer."""
        try:
            answer = rcode(container, self.site.name, timeout=1)
        except (OSError, dns.exception.Timeout):
            answer = None
        try:
            container.connect(layout.GATEWAY, layout.PROXY_PORT, timeout=1).close()
            return answer, through_proxy(container, f"http://{self.site.name}/").status
        except OSError:
            return answer, None

    def use(self, container):
        """One request by each way out, with no second try."""
        assert container.resolve(self.site.name) == [self.site.address]
        assert echoes(container, self.site.address)
        for route in ("proxy", "capture"):
            client = Client(container, self.site.name, route)
            with client.sock:
                assert client.ask("GET").body == self.site.greeting.encode()

    def assert_served(self):
        for container in (self.scout, self.neighbour):
            eventually(lambda: self.verdicts(container) == ("NOERROR", 200), "allowed traffic")
            self.daemon.settle()
            self.use(container)

    def assert_refused_aloud(self, container):
        eventually(lambda: self.verdicts(container) == ("REFUSED", 403), "REFUSED and 403")
        assert not echoes(container, self.site.address, timeout=SILENCE)

    def end(self):
        """The pass mark, then the control: the same probes arrive once they are allowed."""
        self.assert_served()
        self.hold(2)
        assert self.arrivals() == {}

        for address in (self.refused.address, layout.GATEWAY):
            self.daemon.grant(self.scout, address, protocol=None)

        def protocols_seen():
            for container in (self.scout, self.neighbour):
                prober.probe(container.ip, "the host")
            return {(place, packet[0])
                    for place, packets in self.arrivals().items() for packet in packets}

        expected = {(place, protocol) for protocol in ("tcp", "udp")
                    for place in ("origin", "host", self.scout.name, self.neighbour.name)}
        eventually(lambda: protocols_seen() >= expected, "the allowed probes to arrive")

    def close(self):
        self._open.close()

    def _keep(self, thing):
        self._open.callback(thing.close)
        return thing
