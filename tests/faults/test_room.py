"""What is over is freed, and what does not fit is refused with its cause."""

import contextlib
import itertools
import os
import random
import resource
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import headrace
from tests.support.batches import fill, number_of, numbered, numbers
from tests.support.processes import eventually, status_kib

STATE = {"shuffle": np.ones(10**6, np.uint8)}


def peak_mib(daemon):
    return status_kib(daemon.process.pid, "VmHWM") >> 10


def descriptors(daemon):
    return len(os.listdir(f"/proc/{daemon.process.pid}/fd"))


def push_until_full(producer, batch_of, **options):
    """Returns how many batches it took."""
    with pytest.raises(TimeoutError):
        for number in range(70000):
            producer.push(batch_of(number), timeout=1, **options)
    producer.flush(30)
    return number


def wordy(number, tensors=14):
    names = {str(each).ljust(250, "n"): np.zeros(0) for each in range(tensors)}
    return names | numbered(number, size=8 + number % 2 * 8)


@pytest.mark.parametrize(
    "options", [{}, {"durable": True, "sync": False}], ids=["plain", "durable"]
)
def test_finished_channels_keep_no_descriptor_and_the_oldest_are_forgotten(client, daemon, options):
    client.create_channel("unread", **options)
    fill(client, "unread", [7])
    before = descriptors(daemon)
    for number in range(270):
        client.create_channel(f"job-{number}", **options)
        fill(client, f"job-{number}", [number])
        assert numbers(client.consumer(f"job-{number}")) == [number]
    eventually(lambda: descriptors(daemon) <= before + 2)
    names = {channel["name"] for channel in client.list_channels()}
    assert names == {"unread", *(f"job-{number}" for number in range(14, 270))}
    assert len(os.listdir(daemon.state_dir / "channels")) == (257 if options else 0)


def test_an_abandoned_channel_gives_back_its_memory_and_keeps_its_batches(start_daemon):
    client = headrace.connect(start_daemon("--memory_limit=300MiB", "--abandon_after=1s").address)
    client.create_channel("old")
    fill(client, "old", range(3), size=1 << 20)
    with client.consumer("old"), pytest.raises(headrace.ResourceExhausted, match='held by "old"'):
        client.create_channel("new")
    eventually(lambda: client.status()["memory_reserved_bytes"] == 3 << 20)
    client.create_channel("new")
    with client.consumer("new"), pytest.raises(headrace.ResourceExhausted, match='held by "new"'):
        client.consumer("old")
    client.delete_channel("new")
    with client.consumer("old") as consumer:
        assert client.status()["memory_reserved_bytes"] == 256 << 20
        assert numbers(consumer) == [0, 1, 2]


def test_a_limited_token_is_not_told_who_holds_the_memory(start_daemon, secrets):
    token = secrets.add("team", "job", "channels=team-")
    address = start_daemon(*secrets.flags, "--memory_limit=300MiB").address
    headrace.connect(address, ca=secrets.ca, token=secrets.token("job")).create_channel("theirs")
    with pytest.raises(headrace.ResourceExhausted, match=r"raise the limit$"):
        headrace.connect(address, ca=secrets.ca, token=token).create_channel("team-1")


@pytest.mark.parametrize(("transport", "tls"), [("shm", False), ("grpc", False), ("grpc", True)])
def test_clients_are_held_to_the_memory_limit(start_daemon, secrets, transport, tls):
    limit_kib, size = 256 << 10, 48 << 10
    # One token would get only half of the streams.
    tokens = [secrets.token("job"), secrets.add("other", "job")]
    daemon = start_daemon("--memory_limit=256MiB", *(secrets.flags if tls else []))
    given = [{"ca": secrets.ca, "token": token} if tls else {} for token in tokens]
    clients = [headrace.connect(daemon.address, **each) for each in given]
    clients[0].create_channel("c", producers=255)
    with contextlib.ExitStack() as stack:
        consumer = stack.enter_context(clients[1].consumer("c", transport=transport))
        producers = [
            stack.enter_context(clients[number % 2].producer("c", transport=transport))
            for number in range(255)
        ]
        with pytest.raises(headrace.ResourceExhausted, match=r"at most 256 .* --memory_limit"):
            clients[0].consumer("c")
        # Enough to fill the channel, and to go round each ring.
        for producer in producers:
            for number in range(21):
                producer.push(numbered(number, size))
            producer.flush()
        assert status_kib(daemon.process.pid, "VmRSS") > 0.9 * limit_kib
        assert len(numbers(consumer.pop(30) for _ in range(255 * 21))) == 255 * 21
        assert status_kib(daemon.process.pid, "VmHWM") < 1.5 * limit_kib
        producers.pop().detach("it makes room")
        eventually(lambda: len(clients[0].get_channel("c")["producers"]) == 254)
        stack.enter_context(clients[0].producer("c", transport=transport))


