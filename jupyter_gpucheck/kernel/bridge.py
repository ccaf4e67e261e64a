"""What the lab extension asks of the kernel, through silent requests. Cards and their wording stay here."""

from __future__ import annotations

import json
from typing import Any

from IPython.core.getipython import get_ipython

from ..fixes import catalogue
from ..redact import Redactor
from . import extension, frontend, record, requests, variables
from .guard import guarded


class _Answer:
    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def _repr_json_(self) -> dict[str, Any]:
        return self._fields


def answer(request: str) -> _Answer:
    """The request may come from a notebook that somebody else wrote, so only this notebook's own offers are taken."""
    fields = json.loads(request)
    action, id, value = (str(fields.get(name, "")) for name in ("action", "id", "value"))
    session = extension.session_of(get_ipython())
    session.begin()
    if action == "losses":
        losses = variables.losses(session.shell)
        return _Answer(losses=[f"{loss.name}, {loss.description}. Keep it with {loss.keep}" for loss in losses])
    if action == "code":
        entry = session.treatment.entries.get(id)
        return _Answer(code=catalogue.code(entry.setting)) if entry else _Answer(error="That fix is no longer stored.")
    latest = session.clinic.latest()
    offers = [fix for fix in (latest.report.offers if latest else ()) if fix.id == id]
    fix = next((fix for fix in offers if value in (fix.value, *(choice.value for choice in fix.choices))), None)
    if fix is None:
        return _Answer(error="This card is out of date. Run the cell again for a new one.")
    if action == "preview":
        restart = fix.needs_restart and not session.treatment.is_in_time(id, value)
        return _Answer(title=catalogue.REMEDIES[id].title.format(value), restart=restart)
    outcome = requests.apply(session, id, value)
    message = Redactor.for_this_machine().text(outcome.message)
    return _Answer(error=message) if outcome.refused else _Answer(message=message, restart=outcome.needs_restart)


@guarded
def after_death() -> None:
    """Shows the card. Only a notebook that had gpucheck loaded has a record, so no other gets it loaded here."""
    shell = get_ipython()
    if record.abandoned(frontend.notebook_key(shell)):
        extension.session_of(shell).begin()


@guarded
def check() -> None:
    session = extension.session_of(get_ipython())
    session.begin()
    session.clinic.check(None)
