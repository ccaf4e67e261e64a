"""Where the lab extension's silent requests come in. It may be of another release, so these names stay."""

from __future__ import annotations

from contextlib import suppress

from IPython.core.getipython import get_ipython

from .. import files
from .capture import folder
from .extension import extension_of
from .guard import guarded
from .notebook import Notebook
from .ui import channel
from .ui.protocol import Actions
from .variables.losses import losses


def answer(request: str) -> channel.Reply:
    """It asks about deaths and losses in any notebook, so those questions must not load gpucheck there."""
    shell = get_ipython()
    return channel.answer(request, actions=_actions, dead_cell=_dead_cell, losses=lambda: losses(shell))


def _actions() -> Actions:
    extension = extension_of(get_ipython())
    extension.begin()
    return extension.services.actions


def _dead_cell() -> str:
    deaths = folder.abandoned(Notebook(get_ipython()).run_folders())
    with suppress(files.Damaged):
        run = folder.last_cell(deaths[0]) if deaths else None
        return run.source if run else ""
    return ""


@guarded
def show_death() -> None:
    extension_of(get_ipython()).begin()
