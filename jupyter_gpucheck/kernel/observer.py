"""Freezes what a cell did into the record that triggers get."""

from __future__ import annotations

import linecache
import sys
import traceback
from typing import Any

from ..evidence import runtime
from .capture.recording import Recording
from .cell_run import CellRun, Log
from .cells import OpenCell
from .errors import as_record, errors_in
from .notebook_fixes import NotebookFixes
from .variables.pinned import PinnedTensors

# It outlives %reload_ext. The error itself must not be kept, and its id is its own for as long as `sys` holds it.
_last_error_seen = 0


class Observer:
    def __init__(self, shell: Any, recording: Recording, fixes: NotebookFixes) -> None:
        self._shell, self._recording, self._fixes = shell, recording, fixes
        self._has_seen_listing = False
        self.pinned = PinnedTensors(shell)

    def begin(self, cell: OpenCell) -> None:
        recorder = self._recording.recorder
        if self.pinned.tensors:
            cell.pinned_mb = self.pinned.mb()
        if recorder:
            cell.log_start = recorder.size
            recorder.note_cell(cell, cell.log_start, self._fixes.ids_in_effect)

    def note(self, cell: OpenCell | None) -> None:
        """For the next kernel, after a change in the middle of a cell."""
        if cell and self._recording.recorder:
            self._recording.recorder.note_cell(cell, cell.log_start, self._fixes.ids_in_effect)

    def finish(self, cell: OpenCell, even_if_quiet: bool) -> CellRun | None:
        """A quiet cell raised nothing, logged nothing and did not list the GPUs. Most are, and must cost little."""
        recorder = self._recording.recorder
        if recorder is None:
            self._recording.between_cells()
        first_listing = not self._has_seen_listing and runtime.listed_gpus() is not None
        failed = cell.error is not None or cell.caught or cell.failed_command
        is_quiet = not (first_listing or failed or (recorder and recorder.has_grown()))
        if is_quiet and not even_if_quiet:
            return None
        self._has_seen_listing |= first_listing
        run = CellRun(
            source=cell.source,
            number=cell.number,
            caught=tuple((as_record(kind, message), times) for (kind, message), times in (cell.caught or {}).items()),
            caught_uncounted=cell.caught_uncounted,
            log=Log() if is_quiet else self._log_of(cell),
            ran_commands=cell.ran_commands,
            failed_command=cell.failed_command,
            listed_gpus_first=first_listing,
            pinned_mb=cell.pinned_mb,
        )
        return run if cell.error is None else self._with_error(run, cell.error)

    def whole_log(self) -> str:
        return self._recording.recorder.log(0).current if self._recording.recorder else ""

    def failure_before_loading(self) -> CellRun | None:
        """Most people hear of gpucheck only after their cell has failed."""
        error = getattr(sys, "last_value", None)
        if error is None or id(error) == _last_error_seen:
            return None
        run = self._with_error(CellRun(source=self._source_of(error), before_loading=True), error)
        self._has_seen_listing |= bool(run.errors) and runtime.listed_gpus() is not None
        return run

    def _log_of(self, cell: OpenCell) -> Log:
        """This also waits for the cell's output to be passed on, so that it does not land under the next cell."""
        recorder = self._recording.recorder
        if recorder is None:
            return Log()
        log = recorder.log(cell.log_start)
        # The kernel has survived all that, so none of it can explain a later death.
        recorder.note_cell(cell, recorder.size, self._fixes.ids_in_effect)
        return log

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
