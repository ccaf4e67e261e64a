"""What the lab extension asks of the kernel, through silent requests. Cards and their wording stay here."""

from __future__ import annotations

import json
from typing import Any

from IPython.core.getipython import get_ipython

from ..evidence import runtime
from ..fixes import catalogue
from ..fixes.setting import Setting
from ..redact import Redactor
from . import extension, frontend, postmortem, record, requests, variables
from .guard import guarded
from .session import Session


class _Answer:
    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def _repr_json_(self) -> dict[str, Any]:
        return self._fields


def answer(request: str) -> _Answer:
    fields = json.loads(request)
    action, id, value = (str(fields.get(name, "")) for name in ("action", "id", "value"))
    shell = get_ipython()
    if action == "death":
        deaths = record.abandoned(frontend.notebook_key(shell))
        return _Answer(cell=postmortem.last_cell(deaths[0]) if deaths else "")
    if action == "losses":
        losses = variables.losses(shell)
        return _Answer(losses=[f"{loss.name}, {loss.description}. Keep it with {loss.keep}" for loss in losses])
    session = extension.session_of(shell)
    session.begin()
    if action == "code":
        entry = session.treatment.entries.get(id)
        return _Answer(code=catalogue.code(entry.setting)) if entry else _Answer(error="That fix is no longer stored.")
    return _fix(session, id, value, preview=action != "fix")


def _fix(session: Session, id: str, value: str, preview: bool) -> _Answer:
    """The button may be in a notebook that somebody else wrote, so only this notebook's own offers are taken."""
    latest = session.clinic.latest()
    offers = [fix for fix in (latest.report.offers if latest else ()) if fix.id == id]
    fix = next((fix for fix in offers if value in (fix.value, *(choice.value for choice in fix.choices))), None)
    if latest is None or fix is None:
        return _Answer(error="This card is out of date. Run the cell again for a new one.")
    if preview:
        setting, kind = Setting(id, value), requests.case_of(latest.report).failure_kind
        too_late = fix.needs_restart if kind == "script" else not catalogue.works_at(setting, runtime.stage())
        # After a death no restart is needed, but every cell has to run again.
        return _Answer(title=catalogue.title(setting), restart=too_late or kind == "crash")
    outcome = requests.apply(session, id, value)
    message = Redactor.for_this_machine().text(outcome.message)
    return _Answer(error=message) if outcome.refused else _Answer(message=message)


@guarded
def show_death() -> None:
    extension.session_of(get_ipython()).begin()
