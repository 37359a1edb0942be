"""Keeps every service of one daemon busy, and checks that memory and descriptors stay flat."""

import argparse
import multiprocessing
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from tqdm import trange

import headrace
from tests.faults.soak_loads import CHANNELS, LOADS
from tests.support.processes import Daemon, eventually, status_kib

# A load that does nothing for this long has hung.
PATIENCE_SECONDS = 60
# How far a figure's median may rise from the second quarter to the last. The first is for filling
# the histories, which are bounded.
TOLERANCE = 0.1


@dataclass(frozen=True)
class Site:
    """What a load's process knows of the daemon, and a folder for its files."""

    address: str
    log: Path
    folder: Path


class Load:
    def __init__(self, site, function, *args):
        context = multiprocessing.get_context("spawn")
        self.done = context.Value("q", lock=False)
        self.process = context.Process(target=work, args=(self.done, function, site, *args))
        self.process.start()
        self._seen, self._seen_at = 0, time.monotonic()

    def healthy(self):
        if self.done.value > self._seen:
            self._seen, self._seen_at = self.done.value, time.monotonic()
        return self.process.is_alive() and time.monotonic() - self._seen_at < PATIENCE_SECONDS


def work(done, function, *args):
    for _ in function(*args):
        done.value += 1


def sample(daemon, loads):
    def totals(who, pids):
        def count(folder):
            return sum(len(os.listdir(f"/proc/{pid}/{folder}")) for pid in pids)

        return {
            f"{who} heap and stacks, MiB": sum(status_kib(pid, "RssAnon") for pid in pids) / 1024,
            f"{who} descriptors": count("fd"),
            f"{who} threads": count("task"),
        }

    return {
        **totals("The daemon's", [daemon.process.pid]),
        "The daemon's arenas, MiB": daemon.arena_bytes() / 2**20,
        **totals("The clients'", [load.process.pid for load in loads.values()]),
    }


def run(folder, seconds, *flags):
    """Returns how much each load did, and each figure's median in each quarter of the time."""
    daemon = Daemon(folder / "state", "--http_listen=127.0.0.1:0", *flags)
    loads, samples = {}, []
    try:
        client = headrace.connect(daemon.address)
        for name, options in CHANNELS.items():
            client.create_channel(name, capacity_bytes=32 << 20, durable=options["durable"])
        site = Site(daemon.address, daemon.log, folder)
        loads.update((name, Load(site, *load)) for name, load in LOADS.items())
        eventually(lambda: all(load.done.value for load in loads.values()), PATIENCE_SECONDS)
        for _ in trange(seconds, leave=False, disable=None):
            time.sleep(1)
            failed = [name for name, load in loads.items() if not load.healthy()]
            assert not failed, f"failed or hung: {failed}"
            samples.append(sample(daemon, loads))
    finally:
        for load in loads.values():
            load.process.kill()
            load.process.join()
        daemon.stop()
    quarters = {
        name: [np.median(part) for part in np.array_split([one[name] for one in samples], 4)]
        for name in samples[0]
    }
    return {name: load.done.value for name, load in loads.items()}, quarters


def growing(quarters):
    return [
        name for name, (_, early, _, late) in quarters.items() if late > early * (1 + TOLERANCE)
    ]


def main():
    parser = argparse.ArgumentParser(prog="./dev soak", description=__doc__)
    parser.add_argument("seconds", type=int, nargs="?", default=1200, help="default 1200")
    with tempfile.TemporaryDirectory() as folder:
        done, quarters = run(Path(folder), parser.parse_args().seconds)
    for name, count in done.items():
        print(f"{name:36}{count:>10,}")
    print("\nMedians of each quarter")
    for name, medians in quarters.items():
        print(f"{name:36}", *(f"{median:8.1f}" for median in medians))
    if grown := growing(quarters):
        sys.exit(f"Not flat: {'; '.join(grown)}")


if __name__ == "__main__":
    main()
