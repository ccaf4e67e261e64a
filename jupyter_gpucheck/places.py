"""Where gpucheck keeps a user's files."""

from __future__ import annotations

import os
import stat
import sys
import tempfile


def temporary_home() -> str:
    """For what should stay on the local disk. It is made if need be. Raises OSError if somebody else has its name."""
    folder = _temporary_home()
    os.makedirs(folder, 0o700, exist_ok=True)
    if sys.platform != "win32":
        found = os.lstat(folder)
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            raise PermissionError(13, "it is not this user's private folder", folder)
    return folder


def notebook_folder(key: str) -> str:
    from jupyter_core.paths import jupyter_data_dir

    return os.path.join(jupyter_data_dir(), "gpucheck", key)


def has_files(key: str) -> bool:
    """Whether an earlier kernel of this notebook may have left any. Most have not, and then load nothing more."""
    try:
        return os.path.isdir(notebook_folder(key)) or any(key in name for name in os.listdir(_temporary_home()))
    except OSError:
        return False


def _temporary_home() -> str:
    name = "gpucheck"  # on Windows, each user has a temporary folder of their own
    if sys.platform != "win32":
        name += f"-{os.getuid()}"
    return os.path.join(tempfile.gettempdir(), name)
