"""The two ways in from outside a kernel."""

from __future__ import annotations

from typing import IO, TYPE_CHECKING, Any

from ..causes import MESSAGES
from ..evidence import log, pasted
from ..evidence.records import Evidence
from ..evidence.sharing import redacted
from ..evidence.subject import Subject
from ..probes.gpus import Reading
from ..redact import Redactor, printable
from ..report import Report
from .assemble import assemble
from .investigation import Investigation, Progress
from .ladder import climb

if TYPE_CHECKING:
    from ..settings import GpuCheck


def check_machine(
    subject: Subject,
    settings: GpuCheck,
    progress: Progress = lambda evidence, running: None,
    evidence: Evidence | None = None,
    reading: Reading | None = None,
    for_sharing: bool = True,
) -> Report:
    work = Investigation(subject, settings, evidence, progress)
    try:
        found = climb(work, reading)
    finally:
        work.cancel()
    return assemble(redacted(found, Redactor.for_this_machine()) if for_sharing else found, settings)


def explain_stream(stream: IO[bytes]) -> Report:
    """Looks at nothing local. Raises `pasted.Unreadable`."""
    given = pasted.read(stream)
    if given.report:  # it was redacted when it was made
        return Report.from_dict(_printable(given.report.to_dict()))
    return assemble(redacted(Evidence(log.scan(given.chunks, MESSAGES.values())), Redactor()))


def _printable(data: Any) -> Any:
    if isinstance(data, list):
        return [_printable(each) for each in data]
    if isinstance(data, dict):
        return {key: _printable(each) for key, each in data.items()}
    return printable(data) if isinstance(data, str) else data
