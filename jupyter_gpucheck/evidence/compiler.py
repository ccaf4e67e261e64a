"""Where XLA finds libdevice and ptxas, and where else they are."""

from __future__ import annotations

import glob
import os
import re
import shutil

from .. import versions
from ..places import absolute
from .libraries import expand
from .records import Build, Compiler
from .subject import Subject

DATA_DIR_FLAG = re.compile(r"""--xla_gpu_cuda_data_dir=(?:"([^"]*)"|'([^']*)'|(\S*))""")
_LIBDEVICE = "nvvm/libdevice/libdevice.10.bc"


def locate(subject: Subject, build: Build, spare_folders: list[str]) -> Compiler:
    flagged = ["".join(groups) for groups in DATA_DIR_FLAG.findall(subject.environ.get("XLA_FLAGS", ""))][-1:]
    roots = flagged + _roots(subject, build)
    # The first root with the folder wins, even if the folder is empty.
    winner = next((f"{root}/{_LIBDEVICE}" for root in roots if os.path.isdir(f"{root}/nvvm/libdevice")), None)
    libdevice = absolute(winner or "libdevice.10.bc")
    searched = [*(f"{root}/bin" for root in flagged), subject.environ.get("PATH"), *(f"{root}/bin" for root in roots)]
    programs = filter(None, (shutil.which("ptxas", path=path) for path in searched))
    candidates = [f"{site}/nvidia/cuda_nvcc" for site in subject.import_path]
    candidates += [*map(os.path.dirname, spare_folders), *spare_folders]
    return Compiler(
        libdevice=libdevice if os.path.isfile(libdevice) else "",
        ptxas=tuple(dict.fromkeys(map(os.path.realpath, programs))),
        spare_roots=tuple(
            root for root in expand(map(glob.escape, candidates)) if os.path.isfile(f"{root}/{_LIBDEVICE}")
        ),
    )


def _roots(subject: Subject, build: Build) -> list[str]:
    """Generous where a release's own list is not known, so that nothing is called missing that XLA would find."""
    if versions.older(build.version, "2.18"):
        first, last = [f"/usr/local/cuda-{build.cuda}"], [os.curdir]
    else:
        first, last = [subject.environ.get("CUDA_HOME", "")], ["/opt/cuda", f"{build.folder}/cuda", subject.prefix]
    roots = [*first, "/usr/local/cuda"]
    if versions.at_least(build.version, "2.14"):
        roots.append(f"{os.path.dirname(build.folder)}/nvidia/cuda_nvcc")
    roots += last
    if build.from_conda:
        roots.append(subject.prefix)
    return list(filter(None, roots))
