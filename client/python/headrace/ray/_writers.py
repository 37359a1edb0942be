"""Keeps the writers supplied, and replaces one that dies."""

import collections
import dataclasses
import logging
import time
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import OutOfMemoryError, RayActorError, RayError, RayTaskError

from headrace.errors import DataLoss, HeadraceError
from headrace.ray._plan import Piece
from headrace.ray._writer import NOT_DETERMINISTIC

# One to push, and one whose blocks Ray fetches meanwhile.
_CALLS_FOR_EACH_WRITER = 2
_MAX_DEATHS_IN_A_CALL = 3
_FIRST_LOG_SECONDS = 10.0

_log = logging.getLogger("headrace")


@dataclasses.dataclass
class _Call:
    # Makes the call on an actor, which may be a replacement.
    send: Callable[[Any], Any]
    receive: Callable[[Any], None]
    reference: Any = None
    deaths: int = 0


class Writers:
    """Each writer's calls take effect in order. Any method can raise the error of any call."""

    def __init__(self, count: int, start_actor: Callable[[int], Any]) -> None:
        self._start_actor = start_actor
        self._actors = [start_actor(writer) for writer in range(count)]
        self._calls = [collections.deque[_Call]() for _ in range(count)]
        self.restarts = 0

    def push(self, piece: Piece) -> None:
        """Waits while the piece's writer has enough to do, which is what holds Ray back."""
        blocks = [block.reference for block in piece.blocks]
        fingerprints: Any = None

        def send(actor: Any) -> Any:
            nonlocal fingerprints
            # They reach the driver before the push can start, and so outlive the actor.
            if fingerprints is None or not _succeeded(fingerprints):
                fingerprints = actor.fingerprints.remote(*blocks)
            return actor.push.remote(piece.order, fingerprints, *blocks)

        def receive(_: None) -> None:
            for block, fingerprint in zip(piece.blocks, ray.get(fingerprints), strict=True):
                if block.fingerprint not in (None, fingerprint):
                    raise DataLoss(NOT_DETERMINISTIC)
                block.fingerprint = fingerprint

        self._wait(lambda: len(self._calls[piece.writer]) < _CALLS_FOR_EACH_WRITER)
        self._add(piece.writer, _Call(send, receive))

    def call_all(self, send: Callable[[Any], Any]) -> list[Any]:
        """Once all earlier calls are done, makes one on each. The results are in any order."""
        self.drain()
        results: list[Any] = []
        for writer in range(len(self._actors)):
            self._add(writer, _Call(send, results.append))
        self.drain()
        return results

    def drain(self, seconds: float = float("inf")) -> None:
        """Waits until every call is done, or the time is up."""
        self._wait(lambda: not any(self._calls), seconds)

    def kill(self) -> None:
        for actor in self._actors:
            ray.kill(actor)

    def _add(self, writer: int, call: _Call) -> None:
        call.reference = call.send(self._actors[writer])
        self._calls[writer].append(call)

    def _wait(self, done: Callable[[], bool], seconds: float = float("inf")) -> None:
        start = time.monotonic()
        next_log = _FIRST_LOG_SECONDS
        # All are watched, since the one that is awaited may be waiting for a dead one's epoch.
        while busy := {calls[0].reference: i for i, calls in enumerate(self._calls) if calls}:
            waited = time.monotonic() - start
            if waited >= next_log:
                next_log *= 2
                _log.warning(
                    "write has waited %.0f s for the writers %s. One that waits for the channel "
                    "logs why; any other is waiting for Ray to start it or to bring it a block",
                    waited,
                    list(busy.values()),
                )
            patience = 0 if done() else max(0, min(next_log, seconds) - waited)
            ready, _ = ray.wait(list(busy), timeout=patience)
            if ready:
                self._collect(busy[ready[0]])
            elif done() or time.monotonic() - start >= seconds:
                return

    def _collect(self, writer: int) -> None:
        call = self._calls[writer][0]
        try:
            result = ray.get(call.reference)
        except (RayActorError, OutOfMemoryError) as death:
            call.deaths += 1
            if call.deaths > _MAX_DEATHS_IN_A_CALL:
                raise HeadraceError(
                    f"writer {writer} has died {call.deaths} times at the same place: {death}"
                ) from death
            _log.warning("writer %d has died, and another takes its place: %s", writer, death)
            return self._replace(writer)
        except RayTaskError as error:
            if isinstance(error.cause, HeadraceError):
                raise error.cause from None
            raise
        self._calls[writer].popleft()
        return call.receive(result)

    def _replace(self, writer: int) -> None:
        """Should the old one be alive after all, the daemons cut it off when this one attaches."""
        ray.kill(self._actors[writer])
        self._actors[writer] = self._start_actor(writer)
        self.restarts += 1
        for call in self._calls[writer]:
            call.reference = call.send(self._actors[writer])


def _succeeded(reference: Any) -> bool:
    try:
        ray.get(reference, timeout=0)
    except RayError:
        return False
    return True
