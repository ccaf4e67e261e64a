"""What the kernel holds: variables that a restart would lose, and tensors that old tracebacks pin.

Objects are told by their type alone. Asking an unknown object anything could run the user's code.
"""

from __future__ import annotations

import gc
import sys
import traceback
from contextlib import suppress
from itertools import islice
from typing import Any, Iterator

from ..report import Loss
from ..words import size

_MB = 1 << 20
_LARGE = 16 * _MB
_MOST_NAMED = 5
_MOST_ITEMS = 100  # of each list, since this runs after every failed cell


def losses(shell: Any) -> tuple[Loss, ...]:
    found: dict[int, tuple[float, Loss]] = {}
    for name, value in list(shell.user_ns.items()):
        if name.isidentifier() and not name.startswith("_") and name not in shell.user_ns_hidden:
            with suppress(Exception):
                weight, kind, keep = _weigh(value)
                if weight >= _LARGE:
                    found.setdefault(
                        id(value), (weight, Loss(name, f"{kind} of {size(weight / _MB)}", keep.format(name)))
                    )
    return tuple(loss for _, loss in sorted(found.values(), key=lambda each: -each[0])[:_MOST_NAMED])


def pinned_mb(error: BaseException, shell: Any) -> int:
    """GPU memory that only this error's traceback keeps."""
    frames = [frame for frame in _frames(error) if frame.f_locals is not frame.f_globals]
    held = {id(each): each for frame in frames for value in frame.f_locals.values() for each in _tensors(value)}
    owned = {id(each) for value in list(shell.user_ns.values()) for each in _tensors(value)} if held else set()
    return sum(_bytes(each) for key, each in held.items() if key not in owned and "GPU" in each.device) // _MB


def release_tracebacks() -> None:
    """Finds them through the collector, since IPython, the debugger and `sys` each keep their own."""
    for error in [each for each in gc.get_objects() if issubclass(type(each), BaseException)]:
        for frame in _frames(error):
            # Clearing would also close a generator that is only waiting.
            if not frame.f_code.co_flags & 0x2A0:
                with suppress(RuntimeError):  # it is still running
                    frame.clear()
                    frame.f_locals  # noqa: B018 - reading it drops the frame's copy of its variables
    gc.collect()


def _frames(error: BaseException | None) -> Iterator[Any]:
    for _ in range(20):
        if error is not None:
            yield from (frame for frame, _ in traceback.walk_tb(error.__traceback__))
            error = error.__context__


def _is(value: Any, package: str, *names: str) -> bool:
    return any(kind.__name__ in names and package in str(kind.__module__) for kind in type(value).__mro__)


def _tensors(value: Any, depth: int = 2) -> Iterator[Any]:
    if _is(value, "tensorflow", "EagerTensor", "BaseResourceVariable"):
        yield value
    elif depth and type(value) in (list, tuple, dict):
        for item in list(islice(value.values() if type(value) is dict else value, _MOST_ITEMS)):
            yield from _tensors(item, depth - 1)
    elif _is(value, "keras", "Layer"):
        with suppress(Exception):  # it is not built yet
            yield from (each for weight in value.weights for each in _tensors(getattr(weight, "_value", weight), 0))


def _bytes(tensor: Any) -> int:
    return int((tensor.shape.num_elements() or 0) * tensor.dtype.size) if tensor.dtype.is_numpy_compatible else 0


def _weigh(value: Any) -> tuple[float, str, str]:
    """Its size in bytes, what it is, and the code that keeps it."""
    if _is(value, "numpy", "ndarray") and not _is(value, "numpy", "memmap"):
        return value.nbytes, "an array", 'numpy.save("{0}.npy", {0})'
    if _is(value, "pandas", "DataFrame"):
        return value.memory_usage(deep=False).sum(), "a table", '{0}.to_pickle("{0}.pkl")'
    if _is(value, "keras", "Model"):
        return sum(map(_bytes, _tensors(value))), "a model", '{0}.save_weights("{0}.weights.h5")'
    if _is(value, "tensorflow", "EagerTensor", "BaseResourceVariable"):
        return _bytes(value), "a tensor", 'numpy.save("{0}.npy", {0}.numpy())'
    if type(value) in (bytes, bytearray, str):
        return sys.getsizeof(value), f"a {type(value).__name__} object", "%store {0}"
    if type(value) in (list, tuple, dict, set) and value:
        sample = list(islice(value.values() if type(value) is dict else value, 20))
        each = sum(item.nbytes if _is(item, "numpy", "ndarray") else object.__sizeof__(item) for item in sample)
        return sys.getsizeof(value) + each * len(value) / len(sample), f"a {type(value).__name__}", "%store {0}"
    return 0, "", ""
