"""What keeps each service busy in a soak. Each generator yields once for each piece of work."""

import itertools
import random
import shutil
import time

import numpy as np

import headrace
from tests.support.batches import fill, number_of, numbered, numbers
from tests.support.traces import Trace
from tests.support.web import Web

JOB = "soak"
SIZES = [4 << 10, 100 << 10, 588 << 10, 4 << 20]
# Clients leave and attach again, which is where descriptors and arenas would be lost.
BATCHES_PER_ATTACHMENT = 400
CHANNELS = {
    "remote": {"push": "grpc", "pop": "shm", "durable": False},
    "local": {"push": "shm", "pop": "shm", "durable": False},
    "durable": {"push": "grpc", "pop": "grpc", "durable": True},
}


def produce(site, channel):
    client, rng = headrace.connect(site.address), random.Random(1)
    while True:
        producer = client.producer(channel, producer_id="p", transport=CHANNELS[channel]["push"])
        first = producer.accepted
        for number in range(first, first + BATCHES_PER_ATTACHMENT):
            size = rng.choice(SIZES)
            if number % 2:
                producer.push(numbered(number, size), copy=False)
            else:
                with producer.reserve({"x": (size // 8, np.int64)}) as batch:
                    batch["x"] = number
            yield
        producer.flush()
        producer.detach()


def train(site, channel):
    """Fails if a batch is lost, repeated or changed."""
    client, expected = headrace.connect(site.address), itertools.count()
    rank = list(CHANNELS).index(channel)
    with client.job(JOB, rank=rank, run="soak") as job:
        while True:
            with client.consumer(channel, transport=CHANNELS[channel]["pop"], job=job) as consumer:
                for batch in itertools.islice(consumer, BATCHES_PER_ATTACHMENT):
                    assert number_of(batch) == next(expected)
                    job.dump("input", batch["x"][:512])
                    job.pass_enabled("MulAddFusion")
                    time.sleep(0.005)
                    job.step()
                    yield


def run_short_jobs(site):
    for attempt in itertools.count():
        name = f"short-{attempt}"
        with headrace.connect(site.address) as client:
            client.set_dump(name, data="stats")
            client.create_channel(name, capacity_bytes=8 << 20)
            fill(client, name, range(4), size=SIZES[1])
            with client.job(name) as job, client.consumer(name) as consumer:
                assert numbers(consumer) == [0, 1, 2, 3]
                job.dump("output", np.ones(8))
                job.step()
            client.delete_channel(name)
            client.delete_job(name)
        time.sleep(0.1)
        yield


def switch_dumps(site):
    client = headrace.connect(site.address)
    while True:
        client.set_dump(JOB, data="full")
        time.sleep(0.3)
        client.set_dump(JOB, channels=["remote"], next=2, data="stats")
        time.sleep(0.3)
        client.dump_status(JOB)
        if folders := client.list_dumps(JOB, rank=0):
            client.fetch_dumps(JOB, site.folder / "fetched", steps=[int(folders[-1]["step"])])
            shutil.rmtree(site.folder / "fetched")
            # Else the list that this process holds would grow with the folders.
            client.delete_dumps(JOB)
            yield


def switch_passes(site):
    client = headrace.connect(site.address)
    watch = client.watch_job(JOB)
    for enabled in itertools.cycle([False, True]):
        client.set_pass(JOB, "MulAddFusion", enabled)
        next(watch)
        client.list_passes(JOB)
        time.sleep(0.1)
        yield


def propose(site):
    client, trace = headrace.connect(site.address), Trace()
    for _ in trace.steps(200):
        trace.loader(0, 40)
        for begin in range(40, 100, 3):
            trace.kernel(begin, begin + 2)
    path = trace.save(site.folder / "trace.json")
    while True:
        assert client.propose(path, job=JOB)["proposals"][0]["id"] == "input.slow_loader"
        time.sleep(0.5)
        client.propose(job=JOB, store=True)
        yield


def scrape(site):
    web = Web(site)
    while True:
        web.metrics()
        for route in ("channels", "activity", "jobs"):
            web.json(route)
        time.sleep(0.2)
        yield


LOADS = {
    **{f"Batches pushed, {name}": (produce, name) for name in CHANNELS},
    **{f"Steps, {name}": (train, name) for name in CHANNELS},
    "Short jobs, each with a channel": (run_short_jobs,),
    "Dumps switched, fetched, deleted": (switch_dumps,),
    "Pass switches": (switch_passes,),
    "Traces and live reports, each": (propose,),
    "Scrapes": (scrape,),
}
