"""A trainer's state, and going back to it."""

import itertools
import json
import time

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint

import headrace
from headrace.torch import ChannelDataset
from tests.support.batches import fill, number_of, numbered, numbers
from tests.support.processes import eventually
from tests.support.shards import SIZES, follow, ids_in, read_rounds, shard, take_rounds


@pytest.fixture
def fed(client, background):
    """A channel with three producers of unequal shards, which follow it for two epochs."""

    def start(**options):
        client.create_channel("c", producers=len(SIZES), **options)
        return follow(background, client, "c")

    return start


def ranks_of(client, count, state):
    consumers = [client.consumer("c", rank=rank) for rank in range(count)]
    for consumer in consumers:
        consumer.load_state_dict(state)
    return consumers


@pytest.mark.parametrize(("before", "after"), [(1, 1), (2, 3), (3, 1)])
@pytest.mark.parametrize("step", [1, 7])
def test_each_batch_comes_once_with_any_number_of_ranks(client, fed, before, after, step):
    feeds = fed(ranks=before, remainder="keep")
    old = ranks_of(client, before, None)
    trained = take_rounds(old, step)
    states = [consumer.state_dict() for consumer in old]
    assert states == [states[0]] * before
    take_rounds(old, 2)
    for consumer in old:
        consumer.detach()

    if after != before:
        client.create_channel("c", producers=3, ranks=after, remainder="keep", run="second")
    epochs = read_rounds(ranks_of(client, after, json.loads(json.dumps(states[0]))))
    assert [sorted(trained + epochs[0]), sorted(epochs[1])] == [ids_in(0), ids_in(1)]
    for feed in feeds:
        feed.result()


def test_a_batch_tells_its_origin_and_the_state_past_it(client, fed):
    fed()
    consumer = client.consumer("c")
    batches, states = zip(
        *((consumer.pop(), consumer.state_dict()) for _ in range(12)), strict=True
    )
    assert [batch.state_dict() for batch in batches] == list(states)
    for batch in batches:
        assert number_of(batch) == 1000 * batch.epoch + 100 * int(batch.producer_id) + batch.index


def test_a_late_rank_has_a_state_though_another_has_had_a_later_round_to_itself(client):
    client.create_channel("c", ranks=2, remainder="keep")
    fill(client, "c", range(5))
    early = client.consumer("c", rank=0)
    states = [early.state_dict(), *(batch.state_dict() for batch in early)]
    eventually(lambda: client.get_channel("c")["depth"] == 4)
    assert client.consumer("c", rank=1).state_dict() == states[0]


def test_a_state_goes_forwards_too(client, fed):
    fed(order="fixed")
    consumer = client.consumer("c")
    list(consumer)
    consumer.pop()
    later, rest = consumer.state_dict(), numbers(itertools.islice(consumer, 5))
    consumer.load_state_dict(None)
    assert (consumer.pop().epoch, consumer.position) == (0, (0, 1))
    consumer.load_state_dict(later)
    assert consumer.state_dict() == later
    assert numbers(itertools.islice(consumer, 5)) == rest


def test_a_state_at_the_last_batch_resumes_with_an_empty_rest(client, fed):
    fed()
    with ChannelDataset(client, "c") as dataset:
        for _ in dataset:
            last = dataset.state_dict()
        ended = dataset.state_dict()
        dataset.load_state_dict(last)
        assert (dataset.epoch, list(dataset), dataset.epoch) == (0, [], 1)
        dataset.load_state_dict(ended)
        assert (dataset.epoch, sorted(numbers(dataset))) == (1, ids_in(1))


@pytest.mark.filterwarnings("ignore:torch.distributed is")
def test_a_state_survives_each_way_to_save_it(client, tmp_path):
    client.create_channel("c")
    producer = client.producer("c", producer_id="p")
    producer.push(numbered(0), state={"rng": np.arange(3), "big": 1 << 70})
    with ChannelDataset(client, "c") as dataset:
        for _ in dataset:
            state = dataset.state_dict()
            torch.distributed.checkpoint.save({"data": dataset}, checkpoint_id=tmp_path / "dcp")
            producer.detach()
            break
    torch.save(state, tmp_path / "saved")
    assert torch.load(tmp_path / "saved", weights_only=True) == state
    assert json.loads(json.dumps(state)) == state

    client.create_channel("c", run="new")
    with ChannelDataset(client, "c") as dataset:
        torch.distributed.checkpoint.load({"data": dataset}, checkpoint_id=tmp_path / "dcp")
        assert dataset.state_dict() == state
    assert client.producer("c", producer_id="p").state["big"] == 1 << 70


