"""How much of an upload the device channel hides behind the trainer's step."""

import statistics
import time

import numpy as np

from tests.bench.workload import in_process

BATCH_BYTES = 4 << 20
COMPUTE_SECONDS = 0.02
WARM_UP_STEPS = 10
STEPS = 60


def send(address):
    import headrace

    batch = {"x": np.random.default_rng(0).integers(256, size=BATCH_BYTES, dtype=np.uint8)}
    with headrace.connect(address).producer("bench", transport="grpc") as producer:
        for _ in range(WARM_UP_STEPS + STEPS + 1):
            producer.push(batch, copy=False)


def step_over_compute(prefetch):
    """The mean step over the mean compute time, when an upload takes as long as the compute."""
    import headrace

    device = f"mock:0?bandwidth={BATCH_BYTES / COMPUTE_SECONDS:.0f}/s"
    starts, computes = [], []
    with headrace.serve() as client:
        client.create_channel("bench")
        with (
            in_process(send, client.address),
            client.consumer("bench", device=device, prefetch=prefetch) as consumer,
        ):
            for batch in consumer:
                starts.append(time.perf_counter())
                batch["x"][::4096].tobytes()
                time.sleep(COMPUTE_SECONDS)  # As a host does while its accelerator computes.
                computes.append(time.perf_counter() - starts[-1])
    step = (starts[-1] - starts[WARM_UP_STEPS]) / STEPS
    return step / statistics.mean(computes[WARM_UP_STEPS:-1])


def overlap():
    return {f"Step ÷ compute on the mock, prefetch={n}": step_over_compute(n) for n in (2, 0)}


CASES = {"device": overlap}
