"""The build has no CUDA support, or does not get the CUDA libraries that it needs."""

from __future__ import annotations

import os
import re
import shlex

from .. import versions
from ..evidence.libraries import DRIVER_FILES
from ..evidence.records import Library
from ..report import Confidence, Fix
from ..words import listing
from . import advice, noise, offers, symptoms, tables
from .case import Case
from .driver import MAYBE_NO_DRIVERS
from .registry import ANY_WORK, CUDNN, NO_GPU, Answer, Excluded, Layer, Verdict, cause, fact, failure, warning

NOT_LOADED = warning(
    "library-not-loaded",
    "Could not load dynamic library '{file:file}'",
    "Could not dlopen library '{file:file}'",
    "Couldn't open CUDA library {file:file}",
    "{file:file}: cannot open shared object file",
)
LOAD_WAS_FATAL = failure(
    "library-load-fatal",
    NO_GPU,
    "ImportError: {file:file}: cannot open",
    "Could not find '{file:file}'",
    "Could not load library {file:file}. Error",
    "Could not locate {file:file}. Please",
    "Unable to load any of {{}{file:file}",
)
CUDNN_PARTS_DIFFER = failure(
    "cudnn-parts-differ",
    CUDNN,
    "SUBLIBRARY_VERSION_MISMATCH",
    "CUDNN_STATUS_VERSION_MISMATCH",
    "Found mismatched cuDNN",
    "undefined symbol: {}version libcudnn",
)
CUDNN_PART_MISSING = failure("cudnn-part-missing", CUDNN, "SUBLIBRARY_LOADING_FAILED")
CUDNN_REJECTED = failure(
    "cudnn-rejected",
    CUDNN,
    "Loaded runtime CuDNN library: {loaded:version} but source was compiled with: {needed:version}",
    "Loaded runtime CuDNN library: {loaded:int} (compatibility version {}) but source was compiled with {needed:int} (",
)
CUDA_ON_PATH = fact("cuda-on-path", "LD_LIBRARY_PATH: {}/cuda-{version:version}/")
CUDA_INSTALLED = fact("cuda-installed", "Cuda compilation tools, release {version:version},")
GPU_ON_PATH = fact("gpu-on-path", "LD_LIBRARY_PATH: {}nvidia", "LD_LIBRARY_PATH: {}/cuda")
CPU_BUILD = warning(
    "cpu-build",
    "The requested device appears to be a GPU, but CUDA is not enabled",
    "GPU support is not available on native Windows",
    "is_built_with_cuda() False",
    "Built with CUDA: False",
    "('is_cuda_build', False)",
    "'is_cuda_build': False",
)
CPU_PACKAGE = fact(
    "cpu-package",
    *(f"tensorflow{dash}{name}" for dash in "-_" for name in ("cpu", "intel")),
    *(
        f"tensorflow{name} {{version:version}} {build}_py"
        for name in ("", "-base")
        for build in ("cpu", "mkl", "eigen")
    ),
)
NO_GPU_KERNELS = fact("no-gpu-kernels", "Registered kernels: <no registered kernels>")

_SETTLE = "Run `gpucheck` on that machine: it looks for the files."


@cause("cpu-only-build", Layer.INSTALL, explains=ANY_WORK)
def cpu_only_build(case: Case) -> Answer:
    """This TensorFlow has no GPU support: `tensorflow-cpu`, a CPU build from conda, or native Windows after 2.10."""
    if case.build.kind == "cpu":
        reason = "Releases after 2.10 have none on native Windows." * _past_windows_support(case)
        evidence = [f"{case.build.distribution} says that it was built without CUDA"]
        return Verdict("confirmed", f"This {case.tensorflow} has no GPU support", reason, evidence, [_gpu_build(case)])
    if case.live or case.tensorflow_has_gpu or case.saw(symptoms.CUINIT_FAILED, symptoms.CANNOT_DLOPEN, NOT_LOADED):
        return None
    lacks_kernels = case.saw(NO_GPU_KERNELS) and case.saw(symptoms.GPU_ABSENT)
    sure = case.saw(CPU_BUILD) or lacks_kernels or (case.lacks_gpu_unexplained and case.saw(CPU_PACKAGE))
    if not sure and not case.lacks_gpu_unexplained:
        return None
    return Verdict(
        "likely" if sure else "possible",
        "This TensorFlow has no GPU support" if sure else "This TensorFlow may have no GPU support",
        "That holds for tensorflow-cpu, for conda's CPU builds, and on native Windows after 2.10.",
        [case.quote(CPU_BUILD, CPU_PACKAGE, NO_GPU_KERNELS), case.quote(symptoms.GPU_ABSENT, symptoms.NONE_LISTED)],
        [_gpu_build(case)],
        "See what tf.test.is_built_with_cuda() says.",
    )


