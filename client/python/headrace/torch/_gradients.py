"""Watches gradients without adding to the autograd graph, as a module's backward hooks would."""

import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch
from torch.utils.hooks import RemovableHandle

from headrace._values import Value

Observer = Callable[[Value], None]


def watch_tensor(value: Value, observe: Observer) -> Iterator[RemovableHandle]:
    """Observes the gradient of a tensor as it is now, whatever later overwrites it."""
    tensor = value.array
    if not tensor.requires_grad:
        return
    place = value._replace(array=None, gradient=True)  # A hook must not keep its tensor alive.
    seen = False

    def on_gradient(gradient: torch.Tensor | None) -> None:
        nonlocal seen
        seen = True
        if gradient is not None:
            observe(place._replace(array=gradient))

    yield tensor.register_hook(on_gradient)

    # Overwriting a view cuts it out of the graph, and its gradient goes straight to the base.
    base = _reshaped_base(tensor)
    if base is None:
        return
    shape, strides = tensor.shape, tensor.stride()

    def on_base_gradient(gradient: torch.Tensor | None) -> None:
        nonlocal seen
        if not seen and gradient is not None:
            on_gradient(gradient.detach().contiguous().as_strided(shape, strides))
        seen = False

    yield base.register_hook(on_base_gradient)


class Entrance:
    """The autograd graph at the start of a call, before the call can overwrite its inputs."""

    def __init__(self, inputs: Iterable[Value]) -> None:
        self.first_node = torch._C._autograd._get_sequence_nr()
        self._inputs: dict[tuple[Any, int], Value] = {}
        for value in inputs:
            for tensor in (value.array, _reshaped_base(value.array)):
                if tensor is not None and tensor.requires_grad:
                    edge = (tensor.grad_fn or id(tensor), tensor.output_nr)
                    self._inputs.setdefault(edge, value._replace(array=None, gradient=True))

    def watch(self, outputs: Iterable[Value], observe: Observer) -> Iterator[RemovableHandle]:
        """Observes what the call itself adds to its inputs' gradients.

        A tensor's own hook sees only the sum over its users, and so cannot tell which is at fault.
        """
        inputs, self._inputs = self._inputs, {}  # Hooks keep this object, but not the graph.
        pending = [value.array.grad_fn for value in outputs] if inputs else []
        visited = set()
        while pending:
            node = pending.pop()
            if node is None or node in visited or node._sequence_nr() < self.first_node:
                continue
            visited.add(node)
            for index, (source, number) in enumerate(node.next_functions):
                key = id(source.variable) if hasattr(source, "variable") else source
                if (place := inputs.get((key, number))) is not None:
                    yield node.register_hook(functools.partial(_on_edge, observe, place, index))
                else:
                    pending.append(source)


class OutputGradients:
    """Keeps the output gradients of the calls that the backward pass is still inside."""

    def __init__(self) -> None:
        self._held: dict[Entrance, dict[int, Value]] = {}

    def hold(self, call: Entrance, value: Value) -> None:
        # Nodes run from the newest to the oldest.
        now = torch._C._current_autograd_node()._sequence_nr()
        self._held = {each: held for each, held in [*self._held.items()] if each.first_node <= now}
        self._held.setdefault(call, {})[value.slot] = value

    def of(self, call: Entrance) -> list[Value]:
        return list(self._held.get(call, {}).values())


def _on_edge(observe: Observer, place: Value, index: int, gradients: Any, _: Any) -> None:
    if gradients[index] is not None:
        observe(place._replace(array=gradients[index]))


def _reshaped_base(tensor: torch.Tensor) -> torch.Tensor | None:
    """The computed tensor of which this one is a whole view, as Linear's output can be."""
    base = tensor._base
    if base is None or base.grad_fn is None or tensor.is_nested or base.is_nested:
        return None
    whole = base.dtype == tensor.dtype and base.numel() == tensor.numel() and base.is_contiguous()
    return base if whole and tensor.storage_offset() == 0 else None
