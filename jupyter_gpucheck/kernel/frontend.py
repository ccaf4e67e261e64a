"""What this kernel's front end can do."""

from __future__ import annotations

import os
from typing import Any


def is_terminal(shell: Any) -> bool:
    """IPython in the user's own terminal, with no kernel and no notebook."""
    return not hasattr(shell, "kernel")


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
