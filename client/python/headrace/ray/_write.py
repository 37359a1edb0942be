"""The driver's part of writing a dataset."""

import contextlib
import logging
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from typing import Any, NamedTuple

import ray
from ray.data import Dataset

from headrace._arguments import unsigned
from headrace.errors import ChannelClosed, HeadraceError, InvalidArgument
from headrace.fan_out import FanOut, connect_all
from headrace.ray._access import Access
from headrace.ray._plan import Block, Planner
from headrace.ray._writer import Writer
from headrace.ray._writers import Writers

# After an error, how long the writers get to reach the end of a round.
_GRACE_SECONDS = 5

_log = logging.getLogger("headrace")


class WriteResult(NamedTuple):
    """Totals of the epochs that a call went through, a resumed one as a whole."""

    rows: int
    # Those at the ends of epochs that did not fill a round.
    dropped_rows: int
    # Writers that died and were replaced.
    restarts: int


def write(
    dataset: Dataset | Callable[[int], Dataset],
    addresses: str | Sequence[str],
    channel: str,
    *,
    batch_size: int,
    epochs: int = 1,
    finish: bool = True,
    writer_options: Mapping[str, Any] | None = None,
    **connect_options: Any,
) -> WriteResult:
    """Runs the dataset once for each epoch, and has actors push its rows to every host.

    The channel must exist on each, and gets one actor for each of its `producers`. An error while
    writing aborts it.

    Args:
        dataset: Or a function from an epoch's number to its dataset. Each column is a tensor.
        addresses: As for `connect_all`. The driver and the workers must all reach them.
        channel: Its name.
        batch_size: The rows in one rank's batch.
        epochs: The job's total, not the number that is left.
        finish: Whether to end the channel's data afterwards.
        writer_options: Ray's options for the actors, which by default take no CPU.
        connect_options: For `connect_all`. The workers get the driver's token and PEM files.
    """
    if unsigned("batch_size", batch_size) == 0:
        raise InvalidArgument("batch_size is 0; it must be at least 1")
    epochs = unsigned("epochs", epochs)
    if not (isinstance(dataset, Dataset) or callable(dataset)):
        raise InvalidArgument(f"dataset is a {type(dataset).__name__}, not a ray.data.Dataset")
    dataset_of = dataset if callable(dataset) else lambda _: dataset
    with connect_all(addresses, **connect_options) as hosts, contextlib.ExitStack() as cleanup:
        planner = _planner_for(hosts, channel, batch_size)
        access = Access.of(hosts, connect_options)
        options = {"num_cpus": 0, "scheduling_strategy": "SPREAD", **(writer_options or {})}
        actor: Any = ray.remote(Writer)
        actor = actor.options(**{**options, "max_restarts": 0})
        writers = Writers(
            planner.writers, lambda i: actor.remote(access, channel, f"ray-{i}", batch_size)
        )
        cleanup.callback(writers.kill)
        first_epoch = _first_epoch(writers, dataset_of, epochs)
        try:
            for epoch in range(first_epoch, epochs):
                _write_epoch(dataset_of(epoch), epoch, planner, writers)
            writers.call_all(lambda writer: writer.leave.remote(finish))
        except Exception as error:
            with contextlib.suppress(Exception):
                writers.drain(_GRACE_SECONDS)
            _abort(hosts, channel, error)
            raise
    return WriteResult(planner.rows, planner.dropped_rows, writers.restarts)


def _planner_for(hosts: FanOut, channel: str, batch_size: int) -> Planner:
    options = []
    for client in hosts.clients:
        try:
            options.append(client.get_channel(channel)["options"])
        except HeadraceError as error:
            raise type(error)(f"{client.address}: {error}") from None
    return Planner(
        writers=options[0]["producers"],
        batch_size=batch_size,
        round_size=sum(each["ranks"] for each in options),
        drop_remainder=options[0]["remainder"] == "REMAINDER_DROP",
    )


def _first_epoch(writers: Writers, dataset_of: Callable[[int], Dataset], epochs: int) -> int:
    """Where an earlier call, whose driver died, has left off."""
    positions = writers.call_all(lambda writer: writer.position.remote())
    closed = [each for each in positions if isinstance(each, ChannelClosed)]
    if len(closed) == len(positions):
        raise closed[0]
    if closed:
        # No writer finishes before all have ended the last epoch.
        return epochs
    epoch: int = min(positions)[0]
    if epoch >= epochs:
        _log.warning(
            "write has nothing to push: epochs=%d is the total, and the channel is at epoch %d",
            epochs,
            epoch,
        )
        return epoch
    begun = max(positions) > (epoch, 0)
    if begun and not dataset_of(epoch).context.execution_options.preserve_order:
        raise InvalidArgument(
            f"an earlier write has pushed part of epoch {epoch}, and Ray may now give the blocks "
            "in another order. Resuming needs execution_options.preserve_order in both writes; "
            "otherwise create the channel with a new run"
        )
    return epoch


def _write_epoch(dataset: Dataset, epoch: int, planner: Planner, writers: Writers) -> None:
    rows, dropped_rows = planner.rows, planner.dropped_rows
    with contextlib.closing(_blocks(dataset)) as blocks:
        for piece in planner.pieces(epoch, blocks):
            if planner.rows == rows:
                raise InvalidArgument(
                    f"epoch {epoch} has {planner.dropped_rows - dropped_rows} rows, too few for a "
                    f"round of {planner.round_size} batches of {planner.batch_size}"
                )
            writers.push(piece)


def _blocks(dataset: Dataset) -> Generator[Block, None, None]:
    """Closing this lets go of Ray's executor, which then stops."""
    for bundle in dataset.iter_internal_ref_bundles():
        for reference, metadata in zip(bundle.block_refs, bundle.metadata, strict=True):
            assert metadata.num_rows is not None
            yield Block(reference, metadata.num_rows)


def _abort(hosts: FanOut, channel: str, error: Exception) -> None:
    # The text of a task's error is a chain of tracebacks, and the first one ends with the cause.
    cause = re.search(r"^ .*\n(\w.*)", str(error), re.MULTILINE)
    reason = cause[1] if cause else f"{type(error).__name__}: {error}"
    for client in hosts.clients:
        try:
            client.producer(channel).abort(f"headrace.ray.write failed: {reason}")
        except ChannelClosed:
            continue
        except HeadraceError as failure:
            _log.warning("%s: channel %r was not aborted: %s", client.address, channel, failure)
