"""Writes docs/causes.md from the code. Run it with the Python in .envs/dev."""

from __future__ import annotations

import inspect
import re
from pathlib import Path
from typing import Iterator

from jupyter_gpucheck.causes import CAUSES, MESSAGES
from jupyter_gpucheck.causes.registry import Cause, Layer
from jupyter_gpucheck.evidence.messages import Message, Role

PATH = Path(__file__).resolve().parent.parent / "docs/causes.md"
_INTRODUCTION = """\
# Causes

<!-- Written by scripts/causes_reference.py from jupyter_gpucheck/causes. -->

A finding is `confirmed` when a probe, a trial or an unambiguous message shows it, and otherwise `likely` or `possible`.
Findings are ordered by that, and then from the driver upwards, as they are here, since a fault in a lower layer echoes
in those above. Beside a confirmed finding, unconfirmed ones are left out. A GPU failure that no cause explains has the
status `unknown`."""
_HEADINGS = {
    Layer.DRIVER: "The driver and the hardware",
    Layer.DEVICE: "Access to the GPU",
    Layer.INSTALL: "The installation",
    Layer.MEMORY: "At run time",
    Layer.PROGRAM: "The program",
}


def _signs(cause: Cause) -> list[str]:
    """The messages that the cause reads, without the symptoms that many share."""
    found = [cause.argue.__globals__.get(name) for name in cause.argue.__code__.co_names]
    messages = [each for each in found if isinstance(each, Message) and each.role in (Role.FAILURE, Role.WARNING)]
    return [re.sub(r"\{[\w:]*\}", "…", each.templates[0].text) for each in messages]


def _paragraphs() -> Iterator[str]:
    yield _INTRODUCTION
    for layer, heading in _HEADINGS.items():
        yield f"## {heading}"
        for cause in (CAUSES[id] for id in sorted(CAUSES) if CAUSES[id].layer is layer):
            yield f"### `{cause.id}`"
            yield inspect.getdoc(cause.argue) or ""
            yield "\n".join(f"- `{sign}`" for sign in _signs(cause))
    yield "## Harmless lines"
    yield "\n".join(f"- {message.note}" for message in MESSAGES.values() if message.role is Role.HARMLESS)


def reference() -> str:
    return "\n\n".join(filter(None, _paragraphs())) + "\n"


if __name__ == "__main__":
    PATH.write_text(reference(), encoding="utf-8")
