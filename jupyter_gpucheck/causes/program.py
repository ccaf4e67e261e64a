"""The machine is sound, and the program asks for something that cannot work."""

from __future__ import annotations

from . import advice, offers, symptoms
from .case import Case
from .registry import ANY_WORK, COMMS, CONFIG, CONTEXT, OP, Answer, Layer, Verdict, cause, failure

TOO_LATE = failure(
    "too-late",
    CONFIG,
    *(f"{which} devices cannot be modified after being initialized" for which in ("Physical", "Visible", "Virtual")),
    "GPU options must be set at program startup",
)
REMAPPED = failure(
    "remapped", CONFIG, "is being mapped to multiple CUDA devices", "is being mapped to multiple devices"
)
FORKED = failure(
    "forked",
    CONTEXT,
    "CUDA_ERROR_NOT_INITIALIZED",
    "cuCtxSetCurrent({}) (0 vs. 3)",
    "failed. Status: initialization error",
    "Cannot re-initialize CUDA in forked subprocess",
)
STICKY = failure(
    "sticky-error",
    CONTEXT,
    *(
        f"CUDA_ERROR_{name}"
        for name in ("ILLEGAL_ADDRESS", "LAUNCH_FAILED", "ILLEGAL_INSTRUCTION", "MISALIGNED_ADDRESS")
    ),
    *(f"CUDA_ERROR_{name}" for name in ("ASSERT", "HARDWARE_STACK_ERROR", "INVALID_PC", "INVALID_ADDRESS_SPACE")),
    "an illegal memory access was encountered",
    "an illegal instruction was encountered",
    "unspecified launch failure",
    "device-side assert triggered",
    "Unexpected Event status: 1",
)
WATCHDOG = failure("watchdog", CONTEXT, "CUDA_ERROR_LAUNCH_TIMEOUT", "the launch timed out and was terminated")
MASK = failure("rnn-mask", OP, "RNN mask that does not correspond to right-padded sequences")
DETERMINISM = failure(
    "determinism",
    OP,
    "deterministic GPU implementation of",
    "Determinism is not yet supported in GPU implementation",
    "do not yet have a deterministic XLA implementation",
    "GPU {} when determinism is enabled",
)
XLA_LACKS_OP = failure("xla-lacks-op", OP, "No registered '{op:word}' OpKernel for XLA_GPU_JIT devices")
GPU_LACKS_OP = failure(
    "gpu-lacks-op",
    OP,
    "because no supported kernel for GPU devices is available",
    "No registered '{op:word}' OpKernel for 'GPU' devices",
    "No registered '{op:word}' OpKernel for GPU devices",
    "colocated with a group of nodes that required incompatible device '{}GPU:",
    "Cannot use GPU when output.shape",
    "is not supported on GPU",
    "not implemented on GPU",
    "`use_cudnn=True` was specified, but cuDNN is not supported",
)
LAYOUT = failure(
    "layout",
    OP,
    "only supports the NHWC tensor format",
    "only supports NHWC",
    "on CPU is only supported for NHWC format",
    "only supports NDHWC",
    "does not support grouped convolutions",
)
NCCL = failure(
    "nccl",
    COMMS,
    "NCCL: unhandled",
    "NCCL: internal error",
    "NCCL: invalid",
    "ncclSystemError",
    "ncclUnhandledCudaError",
    "NCCL operation {} failed",
    "Error invoking NCCL",
    "Error invoking AllReduce",
    "Unable to load NCCL library",
    "No OpKernel was registered to support Op 'NcclAllReduce'",
    "failed to enable peer access",
    "CUDA_ERROR_TOO_MANY_PEERS",
)
GROUP = failure("collective-group", COMMS, "is joining a group with", "Collective ops is aborted by")


@cause("configured-too-late", Layer.PROGRAM, explains=(CONFIG,))
def configured_too_late(case: Case) -> Answer:
    """A GPU setting came after TensorFlow had initialised the GPU."""
    if not case.saw(TOO_LATE, REMAPPED):
        return None
    move = advice.restart("Before that, move the setting to the first cell, directly after `import tensorflow`.")
    return Verdict(
        "confirmed" if case.saw(TOO_LATE) else "likely",
        "This setting came after TensorFlow had started using the GPU",
        "The first operation fixes the settings, even a constant or building an LSTM layer, and so can an import.",
        [case.quote(TOO_LATE, REMAPPED)],
        [move],
    )


