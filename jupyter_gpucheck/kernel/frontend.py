"""Which notebook this kernel serves, and what its front end can do."""

from __future__ import annotations

import hashlib
import os
from typing import Any


def digest(text: str) -> str:
    return hashlib.sha256(text.strip().encode(errors="replace")).hexdigest()[:24]


def notebook_key(shell: Any) -> str:
    """The same after a restart. VS Code makes a new connection file each time, so that comes last."""
    path = shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
    connection = getattr(getattr(getattr(shell, "kernel", None), "parent", None), "connection_file", "")
    name = os.path.abspath(str(path)) if path else os.path.basename(connection) or f"terminal in {os.getcwd()}"
    # Some hubs run everybody under one account.
    return digest(f"{os.environ.get('JUPYTERHUB_USER', '')}:{name}")


def is_live(shell: Any) -> bool:
    """Whether an output can still change after its cell. A headless runner exits, and a console only appends."""
    return bool(getattr(getattr(shell, "kernel", None), "_allow_stdin", False)) and not _started_by_console()


def can_restart(shell: Any) -> bool:
    """Whether a button in an output can restart the kernel, as in JupyterLab and Notebook 7."""
    from_jupyter = os.environ.get("JPY_SESSION_NAME", "").endswith(".ipynb")
    return from_jupyter and is_live(shell) and "__vsc_ipynb_file__" not in shell.user_ns


def _started_by_console() -> bool:
    import psutil

    try:
        command = psutil.Process(os.getppid()).cmdline()[:3]
    except psutil.Error:
        return False
    return any(
        os.path.basename(word).startswith(("jupyter-console", "jupyter_console", "qtconsole", "jupyter-qtconsole"))
        for word in command
    )
