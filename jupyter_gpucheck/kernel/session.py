"""gpucheck in one kernel: what happens at loading, around each cell, and when TensorFlow arrives.

Every kernel pays for this file, so it imports the diagnosis only once there is TensorFlow or a failure.
"""

from __future__ import annotations

import atexit
import os
import sys
from collections import Counter
from contextlib import ExitStack
from functools import cached_property
from typing import TYPE_CHECKING, Any, Callable

from .. import places, settings
from . import frontend
from .commands import CommandWatch
from .guard import guarded, tell
from .imports import ImportWatch

if TYPE_CHECKING:
    from ..fixes.store import Store
    from .clinic import Clinic
    from .recorder import Recorder
    from .treatment import Treatment

_GROWTH = "TF_FORCE_GPU_ALLOW_GROWTH"


class Session:
    def __init__(self, shell: Any) -> None:
        self.shell = shell
        self.settings, self._warnings = settings.load(shell.config)
        self.automatic = True
        self.cell = ""
        self.recorder: Recorder | None = None
        self.raised: Counter[str] = Counter()
        self._begun = self._wants_recorder = self._has_tensorflow = False
        self._depth = 0  # %%capture runs a cell inside a cell
        self._last_error = id(getattr(sys, "last_value", None))
        # wurlitzer redirects it for the length of each cell.
        self._usual_stderr = None if "wurlitzer" in sys.modules else _stderr_identity()
        self._drop_default_growth: Callable[[], None] = lambda: None
        self._undo = ExitStack()  # at unloading
        self._resources = ExitStack()  # at exit too; the buttons stay, as the lab extension's work with any kernel
        self._pid = os.getpid()
        self.commands = CommandWatch(self._undo)
        self._undo.callback(ImportWatch(self._before_import, self._after_import).close)
        for event, callback in (("pre_run_cell", self._before_cell), ("post_run_cell", self._after_cell)):
            shell.events.register(event, callback)
            self._undo.callback(shell.events.unregister, event, callback)
        shell.register_magic_function(self._magic, "line", "gpucheck")
        self._undo.callback(shell.magics_manager.magics["line"].pop, "gpucheck", None)
        self._undo.callback(vars(shell.magics_manager.user_magics).pop, "gpucheck", None)
        atexit.register(self._release)

    @cached_property
    def key(self) -> str:
        return frontend.notebook_key(self.shell)

    @cached_property
    def store(self) -> Store:
        from ..fixes.store import Store

        return Store(self.key, lambda message: tell(message, once=True))

    @cached_property
    def treatment(self) -> Treatment:
        from .treatment import Treatment

        treatment = Treatment(self.store, self.settings)
        self._undo.callback(treatment.process.revert_all)
        return treatment

    @cached_property
    def clinic(self) -> Clinic:
        from .clinic import Clinic

        clinic = Clinic(self)
        self._resources.callback(clinic.stop)
        self._undo.callback(clinic.retire_card)
        return clinic

    def begin(self) -> None:
        """In the first cell that can show output."""
        if self._begun:
            return
        self._begun = True
        for warning in self._warnings:
            tell(warning)
        if self.settings.memory_growth and _GROWTH not in os.environ:
            self._set_default_growth()
        if places.has_files(self.key):
            self._take_over()
        if "tensorflow" in sys.modules:
            self._before_import()
            self._after_import()

    def close(self) -> None:
        atexit.unregister(self._release)
        self._release()
        self._undo.close()

    @guarded
    def _release(self) -> None:
        if os.getpid() == self._pid:  # not in a forked worker
            self._resources.close()

    def _take_over(self) -> None:
        """From this notebook's earlier kernels."""
        from . import record

        if any(entry.enabled for entry in self.store.entries().values()):
            self.treatment.resume()
        deaths = record.abandoned(self.key)
        if deaths:
            self.clinic.examine_deaths(deaths)

    def _magic(self, line: str) -> None:
        """Find out why TensorFlow fails on the GPU. `%gpucheck help` lists what it can do."""
        from . import magic

        self.begin()
        magic.run(self, line)

    @guarded
    def _before_cell(self, info: Any) -> None:
        self._depth += 1
        if self._depth > 1:
            return
        self.cell = info.raw_cell
        self.commands.ran, self.commands.failed = False, None
        if not self._begun:
            self.begin()
        if "clinic" in self.__dict__:
            self.clinic.before_cell()
        if self.recorder:
            self.recorder.begin_cell(self.cell, self.treatment.in_time)

    @guarded
    def _after_cell(self, result: Any) -> None:
        if result is not None and not result.info.raw_cell.strip():  # IPython announces no start for an empty cell
            return
        self._depth = max(self._depth - 1, 0)
        if self._depth:
            return
        if self.recorder:
            self.recorder.end_cell()
        else:
            self._usual_stderr = _stderr_identity()
            if self._wants_recorder:
                self._start_recorder()
        # Under %run and %%capture the cell itself succeeds, and only sys.last_value shows the error.
        last = getattr(sys, "last_value", None)
        error = last if id(last) != self._last_error else None
        self._last_error = id(last)
        if result is not None:
            self.cell = result.info.raw_cell
            error = result.error_in_exec or result.error_before_exec or error
        if self._wants_recorder or self.commands.failed or "treatment" in self.__dict__:
            self.clinic.after_cell(error)

    @guarded
    def _before_import(self) -> None:
        if self._begun:
            self._wants_recorder = True
            self._start_recorder()

    @guarded
    def _after_import(self) -> None:
        if self._has_tensorflow or not self._begun:
            return
        from . import watch

        self._has_tensorflow = True
        self.raised = watch.count_errors(self._undo)
        watch.on_start(self._undo, self._before_start)
        self.clinic.warm_up()

    @guarded
    def _before_start(self, context: Any, chose_devices: bool) -> Callable[[], None]:
        from ..fixes import startup

        process = self.treatment.process
        chose_devices |= "select-gpu" in process.applied
        after = startup.configure(context, process, self.settings, chose_devices, self._drop_default_growth)
        process.note_start()
        self.treatment.take_stock()
        if self.recorder:
            self.recorder.note_cell(self.cell, self.treatment.in_time)
        return guarded(after)

    def _set_default_growth(self) -> None:
        from ..fixes.environment import set_variable

        restore = set_variable(_GROWTH, "true")
        self._undo.callback(restore)
        self._drop_default_growth = lambda: None if "memory-growth" in self.treatment.process.applied else restore()

    def _start_recorder(self) -> None:
        # In a terminal it would make isatty() false. Inside somebody's redirection, it would keep their pipe open.
        in_kernel = hasattr(self.shell, "kernel")
        if self.recorder or not (in_kernel and self.settings.record_log and _stderr_identity() == self._usual_stderr):
            return
        from .recorder import Recorder

        try:
            self.recorder = Recorder(self.key)
        except OSError as error:
            self.settings = self.settings._replace(record_log=False)
            tell(f"TensorFlow's log is not kept, so a diagnosis has less to go on: {error}")
            return
        self._resources.callback(self.recorder.close)
        self.recorder.begin_cell(self.cell, self.treatment.in_time)


def _stderr_identity() -> tuple[int, int]:
    try:
        status = os.fstat(2)
    except OSError:
        return 0, 0
    return status.st_dev, status.st_ino
