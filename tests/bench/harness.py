"""Running cases in turn, and printing their figures as Markdown."""

import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor

from tqdm import tqdm


def in_fresh_process(function, *args):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args).result()


def selected(pattern, names):
    return [name for name in names if re.search(pattern, name, re.IGNORECASE)]


def repeat(cases, repeats):
    """Runs each (function, *args) of a dict in turn, and gives the list of its results."""
    results = {key: [] for key in cases}
    for key in tqdm([*cases] * repeats, leave=False, disable=None):
        results[key].append(in_fresh_process(*cases[key]))
    return results


def print_table(title, columns, rows):
    if not rows:
        return
    print(f"\n| {title} | {' | '.join(columns)} |\n|{'---|' * (len(columns) + 1)}")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def print_by_size(title, cells):
    """`cells` has the text for each (row, size)."""
    names, sizes = (list(dict.fromkeys(key[i] for key in cells)) for i in (0, 1))
    print_table(title, sizes, {n: [cells.get((n, s), "") for s in sizes] for n in names})
