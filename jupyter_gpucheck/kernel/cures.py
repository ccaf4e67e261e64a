"""The report that says that a fix has worked."""

from __future__ import annotations

from dataclasses import replace

from .._version import __version__
from ..evidence import runtime
from ..fixes.base import AutomaticFix
from ..fixes.history import Entry
from ..pipeline.assemble import runnable
from ..redact import Redactor
from ..report import Attempt, Fix, Report
from ..words import listing
from .notebook_fixes import is_for_lost_gpu


def cure_report(cured: list[Entry], tried: tuple[Attempt, ...], support_url: str, redactor: Redactor | None) -> Report:
    lasting = [entry.fix for entry in cured if entry.fix.is_lasting()]
    brought_back = any(map(is_for_lost_gpu, cured)) and runtime.listed_gpus()
    proof = "TensorFlow lists the GPU" if brought_back else "the cell that failed now passes"
    undo = listing(f"%gpucheck undo {fix.id}" for fix in lasting)
    return Report(
        summary=f"It worked: {listing(entry.fix.state() for entry in cured)}, and {proof}",
        tried=tried,
        fixes=tuple(_as_shown(fix, redactor) for fix in lasting),
        context=(f"The fix stays on for this notebook, until {undo}.",) if lasting else (),
        support_url=support_url,
        version=__version__,
    )


def _as_shown(fix: AutomaticFix, redactor: Redactor | None) -> Fix:
    if redactor:
        fix = replace(fix, paths=tuple(map(redactor.text, fix.paths)))
    return runnable(Fix(id=fix.id, title=fix.title(), trial="worked", applies=True, value=fix.value, code=fix.code()))
