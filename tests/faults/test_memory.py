"""Views, arenas and the limits of the machine."""

import signal

import numpy as np
import pytest

import headrace
from tests.support.batches import LENT, fill, number_of, numbered, numbers
from tests.support.processes import eventually, in_namespaces

FEW_DESCRIPTORS = ["sh", "-c", 'ulimit -n 64; exec "$@"', "sh"]


def in_arena(array):
    with open("/proc/self/maps") as maps:
        spans = [line.split()[0].split("-") for line in maps if "headrace-arena" in line]
    return any(int(low, 16) <= array.ctypes.data < int(high, 16) for low, high in spans)


def test_a_large_batch_is_read_in_place_and_its_range_is_reused(client, daemon, background):
    client.create_channel("c", capacity=2)
    background(fill, client, "c", range(500), size=1 << 20)
    with client.consumer("c") as consumer:
        assert all(in_arena(consumer.pop()["x"]) for _ in range(490))
        assert daemon.arena_bytes() < 16 << 20
    assert client.get_channel("c")["arena_id"] == 1


def test_keeping_many_batches_takes_no_descriptors_and_stalls_nothing(start_daemon, script):
    daemon = start_daemon(prefix=FEW_DESCRIPTORS)
    options = {"address": daemon.address, "prefix": FEW_DESCRIPTORS}
    client = headrace.connect(daemon.address)
    client.create_channel("labels", capacity=256)
    client.create_channel("all", capacity_bytes=16 << 20)
    script(
        """
        image = np.zeros(64 << 10, np.uint8)
        with client.producer("labels") as producer:
            for number in range(100_000):
                producer.push({"image": image, "label": np.array([number])})
        with client.producer("all") as producer:
            for number in range(160):
                producer.push({"x": np.full(1 << 17, number)})
        """,
        **options,
    )
    keeper = script(
        """
        labels = [batch["label"] for batch in client.consumer("labels")]
        batches = list(client.consumer("all"))
        say(np.array_equal(np.concatenate(labels), np.arange(100_000)))
        say([np.unique(batch["x"]).tolist() for batch in batches] == [[n] for n in range(160)])
        """,
        **options,
    )
    assert keeper.result() == [True, True]


def test_a_write_to_a_batch_is_seen_by_nobody_else(client, transport):
    client.create_channel("c", capacity=1, groups=["writer", "reader"])
    producer = client.producer("c")
    writer = client.consumer("c", group="writer", transport=transport)
    reader = client.consumer("c", group="reader")
    addresses = set()
    for number in range(1, 30):
        producer.push({"x": np.full(LENT, 255 * number, np.float32)})
        mine, theirs = writer.pop(), reader.pop()
        assert (mine.torch()["x"].div_(255) == number).all()
        assert number_of(theirs) == 255 * number
        if number == 1:
            writer.detach()
            writer = client.consumer("c", group="writer", transport=transport)
            mine = writer.pop()
            assert (mine.redelivered, number_of(mine)) == (True, 255)
        addresses.add(mine["x"].ctypes.data)
        mine.ack(), theirs.ack()
    assert len(addresses) < 10, "later batches were meant to reuse the written memory"


def test_a_view_outlives_its_channel_and_the_daemon(client, daemon):
    client.create_channel("c")
    fill(client, "c", [7], size=8 << 20)
    with client.consumer("c") as consumer:
        view = consumer.pop()["x"]
    assert in_arena(view)
    client.delete_channel("c")
    client.create_channel("c")
    fill(client, "c", [8], size=8 << 20)
    daemon.stop()
    assert (view == 7).all()


