"""The report: the one record that every card, command and function shows, and its JSON.

Reading is tolerant, since saved reports must open in every later release: an unknown field is skipped and a missing
one takes its default. So give each new field a default, and never change the type of an old one.
"""

from __future__ import annotations

import dataclasses
import functools
import json
import typing
from dataclasses import dataclass, field
from typing import Any, Dict, Literal, Tuple, TypeVar, Union

SCHEMA = 1
MIME_TYPE = "application/vnd.gpucheck.report+json"

Status = Literal["problem", "ok", "not-gpu", "unknown"]
Confidence = Literal["confirmed", "likely", "possible"]
Trial = Literal["worked", "failed", "untried"]
CheckState = Literal["passed", "failed", "running", "skipped", "unknown"]
Record = TypeVar("Record")


@dataclass(frozen=True)
class Choice:
    value: str
    label: str


@dataclass(frozen=True)
class Fix:
    id: str
    title: str = ""
    trial: Trial = "untried"
    needs_restart: bool = False
    applies: bool = False  # false for advice, which gpucheck never runs
    value: str = ""
    choices: Tuple[Choice, ...] = ()
    detail: str = ""
    code: str = ""
    language: str = "python"

    @property
    def command(self) -> str:
        return f"%gpucheck fix {self.id} {self.value}".rstrip()


@dataclass(frozen=True)
class Finding:
    cause: str
    confidence: Confidence
    title: str = ""
    explanation: str = ""
    evidence: Tuple[str, ...] = ()
    fixes: Tuple[Fix, ...] = ()
    settle: str = ""  # what would make an open finding sure


@dataclass(frozen=True)
class Attempt:
    id: str
    trial: Trial
    value: str = ""


@dataclass(frozen=True)
class Check:
    state: CheckState
    text: str


@dataclass(frozen=True)
class RuledOut:
    reason: str
    cause: str = ""


@dataclass(frozen=True)
class Share:
    """One part of a GPU's memory."""

    kind: Literal["used", "reserved", "others", "unattributed", "free"]
    label: str
    mb: int


@dataclass(frozen=True)
class GpuMemory:
    index: int
    name: str
    total_mb: int
    shares: Tuple[Share, ...] = ()
    holders: Tuple[str, ...] = ()


@dataclass(frozen=True)
class Loss:
    """A large variable that a restart would lose."""

    name: str
    description: str
    keep: str


@dataclass(frozen=True)
class Report:
    schema: int = SCHEMA
    status: Status = "ok"
    complete: bool = True
    summary: str = ""
    findings: Tuple[Finding, ...] = ()
    tried: Tuple[Attempt, ...] = ()
    fixes: Tuple[Fix, ...] = ()
    notes: Tuple[str, ...] = ()
    context: Tuple[str, ...] = ()  # what happened: the fatal line, the cell, a fix that did not help
    checks: Tuple[Check, ...] = ()
    ruled_out: Tuple[RuledOut, ...] = ()
    gpus: Tuple[GpuMemory, ...] = ()
    losses: Tuple[Loss, ...] = ()
    support_url: str = ""
    version: str = ""
    evidence: Dict[str, Any] = field(default_factory=dict)

    @property
    def offers(self) -> tuple[Fix, ...]:
        """The fixes that gpucheck can apply, best first, each once."""
        unique: dict[tuple[str, str], Fix] = {}
        for fix in (*(fix for finding in self.findings for fix in finding.fixes), *self.fixes):
            if fix.applies:
                unique.setdefault((fix.id, fix.value), fix)
        return tuple(unique.values())

    def to_dict(self) -> dict[str, Any]:
        """The report as JSON data, as `report.schema.json` describes it."""
        return typing.cast("dict[str, Any]", encode(self))

    def to_json(self) -> str:
        return json.dumps(self.to_dict(), indent=2)

    @classmethod
    def from_dict(cls, data: Any) -> Report:
        """Raises ValueError, naming the fault, if the data is not a report that this release can read."""
        if not isinstance(data, dict) or not {"schema", "status"} <= data.keys():
            raise ValueError("this is not a gpucheck report")
        if decode(int, data["schema"], "report.schema") > SCHEMA:
            raise ValueError(f"this report has format {data['schema']}, which needs a newer gpucheck")
        return decode(cls, data, "report")


def encode(value: Any) -> Any:
    if value is None or isinstance(value, (str, int, float)):
        return value
    if isinstance(value, dict):
        return {key: encode(each) for key, each in value.items()}
    if isinstance(value, (tuple, list)):
        return [encode(each) for each in value]
    return {each.name: encode(getattr(value, each.name)) for each in dataclasses.fields(value)}


def decode(kind: type[Record], data: Any, where: str) -> Record:
    return typing.cast(Record, _decode(kind, data, where))


@functools.lru_cache(maxsize=None)
def _field_types(record: Any) -> dict[str, Any]:
    return typing.get_type_hints(record)


def _decode(kind: Any, data: Any, where: str) -> Any:
    origin, arguments = typing.get_origin(kind), typing.get_args(kind)
    if kind is Any:
        return data
    if origin is Union:  # always Optional
        return None if data is None else _decode(arguments[0], data, where)
    if origin is Literal and data in arguments:
        return data
    if origin is tuple and isinstance(data, list):
        return tuple(_decode(arguments[0], each, where) for each in data)
    if origin is dict and isinstance(data, dict):
        return {key: _decode(arguments[1], each, f"{where}.{key}") for key, each in data.items()}
    if isinstance(kind, type) and dataclasses.is_dataclass(kind) and isinstance(data, dict):
        types = _field_types(kind)
        known = {name: _decode(types[name], each, f"{where}.{name}") for name, each in data.items() if name in types}
        try:
            return kind(**known)
        except TypeError:
            raise ValueError(f"{where} lacks a field") from None
    if type(data) is kind:
        return data
    raise ValueError(f"{where} cannot be {json.dumps(data)[:40]}")
