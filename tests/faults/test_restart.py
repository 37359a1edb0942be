"""The daemon is killed, and comes back on the same state folder."""

import resource
import signal

import pytest

import headrace
from tests.support.batches import LENT, fill, number_of, numbered, numbers
from tests.support.processes import eventually, in_namespaces


def segments(daemon):
    return sorted((daemon.state_dir / "channels" / "c").glob("*.log"))


def test_unacknowledged_batches_survive_and_are_flagged(client, daemon):
    client.create_channel("c", durable=True, groups=["ahead", "behind"])
    fill(client, "c", [0, 1, 2, None, 3, 4], size=3 << 20)
    with client.consumer("c", group="ahead") as consumer:
        list(consumer), consumer.pop()
    for _ in range(2):
        daemon.restart()
    for group, expected in [("ahead", [[4]]), ("behind", [[0, 1, 2], [3, 4]])]:
        with client.consumer("c", group=group) as consumer:
            epochs = [list(epoch) for epoch in consumer.epochs()]
        assert list(map(numbers, epochs)) == expected
        assert all(batch.redelivered for epoch in epochs for batch in epoch)


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_attached_clients_carry_on_by_themselves(client, daemon, background, transport, how):
    client.create_channel("c", durable=True, ranks=2)
    consumers = [client.consumer("c", rank=rank, transport=transport) for rank in (0, 1)]
    producing = background(fill, client, "c", range(200), size=LENT, transport=transport)
    seen = []
    for number in range(200):
        seen.append(number_of(consumers[number % 2].pop()))
        if number % 37 == 36:
            daemon.restart(how)
    producing.result()
    assert seen == list(range(200))
    assert [list(consumer) for consumer in consumers] == [[], []]


def test_clients_of_another_channel_get_data_loss(client, daemon):
    client.create_channel("c")
    producer, consumer = client.producer("c"), client.consumer("c")
    daemon.restart()
    client.create_channel("c")
    for call in (consumer.pop, lambda: producer.push(numbered(1))):
        with pytest.raises(headrace.DataLoss, match="the daemon restarted"):
            call()


def test_a_deleted_or_restarted_channel_stays_so(client, daemon):
    for name in ("c", "gone"):
        client.create_channel(name, durable=True)
        fill(client, name, [1])
    client.delete_channel("gone")
    client.create_channel("c", durable=True, run="two", start_epoch=5)
    daemon.restart()
    assert [(c["name"], c["epoch"], c["depth"]) for c in client.list_channels()] == [("c", 5, 0)]


def test_a_torn_tail_is_dropped(client, daemon):
    client.create_channel("c", durable=True)
    fill(client, "c", range(3), size=LENT, finish=False, producer_id="p")
    daemon.stop()
    last = segments(daemon)[-1]
    last.write_bytes(last.read_bytes()[:-1000])
    daemon.start()
    with client.producer("c", producer_id="p") as producer:
        assert producer.accepted == 2
        producer.push(numbered(2))
    daemon.restart()
    assert numbers(client.consumer("c")) == [0, 1, 2]


def test_a_bad_last_block_does_not_pass_for_a_power_cut(client, daemon):
    client.create_channel("c", durable=True)
    fill(client, "c", range(100), finish=False)
    daemon.stop()
    last = segments(daemon)[-1]
    last.write_bytes(last.read_bytes()[:-2000] + b"\xa5" * 2000)
    daemon.start()
    with pytest.raises(headrace.DataLoss, match="a wrong checksum"):
        client.consumer("c")


def flip_a_bit(path):
    data = bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)


@pytest.mark.parametrize(
    ("damage", "cause"),
    [(flip_a_bit, r"000000000001.log: a wrong checksum"), (lambda p: p.unlink(), "are missing")],
)
def test_other_damage_is_an_error_for_that_channel_alone(client, daemon, cli, damage, cause):
    for name in ("c", "sound"):
        client.create_channel(name, durable=True)
        fill(client, name, range(4), size=3 << 20)
    daemon.stop()
    damage(segments(daemon)[0])
    daemon.start()
    for call in (client.consumer, client.producer, client.create_channel):
        with pytest.raises(headrace.DataLoss, match=cause):
            call("c")
    assert "damaged" in cli("channel", "show", "c")
    assert numbers(client.consumer("sound")) == [0, 1, 2, 3]
    assert client.create_channel("c", run="again")["state"] == "CHANNEL_STATE_OPEN"


def test_the_log_is_trimmed_even_around_a_batch_that_is_held(client, daemon, background):
    def log_bytes():
        return sum(path.stat().st_size for path in segments(daemon))

    client.create_channel("c", durable=True)
    background(fill, client, "c", range(200), size=1 << 20, finish=False)
    holder = client.consumer("c", auto_ack=False)
    held = holder.pop()
    with client.consumer("c") as consumer:
        for _ in range(199):
            consumer.pop()
    assert log_bytes() < 20 << 20
    held.ack()
    assert log_bytes() < 1 << 20


def test_a_full_disk_refuses_the_batch_and_recovers(start_daemon, tmp_path):
    state = tmp_path / "state0"
    state.mkdir()
    daemon = start_daemon(prefix=in_namespaces(f"mount -t tmpfs -o size=6m tmpfs {state}"))
    client = headrace.connect(daemon.address)
    client.create_channel("c", durable=True)
    with pytest.raises(headrace.ResourceExhausted, match=r"disk .* is full"):
        fill(client, "c", range(10), size=1 << 20, producer_id="p")
    with client.consumer("c") as consumer, client.producer("c", producer_id="p") as producer:
        assert producer.accepted == 4
        assert numbers(consumer.pop() for _ in range(4)) == [0, 1, 2, 3]
        with pytest.raises(TimeoutError):
            consumer.pop(timeout=0)
        producer.push(numbered(4, 1 << 20))
        assert number_of(consumer.pop()) == 4


def test_a_write_that_fails_halfway_leaves_a_sound_log(client, daemon):
    client.create_channel("c", durable=True)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (5 << 19, 5 << 19))
    with pytest.raises(headrace.ResourceExhausted, match="File too large"):
        fill(client, "c", range(3), size=1 << 20)
    eventually(lambda: not client.get_channel("c")["producers"])
    fill(client, "c", [9])
    daemon.restart()
    assert numbers(client.consumer("c")) == [0, 1, 9]


def test_a_restart_changes_no_state(client, daemon):
    def state_after(restarts):
        client.create_channel("c", durable=True, producers=2, run=restarts)
        early, late = (client.producer("c", producer_id=name) for name in ("early", "late"))
        early.push(numbered(0), state="after the first")
        early.push(numbered(1))
        early.flush()
        for _ in range(restarts):
            daemon.restart()
            client.consumer("c").detach()  # It is answered once the new checkpoint is stored.
        early.end_epoch()
        late.push(numbered(2))
        with client.consumer("c") as consumer:
            assert numbers(consumer.pop() for _ in range(3)) == [0, 1, 2]
            return consumer.state_dict()

    assert state_after(restarts=2) == state_after(restarts=0)
