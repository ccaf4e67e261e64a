"""Keeps gpucheck's own faults and changes away from the user's work."""

from __future__ import annotations

import functools
import sys
from contextlib import ExitStack, suppress
from typing import Any, Callable, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])
_said: set[str] = set()


def tell(message: str, once: bool = False) -> None:
    """One line in the cell's output."""
    line = "gpucheck: " + "".join(each if each.isprintable() else " " for each in message)
    if not (once and line in _said):
        _said.update([line] * once)
        with suppress(OSError, ValueError):  # the user may have closed or replaced the stream
            print(line, file=sys.stdout)


def describe_fault(error: BaseException) -> str:
    return f"a fault of its own, which does not affect your work ({type(error).__name__}: {str(error)[:120]})"


def guarded(function: Function) -> Function:
    """A fault costs one line, and the call returns None."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        try:
            return function(*arguments, **options)
        except Exception as error:
            tell(describe_fault(error), once=True)
            return None

    return cast(Function, call)


def patch(undo: ExitStack, owner: Any, name: str, replacement: Any) -> None:
    """If somebody has since patched over the replacement, undoing leaves theirs, which may well call it."""
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    undo.callback(lambda: getattr(owner, name) is replacement and setattr(owner, name, original))  # type: ignore[func-returns-value]
