"""Prints the licences of the outside code in a package: notices.py [--wheel PROGRAM...]."""

import importlib.metadata
import re
import subprocess
import sys
from pathlib import Path

# Linked statically, or headers only.
COMPILED_IN = {"libcli11-dev", "libdlpack-dev", "libgrpc++-dev", "nlohmann-json3-dev"}
# Every manylinux system has these, so they are not bundled.
EVERYWHERE = {"libc6", "libgcc-s1", "libstdc++6", "zlib1g"}

PREFACE = """\
Headrace is licensed under Apache-2.0. It includes the unmodified software below. The source of each
Debian package is at https://snapshot.debian.org, under the source name and version that are given.
"""


def output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def linked_packages(programs: list[str]) -> set[str]:
    names = set(re.findall(r"(\S+) => /", output("ldd", *programs)))
    owners = output("dpkg-query", "--search", *(f"*/lib/*-linux-gnu/{name}" for name in names))
    return {line.split(":")[0] for line in owners.splitlines()} - EVERYWHERE


def debian_notice(package: str) -> tuple[str, str]:
    source = output("dpkg-query", "--show", "-f${source:Package} ${source:Version}\n", package)
    text = Path("/usr/share/doc", package, "copyright").read_text()
    return f"{package}, from the source {source.splitlines()[0]}", text


def nanobind_notice() -> tuple[str, str]:
    nanobind = importlib.metadata.distribution("nanobind")
    licences = [file.read_text() for file in nanobind.files or [] if file.name == "LICENSE"]
    # Its hash map has the licence at the top of each header.
    header = Path(str(nanobind.locate_file("nanobind/ext/robin_map/include/tsl/robin_map.h")))
    licences.append(header.read_text().partition("#ifndef")[0])
    return f"nanobind {nanobind.version}, with robin-map", "\n".join(licences)


def main(arguments: list[str]) -> None:
    wheel = arguments[:1] == ["--wheel"]
    packages = COMPILED_IN | (linked_packages(arguments[1:]) if wheel else set())
    notices = dict(map(debian_notice, sorted(packages)))
    if wheel:
        notices.update([nanobind_notice()])
    # Debian's notices only point to the common licences.
    cited = re.findall(r"/usr/share/common-licenses/[\w.-]*\w", "".join(notices.values()))
    notices |= {path: Path(path).read_text() for path in sorted(cited) if Path(path).exists()}
    print(PREFACE)
    for title, text in notices.items():
        print(f"===== {title} =====\n\n{text}")


if __name__ == "__main__":
    main(sys.argv[1:])
