"""One producer and one consumer: creation, bounds, timeouts, epochs and endings."""

import numpy as np
import pytest

import headrace
from tests.support.batches import LENT, fill, number_of, numbered, numbers
from tests.support.processes import eventually, status_kib


def test_creating_again_needs_the_same_options(client):
    first = client.create_channel("c", groups=["a", "b"])
    assert first["options"]["capacity"] == 65536
    assert first["options"]["capacity_bytes"] == 256 << 20
    assert client.create_channel("c", groups=["b", "a"]) == first
    with pytest.raises(headrace.AlreadyExists, match="capacity is 65536, not 4; groups is"):
        client.create_channel("c", capacity=4, groups=["a"])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"name": "../up"}, "not a valid channel name"),
        ({"capacity": 0}, "capacity is 0"),
        ({"capacity": -1}, "capacity is -1"),
        ({"capacity_bytes": 1e6}, "must be an integer"),
        ({"groups": []}, "at least one group"),
        ({"groups": ["a", "a"]}, "listed twice"),
        ({"ranks": 17, "capacity": 16}, "round of 17 batches can never fit"),
        ({"remainder": "wrap"}, "one of drop, pad, keep"),
    ],
)
def test_bad_options_are_named(client, options, cause):
    with pytest.raises(headrace.InvalidArgument, match=cause):
        client.create_channel(**{"name": "c", **options})
    assert client.list_channels() == []


def test_channels_share_the_memory_limit(start_daemon):
    client = headrace.connect(start_daemon("--memory_limit=300MiB").address)
    with pytest.raises(headrace.ResourceExhausted, match=r"1 GiB .*--memory_limit of 300 MiB"):
        client.create_channel("huge", capacity_bytes=1 << 30)
    client.create_channel("a")
    with pytest.raises(headrace.ResourceExhausted, match="other channels hold 256 MiB"):
        client.create_channel("b")
    fill(client, "a", [])
    client.create_channel("b")


def test_the_list_is_paged_up_to_the_channel_limit(client):
    names = [f"c{i:04}" for i in range(1024)]
    for name in names:
        client.create_channel(name, capacity_bytes=1024)
    assert [channel["name"] for channel in client.list_channels()] == names
    with pytest.raises(headrace.ResourceExhausted, match="limit of 1024 channels"):
        client.create_channel("more")


def test_a_misspelt_name_lists_the_near_ones(client):
    client.create_channel("train")
    for call in (client.producer, client.consumer, client.get_channel, client.delete_channel):
        with pytest.raises(headrace.NotFound, match='did you mean "train"'):
            call("trian")
    with pytest.raises(headrace.NotFound, match='did you mean "default"'):
        client.consumer("train", group="defualt")


def test_either_side_may_start_before_the_channel_exists(client, background):
    popped = background(lambda: numbers(client.consumer("c", wait=30)))
    pushed = background(fill, client, "c", [1, 2], wait=30)
    with pytest.raises(headrace.NotFound):
        client.consumer("c", wait=0.2)
    client.create_channel("c")
    pushed.result()
    assert popped.result() == [1, 2]


@pytest.mark.parametrize("bound", [{"capacity": 3}, {"capacity_bytes": 3 * LENT}])
def test_a_full_channel_honours_the_three_timeout_modes(client, background, transport, bound):
    client.create_channel("c", **bound)
    with client.producer("c", transport=transport) as producer, client.consumer("c") as consumer:
        for number in range(3):
            producer.push(numbered(number, LENT), timeout=0)
        for timeout in (0, 0.2):
            with pytest.raises(TimeoutError, match=r"full at depth 3 of .*1 consumer is attached"):
                producer.push(numbered(-1, LENT), timeout=timeout)
        waiting = background(producer.push, numbered(3, LENT))
        eventually(lambda: client.get_channel("c")["push_blocked_seconds"] > 0.5)
        assert not waiting.done()
        assert numbers(consumer.pop() for _ in range(4)) == [0, 1, 2, 3]
        assert waiting.result() > 0.1
        with pytest.raises(TimeoutError):
            consumer.pop(timeout=0)


def test_an_idle_producers_credit_does_not_block_another(client, transport):
    client.create_channel("c", capacity=8, producers=2)
    idle = client.producer("c", transport=transport)
    idle.push(numbered(0, LENT))
    eager = client.producer("c", transport=transport)
    for number in range(1, 8):
        eager.push(numbered(number, LENT), timeout=10)
    for producer in (idle, eager):
        with pytest.raises(TimeoutError, match="full at depth 8"):
            producer.push(numbered(-1, LENT), timeout=0.1)


