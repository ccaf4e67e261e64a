"""One diagnosis on the screen: an output that shows its report, and below it one with the buttons.

They are two because a widget in a reopened notebook hides whatever shares its output.
"""

from __future__ import annotations

import sys
import uuid
from typing import TYPE_CHECKING, Any, Callable

from ..redact import Redactor
from ..render import text
from ..report import MIME_TYPE, Report
from . import frontend

if TYPE_CHECKING:
    from .controls import Controls

CONTROLS_MIME_TYPE = "application/vnd.gpucheck.controls+json"


class Card:
    def __init__(self, shell: Any, redactor: Redactor, on_fix: Callable[[Card, str, str], None]) -> None:
        self._shell, self._redactor, self._on_fix = shell, redactor, on_fix
        # A later %%capture swaps the shell's publisher while our thread is still updating.
        self._publisher = shell.display_pub
        self.live = frontend.is_live(shell)
        self._id = uuid.uuid4().hex
        self._shown = False
        self._controls: Controls | None = None
        self.report = Report()

    def show(self, report: Report) -> None:
        """Where an output cannot change, only the finished report is shown."""
        if self.live or report.complete:
            self.report = self._redactor.report(report)
            if self._controls:  # first, so that a finished card never lacks its buttons
                self._draw_controls()
            self._draw()
            if self.live and not self._controls and (not report.complete or report.findings or report.offers):
                self._draw_controls()

    def notify(self, notice: str, needs_restart: bool) -> None:
        self._draw(self._redactor.text(notice), needs_restart and frontend.can_restart(self._shell))

    def retire(self) -> None:
        """Its buttons would act on a diagnosis that a newer one has replaced."""
        if self._controls:
            self._controls.close()
            self._controls = None
            self._publish({"text/plain": ""}, f"{self._id}-controls", update=True)

    def _draw(self, notice: str = "", restart_button: bool = False) -> None:
        plain = text.render(self.report, in_kernel=True)
        plain += "\n\n%gpucheck last shows the result." * (not self.report.complete) + f"\n\n{notice}" * bool(notice)
        if not hasattr(self._shell, "kernel"):
            print(text.encodable(f"\n{plain}", sys.stdout.encoding or "utf-8"))
            return
        from ..render import html

        page = html.render(self.report, notice, restart_button)
        self._publish({MIME_TYPE: self.report.to_dict(), "text/html": page, "text/plain": plain}, self._id, self._shown)
        self._shown = True

    def _draw_controls(self) -> None:
        from .controls import Controls, describe

        known = self._controls is not None
        if self._controls is None:
            self._controls = Controls(lambda id, value: self._on_fix(self, id, value))
        if self.report.complete:
            self._controls.offer(self.report)
        elif known:
            return
        # The lab extension draws the second in place of the first.
        bundle = {**self._controls.view(), CONTROLS_MIME_TYPE: describe(self.report), "text/plain": ""}
        self._publish(bundle, f"{self._id}-controls", known)

    def _publish(self, bundle: dict[str, Any], id: str, update: bool) -> None:
        self._publisher.publish(bundle, metadata={}, transient={"display_id": id}, update=update)