@pytest.mark.parametrize("connections", [0, 16])
def test_data_on_its_way_is_held_to_the_memory_limit(start_daemon, background, connections):
    daemon, count, size = start_daemon("--memory_limit=256MiB"), 80, 4 << 20
    client = headrace.connect(daemon.address, connections=connections)
    client.create_channel("c", producers=count)
    batch = {"x": np.ones(size, np.uint8)}

    def produce(producer):
        with producer:
            for _ in range(3):
                producer.push(batch, copy=False)

    producers = [client.producer("c", transport="grpc") for _ in range(count)]
    producing = [background(produce, producer) for producer in producers]
    eventually(lambda: client.get_channel("c")["depth_bytes"] > 240 << 20)
    assert sum(each["x"].nbytes for each in client.consumer("c")) == 3 * count * size
    for each in producing:
        each.result()
    assert peak_mib(daemon) < 1.5 * 256


def test_headers_are_held_to_the_memory_limit_and_lose_nothing(start_daemon, background):
    daemon = start_daemon("--memory_limit=32MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c", capacity=65536, capacity_bytes=32 << 20)
    before = status_kib(daemon.process.pid, "VmRSS")

    def produce():
        with client.producer("c") as producer:
            for number in range(12000):
                producer.push(wordy(number))

    producing = background(produce)
    eventually(lambda: any(each["blocked"] for each in client.get_channel("c")["producers"]))
    assert status_kib(daemon.process.pid, "VmRSS") - before < 48 << 10
    assert client.get_channel("c")["depth"] < 4000
    assert numbers(client.consumer("c")) == list(range(12000))
    producing.result()


def test_many_channels_headers_are_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address, connections=0)
    names = [client.create_channel(f"c{n}", capacity_bytes=2 << 20)["name"] for n in range(127)]
    producers = [client.producer(name, transport="grpc") for name in names]
    with ThreadPoolExecutor(len(names)) as threads:
        counts = list(threads.map(push_until_full, producers, itertools.repeat(wordy)))
    assert status_kib(daemon.process.pid, "RssAnon") < (256 << 10) / 4
    # One that comes last still has depth.
    client.create_channel("late", capacity_bytes=2 << 20)
    with client.producer("late") as late:
        assert push_until_full(late, numbered) > 30
    for name, producer, count in zip(names, producers, counts, strict=True):
        producer.close()
        assert numbers(client.consumer(name)) == list(range(count))
    client.create_channel("again", capacity_bytes=2 << 20)
    assert push_until_full(client.producer("again"), wordy) > 500


def test_every_groups_bookkeeping_is_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c", groups=[f"g{number}" for number in range(64)])
    assert push_until_full(client.producer("c"), numbered) > 1000
    assert status_kib(daemon.process.pid, "RssAnon") < (256 << 10) / 8


def test_pages_that_batches_have_left_are_held_to_the_memory_limit(start_daemon):
    daemon, sizes = start_daemon("--memory_limit=256MiB"), random.Random(1)
    client = headrace.connect(daemon.address, connections=0)
    for name in (f"c{number}" for number in range(32)):
        client.create_channel(name, capacity_bytes=8 << 20)
        producer = client.producer(name, transport="grpc")
        with client.consumer(name, auto_ack=False) as consumer:
            # Each arrives while the trainer still has the one before, and so lies beside it.
            for number in range(6):
                producer.push(numbered(number, sizes.randrange(6, 8) << 20))
                batch = consumer.pop()
                batch.ack()
            del batch
        producer.detach()
    assert peak_mib(daemon) < 1.5 * 256


