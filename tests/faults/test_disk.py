"""A disk hangs, fills up, is wiped or loses its power under a running daemon."""

import contextlib
import os
import resource
import shutil
import threading
from pathlib import Path

import pytest

import headrace
from tests.support.batches import fill, number_of, numbered, numbers
from tests.support.processes import ROOT, eventually, in_namespaces
from tests.support.web import Web


def drop_all(path, synced):
    os.truncate(path, synced)


def keep_the_last_page(path, synced):
    """A file system may write the later pages and the size first."""
    with path.open("r+b") as file:
        lost = max(file.seek(0, os.SEEK_END) - 4096 - synced, 0)
        file.seek(synced)
        file.write(bytes(lost))


def cut_the_power(daemon, journal, lose):
    """Kills it. Its channels `lose` what tests/support/sync_journal.cc has not seen synced."""
    daemon.stop()
    sizes, entries = {}, {}
    for kind, inode, *facts in map(str.split, journal.read_text().splitlines()):
        if kind == "file":
            sizes[int(inode)] = int(facts[0])
        else:
            entries[int(inode)] = set(facts)

    def revert(path):
        facts = path.stat()
        if f"{path.name}={facts.st_ino}" not in entries.get(path.parent.stat().st_ino, ()):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        elif path.is_dir():
            for child in list(path.iterdir()):
                revert(child)
        else:
            lose(path, min(facts.st_size, sizes.get(facts.st_ino, 0)))

    revert(daemon.state_dir / "channels")


@pytest.fixture
def power_cut(start_daemon, tmp_path):
    journal = tmp_path / "journal"
    library = ROOT / "bazel-bin/tests/support/sync_journal.so"
    daemon = start_daemon(prefix=["env", f"LD_PRELOAD={library}", f"SYNC_JOURNAL={journal}"])

    def cut(lose=drop_all):
        cut_the_power(daemon, journal, lose)
        daemon.start()

    return daemon, cut


@pytest.mark.parametrize("lose", [drop_all, keep_the_last_page])
def test_no_confirmed_batch_is_lost_to_a_power_cut(power_cut, transport, lose):
    daemon, cut = power_cut
    client = headrace.connect(daemon.address)
    client.create_channel("c", capacity=8, durable=True)
    consumer = client.consumer("c", transport=transport)
    options = {"size": 700 << 10, "transport": transport}
    producing = threading.Thread(target=fill, args=(client, "c", range(150)), kwargs=options)
    producing.start()
    # Either end fails, or the numbers show it, if the daemon goes back on anything it has said.
    for number in range(150):
        assert number_of(consumer.pop(30)) == number
        if number % 17 == 16:
            cut(lose)
    producing.join()
    assert list(consumer) == []


@pytest.mark.parametrize("sync", [True, False])
def test_only_an_unsynced_channel_is_lost_to_a_power_cut(power_cut, sync):
    daemon, cut = power_cut
    client = headrace.connect(daemon.address)
    client.create_channel("synced", durable=True)
    client.create_channel("c", durable=True, sync=sync)
    fill(client, "c", range(3))
    cut()
    depths = {channel["name"]: channel["depth"] for channel in client.list_channels()}
    assert depths == ({"c": 3, "synced": 0} if sync else {"synced": 0})


def test_a_hung_disk_holds_up_only_its_own_channel(start_daemon):
    daemon = start_daemon("--http_listen=127.0.0.1:0", "--data_threads=1")
    client = headrace.connect(daemon.address)
    client.set_pass("net", "MulAddFusion", False)
    client.create_channel("stuck", durable=True)
    # Opening it blocks until someone reads.
    pipe = daemon.state_dir / "channels/stuck/000000000002.log.part"
    os.mkfifo(pipe)
    producer = client.producer("stuck")
    for number in range(9):
        producer.push(numbered(number, 1 << 20))
        if number == 6:  # The next one fills the first segment.
            producer.flush()
    with pytest.raises(TimeoutError):
        producer.flush(0.5)
    eventually(lambda: "for the disk under" in client.get_channel("stuck")["state_detail"])

    for name, durable in [("in-memory", False), ("other-folder", True)]:
        client.create_channel(name, durable=durable)
        fill(client, name, range(3))
        assert numbers(client.consumer(name)) == [0, 1, 2]
    assert Web(daemon).status("/healthz") == 200
    assert len(client.list_channels()) == client.status()["channel_count"] == 3
    assert not client.get_pass("net", "MulAddFusion")["enabled"]

    # The write now fails, and the channel is left with what it had confirmed.
    pipe.read_bytes()
    with pytest.raises(headrace.HeadraceError, match="cannot write"):
        producer.flush()
    assert client.get_channel("stuck")["depth"] == 8
    consumer = client.consumer("stuck")
    assert numbers(consumer.pop() for _ in range(8)) == list(range(8))


