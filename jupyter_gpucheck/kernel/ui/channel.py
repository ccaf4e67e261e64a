"""The lab extension's requests, and the answers to them. Cards and their wording stay in the kernel."""

from __future__ import annotations

import json
from typing import Any, Callable

from ...report import Loss
from ..guard import shareable
from .protocol import Actions


class Reply:
    def __init__(self, **fields: Any) -> None:
        self._fields = fields

    def _repr_json_(self) -> dict[str, Any]:
        return self._fields


def answer(
    request: str, actions: Callable[[], Actions], dead_cell: Callable[[], str], losses: Callable[[], tuple[Loss, ...]]
) -> Reply:
    fields = json.loads(request)
    action, id, value = (str(fields.get(name, "")) for name in ("action", "id", "value"))
    if action == "death":
        return Reply(cell=dead_cell())
    if action == "losses":
        return Reply(losses=[f"{loss.name}, {loss.description}. Keep it with {loss.keep}" for loss in losses()])
    if action == "code":
        code = actions().code(id)
        return Reply(code=code) if code else Reply(error="That fix is no longer stored.")
    return _fix(actions(), id, value, apply=action == "fix")


def _fix(actions: Actions, id: str, value: str, apply: bool) -> Reply:
    """The button may be in a notebook that somebody else wrote, so only this notebook's own offers are taken."""
    preview = actions.preview(id, value)
    if preview is None:
        return Reply(error="This card is out of date. Run the cell again for a new one.")
    if not apply:
        return Reply(title=preview.title, restart=preview.restart)
    outcome = actions.apply(id, value)
    message = shareable(outcome.message)
    return Reply(error=message) if outcome.refused else Reply(message=message)
