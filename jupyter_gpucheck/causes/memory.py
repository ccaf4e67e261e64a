"""Too little GPU memory: because TensorFlow reserved it, because somebody else holds it, or because the work is big."""

from __future__ import annotations

import math
from dataclasses import replace

from ..report import Fix
from ..words import capitalised, size
from . import advice, budget, offers, symptoms
from .budget import AMPLE_MB, PLENTY_FREE_MB, Budget
from .case import Case
from .registry import BLAS, CUDNN, MEMORY, Answer, Excluded, Layer, Verdict, cause, failure, warning

_ON_THE_HOST = ("by allocator cpu", "by allocator mklcpu", "by allocator gpu_host", "device:CPU:0 by allocator")
TENSOR_TOO_BIG = failure(
    "tensor-too-big",
    MEMORY,
    "OOM when allocating tensor with shape[{shape:shape}] and type {type:word} on /",
    "OOM when allocating tensor with shape[{shape:shape}]",
    "OOM when allocating tensor of shape [{shape:shape}]",
    "Out of memory while trying to allocate {bytes:int} bytes",
    unless_near=_ON_THE_HOST,
)
POOL_FULL = failure(
    "pool-full",
    MEMORY,
    "Dst tensor is not initialized",
    "OOM when allocating tensor",
    "Out of memory while trying to allocate",
    "failed to allocate memory [",
    "RESOURCE_EXHAUSTED: failed to allocate memory",
    "Failed to allocate request for {} on device ordinal",
    "cuMemAllocAsync failed to allocate",
    unless_near=_ON_THE_HOST,
)
ALLOCATOR_GAVE_UP = warning(
    "allocator-gave-up", "Allocator (GPU_{}) ran out of memory trying to allocate", unless_near=("not a failure",)
)
NO_ROOM_FOR_CONTEXT = failure(
    "no-room-for-context",
    MEMORY,
    "failed. Status: out of memory",
    "cuDevicePrimaryCtxRetain: CUDA_ERROR_OUT_OF_MEMORY",
    "cuCtxCreate: CUDA_ERROR_OUT_OF_MEMORY",
)
_BYTES = {"double": 8, "int64": 8, "complex64": 8, "complex128": 16, "half": 2, "bfloat16": 2, "int16": 2, "uint16": 2}
_BYTES.update(dict.fromkeys(("int8", "uint8", "bool"), 1))
# Below this, growth would fail at the next step too.
_ROOM_FOR_GROWTH_MB = 1536


def _starved(case: Case) -> str:
    """What needed memory outside TensorFlow's pool, and failed."""
    if CUDNN in case.topics:
        return "cuDNN"
    if BLAS in case.topics:
        return "cuSOLVER" if any("cuSolver" in each.quote for each in case.all(symptoms.BLAS_HANDLE)) else "cuBLAS"
    return "CUDA" if case.saw(symptoms.LAUNCH_OUT_OF_MEMORY) else ""


def _symptom(case: Case) -> str:
    return case.quote(
        *(NO_ROOM_FOR_CONTEXT, TENSOR_TOO_BIG, POOL_FULL, symptoms.LAUNCH_OUT_OF_MEMORY, symptoms.CUDNN_HANDLE),
        *(symptoms.BLAS_HANDLE, symptoms.NO_DNN, symptoms.NO_ALGORITHM, symptoms.RNN_UNAVAILABLE, symptoms.RNN_FAILED),
        *(symptoms.BLAS_LAUNCH, symptoms.NO_CONFIG, symptoms.CUDNN_CALL, ALLOCATOR_GAVE_UP),
    )


def _largest(memory: Budget) -> str:
    """With ample room the reservation is to blame, and otherwise whoever has the most."""
    shares = {"reserved": memory.unused, "others": memory.others, "used": memory.peak}
    return "reserved" if memory.room >= AMPLE_MB else max(shares, key=lambda share: shares[share])


