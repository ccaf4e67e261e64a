"""One diagnosis on the screen: an output that shows its report, and below it one with the buttons.

They are two because a widget in a reopened notebook hides whatever shares its output.
"""

from __future__ import annotations

import sys
import threading
import uuid
from typing import TYPE_CHECKING, Any, Callable

from ... import debug
from ...render import text
from ...report import MIME_TYPE, Report
from .. import frontend
from ..guard import guarded, shareable
from .protocol import Outcome

if TYPE_CHECKING:
    from .buttons import Buttons

CONTROLS_MIME_TYPE = "application/vnd.gpucheck.controls+json"
OnFix = Callable[[str, str], Outcome]  # called with a fix's id and value


class Cards:
    """Only the newest has buttons, since they act on the latest diagnosis."""

    def __init__(self, shell: Any, on_fix: OnFix) -> None:
        self._shell, self._on_fix = shell, on_fix
        self._newest: Card | None = None

    def prepare(self) -> None:
        if not frontend.is_terminal(self._shell):
            from ...render import html
            from . import buttons  # noqa: F401

            html.template()

    def new(self) -> Card:
        self.retire()
        self._newest = Card(self._shell, self._on_fix)
        return self._newest

    def retire(self) -> None:
        if self._newest:
            self._newest.retire()


class Card:
    """The cell's thread draws it first. The worker and clicks may then change it."""

    def __init__(self, shell: Any, on_fix: OnFix) -> None:
        self._shell, self._on_fix = shell, on_fix
        # A later %%capture swaps the shell's publisher while the worker is still updating.
        self._publisher = shell.display_pub
        self._id = uuid.uuid4().hex
        self._lock = threading.Lock()
        self._is_shown = self._is_retired = False
        self._buttons: Buttons | None = None
        self._report = Report()
        self.is_live = frontend.is_live(shell)

    def show(self, report: Report) -> None:
        with self._lock:
            self._report = report
            if self._buttons and report.complete:  # first, so that a finished card never lacks them
                with debug.swallowing():
                    self._draw_buttons(self._buttons, update=True)
            is_first = not self._is_shown
            self._draw()
            may_get_buttons = not report.complete or report.findings or report.offers
            if is_first and self.is_live and may_get_buttons and not self._is_retired:
                from .buttons import Buttons

                self._buttons = Buttons(self._on_click)
                self._draw_buttons(self._buttons, update=False)

    def retire(self) -> None:
        with self._lock:
            self._is_retired = True
            if self._buttons:
                self._buttons.close()
                self._buttons = None
                self._publish({"text/plain": ""}, f"{self._id}-controls", update=True)

    @guarded
    def _on_click(self, id: str, value: str) -> None:
        outcome = self._on_fix(id, value)
        with self._lock:
            self._draw(shareable(outcome.message), outcome.needs_restart and frontend.can_restart(self._shell))

    def _draw(self, notice: str = "", restart_button: bool = False) -> None:
        hint = "" if self._report.complete else "%gpucheck last shows the result."
        plain = "\n\n".join(filter(None, (text.render(self._report, in_kernel=True), hint, notice)))
        if frontend.is_terminal(self._shell):
            print(text.encodable(f"\n{plain}", sys.stdout.encoding or "utf-8"))
            return
        bundle = {MIME_TYPE: self._report.to_dict(), "text/plain": plain}
        with debug.swallowing():  # the text says all that the page would
            from ...render import html

            bundle["text/html"] = html.render(self._report, notice, restart_button)
        self._publish(bundle, self._id, update=self._is_shown)
        self._is_shown = True

    def _draw_buttons(self, buttons: Buttons, update: bool) -> None:
        from .buttons import describe

        buttons.offer(self._report)
        # The lab extension draws the second in place of the first.
        bundle = {**buttons.view(), CONTROLS_MIME_TYPE: describe(self._report), "text/plain": ""}
        self._publish(bundle, f"{self._id}-controls", update)

    def _publish(self, bundle: dict[str, Any], id: str, update: bool) -> None:
        self._publisher.publish(bundle, metadata={}, transient={"display_id": id}, update=update)
