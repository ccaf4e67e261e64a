"""Keeps the output of a `!` command that failed. It raises nothing, and writes nothing to the kernel's own log."""

from __future__ import annotations

import sys
from collections import deque
from contextlib import ExitStack
from typing import Any, NamedTuple

from .guard import patch

_KEPT = 1 << 17  # characters, of the start and again of the end


class Command(NamedTuple):
    line: str
    output: str


class CommandWatch:
    def __init__(self, undo: ExitStack) -> None:
        self.ran = False
        self.failed: Command | None = None
        # The shell's own method expands $variables from its caller's frame, so it must not be wrapped itself.
        zmqshell = sys.modules.get("ipykernel.zmqshell")
        if zmqshell is not None and hasattr(zmqshell, "system"):
            self._system = zmqshell.system
            patch(undo, zmqshell, "system", self._run)

    def _run(self, line: str) -> Any:
        self.ran, copy = True, _Copy()
        streams = sys.stdout, sys.stderr
        sys.stdout, sys.stderr = (_Stream(stream, copy) for stream in streams)
        try:
            status = self._system(line)
        finally:
            sys.stdout, sys.stderr = streams
        if status:
            self.failed = Command(line, "".join((*copy.start, *copy.end)))
        return status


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

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> Any:
        written = self._stream.write(text)
        if text:
            self._copy.add(text)
        return written