@cause("memory-preallocated", Layer.MEMORY, explains=(CUDNN, BLAS, MEMORY))
def memory_preallocated(case: Case) -> Answer:
    """TensorFlow reserves nearly all of the GPU's memory, which left no room for cuDNN, cuBLAS or cuSOLVER.

    It stays likely until the cell has run again with memory growth.
    """
    library = _starved(case)
    if not library:
        return None
    if "memory-growth" in case.evidence.failed_here or case.probe("memory-growth").broke:
        return Excluded("It fails with memory growth too")
    if budget.grows(case):
        return Excluded("Memory growth is on")
    title = f"TensorFlow reserved the GPU's memory and left too little for {library}"
    explanation = f"{library} needs memory outside TensorFlow's pool."
    memory, growth = budget.work_out(case), offers.memory_growth(case)
    if case.passed("memory-growth"):
        evidence = [_symptom(case), "With memory growth, the same operation works"]
        return Verdict("confirmed", title, explanation, evidence, [growth, *offers.cpu(case)])
    if memory is None:
        pool, total = budget.pool_mb(case), budget.total_mb(case)
        filled = pool and total and not budget.is_stunted(pool, total)
        sure = (filled or case.saw(symptoms.HANDLE_OUT_OF_MEMORY, symptoms.POOL_SHRUNK)) and not _looks_stunted(case)
        evidence = [_symptom(case), f"It reserved {size(pool)} of {size(total)}" if pool and total else ""]
        settle = "Run it again with memory growth."
        return Verdict("likely" if sure else "possible", title, explanation, evidence, [growth], settle)
    if memory.free >= PLENTY_FREE_MB:
        return Excluded(f"{size(memory.free)} of the GPU's memory is free")
    first = _largest(memory) == "reserved"
    if not first and memory.room < _ROOM_FOR_GROWTH_MB:
        return Excluded(f"Even with memory growth, only {size(memory.room)} would be left")
    if memory.measured and budget.is_this_process(case):
        used = size(memory.peak) if memory.peak else "next to none"
        explanation += f" This kernel took {size(memory.own)} and uses {used} of it."
    limit = (memory.total - memory.others - PLENTY_FREE_MB) // 256 * 256
    fixes = [growth, offers.memory_limit(case, limit) if limit > memory.peak else None, *offers.cpu(case)]
    evidence = [_symptom(case), f"{size(memory.free)} of {size(memory.total)} was free"]
    settle = "Run it again with memory growth."
    return Verdict("likely" if first else "possible", title, explanation, evidence, fixes, settle)


def _looks_stunted(case: Case) -> bool:
    pool, total = budget.pool_mb(case), budget.total_mb(case)
    if pool is None or case.runtime.limit_mb or (case.runtime.peak_mb or 0) > 1.1 * pool:
        return False
    # Without the total: no GPU that TensorFlow supports is this small.
    return budget.is_stunted(pool, total) if total else pool < 512