def test_a_pop_timeout_explains_itself_and_loses_nothing(client, transport):
    client.create_channel("c")
    with client.consumer("c", transport=transport) as consumer:
        with pytest.raises(
            TimeoutError, match=r"depth 0 of 65536.*no producer is attached; no push"
        ):
            consumer.pop(timeout=0)
        producer = client.producer("c")
        producer.push(numbered(1))
        producer.flush()
        assert number_of(consumer.pop(timeout=0)) == 1
        with pytest.raises(TimeoutError, match=r"1 producer is attached; the last push was .* ago"):
            consumer.pop(timeout=0.05)
        with pytest.raises(headrace.InvalidArgument, match="timeout of -1"):
            consumer.pop(timeout=-1)


def test_a_consumer_with_batches_in_hand_sleeps_through_a_step(client, script, transport):
    client.create_channel("c")
    fill(client, "c", range(100), finish=False)
    trainer = script(
        """
        import resource
        def sleeps(): return resource.getrusage(resource.RUSAGE_SELF).ru_nvcsw
        consumer = client.consumer("c", transport=ARGS[0])
        consumer.pop()
        time.sleep(0.5)
        consumer.pop()
        time.sleep(0.5)
        before = sleeps()
        time.sleep(1)
        say(sleeps() - before)
        """,
        transport,
    )
    # Looking for pops all the while would make it 200, and a crowd of them would fill a host.
    assert trainer.hear() < 50


def test_a_long_wait_logs_its_cause(client, caplog):
    client.create_channel("c")
    with pytest.raises(TimeoutError):
        client.consumer("c").pop(timeout=11)
    (record,) = caplog.records
    assert 'pop on channel "c" has waited 10' in record.message
    assert "no producer is attached" in record.message


def test_counters(client):
    client.create_channel("c")
    consumer = client.consumer("c")
    with pytest.raises(TimeoutError):
        consumer.pop(timeout=0.3)
    fill(client, "c", [1, 2, 3], size=800)
    consumer.pop().ack()
    channel = client.get_channel("c")
    assert (channel["depth"], channel["depth_bytes"]) == (2, 1600)
    assert (channel["accepted_batches"], channel["accepted_bytes"]) == (3, 2400)
    assert channel["pop_starved_seconds"] > 0.1
    assert client.get_channel("c")["pop_starved_seconds"] == channel["pop_starved_seconds"]


@pytest.mark.parametrize(
    ("pushed", "epochs"),
    [
        ([1, 2, None, 3, None], [[1, 2], [3]]),
        ([1, None, 2], [[1], [2]]),
        ([1, None, None, 2, None], [[1], [], [2]]),
    ],
)
def test_there_is_no_empty_epoch_after_the_last(client, pushed, epochs):
    client.create_channel("c")
    fill(client, "c", pushed)
    assert [numbers(epoch) for epoch in client.consumer("c").epochs()] == epochs


def test_pop_raises_the_endings_in_order(client):
    client.create_channel("c")
    fill(client, "c", [1, None, 2, None])
    with client.consumer("c") as consumer:
        for epoch in (0, 1):
            batch = consumer.pop()
            assert (batch.sequence, batch.epoch, batch.redelivered) == (epoch, epoch, False)
            with pytest.raises(headrace.EndOfEpoch):
                consumer.pop()
        for read in (consumer.pop, consumer.pop, lambda: list(consumer)):
            with pytest.raises(headrace.EndOfData):
                read()


def test_an_abort_comes_after_what_was_accepted(client):
    client.create_channel("c")
    with client.producer("c") as producer:
        producer.push(numbered(1))
        producer.abort("shard 7 is corrupt")
    with client.consumer("c") as consumer:
        assert number_of(consumer.pop()) == 1
        with pytest.raises(headrace.ProducerAborted, match="shard 7 is corrupt"):
            list(consumer)
    with pytest.raises(headrace.ProducerAborted, match="nothing left to read"):
        client.consumer("c")


def test_an_exception_only_detaches_the_producer(client):
    client.create_channel("c")
    with pytest.raises(OSError, match="gone"), client.producer("c") as producer:
        producer.push(numbered(1))
        raise OSError("the mount has gone")
    with client.consumer("c") as consumer:
        assert number_of(consumer.pop()) == 1
        with pytest.raises(TimeoutError, match="detached: OSError: the mount has gone"):
            consumer.pop(timeout=0)
        fill(client, "c", [2])
        assert numbers(consumer) == [2]


