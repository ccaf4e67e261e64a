"""The GPU is broken, hidden, closed to this process, or not one that the build can use."""

from __future__ import annotations

from .. import versions
from ..evidence import visibility
from ..report import Fix
from ..words import count, listing
from . import advice, budget, offers, symptoms, tables
from .case import Case
from .driver import DRIVER_CONSISTENT, NOT_LOADED
from .registry import (
    ANY_WORK,
    BLAS,
    CONTEXT,
    CUDNN,
    LAUNCH,
    MEMORY,
    NO_GPU,
    Answer,
    Excluded,
    Layer,
    Verdict,
    cause,
    fact,
    failure,
    warning,
)

ECC = failure("ecc", CONTEXT, "CUDA_ERROR_ECC_UNCORRECTABLE", "uncorrectable ECC error")
LOST = failure(
    "gpu-lost",
    CONTEXT,
    "GPU has fallen off the bus",
    "GPU is lost",
    "Unable to determine the device handle for GPU",
    "uncorrectable NVLink error",
    "CUDA_ERROR_NVLINK_UNCORRECTABLE",
)
HIDING = fact(
    "hiding", 'CUDA_VISIBLE_DEVICES="{value:text}"', "CUDA_VISIBLE_DEVICES is set to {value:text} - this hides"
)
HIDDEN = warning("hidden", "this hides all GPUs from CUDA", "CUDA_VISIBLE_DEVICES=-1")
WRONG_INDEX = failure(
    "wrong-index",
    NO_GPU,
    "'visible_device_list' listed an invalid {} but visible device count is {count:int}",
    "Invalid device ordinal value",
    "invalid device ordinal",
    "CUDA_ERROR_INVALID_DEVICE:",
    "However this machine only has: [",
)
FEW_CORES = warning("few-cores", "multiprocessor count: {have:int}. The minimum required count is {needed:int}.")
BUSY = failure(
    "device-busy",
    LAUNCH,
    "CUDA-capable devices are busy or unavailable",
    "CUDA-capable device(s) is/are busy or unavailable",
    "CUDA_ERROR_DEVICE_UNAVAILABLE",
    "CUDA_ERROR_CONTEXT_ALREADY_IN_USE",
    "cuDevicePrimaryCtxRetain: CUDA_ERROR_INVALID_DEVICE",
    "cuCtxSetCurrent({}) (0 vs. 216)",
    "exclusive-thread device already in use",
)
FORBIDDEN = warning(
    "device-forbidden",
    "Failed to initialize NVML: Insufficient Permissions",
    "GPU access blocked by the operating system",
    "cuInit: CUDA_ERROR_OPERATING_SYSTEM",
    "CUDA_ERROR_NOT_PERMITTED",
    "CUDA_ERROR_MPS_CONNECTION_FAILED",
)
TOO_OLD = warning(
    "capability-too-old",
    "Cuda compute capability {have:version}. The minimum required Cuda capability is {needed:version}",
)
NO_KERNELS = failure(
    "no-kernels",
    LAUNCH,
    "no kernel image is available for execution",
    "device kernel image is invalid",
    "CUDA_ERROR_NO_BINARY_FOR_GPU",
    "CUDA_ERROR_INVALID_IMAGE",
    "invalid device function",
    "_STATUS_ARCH_MISMATCH",
    "NOT_SUPPORTED_ARCH_MISMATCH",
)
NEEDS_JIT = warning(
    "needs-jit", "not built with CUDA kernel binaries compatible with compute capability {version:version}"
)


