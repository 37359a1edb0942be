"""Checks of arguments, so that the error names the argument."""

import operator
import os
from collections.abc import Sequence
from typing import Literal, SupportsIndex

from headrace.errors import InvalidArgument

Transport = Literal["auto", "shm", "grpc"]
Remainder = Literal["drop", "pad", "keep"]


def choice(name: str, value: str, choices: Sequence[str]) -> int:
    """Returns the value's place among the choices."""
    if value not in choices:
        raise InvalidArgument(f"{name} is {value!r}; it must be one of {', '.join(choices)}")
    return choices.index(value)


def unsigned(name: str, value: SupportsIndex, bits: int = 32) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise InvalidArgument(f"{name} is {value!r}; it must be an integer") from None
    if not 0 <= number < 1 << bits:
        raise InvalidArgument(f"{name} is {number}, which is negative or too large")
    return number


def seconds(value: float | None) -> float:
    """None stands for no limit."""
    return float("inf") if value is None else value


def credentials(*given: str | os.PathLike[str] | None) -> list[str | None]:
    """Takes the token, CA, certificate, key and server name. None stands for the default."""
    return [None if each is None else os.fspath(each) for each in given]
