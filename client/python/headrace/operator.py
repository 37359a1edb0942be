"""What a layer computes, as a value."""

import copy
import json
import math
from collections.abc import Mapping
from typing import Any, Literal, get_args

import numpy as np

from headrace import _native
from headrace._arguments import choice
from headrace.errors import InvalidArgument, UnsupportedType

Kind = Literal["unknown", "built_in", "py_infer", "user_custom", "py_check"]

_MAX_DEPTH = 16


class Operator:
    """MindSpore's Primitive. It is immutable, and equal to one with its name and attributes.

    An attribute is None, a bool, a number, a str, or a tuple or list of those. An int is I64
    and a float F64, while a NumPy scalar keeps its width. Values of different types differ.

        >>> print(Operator("Conv2d", {"kernel_size": (3, 3), "eps": np.float32(0.5)}))
        Conv2d[eps=F32(0.5), kernel_size=(I64(3), I64(3))]
    """

    __slots__ = ("_attributes", "_fields", "_native")

    def __init__(
        self,
        name: str,
        attributes: Mapping[str, Any] | None = None,
        *,
        kind: Kind = "built_in",
        instance_name: str = "",
        is_base: bool = True,
        has_signature: bool = False,
        is_const: bool = False,
    ) -> None:
        given = dict(attributes or {})
        self._fields: dict[str, Any] = {
            "name": name,
            "kind": kind,
            "instance_name": instance_name,
            "is_base": bool(is_base),
            "has_signature": bool(has_signature),
            "is_const": bool(is_const),
        }
        message = self._fields | {
            "kind": choice("kind", kind, get_args(Kind)),
            "attributes": [{"name": k, "value": encode(k, value)} for k, value in given.items()],
        }
        self._native = _native.Operator.from_json(json.dumps(message).encode())
        self._attributes = copy.deepcopy(dict(sorted(given.items())))

    @property
    def name(self) -> str:
        return str(self._fields["name"])

    @property
    def kind(self) -> Kind:
        kind: Kind = self._fields["kind"]
        return kind

    @property
    def instance_name(self) -> str:
        return str(self._fields["instance_name"])

    @property
    def is_base(self) -> bool:
        return bool(self._fields["is_base"])

    @property
    def has_signature(self) -> bool:
        return bool(self._fields["has_signature"])

    @property
    def is_const(self) -> bool:
        return bool(self._fields["is_const"])

    @property
    def has_python_evaluator(self) -> bool:
        return self._native.has_python_evaluator()

    @property
    def is_custom(self) -> bool:
        return self._native.is_custom()

    @property
    def attributes(self) -> dict[str, Any]:
        """A copy, sorted by name."""
        return copy.deepcopy(self._attributes)

    @property
    def attributes_text(self) -> str:
        """Such as "[groups=I64(1), mode=None]". Empty if there are none."""
        return self._native.attributes_text()

    def with_attributes(self, /, **attributes: Any) -> "Operator":
        """A copy in which these are set."""
        return _rebuild(self._fields, self._attributes | attributes)

    def without_attributes(self, *names: str) -> "Operator":
        """A copy that has none of these."""
        return _rebuild(self._fields, {k: v for k, v in self._attributes.items() if k not in names})

    def __eq__(self, other: object) -> bool:
        return self._native.equals(other._native) if isinstance(other, Operator) else NotImplemented

    def __hash__(self) -> int:
        return self._native.hash()

    def __str__(self) -> str:
        return self._native.text()

    def __repr__(self) -> str:
        return f"<Operator {self}>"

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self._fields, self._attributes)


def _rebuild(fields: dict[str, Any], attributes: dict[str, Any]) -> Operator:
    return Operator(attributes=attributes, **fields)


def encode(name: str, value: Any, depth: int = 0) -> dict[str, Any]:
    """The attribute as the JSON of an AttributeValue."""
    match value:
        case None:
            return {}
        case bool() | np.bool_():
            return {"bool_value": bool(value)}
        case str():
            return {"string_value": value}
        case np.integer():
            return {f"{value.dtype.name}_value": str(value)}
        case int():
            if not -(1 << 63) <= value < 1 << 63:
                raise InvalidArgument(f"the attribute {name!r} does not fit in an I64")
            return {"int64_value": str(int(value))}
        case float() | np.floating():
            number = float(value)
            field = "float64_value" if np.asarray(value).itemsize > 4 else "float32_value"
            return {field: number if math.isfinite(number) else json.dumps(number)}
        case tuple() | list():
            if depth == _MAX_DEPTH:
                raise InvalidArgument(f"the attribute {name!r} is nested over {_MAX_DEPTH} deep")
            field = "tuple_value" if isinstance(value, tuple) else "list_value"
            return {field: {"elements": [encode(name, item, depth + 1) for item in value]}}
    raise UnsupportedType(
        f"the attribute {name!r} holds a {type(value).__name__}; an attribute is None, a bool, "
        "a number, a str, or a tuple or list of those"
    )
