"""XLA compiles for the GPU with two parts of the CUDA Toolkit, which TensorFlow's wheel does not include."""

from __future__ import annotations

from .. import versions
from ..report import Fix
from . import advice, noise, offers, symptoms
from .case import Case
from .registry import LAUNCH, XLA, Answer, Excluded, Layer, Verdict, cause, failure, warning

NO_LIBDEVICE = failure(
    "no-libdevice", XLA, "libdevice not found at", "libdevice is required by this HLO module but was not found"
)
NO_LIBDEVICE_FOLDER = warning("no-libdevice-folder", "Can't find libdevice directory")
PTXAS_BUG = failure("ptxas-bug", XLA, "ptxas {version:version} has a bug that we think can affect XLA")
PTXAS_FAILED = failure(
    "ptxas-failed",
    XLA,
    "ptxas returned an error during compilation of ptx to sass",
    "Can't find ptxas binary in",
    "Couldn't find a suitable version of ptxas",
    "Couldn't find a suitable version of nvlink",
    "No PTX compilation provider is available",
    "XLA requires ptxas version",
    "Failed to launch ptxas",
    "ptxas exited with non-zero error code",
    unless_near=("Relying on driver", "Falling back to"),
)
PTXAS_DOUBTFUL = warning(
    "ptxas-doubtful",
    "Couldn't get ptxas version",
    "Couldn't get ptxas/nvlink version",
    "Couldn't invoke ptxas",
    "ptxas too old",
    "ptxas does not support CC",
    "is not defined for option 'gpu-name'",
)
MISCOMPILES = warning("ptxas-miscompiles", "You are using ptxas {version:version}, which is older than")

# From here on Keras's optimizers use XLA, so every model needs these parts.
_XLA_BY_DEFAULT = "2.11"
_FAULTY_PTXAS = "12.3.103"


def usable_ptxas(version: str, tensorflow: str) -> bool:
    return version != _FAULTY_PTXAS and versions.at_least(
        version, "11.8" if versions.at_least(tensorflow, "2.16") else "9"
    )


def _matters(case: Case) -> bool:
    """Whether a part that the probe found wanting is worth a finding."""
    expected = versions.at_least(case.version, _XLA_BY_DEFAULT) and case.tensorflow_has_gpu is not False
    return (
        case.passed("compiler")
        and not case.passed("xla")
        and (XLA in case.topics or (expected and case.passed("driver")))
    )


def _fixes(case: Case) -> list[Fix | None]:
    folder = "".join(case.probe("xla-cuda-dir").data.get("paths", ()))
    without = "model.compile(..., jit_compile=False)"
    return [
        offers.after_trial(case, "xla-cuda-dir", f"{folder} has a valid libdevice, and a ptxas that runs."),
        advice.install_compiler(case),
        advice.say(
            "without-xla", "Or compile the model without XLA", "Some single ops still need these parts.", without
        ),
        *offers.cpu(case),
    ]


@cause("libdevice-missing", Layer.INSTALL, explains=(XLA,))
def libdevice_missing(case: Case) -> Answer:
    """XLA does not find libdevice, the CUDA Toolkit's library of mathematical functions."""
    title, explanation = "XLA cannot find libdevice", "It needs that part of the CUDA Toolkit to compile for the GPU."
    evidence = [case.quote(NO_LIBDEVICE, NO_LIBDEVICE_FOLDER, symptoms.JIT_FAILED)]
    if case.saw(NO_LIBDEVICE):
        return Verdict("confirmed", title, explanation, evidence, _fixes(case))
    if case.probe("compiler").data.get("libdevice") and not case.saw(NO_LIBDEVICE_FOLDER):
        return Excluded("XLA finds libdevice")
    if case.saw(NO_LIBDEVICE_FOLDER) or _matters(case):
        evidence.append("No folder that XLA searches has nvvm/libdevice/libdevice.10.bc" * case.live)
        return Verdict("likely", title, explanation, evidence, _fixes(case))
    if case.saw(symptoms.JIT_FAILED) and not case.saw(PTXAS_FAILED, PTXAS_BUG):
        settle = "Look above the error for “libdevice not found”."
        return Verdict("possible", "XLA may lack libdevice", explanation, evidence, _fixes(case), settle)
    return None


@cause("ptxas-unusable", Layer.INSTALL, explains=(XLA, LAUNCH))
def ptxas_unusable(case: Case) -> Answer:
    """ptxas, the assembler that XLA runs, is absent, too old, or a release that is known to be faulty."""
    found = list(
        zip(
            case.evidence.compiler.ptxas if case.evidence.compiler else (), case.probe("compiler").data.get("ptxas", ())
        )
    )
    evidence = [case.quote(PTXAS_BUG, PTXAS_FAILED, MISCOMPILES, PTXAS_DOUBTFUL, symptoms.JIT_FAILED)]
    evidence += [f"{path} is version {version}" if version else f"{path} does not run" for path, version in found]
    title, explanation = "XLA has no usable ptxas", "It needs that part of the CUDA Toolkit to compile for the GPU."
    if case.saw(PTXAS_BUG):
        title = f"ptxas {case.value(PTXAS_BUG, 'version')} has a bug, and XLA refuses it"
        return Verdict("confirmed", title, "", evidence, _fixes(case))
    if case.saw(PTXAS_FAILED):
        return Verdict("likely", title, explanation, evidence, _fixes(case))
    # Only from 2.16 on does XLA go on to the next one that it finds.
    considered = found if versions.at_least(case.version, "2.16") else found[:1]
    if any(usable_ptxas(version, case.version) for _, version in considered):
        return Excluded("XLA finds a usable ptxas")
    if _matters(case):
        return Verdict(
            "likely",
            title,
            explanation,
            [*evidence, "None is on PATH or in CUDA's folders" * (not found)],
            _fixes(case),
        )
    unaided = case.saw(MISCOMPILES, PTXAS_DOUBTFUL) and not case.saw(noise.DRIVER_COMPILES)
    if not case.live and (unaided or case.saw(symptoms.JIT_FAILED)):
        return Verdict("possible", title, explanation, evidence, _fixes(case), "Run `ptxas --version` there.", 1)
    return None
