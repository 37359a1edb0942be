"""Sums JUnit reports into the line that closes `./dev test`."""

import sys
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree


def outcome(case):
    if case.find("failure") is not None or case.find("error") is not None:
        return "failed"
    return "passed" if case.find("skipped") is None else "skipped"


def main(reports):
    counts = Counter()
    for report in map(Path, reports):
        if report.exists():
            for case in ElementTree.parse(report).iter("testcase"):
                counts[outcome(case)] += 1
                if outcome(case) == "skipped":  # Bazel does not show these.
                    print(f"skipped: {case.get('classname')}.{case.get('name')}")
        else:
            print(f"{report} was not written")
            counts["failed"] += 1
    print(f"{counts['passed']} passed, {counts['failed']} failed, {counts['skipped']} skipped")
    return counts["failed"] > 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