@cause("hardware-fault", Layer.DRIVER, explains=(*ANY_WORK, CONTEXT))
def hardware_fault(case: Case) -> Answer:
    """The GPU has memory errors that it could not correct, has fallen off the bus, or computes wrong values.

    Only `--deep` compares values.
    """
    fixes = [offers.another_gpu(case), advice.reboot(case, "If the fault comes back, the GPU needs service.")]
    gpu, lost = case.gpu, [each.index for each in case.driver.gpus if each.lost]
    if case.saw(ECC):
        return Verdict(
            "confirmed", "The GPU's memory has errors that it could not correct", "", [case.quote(ECC)], fixes
        )
    if case.saw(LOST) or (lost and (gpu is None or gpu.lost or not case.passed("driver"))):
        evidence = [case.quote(LOST), *(f"NVML reports GPU {index} as lost" for index in lost)]
        explanation = "Power, heat and a loose card are the usual reasons."
        return Verdict("likely", "The machine has lost its connection to the GPU", explanation, evidence, fixes)
    wrong = [probe.name for probe in case.evidence.probes if probe.data.get("right") is False]
    if wrong:
        evidence = [f"Wrong values came from the probes {listing(wrong)}"]
        return Verdict("likely", "The GPU computes wrong values", "", evidence, fixes, "Try it in another machine.")
    if gpu and gpu.ecc_errors:
        title = f"GPU {gpu.index} has had {count(gpu.ecc_errors, 'memory error')} that it could not correct"
        return Verdict("possible", title, "", ["NVML counts them since the driver was loaded"], fixes, rank=2)
    return None


@cause("devices-hidden", Layer.DEVICE, explains=ANY_WORK)
def devices_hidden(case: Case) -> Answer:
    """`CUDA_VISIBLE_DEVICES`, `set_visible_devices` or a scheduler hides the GPU, or an index names no GPU."""
    value = case.host.variables.get("CUDA_VISIBLE_DEVICES")
    chose_cpu = "cpu-fallback" in case.evidence.active
    if chose_cpu and not case.topics:
        return None
    if value is not None and case.driver.gpus and not case.visible_gpus and not case.tensorflow_has_gpu:
        title = "hides every GPU" if visibility.hides_on_purpose(value) else "names no GPU of this machine"
        evidence = [f"This machine has {count(len(case.driver.gpus), 'GPU')}, numbered from 0"]
        sure = case.probed(symptoms.NO_DEVICE) or case.tensorflow_has_gpu is False
        fixes = [_unhide(case, value, chose_cpu), offers.another_gpu(case)]
        return Verdict(
            "confirmed" if sure else "likely", f'CUDA_VISIBLE_DEVICES="{value}" {title}', "", evidence, fixes
        )
    if case.runtime.listed_gpus and case.runtime.visible_gpus == () and case.failure_kind != "script":
        remove = advice.say("unhide-gpu", "Remove that call, and restart the kernel")
        return Verdict("confirmed", "A call of set_visible_devices hides every GPU", fixes=[remove])
    asked = case.value(symptoms.GPU_ABSENT, "index")
    if (case.saw(WRONG_INDEX) and not case.saw(BUSY)) or (
        asked not in ("", "0") and case.tensorflow_has_gpu is not False
    ):
        renumber = advice.say("renumber-gpu", "Use a lower number", "The visible GPUs are always numbered from 0.")
        evidence = [case.quote(WRONG_INDEX, symptoms.GPU_ABSENT), f'CUDA_VISIBLE_DEVICES is "{value}"' * bool(value)]
        return Verdict("likely", "The program asks for a GPU number that it cannot see", "", evidence, [renumber])
    few = case.saw(FEW_CORES)
    if few and not case.topics - {NO_GPU} and not (case.live and case.tensorflow_has_gpu and not case.topics):
        code = f'import os\n\nos.environ["TF_MIN_GPU_MULTIPROCESSOR_COUNT"] = "{int(few.values["have"])}"'
        allow = advice.say("allow-small-gpu", "Lower the minimum, before TensorFlow is imported", python=code)
        return Verdict("likely", "TensorFlow leaves out a GPU as too small", "", [case.quote(FEW_CORES)], [allow])
    if case.live:
        return _hidden_by_scheduler(case)
    if case.tensorflow_has_gpu or not (case.saw(symptoms.NO_DEVICE, HIDDEN) or case.lacks_gpu_unexplained):
        return None
    sure = bool(case.saw(HIDDEN, HIDING, DRIVER_CONSISTENT))
    if case.saw(NOT_LOADED) and not sure:
        return None
    return Verdict(
        "likely" if sure else "possible",
        "The GPU is hidden from this process",
        "CUDA_VISIBLE_DEVICES, set by the program or a scheduler, is empty or names no GPU.",
        [case.quote(HIDING, HIDDEN), case.quote(symptoms.NO_DEVICE, symptoms.GPU_ABSENT)],
        [_unhide(case, None, False)],
        "Print CUDA_VISIBLE_DEVICES in that process.",
        rank=-1 if case.saw(HIDDEN) else 2 * case.lacks_gpu_unexplained,
    )


