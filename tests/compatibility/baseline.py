"""Writes baseline.txt, the public interface that later releases must keep."""

import argparse
import sys
from pathlib import Path

from tests.compatibility import interface

PATH = Path(__file__).with_name("baseline.txt")


def read():
    return set(PATH.read_text().splitlines())


def main():
    parser = argparse.ArgumentParser("./dev baseline", description=__doc__)
    parser.add_argument("--allow-breaks", action="store_true", help="for what was never released")
    allow_breaks = parser.parse_args().allow_breaks
    facts = interface.everything()
    if not allow_breaks and (broken := interface.breaks(read(), facts)):
        sys.exit("\n".join([*broken, "Undo these, or see docs/compatibility.md."]))
    PATH.write_text("".join(f"{fact}\n" for fact in sorted(facts)))
    print(f"Recorded {len(facts)} facts in {PATH}")


if __name__ == "__main__":
    main()
