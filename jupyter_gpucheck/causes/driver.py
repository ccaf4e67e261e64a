"""The NVIDIA driver is absent, inconsistent, stuck, too old or faulty."""

from __future__ import annotations

from .. import versions
from ..evidence.libraries import is_stand_in
from ..report import Confidence, Fix
from . import advice, offers, symptoms, tables
from .case import Case
from .registry import ANY_WORK, CUDNN, LAUNCH, Answer, Excluded, Layer, Verdict, cause, fact, failure, warning

NO_LIBCUDA = warning(
    "no-libcuda",
    "Could not load dynamic library 'libcuda.so.1'",
    "Could not load dynamic library 'nvcuda.dll'",
    "libcuda.so.1: cannot open shared object file",
    "Could not find 'nvcuda.dll'",
    "UNKNOWN ERROR (303)",
    "cuInit: UNKNOWN ERROR (-1)",
    "was unable to find libcuda.so DSO",
)
NOT_LOADED = warning(
    "driver-not-loaded",
    "kernel driver does not appear to be running on this host",
    "NVIDIA-SMI has failed because it couldn't communicate with the NVIDIA driver",
    "Failed to initialize NVML: Driver Not Loaded",
    "no NVIDIA GPU device is present",
    "nvidia-smi: command not found",
    "nvidia-smi: not found",
    "The NVIDIA Driver was not detected",
    "could not select device driver {} with capabilities: [[gpu]]",
    "Module nvidia not found",
)
# Also printed when only the CUDA runtime is missing, and by some healthy installations.
MAYBE_NO_DRIVERS = warning("maybe-no-drivers", "Could not find cuda drivers on your machine")
DRIVER_CONSISTENT = fact("driver-consistent", "kernel version seems to match DSO")
VERSIONS_DIFFER = warning(
    "versions-differ", "kernel version {kernel:version} does not match DSO version {library:version} --"
)
MISMATCH = warning(
    "driver-mismatch",
    "CUDA_ERROR_SYSTEM_DRIVER_MISMATCH",
    "system has unsupported display driver / cuda driver combination",
    "Driver/library version mismatch",
    "UNKNOWN ERROR (803)",
)
STAND_IN = warning(
    "stand-in-driver",
    "CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE",
    "forward compatibility was attempted on non supported HW",
    "CUDA_ERROR_STUB_LIBRARY",
    "CUDA driver is a stub library",
    "UNKNOWN ERROR (34)",
    "UNKNOWN ERROR (804)",
)
NOT_READY = warning("not-ready", "CUDA_ERROR_SYSTEM_NOT_READY", "system not yet initialized", "UNKNOWN ERROR (802)")
UNKNOWN_STATE = warning(
    "unknown-state", "cuInit: CUDA_ERROR_UNKNOWN", "UNKNOWN ERROR (999)", "Failed to initialize NVML: Unknown Error"
)
INSUFFICIENT = failure(
    "insufficient-driver",
    LAUNCH,
    "CUDA driver version is insufficient for CUDA runtime version",
    "cudaErrorInsufficientDriver",
    "API call is not supported in the installed CUDA driver",
)
PTX_TOO_NEW = failure(
    "ptx-too-new",
    LAUNCH,
    "CUDA_ERROR_UNSUPPORTED_PTX_VERSION",
    "the provided PTX was compiled with an unsupported toolchain",
    "Unsupported .version {}; current version is",
)
# TensorFlow prints this whenever cuDNN fails to start, whatever the driver.
MAYBE_INSUFFICIENT = warning("maybe-insufficient", "Possibly insufficient driver version: {version:version}")

_RUN_GPUCHECK = "Run `gpucheck` on that machine."