def test_a_hung_write_of_a_dumps_account_holds_up_no_stream(start_daemon):
    daemon = start_daemon("--data_threads=1")
    client = headrace.connect(daemon.address)
    client.set_dump("net")
    pipe = daemon.state_dir / "jobs/net/dump_accounts.pb.part"
    pipe.parent.mkdir(parents=True, exist_ok=True)
    os.mkfifo(pipe)
    with client.job("net") as job:
        job.step()
        eventually(lambda: client.get_job("net")["dump_state"] == "DUMP_STATE_APPLIED")
        client.create_channel("c")
        fill(client, "c", range(3))
        assert numbers(client.consumer("c")) == [0, 1, 2]
    pipe.read_bytes()  # It returns only if the daemon was waiting to write.


def test_a_consumer_carries_on_when_a_batch_is_refused(start_daemon, tmp_path):
    state = tmp_path / "state0"
    state.mkdir()
    daemon = start_daemon(prefix=in_namespaces(f"mount -t tmpfs -o size=6m tmpfs {state}"))
    client = headrace.connect(daemon.address)
    client.create_channel("c", durable=True)
    fill(client, "c", range(3), size=1 << 20, finish=False, producer_id="p")
    consumer = client.consumer("c")
    first = consumer.pop()
    with pytest.raises(headrace.ResourceExhausted, match=r"disk .* is full"):
        fill(client, "c", [3], size=3 << 20, producer_id="p")
    batches = [first, consumer.pop(), consumer.pop()]
    assert numbers(batches) == [0, 1, 2]
    batches[-1].ack()
    fill(client, "c", [3], size=3 << 20, producer_id="p")
    assert numbers(consumer) == [3]


def test_a_channel_frees_a_disk_that_was_full_at_its_start(start_daemon, script, tmp_path):
    state = tmp_path / "state0"
    state.mkdir()
    holder = script(
        "say(0); listen()",
        address="none",
        connect=False,
        prefix=in_namespaces(f"mount -t tmpfs -o size=16m tmpfs {state}"),
    )
    holder.hear()
    pid = holder.process.pid
    inside = ["nsenter", f"--target={pid}", "--user", "--mount", "--preserve-credentials"]
    daemon = start_daemon(prefix=inside)
    client = headrace.connect(daemon.address)
    client.create_channel("c", durable=True)
    fill(client, "c", range(12), size=1 << 20, finish=False, producer_id="p")
    daemon.stop()
    with pytest.raises(OSError, match="No space left"):
        Path(f"/proc/{pid}/root{state}/filler").write_bytes(bytes(16 << 20))
    daemon.start()
    with client.consumer("c") as consumer:
        assert numbers(consumer.pop() for _ in range(12)) == list(range(12))
    fill(client, "c", [12], size=1 << 20, producer_id="p")
    daemon.restart()
    assert numbers(client.consumer("c")) == [12]


def test_nothing_is_confirmed_into_a_state_folder_that_has_been_deleted(client, daemon):
    client.create_channel("c", durable=True)
    producer = client.producer("c", transport="grpc")
    shutil.rmtree(daemon.state_dir)
    with pytest.raises(headrace.HeadraceError, match=r"settings\.db has been deleted"):
        client.set_pass("net", "MulAddFusion", False)
    assert "has been deleted" in client.status()["settings_store_fault"]
    producer.push(numbered(0))
    with pytest.raises(headrace.DataLoss, match="is damaged"):
        producer.flush()
    assert client.get_channel("c")["state"] == "CHANNEL_STATE_DAMAGED"
    with contextlib.suppress(headrace.DataLoss):
        producer.detach()
    with pytest.raises(headrace.DataLoss, match="with a new run"):
        client.create_channel("c", durable=True)
    client.create_channel("c", durable=True, run="again")
    fill(client, "c", [1], transport="grpc")
    daemon.restart()
    assert numbers(client.consumer("c")) == [1]


def test_a_group_is_not_removed_unless_that_is_stored(client, daemon):
    client.create_channel("c", durable=True, groups=["a", "b"])
    fill(client, "c", range(3), size=1 << 10, finish=False)
    consumer = client.consumer("c", group="a")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (16, resource.RLIM_INFINITY))
    consumer.pop().ack()  # To forget this costs only a flagged repeat.
    with pytest.raises(headrace.ResourceExhausted, match="File too large"):
        client.remove_group("c", "b")
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    client.remove_group("c", "b")
    daemon.restart()
    assert [group["stopped"] for group in client.get_channel("c")["groups"]] == [False, True]
