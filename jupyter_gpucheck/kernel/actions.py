"""Carries out what the user asks for, whether it was typed, clicked, or sent by the lab extension."""

from __future__ import annotations

from typing import Any, Callable

from ..causes.case import Case
from ..evidence import runtime
from ..evidence.records import Evidence
from ..fixes.applied import Effect
from ..fixes.base import AutomaticFix, Refused, Request
from ..fixes.registry import fix_named
from ..report import Fix
from ..settings import GpuCheck
from ..words import listing
from .diagnoses import Diagnoses, Diagnosis
from .notebook_fixes import NotebookFixes
from .ui.card import Cards
from .ui.protocol import Outcome, Preview
from .variables.losses import losses


class KernelActions:
    """As `ui.protocol.Actions` describes them. `diagnose` is the responder's check."""

    def __init__(
        self,
        shell: Any,
        settings: GpuCheck,
        fixes: NotebookFixes,
        diagnoses: Diagnoses,
        cards: Cards,
        diagnose: Callable[..., Diagnosis],
        set_automatic: Callable[[bool], None],
    ) -> None:
        self._shell, self._settings = shell, settings
        self._fixes, self._diagnoses, self._cards = fixes, diagnoses, cards
        self._diagnose, self._set_automatic = diagnose, set_automatic

    def check(self, depth: str | None) -> None:
        self._diagnose(depth=depth)

    def set_automatic(self, on: bool) -> None:
        self._set_automatic(on)

    def show_last(self) -> bool:
        latest = self._diagnoses.latest()
        if latest:
            self._cards.new().show(latest.report)
        return latest is not None

    def apply(self, id: str, value: str) -> Outcome:
        try:
            return self._apply(id, value)
        except Refused as refusal:
            return Outcome(f"Nothing was changed: {refusal}.", refused=True)

    def undo(self, id: str) -> dict[str, bool]:
        return {each: self._fixes.undo(each) for each in self._fixes.undoable() if id in ("", each)}

    def preview(self, id: str, value: str) -> Preview | None:
        latest = self._diagnoses.latest()
        offers = [each for each in (latest.report.offers if latest else ()) if each.id == id]
        offer = next((each for each in offers if value in (each.value, *(one.value for one in each.choices))), None)
        if latest is None or offer is None:
            return None
        fix, failure = fix_named(id)(value), Case(latest.evidence).failure_kind
        too_late = offer.needs_restart if failure == "script" else not fix.works_at(runtime.stage())
        # After a death no restart is needed, but every cell has to run again.
        return Preview(title=fix.title(), restart=too_late or failure == "crash")

    def code(self, id: str) -> str:
        fix = self._fixes.known(id)
        return fix.code() if fix else ""

    def _apply(self, id: str, value: str) -> Outcome:
        kind = fix_named(id)
        self._fixes.check_allowed(id)
        latest = self._diagnoses.latest()
        case = Case(latest.evidence if latest else Evidence())
        offer = next((each for each in latest.report.offers if each.id == id), None) if latest else None
        request = Request(
            typed=value,
            offered=offer.value if offer else "",
            evidence=case.evidence,
            timeout=self._settings.probe_timeout,
            check=lambda folders: self._diagnose(show=False, depth="quick", library_folders=folders).evidence,
        )
        fix = kind.parse(request)
        effect = self._fixes.start(fix, latest.cell if latest and case.topics else "", case.topics or fix.usual_topics)
        return self._outcome(fix, effect, case, offer)

    def _outcome(self, fix: AutomaticFix, effect: Effect, case: Case, offer: Fix | None) -> Outcome:
        if effect.message:
            return Outcome(effect.message)
        if effect.in_time or (case.failure_kind == "script" and offer and not offer.needs_restart):
            next_step = " Run the cell again, and gpucheck checks the result." if case.topics else ""
            return Outcome(f"From now on, {fix.state()}.{next_step}")
        large = listing(f"{loss.name} (keep it with {loss.keep})" for loss in losses(self._shell))
        lost = f"your variables, among them {large}" if large else "your variables"
        return Outcome(
            f"After a restart, {fix.state()}. Restart the kernel and run the cells again; gpucheck checks the result."
            f" A restart loses {lost}.",
            needs_restart=True,
        )