@cause("memory-held-elsewhere", Layer.MEMORY, explains=(CUDNN, BLAS, MEMORY))
def memory_held_elsewhere(case: Case) -> Answer:
    """Another process or kernel holds the GPU's memory, or held it when TensorFlow sized its pool."""
    memory, pool = budget.work_out(case), budget.pool_mb(case)
    if memory is None or case.gpu is None:
        return _held_by_the_log(case)
    stunted = pool is not None and _looks_stunted(case) and budget.is_this_process(case)
    if stunted and pool is not None and MEMORY in case.topics and memory.free > max(pool, memory.others):
        return Verdict(
            "likely" if pool < memory.total / 4 else "possible",
            f"TensorFlow started while the GPU was in use, and is limited to {size(pool)}",
            f"It sizes its pool once. The GPU has since emptied, and {size(memory.free)} is free.",
            [_symptom(case), case.quote(symptoms.POOL)],
            [advice.restart("TensorFlow then sizes its pool anew.")],
            rank=-1,
        )
    if memory.others < max(512, memory.total / 10) or (memory.free >= PLENTY_FREE_MB and MEMORY not in case.topics):
        reason = (
            f"Other processes hold only {size(memory.others)}" if memory.others else "No other process holds memory"
        )
        return Excluded(reason) if memory.measured else _held_by_the_log(case)
    if _starved(case):
        first = _largest(memory) == "others"
    else:
        first = memory.others > memory.own + memory.free if case.topics else memory.room < 1024
    if not first and not case.topics:
        return None
    holders = budget.rivals(case, case.gpu)
    name = budget.name_of(holders[0]) if len(holders) == 1 and holders[0].kind != "unidentified" else ""
    work = "the script" if case.failure_kind == "script" else "this work"
    who = f"{capitalised(name)} holds" if name else "Other processes hold"
    return Verdict(
        "likely" if first else "possible",
        f"{who} {size(memory.others)} of the GPU's {size(memory.total)}",
        f"That leaves {size(memory.total - memory.others)} for {work}."
        " TensorFlow keeps what it has taken until its process ends.",
        [_symptom(case), *map(budget.describe, holders[:5])],
        [offers.another_gpu(case, memory.total - memory.others), *_make_room(case), *offers.cpu(case)],
        "Run it again when that memory is free.",
    )


def _make_room(case: Case) -> list[Fix | None]:
    holders = budget.rivals(case, case.gpu) if case.gpu else []
    fixes: list[Fix | None] = []
    if any(holder.kind == "this" for holder in holders):
        growth = offers.memory_growth(case)
        detail = "After a restart, this notebook takes only what it needs."
        fixes.append(growth and replace(growth, needs_restart=True, detail=detail))
        fixes.append(advice.restart("Then run the script before this notebook uses the GPU."))
    afterwards = "Then restart this kernel." if budget.is_this_process(case) else ""
    for holder in holders[:3]:
        if holder.kind == "mine":
            id, title = (
                "shut-down-kernel" if holder.kernel_id else "stop-process",
                f"Shut down {budget.name_of(holder)}",
            )
            fixes.append(Fix(id, title, value=holder.kernel_id, detail=afterwards))
    if not holders or any(holder.kind not in ("this", "mine") for holder in holders):
        fixes.append(advice.say("wait-for-gpu", "Wait until it is free, or ask whoever is using it", afterwards))
    return fixes


def _held_by_the_log(case: Case) -> Answer:
    if not case.topics & {CUDNN, BLAS, MEMORY}:
        return None
    sure = case.saw(NO_ROOM_FOR_CONTEXT) or _looks_stunted(case)
    stop = advice.say(
        "stop-process", "Shut down your other notebooks and programs that use the GPU", shell="nvidia-smi"
    )
    return Verdict(
        "likely" if sure else "possible",
        "Another process held the GPU's memory" if sure else "Another process may have held the GPU's memory",
        "TensorFlow keeps what it has taken until its process ends, so an idle notebook is enough.",
        [_symptom(case), case.quote(symptoms.POOL) * _looks_stunted(case)],
        [stop],
        "Look at `nvidia-smi` just before the run.",
        rank=-1 if sure else 1,
    )


