"""What a notebook's file says about which notebook it is. The file is only ever read."""

from __future__ import annotations

import hashlib
import json
import os
import sys
from contextlib import suppress

_LARGEST = 64 << 20
_MOST_CELLS = 200
_FS_IOC_GETVERSION = 0x80087601


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:24]


def file_id(path: str) -> str:
    """The same after a save, a rename, and a move within the file system. Empty if there is no such file.

    It is "INODE:GENERATION", or the inode alone where the file system has no generations. An inode alone is given to
    a new file as soon as the old one is deleted.
    """
    try:
        with open(path, "rb") as file:
            inode = os.fstat(file.fileno()).st_ino
            if sys.platform == "linux":
                import fcntl

                with suppress(OSError):
                    return f"{inode}:{fcntl.ioctl(file, _FS_IOC_GETVERSION, bytes(8)).hex()}"
    except (OSError, ValueError):
        return ""
    return str(inode or "")


def is_never_reused(id: str) -> bool:
    return ":" in id


def cells_of(path: str) -> tuple[str, ...]:
    """Their ids. In the formats from before cells had ids, digests of their sources."""
    try:
        if os.path.getsize(path) > _LARGEST:
            return ()
        with open(path, "rb") as file:
            cells = json.load(file)["cells"][:_MOST_CELLS]
        return tuple(str(cell.get("id") or digest("".join(cell["source"]))) for cell in cells)
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ()


def neighbours(path: str) -> list[str]:
    """The other notebooks in its folder."""
    folder = os.path.dirname(path)
    try:
        paths = [os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".ipynb")]
    except OSError:
        return []
    return [each for each in paths if each != path]


def follow(path: str, id: str) -> str:
    """The file's present path, if it is still in the same folder; else empty."""
    if file_id(path) == id:
        return path
    return next((each for each in neighbours(path) if file_id(each) == id), "")