def test_a_lost_daemon_costs_nothing_and_leaves_the_state(client, daemon, fed):
    feeds = fed()
    consumer = client.consumer("c")
    trained = numbers(itertools.islice(consumer, 5))
    daemon.restart()
    with pytest.raises(headrace.DataLoss):
        for batch in consumer:
            trained.append(number_of(batch))
    state = consumer.state_dict()
    consumer.close()
    assert consumer.state_dict() == state

    resumed = client.consumer("c", wait=30)
    resumed.load_state_dict(state)
    first, second = read_rounds([resumed])
    assert [sorted(trained + first), sorted(second)] == [ids_in(0), ids_in(1)]
    for feed in feeds:
        feed.result()


def test_a_durable_channel_keeps_the_place_that_was_loaded(client, daemon):
    client.create_channel("c", durable=True)
    producer = client.producer("c", producer_id="p")
    for number in range(4):
        producer.push(numbered(number), state=number)
    producer.detach()
    with client.consumer("c") as consumer:
        state = [batch.state_dict() for batch in itertools.islice(consumer, 4)][1]
        consumer.load_state_dict(state)
    daemon.restart()
    with headrace.connect(daemon.address) as again:
        producer = again.producer("c", producer_id="p")
        assert (producer.accepted_in_epoch, producer.state, producer.state_index) == (2, 1, 2)
        assert again.consumer("c").state_dict() == state


def test_a_producer_is_told_once_and_then_works_from_its_new_place(client):
    client.create_channel("c")
    producer, consumer = client.producer("c", producer_id="p"), client.consumer("c")
    for number in range(5):
        producer.push(numbered(number), state={"after": np.array([number])} if number % 2 else None)
    state = [batch.state_dict() for batch in itertools.islice(consumer, 5)][2]
    producer.end_epoch()
    consumer.load_state_dict(state)
    with pytest.raises(headrace.Rewound) as caught:
        producer.push(numbered(99))
    assert isinstance(caught.value, headrace.ChannelClosed)
    assert (producer.epoch, producer.accepted_in_epoch, producer.state_index) == (0, 3, 2)
    assert producer.state["after"].tolist() == [1]
    producer.push(numbered(3))
    batch = consumer.pop()
    assert (number_of(batch), batch.index, batch.redelivered) == (3, 3, False)


def test_the_very_next_push_after_a_load_is_refused(client):
    client.create_channel("c")
    producer, consumer = client.producer("c"), client.consumer("c")
    for _ in range(200):
        producer.push(numbered(0))
        assert consumer.pop().index == 0
        consumer.load_state_dict(None)
        with pytest.raises(headrace.Rewound):
            producer.push(numbered(1))


@pytest.mark.parametrize(
    ("state", "error"), [(bytes(2 << 20), "1 MiB"), ({"f": print}, "plain values and arrays")]
)
def test_a_producers_state_that_cannot_be_kept_is_refused(client, state, error):
    client.create_channel("c")
    with client.producer("c") as producer, pytest.raises(headrace.InvalidArgument, match=error):
        producer.push(numbered(0), state=state)
    assert client.get_channel("c")["accepted_batches"] == 0


def test_the_largest_states_of_several_producers_come_back(client):
    client.create_channel("c", producers=3)
    rng = np.random.default_rng(0)
    own = {name: rng.bytes((1 << 20) - 100) for name in "abc"}
    for name, state in own.items():
        producer = client.producer("c", producer_id=name)
        producer.push(numbered(0), state=state)
        producer.detach()
    consumer = client.consumer("c")
    saved = [consumer.pop() for _ in own][-1].state_dict()
    client.create_channel("c", producers=3, run="new")
    client.consumer("c").load_state_dict(saved)
    assert {name: client.producer("c", producer_id=name).state for name in own} == own


def test_a_trainer_names_the_producer_that_has_left(client):
    client.create_channel("c")
    fill(client, "c", range(4), producer_id="shard-7")
    consumer = client.consumer("c")
    consumer.load_state_dict([consumer.pop(), consumer.pop()][0].state_dict())
    with pytest.raises(TimeoutError, match='"shard-7" is not attached: start it again'):
        consumer.pop(timeout=0)
    fill(client, "c", range(1, 4), producer_id="shard-7")
    assert [(number_of(batch), batch.index) for batch in consumer] == [(1, 1), (2, 2), (3, 3)]


