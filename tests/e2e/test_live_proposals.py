"""Proposals on running jobs. Each asserts a diagnosis; the sleeps set the pace, not the machine."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest

import headrace
from tests.support.processes import eventually


def run_job(
    client,
    name,
    *,
    pause,
    step=0.02,
    steps=60,
    producers=1,
    capacity=4,
    other_group=None,
    **consumer,
):
    """Returns the live report at the end of a job whose producers sleep for pause(batch)."""
    groups = ["default", "eval"] if other_group else ["default"]
    client.create_channel(name, capacity=capacity, producers=producers, groups=groups)

    def produce():
        with suppress(headrace.ChannelClosed), client.producer(name) as producer:
            for number in itertools.count():
                time.sleep(pause(number))
                producer.push({"x": np.zeros(100)})

    def evaluate():
        with suppress(headrace.ChannelClosed), client.consumer(name, group="eval") as batches:
            for _ in batches:
                time.sleep(other_group)

    with ThreadPoolExecutor(producers + 1) as pool, client.job(name) as job:
        helpers = [pool.submit(produce) for _ in range(producers)]
        helpers += [pool.submit(evaluate)] if other_group else []
        try:
            batches = client.consumer(name, job=job, **consumer)
            for _ in range(steps):
                batches.pop()
                time.sleep(step)
                job.step()
            report = client.propose(job=name)
        finally:
            client.delete_channel(name)
        for helper in helpers:
            helper.result()
    return report


def figure(proposal, name):
    return next(each["value"] for each in proposal["figures"] if each["name"] == name)


def serious(report):
    return [each["id"] for each in report["proposals"] if each["severity"] != "low"]


def assert_advice_wins(before, after):
    won = before["ranks"][0]["step_ms"] - after["ranks"][0]["step_ms"]
    assert before["proposals"][0]["gain_ms"] / 2 <= won <= before["proposals"][0]["gain_ms"]
    assert serious(after) == []


def test_a_slow_producer_is_diagnosed_and_the_advised_number_cures_it(client):
    before = run_job(client, "before", pause=lambda _: 0.1, step=0.04, steps=25)
    assert serious(before) == ["input.starved_trainer"]
    [top] = before["proposals"]
    assert top["severity"] == "high" and figure(top, "producers_needed") == 3
    assert before["ranks"][0]["compute_pct"] is None and before["ranks"][0]["steps"] == 24
    assert_advice_wins(
        before, run_job(client, "after", pause=lambda _: 0.1, step=0.04, steps=40, producers=3)
    )


def test_bursts_are_diagnosed_and_the_advised_depth_cures_them(client):
    def pause(number):
        return 0.4 if number % 30 == 29 else 0

    before = run_job(client, "before", pause=pause, steps=125)
    assert serious(before) == ["input.bursty_producers"]
    capacity = int(figure(before["proposals"][0], "capacity_needed"))
    assert 20 <= capacity <= 60
    assert_advice_wins(before, run_job(client, "after", pause=pause, steps=125, capacity=capacity))


def test_a_slow_group_is_named_and_the_producers_are_not_blamed(client):
    report = run_job(client, "j", pause=lambda _: 0, other_group=0.06, steps=40)
    assert serious(report) == ["input.slow_group"]
    assert "remove-group j eval" in report["proposals"][0]["action"]


def test_a_job_that_holds_others_back_and_uses_tcp_gets_only_hints(client):
    report = run_job(
        client, "j", pause=lambda _: 0, other_group=0.001, step=0.04, steps=30, transport="grpc"
    )
    hints = {each["id"] for each in report["proposals"] if each["gain_ms"] is None}
    assert hints == {"input.holds_back_group", "transfer.shared_memory"} and serious(report) == []


def test_a_trainer_that_hangs_on_a_channel_with_no_producer_is_told_so(client, background):
    client.create_channel("c")
    with client.job("j") as job:
        background(client.consumer("c", job=job).pop)
        [top] = eventually(lambda: time.sleep(0.2) or client.propose(job="j")["proposals"])
    assert top["id"] == "input.starved_trainer" and "No producer is attached" in top["evidence"]


@pytest.mark.parametrize(
    ("paces", "named"), [((0.03, 0.03, 0.05), [[2]]), ((0.03, 0.03, 0.03), [])]
)
def test_a_rank_is_named_only_if_it_is_slow(client, cli, paces, named):
    attached = threading.Barrier(len(paces))

    def train(rank):
        with client.job("j", rank=rank) as job:
            attached.wait()
            for _ in range(25):
                time.sleep(paces[rank])
                job.step()

    with ThreadPoolExecutor() as pool:
        list(pool.map(train, range(len(paces))))
    report = client.propose(job="j")
    assert [each["ranks"] for each in report["proposals"]] == named
    assert all(rank["input_wait_pct"] is None for rank in report["ranks"])
    assert "has left" in report["warnings"][0]
    assert "job=job" in cli("propose", "--job", "j")


def test_the_window_forgets_older_steps(client):
    with client.job("j") as job:
        for pause in [0.2] * 3 + [0.06] * 10:
            time.sleep(pause)
            job.step()
        assert client.propose(job="j")["ranks"][0]["steps"] == 12
        assert client.propose(job="j", window=0.3)["ranks"][0]["steps"] <= 5