def test_a_script_can_run_a_second_time(client):
    for run in range(2):
        client.create_channel("c")
        fill(client, "c", [run, None])
        client.create_channel("c")  # Not yet read, so it stays.
        with client.consumer("c") as consumer:
            assert [(b.sequence, b.epoch, number_of(b)) for b in consumer] == [(0, 0, run)]
        for attach in (client.consumer, client.producer):
            with pytest.raises(headrace.ChannelClosed, match="nothing left to"):
                attach("c")


def test_a_waiting_client_waits_for_the_next_run(client, background):
    client.create_channel("c")
    fill(client, "c", [])
    pushed = background(fill, client, "c", [5], wait=30)
    with pytest.raises(headrace.ChannelClosed, match="nothing left to read"):
        client.consumer("c", wait=0.2)
    client.create_channel("c")
    pushed.result()
    assert numbers(client.consumer("c")) == [5]


def test_what_was_pushed_survives_an_exit_without_close(client, script):
    client.create_channel("c")
    script("""
        producer = client.producer("c", transport="grpc")
        for _ in range(3):
            producer.push({"x": np.ones(20 << 20, np.uint8)})
    """).result()
    assert client.get_channel("c")["depth"] == 3


@pytest.mark.parametrize("in_thread", [False, True])
@pytest.mark.parametrize("start", ["fork", "forkserver", "spawn"])
def test_what_a_worker_pushed_survives_its_end(client, script, start, in_thread):
    client.create_channel("c", capacity=50)
    code = """
        import multiprocessing, threading

        def push(producer, pause):
            time.sleep(pause)
            for _ in range(20):
                producer.push({"x": np.ones(1 << 20, np.uint8)})

        def work():
            global producer
            producer = headrace.connect(ADDRESS).producer("c", transport="grpc")
            if ARGS[1]:
                threading.Thread(target=push, args=(producer, 0.2)).start()
            else:
                push(producer, 0)

        if __name__ == "__main__":
            worker = multiprocessing.get_context(ARGS[0]).Process(target=work)
            worker.start()
            worker.join()
            say(worker.exitcode)
    """
    assert script(code, start, in_thread, connect=False).result() == [0]
    channel = client.get_channel("c")
    assert channel["depth"] == 20 and "its process exited" in channel["last_detach"]


@pytest.mark.parametrize("size", [4 << 10, 588 << 10, 18 << 20])
def test_sixteen_producers_keep_the_daemon_within_its_bound(
    client, daemon, background, transport, size
):
    client.create_channel("c", capacity=65536, capacity_bytes=128 << 20, producers=16)
    batch = {"x": np.ones(size, np.uint8)}

    def produce():
        with client.producer("c", transport=transport) as producer:
            while True:
                producer.push(batch, copy=False)

    for _ in range(16):
        background(produce)
    eventually(lambda: client.get_channel("c")["depth"] == (128 << 20) // size, seconds=120)
    # Pages that only producers have touched are not in the daemon's resident set.
    unmapped = daemon.arena_bytes() - (status_kib(daemon.process.pid, "RssShmem") << 10)
    assert (status_kib(daemon.process.pid, "VmHWM") << 10) + unmapped <= (128 + 128) << 20


def test_producers_fill_the_last_of_a_deep_channel_that_nobody_reads(client, background):
    client.create_channel("c", capacity=65536, capacity_bytes=64 << 20, producers=8)
    batch = {"x": np.ones(4096, np.uint8)}

    def produce():
        with client.producer("c") as producer:
            while True:
                producer.push(batch)

    def is_full():
        return client.get_channel("c")["depth"] == 16384

    for _ in range(8):
        background(produce)
    consumer = client.consumer("c")
    # Each pop frees less than a turn, which a crowd would otherwise wait to have whole.
    for _ in range(4):
        eventually(is_full)
        consumer.pop().ack()
    eventually(is_full)


def test_an_abort_before_the_first_batch_reaches_a_late_trainer(client):
    client.create_channel("c")
    client.producer("c").abort("the dataset is missing")
    client.create_channel("c")
    with pytest.raises(headrace.ProducerAborted, match="dataset is missing"):
        client.consumer("c", wait=None)
    assert client.create_channel("c")["state"] == "CHANNEL_STATE_OPEN"


def test_a_consumer_that_starts_after_the_last_epoch_gets_no_empty_one(client):
    client.create_channel("c")
    fill(client, "c", [1, None], finish=False)
    with client.consumer("c") as consumer:
        list(consumer)
    late = client.consumer("c")
    fill(client, "c", [])
    with pytest.raises(headrace.EndOfData):
        list(late)
