"""Runs one investigation, in a thread where the front end allows, and keeps its card up to date."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import Callable

from ..evidence.records import Evidence
from ..evidence.subject import Subject
from ..pipeline.assemble import assemble
from ..pipeline.investigation import Investigation
from ..pipeline.ladder import climb
from ..probes.runner import Cancelled
from ..report import Loss, Report
from ..settings import Settings
from .guard import describe_fault

_STOPPED = "The check was stopped early, so this is only what was known by then."


class Diagnosis:
    def __init__(
        self, subject: Subject, settings: Settings, evidence: Evidence, show: Callable[[Report], None]
    ) -> None:
        self._work = Investigation(subject, settings, evidence, self._progress)
        self._show = show
        self._thread: threading.Thread | None = None
        self.losses: tuple[Loss, ...] = ()
        self.report: Report | None = None
        self.thorough = True

    @property
    def evidence(self) -> Evidence:
        return self._work.evidence

    def preview(self) -> None:
        self._progress(self.evidence, "")

    def start(self) -> None:
        self._thread = threading.Thread(target=self.run, daemon=True, name="gpucheck-diagnosis")
        self._thread.start()

    def run(self) -> None:
        """However it ends, the card ends with what is known."""
        note = ""
        try:
            climb(self._work)
        except (Cancelled, KeyboardInterrupt):
            note = _STOPPED
        except Exception as error:
            note = f"gpucheck had {describe_fault(error)}. {_STOPPED}"
        finally:
            self._work.cancel()
        self.thorough = not note
        try:
            self.report = self._final_report(note)
            self._show(self.report)
        except Exception:
            if self._thread is None:  # a thread's traceback would land in whichever cell is running
                raise

    def _final_report(self, note: str) -> Report:
        report = assemble(self.evidence, self._work.settings)
        if note and report.status == "ok":
            report = replace(report, status="unknown", summary="The check did not finish")
        return replace(report, context=(*report.context, *filter(None, [note])), losses=self.losses)

    def leave_gpu(self) -> None:
        self._work.gpu_use.cancel()

    def wait(self, timeout: float | None = None) -> None:
        if self._thread is not None:
            self._thread.join(timeout)

    def stop(self) -> None:
        self._work.cancel()
        self.wait(5)

    def _progress(self, evidence: Evidence, running: str) -> None:
        self._show(assemble(evidence, self._work.settings, complete=False, running=running))
