"""The daemon's verdict on channels. The sleeps set the pace, not the machine."""

import itertools
import json
import os
import subprocess
import time
from contextlib import suppress

import grpc
import numpy as np
import pytest

import headrace
from tests.support.processes import BIN, eventually

BATCH = {"x": np.zeros(128)}


@pytest.fixture
def ask(daemon, stubs):
    messages = stubs("activity")
    with grpc.insecure_channel(daemon.address) as connection:
        call = connection.unary_unary(
            "/headrace.v1.ActivityService/ListActivity",
            messages.ListActivityRequest.SerializeToString,
            messages.ListActivityResponse.FromString,
        )
        yield lambda **fields: call(messages.ListActivityRequest(**fields), wait_for_ready=True)


@pytest.fixture
def settled(ask, stubs):
    """Waits until a channel has this verdict, from a window of at least so many seconds."""

    def wait(name, verdict, seconds=0):
        wanted = stubs("activity").Bottleneck.Value(f"BOTTLENECK_{verdict}")
        deadline = time.monotonic() + 20
        while True:
            found = next(each for each in ask().channels if each.channel.name == name)
            if found.bottleneck == wanted and found.window_seconds >= seconds:
                return found
            assert time.monotonic() < deadline, found
            time.sleep(0.05)

    return wait


@pytest.fixture
def produce(client, background):
    def run(name, pause):
        with suppress(headrace.HeadraceError), client.producer(name) as producer:
            for number in itertools.count():
                time.sleep(pause(number) if callable(pause) else pause)
                producer.push(BATCH)

    return lambda *args: background(run, *args)


@pytest.fixture
def consume(client, background):
    def run(name, pause, **options):
        with suppress(headrace.HeadraceError), client.consumer(name, **options) as batches:
            for _ in batches:
                time.sleep(pause)

    return lambda *args, **options: background(run, *args, **options)


def test_the_slower_side_is_the_bottleneck(client, produce, consume, settled):
    for name, making, training in [("hungry", 0.1, 0), ("fed", 0, 0.05)]:
        client.create_channel(name, capacity=4, producers=3)
        consume(name, training)
        for _ in range(3):
            produce(name, making)
    client.create_channel("roomy", capacity=5000)
    produce("roomy", 0.01)
    consume("roomy", 0.05)

    hungry, fed = settled("hungry", "PRODUCER", 3), settled("fed", "TRAINER", 3)
    assert hungry.consumers_starved_pct > 70 and hungry.producers_blocked_pct < 10
    assert fed.producers_blocked_pct > 70 and fed.consumers_starved_pct < 5
    assert 15 < hungry.batches_per_second < 33
    size = hungry.channel.accepted_bytes / hungry.channel.accepted_batches
    assert hungry.bytes_per_second == pytest.approx(hungry.batches_per_second * size)
    assert f"{hungry.consumers_starved_pct:.0f}%" in hungry.explanation
    roomy = settled("roomy", "BALANCED", 3)
    assert roomy.samples[-1].depth > roomy.samples[0].depth


def test_a_slow_rank_or_group_is_named_although_the_others_starve(
    client, produce, consume, settled
):
    client.create_channel("ranks", capacity=12, ranks=3)
    client.create_channel("groups", capacity=6, groups=["train", "eval"])
    for rank, pause in enumerate([0, 0.05, 0]):
        consume("ranks", pause, rank=rank)
    consume("groups", 0, group="train")
    consume("groups", 0.05, group="eval")
    produce("ranks", 0)
    produce("groups", 0)

    for name, culprit in [("ranks", "rank 1"), ("groups", 'group "eval"')]:
        found = settled(name, "TRAINER", 2)
        assert culprit in found.explanation
        assert found.consumers_starved_pct > 30


def test_bursts_that_do_not_fit_are_blamed_on_the_capacity(client, produce, consume, settled):
    client.create_channel("c", capacity=2)
    produce("c", lambda number: 0 if number % 20 else 0.4)
    consume("c", 0.02)
    assert "larger capacity" in settled("c", "CAPACITY", 3).explanation


def test_a_bottleneck_that_has_moved_is_not_taken_for_bursts(client, produce, consume, settled):
    client.create_channel("c", capacity=2)
    slow = [True]
    produce("c", lambda _: 0.2 if slow[0] else 0)
    consume("c", 0.02)
    settled("c", "PRODUCER", 3)
    slow[0] = False
    # With the whole window, the earlier waits would count for ten seconds.
    found = settled("c", "TRAINER")
    assert found.window_seconds < 9


