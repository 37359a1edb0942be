"""What a contender's processes cost while it is timed."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import psutil


@dataclass(frozen=True)
class Usage:
    batches: int
    seconds: float
    cpu_seconds: float
    daemon_cpu_seconds: float
    peak_bytes: int
    daemon_peak_bytes: int


def cpu_seconds(pid):
    """To the nanosecond, by the clock that clock_getcpuclockid(3) would name."""
    return time.clock_gettime(~pid << 3 | 2)


def peak_bytes(pid):
    return int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) << 10


class Meter:
    """Starts to meter the given processes, or else this one and its descendants."""

    def __init__(self, pids=()):
        self._pids = pids or [os.getpid(), *self._descendants()]
        self._daemons = [pid for pid in self._pids if psutil.Process(pid).name() == "headraced"]
        self._start = {pid: cpu_seconds(pid) for pid in self._pids}

    def stop(self, batches, seconds):
        cpu = {pid: cpu_seconds(pid) - start for pid, start in self._start.items()}
        return Usage(
            batches,
            seconds,
            sum(cpu.values()),
            sum(cpu[pid] for pid in self._daemons),
            sum(map(peak_bytes, self._pids)),
            sum(map(peak_bytes, self._daemons)),
        )

    @staticmethod
    def _descendants():
        return [child.pid for child in psutil.Process().children(recursive=True)]
