"""Finds known messages in a log of any size, in linear time and constant memory."""

from __future__ import annotations

import re
from typing import Iterable, Iterator

from msgspec.structs import replace

from .messages import Message
from .records import Sighting, Source

_WINDOW = 1 << 19
_OVERLAP = 1 << 13  # longer than any message, with the text around it that can veto it
_MOST_PER_MESSAGE = 16

_COLOUR = re.compile(rb"\x1b\[[0-?]{0,32}[ -/]{0,4}[@-~]")
_COLOUR_STAND_INS = (b"\\u001b[", b"\\x1b[", b"\\033[", b"#033[", b"^[", "\ufffd[".encode(), "\u241b[".encode())
_SPELLINGS = {
    **dict.fromkeys(_COLOUR_STAND_INS, b"\x1b["),
    b"\\'": b"'",
    b'\\"': b'"',
    b"&#39;": b"'",
    b"&quot;": b'"',
    b"&lt;": b"<",
    b"&gt;": b">",
    b"\\_": b"_",  # Markdown
    "\u00a0".encode(): b" ",
    "\u2018".encode(): b"'",
    "\u2019".encode(): b"'",
    "\u201c".encode(): b'"',
    "\u201d".encode(): b'"',
    b"\r\n": b"\n",
    b"\r": b"\n",
}
# A line break inside a JSON string, but not the start of a Windows folder such as \nvidia.
_ESCAPED_BREAK = re.compile(rb"\\(?:r\\n|n(?![a-z])|t(?![a-z]))")
_PREFIX = re.compile(
    rb"""\n(?:
        [ ]{0,3}>[ >]{0,8}                                                       # a Markdown quote
      | [\w.-]{1,60}[ ]{1,30}\|[ ]                                               # Docker Compose
      | \d{4}-\d\d-\d\dT[\d:.]{8,20}(?:Z|[+-][\d:]{4,5})[ ](?:std...[ ][FP][ ])?  # Docker, Kubernetes, CI
      | (?:[A-Z][a-z]{2}[ ]{1,2}\d{1,2}[ ][\d:.]{8,15}[ ])?[\w.-]{1,64}[ ][\w.@-]{1,64}\[\d{1,8}\]:[ ]  # journald
      | \[[DIWEC][ ][\d:. -]{8,26}[ ]\w{1,30}\][ ]                               # Jupyter
      | \([\w. ]{0,40}pid=\d{1,8}[^)\n]{0,40}\)[ ]                               # Ray
      | \[\d{1,4},\d{1,4}\]<std...>:                                             # MPI
    ){1,3}""",
    re.VERBOSE,
)
# The prefixes of TensorFlow's own log. Any other line may be the user's: a traceback with its source, or a print.
_NATIVE_LINE = re.compile(r"(?m)^(?:[IWEF]\d{4} [\d:.]+ +\d+|[\d :.-]{19,30}: [IWEF]) \S+\.(?:cc|h|cpp):\d+\] .*")
_LETTERS_ONLY = bytes(byte if 97 <= byte <= 122 else 32 for byte in range(256))


def scan(chunks: Iterable[bytes], messages: Iterable[Message], source: Source = "log") -> tuple[Sighting, ...]:
    """Each distinct sighting once, in the order of the messages."""
    found: dict[Message, dict[str, Sighting]] = {message: {} for message in messages}
    for text, span in _windows(chunks):
        lowered = text.lower()
        unwrapped = b"".join(map(bytes.strip, lowered.split(b"\n")))
        vocabulary = b" ".join(set(unwrapped.translate(_LETTERS_ONLY).split()))
        for message, distinct in found.items():
            if len(distinct) >= _MOST_PER_MESSAGE:
                continue
            for sighting in message.find(text, lowered, vocabulary, span):
                distinct.setdefault(sighting.quote, sighting)
                if len(distinct) >= _MOST_PER_MESSAGE:
                    break
    return tuple(replace(each, source=source) for distinct in found.values() for each in distinct.values())


def scan_text(text: str, messages: Iterable[Message], source: Source = "log") -> tuple[Sighting, ...]:
    pieces = (text[start : start + _WINDOW].encode(errors="replace") for start in range(0, len(text), _WINDOW))
    return scan(pieces, messages, source)


def native_lines(text: str) -> list[str]:
    return _NATIVE_LINE.findall(text)


def _windows(chunks: Iterable[bytes]) -> Iterator[tuple[bytes, range]]:
    """Clean stretches of text, each with the span in which it answers for matches; the rest is its neighbours'."""
    before, pending = b"", b"\n"
    for chunk in chunks:
        pending += chunk
        while len(pending) >= _WINDOW + 2 * _OVERLAP:
            # Cutting before a line break keeps that line's prefix and colour codes whole.
            cut = max(pending.rfind(mark, _WINDOW, _WINDOW + _OVERLAP) for mark in (b"\n", b"\r"))
            cut = cut if cut > 0 else _WINDOW
            own, pending = _clean(pending[:cut]), pending[cut:]
            yield before + own + _clean(pending[:_OVERLAP]), range(len(before), len(before) + len(own))
            before = own[-_OVERLAP:]
    text = before + _clean(pending)
    yield text, range(len(before), len(text))


def _clean(text: bytes) -> bytes:
    for spelling, plain in _SPELLINGS.items():
        if spelling[:1] in text:
            text = text.replace(spelling, plain)
    if b"\\" in text:
        text = _ESCAPED_BREAK.sub(b"\n", text)
    if b"\x1b" in text:
        text = _COLOUR.sub(b"", text)
    return _PREFIX.sub(b"\n", text)
