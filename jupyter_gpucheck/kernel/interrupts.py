"""An interrupt that lands in gpucheck stops the run as it would anywhere else, and shows one line.

IPython swallows whatever its event callbacks raise, so there the interrupt has to be passed on by hand.
"""

from __future__ import annotations

import ast
from typing import Any, NoReturn

_LINE = "KeyboardInterrupt: gpucheck was interrupted."


def _interrupt() -> KeyboardInterrupt:
    interrupt = KeyboardInterrupt()
    interrupt._render_traceback_ = lambda: [_LINE]  # type: ignore[attr-defined]
    return interrupt


def raise_in_one_line() -> NoReturn:
    raise _interrupt() from None


class Stopper:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._armed = False

    def stop_coming_cell(self) -> None:
        self._armed = True
        self._shell.ast_transformers.append(self)

    def visit(self, cell: ast.AST) -> ast.AST:
        """IPython calls this with the cell's code, and runs the result in its place."""
        self.disarm()
        return ast.parse(f"__import__('sys').modules[{__name__!r}].raise_in_one_line()")

    def disarm(self) -> None:
        if self._armed:
            self._armed = False
            self._shell.ast_transformers = [each for each in self._shell.ast_transformers if each is not self]

    def stop_after(self, result: Any) -> None:
        """The cell then counts as failed, so the front end runs none of those that wait."""
        if result is not None and result.success:
            result.error_in_exec = interrupt = _interrupt()
            self._shell._showtraceback(KeyboardInterrupt, interrupt, [_LINE])
        else:
            print(_LINE)
