"""Starting, stopping and finding the daemon."""

import os
import signal
import socket
import subprocess
import sys

import pytest

import headrace
from tests.support.batches import LENT, fill, numbers
from tests.support.processes import BIN, ROOT, eventually, in_namespaces


def refusal(*flags):
    result = subprocess.run([BIN / "headraced", *flags], capture_output=True, text=True, timeout=30)
    assert result.returncode == 1
    return result.stderr


def test_a_port_or_folder_in_use_is_named(daemon, client, tmp_path):
    assert "port is already in use" in refusal(
        f"--listen={daemon.address}", f"--state_dir={tmp_path}/other"
    )
    message = refusal("--listen=127.0.0.1:0", f"--state_dir={daemon.state_dir}")
    assert f"{daemon.state_dir} is already in use" in message
    assert f" {daemon.process.pid} " in message
    client.create_channel("c")
    assert client.consumer("c").transport == "shm"


@pytest.mark.parametrize(
    ("flag", "cause"),
    [
        ("--listen=0.0.0.0:0", "or else --insecure"),
        ("--http_listen=0.0.0.0:0", "or else --insecure"),
        ("--listen=localhost:http", "HOST:PORT"),
        ("--memory_limit=lots", '--memory_limit: "lots" is not a size'),
        ("--state_dir=/dev/null/state", "cannot create the folder /dev/null/state"),
    ],
)
def test_a_bad_flag_is_named(tmp_path, flag, cause):
    assert cause in refusal(f"--state_dir={tmp_path}", "--listen=127.0.0.1:0", flag)


def test_no_daemon_at_the_address():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        with pytest.raises(ConnectionError, match=f"no daemon answers at {address}"):
            headrace.connect(address)
    with pytest.raises(ValueError, match="HOST:PORT"):
        headrace.connect(f"http://{address}")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_stops_it_cleanly_under_blocked_clients(daemon, number, background):
    with headrace.connect(daemon.address, reconnect_timeout=0.2) as client:
        client.create_channel("full", capacity=1)
        client.create_channel("empty")
        waits = [
            background(fill, client, "full", range(2)),
            background(client.consumer("empty").pop),
        ]
        eventually(lambda: client.get_channel("full")["depth"] == 1)
        assert daemon.stop(number) == 0
        for wait in waits:
            with pytest.raises(headrace.Unavailable, match="gave up"):
                wait.result()
    assert "discarding 1 unacknowledged batches" in daemon.log.read_text()


def test_sigterm_lets_a_consumer_drain(start_daemon):
    daemon = start_daemon("--drain_timeout=10m")
    client = headrace.connect(daemon.address)
    client.create_channel("c")
    fill(client, "c", range(10), size=8 << 20)
    consumer = client.consumer("c")
    daemon.process.terminate()
    eventually(lambda: "Draining" in daemon.log.read_text())
    with pytest.raises(headrace.Unavailable, match="stopping"):
        eventually(lambda: not client.create_channel("c"))
    assert numbers(consumer) == list(range(10))
    assert daemon.process.wait(30) == 0


def test_the_drain_has_a_deadline(start_daemon):
    daemon = start_daemon("--drain_timeout=300ms")
    with headrace.connect(daemon.address) as client:
        client.create_channel("c")
        fill(client, "c", range(3))
        _idle = client.consumer("c")
        assert daemon.stop(signal.SIGTERM) == 0


def test_serve_leaves_nothing_behind(tmp_path):
    with headrace.serve(memory_limit="1GiB") as client:
        status = client.status()
        assert status["memory_limit_bytes"] == 1 << 30
    assert not os.path.exists(f"/proc/{status['pid']}")
    assert not os.path.exists(status["state_dir"])

    # Its socket's path is longer than a sockaddr_un.
    with headrace.serve(state_dir=tmp_path / ("long" * 40)) as client:
        client.create_channel("c")
        fill(client, "c", [1], size=LENT, transport="shm")


def test_a_served_daemon_ends_with_its_killed_owner(script, tmp_path):
    owner = script(
        """
        with headrace.serve(state_dir=ARGS[0]) as client:
            say(client.status()["socket_path"])
            listen()
        """,
        str(tmp_path / "private"),
    )
    socket_path = owner.hear()
    owner.kill()
    eventually(lambda: not os.path.exists(socket_path))


@pytest.mark.parametrize("order", ["headrace, grpc, torch", "torch, grpc, headrace"])
def test_it_lives_beside_grpcio_and_torch(daemon, order):
    code = f"""
import {order}
client = headrace.connect("{daemon.address}")
with grpc.insecure_channel("{daemon.address}") as channel:
    assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"") == b"\\x08\\x01"
client.create_channel("c")
with client.producer("c") as producer:
    producer.push({{"x": torch.ones(3)}})
assert client.consumer("c").pop().torch()["x"].sum() == 3
"""
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_thread_blocked_at_exit_does_not_crash_the_interpreter(client, script):
    client.create_channel("c")
    blocked = script("""
        import threading
        def pop():
            try:
                client.consumer("c").pop()
            except headrace.ChannelClosed:
                pass
        threading.Thread(target=pop, daemon=True).start()
        threading.Thread(target=lambda: client.consumer("never", wait=None), daemon=True).start()
        time.sleep(0.3)
    """)
    assert blocked.result() == []


def test_hosts_with_one_home_on_nfs_each_get_a_state_folder(start_daemon, tmp_path):
    library = ROOT / "bazel-bin/tests/support/cluster_host.so"
    home = ["env", "-u", "XDG_STATE_HOME", f"HOME={tmp_path}", f"LD_PRELOAD={library}"]
    for host in ("node0", "node1"):
        prefix = [*in_namespaces(f"hostname {host}", "--uts"), *home]
        daemon = start_daemon("--state_dir=", prefix=prefix)
        headrace.connect(daemon.address).create_channel(host, durable=True)
    state = tmp_path / ".local/state"
    assert sorted(str(path.relative_to(state)) for path in state.glob("*/channels/*")) == [
        "headrace/channels/node0",
        "headrace@node1/channels/node1",
    ]


def test_a_switch_needs_no_value(start_daemon):
    assert headrace.connect(start_daemon("--insecure").address).status()["channel_count"] == 0