def _past_windows_support(case: Case) -> bool:
    return case.windows and not versions.older(case.version, "2.11")


def _gpu_build(case: Case) -> Fix:
    title = "Install a build with GPU support"
    if _past_windows_support(case):
        return advice.use_wsl()
    if case.build.from_conda:
        return advice.say("install-gpu-build", title, shell=advice.conda(case, "tensorflow=*=cuda*"))
    if versions.older(case.version, "2.1"):
        wanted = f"tensorflow-gpu=={case.version}"
    else:
        wanted = f"tensorflow=={case.version}" if case.windows else "tensorflow[and-cuda]"
    remove = advice.pip(case, case.build.distribution if case.live else "tensorflow-cpu", verb="uninstall")
    return advice.say("install-gpu-build", title, shell=f"{remove}\n{advice.pip(case, wanted)}")


def unloadable(case: Case) -> list[Library]:
    """What TensorFlow needs and does not get, on a live machine."""
    probe = case.probe("libraries")
    errors = probe.data.get("errors", {})
    blamed = {library.needed_by for library in case.evidence.libraries}

    def is_lacking(library: Library) -> bool:
        if library.name == "cuda":  # with no copy anywhere, it is the driver that is missing
            return not library.path and bool(library.copies)
        if library.name in DRIVER_FILES:
            needed = (
                case.passed("driver") and case.tensorflow_has_gpu is False and versions.at_least(case.version, "2.22")
            )
            return not library.path and (needed or bool(library.copies and not case.library("cuda").path))
        if library.needed_by or (library.copies and not library.path):
            return True
        return library.name in errors and library.file not in blamed if "errors" in probe.data else not library.path

    lacking = list(filter(is_lacking, case.evidence.libraries))
    if case.tensorflow_has_gpu:  # then it got all that it checks, wherever from
        return [library for library in lacking if library.needed_by]
    return lacking


def _unloadable_in_log(case: Case) -> list[str]:
    files = [each.values["file"] for each in case.all(LOAD_WAS_FATAL, NOT_LOADED)]
    files = [file for file in dict.fromkeys(files) if not re.match(r"libcuda\.|nvcuda", file)]
    if case.saw(LOAD_WAS_FATAL, symptoms.CANNOT_DLOPEN) or case.topics:
        return files
    # Without the driver, or on a machine that is not meant to have a GPU, these are to be expected.
    only_at_import = case.saw(noise.CUDART_OPTIONAL) and len(files) == 1 and not case.saw(GPU_ON_PATH)
    return [] if case.tensorflow_has_gpu or case.saw(symptoms.CUINIT_FAILED) or only_at_import else files


def _log_suggests_libraries(case: Case) -> bool:
    hinted = case.saw(MAYBE_NO_DRIVERS) and case.tensorflow_has_gpu is None
    return bool(_unloadable_in_log(case) or case.saw(symptoms.CANNOT_DLOPEN) or hinted or case.lacks_gpu_unexplained)


def _how_sure(case: Case) -> Confidence:
    """Our search of the disk may differ from TensorFlow's, so it takes TensorFlow's word to be sure."""
    agrees = case.tensorflow_has_gpu is False or case.saw(LOAD_WAS_FATAL)
    return "confirmed" if agrees and case.probe("libraries").outcome in ("passed", "failed") else "likely"


def _names(libraries: list[Library]) -> str:
    files = [library.file for library in libraries]
    return listing(files) if len(files) <= 3 else f"{files[0]} and {len(files) - 1} other libraries"


def _cuda_of(file: str) -> str:
    """The CUDA release, as far as the name of a file or its folder tells."""
    named = re.search(r"(?i)cuda[-/\\]v?(\d+\.\d+)|libcudart\.so\.(\d+(?:\.\d+)?)|libcublas\.so\.(\d+\.0)$", file)
    windows = re.search(r"(?i)cudart64_(\d\d|9)(\d)?\.dll", file)
    return ".".join(filter(None, (named or windows).groups())) if named or windows else ""  # type: ignore[union-attr]


def _is_other_cuda(library: Library) -> bool:
    return bool(library.other_versions) and library.name != "cudnn"


