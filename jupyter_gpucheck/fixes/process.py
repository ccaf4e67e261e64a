"""Applies fixes to this process, takes them back, and knows which of them are truly in effect."""

from __future__ import annotations

import os
import sys
from contextlib import ExitStack
from typing import Any, Callable

from ..evidence import runtime, visibility
from ..evidence.subject import launch_environ
from ..probes.child import bindings
from .catalogue import REMEDIES, works_at
from .environment import set_variable
from .setting import HERE, Refused, Setting

# TensorFlow reads these once, so a later value says nothing about it.
READ_ONCE = ("TF_FORCE_GPU_ALLOW_GROWTH", "CUDA_VISIBLE_DEVICES", "XLA_FLAGS")
_CHOOSE_DEVICES = ("cpu-fallback", "select-gpu")
# What took effect cannot be taken back, so this outlives %reload_ext.
_took_effect: set[Setting] = set()


class Process:
    def __init__(self) -> None:
        self.applied: dict[str, Setting] = {}
        self.limit_mb: int | None = None  # once TensorFlow has started with it
        self._undo: dict[str, ExitStack] = {}
        self._as_read: dict[str, str | None] = {}

    def apply(self, setting: Setting, ordinal: Callable[[], int | None] = lambda: None) -> bool:
        """Whether it is in time for this process. It reaches the scripts that are started from here either way.

        `ordinal` gives TensorFlow's number for the GPU that is selected.
        """
        _check(setting)
        stage = runtime.stage()
        self.revert(setting.id)
        variables = REMEDIES[setting.id].variables(setting, os.environ) if setting.outlasts_the_kernel else {}
        before = {name: os.environ.get(name) for name in READ_ONCE if name in variables or stage == "initialised"}
        with ExitStack() as undo:
            for name, value in variables.items():
                undo.callback(set_variable(name, value))
            in_time = works_at(setting, stage) and _act(setting, stage, ordinal, undo)
            if not in_time:
                self._as_read = {**before, **self._as_read}
            self._undo[setting.id] = undo.pop_all()
        self.applied[setting.id] = setting
        if in_time:
            _took_effect.add(setting)
        return setting in _took_effect

    def revert(self, id: str) -> bool:
        """Whether that fully ends it; if not, it takes a restart."""
        setting = self.applied.pop(id, None)
        if setting is None:
            return True
        # Once the GPUs are listed, CUDA has read which of them it may see.
        stage = runtime.stage()
        too_late = not works_at(setting, stage) or (
            stage == "listed" and id in _CHOOSE_DEVICES and setting.value != HERE
        )
        if stage == "initialised":
            self.note_start()
        self._undo.pop(id).close()
        if not too_late:
            _took_effect.discard(setting)
        return setting not in _took_effect

    def revert_all(self) -> None:
        for id in list(self.applied):
            self.revert(id)

    def note_start(self) -> None:
        """TensorFlow is about to read its variables, or has read them."""
        for name in READ_ONCE:
            self._as_read.setdefault(name, os.environ.get(name))

    def environ(self) -> dict[str, str]:
        """As this process's TensorFlow saw it."""
        merged = {**os.environ, **self._as_read}
        return {name: value for name, value in merged.items() if value is not None}

    def in_effect(self, for_scripts: bool = False) -> list[Setting]:
        """A fix can be said to have worked or failed only if it is among these."""
        environ = dict(os.environ) if for_scripts else self.environ()
        found = []
        for setting in self.applied.values():
            variables = REMEDIES[setting.id].variables(setting, {}) if setting.outlasts_the_kernel else {}
            kept = all(_holds(name, environ.get(name, ""), value) for name, value in variables.items())
            if setting.id == "memory-limit":
                kept = self.limit_mb == int(setting.value)
            if kept and (bool(variables) if for_scripts else setting in _took_effect):
                found.append(setting)
        return found


def _holds(name: str, current: str, wanted: str) -> bool:
    """A search path or a list of flags may have more beside it. Others must be equal: "-1" is not "1"."""
    return wanted in current if name in ("PATH", "LD_LIBRARY_PATH", "XLA_FLAGS") else wanted == current


def _check(setting: Setting) -> None:
    granted = launch_environ().get("CUDA_VISIBLE_DEVICES")
    if setting.device and granted is not None and setting.device not in visibility.entries(granted):
        raise Refused(f"GPU {setting.value} is not among those that this kernel was granted")
    for path in setting.paths:
        if not os.path.exists(path):
            raise Refused(f"{path} no longer exists")


def _act(setting: Setting, stage: str, ordinal: Callable[[], int | None], undo: ExitStack) -> bool:
    """Does what a variable cannot. False if it is too late for that after all."""
    tf: Any = sys.modules.get("tensorflow")
    if setting.value == HERE:
        if tf is None:
            raise Refused("TensorFlow is not imported, so use cpu-fallback without a value")
        undo.enter_context(tf.device("/CPU:0"))
    elif setting.id in _CHOOSE_DEVICES and stage == "listed":
        number = ordinal() if setting.device else None
        if setting.device and number is None:
            return False
        before = runtime.visible_gpus()
        chosen = [gpu for each, gpu in enumerate(runtime.listed_gpus() or ()) if each == number]
        tf.config.experimental.set_visible_devices(chosen, "GPU")
        undo.callback(lambda: runtime.stage() == "listed" and tf.config.experimental.set_visible_devices(before, "GPU"))
    elif setting.id == "library-path":
        for path in setting.paths:
            try:
                if sys.platform == "win32":  # the Store's Python ignores PATH
                    undo.enter_context(os.add_dll_directory(os.path.dirname(path)))
                bindings.load(path, path)  # as in the trial
            except OSError as error:
                raise Refused(f"{path} does not load: {error}") from None
    return True
