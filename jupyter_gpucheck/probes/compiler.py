"""Checks that XLA's parts are usable. It needs no GPU, and ptxas is the child."""

from __future__ import annotations

import re
import subprocess
from typing import Callable

from ..evidence.answers import CompilerAnswer
from ..evidence.records import Compiler, Probe

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def check(parts: Compiler, timeout: float, is_usable: Callable[[str], bool]) -> Probe:
    """It has the version of each ptxas up to the first usable one, where XLA stops too."""
    found: list[str] = []
    for program in parts.ptxas:
        found.append(_version(program, timeout))
        if is_usable(found[-1]):
            break
    return Probe("compiler", "passed", data=CompilerAnswer(libdevice=_is_bitcode(parts.libdevice), ptxas=tuple(found)))


def _is_bitcode(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(4) in _BITCODE
    except OSError:
        return False


def _version(program: str, timeout: float) -> str:
    try:
        done = subprocess.run([program, "--version"], stdin=subprocess.DEVNULL, capture_output=True, timeout=timeout)
    except (OSError, subprocess.SubprocessError):
        return ""
    found = re.search(rb"\bV(\d+\.\d+\.\d+)", done.stdout)
    return found[1].decode() if found else ""
