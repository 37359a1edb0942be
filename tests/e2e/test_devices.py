"""The device channel from Python: the mock and the stand-in CUDA driver."""

import ctypes
import os

import numpy as np
import pytest

import headrace
from tests.support.batches import LENT, fill, number_of, numbered, numbers
from tests.support.processes import ROOT, eventually
from tests.support.proxy import Proxy


@pytest.mark.parametrize(
    ("device", "cause"),
    [
        ("cudda:0", 'did you mean "cuda"'),
        ("mock:first", "not a device's index"),
        ("mock?bandwith=1GB/s", 'did you mean "bandwidth"'),
        ("mock?bandwidth=fast", "is not a size"),
        ("mock?latency=5", "is not a time"),
        ("cpu?memory=1", 'no option "memory"'),
    ],
)
def test_a_bad_device_is_named(client, device, cause):
    client.create_channel("c")
    with pytest.raises(headrace.InvalidArgument, match=cause):
        client.consumer("c", device=device)


@pytest.mark.skipif(os.path.exists("/dev/nvidiactl"), reason="this machine has a GPU")
def test_cuda_without_a_gpu_says_so(client):
    client.create_channel("c")
    with pytest.raises(headrace.DeviceError, match=r"driver cannot be loaded|CUDA cannot start"):
        client.consumer("c", device="cuda:0")


def test_the_mock_poisons_memory_that_is_let_go(client):
    client.create_channel("c")
    fill(client, "c", [5], size=LENT)
    consumer = client.consumer("c", device="mock")
    array = consumer.pop()["x"]
    unowned = np.ctypeslib.as_array((ctypes.c_int64 * array.size).from_address(array.ctypes.data))
    assert set(unowned) == {5}
    del array
    eventually(lambda: set(unowned) == {-1})


@pytest.mark.parametrize("fault", ["fail_copy=3", "fail_alloc=1"])
@pytest.mark.parametrize("prefetch", [0, 2])
def test_a_device_failure_is_an_error_and_the_batch_comes_again(client, transport, fault, prefetch):
    client.create_channel("c")
    fill(client, "c", range(5), size=LENT)
    before = 2 if fault == "fail_copy=3" else 0
    options = {"device": f"mock?{fault}", "prefetch": prefetch, "transport": transport}
    with client.consumer("c", **options) as consumer:
        kept = [consumer.pop() for _ in range(before)]
        with pytest.raises(headrace.DeviceError, match=rf"batch {before} .*\(injected\)"):
            consumer.pop()
        assert numbers([*kept, *consumer]) == list(range(5))


def test_a_batch_that_failed_goes_to_the_next_consumer(client):
    client.create_channel("c")
    fill(client, "c", range(3), size=LENT)
    with client.consumer("c", device="mock?memory=200KiB") as consumer:
        _held = consumer.pop()
        with pytest.raises(headrace.DeviceError, match="out of memory"):
            consumer.pop()
    assert [(number_of(b), b.redelivered) for b in client.consumer("c")] == [(1, True), (2, True)]


def test_prefetching_does_not_make_a_small_device_fail(client, background):
    client.create_channel("c")
    background(fill, client, "c", range(200), size=LENT)
    # Room for the trainer's last batch and the next, but not for the prefetched ones.
    with client.consumer("c", device=f"mock?memory={2 * LENT}", prefetch=4) as consumer:
        assert numbers(consumer) == list(range(200))


def test_a_timeout_during_the_upload_loses_nothing(client):
    client.create_channel("c")
    fill(client, "c", [1, None, 2])
    with client.consumer("c", device="mock?latency=2s") as consumer:
        with pytest.raises(TimeoutError, match="still being copied to mock"):
            consumer.pop(timeout=0.05)
        assert number_of(consumer.pop()) == 1
        with pytest.raises(headrace.EndOfEpoch):
            consumer.pop()


def test_the_arena_is_not_reused_under_a_slow_copy(client, background):
    client.create_channel("c", capacity=3)
    background(fill, client, "c", [*range(30), None, *range(30, 60)], size=1 << 20)
    with client.consumer("c", device="mock:0?bandwidth=200MB/s&latency=1ms") as consumer:
        assert numbers(consumer.pop() for _ in range(10)) == list(range(10))
        consumer.skip_epoch()
        assert numbers(consumer) == list(range(30, 60))


