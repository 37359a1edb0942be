"""A channel as the source of MindSpore's GeneratorDataset."""

import collections
import logging
import threading
from collections.abc import Iterator, Sequence
from typing import Any

from headrace._epochs import EpochReader
from headrace.batch import Batch
from headrace.client import Client
from headrace.consumer import Position
from headrace.errors import Deadlock, InvalidArgument

__all__ = ["ChannelSource"]

_LONG_WAIT_SECONDS = 10


class ChannelSource(EpochReader):
    """Yields one row for each batch, and one epoch for each iteration.

    MindSpore reads ahead of training, and a row counts as acknowledged once the next has been
    read. To lose nothing in a crash, pass `auto_ack=False` and call `trained()` after each step.

    Args:
        client: The daemon.
        channel: Its name.
        column_names: The tensors that make a row, in order.
        steps_per_epoch: This rank's batches in an epoch. MindSpore would otherwise use up an
            epoch to count them.
        **consumer_options: For `Client.consumer`.
    """

    def __init__(
        self,
        client: Client,
        channel: str,
        column_names: Sequence[str],
        steps_per_epoch: int,
        **consumer_options: Any,
    ) -> None:
        super().__init__(client, channel, **consumer_options)
        self.column_names = list(column_names)
        self._steps_per_epoch = steps_per_epoch
        self._manual = not consumer_options.get("auto_ack", True)
        self._untrained: collections.deque[Batch] = collections.deque()
        self._progress = threading.Event()
        self._peeked: Batch | None = None

    def __len__(self) -> int:
        return self._steps_per_epoch

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        # MindSpore learns shapes and types from an iteration that it drops after one row.
        if self._peeked is None:
            self._peeked = self._next_batch(self._next_epoch())
        batch = self._peeked
        while batch is not None:
            yield tuple(batch[name] for name in self.column_names)
            self._peeked = None
            batch = self._next_batch(iter(self.consumer))

    def trained(self) -> Position:
        """Acknowledges the oldest row that is not, and returns the position after it."""
        if not self._untrained:
            raise InvalidArgument("trained() needs auto_ack=False, and one call for each row")
        batch = self._untrained.popleft()
        batch.ack()
        self._progress.set()
        return Position(batch.epoch, batch.round + 1)

    def _next_batch(self, batches: Iterator[Batch]) -> Batch | None:
        while True:
            self._progress.clear()
            try:
                self.batch = batch = next(batches, None)
                break
            except Deadlock as error:
                # MindSpore reads on a thread of its own, so training can still make room.
                if not self._progress.wait(_LONG_WAIT_SECONDS):
                    logging.getLogger("headrace").warning("waiting for trained(): %s", error)
                batches = iter(self.consumer) if self._epochs else self._next_epoch()
        if batch is not None and self._manual:
            self._untrained.append(batch)
        return batch
