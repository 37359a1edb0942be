"""Forward hooks that the model does not notice.

With ordinary ones, TransformerEncoderLayer leaves its fused path and so changes its results,
and a model that is copied or saved takes them along.
"""

import contextlib
from collections import OrderedDict
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import nn

_TABLES = (
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
)


class _Table(OrderedDict[int, Any]):
    """A module's hooks, of which the hidden ones run but are neither counted nor copied."""

    def __init__(self) -> None:
        super().__init__()
        self.hidden: set[int] = set()

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(self._visible())

    def __reduce__(self) -> Any:
        return OrderedDict, (), None, None, iter(self._visible())

    def _visible(self) -> list[tuple[int, Any]]:
        return [item for item in self.items() if item[0] not in self.hidden]


class _Hook:
    """Does nothing in compiled code, or in a copy of its module."""

    def __init__(self, function: Callable[..., None] | None = None) -> None:
        self._function = function

    def __call__(self, *arguments: Any) -> None:
        if not torch.compiler.is_compiling() and self._function is not None:
            self._function(*arguments)

    def __reduce__(self) -> Any:
        return _Hook, ()


@contextlib.contextmanager
def hooked(
    module: nn.Module, before: Callable[..., None], after: Callable[..., None]
) -> Iterator[None]:
    """Calls before(module, args, kwargs) and after(module, args, kwargs, output).

    If the module raises, `after` gets None as its output.
    """
    state = vars(module)
    # A table that is in use stays, since its hooks' handles point at it.
    replaced = {name: state[name] for name in _TABLES if not state[name]}
    state.update({name: _Table() for name in replaced})
    handles = (
        module.register_forward_pre_hook(_Hook(before), with_kwargs=True),
        module.register_forward_hook(_Hook(after), with_kwargs=True, always_call=True),
    )
    ids = {handle.id for handle in handles}
    tables = [state[name] for name in _TABLES if isinstance(state[name], _Table)]
    for table in tables:
        table.hidden |= ids
    try:
        yield
    finally:
        for handle in handles:
            handle.remove()
        for table in tables:
            table.hidden -= ids
        for name in _TABLES:
            if isinstance(state[name], _Table) and not list(state[name]):
                state[name] = replaced.get(name, OrderedDict())
