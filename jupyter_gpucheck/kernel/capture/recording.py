"""Whether and when this kernel's native log is recorded. Every kernel imports this, and most never start a recorder."""

from __future__ import annotations

import os
import sys
from typing import TYPE_CHECKING, Callable

from ... import files, places
from ...settings import GpuCheck
from ..cell_run import CellRun, Log
from ..cells import OpenCell
from ..guard import tell
from ..notebook import Notebook

if TYPE_CHECKING:
    from .recorder import Recorder


class Recording:
    """`fixes` gives the ids of those in effect, which the next kernel needs if this one dies."""

    def __init__(self, notebook: Notebook, settings: GpuCheck, fixes: Callable[[], list[str]]) -> None:
        self._notebook, self._settings, self._fixes = notebook, settings, fixes
        self._recorder: Recorder | None = None
        self._wanted = False
        # wurlitzer redirects it for the length of each cell.
        self._usual_stderr = None if "wurlitzer" in sys.modules else _stderr_identity()

    def start(self, cell: OpenCell | None) -> None:
        """Inside somebody's redirection it would keep their pipe open, so it then waits for the cell's end."""
        self._wanted = self._recorder is None and self._settings.record_log
        if not self._wanted or _stderr_identity() != self._usual_stderr:
            return
        from .recorder import Recorder

        self._wanted = False
        try:
            self._recorder = Recorder(self._notebook.identity())
        except OSError as error:
            tell(f"TensorFlow's log is not kept, so a diagnosis has less to go on: {error}")
        self.note(cell or OpenCell(None))

    def begin_cell(self, cell: OpenCell) -> None:
        if self._recorder:
            cell.log_start = self._recorder.size
            self.note(cell)

    def note(self, cell: OpenCell) -> None:
        if self._recorder:
            self._recorder.note_cell(cell.source, cell.number, cell.log_start, self._fixes())

    def end_cell(self, cell: OpenCell, wants_log: bool) -> Log:
        """Waits for the cell's output to be passed on, so that it does not land under the next cell."""
        if self._recorder is None:
            self._usual_stderr = _stderr_identity()
            if self._wanted:
                self.start(cell)
            return Log()
        if not (wants_log or self._recorder.has_grown()):
            return Log()
        log = self._recorder.log(cell.log_start)
        # The kernel has survived all that, so none of it can explain a later death.
        self._recorder.note_cell(cell.source, cell.number, self._recorder.size, self._fixes())
        return log

    def whole_log(self) -> str:
        return self._recorder.log(0).current if self._recorder else ""

    def close(self) -> None:
        if self._recorder:
            self._recorder.close()

    def last_death(self, consume: bool) -> CellRun | None:
        """The cell in which this notebook's last kernel ended, if it left without clearing up."""
        own = self._notebook.best_of(places.temporary_folders(places.RUN_PREFIX))
        if not own:
            return None
        from . import folder

        deaths = folder.abandoned(own)
        try:
            return folder.last_cell(deaths[0]) if deaths else None
        except files.Damaged as error:
            if consume:
                tell(f"the record of this notebook's last kernel {error}, and is ignored.")
            return None
        finally:
            for each in deaths if consume else ():
                folder.remove(each)


def _stderr_identity() -> tuple[int, int]:
    try:
        status = os.fstat(2)
    except OSError:
        return 0, 0
    return status.st_dev, status.st_ino
