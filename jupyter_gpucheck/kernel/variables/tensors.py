"""Finds the tensors in a value."""

from __future__ import annotations

from itertools import islice
from typing import Any, Iterator

from ... import debug

_MOST_ITEMS = 100  # of each list, since this runs after every failed cell


def is_a(value: Any, package: str, *names: str) -> bool:
    return any(kind.__name__ in names and package in str(kind.__module__) for kind in type(value).__mro__)


def tensors_in(value: Any, depth: int = 2) -> Iterator[Any]:
    if is_a(value, "tensorflow", "EagerTensor", "BaseResourceVariable"):
        yield value
    elif depth and type(value) in (list, tuple, dict):
        for item in list(islice(value.values() if type(value) is dict else value, _MOST_ITEMS)):
            yield from tensors_in(item, depth - 1)
    elif is_a(value, "keras", "Layer"):
        with debug.swallowing():  # it is not built yet
            yield from (each for weight in value.weights for each in tensors_in(getattr(weight, "_value", weight), 0))


def bytes_of(tensor: Any) -> int:
    return int((tensor.shape.num_elements() or 0) * tensor.dtype.size) if tensor.dtype.is_numpy_compatible else 0
