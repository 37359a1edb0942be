"""Tensors from and to other frameworks, which are imported only when they are used."""

import sys
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    import torch

# NumPy cannot export these itself, so they cross as integers of their size.
_EXTENSION_TYPES = frozenset({"bfloat16", "float8_e4m3fn", "float8_e5m2"})


def export(value: Any) -> Any:
    """Returns a DLPack capsule. The native module calls this for what is not a NumPy array."""
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(value, torch.Tensor):
        # DLPack carries neither gradients nor lazy signs.
        value = value.detach().resolve_conj().resolve_neg()
    return value.__dlpack__()


def is_strings(array: Any) -> bool:
    return isinstance(array, np.ndarray) and array.dtype.kind in "OSU"


def to_torch(array: Any) -> "torch.Tensor":
    import torch

    if array.dtype.isbuiltin == 2 and array.dtype.name in _EXTENSION_TYPES:
        bits = torch.from_numpy(array.view(f"i{array.itemsize}"))
        converted: torch.Tensor = bits.view(getattr(torch, array.dtype.name))
        return converted
    return torch.from_numpy(array)
