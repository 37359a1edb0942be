"""A popped batch."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from headrace import _interop, _native


class Batch(Mapping[str, Any]):
    """Named NumPy arrays, or `DeviceArray`s on a GPU, in the order in which they were pushed.

    An array is valid for as long as anything refers to it, and writing to it is seen by
    nobody else.

    Attributes:
        sequence: The number of batches that the channel accepted before this one.
        epoch: Its epoch.
        round: The number of rounds before its own in the epoch.
        redelivered: Whether it may have been delivered before.
        padding: Whether it repeats another rank's batch to fill the epoch's last round.
    """

    __slots__ = (
        "_consumer",
        "_receipt",
        "_structure",
        "_tensors",
        "epoch",
        "padding",
        "redelivered",
        "round",
        "sequence",
    )

    def __init__(self, consumer: _native.Consumer, timeout: float | None) -> None:
        self._consumer = consumer
        (
            self._tensors,
            self.sequence,
            self.epoch,
            self.round,
            self.redelivered,
            self.padding,
            self._structure,
            self._receipt,
        ) = consumer.pop(timeout)

    def __getitem__(self, name: str) -> Any:
        try:
            return self._tensors[name]
        except KeyError:
            raise KeyError(f"the batch has no {name!r}, only {list(self._tensors)}") from None

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    # Mapping would compare the arrays, which has no single answer.
    __eq__ = object.__eq__
    __hash__ = object.__hash__

    def __repr__(self) -> str:
        tensors = ", ".join(f"{k}: {v.dtype}{list(v.shape)}" for k, v in self._tensors.items())
        return f"<Batch {self.sequence} of epoch {self.epoch}: {tensors}>"

    def ack(self, timeout: float | None = None) -> None:
        """Acknowledges this batch and its consumer's earlier ones, and awaits confirmation."""
        self._consumer.acknowledge(self._receipt, timeout)

    def torch(self) -> dict[str, Any]:
        """PyTorch tensors over the same memory. Strings stay NumPy arrays."""
        return self._converted(_interop.to_torch)

    def jax(self) -> dict[str, Any]:
        """JAX arrays, over the same memory where JAX can. Strings stay NumPy arrays."""
        return self._converted(_interop.to_jax)

    def _converted(self, convert: Callable[[Any], Any]) -> dict[str, Any]:
        return {
            name: array if _interop.is_strings(array) else convert(array)
            for name, array in self._tensors.items()
        }
