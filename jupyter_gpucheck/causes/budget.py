"""Who had how much of the GPU's memory when it failed."""

from __future__ import annotations

from typing import Literal, NamedTuple

from ..evidence.records import Gpu, Holder
from ..words import capitalised, size
from . import symptoms
from .case import Case

# Enough for a CUDA context with cuDNN and cuBLAS, and a small model.
AMPLE_MB = 2048
# More than TensorFlow ever leaves outside its pool, which is 1800 MB on the newest GPUs.
PLENTY_FREE_MB = 2560
_LARGEST_RESERVE_MB = 1800


class Budget(NamedTuple):
    total: int
    free: int
    own: int  # the failing process's pool, with its context
    peak: int  # the most of that pool that it has used
    others: int
    measured: bool  # false if `own` is a guess, because nothing says who holds what

    @property
    def room(self) -> int:
        """What would be left if TensorFlow took only what it uses."""
        return self.free + self.own - self.peak

    @property
    def unused(self) -> int:
        return self.own - self.peak

    @property
    def to_blame(self) -> Literal["reserved", "others", "used"]:
        """With ample room the reservation is to blame, and otherwise whoever has the most."""
        if self.room >= AMPLE_MB or self.unused >= max(self.others, self.peak):
            return "reserved"
        return "others" if self.others >= self.peak else "used"


def pool_mb(case: Case) -> int | None:
    """The limit that TensorFlow set itself at the start."""
    pools = [each for each in case.all(symptoms.POOL) if int(each.values["index"]) == case.runtime.device]
    own = [each for each in pools if each.source != "probe"] or pools
    return int(own[-1].values["mb"]) if own else None


def total_mb(case: Case) -> int | None:
    if case.gpu and case.gpu.total_mb:
        return case.gpu.total_mb
    in_bytes, in_gib = case.value(symptoms.FREE_AT_FAILURE, "total"), case.value(symptoms.TOTAL_MEMORY, "gib")
    if in_bytes:
        return int(in_bytes) >> 20
    return int(float(in_gib) * 1024) if in_gib.replace(".", "", 1).isdecimal() else None


def is_stunted(pool: int, total: int) -> bool:
    """Smaller than TensorFlow's reserve can explain, so somebody else held memory when it was sized."""
    return pool < max(0.6 * (total - _LARGEST_RESERVE_MB), 0.25 * total)


def looks_stunted(case: Case) -> bool:
    pool, total = pool_mb(case), total_mb(case)
    if pool is None or case.runtime.limit_mb or (case.runtime.peak_mb or 0) > 1.1 * pool:
        return False
    # Without the total: no GPU that TensorFlow supports is this small.
    return is_stunted(pool, total) if total else pool < 512


def grows(case: Case) -> bool:
    forced = case.host.variables.get("TF_FORCE_GPU_ALLOW_GROWTH") == "true"
    return forced or bool(case.saw(symptoms.GROWTH_ON)) or (is_this_process(case) and case.runtime.growth)


def is_this_process(case: Case) -> bool:
    """Whether the process that failed is the living kernel, and not a script, a probe or a kernel that has died."""
    return case.runtime.stage == "initialised" and case.failure_kind not in ("crash", "script")


def work_out(case: Case) -> Budget | None:
    gpu = case.gpu
    if gpu is None or gpu.total_mb is None or gpu.free_mb is None:
        return None
    total, used, pool = gpu.total_mb, gpu.total_mb - gpu.free_mb, pool_mb(case)
    if not is_this_process(case):
        logged = case.value(symptoms.FREE_AT_FAILURE, "free")
        if logged:
            free = min(int(logged) >> 20, gpu.free_mb)
        else:
            free = gpu.free_mb if grows(case) else max(gpu.free_mb - pool, 0) if pool else 0
        return Budget(total=total, free=free, own=gpu.free_mb - free, peak=0, others=used, measured=True)
    peak = case.runtime.peak_mb or case.runtime.used_mb or 0
    own = next((holder.mb for holder in gpu.holders if holder.kind == "this"), None)
    if own is None:
        own = peak if grows(case) else pool or case.runtime.limit_mb
    measured = own is not None
    own = min(used if own is None else own, used)
    return Budget(total=total, free=gpu.free_mb, own=own, peak=min(peak, own), others=used - own, measured=measured)


def rivals(case: Case, gpu: Gpu) -> list[Holder]:
    return [holder for holder in gpu.holders if holder.kind != "this" or not is_this_process(case)]


def name_of(holder: Holder) -> str:
    if holder.kind == "mine":
        if holder.started_by:
            return f"your process {holder.pid} ({holder.name}, started by {holder.started_by})"
        if holder.notebook:
            return f"your notebook {holder.notebook}"
        return f"your process {holder.pid} ({'a kernel' if holder.kernel_id else holder.name})"
    names = {"this": "this notebook", "other-user": "another user"}
    return names.get(holder.kind, "a process that cannot be identified from here")


def describe(holder: Holder) -> str:
    return f"{capitalised(name_of(holder))} holds {'an unknown amount' if holder.mb is None else size(holder.mb)}"