def test_a_stopped_trainer_finds_its_batch_unchanged(start_daemon, script):
    daemon = start_daemon("--peer_timeout=1s")
    client = headrace.connect(daemon.address)
    client.create_channel("c", capacity=3, capacity_bytes=4 << 20)
    fill(client, "c", [0], size=1 << 20, finish=False)
    trainer = script(
        """
        consumer = client.consumer("c", transport="shm")
        batch = consumer.pop()
        say("holding")
        listen()
        say(np.unique(batch["x"]).tolist())
        say(int(consumer.pop()["x"][0]))
        """,
        address=daemon.address,
    )
    trainer.hear()
    trainer.signal(signal.SIGSTOP)
    eventually(lambda: not client.get_channel("c")["groups"][0]["consumers"])
    producer = client.producer("c")
    with client.consumer("c") as stand_in:
        for number in range(1, 40):
            producer.push(numbered(number, 1 << 20))
            assert number_of(stand_in.pop()) == number - 1
    trainer.signal(signal.SIGCONT)
    trainer.tell()
    assert trainer.result() == [[0], 39]


def test_arenas_full_of_abandoned_ranges_are_retired(client, daemon, background):
    client.create_channel("c", capacity_bytes=4 << 20)
    background(fill, client, "c", range(60), size=1 << 20)
    kept = []
    for _ in range(50):
        with client.consumer("c") as consumer:
            kept.append(consumer.pop())
    assert numbers(kept) == list(range(50))
    assert client.get_channel("c")["arena_id"] > 3
    assert daemon.arena_bytes() < 16 << 20


def test_a_small_dev_shm_does_not_matter(script):
    filled = script(
        """
        with headrace.serve() as client:
            client.create_channel("c")
            with client.producer("c", transport="shm") as producer:
                for number in range(16):
                    producer.push({"x": np.full(16 << 20, number, np.uint8)})
            say([int(batch["x"].min()) for batch in client.consumer("c", transport="shm")])
        """,
        prefix=in_namespaces("mount -t tmpfs -o size=64m tmpfs /dev/shm"),
        connect=False,
    )
    assert filled.result() == [list(range(16))]


def test_a_batch_of_two_and_a_half_gibibytes(client, transport):
    values = np.arange(5 << 26, dtype=np.uint64)
    client.create_channel("c", capacity_bytes=values.nbytes)
    with client.producer("c", transport=transport) as producer:
        producer.push({"x": values}, copy=False)
    with client.consumer("c", transport=transport) as consumer:
        assert np.array_equal(consumer.pop()["x"], values)


@pytest.mark.parametrize("shares_folder", [True, False])
def test_a_container_needs_only_the_sockets_folder(client, daemon, script, tmp_path, shares_folder):
    client.create_channel("c")
    fill(client, "c", [3], size=LENT)
    (mount := tmp_path / "mount").mkdir()
    share = f"mount --bind {daemon.state_dir}/sockets {mount}" if shares_folder else "true"
    setup = f"{share}; mount -t tmpfs tmpfs {daemon.state_dir}; export HEADRACE_SOCKET_DIR={mount}"
    contained = script(
        """
        try:
            consumer = client.consumer("c", transport="shm")
        except headrace.HeadraceError as error:
            say("cannot be reached" in str(error))
            consumer = client.consumer("c")
        say([os.getpid(), consumer.transport, int(consumer.pop()["x"][-1])])
        """,
        prefix=in_namespaces(setup, "--pid", "--ipc", "--fork", "--kill-child", "--mount-proc"),
    )
    assert contained.result() == ([[1, "shm", 3]] if shares_folder else [True, [1, "grpc", 3]])


def test_sixty_four_producers_of_large_batches_do_not_deadlock(client, script):
    client.create_channel("c", producers=64)
    code = """
        from concurrent.futures import ThreadPoolExecutor
        image = np.ones(18 << 20, np.uint8)
        def produce(index):
            with client.producer("c", transport=["grpc", "shm"][index % 2]) as producer:
                for number in range(3 * index, 3 * index + 3):
                    producer.push({"image": image, "x": [number]}, copy=False)
        list(ThreadPoolExecutor(16).map(produce, range(ARGS[0], 64, 4)))
    """
    hosts = [script(code, first) for first in range(4)]
    eventually(lambda: len(client.get_channel("c")["producers"]) == 64, seconds=60)
    assert sorted(numbers(client.consumer("c"))) == list(range(192))
    assert [host.result() for host in hosts] == [[]] * 4
