"""Loads and unloads. The extension has two names, and one session serves both."""

from __future__ import annotations

from typing import Any

from .guard import guarded
from .session import Session

_NAMES = {"gpucheck", "jupyter_gpucheck"}
_sessions: dict[Any, Session] = {}


@guarded
def load(shell: Any) -> None:
    session = session_of(shell)
    # What a start-up file prints reaches no cell, and VS Code has not yet named the notebook.
    if getattr(shell, "parent_header", None) or shell.history_manager.input_hist_raw[1:]:
        session.begin()


@guarded
def unload(shell: Any) -> None:
    if shell in _sessions:
        _sessions.pop(shell).close()
        shell.extension_manager.loaded -= _NAMES


def session_of(shell: Any) -> Session:
    if shell not in _sessions:
        _sessions[shell] = Session(shell)
    return _sessions[shell]