@cause("cuda-version-mismatch", Layer.INSTALL, explains=ANY_WORK)
def cuda_version_mismatch(case: Case) -> Answer:
    """CUDA is installed, in another version than the build needs."""
    if case.live:
        lacking = [library for library in unloadable(case) if _is_other_cuda(library)]
        if not lacking:
            return None
        found = listing(sorted({_cuda_of(path) for library in lacking for path in library.other_versions} - {""}))
        other = found if found and found != case.needed_cuda else "another version"
        evidence = [f"It needs {each.file}, and there is {each.other_versions[0]}" for each in lacking[:3]]
        title = f"{case.tensorflow} needs CUDA {case.needed_cuda}, and this machine has {other}"
        fixes = [advice.install_cuda(case), _release_for(case, found)]
        return Verdict(_how_sure(case), title, "So TensorFlow runs on the CPU.", evidence, fixes)
    files = [file for file in _unloadable_in_log(case) if "cudnn" not in file and "zlib" not in file]
    if not files:
        return None
    wanted = next(filter(None, map(_cuda_of, files)), "")
    found = versions.short(case.value(CUDA_ON_PATH, "version") or case.value(CUDA_INSTALLED, "version"))
    # Every CUDA 11 has libcudart.so.11.0.
    needed = wanted if versions.older(wanted, "11") else wanted.partition(".")[0]
    differs = bool(wanted and found) and (versions.older(needed, found) or versions.older(found, needed))
    evidence = [f"It could not load {listing(files)}", case.quote(CUDA_ON_PATH, CUDA_INSTALLED)]
    fixes = [advice.install_cuda(case, wanted), _release_for(case, found) if differs else None]
    if differs:
        return Verdict(
            "likely", f"TensorFlow needs CUDA {needed}, and that machine has {found}", "", evidence, fixes, rank=-1
        )
    return Verdict("possible", "Another version of CUDA may be installed", "", evidence, fixes, _SETTLE)


def _release_for(case: Case, cuda: str) -> Fix | None:
    releases = [each for each in tables.releases_for(cuda) if not (case.windows and versions.older("2.10", each))]
    if not releases or versions.short(case.version) in releases:
        return None
    detail = f"It needs Python {tables.release(releases[-1])['python_max']} or older."
    return advice.say("another-tensorflow", f"Or use TensorFlow {releases[-1]}, which is built for CUDA {cuda}", detail)


@cause("library-missing", Layer.INSTALL, explains=ANY_WORK)
def library_missing(case: Case) -> Answer:
    """A library that this build needs is not installed. That is also all that a log alone can tell."""
    if case.live:
        lacking = unloadable(case)
        if not lacking and case.passed("libraries"):
            return Excluded("Every library that this build needs loads")
        absent = [library for library in lacking if not library.copies and not library.other_versions]
        if not absent or any(map(_is_other_cuda, lacking)):
            return _missing_part(case)
        errors = case.probe("libraries").data.get("errors", {})
        evidence = [f"{each.needed_by} needs {each.file}" for each in absent if each.needed_by]
        evidence += [f"{each.path} does not load: {errors.get(each.name)}" for each in absent if each.path]
        evidence += ["It is neither where the loader looks, nor in the folders that gpucheck searches"] * (not evidence)
        title = f"{case.tensorflow} cannot load {_names(absent)}"
        return Verdict(
            _how_sure(case), title, _consequence(case), evidence, [_install(case, [each.file for each in absent])]
        )
    if not _log_suggests_libraries(case):
        return _missing_part(case)
    files = _unloadable_in_log(case)
    sure = files or case.saw(symptoms.CANNOT_DLOPEN) or (case.saw(symptoms.XLA_GPU_LISTED) and NO_GPU in case.topics)
    return Verdict(
        "likely" if sure else "possible",
        f"TensorFlow could not load {listing(files[:3]) if 0 < len(files) <= 3 else 'the CUDA libraries'}",
        _consequence(case),
        [
            case.quote(LOAD_WAS_FATAL, NOT_LOADED),
            case.quote(symptoms.CANNOT_DLOPEN, symptoms.GPU_ABSENT, MAYBE_NO_DRIVERS),
        ],
        [_install(case, files)],
        _SETTLE if files else f"{_SETTLE} Or set TF_CPP_VMODULE=dso_loader=1, and TensorFlow names them.",
        rank=0 if sure else 1,
    )