def test_nothing_is_dealt_until_all_ranks_have_loaded_the_same(client, fed):
    fed(ranks=2)
    first, second = ranks_of(client, 2, None)
    take_rounds([first, second], 1)
    early = first.state_dict()
    take_rounds([first, second], 1)
    late = first.state_dict()
    first.load_state_dict(early)
    with pytest.raises(TimeoutError, match="yet to do so: rank 1"):
        first.pop(timeout=0.1)
    both = r"rank 0 is at epoch 0, round 1.*rank 1 is at epoch 0, round 2"
    with pytest.raises(headrace.InvalidArgument, match=both):
        second.load_state_dict(late)
    with pytest.raises(headrace.InvalidArgument, match=both):
        first.pop()
    assert [first.pop().round, second.pop().round] == [2, 2]


def without(state, key):
    return {name: value for name, value in state.items() if name != key}


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda s: without(s, "counts"), "cut short.* counts"),
        (lambda s: without(s, "epoch"), "cut short.* no epoch"),
        (lambda s: {}, "cut short.* no version"),
        (lambda s: s | {"counts": s["counts"][:-1]}, "cut short.* 2 counts for 3"),
        (lambda s: s | {"notes": [note[:8] for note in s["notes"]]}, "cut short.* checksum"),
        (lambda s: s | {"epoch": -1}, "damaged"),
        (lambda s: s | {"counts": "many"}, "damaged"),
        (lambda s: json.dumps(s), "is a str"),
        (lambda s: {"data": s}, r"only the keys \['data'\]"),
        (lambda s: s | {"channel": "val"}, 'another channel, "val"'),
        (lambda s: s | {"epoch": 3}, "past the end.* epoch 3"),
        (lambda s: s | {"counts": [1, 99, 1]}, 'past the end.* 99 batches of producer "1"'),
        (lambda s: s | {"producer_ids": [*"01x"]}, r'other producers.*"x".*"0", "1", "2"'),
        (lambda s: s | {"producers": 4}, "other producers.*producers=4.*producers=3"),
        (lambda s: s | {"version": 2, "new": [{}]}, "format version 2.*upgrade"),
    ],
)
def test_a_bad_state_is_refused_by_its_cause_and_moves_nothing(client, fed, damage, cause):
    fed(order="fixed")
    consumer = client.consumer("c")
    trained = numbers(itertools.islice(consumer, 4))
    state = consumer.state_dict()
    with pytest.raises(headrace.InvalidArgument, match=cause):
        consumer.load_state_dict(damage(state))
    assert consumer.state_dict() == state
    assert sorted(trained + numbers(consumer)) == ids_in(0)
    assert client.get_channel("c")["rewinds"] == 0


def test_a_producer_that_the_state_does_not_have_is_refused(client, fed):
    fed(order="fixed")
    consumer = client.consumer("c")
    state = [consumer.pop() for _ in range(4)][-1].state_dict()
    consumer.load_state_dict(state)
    with pytest.raises(headrace.HeadraceError, match=r'"0", "1", "2".*no place for "other"'):
        client.producer("c", producer_id="other")


@pytest.mark.parametrize(("groups", "cause"), [(["a", "b"], "several groups"), (["a"], "share")])
def test_there_is_no_state_without_one_place(client, groups, cause):
    client.create_channel("c", groups=groups)
    fill(client, "c", range(4))
    client.consumer("c", group=groups[-1]).pop()
    other = client.consumer("c", group=groups[-1])
    consumer = client.consumer("c", group="a")
    for call in (consumer.state_dict, lambda: consumer.load_state_dict(None)):
        with pytest.raises(headrace.HeadraceError, match=f"{cause}.*no one place"):
            call()
    other.close()


def test_start_is_refused_inside_an_epoch_where_it_is_not_exact(client):
    client.create_channel("c", producers=2)
    with pytest.raises(headrace.InvalidArgument, match=r"2 producers.*state_dict"):
        client.consumer("c", start=(0, 3))
    assert client.consumer("c", start=(1, 0)).position == (1, 0)

    client.create_channel("d", ranks=2, run="two")
    client.create_channel("d", ranks=3, run="three")
    with pytest.raises(headrace.InvalidArgument, match=r"from 2 to 3.*state_dict"):
        client.consumer("d", rank=0, start=(0, 3))


def crash_after(client, count):
    with pytest.raises(KeyError), ChannelDataset(client, "c") as dataset:
        for _ in itertools.islice(dataset, count):
            state = dataset.state_dict()
        raise KeyError
    return state


