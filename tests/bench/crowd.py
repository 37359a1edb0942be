"""What many clients of one channel cost the daemon, and its other callers."""

import contextlib
import ctypes
import itertools
import os
import resource
import threading
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from tests.bench.channel import started_daemon
from tests.bench.workload import in_process

FEW, MANY = 16, 1024
SECONDS = 6
STEP_SECONDS = 0.25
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
    """/proc counts in hundredths, which is too coarse for a few slow clients."""
    clock = ctypes.c_int()
    assert ctypes.CDLL(None).clock_getcpuclockid(daemon.process.pid, ctypes.byref(clock)) == 0
    return time.clock_gettime(clock.value)


def with_ratio(title, cpu):
    figures = {f"{title}, {count:,}: µs of CPU for each batch": cpu[count] for count in cpu}
    return figures | {f"{title}: {MANY:,} ÷ {FEW}": cpu[MANY] / cpu[FEW]}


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
    cpu = {count: cpu_in_turns(SHAPES[name], count) for count in (FEW, MANY)}
    # As many sockets and as much memory to go through, but no crowd.
    spread = cpu_in_turns(SHAPES[name], FEW, channels=MANY // FEW)
    against_spread = {
        f"{name} in turns: {MANY:,} ÷ as many in channels of {FEW}": cpu[MANY] / spread
    }
    return with_ratio(f"{name} in turns", cpu) | against_spread


def run_threads(address, name, end, count, step_seconds):
    import headrace

    # As a job has. In the daemon's scheduling group, 1,024 threads would leave it little CPU.
    os.setsid()

    # Busy threads would keep the GIL from the one that starts the rest.
    go = threading.Event()

    def run(number, attached):
        go.wait()
        time.sleep(step_seconds * number / count)
        with contextlib.suppress(headrace.HeadraceError):
            while True:
                attached.push(BATCH) if end == "producers" else attached.pop()
                if step_seconds:
                    time.sleep(step_seconds)

    client = connect(address)
    ends = getattr(SHAPES[name], end)(client, count)
    threads = [threading.Thread(target=run, args=each) for each in enumerate(ends)]
    for thread in threads:
        thread.start()
    client.create_channel(end)
    go.set()
    for thread in threads:
        thread.join()


@contextlib.contextmanager
def running_threads(name, count, step_seconds):
    """Gives the daemon and a client of it. The channel's other end goes flat out."""
    with started_daemon() as daemon, contextlib.ExitStack() as stack:
        client = connect(daemon.address)
        SHAPES[name].create(client, count)
        for end in ("producers", "consumers"):
            step = step_seconds if end == name else 0
            stack.enter_context(in_process(run_threads, daemon.address, name, end, count, step))
        stack.callback(client.delete_channel, "c")
        while client.status()["channel_count"] < 3:
            time.sleep(0.1)
        yield daemon, client


def cpu_during(daemon, client, wait):
    batches, cpu = client.get_channel("c")["accepted_batches"], cpu_seconds(daemon)
    wait()
    seconds = cpu_seconds(daemon) - cpu
    return 1e6 * seconds / (client.get_channel("c")["accepted_batches"] - batches)


def time_status_calls(client, calls):
    end = time.monotonic() + SECONDS
    while (start := time.monotonic()) < end:
        client.status()
        calls.append(time.monotonic() - start)
        time.sleep(0.01)


def at_a_pace(name):
    cpu = {}
    for count in (FEW, MANY):
        with running_threads(name, count, STEP_SECONDS) as (daemon, client):
            time.sleep(2)  # A producer first fills the channel, which is no steady state.
            cpu[count] = cpu_during(daemon, client, partial(time.sleep, SECONDS))
    return with_ratio(f"{name} at a pace", cpu)


def flat_out(name):
    figures, cpu = {}, {}
    for count in (FEW, MANY):
        with running_threads(name, count, 0) as (daemon, client):
            calls = []
            cpu[count] = cpu_during(daemon, client, partial(time_status_calls, client, calls))
        status = 1e3 * np.quantile(calls, 0.99)
        figures[f"{name} flat out, {count:,}: ms for a status call, 99th percentile"] = status
    return figures | with_ratio(f"{name} flat out", cpu)


CASES = {f"crowd of {name} in turns": partial(in_turns, name) for name in SHAPES}
for each in ("consumers", "producers"):
    CASES[f"crowd of {each} at a pace"] = partial(at_a_pace, each)
    CASES[f"crowd of {each} flat out"] = partial(flat_out, each)