@cause("driver-missing", Layer.DRIVER, explains=ANY_WORK)
def driver_missing(case: Case) -> Answer:
    """There is no NVIDIA driver or GPU: none is installed, it is not loaded, or a container was started without one."""
    if case.passed("driver") or case.driver.gpus or case.saw(DRIVER_CONSISTENT):
        return Excluded(f"The NVIDIA driver {case.driver_version}".rstrip() + " answers")
    if case.tensorflow_has_gpu or case.library("cuda").copies:
        return None
    quotes = [case.quote(NO_LIBCUDA), case.quote(NOT_LOADED), case.quote(symptoms.NO_DEVICE)]
    if case.live:
        if not case.probed(NO_LIBCUDA, NOT_LOADED, symptoms.NO_DEVICE):
            return None
        # With the kernel module loaded, the library may merely lie somewhere that nobody searches.
        elsewhere = case.host.kernel_driver and not case.is_in("container")
        hidden = "CUDA_VISIBLE_DEVICES" in case.host.variables and not case.probed(NO_LIBCUDA, NOT_LOADED)
        title, fix = _what_is_absent(case)
        return Verdict(
            "likely" if elsewhere or hidden else "confirmed", title, "TensorFlow uses the CPU.", quotes, [fix]
        )
    title = "TensorFlow found no NVIDIA driver"
    explanation = "None is installed or loaded, the machine has no NVIDIA GPU, or a container was started without it."
    fixes = [_install_driver(case), _pass_gpu_to_container()]
    if case.saw(NO_LIBCUDA, NOT_LOADED):
        return Verdict("likely", title, explanation, quotes, fixes, "See whether `nvidia-smi` lists a GPU there.")
    hinted = case.saw(MAYBE_NO_DRIVERS) and not case.saw(symptoms.CANNOT_DLOPEN)
    if hinted or case.saw(symptoms.NO_DEVICE) or case.lacks_gpu_unexplained:
        quotes = [case.quote(MAYBE_NO_DRIVERS, symptoms.NO_DEVICE, symptoms.GPU_ABSENT, symptoms.NONE_LISTED)]
        return Verdict("possible", title, explanation, quotes, fixes, "See whether `nvidia-smi` lists a GPU there.", 1)
    return None


def _what_is_absent(case: Case) -> tuple[str, Fix]:
    if case.host.has_nvidia_hardware is False and not case.is_in("wsl"):
        detail = "With Slurm, ask for one with --gres=gpu:1." * case.is_in("slurm")
        return "This machine has no NVIDIA GPU", advice.say("use-gpu-machine", "Use a machine that has one", detail)
    if case.is_in("container"):
        return "This container has no NVIDIA GPU or driver", _pass_gpu_to_container()
    if case.saw(NO_LIBCUDA):
        return "No NVIDIA driver is installed", _install_driver(case)
    detail = "After a kernel update it may have to be rebuilt, and Secure Boot refuses one that is not signed."
    if case.windows or case.is_in("wsl"):
        return "The NVIDIA driver sees no GPU", _install_driver(case)
    load = advice.say(
        "load-driver", "Load its kernel module", detail + advice.ask_admin(case), shell="sudo modprobe nvidia"
    )
    return "The NVIDIA driver is installed, but not running", load


def _install_driver(case: Case) -> Fix:
    return advice.say("install-driver", "Install the NVIDIA driver", advice.where_the_driver_lives(case))


def _pass_gpu_to_container() -> Fix:
    detail = "The host needs the NVIDIA Container Toolkit. Kubernetes takes a limit nvidia.com/gpu, Apptainer --nv."
    return advice.say("container-gpu", "Start the container with the GPU", detail, shell="docker run --gpus all ...")


