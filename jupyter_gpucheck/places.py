"""Where gpucheck keeps a user's files."""

from __future__ import annotations

import os
import stat
import sys
import tempfile

# The Jupyter server names a folder in it, through which it and its kernels tell each other things.
SERVER_FOLDER_VARIABLE = "JUPYTER_GPUCHECK_EVENTS"
RUN_PREFIX = "run-"  # of the temporary folder that each TensorFlow kernel keeps


def absolute(path: str) -> str:
    """A relative path stays as it is once the working folder has been deleted."""
    try:
        return os.path.abspath(path)
    except OSError:
        return path


def data_home() -> str:
    from jupyter_core.paths import jupyter_data_dir

    return os.path.join(jupyter_data_dir(), "gpucheck")


def temporary_home(create: bool = True) -> str:
    """For what should stay on the local disk. Raises OSError if it is absent, or somebody else has its name."""
    # On Windows, each user has a temporary folder of their own.
    folder = os.path.join(tempfile.gettempdir(), "gpucheck" if sys.platform == "win32" else f"gpucheck-{os.getuid()}")
    if create:
        os.makedirs(folder, 0o700, exist_ok=True)
    if sys.platform != "win32":
        found = os.lstat(folder)
        if found.st_uid != os.getuid() or not stat.S_ISDIR(found.st_mode) or found.st_mode & 0o077:
            raise PermissionError(13, "it is not this user's private folder", folder)
    return folder


def temporary_folders(prefix: str) -> list[str]:
    """Those whose names start so."""
    try:
        return paths_in(temporary_home(create=False), prefix)
    except OSError:
        return []


def paths_in(home: str, prefix: str = "") -> list[str]:
    try:
        return [os.path.join(home, name) for name in os.listdir(home) if name.startswith(prefix)]
    except OSError:
        return []