@pytest.mark.parametrize(
    ("channels", "size", "options"),
    [
        (64, 5 << 19, {}),
        (1, 4 << 20, {"ranks": 8}),
        (1, 4 << 20, {"ranks": 4, "order": "fixed"}),
    ],
    ids=["small channels", "ranks", "in a fixed order"],
)
def test_batches_that_trainers_keep_are_held_to_the_memory_limit(
    start_daemon, channels, size, options
):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address, connections=0)
    names, ranks = [f"c{number}" for number in range(channels)], options.get("ranks", 1)
    count = (640 << 20) // size // channels
    consumers = []
    for name in names:
        client.create_channel(name, capacity_bytes=(256 << 20) // channels, **options)
        consumers += [client.consumer(name, rank=rank, transport="shm") for rank in range(ranks)]
    with ThreadPoolExecutor(2 * len(consumers)) as threads:
        producing = [
            threads.submit(
                fill, client, name, range(count), size, transport="grpc", producer_id="p"
            )
            for name in names
        ]
        kept = list(threads.map(list, consumers))
    for each in producing:
        each.result()
    shares = [list(range(rank, count, ranks)) for rank in range(ranks)]
    assert [numbers(batches) for batches in kept] == shares * channels
    assert peak_mib(daemon) < 1.5 * 256


def test_batches_kept_from_finished_channels_are_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    kept = {}
    for name in "abc":
        client.create_channel(name)
        fill(client, name, range(48), 4 << 20, transport="grpc")
        consumer = client.consumer(name)
        kept[consumer] = list(consumer)
        eventually(lambda: client.status()["memory_reserved_bytes"] == 0)
    assert [numbers(batches) for batches in kept.values()] == [list(range(48))] * 3
    assert peak_mib(daemon) < 1.5 * 256
    assert "leaves no memory to lend" in daemon.log.read_text()


def test_kept_batches_leave_a_channel_all_of_its_room(start_daemon):
    client = headrace.connect(start_daemon("--memory_limit=256MiB").address)
    client.create_channel("c", capacity_bytes=64 << 20)
    kept = []
    with client.producer("c") as producer, client.consumer("c") as consumer:
        for start in range(0, 48, 16):
            for number in range(start, start + 16):
                producer.push(numbered(number, 4 << 20), timeout=30)
            kept += [consumer.pop() for _ in range(16)]
            kept[-1].ack()
    assert numbers(kept) == list(range(48))


def test_trainers_that_leave_early_do_not_use_up_what_is_lent(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address, connections=0)
    client.create_channel("c")
    with client.producer("c", transport="grpc") as producer:
        for number in range(12):
            producer.push(numbered(number, 4 << 20))
            with client.consumer("c") as consumer:
                batch = consumer.pop()
            assert number_of(batch) == number
    assert "leaves no memory to lend" not in daemon.log.read_text()


def test_batches_that_a_trainer_has_left_with_are_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address, connections=0)
    for name in (f"c{number}" for number in range(16)):
        client.create_channel(name, capacity_bytes=16 << 20)
        producer = client.producer(name, transport="grpc")
        with client.consumer(name, transport="shm") as consumer:
            kept = []
            for number in range(8):
                producer.push(numbered(number, 1 << 20))
                kept.append(consumer.pop())
        with contextlib.suppress(TimeoutError):
            while True:
                producer.push(numbered(0, 1 << 20), timeout=0.2)
        producer.detach()
        assert numbers(kept) == list(range(8))
    assert status_kib(daemon.process.pid, "RssShmem") >> 10 <= 256 + 64


def test_batches_that_wait_for_a_dumps_disk_are_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    client.set_dump("net", channels=["c"], data="tensor")
    # Opening it blocks until someone reads.
    pipe = daemon.state_dir / "jobs/net/dump_accounts.pb.part"
    pipe.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(pipe)
    total = 0
    with client.consumer("c") as consumer, client.producer("c", transport="grpc") as producer:
        for _ in range(2):
            count = push_until_full(producer, lambda number: numbered(number, 4 << 20))
            assert numbers(consumer.pop() for _ in range(count)) == list(range(count))
            total += count
    assert peak_mib(daemon) < 1.5 * 256
    pipe.read_bytes()

    def dump():
        return client.dump_status("net")["channels"][0]["dump"]

    eventually(lambda: dump()["written_count"] + dump()["dropped_count"] == total)
    assert dump()["written_count"] >= 6
    assert "--memory_limit" in dump()["drop_reason"]


