"""What it costs to ask whether a pass is on."""

import time

import numpy as np

from tests.bench.dumps import seconds_per_call

CALLS = 5000


def queries():
    import headrace

    with headrace.serve() as client:
        client.set_pass("bench", "MulAddFusion", False)
        with client.job("bench") as job:
            assert not job.pass_enabled("MulAddFusion")
            local = seconds_per_call("job.pass_enabled('MulAddFusion')", job=job)
        latencies = []
        for _ in range(CALLS):
            start = time.perf_counter()
            client.get_pass("bench", "MulAddFusion")
            latencies.append(time.perf_counter() - start)
    return {
        "Python pass_enabled, ns": local * 1e9,
        "Python get_pass over RPC, median, µs": np.median(latencies) * 1e6,
        "Python get_pass over RPC, 99th percentile, µs": np.percentile(latencies, 99) * 1e6,
    }


CASES = {"passes queries": queries}
