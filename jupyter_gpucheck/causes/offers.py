"""The fixes that gpucheck can apply, as a finding offers them. Each is None where it could not help."""

from __future__ import annotations

from dataclasses import replace

from ..evidence.records import Gpu
from ..fixes import catalogue
from ..fixes.setting import HERE, Setting
from ..report import Choice, Fix
from ..words import size
from .case import Case


def memory_growth(case: Case) -> Fix | None:
    return _offer(case, Setting("memory-growth"), "TensorFlow then takes memory only as it needs it.")


def memory_limit(case: Case, mb: int) -> Fix | None:
    if case.failure_kind == "script":  # no variable sets a limit, and only variables reach a script
        return None
    detail = "The CUDA context and cuDNN come on top of the limit. Your own set_memory_growth call overrides it."
    return _offer(case, Setting("memory-limit", str(mb)), detail)


def cpu(case: Case) -> list[Fix | None]:
    fixes = [_offer(case, Setting("cpu-fallback"), "Slower, but it needs nothing of the GPU.")]
    if case.runtime.stage == "initialised" and case.failure_kind in ("exception", ""):
        detail = "Keeps your variables. Build the model anew afterwards, since the old one is on the GPU."
        fixes.append(_offer(case, Setting("cpu-fallback", HERE), detail))
    return fixes


def another_gpu(case: Case, more_than_mb: int = 0) -> Fix | None:
    others = [gpu for gpu in case.driver.gpus if gpu.grant and gpu != case.gpu and _is_usable(gpu)]
    best = max(others, key=lambda gpu: gpu.free_mb or 0, default=None)
    if best is None or (best.free_mb or 0) <= more_than_mb:
        return None
    fix = _offer(case, Setting("select-gpu", str(best.index), device=best.grant), f"{_label(best)}.")
    return fix and replace(fix, choices=tuple(Choice(str(gpu.index), _label(gpu)) for gpu in others))


def free_memory(case: Case) -> Fix | None:
    return _offer(case, Setting("free-memory"), "Your variables stay. %debug can no longer look into those errors.")


def after_trial(case: Case, id: str, detail: str) -> Fix | None:
    """For a fix that is offered only once it has worked in a child."""
    return _offer(case, Setting(id, paths=tuple(case.probe(id).data["paths"])), detail) if case.passed(id) else None


def _offer(case: Case, setting: Setting, detail: str) -> Fix | None:
    spent = setting.id in case.evidence.failed_here or (setting.id in case.evidence.active and not setting.value)
    # Another GPU is another fix, and new tracebacks pin new tensors.
    if case.probe(setting.id).broke or (spent and setting.id not in ("select-gpu", "free-memory")):
        return None
    in_time = case.evidence.runtime is not None and catalogue.works_at(setting, case.runtime.stage)
    return Fix(
        id=setting.id,
        title=catalogue.title(setting),
        trial="worked" if case.passed(setting.id) else "untried",
        needs_restart=not (in_time or case.failure_kind == "script"),
        applies=True,
        value=setting.value,
        detail=detail,
        code=catalogue.code(setting),
    )


def _is_usable(gpu: Gpu) -> bool:
    taken = gpu.compute_mode == "prohibited" or (gpu.compute_mode == "exclusive" and gpu.holders)
    return not (taken or gpu.lost or gpu.mig or gpu.ecc_errors)


def _label(gpu: Gpu) -> str:
    return f"GPU {gpu.index}, {gpu.name}: {size(gpu.free_mb or 0)} free"
