"""All that a diagnosis rests on. A report carries it as JSON, so any report can be judged again."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Dict, Literal, Optional, Tuple

from ..report import Attempt

Outcome = Literal["passed", "failed", "crashed", "timed-out", "skipped", "unknown"]
Source = Literal["log", "earlier", "probe"]


@dataclass(frozen=True)
class Sighting:
    """A known message, found in this failure's text, in the log of earlier cells, or in what a probe got."""

    id: str
    quote: str
    values: Dict[str, str] = field(default_factory=dict)
    source: Source = "log"


@dataclass(frozen=True)
class Failure:
    kind: Literal["exception", "crash", "script", "fallback"]
    text: str = ""  # the exception, or the fatal line
    cell: str = ""
    host_out_of_memory: bool = False


@dataclass(frozen=True)
class Host:
    system: str = "Linux"
    python: str = ""
    python_version: str = ""
    prefix: str = ""
    traits: Tuple[str, ...] = ()  # of: conda, container, hub, kernel, slurm, store-python, wsl
    variables: Dict[str, str] = field(default_factory=dict)
    has_nvidia_hardware: Optional[bool] = None
    kernel_driver: str = ""
    forbidden_devices: Tuple[str, ...] = ()
    granted_devices: Optional[str] = None  # CUDA_VISIBLE_DEVICES as the process received it
    shell_folders: Tuple[str, ...] = ()  # those that the user's shell puts on LD_LIBRARY_PATH
    late_folders: Tuple[str, ...] = ()  # those put there after the process had started


@dataclass(frozen=True)
class Build:
    """What the installed TensorFlow says about itself."""

    version: str
    folder: str = ""
    distribution: str = "tensorflow"
    kind: Literal["cuda", "cpu", "rocm", "directml", "metal", "unknown"] = "cuda"
    from_conda: bool = False
    cuda: str = ""
    cudnn: str = ""
    libraries: Dict[str, str] = field(default_factory=dict)  # "cudnn": "libcudnn.so.9"
    capabilities: Tuple[str, ...] = ()
    keras: str = ""


@dataclass(frozen=True)
class Library:
    name: str
    file: str
    path: str = ""  # the copy that TensorFlow gets; empty if it gets none
    origin: str = ""  # who brought that copy
    copies: Tuple[str, ...] = ()  # other files of that name
    other_versions: Tuple[str, ...] = ()
    needed_by: str = ""  # the library that needs it, if TensorFlow does not itself


@dataclass(frozen=True)
class Compiler:
    """XLA's parts, as XLA would find them."""

    libdevice: str = ""
    ptxas: Tuple[str, ...] = ()
    spare_roots: Tuple[str, ...] = ()  # CUDA folders on disk that have a libdevice


@dataclass(frozen=True)
class Holder:
    kind: Literal["this", "mine", "other-user", "unidentified"]
    mb: Optional[int] = None
    pid: Optional[int] = None  # this and what follows: for the user's own processes alone
    name: str = ""
    notebook: str = ""
    kernel_id: str = ""


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str = ""
    name: str = ""
    capability: str = ""
    total_mb: Optional[int] = None  # without what the driver keeps for itself, as CUDA counts it
    free_mb: Optional[int] = None
    compute_mode: str = "default"
    mig: bool = False
    ecc_errors: int = 0
    lost: bool = False
    holders: Tuple[Holder, ...] = ()
    grant: str = ""  # the CUDA_VISIBLE_DEVICES that selects it; empty if the process was not granted this GPU


@dataclass(frozen=True)
class Driver:
    """What NVML says."""

    version: str = ""
    cuda: str = ""
    error: str = ""
    gpus: Tuple[Gpu, ...] = ()


@dataclass(frozen=True)
class Runtime:
    """The state of TensorFlow in the kernel."""

    stage: Literal["not-imported", "imported", "listed", "initialised"] = "not-imported"
    listed_gpus: Optional[int] = None
    visible_gpus: Optional[Tuple[int, ...]] = None  # by TensorFlow's numbers
    device: int = 0  # the N of the "GPU:N" that failed
    growth: bool = False
    limit_mb: Optional[int] = None
    used_mb: Optional[int] = None
    peak_mb: Optional[int] = None
    pinned_mb: int = 0  # held by the tracebacks of earlier cells


@dataclass(frozen=True)
class Probe:
    name: str
    outcome: Outcome
    detail: str = ""
    data: Dict[str, Any] = field(default_factory=dict)

    @property
    def broke(self) -> bool:
        return self.outcome in ("failed", "crashed")


@dataclass(frozen=True)
class Evidence:
    sightings: Tuple[Sighting, ...] = ()
    log: Tuple[str, ...] = ()  # its last lines
    failure: Optional[Failure] = None
    host: Optional[Host] = None  # None when there is only a log
    build: Optional[Build] = None
    libraries: Tuple[Library, ...] = ()
    compiler: Optional[Compiler] = None
    driver: Optional[Driver] = None
    runtime: Optional[Runtime] = None
    probes: Tuple[Probe, ...] = ()  # a trial is a probe with a fix's id for its name
    tried: Tuple[Attempt, ...] = ()  # this notebook's history
    failed_here: Tuple[str, ...] = ()  # fixes that were active when this very failure came again
    active: Tuple[str, ...] = ()
