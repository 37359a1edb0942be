"""Real daemons and real client processes."""

import json
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def eventually(condition, seconds=20):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.01)
    return result


def in_namespaces(setup, *kinds):
    """A command prefix that runs the shell text `setup` in new namespaces first."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount", *kinds]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode != 0:
        pytest.skip("this machine does not allow user namespaces")
    return [*unshare, "sh", "-ec", f'{setup}; exec "$@"', "sh"]


def status_kib(pid, key):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{key}:"))


class Daemon:
    """A headraced that can be killed, and started again on the same port and folder."""

    def __init__(self, state_dir, *flags, prefix=(), address="127.0.0.1:0"):
        self.state_dir = Path(state_dir)
        self.address = address
        self._command = [
            *prefix,
            BIN / "headraced",
            f"--state_dir={state_dir}",
            "--http_listen=",
            *flags,
        ]
        self.log = self.state_dir.with_suffix(".log")
        self.start()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [*self._command, f"--listen={self.address}"],
                stdout=subprocess.PIPE,
                stderr=log,
                text=True,
            )
        with self.process.stdout as output:
            greeting = output.readline()
        assert greeting.startswith("listening on "), self.log.read_text()
        self.address = greeting.split()[-1]

    def stop(self, how=signal.SIGKILL):
        self.process.send_signal(how)
        return self.process.wait(30)

    def restart(self, how=signal.SIGKILL):
        self.stop(how)
        self.start()

    def arena_bytes(self):
        """The memory that its arenas take."""
        arenas = Path(f"/proc/{self.process.pid}/fd").iterdir()
        total = 0
        for link in arenas:
            try:
                if "headrace-arena" in str(link.readlink()):
                    total += link.stat().st_blocks * 512
            except FileNotFoundError:
                continue
        return total


class Script:
    """A Python process with `client`, `np`, `headrace`, `say(value)` and `listen()` at hand."""

    PRELUDE = """\
import json, os, signal, sys, time
import numpy as np
import headrace
def say(value): print(json.dumps(value), flush=True)
def listen(): return sys.stdin.readline()
ADDRESS, ARGS = sys.argv[1], json.loads(sys.argv[2])
"""

    def __init__(self, path, address, code, *args, prefix=(), connect=True):
        connection = "client = headrace.connect(ADDRESS)\n" if connect else ""
        path.write_text(self.PRELUDE + connection + textwrap.dedent(code))
        self.process = subprocess.Popen(
            [*prefix, sys.executable, path, address, json.dumps(args)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )

    def hear(self):
        line = self.process.stdout.readline()
        assert line, f"the script ended with status {self.process.wait()}"
        return json.loads(line)

    def tell(self):
        print(file=self.process.stdin, flush=True)

    def signal(self, number):
        self.process.send_signal(number)

    def result(self):
        """Waits for a clean exit, and returns all else that it said."""
        said = [json.loads(line) for line in self.process.stdout]
        assert self.process.wait() == 0
        return said

    def kill(self):
        self.process.kill()
        self.process.wait()
