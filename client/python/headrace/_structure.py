"""Takes nested batches apart into named tensors, and puts them together again.

A structure is JSON, and each node is a list that starts with its kind:

    ["tensor", name]              the framework's tensor
    ["numpy", name]               a NumPy array
    ["value", name]               a Python number, str or bytes
    ["none"]
    ["list" | "tuple", items]     items is a list of nodes, or the name of a tensor of them
    ["dict", [[key, node], ...]]
    ["named", type_name, [[field, node], ...]]
"""

import collections
import functools
import json
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from headrace.errors import UnsupportedType

Node = list[Any]

# Leaves room for a suffix within the limit on a tensor's name.
_MAX_NAME_BYTES = 240


def flatten(batch: Any) -> tuple[dict[str, Any], str]:
    """Returns the tensors, named by paths such as "target.boxes" or "0", and the structure."""
    tensors: dict[str, Any] = {}

    def add(path: str, leaf: Any) -> str:
        name = path.encode()[-_MAX_NAME_BYTES:].decode(errors="ignore") or "data"
        while name in tensors:
            name += "_"
        tensors[name] = leaf
        return name

    def children(path: str, items: Any) -> list[Node]:
        for key, _ in items:
            if not isinstance(key, str | int):
                raise UnsupportedType(f"the key {key!r} in the batch is neither a str nor an int")
        return [[key, visit(f"{path}.{key}" if path else str(key), item)] for key, item in items]

    def visit(path: str, value: Any) -> Node:
        if value is None:
            return ["none"]
        if isinstance(value, np.ndarray | np.generic):
            return ["numpy", add(path, value)]
        if hasattr(value, "__dlpack__"):
            return ["tensor", add(path, value)]
        if isinstance(value, int | float | complex | str | bytes):
            return ["value", add(path, value)]
        if isinstance(value, Mapping):
            return ["dict", children(path, list(value.items()))]
        if isinstance(value, tuple) and hasattr(value, "_fields"):
            fields = list(zip(value._fields, value, strict=True))
            return ["named", type(value).__name__, children(path, fields)]
        if isinstance(value, list | tuple):
            kind = "list" if isinstance(value, list) else "tuple"
            if {type(item) for item in value} in ({str}, {bytes}, {int}, {float}, {bool}):
                return [kind, add(path, value)]
            return [kind, [node for _, node in children(path, list(enumerate(value)))]]
        raise UnsupportedType(
            f"{path or 'the batch'} is a {type(value).__name__}; a batch holds tensors, numbers "
            "and strings in tuples, lists and dicts"
        )

    return tensors, json.dumps(visit("", batch), separators=(",", ":"))


def restore(tensors: Mapping[str, Any], structure: str, convert: Callable[[Any], Any]) -> Any:
    """`convert` makes the framework's tensor from a popped one."""

    def on_host(name: str) -> Any:
        array = tensors[name]
        return array if isinstance(array, np.ndarray) else array.numpy()

    def build(node: Node) -> Any:
        match node:
            case ["none"]:
                return None
            case ["tensor", name]:
                return convert(tensors[name])
            case ["numpy", name]:
                return on_host(name)
            case ["value", name]:
                return on_host(name).item()
            case ["list" | "tuple" as kind, items]:
                values = on_host(items).tolist() if isinstance(items, str) else map(build, items)
                return list(values) if kind == "list" else tuple(values)
            case ["dict", items]:
                return {key: build(item) for key, item in items}
            case ["named", type_name, items]:
                named = _named_tuple(type_name, tuple(field for field, _ in items))
                return named(*(build(item) for _, item in items))
        raise UnsupportedType(f"the batch's structure has the unknown part {node!r}")

    return build(json.loads(structure))


@functools.lru_cache(maxsize=256)
def _named_tuple(type_name: str, fields: tuple[str, ...]) -> Any:
    """A look-alike, since importing a class that a peer names would run its code."""
    return collections.namedtuple(type_name, fields, rename=True)
