"""How a cause and a message are declared."""

from __future__ import annotations

from enum import IntEnum
from typing import TYPE_CHECKING, Callable, NamedTuple, Optional, Sequence, Union

from ..evidence.messages import Message, Role
from ..report import Confidence, Fix

if TYPE_CHECKING:
    from .case import Case


class Layer(IntEnum):
    """A fault in a lower layer echoes in those above it, so it is reported first."""

    DRIVER = 1
    DEVICE = 2
    INSTALL = 3
    MEMORY = 4
    PROGRAM = 5


class Verdict(NamedTuple):
    confidence: Confidence
    title: str
    explanation: str = ""
    evidence: Sequence[str] = ()  # empty strings are left out
    fixes: Sequence[Optional[Fix]] = ()
    settle: str = ""
    rank: int = 0  # among equally sure findings, lower comes first; then the layer decides


class Excluded(NamedTuple):
    reason: str


Answer = Union[Verdict, Excluded, None]
Argument = Callable[["Case"], Answer]


class Cause(NamedTuple):
    id: str
    layer: Layer
    topics: tuple[str, ...]
    argue: Argument


# What a failure can be about. GPU is a failure of no known kind, which any cause may explain.
GPU, NO_GPU, CUDNN, BLAS, MEMORY, LAUNCH, XLA = "gpu", "no-gpu", "cudnn", "blas", "memory", "launch", "xla"
CONTEXT, CONFIG, OP, COMMS = "context", "config", "op", "comms"
ANY_WORK = (NO_GPU, CUDNN, BLAS, LAUNCH, XLA, OP, COMMS)

CAUSES: dict[str, Cause] = {}
MESSAGES: dict[str, Message] = {}


def cause(id: str, layer: Layer, explains: tuple[str, ...]) -> Callable[[Argument], Argument]:
    """The function is asked when a failure has one of these topics, or when nothing has failed.

    Its docstring is its entry in docs/causes.md.
    """

    def register(argue: Argument) -> Argument:
        CAUSES[id] = Cause(id, layer, explains, argue)
        return argue

    return register


def failure(id: str, topic: str, *templates: str, unless_near: tuple[str, ...] = ()) -> Message:
    return _register(Message(id, Role.FAILURE, *templates, topic=topic, unless_near=unless_near))


def warning(id: str, *templates: str, unless_near: tuple[str, ...] = ()) -> Message:
    return _register(Message(id, Role.WARNING, *templates, unless_near=unless_near))


def fact(id: str, *templates: str) -> Message:
    return _register(Message(id, Role.CONTEXT, *templates))


def harmless(id: str, note: str, *templates: str) -> Message:
    return _register(Message(id, Role.HARMLESS, *templates, note=note))


def unrelated(id: str, *templates: str) -> Message:
    return _register(Message(id, Role.OTHER, *templates))


def _register(message: Message) -> Message:
    if MESSAGES.setdefault(message.id, message) is not message:
        raise ValueError(f"two messages have the id {message.id}")
    return message