def _missing_part(case: Case) -> Answer:
    quote = case.quote(LOAD_WAS_FATAL, CUDNN_PART_MISSING)
    if not quote or unloadable(case):
        return None
    files = [each.values["file"] for each in case.all(LOAD_WAS_FATAL)]
    title = f"{listing(files) or 'A part of cuDNN'} could not be loaded"
    return Verdict(
        "likely", title, "cuDNN loads its parts only when they are first used.", [quote], [_install(case, files)]
    )


def _consequence(case: Case) -> str:
    return "" if case.saw(LOAD_WAS_FATAL) or case.tensorflow_has_gpu else "So TensorFlow runs on the CPU."


def _install(case: Case, files: list[str]) -> Fix:
    if any("zlibwapi" in file for file in files):
        detail = "cuDNN's installation guide links to it. Put the 64-bit zlibwapi.dll in a folder on PATH."
        return advice.say("install-zlib", "Install zlib for Windows", detail)
    if any("nvidia-ml" in file for file in files):
        detail = "It is part of the driver. In a container, add utility to NVIDIA_DRIVER_CAPABILITIES."
        return advice.say("install-nvml", "Install the driver's management library", detail)
    if files and all("cudnn" in file for file in files):
        return advice.install_cudnn(case, case.needed_cudnn or "".join(re.findall(r"(\d+)(?:\.dll)?$", files[0])))
    return advice.install_cuda(case, next(filter(None, map(_cuda_of, files)), ""))


@cause("library-unreachable", Layer.INSTALL, explains=ANY_WORK)
def library_unreachable(case: Case) -> Answer:
    """A library is installed, but not where the loader looks.

    On a hub, the usual reason is that the spawner does not pass on the `LD_LIBRARY_PATH` of the user's shell.
    """
    if not case.live:
        if not (_unloadable_in_log(case) or case.saw(symptoms.CANNOT_DLOPEN)):
            return None
        variable = "PATH" if case.windows else "LD_LIBRARY_PATH"
        fix = advice.say("set-library-path", f"Put their folder on {variable} before Python starts")
        evidence = [case.quote(LOAD_WAS_FATAL, NOT_LOADED, symptoms.CANNOT_DLOPEN)]
        return Verdict("possible", "They may be installed where the loader does not look", "", evidence, [fix], _SETTLE)
    stranded = [library for library in unloadable(case) if library.copies]
    if not stranded:
        return None
    paths = case.probe("library-path").data.get("paths") or [library.copies[0] for library in stranded]
    folders = list(dict.fromkeys(map(os.path.dirname, paths)))
    return Verdict(
        "confirmed" if case.passed("library-path") else "likely",
        f"{_names(stranded)} {'is' if len(stranded) == 1 else 'are'} installed where TensorFlow does not look",
        _why_unreachable(case, folders),
        [f"Found in {listing(folders)}", "Loaded from there, they work" * case.passed("library-path")],
        [offers.after_trial(case, "library-path", "Loads them before TensorFlow."), *_lasting_paths(case, folders)],
    )


def _why_unreachable(case: Case, folders: list[str]) -> str:
    if case.is_in("store-python"):
        return "Python from the Microsoft Store does not search PATH for libraries."
    if set(folders) & set(case.host.late_folders):
        return (
            "LD_LIBRARY_PATH names the folder, but was set after Python had started, when it no longer has an effect."
        )
    if set(folders) & set(case.host.shell_folders):
        starter = "the hub does not pass that on" if case.is_in("hub") else "this process was not started from it"
        return f"Your shell puts the folder on LD_LIBRARY_PATH, but {starter}."
    if case.version in tables.BROKEN_EXTRAS and any("/nvidia/" in folder for folder in folders):
        return f"{case.tensorflow} overlooks libraries of its own extra. {tables.BROKEN_EXTRAS[case.version]} does not."
    return _consequence(case)


def _lasting_paths(case: Case, folders: list[str]) -> list[Fix]:
    if case.is_in("store-python"):
        return [advice.say("another-python", "For good: use a Python from python.org or conda")]
    if case.windows:
        return [advice.say("set-library-path", "For good: add the folder to PATH, and start Jupyter anew")]
    joined = os.pathsep.join(folders)
    if case.is_in("hub"):
        whole = os.pathsep.join(filter(None, (joined, case.host.variables.get("LD_LIBRARY_PATH"))))
        code = f'c.Spawner.environment.update({{"LD_LIBRARY_PATH": {whole!a}}})'
        return [advice.say("hub-library-path", "For the admin: add this to jupyterhub_config.py", python=code)]
    export = f'export LD_LIBRARY_PATH={shlex.quote(joined)}"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}"'
    return [advice.say("set-library-path", "For good: set this before Python or Jupyter starts", shell=export)]


