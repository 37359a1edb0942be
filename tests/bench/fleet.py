"""How long a change at one daemon takes to reach every rank of a fleet."""

import contextlib
import multiprocessing
import statistics
import tempfile
import time
from pathlib import Path

from tests.support.etcd import Etcd
from tests.support.processes import Daemon, eventually

DAEMONS = 4
RANKS_EACH = 64
CHANGES = 20
STEP_SECONDS = 0.01
PASS = "MulAddFusion"


def host(address, first_rank, pipe):
    """Steps its ranks, and sends the time at which the last has applied each change."""
    import headrace

    client = headrace.connect(address)
    jobs = [client.job("bench", rank=first_rank + i) for i in range(RANKS_EACH)]
    for change in range(CHANGES):
        while any(job.pass_enabled(PASS) != bool(change % 2) for job in jobs):
            time.sleep(STEP_SECONDS)
            for job in jobs:
                job.step()
        pipe.send(time.monotonic())


def etcd_writes(etcd, action):
    before = etcd.revision()
    action()
    return etcd.revision() - before


def spread():
    import headrace

    spawn = multiprocessing.get_context("spawn")
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        etcd = stack.enter_context(Etcd(folder / "etcd"))
        pipes = []
        for number in range(DAEMONS):
            daemon = Daemon(folder / f"state{number}", f"--settings_store={etcd.url}")
            stack.callback(daemon.stop)
            ours, theirs = spawn.Pipe()
            process = spawn.Process(target=host, args=(daemon.address, number * RANKS_EACH, theirs))
            process.start()
            stack.callback(process.kill)
            pipes.append(ours)
        client = headrace.connect(daemon.address)
        everyone = [DAEMONS * RANKS_EACH]
        eventually(lambda: [job["attached_count"] for job in client.list_jobs()] == everyone, 120)
        time.sleep(4)
        idle_writes = etcd_writes(etcd, lambda: time.sleep(4))
        start = time.monotonic()
        assert len(client.dump_status("bench")["ranks"]) == DAEMONS * RANKS_EACH
        status_seconds = time.monotonic() - start
        delays = []
        for change in range(CHANGES):
            start = time.monotonic()
            client.set_pass("bench", PASS, bool(change % 2))
            assert all(pipe.poll(60) for pipe in pipes)
            delays.append(max(pipe.recv() for pipe in pipes) - start)
            time.sleep(0.2)
    ranks = f"{DAEMONS * RANKS_EACH} ranks on {DAEMONS} daemons"
    return {
        f"A change reaches {ranks}, median, ms": statistics.median(delays) * 1e3,
        f"A change reaches {ranks}, slowest of {CHANGES}, ms": max(delays) * 1e3,
        f"dump status of {ranks}, ms": status_seconds * 1e3,
        "Writes to etcd in 4 s while they step": idle_writes,
    }


CASES = {"fleet": spread}
