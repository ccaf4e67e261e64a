"""Makes the report from the evidence. It looks at nothing else, so any report can be made again."""

from __future__ import annotations

from dataclasses import replace

from .._version import __version__
from ..causes import budget
from ..causes.case import OPERATIONS, Case
from ..causes.judge import Judgement, judge, not_covered
from ..evidence.records import Evidence, Gpu
from ..fixes.catalogue import REMEDIES
from ..report import Fix, GpuMemory, Report, Share, encode
from ..settings import Settings
from ..words import size
from . import checks

_DEFAULTS = Settings()
_ROUNDING_MB = 2


def assemble(evidence: Evidence, settings: Settings = _DEFAULTS, complete: bool = True, running: str = "") -> Report:
    """Not yet redacted."""
    case = Case(evidence)
    judgement = judge(case, complete)

    def allowed(fixes: tuple[Fix, ...]) -> tuple[Fix, ...]:
        return tuple(fix for fix in fixes if not fix.applies or fix.id in settings.offered_fixes)

    return Report(
        status=judgement.status,
        complete=complete,
        summary=_summary(case, judgement, complete),
        findings=tuple(replace(finding, fixes=allowed(finding.fixes)) for finding in judgement.findings),
        tried=evidence.tried,
        fixes=allowed(judgement.fixes),
        notes=(*_limits(case, judgement) * complete, *judgement.notes),
        context=_context(case),
        checks=checks.describe(case, running),
        ruled_out=judgement.ruled_out,
        gpus=tuple(_picture(case, gpu) for gpu in case.driver.gpus if gpu.total_mb and (gpu.grant or gpu == case.gpu)),
        support_url=settings.support_url,
        version=__version__,
        evidence=encode(evidence),
    )


def _summary(case: Case, judgement: Judgement, complete: bool) -> str:
    if not_covered(case):
        return "gpucheck does not cover this machine"
    if judgement.findings:
        return judgement.findings[0].title
    if not complete:
        return "Looking for the cause" if case.topics else "Checking the GPU"
    if case.evidence.failure and case.evidence.failure.host_out_of_memory:
        return "The machine ran out of main memory, not GPU memory, and the system ended the kernel"
    if judgement.status == "unknown":
        return "Something failed on the GPU, and gpucheck does not know why"
    if judgement.status == "not-gpu":
        return "Something failed, but nothing points at the GPU"
    return "No GPU problem found" if case.live else "Nothing in this text points at a GPU problem"


def _context(case: Case) -> tuple[str, ...]:
    failure, lines = case.evidence.failure, []
    if failure and failure.kind == "crash":
        lines += [f"The kernel died. {failure.text}".strip(), f"Its last cell: {failure.cell}" * bool(failure.cell)]
    elif failure and failure.kind == "script":
        lines += ["The command in this cell failed."]
    elif failure and failure.kind == "fallback":
        lines += ["TensorFlow started without a GPU, and is running on the CPU."]
    lines += [
        f"That did not help: it failed again although {REMEDIES[each.id].state.format(each.value)}."
        for each in case.evidence.tried
        if each.id in case.evidence.failed_here and each.id in case.evidence.active and each.id in REMEDIES
    ]
    return tuple(filter(None, lines))


def _limits(case: Case, judgement: Judgement) -> list[str]:
    """What was not looked at."""
    if not case.live or not_covered(case):
        return []
    notes = []
    if case.evidence.build is None:
        notes.append("TensorFlow is not installed for this Python, so only the driver was checked.")
    elif case.build.kind == "unknown" or (case.build.kind == "cuda" and not case.build.libraries):
        notes.append("This TensorFlow does not say which libraries it needs, so they were not checked.")
    if "cpu-fallback" in case.evidence.active:
        notes.append("TensorFlow runs on the CPU, as you chose. %gpucheck undo cpu-fallback ends that.")
    if case.gpu and len(case.visible_gpus) > 1 and case.passed("context"):
        notes.append(f"The probes ran on GPU {case.gpu.index}. Set CUDA_VISIBLE_DEVICES to check another.")
    ran = any(probe.name in OPERATIONS for probe in case.evidence.probes)
    if not ran and judgement.status == "ok" and case.build.kind == "cuda" and case.passed("driver"):
        notes.append("No TensorFlow operation was tried.")
    return notes


def _picture(case: Case, gpu: Gpu) -> GpuMemory:
    total, free = gpu.total_mb or 0, gpu.free_mb or 0
    held = {kind: sum(each.mb or 0 for each in gpu.holders if each.kind == kind) for kind in ("this", "unidentified")}
    own = min(held["this"], total - free)
    others = min(sum(each.mb or 0 for each in gpu.holders) - sum(held.values()), total - free - own)
    in_use = min(case.runtime.used_mb or 0, own) if gpu == case.gpu else 0
    shares = (
        Share("used", "in use by this kernel", in_use),
        Share("reserved", "reserved by this kernel", own - in_use),
        Share("others", "other processes", others),
        Share("unattributed", "not attributed", total - free - own - others),
        Share("free", "free", free),
    )
    holders = tuple(budget.describe(holder) for holder in gpu.holders[:12])
    more = sum(holder.mb or 0 for holder in gpu.holders[12:])
    holders += (f"{len(gpu.holders) - 12} more hold {size(more)}",) * (len(gpu.holders) > 12)
    return GpuMemory(gpu.index, gpu.name, total, tuple(share for share in shares if share.mb > _ROUNDING_MB), holders)
