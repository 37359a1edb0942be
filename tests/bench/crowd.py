"""What many clients of one channel cost the daemon, and its other callers."""

import contextlib
import itertools
import os
import resource
import threading
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import psutil

from tests.bench.channel import started_daemon
from tests.bench.workload import in_process

FEW, MANY = 16, 1024
SECONDS = 6
BATCH = {"x": np.zeros(4096, np.uint8)}


@dataclass(frozen=True)
class Shape:
    """Which ends of a channel are the crowd. The other end has one client."""

    ends: tuple[str, ...]
    options: dict = field(default_factory=dict)

    def create(self, client, count, name="c"):
        sizes = {end: count for end in self.ends if end != "consumers"}
        client.create_channel(name, **sizes, **self.options)

    def producers(self, client, count, name="c"):
        ids = (f"p{number:04}" for number in range(count if "producers" in self.ends else 1))
        return [client.producer(name, producer_id=each, transport="grpc") for each in ids]

    def consumers(self, client, count, name="c"):
        if "ranks" in self.ends:
            ranks = range(count)
        else:
            ranks = [None] * (count if "consumers" in self.ends else 1)
        return [client.consumer(name, rank=rank, transport="grpc") for rank in ranks]


SHAPES = {
    "consumers": Shape(("consumers",)),
    "producers": Shape(("producers",)),
    "both": Shape(("producers", "consumers")),
    "ranks": Shape(("ranks",)),
    "producers in a fixed order": Shape(("producers",), {"order": "fixed"}),
    "durable consumers": Shape(("consumers",), {"durable": True}),
    "durable producers": Shape(("producers",), {"durable": True}),
    "durable ranks": Shape(("ranks",), {"durable": True}),
}


def connect(address):
    import headrace

    limit = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))
    return headrace.connect(address)


def cpu_seconds(daemon):
    return sum(psutil.Process(daemon.process.pid).cpu_times()[:2])


def cpu_in_turns(shape, count, channels=1):
    """One batch at a time, so that each takes the same messages whatever the count."""
    with started_daemon("--memory_limit=32GiB") as daemon, contextlib.ExitStack() as stack:
        client, turns = connect(daemon.address), []
        for name in map(str, range(channels)):
            shape.create(client, count, name)
            ends = [
                itertools.cycle([stack.enter_context(end) for end in attach(client, count, name)])
                for attach in (shape.producers, shape.consumers)
            ]
            turns += itertools.islice(zip(*ends, strict=True), count)

        def go_round(pops):
            for producer, consumer in turns:
                producer.push(BATCH)
                producer.flush()
                if pops:
                    consumer.pop().ack()

        for pops in (False, False, True, True):
            go_round(pops)
        batches, cpu, end = 0, cpu_seconds(daemon), time.monotonic() + SECONDS
        while time.monotonic() < end:
            go_round(pops=True)
            batches += len(turns)
        return 1e6 * (cpu_seconds(daemon) - cpu) / batches


def in_turns(name):
    few, many = (cpu_in_turns(SHAPES[name], count) for count in (FEW, MANY))
    # As many sockets and as much memory to go through, but no crowd.
    spread = cpu_in_turns(SHAPES[name], FEW, channels=MANY // FEW)
    return {
        f"{name} in turns, {FEW}: µs of CPU for each batch": few,
        f"{name} in turns, {MANY:,}: the same": many,
        f"{name} in turns: {MANY:,} ÷ {FEW}": many / few,
        f"{name} in turns: {MANY:,} ÷ as many in channels of {FEW}": many / spread,
    }


def run_threads(address, attach, count, work, name):
    import headrace

    # As a job has. In the daemon's scheduling group, 1,024 threads would leave it little CPU.
    os.setsid()

    # Busy threads would keep the GIL from the one that starts the rest.
    go = threading.Event()

    def run(end):
        go.wait()
        with contextlib.suppress(headrace.HeadraceError):
            while True:
                work(end)

    client = connect(address)
    threads = [threading.Thread(target=run, args=[end]) for end in attach(client, count)]
    for thread in threads:
        thread.start()
    client.create_channel(name)
    go.set()
    for thread in threads:
        thread.join()


def push_one(producer):
    producer.push(BATCH)


def pop_one(consumer):
    consumer.pop()


def status_and_cpu_flat_out(shape, count):
    """Each client has a thread, and goes as fast as it can."""
    with started_daemon() as daemon:
        client = connect(daemon.address)
        shape.create(client, count)
        with (
            in_process(run_threads, daemon.address, shape.producers, count, push_one, "pushing"),
            in_process(run_threads, daemon.address, shape.consumers, count, pop_one, "popping"),
        ):
            while client.status()["channel_count"] < 3:
                time.sleep(0.1)
            batches, cpu = client.get_channel("c")["accepted_batches"], cpu_seconds(daemon)
            calls, end = [], time.monotonic() + SECONDS
            while (start := time.monotonic()) < end:
                client.status()
                calls.append(time.monotonic() - start)
                time.sleep(0.01)
            seconds = cpu_seconds(daemon) - cpu
            batches = client.get_channel("c")["accepted_batches"] - batches
            client.delete_channel("c")
    return 1e3 * np.quantile(calls, 0.99), 1e6 * seconds / batches


def flat_out(name):
    figures, cpu = {}, {}
    for count in (FEW, MANY):
        status, cpu[count] = status_and_cpu_flat_out(SHAPES[name], count)
        figures[f"{name} flat out, {count:,}: ms for a status call, 99th percentile"] = status
        figures[f"{name} flat out, {count:,}: µs of CPU for each batch"] = cpu[count]
    return figures | {f"{name} flat out: {MANY:,} ÷ {FEW}": cpu[MANY] / cpu[FEW]}


CASES = {f"crowd of {name} in turns": partial(in_turns, name) for name in SHAPES}
CASES |= {f"crowd of {name} flat out": partial(flat_out, name) for name in ("consumers", "producers")}
