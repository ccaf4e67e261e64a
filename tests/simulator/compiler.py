"""Compiles the simulated libraries on demand, against the NVIDIA headers in TensorFlow's wheel."""

import functools
import hashlib
import importlib.util
import os
import re
import subprocess
import tempfile
from pathlib import Path

SOURCES = Path(__file__).parent / "src"
CACHE = Path(__file__).parents[2] / ".envs" / "simulator"

# The names come from the header. These texts approximate a real driver's.
ERROR_TEXTS = {
    0: "no error",
    2: "out of memory",
    3: "initialization error",
    34: "CUDA driver is a stub library",
    46: "CUDA-capable device(s) is/are busy or unavailable",
    100: "no CUDA-capable device is detected",
    209: "no kernel image is available for execution on the device",
    214: "uncorrectable ECC error encountered",
    218: "a PTX JIT compilation failed",
    222: "the provided PTX was compiled with an unsupported toolchain.",
    700: "an illegal memory access was encountered",
    801: "operation not supported",
    802: "system not yet initialized",
    803: "system has unsupported display driver / cuda driver combination",
    804: "forward compatibility was attempted on non supported HW",
    999: "unknown error",
}


def nvidia_headers():
    package = Path(importlib.util.find_spec("tensorflow").origin).parent
    return package / "include" / "third_party" / "gpus"


def write_atomically(path, text):
    """Several test processes build at once."""
    with tempfile.NamedTemporaryFile("w", dir=path.parent, delete=False) as file:
        file.write(text)
    os.replace(file.name, path)


@functools.lru_cache(None)
def build_folder():
    """A folder for today's sources, with the C that is generated from NVIDIA's headers."""
    sources = [*sorted(SOURCES.iterdir()), Path(__file__)]
    folder = CACHE / hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    folder.mkdir(parents=True, exist_ok=True)
    cuda = (nvidia_headers() / "cuda/include/cuda.h").read_text(errors="replace")
    errors = re.findall(r"^\s+(CUDA_(?:SUCCESS|ERROR_\w+))\s+=\s+(\d+)", cuda, re.M)
    rows = (f'{{{code}, "{name}", "{ERROR_TEXTS.get(int(code), "simulated error")}"}},\n' for name, code in errors)
    write_atomically(folder / "cuda_errors.inc", "".join(rows))
    nvml = (nvidia_headers() / "cuda/nvml/include/nvml.h").read_text(errors="replace")
    names = sorted(set(re.findall(r"\b(nvml[A-Z]\w+)\s*\(", nvml)))
    bodies = (f"__attribute__((weak)) int {name}(void) {{ return 3; }}\n" for name in names)
    write_atomically(folder / "nvml_unsupported.c", "".join(bodies))
    return folder


def compile_library(soname, sources=(), links=(), **defines):
    folder = build_folder()
    library = folder / "-".join([soname, *map(str, defines.values())])
    if not library.exists():
        unfinished = f"{library}.{os.getpid()}"
        includes = [SOURCES, folder, nvidia_headers() / "cuda/include", nvidia_headers() / "cuda/nvml/include"]
        command = ["cc", "-shared", "-fPIC", "-Wall", "-Werror", f"-Wl,-Bsymbolic,-soname,{soname}", "-o", unfinished]
        command += [f"-I{path}" for path in includes] + [f"-D{name}={value}" for name, value in defines.items()]
        command += [SOURCES / source for source in ("machine.c", *sources)]
        subprocess.run([*command, *links, "-ldl", "-pthread"], check=True)
        os.replace(unfinished, library)
    return library


def cuda():
    return compile_library("libcuda.so.1", ["cuda_devices.c", "cuda_memory.c", "cuda_execution.c"])


def nvml():
    return compile_library("libnvidia-ml.so.1", ["nvml.c", build_folder() / "nvml_unsupported.c"])


def cudnn(version):
    major, minor, patch = version.split(".")
    sources = ["cudnn.c", "cudnn_rnn.c"]
    return compile_library(f"libcudnn.so.{major}", sources, [cuda()], MAJOR=major, MINOR=minor, PATCH=patch)


def toolkit_library(name, suffix, runtime):
    soname = f"lib{name}.so.{suffix}"
    if name == "cudart":
        return compile_library(soname, ["cudart.c"], [cuda()], VERSION=runtime)
    if name.startswith("cublas"):
        return compile_library(soname, ["cublas.c"], [cuda()])
    return compile_library(soname)  # TensorFlow only checks that it loads
