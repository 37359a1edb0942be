"""What the frameworks' datasets have in common."""

from collections.abc import Iterator, Mapping
from types import TracebackType
from typing import Any, get_args

from headrace import _ambient, _data_state
from headrace._arguments import StartWord, choice
from headrace._typing import Self
from headrace.batch import Batch
from headrace.client import Client
from headrace.consumer import Consumer
from headrace.errors import ChannelClosed, DataLoss, EndOfData, Replaced, StartUnknown, Unavailable

WAYS_ON = (
    'Call load_state_dict() with the state of a checkpoint, or pass start="beginning" to start '
    'again, or start="continue" to go on from the first round that was not acknowledged'
)


class EpochReader:
    """Reads a channel one epoch for each iteration, through one consumer that has it to itself.

    Attributes:
        batch: The batch that was last yielded, for its origin, `padding` or `ack()`.
    """

    def __init__(self, client: Client, channel: str, **consumer_options: Any) -> None:
        self._client = client
        self._channel = channel
        self._options: dict[str, Any] = {"exclusive": True} | consumer_options
        self._word: str | None = None
        if isinstance(self._options.get("start"), str):
            choice("start", self._options["start"], get_args(StartWord))
            self._word = self._options.pop("start")
        self._consumer: Consumer | None = None
        self._closed = False
        # Whether it is settled where the reading starts.
        self._started = self._options.get("start") is not None
        # Whether batches of the consumer's epoch have been given out, so that the next iteration
        # passes over the rest.
        self._inside_epoch = False
        self.batch: Batch | None = None

    @property
    def consumer(self) -> Consumer:
        """Attached at its first use."""
        if self._consumer is None:
            self._consumer = self._attach(will_load=self._word == "beginning")
        return self._consumer

    @property
    def epoch(self) -> int:
        """The epoch that the next iteration reads, or during one, the epoch that it is reading."""
        if self._will_begin():
            return self._first_epoch()
        return self.consumer.position.epoch + self._broken_off()

    def state_dict(self) -> dict[str, Any]:
        """What a checkpoint should hold. See `Consumer.state_dict`."""
        state = self.consumer.state_dict()
        return _data_state.beginning(state, self._first_epoch()) if self._will_begin() else state

    def load_state_dict(self, state: Mapping[str, Any] | None) -> None:
        """Moves the channel and its producers to a state, or with None to the beginning."""
        # A producer may create a finished channel again, even between an attach and its load.
        for last_try in (False, True):
            if self._consumer is None:
                self._options.pop("start", None)
                self._consumer = self._attach(will_load=True)
            try:
                self._consumer.load_state_dict(state)
                break
            except (ChannelClosed, DataLoss, Unavailable) as error:
                if last_try or self._closed or isinstance(error, Replaced):
                    raise
                self._detach()
        self._started, self._inside_epoch, self.batch = True, False, None

    def close(self) -> None:
        """Closes the consumer, which acknowledges the last batch."""
        self.__exit__(None, None, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.batch, self._closed = None, True
        if self._consumer is not None:
            self._consumer.__exit__(kind, error, traceback)

    def _attach(self, *, will_load: bool) -> Consumer:
        return self._client.consumer(self._channel, _will_load=will_load, **self._options)

    def _detach(self) -> None:
        if self._consumer is not None:
            self._consumer._leave_quietly(clean=False)
        self._consumer = None

    def _broken_off(self) -> bool:
        return self._inside_epoch

    def _will_begin(self) -> bool:
        # The load is put off until the first iteration, as one with a state may yet come.
        return self._word == "beginning" and not self._started

    def _first_epoch(self) -> int:
        self.consumer  # noqa: B018 It waits for the channel.
        return int(self._client.get_channel(self._channel)["options"]["start_epoch"])

    def _start(self) -> None:
        if self._will_begin():
            self.load_state_dict(None)
        guessing = not self._started and self._word is None
        if guessing and (leftovers := self.consumer._native.leftovers()):
            self._detach()
            raise StartUnknown(f"channel {self._channel!r}: {leftovers}. {WAYS_ON}")
        self._started = True

    def _finish_epoch(self) -> None:
        self.consumer.skip_epoch()

    def _open_epoch(self) -> None:
        """Skips what is left of an epoch that was broken off."""
        self._start()
        self._tie()
        consumer = self.consumer
        if self._inside_epoch:
            self._finish_epoch()
            self._inside_epoch = False
        # An epoch that is resumed has a rest, be it empty.
        if consumer.position.round == 0 and not consumer._native.has_next_epoch(None):
            raise EndOfData(f"channel {self._channel!r} has no more epochs")

    def _rest_of_epoch(self) -> Iterator[Batch]:
        # After an error of the consumer's own, the next iteration goes on.
        self._inside_epoch = False
        for batch in self.consumer:
            self.batch, self._inside_epoch = batch, True
            yield batch
            self._inside_epoch = False
            self._tie()

    def _tie(self) -> None:
        """To the process's job, which may be opened after this, unless it was given one."""
        if _ambient.watcher is not None:
            _ambient.watcher.note_batch_wanted()
        consumer = self.consumer
        if consumer._tied is not None and not consumer._tied[0]._closed:
            return
        if (job := _ambient.current_job()) is not None:
            group = self._options.get("group", "default")
            self._client._native.tie(consumer._native, self._channel, group, job._native)
            consumer._tied = job, self._channel
