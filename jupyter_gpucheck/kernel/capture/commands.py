"""Keeps the output of a `!` command that failed. It raises nothing, and writes nothing to the kernel's own log."""

from __future__ import annotations

import os
import sys
import time
from collections import deque
from contextlib import ExitStack
from threading import get_ident
from typing import Any, Callable

from ...places import absolute
from ..cells import OpenCell
from ..guard import patch

_KEPT = 1 << 17  # characters, of the start and again of the end


def watch_commands(undo: ExitStack, current_cell: Callable[[], OpenCell | None]) -> None:
    # The shell's own method expands $variables from its caller's frame, so it must not be wrapped itself.
    zmqshell = sys.modules.get("ipykernel.zmqshell")
    system = getattr(zmqshell, "system", None)
    if system is None:
        return

    def run(line: str) -> Any:
        cell = current_cell()
        if cell is None:
            return system(line)
        cell.ran_commands = True
        copy, started, streams = _Copy(), time.time(), (sys.stdout, sys.stderr)
        sys.stdout, sys.stderr = (_Stream(stream, copy) for stream in streams)
        try:
            status = system(line)
        finally:
            sys.stdout, sys.stderr = streams
        if status:
            from ..cell_run import Command

            output = "".join((*copy.start, *copy.end))
            cell.failed_command = Command(line=line, output=output, folder=absolute(os.curdir), started=started)
        return status

    patch(undo, zmqshell, "system", run)


class _Copy:
    def __init__(self) -> None:
        self.start: list[str] = []
        self.end: deque[str] = deque()
        self._in_start = self._in_end = 0

    def add(self, text: str) -> None:
        text = text[-_KEPT:]
        if self._in_start < _KEPT:
            self.start.append(text)
            self._in_start += len(text)
            return
        self.end.append(text)
        self._in_end += len(text)
        while self._in_end - len(self.end[0]) > _KEPT:
            self._in_end -= len(self.end.popleft())


class _Stream:
    def __init__(self, stream: Any, copy: _Copy) -> None:
        self._stream, self._copy = stream, copy
        self._thread = get_ident()  # what other threads print meanwhile is not the command's

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        if text and get_ident() == self._thread:
            self._copy.add(text)
        return written
