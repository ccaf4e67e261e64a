"""Decides whether what a cell did is a GPU failure, and turns it into evidence. No exception is ever kept."""

from __future__ import annotations

import re
import traceback
from dataclasses import replace
from typing import Iterator, NamedTuple

from ..causes import MESSAGES
from ..causes.registry import BLAS, CONTEXT, CUDNN, GPU
from ..evidence.log import scan_text
from ..evidence.messages import Role
from ..evidence.records import Evidence, Failure, Sighting
from .commands import Command
from .record import Log

# After these, the process stays broken.
LASTING = frozenset({CUDNN, BLAS, CONTEXT})
_LOG_LINES = 40
FROM_TENSORFLOW = re.compile(r"[/\\](tensorflow(_core)?|keras|tf_keras)[/\\]")
_TENSORFLOW_OUTPUT = re.compile(r"(?i)tensorflow|keras|\.cc:\d+\]")
_NOT_THE_GPU = re.compile(
    r"No such file or directory|cannot find the (file|path)|Traceback \(most recent|undefined symbol"
)
_GPU_WORD = re.compile(r"(?i)(?<![\w/.:-])(gpu|cuda|cudnn|cublas|cusolver|cufft|cusparse|nccl|ptx|cubin)(?![\w/:-])")
_DEVICE_ERRORS = ("InternalError", "UnknownError", "NotFoundError", "UnimplementedError", "FailedPreconditionError")


class Incident(NamedTuple):
    evidence: Evidence
    cell: str = ""  # its digest
    device: int = 0
    command: str = ""
    signature: tuple[str, ...] = ()  # equal for the same failure


def text_of(error: BaseException) -> str:
    """Of the errors in its chain that come from TensorFlow; empty if none does."""
    if not isinstance(error, Exception):
        return ""
    texts = []
    for each in _chain(error):
        frames = [frame for frame, _ in traceback.walk_tb(each.__traceback__)]
        if any(kind.__name__ == "OpError" for kind in type(each).__mro__):
            texts.append(f"{type(each).__name__}: {getattr(each, 'message', '')}")
        elif frames and FROM_TENSORFLOW.search(frames[-1].f_code.co_filename):
            texts.append(f"{type(each).__name__}: {each}")
    # A graph error puts a long stack before its message.
    return "\n".join(text if len(text) < 8000 else f"{text[:2000]}\n…\n{text[-6000:]}" for text in texts)


def is_about_gpu(text: str, log: str = "") -> bool:
    """By the error's own words, so that a noisy log never brings a card for a missing file or a wrong shape."""
    topics = {MESSAGES[each.id].topic for each in failures(scan_text(text, MESSAGES.values()))}
    if topics - {GPU}:
        return True
    if _NOT_THE_GPU.search(text):
        return False
    if topics:
        return True
    words = re.sub(r"(?s)\[\[.*?\]\]|\{\{.*?\}\}|Detected at node.*\n\n|Arguments received by.*", "", text)
    if text.startswith(_DEVICE_ERRORS) and _GPU_WORD.search(words):
        return True
    # An internal error is never the user's mistake, and may say no more than "Failed to create session".
    return text.startswith("InternalError") and bool(failures(scan_text(log, MESSAGES.values())))


def from_exception(text: str, log: Log) -> Incident:
    own = scan_text(text, MESSAGES.values())
    evidence = with_log(log, Failure("exception", text[-1500:]), own)
    device = re.search(r"device:GPU:(\d{1,2})\b", text)
    signature = tuple(each.quote for each in failures(own)) or (text,)
    return Incident(evidence, device=int(device[1]) if device else 0, signature=signature)


def from_command(command: Command) -> Incident | None:
    if not _TENSORFLOW_OUTPUT.search(command.output):
        return None
    evidence = with_log(Log(current=command.output), Failure("script"))
    quotes = tuple(each.quote for each in failures(evidence.sightings))
    return Incident(evidence, command=command.line, signature=(command.line, *quotes)) if quotes else None


def with_log(log: Log, failure: Failure | None, sightings: tuple[Sighting, ...] = ()) -> Evidence:
    earlier = scan_text(log.earlier, MESSAGES.values(), "earlier")
    relevant = [each for each in earlier if each not in failures(earlier) or MESSAGES[each.id].topic in LASTING]
    unique: dict[tuple[str, str], Sighting] = {}
    for each in (*sightings, *scan_text(log.current, MESSAGES.values()), *relevant):
        unique.setdefault((each.id, each.quote), each)
    lines = [line[:400] for line in (log.earlier + log.current)[-20_000:].splitlines() if line.strip()]
    return Evidence(tuple(unique.values()), tuple(lines[-_LOG_LINES:]), failure)


def revive_lasting(evidence: Evidence) -> Evidence:
    """Counts the lasting failures of earlier cells as present ones."""
    lasting = failures(evidence.sightings)
    return replace(
        evidence, sightings=tuple(replace(s, source="log") if s in lasting else s for s in evidence.sightings)
    )


def failures(sightings: tuple[Sighting, ...]) -> list[Sighting]:
    return [each for each in sightings if MESSAGES[each.id].role is Role.FAILURE]


def _chain(error: BaseException) -> Iterator[BaseException]:
    pending: list[BaseException | None] = [error]
    seen: set[int] = set()
    while pending and len(seen) < 20:
        each = pending.pop(0)
        if each is not None and id(each) not in seen:
            seen.add(id(each))
            yield each
            # Keras hides the original from the traceback, but leaves it in __context__.
            pending += [each.__cause__, each.__context__]
            pending += each.exceptions if type(each).__name__ == "ExceptionGroup" else []  # type: ignore[attr-defined]
