"""What the user can ask of gpucheck."""

from __future__ import annotations

from typing import NamedTuple, Protocol


class Outcome(NamedTuple):
    message: str
    needs_restart: bool = False
    refused: bool = False


class Preview(NamedTuple):
    title: str
    restart: bool  # whether the cells have to run again in a new kernel


class Actions(Protocol):
    def check(self, depth: str | None) -> None: ...

    def set_automatic(self, on: bool) -> None: ...

    def show_last(self) -> bool:
        """False if there is no diagnosis yet."""

    def apply(self, id: str, value: str) -> Outcome: ...

    def undo(self, id: str) -> dict[str, bool]:
        """Without an id, all. Says of each fix that was removed whether it has ended without a restart."""

    def preview(self, id: str, value: str) -> Preview | None:
        """None unless the latest diagnosis offers that fix."""

    def code(self, id: str) -> str:
        """Empty if this notebook does not have that fix."""
