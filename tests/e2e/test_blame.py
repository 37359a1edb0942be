"""Faults planted in unedited scripts under torchrun are named first, with their culprit.

Each fault runs once here. HEADRACE_EVERY_FAULT=1 runs each in every framework, at one daemon and
at two.
"""

import itertools
import os
import threading
import time

import numpy as np
import pytest

import headrace
from tests.support.processes import eventually

FRAMEWORKS = ["plain", "lightning", "trainer"]
# The first proposal's id, and what it says.
FAULTS = {
    "asleep": ("hang.rank", "in doze"),
    "gil": ("hang.rank", "holds the GIL", "in hog"),
    "stopped": ("hang.rank", "is stopped"),
    "killed": ("hang.rank", "has died"),
    "skips": ("hang.rank", "another collective"),
    "stuck producer": ("hang.producer", 'roducer "1"', "in stall"),
    "stalled producer": ("input.stalled_producer", 'roducer "1"', "in stall"),
    "loader": ("input.slow_loader",),
    "gc": ("straggler.gc_pauses",),
    "late": ("straggler.slow_rank",),
}
EVERY = list(itertools.product(FAULTS, FRAMEWORKS, [1, 2]))
USUAL = [
    ("asleep", "plain", 2),
    ("gil", "lightning", 1),
    ("stopped", "plain", 1),
    ("killed", "plain", 1),
    ("skips", "trainer", 1),
    ("stuck producer", "plain", 2),
    ("stalled producer", "plain", 1),
    ("loader", "plain", 1),
    ("gc", "plain", 1),
    ("late", "plain", 2),
]
PRODUCER = """
    def stall():
        time.sleep(600)

    addresses, own_id, stalls = ARGS
    hosts = headrace.connect_all(addresses)
    with hosts.producer("train", producer_id=own_id) as producer:
        for number in range(10**9):
            if stalls and number == 120:
                stall()
            producer.push({"x": np.ones((4, 8), "f4"), "labels": np.ones(4, "f4")})
"""


@pytest.fixture
def start_fleet(request, start_daemon):
    def start(count):
        flags = ["--hang_seconds=3"]
        if count > 1:
            flags.append(f"--settings_store={request.getfixturevalue('etcd').url}")
        return [start_daemon(*flags).address for _ in range(count)]

    return start


def first_proposal(client):
    try:
        return next(iter(client.propose(job="net")["proposals"]), {})
    except headrace.HeadraceError:  # No rank has attached yet.
        return {}