@cause("driver-mismatch", Layer.DRIVER, explains=ANY_WORK)
def driver_mismatch(case: Case) -> Answer:
    """The driver's kernel module and its library differ, or a stub or compat `libcuda` shadows the real one."""
    differ, library = case.saw(VERSIONS_DIFFER), case.library("cuda")
    if not (differ or case.saw(MISMATCH, STAND_IN)) or case.tensorflow_has_gpu:
        return None
    sure: Confidence = "confirmed" if differ or case.probed(MISMATCH, STAND_IN) else "likely"
    evidence = [case.quote(VERSIONS_DIFFER), case.quote(MISMATCH), case.quote(STAND_IN)]
    unshadow = advice.say(
        "unshadow-driver",
        "Take the stubs or compat folder off the library path",
        "Look in LD_LIBRARY_PATH and /etc/ld.so.conf.d. Compat libraries work only on data-centre GPUs.",
    )
    if is_stand_in(library.path):
        fixes = [offers.after_trial(case, "library-path", "Loads the driver's own library first."), unshadow]
        return Verdict(
            sure, "A stand-in hides the NVIDIA driver's own library", f"It is {library.path}.", evidence, fixes
        )
    title = "The NVIDIA driver's kernel module and its library do not match"
    if differ:
        title = f"The NVIDIA kernel module is {differ.values['kernel']}, but its library is {differ.values['library']}"
    reboot = advice.reboot(case, "That loads the module that goes with the library.")
    explanation = "That happens when the driver is updated without a reboot, or when a second libcuda hides its own."
    return Verdict(sure, title, explanation, evidence, [reboot, unshadow if case.saw(STAND_IN) else None])


@cause("driver-stuck", Layer.DRIVER, explains=ANY_WORK)
def driver_stuck(case: Case) -> Answer:
    """The driver is there but does not work: after a suspend, without its fabric manager, or in a container that has
    lost its GPU."""
    if case.saw(NOT_READY):
        start = advice.say(
            "start-fabric-manager",
            "Start the fabric manager",
            "Its version must equal the driver's." + advice.ask_admin(case),
            shell="sudo systemctl enable --now nvidia-fabricmanager",
        )
        explanation = "Machines with NVSwitch need NVIDIA's fabric manager before CUDA can start."
        return Verdict(
            "likely", "The driver is waiting for a system service", explanation, [case.quote(NOT_READY)], [start]
        )
    silent = [case.probe(name) for name in ("nvml", "driver", "context") if case.probe(name).outcome == "timed-out"]
    if not silent and (not case.saw(UNKNOWN_STATE) or case.tensorflow_has_gpu or case.passed("driver")):
        return None
    fixes = [advice.reboot(case, "That resets the driver.")]
    if case.is_in("container"):
        fixes.insert(0, advice.say("restart-container", "Restart the container", "It can lose its GPU while it runs."))
    elif not (case.windows or case.is_in("wsl")):
        reload = "sudo modprobe -r nvidia_uvm && sudo modprobe nvidia_uvm"
        detail = "This works only while no program uses the GPU." + advice.ask_admin(case)
        fixes.insert(0, advice.say("reload-driver", "Reload the driver's memory module", detail, shell=reload))
    evidence = [case.quote(UNKNOWN_STATE), *(f"The {probe.name} probe gave {probe.detail}" for probe in silent)]
    # One slow answer may only be a busy machine.
    sure: Confidence = "likely" if case.saw(UNKNOWN_STATE) or len(silent) > 1 else "possible"
    explanation = "That is common after a suspend or a driver update."
    return Verdict(sure, "The NVIDIA driver is stuck", explanation, evidence, fixes, "See whether a reboot cures it.")


