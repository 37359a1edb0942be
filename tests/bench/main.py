"""Measures Headrace beside other transports. docs/performance.md has the method."""

import argparse
import multiprocessing
import re
import statistics
import tempfile
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

from tests.bench import contenders, device, dumps, fleet, passes, proposals
from tests.bench.workload import Workload

SIZES = {"4 KiB": 4 << 10, "588 KiB": 588 << 10, "18.4 MiB": 32 * (588 << 10)}

LENT = "Headrace, remote push, copy=False"
COPIED = "Headrace, remote push"
LOCAL = "Headrace, same-host push"
SHALLOW = "Headrace, remote push, capacity=16"
FLIGHT = "Arrow Flight DoPut"
LOADER = "PyTorch DataLoader"
CONTENDERS = {
    LENT: partial(contenders.through_headrace, transport="grpc", copy=False),
    COPIED: partial(contenders.through_headrace, transport="grpc", copy=True),
    LOCAL: partial(contenders.through_headrace, transport="shm", copy=True),
    SHALLOW: partial(
        contenders.through_headrace, transport="grpc", copy=False, default_capacity=True
    ),
    FLIGHT: contenders.through_flight,
    "ZeroMQ": contenders.through_zeromq,
    "Plain TCP": contenders.through_tcp,
    LOADER: contenders.through_dataloader,
}
RATIOS = [(LENT, FLIGHT), (COPIED, FLIGHT), (SHALLOW, FLIGHT), (LENT, "ZeroMQ"), (LOCAL, LOADER)]


def in_fresh_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def print_table(title, columns, rows):
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def run_throughput(options):
    names = [name for name in CONTENDERS if re.search(options.only, name, re.IGNORECASE)]
    sizes = [size for size in SIZES if re.search(options.size, size)]
    # The larger sizes already run at the default capacity.
    cases = [(n, s) for s in sizes for n in names if n != SHALLOW or s == "4 KiB"]
    rates = {case: [] for case in cases}
    for name, size in tqdm(cases * options.repeats, leave=False, disable=None):
        workload = Workload(SIZES[size], options.seconds)
        rates[name, size].append(in_fresh_process(CONTENDERS[name], workload))
    medians = {case: statistics.median(values) for case, values in rates.items()}

    def speed(name, size):
        if (name, size) not in rates:
            return ""
        median, low, high = (
            pick(rates[name, size]) * SIZES[size] / 1e9 for pick in (statistics.median, min, max)
        )
        return f"{median:.3g} ({low:.2g} to {high:.2g})"

    def ratio(ours, theirs, size):
        return f"{medians[ours, size] / medians[theirs, size]:.2f}" if (ours, size) in rates else ""

    if names:
        print_table("GB/s", sizes, {name: [speed(name, size) for size in sizes] for name in names})
    if pairs := [pair for pair in RATIOS if set(pair) <= set(names)]:
        rows = {" ÷ ".join(pair): [ratio(*pair, size) for size in sizes] for pair in pairs}
        print_table("Ratio of medians", sizes, rows)


def run_device(options):
    ratios = {f"mock device, prefetch={depth}": (depth, []) for depth in (2, 0)}
    ratios = {k: v for k, v in ratios.items() if re.search(options.only, k, re.IGNORECASE)}
    for depth, values in tqdm([*ratios.values()] * options.repeats, leave=False, disable=None):
        values.append(in_fresh_process(device.step_over_compute, depth))
    if ratios:
        rows = {name: [f"{statistics.median(values):.2f}"] for name, (_, values) in ratios.items()}
        print_table("Upload as long as compute", ["Step ÷ compute"], rows)


def run_jobs(options):
    cases = [
        run
        for name, run in (dumps.CASES | passes.CASES | fleet.CASES).items()
        if re.search(options.only, name, re.IGNORECASE)
    ]
    figures = {}
    for case in tqdm(cases * options.repeats, leave=False, disable=None):
        for name, figure in in_fresh_process(case).items():
            figures.setdefault(name, []).append(figure)
    if figures:
        rows = {
            name: [f"{statistics.median(values):.3g} ({min(values):.3g} to {max(values):.3g})"]
            for name, values in figures.items()
        }
        print_table("Jobs", ["Median"], rows)


def run_proposals(options):
    if not re.search(options.only, "proposals", re.IGNORECASE):
        return
    if not (sample := proposals.find_sample()):
        print(f"\nSkipped proposals: set HEADRACE_SAMPLES to a folder with {proposals.SAMPLE}")
        return
    with tempfile.TemporaryDirectory() as folder:
        tenfold = Path(folder, "tenfold.json.gz")
        in_fresh_process(proposals.write_repeated, sample, tenfold, 10)
        cases = {
            "HTA": (proposals.through_hta, sample),
            "headrace propose": (proposals.through_headrace, sample),
            "headrace propose, 10 times the events": (proposals.through_headrace, tenfold),
        }
        runs = {name: [] for name in cases}
        for name in tqdm([*cases] * options.repeats, leave=False, disable=None):
            runs[name].append(in_fresh_process(*cases[name]))
    rows = {name: [*map(statistics.median, zip(*runs[name], strict=True))] for name in runs}
    theirs, ours, larger = rows.values()
    rows["HTA ÷ Headrace"] = [a / b for a, b in zip(theirs, ours, strict=True)]
    rows["10 times ÷ once"] = [a / b for a, b in zip(larger, ours, strict=True)]
    cells = {name: [f"{figure:.3g}" for figure in row] for name, row in rows.items()}
    print_table("Proposals, medians", ["Seconds", "Peak MiB"], cells)


def main():
    parser = argparse.ArgumentParser(prog="./dev bench", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=1.5, help="timed part of each repeat")
    parser.add_argument("--only", default="", metavar="REGEX", help="selects rows")
    parser.add_argument("--size", default="", metavar="REGEX", help="selects sizes")
    options = parser.parse_args()
    run_throughput(options)
    run_device(options)
    run_jobs(options)
    run_proposals(options)


if __name__ == "__main__":
    main()
