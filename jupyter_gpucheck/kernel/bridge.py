"""Where the lab extension's silent requests come in. It may be of another release, so these names stay."""

from __future__ import annotations

from IPython.core.getipython import get_ipython

from .extension import extension_of
from .guard import guarded
from .ui import channel


def answer(request: str) -> channel.Answer:
    extension = extension_of(get_ipython())

    def actions() -> channel.Actions:
        extension.begin()
        return extension.services.actions

    def dead_cell() -> str:
        run = extension.recording.last_death(consume=False)
        return run.source if run else ""

    return channel.answer(request, actions, dead_cell)


@guarded
def show_death() -> None:
    extension_of(get_ipython()).begin()
