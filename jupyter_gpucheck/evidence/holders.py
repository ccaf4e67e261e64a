"""Turns NVML's process ids into holders, and tells nothing about another user's.

In a container NVML may give the host's ids, so the local process of that number proves nothing by existing.
"""

from __future__ import annotations

import os
import re
import sys
from contextlib import suppress
from typing import Iterable, Mapping

from ..notebooks.identity import path_of_kernel
from . import runtime
from .records import Holder
from .subject import read_text

_HOST_PID_NAMESPACE = "pid:[4026531836]"


def ids_are_local(pids: Iterable[int]) -> bool:
    if sys.platform == "win32":
        return True
    pids = list(pids)
    if runtime.stage() == "initialised" and runtime.visible_gpus() and _uses_gpu(os.getpid()):
        return os.getpid() in pids
    # One process that is listed, and plainly has no GPU, shows that the numbers are another machine's.
    if any(_maps(pid) and not _uses_gpu(pid) for pid in pids):
        return False
    with suppress(OSError):
        if os.readlink("/proc/self/ns/pid") == _HOST_PID_NAMESPACE and not os.path.exists("/dev/dxg"):
            return True
    return all(os.path.exists(f"/proc/{pid}") for pid in pids) and any(map(_uses_gpu, pids))


def identify(pid: int, mb: int | None, trusted: bool, name_users: bool = False) -> Holder:
    if not trusted:
        return Holder("unidentified", mb)
    if pid == os.getpid():
        return Holder("this", mb=mb, pid=pid)
    import psutil

    try:
        process = psutil.Process(pid)
        user = process.username()
        if user == psutil.Process().username():
            # Some hubs run everybody under one account.
            environ = process.environ()
            user = environ.get("JUPYTERHUB_USER", "")
            if not user or user == os.environ.get("JUPYTERHUB_USER", user):
                return _own(pid, mb, process.name(), process.cmdline(), environ)
    except (psutil.Error, OSError, OverflowError, ValueError):
        return Holder("unidentified", mb)
    return Holder("other-user", mb, name=user if name_users else "")


def _own(pid: int, mb: int | None, name: str, command: list[str], environ: Mapping[str, str]) -> Holder:
    kernel = re.search(r"kernel-([0-9a-f-]{36})\.json", " ".join(command))
    if kernel:
        notebook = os.path.basename(path_of_kernel(kernel[1], pid, environ))
        return Holder("mine", mb=mb, pid=pid, name=name, notebook=notebook, kernel_id=kernel[1])
    script = next((os.path.basename(word) for word in command[1:3] if word.endswith(".py")), "")
    return Holder("mine", mb=mb, pid=pid, name=f"{name} {script}".strip())


def _uses_gpu(pid: int) -> bool:
    maps = _maps(pid)
    return "/libcuda.so" in maps or "/dev/nvidia" in maps


def _maps(pid: int) -> str:
    """Empty for another user's process."""
    return read_text(f"/proc/{pid}/maps")