@pytest.mark.parametrize(
    ("fault", "framework", "daemons"), EVERY if os.environ.get("HEADRACE_EVERY_FAULT") else USUAL
)
def test_the_culprit_is_named_first(start_fleet, launches, script, fault, framework, daemons):
    addresses = start_fleet(daemons)
    client = headrace.connect(addresses[0])
    ids = {"stuck producer": "1", "stalled producer": "012"}.get(fault, "")
    if ids:
        with headrace.connect_all(addresses) as hosts:
            hosts.create_channel("train", capacity=16, producers=len(ids), ranks=2 // daemons)
    for each in ids:
        script(PRODUCER, addresses, each, each == "1", address=addresses[0])
    launches.torchrun(addresses, framework, "channel" if ids else fault)
    launches.await_fault()

    wanted, *phrases = FAULTS[fault]

    def named():
        time.sleep(0.2)
        first = first_proposal(client)
        if first.get("id") != wanted or not (ids or first["ranks"][0] == 1):
            return None
        # That the GIL is held takes as long to show as this short a hang.
        return all(each in first["title"] + first["evidence"] for each in phrases) and first

    first = eventually(named, 40)
    if not wanted.startswith("hang."):
        return
    assert first["ranks"] == ([] if ids else [1])
    if fault == "killed" and daemons == 1:  # The launcher takes the other rank down.
        eventually(lambda: client.get_job("net")["attached_count"] == 0)
    health = "HEALTH_FAILED" if fault == "killed" else "HEALTH_HUNG"
    for address in addresses:
        other = headrace.connect(address)
        job = other.get_job("net")
        assert job["health"] == health
        assert job["blame"][-1]["ranks"] == first["ranks"]
        odd = other.job_stacks("net")[0]
        assert (odd["ranks"], odd["producer_ids"]) == (first["ranks"], list(ids))
        eventually(lambda other=other: other.list_jobs()[0]["health"] == health)
    kind = "KIND_FAILURE" if fault == "killed" else "KIND_HANG"
    eventually(lambda: kind in [event["kind"] for event in client.job_events("net")])


def test_ranks_that_all_sleep_at_one_place_share_a_stack(start_fleet, launches):
    [address] = start_fleet(1)
    client = headrace.connect(address)
    launches.torchrun([address], "plain", "all")
    launches.await_fault()
    eventually(lambda: first_proposal(client).get("id") == "hang.all")
    [group] = client.job_stacks("net")
    assert group["ranks"] == [0, 1]
    assert group["stack"]["threads"][0]["frames"][-1].endswith(" in doze")
    hang = eventually(lambda: [e for e in client.job_events("net") if e["kind"] == "KIND_HANG"])
    assert "ranks 0, 1" in hang[0]["stack"]
    assert "in doze" in hang[0]["stack"]


def test_an_exception_is_blamed_and_not_those_that_it_caused(daemon, client, launches):
    [launch] = launches.torchrun([daemon.address], "plain", "raises")
    assert launch.wait(120) == 1
    daemon.restart(15)
    job = client.get_job("net")
    assert job["health"] == "HEALTH_FAILED"
    assert job["blame"][-1]["ranks"] == [1]
    assert "ValueError: <b>no good</b>" in job["health_reason"]
    [event] = [each for each in client.job_events("net") if "no good" in each["text"]]
    assert (event["ranks"], event["step"]) == ([1], 12)
    assert event["stack"].rstrip().endswith(" in fail")


HEALTHY = """
import io, os, time, torch
from torch import distributed, nn

PAUSE = 5

def slow_backend(graph, inputs):
    time.sleep(PAUSE)
    return graph.forward

class SlowDisk(io.BytesIO):
    def flush(self):
        time.sleep(PAUSE)

distributed.init_process_group("gloo")
time.sleep(PAUSE)
net = nn.Linear(4, 4)
model = nn.parallel.DistributedDataParallel(net)
optimizer = torch.optim.SGD(net.parameters(), 0.01)
square = torch.compile(lambda x: (x * x).mean(), backend=slow_backend)
first = distributed.get_rank() == 0
for step in range(40):
    time.sleep(0.02)
    out = model(torch.ones(4))
    (square(out) if step >= 10 and PART == "compiles" else (out * out).mean()).backward()
    optimizer.step()
    if step == 20 and first and PART == "evaluates":
        net.eval()
        time.sleep(PAUSE)
        net.train()
    if step == 20 and first and PART == "loads":
        for batch in torch.utils.data.DataLoader(range(50)):
            time.sleep(PAUSE / 30)
    if step == 20 and first and PART == "saves":
        torch.save(net.state_dict(), SlowDisk())
    distributed.barrier()
distributed.destroy_process_group()
"""


@pytest.mark.parametrize(
    ("part", "daemons"), [("compiles", 1), ("evaluates", 1), ("loads", 2), ("saves", 1)]
)
def test_a_first_long_pause_raises_no_alarm(start_fleet, launches, monkeypatch, part, daemons):
    addresses = start_fleet(daemons)
    path = launches.folder / "healthy.py"
    path.write_text(f"PART = {part!r}" + HEALTHY)
    monkeypatch.setattr("tests.support.launches.SCRIPT", path)
    started = launches.torchrun(addresses, "plain")
    clients, seen = [headrace.connect(address) for address in addresses], set()
    eventually(lambda: all(client.list_jobs() for client in clients))
    while any(each.poll() is None for each in started):
        for client in clients:
            seen |= {client.get_job("net")["health"], client.list_jobs()[0]["health"]}
        time.sleep(0.2)
    assert [each.returncode for each in started] == [0] * daemons
    assert seen - {"HEALTH_ENDED", "HEALTH_UNSPECIFIED"} == {"HEALTH_STARTING", "HEALTH_OK"}
    time.sleep(4)
    assert clients[0].get_job("net")["health"] == "HEALTH_ENDED"
    kinds = {event["kind"] for event in clients[0].job_events("net")}
    assert kinds == {"KIND_LAUNCH", "KIND_ATTACH", "KIND_EXIT"}


def test_a_pause_that_has_ended_once_is_allowed_again(start_fleet):
    client = headrace.connect(*start_fleet(1))

    def first_id():
        report = client.propose(job="net", thresholds={"hang_seconds": 0.5})
        return [each["id"] for each in report["proposals"]][:1]

    with client.job("net") as job:
        for _ in range(5):
            job.step()
        time.sleep(1)
        assert first_id() == ["hang.all"]
        job.step()
        time.sleep(1)
        assert first_id() == []
        eventually(lambda: first_id() == ["hang.all"])


def test_a_rank_that_stops_while_the_others_go_on_is_a_straggler(start_fleet):
    client = headrace.connect(*start_fleet(1))
    with client.job("net", rank=0) as busy, client.job("net", rank=1) as idle:
        for _ in range(5):
            idle.step()

        # Right at the limit, which follows the steps' length, a second answer may differ.
        def straggling():
            busy.step()
            job = client.get_job("net")
            return job["health"] == "HEALTH_STRAGGLING" and job

        assert eventually(straggling)["blame"][-1]["ranks"] == [1]


@pytest.mark.parametrize(("steps", "then"), [(0, "step"), (1, "step"), (1, "close")])
def test_a_rank_that_has_waited_out_anothers_long_step_is_not_blamed(start_fleet, steps, then):
    client = headrace.connect(*start_fleet(1))
    client.create_channel("validation")
    with (
        client.job("net", rank=0) as busy,
        client.job("net", rank=1) as waiting,
        client.producer("validation") as producer,
    ):
        if steps:
            busy.step()
        waiting.step()
        with client.consumer("validation", job=busy) as consumer:
            for _ in range(20):
                producer.push({"x": np.ones(1)})
                consumer.pop()
                time.sleep(0.2)
        getattr(busy, then)()

        def after_it():
            job = client.get_job("net")
            return (job["attached_count"] == 1 or int(job["ranks"][0]["step"]) > steps) and job

        assert eventually(after_it)["health"] == "HEALTH_OK"
        if then == "close":
            eventually(lambda: client.get_job("net")["health"] == "HEALTH_HUNG")


def test_producers_that_rest_together_have_not_stalled(start_fleet):
    client = headrace.connect(*start_fleet(1))
    client.create_channel("validation", producers=2)
    producers = [client.producer("validation") for _ in range(2)]
    with client.job("net") as job, client.consumer("validation", job=job) as consumer:
        for producer in producers:
            producer.push({"x": np.ones(1)})
            consumer.pop()
        done = threading.Timer(2, lambda: None)
        done.start()
        while done.is_alive():
            job.step()
            assert client.get_job("net")["health"] == "HEALTH_OK"
