"""Many changes at once, and one container that takes all it can."""

import os
import random
from concurrent.futures import ThreadPoolExecutor

import pytest

from lab import eventually, kernel, layout
from proxy_tools import FULL_SIZE
from siege import carrying, measured

SEED = int(os.environ.get("OUTCALL_SEED", 1))
STEPS = 60 if FULL_SIZE else 25
# The address that shares its first DNS queue with the scout's.
FLOODER = "10.200.0.42"


class Changes:
    """Each job owns its ports, so it knows which of its lines must live and which must not."""

    def __init__(self, siege):
        self.siege = siege
        self.daemon = siege.daemon
        self.live = []
        self.ended = []

    def grant_and_revoke(self, choices, ports):
        held = {}
        for _ in range(STEPS):
            container = choices.choice([self.siege.scout, self.siege.neighbour])
            key = (container, choices.choice(ports))
            handle, lines = held.pop(key, (None, []))
            assert all(line.carries() for line in lines)
            if handle and choices.random() < 0.6:
                assert self.daemon.post("/api/v1/rules/revoke", {"nft_handle": handle})["removed"]
                self.ended += lines
                continue
            again = self.daemon.grant(container, self.siege.far.address, key[1])
            assert handle in (None, again)
            held[key] = (again, [*lines, self.siege.line(*key)])
        self.live += [line for _, lines in held.values() for line in lines]

    def reload(self, choices):
        [rule] = self.siege.rules
        for _ in range(STEPS // 2):
            self.daemon.set_rules([rule])
            container = choices.choice([self.siege.scout, self.siege.neighbour])
            lines = [self.siege.line(container), self.siege.line(container, 443)]
            self.daemon.set_rules([rule | {"hosts": [self.siege.site.name]}])
            self.ended += lines

    def churn(self, choices, port):
        docker = self.siege.docker
        for _ in range(STEPS // 8):
            container = docker.managed(f"passer-{choices.randrange(2)}")
            self.daemon.grant(container, self.siege.far.address, port)
            self.siege.use(container)
            line = self.siege.line(container, port)
            if choices.random() < 0.5:
                docker("kill", container.id)
            docker("rm", "--force", container.id)
            self.ended.append(line)


def test_reloads_grants_revocations_and_churn_at_once(daemon, siege):
    print(f"OUTCALL_SEED={SEED}")
    changes = Changes(siege.begin(daemon))
    jobs = [(changes.reload,), (changes.churn, 6000)]
    jobs += [(changes.grant_and_revoke, range(first, first + 3)) for first in (6010, 6020, 6030)]
    with ThreadPoolExecutor(len(jobs)) as pool:
        for job in [pool.submit(job, random.Random(f"{SEED} {number}"), *arguments)
                    for number, (job, *arguments) in enumerate(jobs)]:
            job.result()

    eventually(lambda: {grant["container"] for grant in daemon.grants()}
               <= {siege.scout.name, siege.neighbour.name}, "the last container's grants to end")
    eventually(lambda: kernel.grant_handles() == {grant["nft_handle"] for grant in daemon.grants()},
               "the kernel and the list to agree")
    assert changes.live and all(line.carries() for line in changes.live)
    assert changes.ended and carrying(changes.ended) == []
    assert "restoring" not in daemon.log()
    siege.end()


@pytest.mark.parametrize("flood", ["dns", "connections", "agent_socket", "slowly"])
def test_one_container_floods(daemon, siege, internet, flood):
    def upstream(query):
        if query.name.endswith(".fresh.test"):
            internet.dns.set(query.name, "A", siege.site.address)
        return None if query.name.endswith(".silent.test") else internet.dns.answer(query)

    internet.dns.handle("*", upstream)
    siege.rules[0]["hosts"] += ["*.silent.test", "*.fresh.test"]
    scout = siege.begin(daemon).scout
    flooder = siege.run_program("flooder-1", FLOODER, *daemon.agent_mounts(),
                                command=["flooder.py", flood, layout.GATEWAY])
    eventually((siege.directory / "flooding").exists, "the flood", 90)
    if flood == "dns":
        eventually(lambda: siege.verdicts(scout) == ("NOERROR", 200),
                   "the flood's first queries to leave the shared queue", 60)

    for number in range(6 if FULL_SIZE else 3):
        siege.use(scout)
        assert scout.resolve(f"n{number}.fresh.test") == [siege.site.address]
        assert scout.resolve(siege.site.name, tcp=True) == [siege.site.address]
        with measured(f"permission check by `docker exec`, beside the flood {flood}"):
            scout.exec("outcall", "fetch", "http://site.test/", check=True)

    eventually((siege.directory / "limited").exists, "the flooder to meet its limit")
    assert flooder.running()
    siege.docker("rm", "--force", flooder.id)
    siege.end()
