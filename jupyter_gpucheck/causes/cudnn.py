"""cuDNN is there, in a version that the build does not accept."""

from __future__ import annotations

import os

from .. import versions
from ..evidence.records import Library
from ..report import Fix
from . import advice, offers, symptoms
from .case import Case
from .loading import NOT_LOADED, SETTLE, consequence, how_sure, unloadable, unloadable_in_log
from .registry import CUDNN, NO_GPU, Answer, Excluded, Layer, Verdict, cause, failure

CUDNN_PARTS_DIFFER = failure(
    "cudnn-parts-differ",
    CUDNN,
    "SUBLIBRARY_VERSION_MISMATCH",
    "CUDNN_STATUS_VERSION_MISMATCH",
    "Found mismatched cuDNN",
    "undefined symbol: {}version libcudnn",
)
CUDNN_REJECTED = failure(
    "cudnn-rejected",
    CUDNN,
    "Loaded runtime CuDNN library: {loaded:version} but source was compiled with: {needed:version}",
    "Loaded runtime CuDNN library: {loaded:int} (compatibility version {}) but source was compiled with {needed:int} (",
)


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
    fixes += [advice.install_cudnn(case, needed), _unshadow(library), *offers.cpu(case)]
    # TensorFlow logs the number only of a cuDNN that it has accepted, and its word beats our table.
    accepted = case.value(symptoms.CUDNN_LOADED, "number") or case.passed("conv")
    if rejected or (needed and loaded and not accepted and not accepts_cudnn(needed, loaded)):
        verb = "is too old for" if versions.older(loaded, needed) else "does not suit"
        evidence = [source, f"This build needs {versions.short(needed)} or a later {versions.parse(needed)[0]}.x"]
        # A minor version from our table is that of the official wheel, which this may not be.
        sure = rejected or (needed == case.build.cudnn and case.live)
        title = f"cuDNN {loaded} {verb} {case.tensorflow}"
        evidence.append(case.quote(CUDNN_REJECTED))
        # While other libraries are missing, TensorFlow does not get as far as cuDNN.
        return Verdict("confirmed" if sure else "likely", title, "", evidence, fixes, rank=len(unloadable(case)))
    if library in unloadable(case) and library.other_versions:
        title = f"{case.tensorflow} needs cuDNN {case.build.cudnn.partition('.')[0]}, and this machine has another"
        evidence = [f"It needs {library.file}, and there is {library.other_versions[0]}"]
        return Verdict(how_sure(case), title, consequence(case), evidence, [advice.install_cudnn(case, needed)], rank=1)
    if case.saw(CUDNN_PARTS_DIFFER):
        explanation = "Two copies of cuDNN are installed, and parts of both were loaded."
        return Verdict(
            "likely", "cuDNN's parts are of different versions", explanation, [case.quote(CUDNN_PARTS_DIFFER)], fixes
        )
    if loaded and not case.saw(symptoms.NO_CONFIG):
        return Excluded(f"cuDNN {loaded} suits this build")
    return None if case.live else _suspect_cudnn(case, fixes)


def _suspect_cudnn(case: Case, fixes: list[Fix | None]) -> Answer:
    files = unloadable_in_log(case)
    if any("cudnn" in file for file in files) or (case.saw(symptoms.CANNOT_DLOPEN) and not files):
        evidence = [case.quote(NOT_LOADED, symptoms.CANNOT_DLOPEN)]
        return Verdict(
            "possible", "cuDNN may be installed in another major version", "", evidence, fixes[1:2], SETTLE, 1
        )
    # Where the handle fails, the version has already been accepted.
    if CUDNN not in case.topics or case.saw(symptoms.CUDNN_HANDLE):
        return None
    return Verdict(
        "possible",
        "cuDNN may be the wrong version",
        "TensorFlow's message says only that cuDNN could not be used.",
        [
            case.quote(
                symptoms.NO_DNN,
                symptoms.NO_CONFIG,
                symptoms.NO_ALGORITHM,
                symptoms.RNN_UNAVAILABLE,
                symptoms.CUDNN_CALL,
            )
        ],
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
        detail = "It comes first on LD_LIBRARY_PATH, so it wins over the one that pip installs."
        return advice.say("unshadow-cudnn", f"Take the cuDNN in {os.path.dirname(library.path)} off the path", detail)
    return None
