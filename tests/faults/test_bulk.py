"""Bulk connections: that they carry the batches, and what happens when they alone fail."""

import contextlib
import queue
import random
import socket
import ssl
import struct
import subprocess
import sys

import grpc
import numpy as np
import psutil
import pytest

import headrace
from tests.support.batches import fill, number_of, numbered, numbers
from tests.support.processes import ROOT, eventually
from tests.support.proxy import Proxy
from tests.support.secured import Secrets

PREFACE = b"headrace bulk 1\n"
SIZES = [8, 100 << 10, 600 << 10, 5 << 20]


def bulk_ways(proxy):
    return [way for way in proxy.ways if way.start.startswith(PREFACE)]


@pytest.fixture
def proxy(client, daemon):
    client.create_channel("c")
    with Proxy(daemon.address) as started:
        yield started


def ends(client):
    return client.producer("c", transport="grpc"), client.consumer("c", transport="grpc")


def carry(producer, consumer, count=12):
    rng = np.random.default_rng(0)
    for number in range(count):
        batch = {"x": rng.integers(256, size=SIZES[number % 4], dtype="u1"), "n": np.array(number)}
        producer.push(batch, copy=number % 3 == 0)
        np.testing.assert_equal(dict(consumer.pop(30)), batch)


@pytest.mark.parametrize("connections", [0, None, 3])
@pytest.mark.parametrize("tls", [False, True])
def test_each_connection_carries_its_share(start_daemon, secrets, caplog, tls, connections):
    daemon = start_daemon(*([*secrets.flags, f"--tls_client_ca={secrets.ca}"] if tls else []))
    given = {"ca": secrets.ca, "cert": secrets.client_cert, "key": secrets.client_key}
    given = {**given, "token": secrets.token("job")} if tls else {}
    with Proxy(daemon.address) as proxy:
        client = headrace.connect(proxy.address, connections=connections, **given)
        client.create_channel("c")
        carry(*ends(client))
        count = 1 if connections is None else connections
        shares = [way.carried / (3 * sum(SIZES)) for way in bulk_ways(proxy)]
        assert len(shares) == 2 * count
        assert sum(shares) == pytest.approx(2 if count else 0, abs=0.02)
        assert all(share > 0.5 / count for share in shares)
        assert all((b"\x16\x03" in way.start) == tls for way in bulk_ways(proxy))
    assert not caplog.text


def test_the_number_comes_from_the_environment_and_has_a_limit(proxy, monkeypatch):
    monkeypatch.setenv("HEADRACE_CONNECTIONS", "2")
    with headrace.connect_all([proxy.address]) as hosts, hosts.producer("c", transport="grpc"):
        assert len(bulk_ways(proxy)) == 2
    with pytest.raises(headrace.InvalidArgument, match="connections is 17; it may be up to 16"):
        headrace.connect(proxy.address, connections=17)


