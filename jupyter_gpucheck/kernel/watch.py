"""The two places where gpucheck listens inside TensorFlow: its errors, and the moment that it takes the GPU."""

from __future__ import annotations

import functools
import sys
from collections import Counter
from contextlib import ExitStack, suppress
from typing import Any, Callable

from .guard import patch

_ROUTINE_ERRORS = ("OutOfRangeError", "CancelledError")
_MOST_DISTINCT = 200


def count_errors(undo: ExitStack) -> Counter[str]:
    """The text of each error that TensorFlow raises, also of those that the cell catches."""
    counts: Counter[str] = Counter()
    base = getattr(sys.modules.get("tensorflow.python.framework.errors_impl"), "OpError", None)
    if base is None:
        return counts
    original = base.__init__

    @functools.wraps(original)
    def initialise(error: Any, *arguments: Any, **options: Any) -> None:
        original(error, *arguments, **options)
        with suppress(Exception):
            handled: Any = sys.exc_info()[1]
            # Keras raises each error again, with more words around it.
            again = isinstance(handled, base) and handled.message != error.message and handled.message in error.message
            text = f"{type(error).__name__}: {error.message[-2000:]}"
            if not again and type(error).__name__ not in _ROUTINE_ERRORS:
                counts[text if len(counts) < _MOST_DISTINCT or text in counts else ""] += 1

    patch(undo, base, "__init__", initialise)
    return counts


def on_start(undo: ExitStack, before: Callable[[Any, bool], Callable[[], None] | None]) -> None:
    """`before` gets the context, and whether the user chose devices. What it returns is called after the start."""
    kind = getattr(sys.modules.get("tensorflow.python.eager.context"), "Context", None)
    if kind is None or not hasattr(kind, "set_visible_devices"):
        return
    initialise, choose = kind.ensure_initialized, kind.set_visible_devices
    chosen: list[bool] = []
    once = undo.enter_context(ExitStack())

    def set_visible_devices(context: Any, devices: Any, device_type: Any = None) -> Any:
        __tracebackhide__ = True
        chosen.extend([True] * (device_type in (None, "GPU")))
        return choose(context, devices, device_type)

    def ensure_initialized(context: Any) -> Any:
        __tracebackhide__ = True
        once.close()
        after = None if context._initialized else before(context, bool(chosen))
        try:
            return initialise(context)
        finally:
            if after:
                after()

    patch(once, kind, "set_visible_devices", set_visible_devices)
    patch(once, kind, "ensure_initialized", ensure_initialized)