def test_the_daemon_keeps_the_pages_of_a_pinned_arena(client, daemon):
    client.create_channel("c")
    pinning = client.consumer("c", device="mock")
    # The pages of an upload that is cut off are otherwise given back.
    with Proxy(daemon.address) as proxy:
        proxy.allowance = 10 << 20
        producer = headrace.connect(proxy.address, reconnect_timeout=0).producer(
            "c", transport="grpc"
        )
        producer.push(numbered(0, 20 << 20))
        eventually(lambda: daemon.arena_bytes() >= 8 << 20)
    eventually(lambda: not client.get_channel("c")["producers"])
    with pytest.raises(TimeoutError):
        pinning.pop(timeout=0.5)
    assert daemon.arena_bytes() >= 8 << 20


STAND_IN = """
    import ctypes
    driver = ctypes.CDLL(ARGS[0])
    driver.StandInViolations.restype = ctypes.c_char_p
    ctypes.pythonapi.PyCapsule_GetPointer.restype = ctypes.POINTER(ctypes.c_uint64)

    def launch(capsule, stream, size):
        address = ctypes.pythonapi.PyCapsule_GetPointer(ctypes.py_object(capsule), b"dltensor")[0]
        driver.StandInLaunchReader(*map(ctypes.c_uint64, (stream, address, size)))

    def count(name):
        return driver.StandInCount(name.encode())

    def violations():
        return sorted(set(driver.StandInViolations().decode().splitlines()))
"""


@pytest.fixture
def on_stand_in(script):
    driver = str(ROOT / "bazel-bin/tests/support/libcuda.so.1")
    return lambda code, *args: script(STAND_IN + code, driver, *args).result()


@pytest.mark.parametrize(
    ("declared", "used", "violations"),
    [
        (None, 1, []),
        (77, 77, []),
        (2, 2, []),
        (-1, 79, []),
        # The stand-in does notice a kernel in a stream that was never declared.
        (
            None,
            80,
            ["device memory was freed while in use", "device memory was reused under a kernel"],
        ),
    ],
)
def test_cuda_memory_is_pooled_but_not_reused_under_the_trainers_stream(
    client, background, on_stand_in, declared, used, violations
):
    client.create_channel("c")
    background(fill, client, "c", range(100), size=LENT)
    (said,) = on_stand_in(
        """
    values = []
    with client.consumer("c", device="cuda:0") as consumer:
        for batch in consumer:
            values += np.unique(batch["x"].numpy()).tolist()
            launch(batch["x"].__dlpack__(stream=ARGS[1]), ARGS[2], ARGS[3])
    calls = ["cuMemHostRegister_v2", "pinned copies", "kernels", "cuMemAlloc_v2"]
    say([values, violations(), *map(count, calls)])
    assert count("cuMemFree_v2") == count("cuMemAlloc_v2") - 1  # The last batch is still held.
    """,
        declared,
        used,
        LENT,
    )
    assert said[:-1] == [list(range(100)), violations, 1, 100, 100]
    assert said[-1] <= 6


def test_feeding_spoils_no_capture_of_a_graph(client, background, on_stand_in):
    client.create_channel("c")
    background(fill, client, "c", range(20), size=LENT)
    code = """
    with client.consumer("c", device="cuda:0") as consumer:
        held = [consumer.pop() for _ in range(10)]
        for batch in held:
            launch(batch["x"].__dlpack__(stream=77), 77, ARGS[1])
        driver.StandInCapture(ctypes.c_int64(77), True, False)
        del held, batch
        say([int(batch["x"].numpy()[0]) for batch in consumer])
        driver.StandInCapture(ctypes.c_int64(77), False, False)
    say([violations(), count("kernels"), count("cuMemAlloc_v2") - count("cuMemFree_v2")])
    """
    assert on_stand_in(code, LENT) == [list(range(10, 20)), [[], 10, 0]]