@cause("forked-after-init", Layer.PROGRAM, explains=(*ANY_WORK, CONTEXT))
def forked_after_init(case: Case) -> Answer:
    """A process used CUDA and then forked. CUDA does not work in such a child."""
    if not case.saw(FORKED) or case.probed(FORKED):
        return None
    code = 'import multiprocessing\n\npool = multiprocessing.get_context("spawn").Pool()'
    spawn = advice.say("spawn-workers", "Spawn the workers", "Their function must be in a module, not in a cell.", code)
    explanation = "CUDA does not survive a fork, which is how multiprocessing starts its workers on Linux."
    return Verdict(
        "likely", "A forked process tried to use the GPU", explanation, [case.quote(FORKED)], [spawn], rank=-1
    )


@cause("context-corrupted", Layer.PROGRAM, explains=(CONTEXT,))
def context_corrupted(case: Case) -> Answer:
    """A GPU kernel crashed or ran out of time. After that, every call in the process fails until it is restarted."""
    if not case.saw(STICKY, WATCHDOG):
        return None
    if case.saw(WATCHDOG):
        title = "The display's watchdog ended a GPU kernel that ran too long"
        next_step = advice.say("smaller-batch", "Use a smaller batch, or a GPU that drives no display")
    else:
        title = "A GPU kernel crashed, and nothing works until a restart"
        code = 'import os\n\nos.environ["CUDA_LAUNCH_BLOCKING"] = "1"  # before TensorFlow is imported'
        detail = "The error then comes from the op at fault. Indices out of range are the usual reason."
        next_step = advice.say("find-faulty-op", "If it comes back, find the op", detail, code)
    fixes = [advice.restart("Only a new process gets a working GPU."), next_step, *offers.cpu(case)]
    explanation = "The errors that follow it are echoes."
    return Verdict("likely", title, explanation, [case.quote(WATCHDOG, STICKY)], fixes, rank=-2)


@cause("op-unsupported", Layer.PROGRAM, explains=(OP,))
def op_unsupported(case: Case) -> Answer:
    """This op, type, layout, mask or determinism setting has no kernel on the device where it runs."""
    evidence = [case.quote(MASK, DETERMINISM, XLA_LACKS_OP, GPU_LACKS_OP, LAYOUT)]
    if case.saw(MASK):
        pad = advice.say("pad-right", "Pad at the end", python='pad_sequences(sequences, padding="post")')
        title = "cuDNN's recurrent layers take only masks that are padded on the right"
        return Verdict("confirmed", title, "", evidence, [pad, advice.rnn_without_cudnn(case)])
    without_xla = advice.say(
        "without-xla", "Compile the model without XLA", python="model.compile(..., jit_compile=False)"
    )
    if case.saw(DETERMINISM):
        relax = advice.say("allow-nondeterminism", "Remove enable_op_determinism() or TF_DETERMINISTIC_OPS")
        fixes = [without_xla if "XLA" in evidence[0] else None, relax, *offers.cpu(case)]
        return Verdict("confirmed", "This op has no deterministic GPU kernel", "", evidence, fixes)
    if case.saw(XLA_LACKS_OP):
        return Verdict("likely", f"XLA cannot compile {case.value(XLA_LACKS_OP, 'op')}", "", evidence, [without_xla])
    if case.saw(GPU_LACKS_OP):
        soft = advice.say("soft-placement", "Let it run on the CPU", python="tf.config.set_soft_device_placement(True)")
        title = f"{case.value(GPU_LACKS_OP, 'op') or 'This op'} has no GPU kernel for these inputs"
        return Verdict("likely", title, "", evidence, [soft, *offers.cpu(case)])
    if case.saw(LAYOUT):
        last = advice.say("channels-last", 'Use data_format="channels_last", or run it on a GPU')
        return Verdict("likely", "This op ran on the CPU, where it does not support this layout", "", evidence, [last])
    return None


@cause("multi-gpu-comms", Layer.PROGRAM, explains=(COMMS,))
def multi_gpu_comms(case: Case) -> Answer:
    """The GPUs fail to exchange data, through NCCL or peer to peer."""
    if case.saw(NCCL):
        code = "tf.distribute.MirroredStrategy(cross_device_ops=tf.distribute.ReductionToOneDevice())"
        detail = "In a container, too little shared memory (--shm-size) is a common reason."
        fixes = [
            advice.say("without-nccl", "Do without NCCL", "Native Windows has none." * case.windows, code),
            None if case.windows else advice.say("debug-nccl", "Ask NCCL why", detail, shell="export NCCL_DEBUG=INFO"),
        ]
        rank = -1 if case.saw(symptoms.GPU_ABSENT) else 0
        return Verdict("likely", "The GPUs could not exchange data", "", [case.quote(NCCL)], fixes, rank=rank)
    if case.saw(GROUP):
        once = advice.say("one-strategy", "Create one strategy in each process, with the same devices, and restart")
        return Verdict("likely", "The GPUs disagree about who takes part", "", [case.quote(GROUP)], [once])
    return None
