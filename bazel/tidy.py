"""Runs clang-tidy on all that Bazel has compiled, with its flags: tidy.py CLANG_TIDY

Whatever a file's size, clang-tidy takes seconds to index the precompiled header. So a folder's
files are checked as one unit. If that fails, as when two have a private name in common, each is
checked by itself, and those results stand.
"""

import collections
import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

BAZEL = Path(__file__).with_name("toolchain") / "bazel"
CONFIG = Path(__file__).resolve().parents[1] / ".clang-tidy"
# Each source's flags.
Unit = dict[str, list[str]]


def bazel(*arguments: str) -> str:
    return subprocess.run([BAZEL, *arguments], capture_output=True, text=True, check=True).stdout


def units() -> list[Unit]:
    found: dict[tuple[str, str], Unit] = collections.defaultdict(dict)
    query = "mnemonic(CppCompile, //... except attr(tags, manual, //...))"
    for action in json.loads(bazel("aquery", query, "--output=jsonproto"))["actions"]:
        flags = action["arguments"][1:]
        source = flags[flags.index("-c") + 1]
        for option in ("-c", "-o", "-MF"):
            del flags[flags.index(option) : flags.index(option) + 2]
        if not source.endswith(".pb.cc"):
            found[os.path.dirname(source), flags[flags.index("-include-pch") + 1]][source] = flags
    return sorted(found.values(), key=len, reverse=True)


def check(unit: Unit, program: str, root: str) -> str:
    """The findings."""
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as file:
        file.writelines(f'#include "{source}"\n' for source in unit)
        file.flush()
        flags = [flag for each in unit.values() for flag in each]
        command = [program, "--quiet", f"--config-file={CONFIG}", file.name, "--", *flags]
        result = subprocess.run(
            [*command, "-Wold-style-cast"], cwd=root, capture_output=True, text=True
        )
    if result.returncode == 0:
        return ""
    if len(unit) == 1:
        return result.stdout + result.stderr
    folder, cause = os.path.dirname(next(iter(unit))), result.stdout.partition("\n")[0]
    print(f"Checking each file of {folder}, after: {cause}", flush=True)
    return "".join(check({source: flags}, program, root) for source, flags in unit.items())


def main(program: str) -> None:
    root = bazel("info", "execution_root").strip()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        findings = "".join(pool.map(lambda unit: check(unit, program, root), units()))
    sys.exit(findings or None)


if __name__ == "__main__":
    main(os.path.abspath(sys.argv[1]))
