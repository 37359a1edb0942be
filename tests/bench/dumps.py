"""What dumps cost a job while they are off, and how fast statistics are."""

import json
import os
import statistics
import subprocess
import time
import timeit
from pathlib import Path

import numpy as np

QUERIES = Path(__file__).parents[2] / "bazel-bin/tests/bench/queries"
WARM_UP_STEPS = 20
STEPS = 300
NANOSECONDS = {"ns": 1, "us": 1e3, "ms": 1e6, "s": 1e9}


def seconds_per_call(statement, **names):
    timer = timeit.Timer(statement, globals=names)
    calls, _ = timer.autorange()
    return statistics.median(timer.repeat(3, calls)) / calls


def small_cnn_step():
    import torch
    from torch import nn

    torch.manual_seed(0)
    model = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(400, 10)),
    )
    optimizer = torch.optim.SGD(model.parameters(), lr=0.01)
    images, labels = torch.randn(32, 1, 28, 28), torch.randint(10, (32,))

    def step():
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(images), labels).backward()
        optimizer.step()

    return model, step


def attached_but_off():
    """Two equal models take steps in turn, so that the machine's drift falls on both."""
    import torch

    import headrace

    torch.set_num_threads(1)
    (_, plain_step), (model, attached_step) = small_cnn_step(), small_cnn_step()
    plain, attached, boundaries = [], [], []
    with headrace.serve() as client, client.job("bench") as job:
        headrace.torch.attach(job, model)
        for _ in range(WARM_UP_STEPS + STEPS):
            start = time.perf_counter()
            plain_step()
            middle = time.perf_counter()
            attached_step()
            boundary = time.perf_counter()
            job.step()
            end = time.perf_counter()
            plain.append(middle - start)
            attached.append(end - middle)
            boundaries.append(end - boundary)
    step, slowed, boundary = (
        statistics.median(times[WARM_UP_STEPS:]) for times in (plain, attached, boundaries)
    )
    return {
        "Small CNN's step, ms": step * 1e3,
        "Attached but off, % added to the step": (slowed / step - 1) * 100,
        "job.step() in that loop, µs": boundary * 1e6,
        "job.step() in that loop, % of the step": boundary / step * 100,
    }


def python_queries():
    import headrace

    def nanoseconds(layer):
        return seconds_per_call(f"job.will_dump({layer!r}, 'net')", job=job) * 1e9

    layers = [f"layer{i}.conv" for i in range(100)]
    with headrace.serve() as client, client.job("bench") as job:
        off = nanoseconds("layer7.conv")
    with headrace.serve() as client:
        client.set_dump("bench", layers=layers)
        with client.job("bench") as job:
            assert job.will_dump("layer7.conv", "net") and not job.will_dump("layer7.relu", "net")
            return {
                "Python will_dump, off, ns": off,
                "Python will_dump, selected, ns": nanoseconds("layer7.conv"),
                "Python will_dump, not selected, ns": nanoseconds("layer7.relu"),
            }


def cpp_queries():
    import headrace

    with headrace.serve() as client:
        output = subprocess.check_output(
            [QUERIES, "--benchmark_format=json"],
            env={**os.environ, "HEADRACE_ADDRESS": client.address},
        )
    return {
        f"C++ {row['name']}, ns": row["real_time"] * NANOSECONDS[row["time_unit"]]
        for row in json.loads(output)["benchmarks"]
    }


def numpy_counts(array):
    return {
        "nan_count": np.count_nonzero(np.isnan(array)),
        "negative_inf_count": np.count_nonzero(array == -np.inf),
        "positive_inf_count": np.count_nonzero(array == np.inf),
        "zero_count": np.count_nonzero(array == 0),
        "negative_count": np.count_nonzero(array < 0),
        "positive_count": np.count_nonzero(array > 0),
    }


def numpy_float32(array):
    """NumPy at its quickest, which is right only for finite values with no large sums."""
    return {
        "min": array.min(),
        "max": array.max(),
        "mean": array.mean(),
        "l2_norm": np.sqrt(array @ array),
        **numpy_counts(array),
    }


def numpy_float64(array):
    """The same figures as a dump's, which leave out non-finite values and sum in float64."""
    finite = np.isfinite(array)
    values = array if finite.all() else array[finite]
    wide = values.astype(np.float64)
    return {
        "min": values.min(),
        "max": values.max(),
        "mean": wide.mean(),
        "l2_norm": np.sqrt(wide @ wide),
        **numpy_counts(array),
    }


def float32_statistics():
    import headrace

    rows = {}
    for size, count in {"1 MiB": 1 << 18, "64 MiB": 1 << 24}.items():
        array = np.random.default_rng(0).standard_normal(count, dtype=np.float32) + 1
        figures = headrace.statistics(array)
        ours = seconds_per_call("f(x)", f=headrace.statistics, x=array)
        rows[f"float32 statistics, {size}, GB/s"] = array.nbytes / ours / 1e9
        for sums, rival in {"float64": numpy_float64, "float32": numpy_float32}.items():
            for name, figure in rival(array).items():
                np.testing.assert_allclose(figures[name], figure, rtol=1e-3)
            theirs = seconds_per_call("f(x)", f=rival, x=array)
            rows[f"float32 statistics, {size}, times NumPy with {sums} sums"] = theirs / ours
    return rows


CASES = {
    "dumps attached but off": attached_but_off,
    "dumps Python will_dump": python_queries,
    "dumps and passes C++ queries": cpp_queries,
    "dumps float32 statistics": float32_statistics,
}