def test_waits_that_have_not_ended_count(client, produce, consume, settled):
    for name in ["empty", "full", "quiet", "held"]:
        client.create_channel(name, capacity=2)
    silent = [client.producer("empty"), client.consumer("full")]
    silent += [client.producer("quiet"), client.consumer("quiet")]
    consume("empty", 0)
    produce("full", 0)
    produce("held", 0)
    holder = client.consumer("held", auto_ack=False)
    holder.pop()

    empty = settled("empty", "PRODUCER", 2)
    assert empty.consumers_starved_pct > 90 and "first batch" in empty.explanation
    assert not empty.samples
    assert settled("full", "TRAINER", 2).producers_blocked_pct > 90
    assert settled("held", "TRAINER", 2).channel.depth == 2
    assert settled("quiet", "IDLE", 2).batches_per_second == 0


def test_whoever_is_missing_is_named(client, produce, consume, settled):
    for name in ["unused", "unfed", "unread"]:
        client.create_channel(name, capacity=2)
    client.create_channel("group", capacity=2, groups=["train", "eval"])
    client.create_channel("rank", capacity=4, ranks=2)
    client.create_channel("epoch", producers=2)
    for name in ["unread", "group", "rank"]:
        produce(name, 0)
    consume("unfed", 0)
    consume("group", 0, group="train")
    consume("rank", 0, rank=0)
    consume("epoch", 0)
    early = client.producer("epoch")
    early.end_epoch()

    settled("unused", "IDLE")
    settled("unfed", "NO_PRODUCER")
    assert "2 batches" in settled("unread", "NO_CONSUMER", 1).explanation
    assert 'group "eval"' in settled("group", "NO_CONSUMER", 1).explanation
    assert "rank 1" in settled("rank", "NO_CONSUMER", 1).explanation
    epoch = settled("epoch", "NO_PRODUCER", 1)
    assert "Epoch 0" in epoch.explanation and epoch.producers_blocked_pct == 0


def pushed_in(found):
    """The batches in the samples after the first, whose length is not known."""
    return sum(
        after.batches_per_second * (before.seconds_ago - after.seconds_ago)
        for before, after in itertools.pairwise(found.samples)
    )


def test_samples_add_up_and_end_with_the_incarnation(client, ask, settled):
    client.create_channel("c", capacity=50, run="one")
    settled("c", "IDLE", 1.5)
    with client.producer("c") as producer:
        for _ in range(30):
            producer.push(BATCH)
    eventually(lambda: pushed_in(ask().channels[0]) == pytest.approx(30))
    ended = settled("c", "ENDED")
    assert "30 batches left" in ended.explanation
    assert (ended.samples[0].depth, ended.samples[-1].depth) == (0, 30)
    assert ended.samples[-1].depth_bytes == ended.channel.depth_bytes
    assert [len(ask(max_samples=n).channels[0].samples) for n in (0, 1)] == [0, 1]

    client.create_channel("c", capacity=50, run="two")
    for seconds in (0, 1):
        fresh = settled("c", "IDLE", seconds)
        assert not fresh.samples and fresh.batches_per_second == 0
    client.producer("c").abort("bad\nshard")
    assert r'"bad\nshard"' in settled("c", "ENDED").explanation


def test_recovered_batches_are_not_throughput(daemon, client, settled):
    client.create_channel("c", durable=True)
    with client.producer("c") as producer:
        producer.push(BATCH)
    daemon.restart()
    found = settled("c", "ENDED", 1)
    assert (found.channel.depth, found.batches_per_second, len(found.samples)) == (1, 0, 0)


def test_a_channel_that_replaces_another_is_seen(client, ask, settled):
    client.create_channel("old")
    settled("old", "IDLE", 0.3)
    client.delete_channel("old")
    client.create_channel("new")
    settled("new", "IDLE", 0.3)
    assert [each.channel.name for each in ask().channels] == ["new"]


def test_pages(client, ask):
    for name in "abc":
        client.create_channel(name, capacity_bytes=2**20)
    first = ask(page_size=2)
    rest = ask(page_size=2, page_token=first.next_page_token)
    assert [each.channel.name for each in [*first.channels, *rest.channels]] == list("abc")
    assert (len(first.channels), rest.next_page_token) == (2, "")


def test_a_limited_token_sees_only_its_channels(start_daemon, secrets):
    secrets.add("team", "reader", "channels=team-")
    daemon = start_daemon(*secrets.flags)

    def run(token, *args):
        environment = os.environ | secrets.env(token) | {"HEADRACE_ADDRESS": daemon.address}
        return subprocess.check_output([BIN / "headrace", *args], env=environment)

    for name in ["other", "team-a", "zoo"]:
        run("operator", "channel", "create", name)
    seen = json.loads(run("team", "top", "--json"))["activity"]["channels"]
    assert [each["channel"]["name"] for each in seen] == ["team-a"]