@cause("out-of-memory", Layer.MEMORY, explains=(CUDNN, BLAS, MEMORY))
def out_of_memory(case: Case) -> Answer:
    """The work needs more memory than the GPU has.

    Before that is said, a pool that was stunted at the start and tensors that old tracebacks hold are looked for.
    """
    memory = budget.work_out(case)
    if not case.saw(TENSOR_TOO_BIG, POOL_FULL, ALLOCATOR_GAVE_UP) or not case.topics <= {MEMORY}:
        return _crowded_out(case, memory)
    if case.live and not case.topics:
        return None
    tensor, needed, batch = _tensor(case)
    pool = case.runtime.limit_mb or budget.pool_mb(case) or (memory.own + memory.free if memory else 0)
    pinned = case.runtime.pinned_mb
    evidence = [_symptom(case), f"TensorFlow may use {size(pool)}" if pool else ""]
    if pinned >= max(64, pool / 10) and needed <= pool:
        title = f"Tensors from earlier errors hold {size(pinned)} of the GPU's memory"
        explanation = "A traceback keeps the variables of the code that failed, and clear_session does not free them."
        return Verdict(
            "likely", title, explanation, evidence, [offers.free_memory(case), _smaller(batch, 0, 0)], rank=-2
        )
    fixes = [_raise_limit(case), _smaller(batch, needed, pool - (case.runtime.used_mb or 0))]
    fixes += [offers.another_gpu(case, memory.own + memory.free) if memory else None, *offers.cpu(case)]
    total = budget.total_mb(case)
    if total and needed > total:
        title = f"{tensor} needs {size(needed)}, and the whole GPU has {size(total)}"
        return Verdict("confirmed", title, "", evidence, fixes)
    title = f"{tensor} ({size(needed)}) does not fit in the GPU's memory" if needed else "The GPU's memory is full"
    crowded = _looks_stunted(case) and not case.live
    return Verdict("possible" if crowded or not case.topics else "likely", title, "", evidence, fixes, rank=1)


def _crowded_out(case: Case, memory: Budget | None) -> Answer:
    """The work filled the GPU, and a library failed for it."""
    if not _starved(case):
        return None
    title = f"The work fills the GPU, which leaves too little for {_starved(case)}"
    fixes = [offers.free_memory(case) if case.runtime.pinned_mb else None, _smaller(0, 0, 0), *offers.cpu(case)]
    if memory and memory.free < PLENTY_FREE_MB and _largest(memory) == "used":
        evidence = [_symptom(case), f"TensorFlow has used {size(memory.peak)} of {size(memory.total)}"]
        return Verdict("likely", title, "", evidence, fixes)
    if memory is None and case.saw(TENSOR_TOO_BIG, POOL_FULL, ALLOCATOR_GAVE_UP, symptoms.RNN_FAILED):
        sure = case.saw(TENSOR_TOO_BIG, POOL_FULL)
        return Verdict(
            "likely" if sure else "possible", title, "", [_symptom(case)], fixes, "Try a smaller batch.", -bool(sure)
        )
    return None


def _tensor(case: Case) -> tuple[str, float, int]:
    """Its description, its size in MB, and its first dimension."""
    seen = case.saw(TENSOR_TOO_BIG)
    if seen is None or "bytes" in seen.values:
        return "A compiled function", int(seen.values["bytes"]) / 2**20 if seen else 0, 0
    shape = [int(part[:18]) for part in seen.values["shape"].split(",")[:12] if part]
    kind = seen.values.get("type", "float")
    return f"A tensor of shape {shape}", math.prod(shape) * _BYTES.get(kind, 4) / 2**20, shape[0] if shape else 0


def _smaller(first: int, needed: float, available: float) -> Fix:
    fits = int(first * available / needed) if needed > available > 0 else 0
    if fits:
        detail = f"With {size(available)} left, a first dimension of {fits} instead of {first} would just fit. Training"
        return advice.say(
            "smaller-batch", "Use a smaller batch", f"{detail} needs room for more, so go well below that."
        )
    title = "Use smaller inputs or a smaller model" if first == 1 or needed > available > 0 else "Halve the batch size"
    code = 'tf.keras.mixed_precision.set_global_policy("mixed_float16")'
    return advice.say("smaller-batch", title, "Mixed precision also roughly halves what activations take.", code)


def _raise_limit(case: Case) -> Fix | None:
    if not case.runtime.limit_mb:
        return None
    undo = "%gpucheck undo memory-limit" * ("memory-limit" in case.evidence.active)
    return advice.say("raise-limit", f"Raise the limit of {case.runtime.limit_mb} MB, and restart", python=undo)
