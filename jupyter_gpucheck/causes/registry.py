"""How a cause is declared, and what it can answer."""

from __future__ import annotations

from enum import IntEnum
from typing import Callable, NamedTuple, Optional, Sequence, Union

from ..report import Confidence, Fix
from .case import Case


class Layer(IntEnum):
    """A fault in a lower layer echoes in those above it, so it is reported first."""

    DRIVER = 1
    DEVICE = 2
    INSTALL = 3
    MEMORY = 4
    PROGRAM = 5


class Verdict(NamedTuple):
    """The last two fields order it among equally sure verdicts. Each names causes, or whole layers of them."""

    confidence: Confidence
    title: str
    explanation: str = ""
    evidence: Sequence[str] = ()  # empty strings are left out
    fixes: Sequence[Optional[Fix]] = ()
    settle: str = ""
    explains: Sequence[Union[str, Layer]] = ()  # if this is so, what speaks for those is only its echo
    yields_to: Sequence[Union[str, Layer]] = ()  # those account for the same evidence more directly, or more often


class Excluded(NamedTuple):
    reason: str


Answer = Union[Verdict, Excluded, None]
Argument = Callable[[Case], Answer]


class Cause(NamedTuple):
    id: str
    layer: Layer
    topics: tuple[str, ...]
    argue: Argument


CAUSES: dict[str, Cause] = {}


def cause(id: str, layer: Layer, topics: tuple[str, ...]) -> Callable[[Argument], Argument]:
    """The function is asked when a failure has one of these topics, or when nothing has failed.

    Its docstring is its entry in docs/causes.md.
    """

    def register(argue: Argument) -> Argument:
        CAUSES[id] = Cause(id=id, layer=layer, topics=topics, argue=argue)
        return argue

    return register