def test_states_that_follow_a_full_channel_of_data_take_its_place(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    with client.consumer("c") as consumer, client.producer("c", transport="grpc") as producer:
        for _ in range(push_until_full(producer, lambda number: numbered(number, 1 << 20))):
            consumer.pop()
        count = push_until_full(producer, numbered, state=STATE)
        assert numbers(consumer.pop() for _ in range(count)) == list(range(count))
    assert peak_mib(daemon) < 1.5 * 256


def test_states_that_end_epochs_are_held_to_the_memory_limit(start_daemon):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    producer = client.producer("c")
    with pytest.raises(TimeoutError, match="headers and states have reached their bound"):
        for epoch in range(400):
            producer.push(numbered(epoch), timeout=1)
            producer.end_epoch(state=STATE)
    producer.close()
    with client.consumer("c") as consumer:
        assert [numbers(consumer) for _ in range(epoch)] == [[each] for each in range(epoch)]
    assert peak_mib(daemon) < 128


def test_more_states_than_fit_are_refused(start_daemon):
    client = headrace.connect(start_daemon("--memory_limit=256MiB").address, connections=0)
    client.create_channel("c", producers=64)
    consumer = client.consumer("c")
    with pytest.raises(headrace.ResourceExhausted, match=r"latest states .* --memory_limit"):
        for number in range(64):
            with client.producer("c", producer_id=number, transport="grpc") as producer:
                producer.push(numbered(number), state=STATE)
            assert numbers([consumer.pop()]) == [number]
    assert number > 24


def test_finished_channels_with_large_states_are_forgotten_sooner(start_daemon):
    client = headrace.connect(start_daemon("--memory_limit=256MiB").address)
    for name in ["plain", *map(str, range(40))]:
        client.create_channel(name)
        with client.producer(name) as producer:
            producer.push(numbered(1), state=None if name == "plain" else STATE)
        assert numbers(client.consumer(name)) == [1]
    names = {each["name"] for each in client.list_channels()}
    assert {"plain", "38", "39"} <= names <= {"plain", "36", "37", "38", "39"}


@pytest.mark.parametrize(("size", "state"), [(1 << 20, None), (8, STATE)], ids=["data", "states"])
def test_a_restart_with_a_full_durable_channel_is_held_to_the_memory_limit(
    start_daemon, size, state
):
    daemon = start_daemon("--memory_limit=256MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c", durable=True, sync=False)
    with client.producer("c") as producer:
        count = push_until_full(producer, lambda number: numbered(number, size), state=state)
    daemon.restart()
    assert numbers(client.consumer("c")) == list(range(count))
    assert peak_mib(daemon) < 1.5 * 256


def test_headers_are_refused_if_no_consumer_would_free_any(client, background):
    client.create_channel("c", capacity=65536, capacity_bytes=16 << 20)
    consumer = client.consumer("c", auto_ack=False)
    background(list, consumer)
    with (
        pytest.raises(headrace.ResourceExhausted, match="names and shapes"),
        client.producer("c") as producer,
    ):
        for number in range(12000):
            producer.push(wordy(number))
    assert client.get_channel("c")["depth"] < 4000


@pytest.mark.parametrize("options", [{"groups": ["default", "late"]}, {"ranks": 2}], ids=str)
def test_a_late_reader_only_blocks_a_producer_of_tiny_batches(client, background, options):
    client.create_channel("c", capacity_bytes=16 << 20, **options)
    prompt = background(lambda: len(list(client.consumer("c", rank=0))))
    producing = background(fill, client, "c", range(30000))
    eventually(lambda: any(each["blocked"] for each in client.get_channel("c")["producers"]))
    late = client.consumer("c", **({"rank": 1} if "ranks" in options else {"group": "late"}))
    assert len(list(late)) == prompt.result() == 30000 // options.get("ranks", 1)
    producing.result()


@pytest.mark.parametrize("tensors", [0, 14])
@pytest.mark.parametrize("transport", ["shm", "grpc"])
def test_every_tiny_batch_that_a_push_took_has_its_place(client, transport, tensors):
    client.create_channel("c", capacity_bytes=1 << 20)
    count = push_until_full(client.producer("c", transport=transport), lambda n: wordy(n, tensors))
    assert client.get_channel("c")["depth"] == count > 500


def test_with_no_descriptor_left_it_refuses_and_recovers(client, daemon):
    client.create_channel("durable", durable=True)
    fill(client, "durable", [0], finish=False, producer_id="p")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (64, 64))
    made = []
    with pytest.raises(headrace.ResourceExhausted, match="limit of 64 open files"):
        while True:
            made.append(client.create_channel(f"c{len(made)}", capacity_bytes=1 << 20)["name"])
    writer = client.producer("durable", producer_id="p", transport="grpc")
    producers = []
    while descriptors(daemon) < 64:
        producers.append(client.producer(made[0], transport="grpc"))
    with pytest.raises(headrace.ResourceExhausted, match="Too many open files"):
        client.create_channel("more")
    producers[0].push(numbered(1))
    producers[0].flush()
    writer.push(numbered(1))
    eventually(lambda: "cannot write its log" in daemon.log.read_text())
    for producer in producers:
        producer.detach()
    with pytest.raises(headrace.ResourceExhausted, match="Too many open files"):
        writer.flush()
    for name in made:
        client.delete_channel(name)
    client.create_channel("more")
    fill(client, "durable", [1], producer_id="p")
    assert numbers(client.consumer("durable")) == [0, 1]