@cause("driver-too-old", Layer.DEVICE, explains=ANY_WORK)
def driver_too_old(case: Case) -> Answer:
    """The driver is older than this build's CUDA runtime, or its PTX, needs.

    From CUDA 11 on, a driver runs every release of its own major version, but refuses PTX that is newer than itself.
    """
    needed, supported = case.needed_cuda, case.driver_cuda
    driver = case.value(MAYBE_INSUFFICIENT, "version") or case.driver_version
    floor = needed if versions.older(needed, "11") else needed.partition(".")[0]
    oldest = tables.driver_for(needed, case.windows, oldest=True)
    too_old = versions.older(supported, floor) if supported else versions.older(driver, oldest)
    title = f"The NVIDIA driver {driver}".rstrip() + " is too old for " + (f"CUDA {needed}" if needed else "this build")
    facts = [
        f"The driver supports CUDA up to {supported}" if supported else "",
        f"{case.tensorflow} is built for CUDA {needed}" if needed else "",
        case.quote(INSUFFICIENT, PTX_TOO_NEW, MAYBE_INSUFFICIENT, symptoms.PTX_FAILED),
    ]
    fixes = [advice.update_driver(case, needed), _older_tensorflow(case, supported), *offers.cpu(case)]
    if too_old and (case.live or case.topics):
        asked_the_driver = bool(case.probe("driver").data.get("cuda"))
        return Verdict("confirmed" if asked_the_driver else "likely", title, "", facts, fixes)
    up_to_date = bool(supported and needed) and not versions.older(supported, needed)
    if case.saw(PTX_TOO_NEW):
        return Verdict("likely", title, "It cannot compile the newer code that this GPU needs.", facts, fixes)
    if case.saw(symptoms.PTX_FAILED):
        explanation = "The driver failed to compile TensorFlow's kernels for this GPU."
        title = "The NVIDIA driver may be too old, or faulty"
        return Verdict("possible", title, explanation, facts, fixes, "See whether a newer driver cures it.", 1)
    if up_to_date or (supported and needed and not case.saw(INSUFFICIENT)):
        return Excluded(f"The driver supports CUDA {supported}, and this build needs {needed}")
    if case.saw(INSUFFICIENT):
        return Verdict("likely", title, "", facts, fixes, _RUN_GPUCHECK)
    if case.saw(MAYBE_INSUFFICIENT) and not oldest:
        return Verdict("possible", f"The NVIDIA driver {driver} may be too old", "", facts, fixes, _RUN_GPUCHECK, 1)
    return None


def _older_tensorflow(case: Case, supported: str) -> Fix | None:
    release = tables.newest_release_on(supported)
    if not release or not versions.older(release, case.version) or case.windows:
        return None
    python = tables.release(release)["python_max"]
    detail = f"It needs CUDA {tables.release(release)['cuda']}, and Python {python} or older."
    return advice.say("older-tensorflow", f"Or use TensorFlow {release}, which this driver runs", detail)


@cause("driver-bug", Layer.MEMORY, explains=(CUDNN,))
def driver_bug(case: Case) -> Answer:
    """This driver release is known to be faulty for this job.

    One is on record: under WSL2, the 465 drivers fail in cuDNN's recurrent layers while convolutions work. A single
    report supports that, so it is never more than likely: https://github.com/tensorflow/tensorflow/issues/45248
    """
    rnn = case.quote(symptoms.RNN_UNAVAILABLE, symptoms.RNN_FAILED)
    if not rnn:
        return None
    fixes = [advice.rnn_without_cudnn(case), advice.update_driver(case), *offers.cpu(case)]
    if not case.driver_version and not case.live and not case.saw(symptoms.CUDNN_HANDLE):
        explanation = "Some driver releases, such as 465 under WSL2, fail in recurrent layers alone."
        settle = "See whether a convolution works, and whether another driver cures it."
        rank = 1 if case.saw(symptoms.RNN_UNAVAILABLE) else -1
        return Verdict(
            "possible", "The driver may be faulty for recurrent layers", explanation, [rnn], fixes, settle, rank
        )
    if not (case.is_in("wsl") and versions.parse(case.driver_version)[:1] == (465,)):
        return Excluded(f"No fault is on record for driver {case.driver_version}") if case.driver_version else None
    memory_is_innocent = case.runtime.growth or "memory-growth" in case.evidence.failed_here
    evidence = [rnn, "Convolutions work" * case.passed("conv"), "It fails with memory growth too" * memory_is_innocent]
    return Verdict(
        "likely" if memory_is_innocent else "possible",
        f"Driver {case.driver_version} is reported to break recurrent layers under WSL2",
        "One report supports this: going back to driver 460 cured it.",
        evidence,
        fixes,
        "See whether another driver cures it.",
        rank=1,
    )
