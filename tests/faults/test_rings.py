"""A client's rings, written as docs/reference/protocol.md lays them out, and then misused."""

import contextlib
import mmap
import os
import queue
import random
import socket
import struct

import grpc
import psutil
import pytest

import headrace
from tests.support.batches import LENT, fill, numbers
from tests.support.processes import eventually
from tests.support.proxy import Proxy

HEADER_BYTES = 4096
CLIENT_WRITTEN = 0


class Rings:
    def __init__(self, client):
        self.bell = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        folder = os.open(os.path.dirname(client.status()["socket_path"]), os.O_PATH)
        self.bell.connect(f"/proc/self/fd/{folder}/arenas.sock")
        os.close(folder)
        self.bell.send(b"rings")
        self.ticket, (self.file,), *_ = socket.recv_fds(self.bell, 128, 1)
        self.memory = mmap.mmap(self.file, 0)
        self.written = 0

    def write(self, data):
        start = HEADER_BYTES + self.written
        self.memory[start : start + len(data)] = data
        self.written += len(data)
        struct.pack_into("<Q", self.memory, CLIENT_WRITTEN, self.written)
        self.ring()

    def ring(self):
        with contextlib.suppress(OSError):
            self.bell.send(b"!", socket.MSG_DONTWAIT)

    def close(self):
        self.bell.close()
        self.memory.close()
        os.close(self.file)


@pytest.fixture
def pb(stubs):
    return stubs("channel")


@pytest.fixture
def attach(client, daemon, pb):
    """Gives rings, and the gRPC stream that has taken them."""

    @contextlib.contextmanager
    def attached(method, channel, ticket=None):
        rings, requests = Rings(client), queue.Queue()
        requests.put(
            getattr(pb, f"{method}Request")(attach={"channel": channel}).SerializeToString()
        )
        stub = connection.stream_stream(f"/headrace.v1.ChannelService/{method}")
        metadata = [("headrace-rings", ticket or rings.ticket.decode())]
        call = stub(iter(requests.get, None), metadata=metadata, timeout=60)
        try:
            yield rings, call
        finally:
            call.cancel()
            requests.put(None)
            rings.close()

    with grpc.insecure_channel(daemon.address) as connection:
        yield attached


def framed(pb, number):
    header = {"tensors": [{"name": "x", "dtype": 5, "shape": [1], "size_bytes": 8}]}
    fields = pb.PushRequest(batches=[{"header": header}]).SerializeToString()
    return struct.pack("<II", len(fields), 8) + fields + number.to_bytes(8, "little")


def test_no_batch_of_a_local_client_passes_through_grpc(client, daemon):
    client.create_channel("c")
    with Proxy(daemon.address) as proxy:
        proxied = headrace.connect(proxy.address)
        producer, consumer = proxied.producer("c"), proxied.consumer("c")
        proxy.allowance = 4096
        for number, size in enumerate([8, 60 << 10, LENT] * 50):
            producer.push({"x": [number] * (size // 8)})
            assert consumer.pop(30)["x"][-1] == number
        assert proxy.allowance > 0


def test_a_client_that_dies_inside_a_message_leaves_only_whole_batches(client, attach, pb):
    client.create_channel("c")
    for cut in range(len(framed(pb, 0))):
        with attach("Push", "c") as (rings, _):
            rings.write(framed(pb, cut) + framed(pb, 999)[:cut])
            eventually(lambda cut=cut: client.get_channel("c")["depth"] == cut + 1)
        eventually(lambda: not client.get_channel("c")["producers"])
    fill(client, "c", [])
    assert numbers(client.consumer("c")) == list(range(cut + 1))


def test_overwritten_counts_end_the_stream_with_that_cause(client, attach):
    client.create_channel("c")
    with attach("Push", "c") as (rings, call):
        struct.pack_into("<Q", rings.memory, CLIENT_WRITTEN, 1 << 40)
        rings.ring()
        assert (call.code(), call.details()) == (
            grpc.StatusCode.INVALID_ARGUMENT,
            "the ring's counts have been overwritten",
        )
        with pytest.raises(PermissionError):
            os.ftruncate(rings.file, 0)


@pytest.mark.parametrize("method", ["Push", "Pop"])
def test_a_client_that_scribbles_harms_only_itself(client, attach, background, pb, method):
    for name in ("scribbled", "sound"):
        client.create_channel(name)
    background(fill, client, "sound", range(20000))
    reading = background(lambda: numbers(client.consumer("sound")))
    rng = random.Random(0)
    for _ in range(150):
        with attach(method, "scribbled") as (rings, _):
            for _ in range(30):
                rings.write(framed(pb, 1))
                place = rng.choice(
                    [rng.randrange(6) * 64, HEADER_BYTES + rng.randrange(rings.written)]
                )
                rings.memory[place + rng.randrange(4)] = rng.randrange(256)
                rings.ring()
    assert reading.result() == list(range(20000))


def test_a_ticket_must_be_one_that_is_open(client, attach):
    client.create_channel("c")
    with attach("Push", "c", ticket="0" * 32) as (_, call):
        assert call.code() == grpc.StatusCode.UNAVAILABLE


def test_rings_that_no_stream_takes_are_freed(client, daemon):
    process = psutil.Process(daemon.process.pid)
    client.status()
    before = process.num_fds()
    for _ in range(50):
        Rings(client).close()
    eventually(lambda: process.num_fds() <= before)
    assert not [each for each in process.memory_maps() if "headrace-rings" in each.path]


def test_a_daemon_that_dies_as_its_socket_is_tried_is_waited_for(daemon, client, background):
    client.create_channel("c", durable=True)
    fill(client, "c", [1])
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        with contextlib.chdir(os.path.dirname(client.status()["socket_path"])):
            os.unlink("arenas.sock")
            listener.bind("arenas.sock")
        listener.listen()
        listener.settimeout(20)
        attaching = background(client.consumer, "c", transport="shm", wait=60)
        with listener.accept()[0]:
            daemon.stop()
    daemon.start()
    assert numbers(attaching.result()) == [1]
