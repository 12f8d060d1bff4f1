"""Keeps the daemon busy for a long time, and fails if it errs or grows (docs/security.md)."""

import argparse
import collections
import contextlib
import os
import random
import resource
import statistics
import sys
import tempfile
import threading
import time
import traceback

from lab import eventually, kernel, layout
from lab.daemon import Daemon
from lab.docker import Docker
from lab.internet import Internet
from lab.servers import in_thread
from proxy_tools import descriptors
from traffic import Traffic

# Each step, and the seconds from one start of it to the next.
PACE = {Traffic.allowed_request: 0.02, Traffic.refused_request: 0.04, Traffic.held_connection: 0.15,
        Traffic.reload: 2, Traffic.grant: 1, Traffic.passing_container: 2}
SAMPLES = 90
# How far the last third of the run may lie above the middle one. The first third warms caches.
MEASURES = {"control KiB": 512, "edge KiB": 512, "control descriptors": 4, "edge descriptors": 16}


def read_options():
    parser = argparse.ArgumentParser(prog="scripts/soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=15)
    parser.add_argument("--containers", type=int, default=200, help="at most 250")
    parser.add_argument("--tunnels", type=int, default=10_000, help="held open through the proxy")
    parser.add_argument("--direct", type=int, default=0, help="held open under direct grants")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    if not 1 <= options.containers <= 250 or options.minutes <= 0 \
            or min(options.tunnels, options.direct) < 0 or options.tunnels + options.direct == 0:
        parser.error("it needs 1 to 250 containers, some time, and some connections to hold")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    # The proxy takes 3/8 of the descriptor limit in connections; a hundred are left for requests.
    if (needed := max((options.tunnels + 100) * 8 // 3, options.tunnels + options.direct + 1000)) \
            > most:
        parser.error(f"that needs {needed} descriptors, and `ulimit -Hn` is {most}")
    return options


class Run:
    def __init__(self, daemon, traffic):
        self.daemon = daemon
        self.traffic = traffic
        self.done = collections.Counter()
        self.failures = []
        self.samples = []
        self._over = threading.Event()

    def go(self, seconds, seed):
        threads = [in_thread(self._repeat, step, pause, random.Random(f"{seed} {step.__name__}"))
                   for step, pause in PACE.items()]
        print("seconds", *MEASURES, "failures", sep=" | ")
        start = time.monotonic()
        for number in range(1, SAMPLES + 1):
            time.sleep(max(0, start + seconds * number / SAMPLES - time.monotonic()))
            self.samples.append(self._sample())
            if number % 6 == 0:
                print(round(time.monotonic() - start), *self.samples[-1], len(self.failures),
                      sep=" | ")
        self._over.set()
        for thread in threads:
            thread.join()

    def judge_growth(self):
        third = SAMPLES // 3
        for (name, margin), values in zip(MEASURES.items(), zip(*self.samples)):
            middle, last = (statistics.median_low(values[n * third:][:third]) for n in (1, 2))
            print(f"{name}: {middle} in the middle third, {last} in the last")
            if last > middle + margin:
                self.failures.append(f"{name} grew from {middle} to {last}")

    def _sample(self):
        memory = [int(kernel.status(pid)["RssAnon"].split()[0])
                  for pid in (self.daemon.pid, self.daemon.edge_pid())]
        return (*memory, *descriptors(self.daemon))

    def _repeat(self, step, pause, choices):
        while not self._over.is_set():
            due = time.monotonic() + pause
            try:
                self.done[step.__name__] += step(self.traffic, choices)
            except Exception:
                self.failures.append(f"{time.strftime('%T')} {traceback.format_exc()}")
            self._over.wait(due - time.monotonic())


def soak(options, daemon, internet):
    traffic = Traffic(daemon, Docker(), internet)
    traffic.start_containers(options.containers)
    at_rest = descriptors(daemon)
    traffic.open_connections(options.tunnels, options.direct)
    print(f"{options.containers} containers hold {options.tunnels} tunnels "
          f"and {options.direct} direct connections")
    run = Run(daemon, traffic)
    run.go(options.minutes * 60, options.seed)
    print("checked:", ", ".join(f"{count} {name.replace('_', ' ')}s"
                                for name, count in sorted(run.done.items())))
    run.judge_growth()
    traffic.close_connections()
    try:
        # Idle connections to origins stay in the proxy's pool for a while.
        eventually(lambda: all(now <= then for now, then in zip(descriptors(daemon), at_rest)),
                   f"descriptors to return to {at_rest}", 120)
        assert traffic.refused.seen == [] and not internet.dns.asked(traffic.refused.name), \
            "the refused host was reached"
    except AssertionError as error:
        run.failures.append(f"{error}; descriptors: {descriptors(daemon)}")
    return run.failures + daemon.faults()


def main():
    options = read_options()
    if "OUTCALL_LAB" not in os.environ or not (layout.RUN / "internet.sock").exists():
        return "start this with scripts/soak"
    sys.stdout.reconfigure(line_buffering=True)
    directory = tempfile.mkdtemp()
    os.chmod(directory, 0o755)
    daemon = Daemon(directory).start()
    with contextlib.closing(Internet()) as internet:
        failures = soak(options, daemon, internet)
    if failures:
        complaints = [line for line in daemon.log().splitlines() if "info" not in line]
        print(*failures[:5], *complaints[-40:], sep="\n")
        for kind, count in collections.Counter(f.splitlines()[-1] for f in failures).most_common():
            print(count, "x", kind)
    print(f"{len(failures)} failures")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
