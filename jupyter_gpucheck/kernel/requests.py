"""Carries out a request for a fix, whether it was typed, clicked, or sent by the lab extension."""

from __future__ import annotations

import glob
import os
from typing import TYPE_CHECKING, NamedTuple

from ..causes.case import Case
from ..causes.registry import NO_GPU
from ..evidence import runtime, subject
from ..evidence.records import Evidence, Gpu
from ..fixes import catalogue
from ..fixes.setting import HERE, Refused, Setting
from ..probes.gpus import Reading, cuda_order
from ..probes.runner import Cancellation
from ..report import Report, decode
from ..settings import FIX_IDS
from ..words import listing, size
from . import variables

if TYPE_CHECKING:
    from .session import Session

_SMALLEST_LIMIT_MB = 64


class Outcome(NamedTuple):
    message: str
    needs_restart: bool = False
    refused: bool = False


def apply(session: Session, id: str, value: str) -> Outcome:
    try:
        return _apply(session, id, value)
    except Refused as refusal:
        return Outcome(f"Nothing was changed: {refusal}.", refused=True)


def case_of(report: Report | None) -> Case:
    return Case(decode(Evidence, report.evidence, "evidence") if report else Evidence())


def _apply(session: Session, id: str, value: str) -> Outcome:
    if id not in FIX_IDS:
        raise Refused(f"there is no fix {id!r}. The fixes are {listing(FIX_IDS)}")
    session.treatment.check_allowed(id)
    latest = session.clinic.latest()
    report = latest.report if latest else None
    case = case_of(report)
    gpu = _granted_gpu(session, value or _offered_value(report, id)) if id == "select-gpu" else None
    setting = Setting(id, str(gpu.index), device=gpu.grant) if gpu else _setting(session, id, value, report)
    topics = case.topics or frozenset([NO_GPU] * (id == "library-path"))
    environ = dict(os.environ)  # by which TensorFlow has numbered its GPUs
    in_time = session.treatment.start(
        setting, latest.cell if latest and case.topics else "", topics, lambda: _ordinal(session, gpu, environ)
    )
    if id == "free-memory":
        return _free_memory(session)
    state = catalogue.state(setting)
    if value == HERE:
        return Outcome("New operations run on the CPU now. Build the model anew, then run the cell again.")
    offered = next((fix for fix in report.offers if fix.id == id), None) if report else None
    if in_time or (case.failure_kind == "script" and offered and not offered.needs_restart):
        return Outcome(
            f"From now on, {state}." + " Run the cell again, and gpucheck checks the result." * bool(case.topics)
        )
    lost = listing(f"{loss.name} (keep it with {loss.keep})" for loss in variables.losses(session.shell))
    message = f"After a restart, {state}. Restart the kernel and run the cells again; gpucheck checks the result."
    return Outcome(f"{message} A restart loses your variables{', among them ' * bool(lost)}{lost}.", needs_restart=True)


def _offered_value(report: Report | None, id: str) -> str:
    return next((fix.value for fix in report.offers if fix.id == id), "") if report else ""


def _setting(session: Session, id: str, value: str, report: Report | None) -> Setting:
    if id == "memory-limit":
        return Setting(id, _limit(value or _offered_value(report, id), case_of(report)))
    if id in ("library-path", "xla-cuda-dir"):
        return Setting(id, paths=_tried_paths(session, id, value, report))
    if value and (id, value) != ("cpu-fallback", HERE):
        raise Refused(f"{id} takes no value" + f", other than {HERE}" * (id == "cpu-fallback"))
    return Setting(id, value)


def _limit(value: str, case: Case) -> str:
    if not (value.isascii() and value.isdecimal() and _SMALLEST_LIMIT_MB <= int(value[:9]) < 10**8):
        raise Refused(f"memory-limit takes a whole number of MB, from {_SMALLEST_LIMIT_MB} on, such as 4096")
    if case.gpu and case.gpu.total_mb and int(value) > case.gpu.total_mb:
        raise Refused(f"the GPU has only {case.gpu.total_mb} MB")
    return str(int(value))


def _tried_paths(session: Session, id: str, folder: str, report: Report | None) -> tuple[str, ...]:
    """These two are applied only as they have worked in a child."""
    folder = os.path.abspath(os.path.expanduser(folder)) if folder else ""
    if folder and not os.path.isdir(folder):
        raise Refused(f"{folder} is not a folder")
    if folder or not case_of(report).passed(id):
        report = session.clinic.check("quick", (glob.escape(folder),) if folder else None, show=False)
    if not case_of(report).passed(id):
        raise Refused(f"no trial of {id} has worked{' with that folder' * bool(folder)}. %gpucheck shows what is wrong")
    return tuple(case_of(report).probe(id).data["paths"])


def _granted_gpu(session: Session, value: str) -> Gpu:
    with Reading(subject.this_process(), Cancellation()) as reading:
        driver, _ = reading.result(session.settings.probe_timeout)
    granted = {str(gpu.index): gpu for gpu in driver.gpus if gpu.grant}
    if value not in granted:
        choices = listing(f"{number} ({size(gpu.free_mb or 0)} free)" for number, gpu in granted.items())
        raise Refused(
            f"select-gpu takes the number of a GPU that this kernel was granted: {choices or 'there is none'}"
        )
    return granted[value]


def _ordinal(session: Session, gpu: Gpu | None, environ: dict[str, str]) -> int | None:
    uuids = cuda_order(environ, session.settings.probe_timeout, Cancellation())
    if gpu is None or gpu.uuid not in uuids or len(uuids) != len(runtime.listed_gpus() or ()):
        return None
    return uuids.index(gpu.uuid)


def _free_memory(session: Session) -> Outcome:
    before = runtime.memory_mb()[0] or 0
    variables.release_tracebacks()
    session.clinic.pinned_mb = 0
    freed = before - (runtime.memory_mb()[0] or 0)
    return Outcome(
        f"Freed {size(freed)} of GPU memory. Run the cell again." if freed > 0 else "Old tracebacks held no GPU memory."
    )