@pytest.mark.parametrize("answer", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n", None])
def test_behind_a_proxy_that_knows_only_grpc_that_carries_the_batches(proxy, caplog, answer):
    proxy.refusals = {PREFACE: answer}
    producer, consumer = ends(headrace.connect(proxy.address))
    carry(producer, consumer, 4)
    assert caplog.text.count("batches go over gRPC") == 2


def test_a_reconnect_that_gets_no_bulk_connection_says_so(proxy, caplog):
    producer, consumer = ends(headrace.connect(proxy.address))
    for refusals, warnings in [({}, 0), ({PREFACE: b""}, 2)]:
        proxy.refusals = refusals
        proxy.cut()
        carry(producer, consumer, 4)
        assert caplog.text.count("batches go over gRPC") == warnings


def test_no_batch_goes_to_an_impostor_on_the_bulk_connection(
    start_daemon, secrets, tmp_path, caplog
):
    stranger = Secrets(tmp_path / "stranger")
    misnamed = secrets.issue("misnamed", "DNS:elsewhere")
    daemon = start_daemon(*secrets.flags)
    for cert, key in [(stranger.cert, stranger.key), misnamed]:
        impostor = start_daemon(f"--tls_cert={cert}", f"--tls_key={key}")
        with Proxy(daemon.address) as proxy:
            proxy.detours = {PREFACE: impostor.address}
            client = headrace.connect(proxy.address, ca=secrets.ca, token=secrets.token("job"))
            client.create_channel("c")
            fill(client, "c", [1], size=1 << 20, finish=False, transport="grpc")
    assert caplog.text.count("certificate verify failed") == 2


@pytest.mark.parametrize("connections", [1, 3])
def test_a_cut_of_one_bulk_connection_loses_and_repeats_nothing(proxy, background, connections):
    client = headrace.connect(proxy.address, connections=connections)
    consumer = client.consumer("c", transport="grpc")
    filling = background(fill, client, "c", range(400), size=1 << 20, transport="grpc")
    rng = random.Random(0)
    for number in range(400):
        assert number_of(consumer.pop(30)) == number
        if number % 40 == 0 and (open_ways := [way for way in bulk_ways(proxy) if way.open]):
            rng.choice(open_ways).cut()
    filling.result()
    assert list(consumer) == []


BLACK_HOLE = """
import subprocess, sys, headrace
from pathlib import Path
from tests.support.batches import number_of, numbered
from tests.support.processes import Daemon

def bulk_ports():
    "The clients' ports, oldest first. Only bulk connections have keepalive timers."
    rows = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()[1:]]
    timed = [row for row in rows if row[3] == "01" and row[5].startswith("02:")]
    inodes = {row[1]: int(row[9]) for row in rows}
    return [int(far.split(":")[1], 16) for far in sorted((row[2] for row in timed), key=inodes.get)]

daemon, count = Daemon(Path(sys.argv[1]), "--peer_timeout=4s"), int(sys.argv[2])
try:
    client = headrace.connect(daemon.address, connections=count)
    client.create_channel("c")
    producer, consumer = (end("c", transport="grpc") for end in (client.producer, client.consumer))
    for port in bulk_ports()[count - 1 :: count]:
        for end in ("sport", "dport"):
            subprocess.run(f"ip rule add pref 1 {end} {port} blackhole".split(), check=True)
        print("lost")
    producer.push(numbered(7, 4 << 20))
    print(number_of(consumer.pop(60)))
finally:
    daemon.stop()
"""


@pytest.mark.parametrize("connections", ["1", "3"])
def test_a_bulk_connection_that_is_lost_in_silence_is_no_hang(tmp_path, connections):
    network = "ip link set lo up; ip rule add pref 9 lookup local; ip rule del pref 0"
    if subprocess.run(["unshare", "-rn", "sh", "-ec", network], check=False).returncode != 0:
        pytest.skip("needs network namespaces and ip")
    command = ["unshare", "-rn", "sh", "-ec", f'{network}; exec "$@"', "sh", sys.executable]
    command += ["-c", BLACK_HOLE, tmp_path / "state", connections]
    assert subprocess.check_output(command, cwd=ROOT).split() == [b"lost", b"lost", b"7"]


def test_a_forked_child_does_not_keep_the_status_back(client, script):
    client.create_channel("c")
    waiter = script(
        """
        consumer = client.consumer("c", transport="grpc")
        over, held = os.pipe()
        if os.fork() == 0:
            os.close(held)
            os.read(over, 1)
            os._exit(0)
        client.delete_channel("c")
        try:
            consumer.pop()
        except headrace.ChannelClosed as error:
            say(str(error))
        """
    )
    assert waiter.result()[0].endswith("was deleted")


def offered(daemon):
    """A bulk connection and its ticket, as docs/reference/protocol.md has it."""
    host, port = daemon.address.rsplit(":", 1)
    bulk = socket.create_connection((host, int(port)), timeout=30)
    bulk.sendall(PREFACE)
    size, _ = struct.unpack("<II", bulk.recv(8, socket.MSG_WAITALL))
    return bulk, bulk.recv(size, socket.MSG_WAITALL).decode()


@pytest.fixture
def pb(stubs):
    return stubs("channel")


@pytest.fixture
def attach(daemon, pb):
    """Gives a bulk connection, and the gRPC stream that has taken it."""

    @contextlib.contextmanager
    def attached(channel, tickets="{}"):
        (bulk, ticket), requests = offered(daemon), queue.Queue()
        requests.put(pb.PushRequest(attach={"channel": channel}).SerializeToString())
        stub = connection.stream_stream("/headrace.v1.ChannelService/Push")
        metadata = [("headrace-bulk", tickets.format(ticket))]
        call = stub(iter(requests.get, None), metadata=metadata, timeout=60)
        try:
            yield bulk, call
        finally:
            call.cancel()
            requests.put(None)
            bulk.close()

    with grpc.insecure_channel(daemon.address) as connection:
        yield attached


def framed(pb, number, size=16):
    """The header goes ahead of the data."""
    header = {"tensors": [{"name": "x", "dtype": 5, "shape": [size // 8], "size_bytes": size}]}
    fields = pb.PushRequest(batches=[{"header": header}]).SerializeToString()
    data = numbered(number, size)["x"].tobytes()
    return struct.pack("<II", len(fields), 0) + fields + struct.pack("<II", 0, size) + data


def test_a_client_that_dies_inside_a_message_leaves_only_whole_batches(client, attach, pb):
    client.create_channel("c")
    for cut in range(len(framed(pb, 0))):
        with attach("c") as (bulk, _):
            bulk.sendall(framed(pb, cut) + framed(pb, 999)[:cut])
            eventually(lambda cut=cut: client.get_channel("c")["depth"] == cut + 1)
        eventually(lambda: not client.get_channel("c")["producers"])
    fill(client, "c", [])
    assert numbers(client.consumer("c")) == list(range(cut + 1))


def test_a_client_that_sends_garbage_harms_only_itself(client, attach, background, pb):
    for name in ("garbled", "sound"):
        client.create_channel(name)
    background(fill, client, "sound", range(20000), transport="grpc")
    reading = background(lambda: numbers(client.consumer("sound", transport="grpc")))
    rng = random.Random(0)
    for _ in range(150):
        stream = bytearray(framed(pb, 1) * 3)
        stream[rng.randrange(len(stream))] = rng.randrange(256)
        with attach("garbled") as (bulk, call), contextlib.suppress(ConnectionError):
            bulk.sendall(stream)
            bulk.shutdown(socket.SHUT_WR)
            assert call.code() != grpc.StatusCode.DEADLINE_EXCEEDED
    assert reading.result() == list(range(20000))


def test_a_message_that_is_too_large_ends_the_stream_with_that_cause(client, attach):
    client.create_channel("c")
    with attach("c") as (bulk, call):
        bulk.sendall(struct.pack("<II", 0, 1 << 30))
        assert call.code() == grpc.StatusCode.INVALID_ARGUMENT
        assert call.details() == "a message on the bulk connection is too large"


def test_messages_that_never_end_are_held_to_the_memory_limit(start_daemon, pb):
    daemon = start_daemon("--memory_limit=64MiB")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    first = pb.PushRequest(attach={"channel": "c"}).SerializeToString()
    with contextlib.ExitStack() as stack:
        bulks, tickets = zip(*(offered(daemon) for _ in range(16)), strict=True)
        requests = queue.Queue()
        requests.put(first)
        stack.callback(requests.put, None)
        connection = stack.enter_context(grpc.insecure_channel(daemon.address))
        push = connection.stream_stream("/headrace.v1.ChannelService/Push")
        metadata = [("headrace-bulk", ",".join(tickets))]
        call = push(iter(requests.get, None), metadata=metadata, timeout=60)
        for bulk in bulks:
            stack.enter_context(bulk).sendall(struct.pack("<II", 1 << 20, 2 << 20))
        assert "have used up the 32 MiB that --memory_limit allows" in call.details()


@pytest.mark.parametrize(
    ("tickets", "code"),
    [("0" * 32, "UNAVAILABLE"), ("{0},{0}", "UNAVAILABLE"), ("{}" + "," * 16, "INVALID_ARGUMENT")],
)
def test_each_ticket_must_be_one_that_is_open(client, attach, tickets, code):
    client.create_channel("c")
    with attach("c", tickets) as (_, call):
        assert call.code().name == code


def test_connections_that_no_stream_takes_are_freed(client, daemon):
    process = psutil.Process(daemon.process.pid)
    client.status()
    before = process.num_fds()
    for _ in range(50):
        offered(daemon)[0].close()
    eventually(lambda: process.num_fds() <= before)


def test_a_daemon_with_tls_gives_no_ticket_in_the_clear_or_to_a_stranger(start_daemon, secrets):
    daemon = start_daemon(*secrets.flags, f"--tls_client_ca={secrets.ca}")
    host, port = daemon.address.rsplit(":", 1)
    with socket.create_connection((host, int(port)), timeout=1) as bulk:
        bulk.sendall(PREFACE)
        with pytest.raises(TimeoutError):
            bulk.recv(1)
        context = ssl.create_default_context(cafile=secrets.ca)
        bulk.settimeout(30)
        refused = pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED")
        with context.wrap_socket(bulk, server_hostname=host) as tls, refused:
            tls.recv(1)
