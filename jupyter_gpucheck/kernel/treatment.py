"""This notebook's fixes: applying them, carrying them over a restart, and judging whether they worked."""

from __future__ import annotations

from typing import Callable, Iterable, cast

from ..evidence import runtime
from ..fixes import catalogue
from ..fixes.process import Process
from ..fixes.setting import Refused, Setting
from ..fixes.store import Entry, Store
from ..report import Attempt, Trial
from ..settings import Settings
from . import events
from .guard import tell


class Treatment:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self.process = Process()
        self.entries = store.entries()
        self.in_time: list[str] = []  # the ids of the fixes in effect, kept ready since every cell asks

    def resume(self) -> None:
        """Applies what earlier kernels stored, and says so."""
        for id, entry in self.entries.items():
            if not entry.enabled:
                continue
            state, undo = catalogue.state(entry.setting), f"%gpucheck undo {id} removes it."
            try:
                self.check_allowed(id)
                in_time = self.process.apply(entry.setting)
            except Refused as refusal:
                tell(f"the stored fix {id} is not applied: {refusal}. {undo}")
                continue
            if in_time:
                tell(f"{state} for this notebook. {undo}")
            else:
                tell(f"the stored fix {id} came too late. Load gpucheck before TensorFlow, and restart. {undo}")
        self.take_stock()

    def start(self, setting: Setting, cell: str, topics: Iterable[str], ordinal: Callable[[], int | None]) -> bool:
        """Whether it is in effect at once. `cell` and `topics` are of the failure that it is to cure."""
        rivals = [id for id in catalogue.REMEDIES[setting.id].replaces if setting.outlasts_the_kernel]
        undone = all([self.undo(id) for id in rivals])  # noqa: C419 - each must be undone
        in_time = self.process.apply(setting, ordinal)
        entry = Entry(setting, setting.outlasts_the_kernel, "untried", cell, tuple(sorted(topics)))
        stored = self.entries.get(setting.id)
        try:
            if entry.enabled or not (stored and stored.enabled):
                self._store.save(entry)
        except OSError as error:
            if not in_time:
                self.process.revert(setting.id)
                raise Refused(f"it cannot be stored for the next kernel: {error}") from None
            tell(f"this fix lasts only as long as this kernel, since it cannot be stored: {error}")
        self.entries[setting.id] = entry
        self.take_stock()
        events.count_fix(setting.id, "applied")
        return in_time and undone

    def undo(self, id: str) -> bool:
        """Whether that ends it without a restart. Its result stays in the history."""
        entry = self._store.entries().get(id) or self.entries.get(id)
        self.entries.pop(id, None)
        if entry and entry.trial == "untried":
            self._store.forget(id)
        elif entry:
            self._keep(entry._replace(enabled=False))
        ended = self.process.revert(id)
        self.take_stock()
        return ended

    def undoable(self) -> list[str]:
        stored = [id for id, entry in self._store.entries().items() if entry.enabled]
        return [id for id in dict.fromkeys((*stored, *self.process.applied)) if id != "free-memory"]

    def take_stock(self) -> None:
        self.in_time = [setting.id for setting in self.process.in_effect()]

    def awaiting_verdict(self) -> list[Entry]:
        return [entry for entry in self.entries.values() if entry.trial == "untried" and (entry.cell or entry.topics)]

    def is_for_lost_gpu(self, id: str) -> bool:
        """A cell passes on the CPU too, so such a fix is judged by whether the GPU is back."""
        return "no-gpu" in self.entries[id].topics and id != "cpu-fallback"

    def passed(self, cell: str, ran_scripts: bool) -> list[Setting]:
        """A cell ran without an error. Returns the fixes that this shows to have worked."""
        active = self.process.in_effect() + (self.process.in_effect(for_scripts=True) if ran_scripts else [])
        cured = []
        for entry in self.awaiting_verdict():
            wants_gpu = self.is_for_lost_gpu(entry.setting.id) and not ran_scripts
            if entry.setting in active and (runtime.listed_gpus() if wants_gpu else entry.cell == cell):
                self._conclude(entry, "worked")
                cured.append(entry.setting)
        return cured

    def failed(self, cell: str, topics: frozenset[str], active: Iterable[str]) -> tuple[str, ...]:
        """Something failed while these were active. Returns the fixes that are known not to cure it."""
        active = set(active)
        for entry in self.awaiting_verdict():
            if entry.setting.id in active and topics.intersection(entry.topics):
                self._conclude(entry, "failed")
        return tuple(
            id
            for id, entry in self.entries.items()
            if entry.trial == "failed" and topics.intersection(entry.topics) and (id in active or entry.cell == cell)
        )

    def history(self) -> tuple[Attempt, ...]:
        return tuple(Attempt(id, cast(Trial, each.trial), each.setting.value) for id, each in self.entries.items())

    def _conclude(self, entry: Entry, trial: str) -> None:
        self._keep(entry._replace(trial=trial))
        events.count_fix(entry.setting.id, trial)

    def _keep(self, entry: Entry) -> None:
        self.entries[entry.setting.id] = entry
        stored = self._store.entries().get(entry.setting.id)
        if stored is None or stored.setting == entry.setting:  # not over another kernel's, or the next kernel's
            try:
                self._store.save(entry)
            except OSError as error:
                tell(f"the state of {entry.setting.id} could not be stored: {error}")

    def check_allowed(self, id: str) -> None:
        if id not in self._settings.offered_fixes:
            raise Refused(f"the admin has turned {id} off")
