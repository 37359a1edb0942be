"""Kills clients and the daemon, and cuts connections, while checksummed batches flow."""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

import headrace
from tests.faults import checker, workers
from tests.support.processes import ROOT, Daemon
from tests.support.proxy import Proxy

# Name to ranks, and each group's consumers per rank.
CHANNELS = {"fanout": (1, {"single": 1, "shared": 2}), "ranked": (2, {"job": 1})}
SHARDS = 2
FAULTS = {"producer killed": 3, "consumer killed": 3, "daemon killed": 1, "connections cut": 3}


def roles():
    for channel, (ranks, groups) in CHANNELS.items():
        for shard in range(SHARDS):
            yield {"channel": channel, "shard": shard}
        for group, sharers in groups.items():
            for rank in list(range(ranks)) * sharers:
                yield {"channel": channel, "group": group, "rank": rank}


class Worker:
    def __init__(self, role, address, folder, rng):
        self.role, self._arguments, self._rng = role, [address, folder], rng
        self.start()

    def start(self):
        role = json.dumps({**self.role, "transport": self._rng.choice(["grpc", "shm"])})
        command = [sys.executable, "-m", workers.__name__, *self._arguments, role]
        self.process = subprocess.Popen(command, cwd=ROOT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def running(self):
        if self.process.poll() == workers.TRY_AGAIN:
            self.start()
        assert self.process.poll() in (None, 0), f"{self.role} failed"
        return self.process.returncode is None


def inject(fault, rng, daemon, proxy, team):
    if fault == "daemon killed":
        daemon.restart()
    elif fault == "connections cut":
        proxy.cut()
    else:
        victim = rng.choice(
            [w for w in team if ("shard" in w.role) == (fault == "producer killed")]
        )
        victim.kill()
        victim.start()


def run(folder, seconds, seed):
    """Returns the faults injected, and every client's history."""
    rng = random.Random(seed)
    faults = Counter()
    daemon = Daemon(folder / "state", "--data_threads=2")
    team = []
    try:
        client = headrace.connect(daemon.address)
        for name, (ranks, groups) in CHANNELS.items():
            options = {"ranks": ranks, "groups": list(groups), "remainder": "pad"}
            client.create_channel(name, 8, 8 << 20, SHARDS, durable=True, **options)
        with Proxy(daemon.address) as proxy, tqdm(total=seconds, leave=False, disable=None) as bar:
            team += [Worker(role, proxy.address, folder, rng) for role in roles()]
            deck = []
            deadline = time.monotonic() + seconds
            while time.monotonic() < deadline or len(faults) < len(FAULTS):
                time.sleep(rng.uniform(0.05, 0.7))
                assert all(worker.running() for worker in team)
                deck = deck or rng.sample(
                    list(FAULTS), sum(FAULTS.values()), counts=FAULTS.values()
                )
                faults[deck[-1]] += 1
                inject(deck.pop(), rng, daemon, proxy, team)
                bar.update(min(seconds, int(seconds - deadline + time.monotonic())) - bar.n)
            await_attachments(client, len(team))
            (folder / "stop").touch()
            deadline = time.monotonic() + 120
            while sum(worker.running() for worker in team):
                assert time.monotonic() < deadline, f"hung: {client.list_channels()}"
                time.sleep(0.05)
    finally:
        for worker in team:
            worker.kill()
        daemon.stop()
    # A kill can cut a history's last line short.
    lines = (line for path in folder.glob("*.jsonl") for line in path.read_text().split("\n")[:-1])
    return faults, [json.loads(line) for line in lines]


def await_attachments(client, count):
    """A consumer that attached after the data's end would rightly be refused."""
    deadline = time.monotonic() + 120
    while count != sum(
        len(channel["producers"]) + sum(len(group["consumers"]) for group in channel["groups"])
        for channel in client.list_channels()
    ):
        assert time.monotonic() < deadline, f"hung: {client.list_channels()}"
        time.sleep(0.5)


def main():
    parser = argparse.ArgumentParser(prog="./dev chaos", description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=600, help="default 600")
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults (default 1)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        faults, events = run(Path(folder), options.seconds, options.seed)
    pops = [event for event in events if event["kind"] == "popped"]
    violations = checker.check(events, CHANNELS)
    totals = {
        "batches": len({(pop["channel"], pop["sequence"]) for pop in pops}),
        "deliveries": len(pops),
        "flagged deliveries": sum(pop["redelivered"] for pop in pops),
    }
    for name, count in {**dict(sorted(faults.items())), **totals, **violations}.items():
        print(f"{name:30}{count:>10,}")
    return violations.total() > 0


if __name__ == "__main__":
    sys.exit(main())
