"""Reads what a dead kernel left, and decides whether the GPU may have killed it."""

from __future__ import annotations

import re
import time
from dataclasses import replace
from typing import NamedTuple

from ..causes.loading import LOAD_WAS_FATAL
from ..evidence.records import Evidence, Failure
from ..fixes import files
from . import incidents, record

_STALE_AFTER = 7 * 86_400
_FATAL_LINE = re.compile(r"(?m)^(?:F\d{4} |[\d :.-]+: F ).*")
_SIGNAL = re.compile(r"(?:Fatal Python error|Windows fatal exception): (.*)")
_FRAME = re.compile(r'(?m)^(Current thread|Thread) .*\n  File "(.*)", line')


class Death(NamedTuple):
    evidence: Evidence
    cell: str
    fixes: tuple[str, ...]  # those in effect
    # With nothing in the log, only a probe that fails can show that it was the GPU.
    needs_proof: bool = False


def last_cell(folder: str) -> str:
    """Empty if the record does not say."""
    try:
        return str(files.parse(_state(folder))["cell"])
    except (files.Damaged, KeyError):
        return ""


def _state(folder: str) -> bytes:
    return record.read(folder, "cell").partition(b"\n")[0]


def examine(folder: str) -> Death | None:
    """None for a restart, a kill, and any death that does not point at the GPU. Raises `files.Damaged`."""
    state = _state(folder)
    if not state or time.time() - record.last_used(folder) > _STALE_AFTER:
        return None
    fields = files.parse(state)
    try:
        cell, fixes = str(fields["cell"]), tuple(map(str, fields["fixes"]))
        log = record.read_log(folder, int(fields["log_start"]))
    except (KeyError, TypeError, ValueError):
        raise files.Damaged("is damaged") from None
    fault = record.read(folder, "fault").decode(errors="replace")
    fatal_line, signal = _FATAL_LINE.findall(log.current)[-1:], _SIGNAL.findall(fault)[-1:]
    lines = [line.strip() for line in cell.splitlines() if line.strip()]
    failure = Failure("crash", "".join(fatal_line)[:600] or "".join(signal), " ⏎ ".join(lines[:6])[:300])
    if not fatal_line and not signal and record.exists(folder, "out-of-memory"):
        return Death(Evidence(failure=replace(failure, host_out_of_memory=True)), cell, fixes)
    evidence = incidents.with_log(log, failure)
    # cuDNN ends the process itself when it cannot load one of its parts.
    gave_up = [each for each in evidence.sightings if each.id == LOAD_WAS_FATAL.id and each.source == "log"]
    if not (fatal_line or gave_up or (signal and _died_in_tensorflow(fault))):
        return None
    if gave_up and not fatal_line:
        evidence = replace(evidence, failure=replace(failure, text=gave_up[0].quote))
    if any(each.source == "log" for each in incidents.failures(evidence.sightings)):
        return Death(evidence, cell, fixes)
    if fatal_line:  # it names its own reason, and that is not the GPU
        return None
    if incidents.failures(evidence.sightings):  # trying again after cuDNN has failed can be fatal
        return Death(incidents.revive_lasting(evidence), cell, fixes)
    return Death(evidence, cell, fixes, needs_proof=True) if fields.get("quiet") else None


def _died_in_tensorflow(fault: str) -> bool:
    """If one of TensorFlow's own threads crashed, it has no Python stack, and the main thread's, the last, counts."""
    innermost = _FRAME.findall(fault[fault.rfind("Fatal Python error") :] if "Fatal Python error" in fault else fault)
    file = next((file for kind, file in innermost if kind == "Current thread"), innermost[-1][1] if innermost else "")
    return bool(incidents.FROM_TENSORFLOW.search(file))
