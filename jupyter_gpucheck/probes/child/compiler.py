"""Checks that XLA's parts are usable. It needs no GPU."""

import re
import subprocess
from typing import List

from .protocol import Data

_BITCODE = (b"BC\xc0\xde", b"\xde\xc0\x17\x0b")


def compiler(libdevice: str, ptxas: List[str]) -> Data:
    return {"libdevice": _is_bitcode(libdevice), "ptxas": [_version(program) for program in ptxas]}


def _is_bitcode(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            return file.read(4) in _BITCODE
    except OSError:
        return False


def _version(program: str) -> str:
    try:
        output = subprocess.check_output([program, "--version"], stdin=subprocess.DEVNULL, timeout=10)
    except (OSError, subprocess.SubprocessError):
        return ""
    found = re.search(rb"\bV(\d+\.\d+\.\d+)", output)
    return found.group(1).decode() if found else ""


STEPS = {"compiler": compiler}
