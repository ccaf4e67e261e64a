"""Versions of drivers, libraries and releases. They are not PEP 440: "575.57.08", "2.15.0-rc1", "V12.3.103"."""

from __future__ import annotations

import re
from typing import Tuple

Version = Tuple[int, ...]


def parse(text: str) -> Version:
    """The first dotted number in the text; () if there is none."""
    found = re.search(r"[0-9]{1,9}(?:\.[0-9]{1,9})*", text)
    return tuple(map(int, found[0].split("."))) if found else ()


def short(text: str) -> str:
    """Major and minor alone."""
    return ".".join(map(str, parse(text)[:2]))


def older(have: str, than: str) -> bool:
    """Compares as far as both are given. An unknown version is never older."""
    left, right = parse(have), parse(than)
    shared = min(len(left), len(right))
    return left[:shared] < right[:shared]


def at_least(have: str, wanted: str) -> bool:
    """False for an unknown version."""
    return bool(parse(have)) and not older(have, wanted)


def of_cuda(number: int) -> str:
    """12050 is CUDA 12.5."""
    return f"{number // 1000}.{number % 1000 // 10}" if 1000 <= number < 100_000 else ""


def of_cuda_file(path: str) -> str:
    """The CUDA release, as far as the name of a library or of its folder tells."""
    for pattern in (
        r"cuda[-/\\]v?(\d+)\.(\d+)",
        r"libcudart\.so\.(\d+)(?:\.(\d+))?",
        r"libcublas\.so\.(9|10)\.(0)$",
        r"cudart64_(\d\d|9)(\d)?\.dll",
    ):
        if named := re.search(pattern, path, re.IGNORECASE):
            return ".".join(filter(None, named.groups()))
    return ""


def of_cudnn(number: int) -> str:
    """8907 is cuDNN 8.9.7; from 9 on the minor has two digits, so 91002 is 9.10.2."""
    if not (1000 <= number < 9000 or 90_000 <= number < 1_000_000):
        return ""
    major, rest = divmod(number, 1000 if number < 9000 else 10_000)
    return f"{major}.{rest // 100}.{rest % 100}"