def _hidden_by_scheduler(case: Case) -> Answer:
    if case.is_in("slurm") and case.host.kernel_driver and not case.driver.gpus and case.saw(symptoms.NO_DEVICE):
        evidence = [case.quote(symptoms.NO_DEVICE)]
        return Verdict("likely", "This Slurm job has no GPU", "", evidence, [_ask_scheduler()], rank=-1)
    return Excluded(f"{count(len(case.visible_gpus), 'GPU')} can be seen") if case.visible_gpus else None


def _unhide(case: Case, value: str | None, chose_cpu: bool) -> Fix:
    if chose_cpu:
        return advice.say("unhide-gpu", "Undo the CPU fallback, and restart", python="%gpucheck undo cpu-fallback")
    if value is not None and value == case.host.granted_devices and (case.is_in("slurm") or case.is_in("hub")):
        return _ask_scheduler()
    detail = "TensorFlow reads it once, so restart Python afterwards."
    return advice.say("unhide-gpu", "Remove or correct the line that sets CUDA_VISIBLE_DEVICES", detail)


def _ask_scheduler() -> Fix:
    return advice.say("request-gpu", "Ask for a GPU when you start the job or server", "Slurm takes --gres=gpu:1.")


@cause("device-unavailable", Layer.DEVICE, explains=(*ANY_WORK, MEMORY))
def device_unavailable(case: Case) -> Answer:
    """The GPU is closed to this process: by its compute mode, by the permissions of its device files, or by MIG."""
    gpu, quote = case.gpu, case.quote(BUSY, FORBIDDEN)
    share = advice.say(
        "share-gpu", "Let programs share the GPU", "This needs root." + advice.ask_admin(case),
        shell=f"sudo nvidia-smi -i {gpu.index if gpu else 0} -c DEFAULT",
    )  # fmt: skip
    fixes = [offers.another_gpu(case), None if case.windows else share, *offers.cpu(case)]
    if gpu and gpu.compute_mode == "prohibited":
        return Verdict("confirmed", f"GPU {gpu.index} is set to refuse all computing", "", [quote], fixes)
    if gpu and gpu.compute_mode == "exclusive" and budget.rivals(case, gpu) and not case.runtime.used_mb:
        title = f"GPU {gpu.index} admits one process at a time, and is taken"
        return Verdict("confirmed" if case.saw(BUSY) else "likely", title, "", [quote], fixes)
    if case.host.forbidden_devices and not case.passed("driver"):
        join = advice.say("device-permissions", "Ask to join the group that owns them", shell="ls -l /dev/nvidia*")
        title = f"This user may not open {listing(case.host.forbidden_devices)}"
        return Verdict("likely", title, "", [case.quote(symptoms.CUINIT_FAILED)], [join], rank=-1)
    if gpu and gpu.mig and case.saw(symptoms.NO_DEVICE):
        pick = advice.say("choose-mig", "Set CUDA_VISIBLE_DEVICES to a MIG instance's id", shell="nvidia-smi -L")
        title = f"GPU {gpu.index} is in MIG mode, and this process has no instance of it"
        return Verdict("likely", title, "", [case.quote(symptoms.NO_DEVICE)], [pick])
    if quote and not case.passed("context") and (case.saw(BUSY) or not case.tensorflow_has_gpu):
        explanation = "It admits one process at a time and is taken, or the system denies access to it."
        return Verdict(
            "likely", "The GPU refuses this process", explanation, [quote], fixes, "Run `nvidia-smi -q -d COMPUTE`."
        )
    return None


