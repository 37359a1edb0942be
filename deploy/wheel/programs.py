"""The wheel's `headraced` and `headrace` commands, which become the real programs.

Those lie in the package, where they can find the bundled libraries. This module lies outside it,
so that a command does not pay for importing NumPy.
"""

import os
import signal
import sys
from typing import NoReturn


def _become(name: str) -> NoReturn:
    # Python ignores these, and a program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(os.path.join(os.path.dirname(__file__), "headrace", "bin", name), sys.argv)


def headraced() -> NoReturn:
    _become("headraced")


def headrace() -> NoReturn:
    _become("headrace")