def accepts_cudnn(needed: str, loaded: str) -> bool:
    """TensorFlow accepts a cuDNN of its build's major version and at least its minor."""
    want, have = versions.parse(needed)[:2], versions.parse(loaded)[:2]
    return have[:1] == want[:1] and have >= want


@cause("cudnn-version-mismatch", Layer.INSTALL, explains=(CUDNN, NO_GPU))
def cudnn_version_mismatch(case: Case) -> Answer:
    """cuDNN is older than the build needs, or of another major version. It names the file, and who brought it."""
    library, rejected = case.library("cudnn"), case.saw(CUDNN_REJECTED)
    needed, loaded = case.needed_cudnn, case.loaded_cudnn
    if rejected:
        needed, loaded = (_as_version(rejected.values[name]) for name in ("needed", "loaded"))
    source = f"Loaded from {library.path}" * bool(library.path) + f" ({library.origin})" * bool(library.origin)
    fixes = [offers.after_trial(case, "library-path", "Loads a suitable copy that is already on this machine.")]
    fixes += [_unshadow(library), advice.install_cudnn(case, needed), *offers.cpu(case)]
    if rejected or (needed and loaded and not accepts_cudnn(needed, loaded)):
        verb = "is too old for" if versions.older(loaded, needed) else "does not suit"
        evidence = [source, f"This build needs {versions.short(needed)} or a later {versions.parse(needed)[0]}.x"]
        # A minor version from our table is that of the official wheel, which this may not be.
        sure = rejected or (needed == case.build.cudnn and case.live)
        title = f"cuDNN {loaded} {verb} {case.tensorflow}"
        return Verdict("confirmed" if sure else "likely", title, "", [*evidence, case.quote(CUDNN_REJECTED)], fixes)
    if library in unloadable(case) and library.other_versions:
        title = f"{case.tensorflow} needs cuDNN {case.build.cudnn.partition('.')[0]}, and this machine has another"
        evidence = [f"It needs {library.file}, and there is {library.other_versions[0]}"]
        return Verdict(
            _how_sure(case), title, _consequence(case), evidence, [advice.install_cudnn(case, needed)], rank=1
        )
    if case.saw(CUDNN_PARTS_DIFFER):
        explanation = "Two copies of cuDNN are installed, and parts of both were loaded."
        return Verdict(
            "likely", "cuDNN's parts are of different versions", explanation, [case.quote(CUDNN_PARTS_DIFFER)], fixes
        )
    if loaded and not case.saw(symptoms.NO_CONFIG):
        return Excluded(f"cuDNN {loaded} suits this build")
    return None if case.live else _suspect_cudnn(case, fixes)


def _suspect_cudnn(case: Case, fixes: list[Fix | None]) -> Answer:
    files = _unloadable_in_log(case)
    if any("cudnn" in file for file in files) or (case.saw(symptoms.CANNOT_DLOPEN) and not files):
        evidence = [case.quote(NOT_LOADED, symptoms.CANNOT_DLOPEN)]
        return Verdict(
            "possible", "cuDNN may be installed in another major version", "", evidence, fixes[2:3], _SETTLE, 1
        )
    # Where the handle fails, the version has already been accepted.
    if CUDNN not in case.topics or case.saw(symptoms.CUDNN_HANDLE):
        return None
    return Verdict(
        "possible",
        "cuDNN may be the wrong version",
        "TensorFlow's message says only that cuDNN could not be used.",
        [case.quote(symptoms.NO_DNN, symptoms.NO_CONFIG, symptoms.NO_ALGORITHM, symptoms.RNN_UNAVAILABLE)],
        fixes,
        "Look above the error for “Loaded runtime CuDNN library”, or run `gpucheck` on that machine.",
        rank=-1 if case.saw(symptoms.NO_DNN, symptoms.NO_CONFIG) else 1,
    )


def _as_version(text: str) -> str:
    return text if "." in text else versions.of_cudnn(int(text)) or text


def _unshadow(library: Library) -> Fix | None:
    if "PyTorch" in library.origin:
        detail = "Each wants its own cuDNN, and a process can load only one."
        return advice.say("separate-environments", "Keep PyTorch and TensorFlow in separate environments", detail)
    if "LD_LIBRARY_PATH" in library.origin:
        detail = "A cuDNN there wins over the one that pip installs."
        return advice.say("unshadow-cudnn", f"Take {os.path.dirname(library.path)} off LD_LIBRARY_PATH", detail)
    return None