def test_the_legacy_stream_is_left_alone_while_one_that_blocks_it_is_captured(client, on_stand_in):
    client.create_channel("c")
    fill(client, "c", range(4), size=LENT)
    code = """
    with client.consumer("c", device="cuda:0") as consumer:
        batch = consumer.pop()
        launch(batch["x"].__dlpack__(), 1, ARGS[1])
        driver.StandInCapture(ctypes.c_int64(77), True, True)
        batch = consumer.pop()
        try:
            batch["x"].numpy()
        except headrace.DeviceError as error:
            say(str(error))
        driver.StandInCapture(ctypes.c_int64(77), False, False)
        say([int(each["x"].numpy()[0]) for each in (batch, *consumer)])
    say([violations(), count("kernels")])
    """
    refusal = "a copy to the host would spoil the CUDA graph that is being captured"
    assert on_stand_in(code, LENT) == [refusal, [1, 2, 3], [[], 1]]


def test_kept_labels_do_not_keep_their_images_on_the_device(client, background):
    def push():
        with client.producer("c") as producer:
            for number in range(50):
                producer.push({"image": np.zeros(1 << 20, np.uint8), "label": number})

    client.create_channel("c")
    background(push)
    with client.consumer("c", device="mock?memory=8MiB") as consumer:
        labels = [batch["label"] for batch in consumer]
    assert labels == list(range(50))


def test_a_batch_of_which_only_a_part_fits_is_an_error(client):
    client.create_channel("c")
    with client.producer("c") as producer:
        producer.push({"image": np.zeros(1 << 20, np.uint8), "label": 1})
    with pytest.raises(headrace.DeviceError, match="out of memory"):
        client.consumer("c", device="mock?memory=1MiB").pop(timeout=30)


def test_a_cuda_tensor_can_be_pushed(client, on_stand_in):
    sent = {"x": np.arange(60000, dtype="f4").reshape(3, -1), "one": np.int8(7), "none": np.ones(0)}
    for name in ("c", "back"):
        client.create_channel(name)
    with client.producer("c") as producer:
        producer.push({**sent, "text": ["a"]})
    said = on_stand_in("""
    batch = client.consumer("c", device="cuda").pop()
    say([type(batch["x"]).__name__, batch["x"].shape, str(batch["x"].dtype)])
    say(batch["x"].__dlpack_device__())
    with client.producer("back") as producer:
        producer.push(batch)
    try:
        client.consumer("c", device="cuda:1")
    except ValueError as error:
        say(str(error))
    say(violations())
    """)
    refusal = 'device "cuda:1": this process sees only 1 GPUs'
    assert said == [["DeviceArray", [3, 20000], "float32"], [2, 0], refusal, []]
    got = client.consumer("back").pop()
    for name, array in sent.items():
        np.testing.assert_array_equal(got[name], array, strict=True)
    assert got["text"].tolist() == ["a"]


def test_a_consumer_that_cannot_pin_falls_back_to_grpc(client, on_stand_in, monkeypatch):
    monkeypatch.setenv("STAND_IN_FAULT", "pin")
    client.create_channel("c")
    fill(client, "c", range(5), size=LENT)
    said = on_stand_in("""
    try:
        client.consumer("c", device="cuda", transport="shm")
    except headrace.HeadraceError as error:
        say("CUDA cannot pin" in str(error))
    with client.consumer("c", device="cuda", start=1) as consumer:
        say([consumer.transport, [int(batch["x"].numpy()[0]) for batch in consumer]])
    """)
    assert said == [True, ["grpc", [1, 2, 3, 4]]]


def test_both_ends_fall_back_to_grpc_if_they_cannot_map_the_arena(start_daemon, script):
    daemon = start_daemon("--memory_limit=64GiB")
    code = """
    client.create_channel("c", capacity_bytes=64 << 30)
    with client.producer("c") as producer:
        say(producer.transport)
        for number in range(3):
            producer.push({"x": np.full(50000, number)})
    with client.consumer("c") as consumer:
        say([consumer.transport, [int(batch["x"][-1]) for batch in consumer]])
    """
    limited = script(code, address=daemon.address, prefix=["prlimit", f"--as={64 << 30}"])
    assert limited.result() == ["grpc", ["grpc", [0, 1, 2]]]
