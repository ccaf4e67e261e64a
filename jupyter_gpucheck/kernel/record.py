"""The folder that a TensorFlow kernel keeps while it runs. A clean exit removes it, so one that remains is a death."""

from __future__ import annotations

import glob
import os
import shutil
from contextlib import suppress
from typing import NamedTuple

from .. import places
from .tee import SEGMENT


class Log(NamedTuple):
    earlier: str = ""
    current: str = ""  # since the cell began


def new_folder(key: str) -> str:
    folder = os.path.join(places.temporary_home(), f"run-{key}-{os.getpid()}")
    remove(folder)
    os.mkdir(folder, 0o700)
    return folder


def abandoned(key: str = "*") -> list[str]:
    """Those of kernels that have gone, newest first."""
    try:
        folders = glob.glob(os.path.join(glob.escape(places.temporary_home()), f"run-{key}-[0-9]*"))
        return sorted(filter(_is_abandoned, folders), key=last_used, reverse=True)
    except OSError:
        return []


def last_used(folder: str) -> float:
    with suppress(OSError):
        return os.path.getmtime(os.path.join(folder, "cell"))
    return 0


def remove(folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def read(folder: str, name: str) -> bytes:
    try:
        with open(os.path.join(folder, name), "rb") as file:
            return file.read()
    except OSError:
        return b""


def exists(folder: str, name: str) -> bool:
    return os.path.exists(os.path.join(folder, name))


def read_log(folder: str, cell_start: int) -> Log:
    numbers = (path.rpartition("-")[2] for path in glob.glob(os.path.join(glob.escape(folder), "log-*")))
    earlier = current = b""
    for number in sorted(int(each) for each in numbers if each.isdecimal()):
        data, cut = read(folder, f"log-{number}"), max(cell_start - number * SEGMENT, 0)
        earlier, current = earlier + data[:cut], current + data[cut:]
    return Log(earlier.decode(errors="replace"), current.decode(errors="replace"))


def _is_abandoned(folder: str) -> bool:
    import psutil

    try:
        process = psutil.Process(int(folder.rpartition("-")[2]))
        # Process ids are used again, and the clock of a process's start is good to about a second.
        return bool(process.status() == psutil.STATUS_ZOMBIE or process.create_time() > os.path.getctime(folder) + 2)
    except (psutil.NoSuchProcess, ValueError):
        return True
    except psutil.Error:
        return False
