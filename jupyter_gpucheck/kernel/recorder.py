"""Keeps TensorFlow's native log, which goes to file descriptor 2, and what explains a death of this kernel."""

from __future__ import annotations

import faulthandler
import json
import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from json.encoder import encode_basestring_ascii as _quote

from ..evidence.subject import read_text
from ..fixes import files
from ..probes.runner import DETACHED
from . import record, tee

_RECORDS_LAST = 7 * 86_400
_PATIENCE = 5.0
_BINARY = getattr(os, "O_BINARY", 0)


class Recorder:
    """Raises OSError, and changes nothing, if it cannot start."""

    def __init__(self, key: str) -> None:
        for folder in record.abandoned():
            if time.time() - record.last_used(folder) > _RECORDS_LAST:
                record.remove(folder)
        self._size = self._cell_start = 0
        self._counted = b""  # the size, as the child wrote it
        self._answers = threading.Semaphore(0)
        self._lock = threading.Lock()
        self._recording = True
        quiet = os.environ.get("TF_CPP_MIN_LOG_LEVEL") == "3"  # then the log shows no errors
        self._constants = json.dumps({"format": files.FORMAT, "quiet": quiet})[1:-1]
        with ExitStack() as undo:
            self.folder = record.new_folder(key)
            undo.callback(record.remove, self.folder)
            self._cell, self._counter = self._open("cell", undo), self._open("size", undo)
            self._catch_crashes(undo)
            self._start_child()
            self._undo = undo.pop_all()

    def begin_cell(self, source: str, fixes: list[str]) -> None:
        self._cell_start = self._size
        self.note_cell(source, fixes)

    def note_cell(self, source: str, fixes: list[str]) -> None:
        """Every cell pays for this, so it is one write. Only the file's first line counts, and nothing is cut off."""
        listed = json.dumps(fixes) if fixes else "[]"
        line = f'{{{self._constants}, "log_start": {self._cell_start}, "fixes": {listed}, "cell": {_quote(source)}}}\n'
        try:  # noqa: SIM105 - suppress() would take as long as the write
            _write_at(self._cell, line.encode(), 0)
        except OSError:
            pass

    def end_cell(self) -> None:
        """Waits for the cell's output to be passed on, so that it does not land under the next cell."""
        if _read_at(self._counter, 8, 0) != self._counted:
            self.sync()

    def sync(self) -> None:
        while self._answers.acquire(blocking=False):  # late answers to earlier questions
            pass
        if self._recording:
            os.write(self._inlet, tee.TOKEN)
            self._answers.acquire(timeout=_PATIENCE)
        self._counted = _read_at(self._counter, 8, 0)
        self._size = int.from_bytes(self._counted, "little")

    def log(self) -> record.Log:
        self.sync()
        return record.read_log(self.folder, self._cell_start)

    def close(self) -> None:
        self.sync()
        self._stop()
        # The child ends by itself once the last process that writes to it has gone.
        with suppress(subprocess.TimeoutExpired):
            self._child.wait(0.5)
        self._undo.close()

    def _start_child(self) -> None:
        with ExitStack() as on_failure:
            outlet, self._inlet = os.pipe()
            original = os.dup(2)
            for descriptor in (outlet, self._inlet, original):
                on_failure.callback(os.close, descriptor)
            # A virtual environment's launcher on Windows would be one more process.
            python = getattr(sys, "_base_executable", sys.executable) if sys.platform == "win32" else sys.executable
            command = [python, "-I", "-S", tee.__file__, self.folder]
            self._child = subprocess.Popen(
                command, stdin=outlet, stdout=subprocess.PIPE, stderr=original, bufsize=0, cwd=os.sep, **DETACHED
            )
            self._original = original
            threading.Thread(target=self._watch, args=(outlet,), daemon=True, name="gpucheck-recorder").start()
            on_failure.pop_all()
        with self._lock:
            if self._recording:
                os.dup2(self._inlet, 2)

    def _stop(self) -> None:
        with self._lock:
            if self._recording:
                self._recording = False
                # If somebody else has redirected it since, they hold our pipe and will put that back.
                if os.path.sameopenfile(2, self._inlet) or sys.platform == "win32":
                    os.dup2(self._original, 2)
                os.close(self._inlet)

    def _watch(self, outlet: int) -> None:
        """Our own end of the pipe stays open, so that no write fails if the child is killed. This then takes over."""
        with self._child.stdout as answers:  # type: ignore[union-attr]
            while answers.read(len(tee.TOKEN)):
                self._answers.release()
        self._child.wait()
        with suppress(OSError):
            self._stop()
            self._answers.release()
            for chunk in iter(lambda: os.read(outlet, 1 << 16), b""):
                rest = chunk.replace(tee.TOKEN, b"")
                while rest:
                    rest = rest[os.write(self._original, rest) :]
        os.close(outlet)
        os.close(self._original)

    def _catch_crashes(self, undo: ExitStack) -> None:
        # A runtime such as Java's handles segmentation faults as a matter of course, and must keep them.
        caught = read_text("/proc/self/status").partition("SigCgt:")[2].split()[:1]
        if not faulthandler.is_enabled() and not (caught and int(caught[0], 16) >> (signal.SIGSEGV - 1) & 1):
            faulthandler.enable(self._open("fault", undo))
            undo.callback(faulthandler.disable)

    def _open(self, name: str, undo: ExitStack) -> int:
        descriptor = os.open(os.path.join(self.folder, name), os.O_RDWR | os.O_CREAT | _BINARY, 0o600)
        undo.callback(os.close, descriptor)
        return descriptor


if sys.platform == "win32":

    def _write_at(descriptor: int, data: bytes, offset: int) -> int:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.write(descriptor, data)

    def _read_at(descriptor: int, size: int, offset: int) -> bytes:
        os.lseek(descriptor, offset, os.SEEK_SET)
        return os.read(descriptor, size)

else:
    _write_at, _read_at = os.pwrite, os.pread
