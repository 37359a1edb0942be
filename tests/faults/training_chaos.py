"""Kills a job's ranks, feeders and daemons, and judges what its checkpoints have trained on."""

import argparse
import contextlib
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from tqdm import tqdm

import headrace
from tests.faults import training_checker, training_workers
from tests.faults.training_workers import SHARDS, TRY_AGAIN
from tests.support import forks
from tests.support.processes import Daemon
from tests.support.proxy import Proxy

FAULTS = {
    "rank killed": 3,
    "ranks changed": 2,
    "feeder killed": 3,
    "daemon killed": 2,
    "state folder lost": 1,
    "connections cut": 1,
}
_HANG_SECONDS = 60

forks.preload(training_workers.__name__)


class Run:
    """Starts again whatever has died, as a scheduler does."""

    def __init__(self, folder, hosts, rng, skips, stack):
        self.folder, self.rng, self.skips = folder, rng, skips
        self.daemons, self.feeders, self.ranks, self.attempts = [], [], [], 0
        for host in range(hosts):
            self.daemons.append(Daemon(folder / f"state{host}"))
            stack.callback(self.daemons[-1].stop)
        self.proxies = [stack.enter_context(Proxy(daemon.address)) for daemon in self.daemons]
        stack.callback(lambda: self.kill(self.feeders + self.ranks))
        self.choose_options()
        self.start_ranks()
        self.feeders += [self.start_feeder(number) for number in range(len(SHARDS))]

    def start(self, function, *arguments):
        process = forks.processes.Process(target=function, args=arguments, daemon=True)
        process.start()
        return process

    def kill(self, processes):
        for process in processes:
            process.kill()
            process.join()

    def start_feeder(self, number):
        return self.start(training_workers.feed, [each.address for each in self.proxies], number)

    def choose_options(self):
        shared = {"producers": len(SHARDS), "remainder": "pad", "run": self.attempts}
        shared |= {"order": self.rng.choice(["arrival", "fixed"])}
        self.options = [
            shared | {"ranks": self.rng.randint(1, 3), "durable": self.rng.random() < 0.5}
            for _ in self.daemons
        ]

    def start_ranks(self):
        self.kill(self.ranks)
        saved = sorted(self.folder.glob("checkpoint-*"))
        checkpoint = {"lineage": [], "data": None}
        if saved:
            # Now and then the latest is no good.
            path = self.rng.choice(saved[-20:]) if self.rng.random() < 0.1 else saved[-1]
            checkpoint = json.loads(path.read_text())
        places = [
            (proxy.address, local_rank, options)
            for proxy, options in zip(self.proxies, self.options, strict=True)
            for local_rank in range(options["ranks"])
        ]
        self.attempts += 1
        shared = forks.processes.Barrier(len(places)), forks.processes.RawValue("b")
        self.attempt = training_workers.Attempt(
            self.folder, self.attempts, checkpoint, self.skips, *shared
        )
        self.ranks = [
            self.start(training_workers.train, self.attempt, rank, *place)
            for rank, place in enumerate(places)
        ]

    def supervise(self):
        statuses = [process.exitcode for process in self.feeders + self.ranks]
        assert set(statuses) <= {None, 0, -9, TRY_AGAIN}, "a process has failed, and printed why"
        for number, feeder in enumerate(self.feeders):
            if feeder.exitcode:
                self.feeders[number] = self.start_feeder(number)
        if any(rank.exitcode for rank in self.ranks):
            self.start_ranks()

    def wait(self, done):
        deadline = time.monotonic() + _HANG_SECONDS
        while not done():
            assert time.monotonic() < deadline, f"hung: {self.describe()}"
            self.supervise()
            time.sleep(0.005)

    def await_steps(self):
        log = lambda: self.folder / f"steps-{self.attempts}-0"  # noqa: E731
        count = lambda: log().read_bytes().count(b"\n") if log().exists() else 0  # noqa: E731
        attempt, first = self.attempts, count()
        self.wait(lambda: count() > (first if self.attempts == attempt else 0) + 20)

    def feeders_attached(self):
        wanted = {feeder.pid for feeder in self.feeders}
        return all(
            {each["process"]["pid"] for channel in channels for each in channel["producers"]}
            == wanted
            for channels in self.describe()
        )

    def describe(self):
        return [headrace.connect(daemon.address).list_channels() for daemon in self.daemons]

    def inject(self, fault):
        daemon = self.rng.choice(self.daemons)
        if fault == "rank killed":
            self.kill([self.rng.choice(self.ranks)])
        elif fault == "ranks changed":
            self.kill(self.ranks)
            self.choose_options()
            self.start_ranks()
        elif fault == "feeder killed":
            self.kill([self.rng.choice(self.feeders)])
        elif fault == "connections cut":
            self.rng.choice(self.proxies).cut()
        else:
            daemon.stop()
            if fault == "state folder lost":
                shutil.rmtree(daemon.state_dir)
            daemon.start()


def run(folder, hosts, count, seed, skips=False):
    """Returns the faults that it has injected. The folder then has what the checker needs."""
    rng, faults, deck = random.Random(seed), Counter(), []
    with contextlib.ExitStack() as stack:
        job = Run(folder, hosts, rng, skips, stack)
        for _ in tqdm(range(count), leave=False, disable=None):
            # The others strike while the job recovers from the last.
            if rng.random() < 0.5:
                job.await_steps()
            due = time.monotonic() + rng.uniform(0, 0.15)
            job.wait(lambda: time.monotonic() > due)  # noqa: B023
            deck = deck or rng.sample(list(FAULTS), sum(FAULTS.values()), counts=FAULTS.values())
            faults[deck[-1]] += 1
            job.inject(deck.pop())
        job.await_steps()
        # The channel may hold whole epochs. A feeder that came after the end would wait on.
        job.wait(job.feeders_attached)
        (folder / "stop").touch()
        job.wait(lambda: all(each.exitcode == 0 for each in job.ranks + job.feeders))
    return faults


def main():
    parser = argparse.ArgumentParser(prog="./dev training_chaos", description=__doc__)
    parser.add_argument("faults", type=int, nargs="?", default=1000, help="default 1000")
    parser.add_argument("--hosts", type=int, default=1, help="the daemons (default 1)")
    parser.add_argument("--seed", type=int, default=1, help="chooses the faults (default 1)")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        faults = run(Path(folder), options.hosts, options.faults, options.seed)
        totals, violations = training_checker.check(Path(folder))
    for name, count in {**dict(sorted(faults.items())), **totals, **violations}.items():
        print(f"{name:30}{count:>10,}")
    return violations.total() > 0


if __name__ == "__main__":
    sys.exit(main())
