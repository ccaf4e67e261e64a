"""The two ways in from outside a kernel. Both return a report that is safe to share."""

from __future__ import annotations

from typing import IO

from ..causes import MESSAGES
from ..evidence import log, pasted
from ..evidence.records import Evidence
from ..evidence.subject import Subject
from ..redact import Redactor
from ..report import Report
from ..settings import Settings
from .assemble import assemble
from .investigation import Investigation, Progress
from .ladder import climb


def check_machine(
    subject: Subject,
    settings: Settings,
    progress: Progress = lambda evidence, running: None,
    evidence: Evidence | None = None,
) -> Report:
    work = Investigation(subject, settings, evidence, progress)
    try:
        return Redactor.for_this_machine().report(assemble(climb(work), settings))
    finally:
        work.cancel()


def explain_stream(stream: IO[bytes]) -> Report:
    """Looks at nothing local. Raises `pasted.Unreadable`."""
    given = pasted.read(stream)
    return Redactor().report(given.report or assemble(Evidence(log.scan(given.chunks, MESSAGES.values()))))
