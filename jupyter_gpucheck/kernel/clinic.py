"""Decides, after each cell, whether there is something to say, and says it with a card."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

from .._version import __version__
from ..causes.case import Case
from ..causes.registry import MEMORY
from ..evidence import runtime, subject
from ..evidence.records import Failure
from ..fixes import catalogue, files
from ..fixes.setting import Setting
from ..pipeline.assemble import assemble
from ..redact import Redactor
from ..report import Fix, Report
from ..words import count, listing
from . import events, fallback, incidents, postmortem, record, variables
from .card import Card
from .diagnosis import Diagnosis
from .frontend import digest
from .guard import guarded, tell
from .incidents import Incident

if TYPE_CHECKING:
    from .session import Session


class Latest(NamedTuple):
    """The latest diagnosis, not redacted, with the digest of the cell that it is about."""

    report: Report
    cell: str


class Clinic:
    def __init__(self, session: Session) -> None:
        self._session, self._shell, self._treatment = session, session.shell, session.treatment
        self._redactor = Redactor.for_this_machine()
        self._card: Card | None = None
        self._diagnosis: Diagnosis | None = None
        self._signature: object = None
        self._latest: Latest | None = None
        self._open: Incident | None = None  # the failure that %gpucheck is to explain
        self._gpu_count_seen = False
        self.pinned_mb = 0

    def warm_up(self) -> None:
        """Makes the first card quick, at a cost that goes unnoticed beside TensorFlow's import."""
        if hasattr(self._shell, "kernel"):
            from ..render import html
            from . import controls  # noqa: F401

            html.template()

    def before_cell(self) -> None:
        if self._diagnosis:
            self._diagnosis.leave_gpu()
        if self._session.raised:
            self._session.raised.clear()

    def after_cell(self, error: BaseException | None) -> None:
        session = self._session
        if error is not None or session.commands.failed:
            self._after_failure(error)
        elif not (session.raised and self._note_caught_errors()) and (self._open or self._treatment.entries):
            self._after_success()
        if not self._gpu_count_seen and runtime.listed_gpus() is not None:
            self._gpu_count_seen = True
            self._check_for_fallback()

    def check(
        self, depth: str | None, library_folders: tuple[str, ...] | None = None, show: bool = True
    ) -> Report | None:
        """`%gpucheck`."""
        incident = self._open or self._admit(Incident(incidents.with_log(self._past_log(), None)), "")
        changes: dict[str, Any] = {"depth": depth, "library_folders": library_folders}
        settings = {name: value for name, value in changes.items() if value is not None}
        return self._diagnose(incident, wait=True, show=show, **settings)

    def latest(self) -> Latest | None:
        if self._diagnosis:
            self._diagnosis.wait()
        return self._latest or self._session.store.latest(
            lambda fields: Latest(Report.from_dict(fields["report"]), str(fields["cell"]))
        )

    def present(self, report: Report) -> None:
        self._new_card().show(report)

    def examine_deaths(self, folders: list[str]) -> None:
        try:
            death = postmortem.examine(folders[0])
        except files.Damaged as error:
            death = None
            tell(f"the record of this notebook's last kernel {error}, and is ignored.")
        for folder in folders:
            record.remove(folder)
        if death is None:
            return
        cell = digest(death.cell)
        incident = self._admit(Incident(death.evidence), cell, death.fixes)
        if death.evidence.failure and death.evidence.failure.host_out_of_memory:
            self._conclude(assemble(death.evidence, self._session.settings), cell, self._new_card())
            return
        # It waits, since the cell that follows would cancel the probes.
        depth = "default" if death.needs_proof else "quick"
        report = self._diagnose(incident, wait=True, show=False, depth=depth)
        if report and report.status in ("problem", "unknown"):
            self._conclude(report, cell, self._new_card())
            self._open = incident

    def stop(self) -> None:
        if self._diagnosis:
            self._diagnosis.stop()

    def retire_card(self) -> None:
        if self._card:
            self._card.retire()

    def _after_failure(self, error: BaseException | None) -> None:
        session, incident = self._session, None
        text = incidents.text_of(error) if error else ""
        if text:
            log = session.recorder.log() if session.recorder else record.Log()
            incident = incidents.from_exception(text, log) if incidents.is_about_gpu(text, log.current) else None
        on_the_cpu = runtime.listed_gpus() is not None and not runtime.visible_gpus()
        if incident and on_the_cpu and Case(incident.evidence).topics == {MEMORY}:
            incident = None  # it is the machine's own memory
        if incident is None and session.commands.failed:
            incident = incidents.from_command(session.commands.failed)
        if incident:
            self._open = self._admit(incident, digest(session.cell))
            self._gpu_count_seen |= session.automatic and runtime.listed_gpus() is not None
            if session.automatic:
                self._diagnose(self._open, wait=False)
        if error is not None:
            self.pinned_mb = variables.pinned_mb(error, self._shell) if runtime.memory_mb()[0] else 0

    def _note_caught_errors(self) -> bool:
        raised = self._session.raised
        caught = {text: times for text, times in raised.items() if text and incidents.is_about_gpu(text)}
        if caught:
            log = self._session.recorder.log() if self._session.recorder else record.Log()
            self._open = self._admit(incidents.from_exception(next(reversed(caught)), log), digest(self._session.cell))
        if caught and self._session.automatic:
            errors = "at least " * ("" in raised) + count(sum(caught.values()), "GPU error")
            tell(f"this cell caught {errors}. %gpucheck explains the last.")
        return bool(caught)

    def _after_success(self) -> None:
        if self._open is None and not self._treatment.awaiting_verdict():
            return
        cell = self._session.cell
        if self._open and (self._open.cell == digest(cell) or self._has_moved_on(self._open)):
            self._open = self._signature = None
        cured = self._treatment.passed(digest(cell), ran_scripts=self._session.commands.ran)
        if cured:
            self.stop()
            self._open = self._signature = None
            self._conclude(self._cure(cured), digest(cell), self._new_card() if self._session.automatic else None)

    def _has_moved_on(self, incident: Incident) -> bool:
        """Whether the cell that has just passed makes this failure a thing of the past."""
        case = Case(incident.evidence)
        lasting = case.topics & incidents.LASTING and case.failure_kind == "exception"
        return not lasting and not self._session.cell.lstrip().startswith(("%gpucheck", "%load_ext"))

    def _cure(self, cured: list[Setting]) -> Report:
        fixes = tuple(
            Fix(each.id, catalogue.title(each), "worked", applies=True, value=each.value, code=catalogue.code(each))
            for each in cured
            if each.outlasts_the_kernel
        )
        undo = listing(f"%gpucheck undo {fix.id}" for fix in fixes)
        brought_back = any(self._treatment.is_for_lost_gpu(each.id) for each in cured) and runtime.listed_gpus()
        proof = "TensorFlow lists the GPU" if brought_back else "the cell that failed now passes"
        return Report(
            summary=f"It worked: {listing(map(catalogue.state, cured))}, and {proof}",
            tried=self._treatment.history(),
            fixes=fixes,
            context=(f"The fix stays on for this notebook, until {undo}.",) * bool(fixes),
            support_url=self._session.settings.support_url,
            version=__version__,
        )

    def _check_for_fallback(self) -> None:
        if not self._session.automatic or not fallback.is_unexpected(self._session.settings):
            return
        cell = digest(self._session.cell)
        incident = self._admit(Incident(incidents.with_log(self._past_log(), Failure("fallback"))), cell)
        report = self._diagnose(incident, wait=True, show=False, depth="quick")
        if report and fallback.is_worth_telling(report):
            self._conclude(report, cell, self._new_card())

    def _past_log(self) -> record.Log:
        log = self._session.recorder.log() if self._session.recorder else record.Log()
        return record.Log(earlier=log.earlier + log.current)

    def _diagnose(self, incident: Incident, wait: bool, show: bool = True, **settings: Any) -> Report | None:
        evidence = replace(incident.evidence, tried=self._treatment.history())
        signature = (incident.signature, evidence.active, evidence.failed_here, self.pinned_mb >= 64)
        earlier = self._diagnosis
        if not wait and earlier and signature == self._signature:
            earlier.wait(2)  # its probes on the GPU were ended before this cell ran
            if earlier.report and earlier.thorough:
                again = "This is the same failure as before, so nothing was probed. %gpucheck checks again."
                report = replace(earlier.report, losses=variables.losses(self._shell))
                self._latest = Latest(report, incident.cell)  # a fix is judged by the cell that failed last
                self.present(replace(report, context=(*report.context, again)))
                return earlier.report
        self.stop()
        card = self._new_card() if show else None

        def update(report: Report) -> None:
            if card and report.complete:
                self._conclude(report, incident.cell, card)
            elif card:
                card.show(report)

        self._signature = signature
        self._diagnosis = Diagnosis(
            self._subject(incident), self._session.settings._replace(**settings), evidence, update
        )
        self._diagnosis.preview()
        self._diagnosis.losses = variables.losses(self._shell)
        if card and card.live and not wait:
            self._diagnosis.start()
        else:
            self._diagnosis.run()
        return self._diagnosis.report

    def _admit(self, incident: Incident, cell: str, active: tuple[str, ...] | None = None) -> Incident:
        """Adds the kernel's state and judges the fixes, once: a fix that comes later has no part in this failure."""
        process = self._treatment.process
        if active is None:
            active = tuple(each.id for each in process.in_effect(for_scripts=bool(incident.command)))
        state = runtime.observe(process.environ(), incident.device)
        state = replace(state, pinned_mb=self.pinned_mb, limit_mb=state.limit_mb or process.limit_mb)
        failed_here = self._treatment.failed(cell, Case(incident.evidence).topics, active)
        evidence = replace(incident.evidence, runtime=state, failed_here=failed_here, active=active)
        return incident._replace(evidence=evidence, cell=cell)

    def _subject(self, incident: Incident) -> subject.Subject:
        if not incident.command:
            preloaded = (
                path for each in self._treatment.process.in_effect() for path in each.paths if each.id == "library-path"
            )
            process = subject.this_process()
            return process._replace(environ=self._treatment.process.environ(), loaded=(*process.loaded, *preloaded))
        return subject.started_by(incident.command, self._session.settings.probe_timeout)

    def _conclude(self, report: Report, cell: str, card: Card | None) -> None:
        self._latest = Latest(report, cell)
        self._session.store.save_latest({"report": report.to_dict(), "cell": cell})
        if report.evidence:
            events.count_diagnosis(report)
        if card:
            card.show(report)

    def _new_card(self) -> Card:
        self.retire_card()
        self._card = Card(self._shell, self._redactor, self._on_click)
        return self._card

    @guarded
    def _on_click(self, card: Card, id: str, value: str) -> None:
        from .requests import apply

        outcome = apply(self._session, id, value)
        card.notify(outcome.message, outcome.needs_restart)
