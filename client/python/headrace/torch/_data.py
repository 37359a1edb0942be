"""PyTorch at both ends of a channel."""

import itertools
import logging
from collections.abc import Iterable, Iterator
from typing import Any, NoReturn

import torch

from headrace import _interop, _structure
from headrace._epochs import EpochReader
from headrace.client import Client
from headrace.consumer import Consumer
from headrace.errors import InvalidArgument
from headrace.producer import Producer
from headrace.torch._agreement import attach_in_step

_NO_WORKERS = (
    "a ChannelDataset cannot be copied into DataLoader workers, which would acknowledge batches "
    "that have not been trained on. Iterate over it directly, or use num_workers=0 and "
    "batch_size=None; it already reads ahead in the background"
)


class ChannelDataset(EpochReader, torch.utils.data.IterableDataset[Any]):
    """A channel's batches as tensors. One iteration is one epoch, also after a `break`.

    A batch comes in the structure that `feed` was given, and otherwise as a dict. Iterating
    after the last epoch raises `EndOfData`. Further arguments go to `Client.consumer`.

    If the channel is dealt to several hosts of a torch.distributed job, its ranks wait for each
    other when they attach, and start at the same round. `agree=False` or `start=` turns that off.
    """

    def __init__(
        self, client: Client, channel: str, *, agree: bool = True, **consumer_options: Any
    ) -> None:
        super().__init__(client, channel, **consumer_options)
        self._agree = agree

    def _attach(self) -> Consumer:
        if not self._agree:
            return super()._attach()
        return attach_in_step(self._client, self._channel, self._options)

    def __iter__(self) -> Iterator[Any]:
        if torch.utils.data.get_worker_info() is not None:
            raise InvalidArgument(_NO_WORKERS)
        return (
            _structure.restore(batch, batch._structure, _interop.to_torch)
            if batch._structure
            else batch.torch()
            for batch in self._next_epoch()
        )

    def __reduce__(self) -> NoReturn:
        raise InvalidArgument(_NO_WORKERS)


def feed(
    loader: Iterable[Any], producer: Producer, epochs: int = 1, *, finish: bool = True
) -> None:
    """Pushes a DataLoader's batches, from `producer.epoch` until `epochs` epochs have ended.

    A restarted producer skips the batches of its epoch that were accepted, so the loader's
    order should depend on the epoch alone, as with a `DistributedSampler`.

    Args:
        loader: Yields tensors, alone or in tuples, lists and dicts.
        producer: An error detaches it.
        epochs: The job's total, not the number that is left.
        finish: Whether to finish the producer afterwards.
    """
    if producer.epoch >= epochs:
        logging.getLogger("headrace").warning(
            "feed has nothing to push: epochs=%d is the total, and the producer is at epoch %d",
            epochs,
            producer.epoch,
        )
    try:
        for epoch in range(producer.epoch, epochs):
            _set_epoch(loader, epoch)
            for batch in itertools.islice(loader, producer.accepted_in_epoch, None):
                tensors, structure = _structure.flatten(batch)
                producer._native.push(tensors, None, True, structure)
            producer.end_epoch()
    except BaseException as error:
        producer.__exit__(type(error), error, None)
        raise
    if finish:
        producer.finish()


def _set_epoch(loader: Any, epoch: int) -> None:
    batch_sampler = getattr(loader, "batch_sampler", None)
    parts: list[Any] = [
        loader,
        getattr(loader, "sampler", None),
        batch_sampler,
        getattr(batch_sampler, "sampler", None),
        getattr(loader, "dataset", None),
    ]
    for part in {id(part): part for part in parts}.values():
        if hasattr(part, "set_epoch"):
            part.set_epoch(epoch)