@cause("gpu-unsupported", Layer.INSTALL, explains=ANY_WORK)
def gpu_unsupported(case: Case) -> Answer:
    """The build, or its cuDNN, has no usable kernels for this GPU's compute capability.

    A GPU that is newer than the build is not unsupported for that alone: the driver can compile the build's PTX for it.
    """
    too_old = case.saw(TOO_OLD)
    capability = too_old.values["have"] if too_old else case.value(NEEDS_JIT, "version") or case.capability
    built_for = case.build.capabilities
    if (
        versions.at_least(case.loaded_cudnn, "9.11")
        and versions.older(capability, "7.5")
        and case.topics <= {CUDNN, LAUNCH}
    ):
        title = f"cuDNN {case.loaded_cudnn} no longer supports compute capability {capability}"
        older = advice.install_cudnn(case, case.needed_cudnn or "9.3")
        evidence = [case.quote(NO_KERNELS, symptoms.NO_CONFIG, symptoms.NO_ALGORITHM)]
        return Verdict("likely", title, "cuDNN 9.10 is the last that does.", evidence, [older, *offers.cpu(case)])
    has_code = tables.has_code_for(capability, built_for)
    if has_code and not case.saw(NO_KERNELS):
        return Excluded(f"This build has kernels for compute capability {capability}")
    gpu = f"this GPU (compute capability {capability})" if capability else "this GPU"
    evidence = [
        case.quote(TOO_OLD, NO_KERNELS, symptoms.PTX_FAILED),
        case.quote(NEEDS_JIT),
        f"The build has kernels for {listing(built_for)}" if built_for else "",
    ]
    newer_than_build = versions.older(built_for[-1], capability) if built_for else versions.at_least(capability, "8")
    fixes = [_another_release(case, capability, newer_than_build), *offers.cpu(case)]
    title = f"{case.tensorflow} has no kernels for {gpu}"
    if case.saw(NO_KERNELS) or (
        too_old and (not case.tensorflow_has_gpu or not case.live) and not case.topics - {NO_GPU}
    ):
        return Verdict("likely", title, "", evidence, fixes)
    if case.topics & {CUDNN, BLAS} and versions.at_least(capability, "8") and versions.older(case.needed_cuda, "11"):
        explanation = (
            f"Its CUDA {case.needed_cuda} is older than this GPU, which cuBLAS and cuDNN know from CUDA 11 on."
        )
        return Verdict("likely", title, explanation, evidence, fixes, rank=-1)
    explanation = "So the driver has to compile them, which is slow and can fail."
    if case.saw(symptoms.PTX_FAILED):
        known = bool(built_for or case.saw(NEEDS_JIT))
        return Verdict(
            "likely" if known else "possible",
            title if known else f"{case.tensorflow} may have no kernels for {gpu}",
            "The driver had to compile them, and failed. If this GPU has worked before, suspect the driver.",
            evidence,
            [advice.update_driver(case), *fixes],
            "See whether a newer driver cures it.",
        )
    if case.saw(NEEDS_JIT) and (case.topics - {NO_GPU} or not case.live):
        sure = LAUNCH in case.topics or not versions.older(capability, "10")
        return Verdict("likely" if sure else "possible", title, explanation, evidence, fixes, "Run `gpucheck --deep`.")
    # From 2.3 on, the only PTX is that of the newest capability, which an older GPU cannot use.
    no_ptx = built_for and (versions.at_least(case.version, "2.3") or versions.older(capability, built_for[0]))
    if no_ptx and capability and not newer_than_build and not case.passed("random"):
        return Verdict("likely", title, "", evidence, fixes, "Run `gpucheck --deep`.")
    return None


def _another_release(case: Case, capability: str, newer_than_build: bool) -> Fix | None:
    release = tables.newest_release_for(capability)
    if newer_than_build and case.windows:
        return advice.use_wsl()
    if case.windows and versions.older("2.10", release):
        release = "2.10"
    if release and release != versions.short(case.version):
        detail = f"It has kernels for this GPU, and needs Python {tables.release(release)['python_max']} or older."
        return advice.say("another-tensorflow", f"Use TensorFlow {release}", detail)
    if newer_than_build:
        detail = "Try the newest release, tf-nightly, or NVIDIA's TensorFlow container, with a current driver."
        return advice.say("another-tensorflow", "Use a build that knows this GPU", detail)
    return None
