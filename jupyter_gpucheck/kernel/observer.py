"""Freezes what a cell did into the record that triggers get."""

from __future__ import annotations

import linecache
import sys
import traceback
from typing import Any

from ..evidence import runtime
from .capture.recording import Recording
from .cell_run import CellRun
from .cells import OpenCell
from .errors import as_record, errors_in
from .variables.pinned import PinnedTensors

# It outlives %reload_ext. The error itself must not be kept, and its id is its own for as long as `sys` holds it.
_last_error_seen = 0


class Observer:
    def __init__(self, shell: Any, recording: Recording) -> None:
        self._shell, self._recording = shell, recording
        self._has_seen_listing = False
        self.pinned = PinnedTensors(shell)

    def finished(self, cell: OpenCell) -> CellRun:
        first_listing = not self._has_seen_listing and runtime.listed_gpus() is not None
        self._has_seen_listing |= first_listing
        error, caught = cell.error, cell.caught
        log = self._recording.end_cell(cell, wants_log=bool(first_listing or error is not None or caught))
        run = CellRun(
            source=cell.source,
            number=cell.number,
            log=log,
            ran_commands=cell.ran_commands,
            failed_command=cell.failed_command,
            listed_gpus_first=first_listing,
            pinned_mb=cell.pinned_mb,
        )
        if caught:
            errors = tuple((as_record(kind, message), times) for (kind, message), times in caught.items())
            run = run._replace(caught=errors, caught_uncounted=cell.caught_uncounted)
        return run if error is None else self._with_error(run, error)

    def failure_before_loading(self) -> CellRun | None:
        """Most people hear of gpucheck only after their cell has failed."""
        error = getattr(sys, "last_value", None)
        if error is None or id(error) == _last_error_seen:
            return None
        run = self._with_error(CellRun(source=self._source_of(error), before_loading=True), error)
        self._has_seen_listing |= bool(run.errors) and runtime.listed_gpus() is not None
        return run

    def _with_error(self, run: CellRun, error: BaseException) -> CellRun:
        global _last_error_seen
        _last_error_seen = id(error)
        self.pinned.note(error)
        return run._replace(raised=True, errors=errors_in(error))

    def _source_of(self, error: BaseException) -> str:
        """Of the cell that raised it, by which a fix is judged later."""
        history = self._shell.history_manager
        for frame, _ in traceback.walk_tb(error.__traceback__):
            if frame.f_globals is self._shell.user_global_ns:
                # What ran is the cell with its magics turned into calls.
                ran = "".join(linecache.getlines(frame.f_code.co_filename)).strip()
                typed = zip(history.input_hist_raw, history.input_hist_parsed)
                return next((str(raw) for raw, parsed in typed if parsed.strip() == ran), ran)
        previous = self._shell.last_execution_result  # under %run, the traceback has no frame of the cell
        return str(previous.info.raw_cell) if previous else ""