def test_a_dataset_does_not_guess_where_an_unfinished_run_goes_on(client, background):
    client.create_channel("c")
    background(headrace.feed, shard(0, 30), client.producer("c"), follow=True)
    state = crash_after(client, 5)
    ways = r'unfinished at epoch 0, round 4.*load_state_dict.*"beginning".*"continue"'
    with pytest.raises(headrace.StartUnknown, match=ways):
        next(iter(ChannelDataset(client, "c")))

    def first(start, loaded=None):
        with ChannelDataset(client, "c", start=start) as dataset:
            if loaded:
                dataset.load_state_dict(loaded)
            return numbers(itertools.islice(dataset, 2))[0]

    assert [first("continue"), first("beginning")] == [4, 0]
    assert [first("continue", state), first("beginning", state)] == [5, 5]
    assert number_of(client.consumer("c").pop()) == 7


@pytest.mark.parametrize("durable", [False, True])
def test_a_dataset_loads_into_the_channel_that_has_replaced_its_own(client, background, durable):
    client.create_channel("c", durable=durable)
    fill(client, "c", range(3))
    with ChannelDataset(client, "c") as dataset:
        beginning = dataset.state_dict()
        assert numbers(dataset) == [0, 1, 2]
        eventually(lambda: client.get_channel("c")["exhausted"])
        client.create_channel("c", durable=durable)
        dataset.load_state_dict(beginning)
        background(fill, client, "c", range(3))
        assert numbers(dataset) == [0, 1, 2]


def test_a_dataset_does_not_train_on_what_a_failed_producer_has_left(client):
    client.create_channel("c")
    with pytest.raises(KeyError), client.producer("c") as producer:
        producer.push(numbered(99))
        raise KeyError
    fill(client, "c", [0, 1])
    with pytest.raises(headrace.StartUnknown, match="leftovers of an earlier producer"):
        list(ChannelDataset(client, "c"))


def test_a_plain_producer_that_replaces_a_failed_one_has_its_repeats_flagged(client):
    client.create_channel("c")
    with pytest.raises(KeyError), client.producer("c") as producer:
        producer.push(numbered(0))
        producer.push(numbered(1))
        raise KeyError
    fill(client, "c", range(3))
    flags = [(number_of(batch), batch.redelivered) for batch in client.consumer("c")]
    assert flags == [(0, False), (1, False), (0, True), (1, True), (2, False)]


TRAINER = """
    with client.consumer("c", rank=ARGS[0]) as consumer:
        consumer.load_state_dict(ARGS[1])
        say("loaded")
        say([consumer.pop().round, consumer.state_dict()])
        listen()
"""


def test_a_second_job_cannot_take_a_live_trainers_channel(client, fed, script):
    fed()
    with ChannelDataset(client, "c") as dataset:
        batches = iter(dataset)
        trained = numbers(itertools.islice(batches, 3))
        with pytest.raises(headrace.InUse, match=r"another trainer is alive.*new run="):
            ChannelDataset(client, "c").load_state_dict(None)
        assert sorted(trained + numbers(batches)) == ids_in(0)
        client.create_channel("c", producers=3, run="second")
        assert sorted(numbers(ChannelDataset(client, "c"))) == ids_in(0)


@pytest.mark.parametrize("lingering", [[], [1], [0, 1]])
def test_a_restart_just_works_while_old_ranks_are_dying(client, fed, script, lingering):
    fed(ranks=2)
    old = [script(TRAINER, rank, None) for rank in range(2)]
    assert [rank.hear() for rank in old] == ["loaded"] * 2
    (_, state), _ = (rank.hear() for rank in old)
    for rank in {0, 1} - set(lingering):
        old[rank].kill()
    new = [script(TRAINER, rank, state) for rank in range(2)]
    # Until one of the old ranks has died, theirs is a job that is alive.
    if len(lingering) == 2:
        time.sleep(1)
        old[0].kill()
    assert [rank.hear() for rank in new] == ["loaded"] * 2
    assert [rank.hear()[0] for rank in new] == [1, 1]
    assert client.get_channel("c")["origin_position"] == {"epoch": 0, "round": 1}


def test_what_the_remainder_drops_is_logged_once(client, daemon, caplog):
    client.create_channel("c", ranks=3)
    fill(client, "c", [*range(5), None, *range(4), None])
    read_rounds([client.consumer("c", rank=rank) for rank in range(3)])
    assert ["dropped 2 batches" in message for message in caplog.messages] == [True]
    assert daemon.log.read_text().count("has dropped 2 batches") == 1
