"""A `!` command ran TensorFlow, which failed on the GPU."""

from __future__ import annotations

import os
import re
from contextlib import suppress

from ...evidence.records import Failure
from ...settings import GpuCheck
from .. import command_line
from ..cell_run import CellRun, Command, Log
from ..incident import Incident, evidence_from, failures
from .registry import trigger

_TENSORFLOW_OUTPUT = re.compile(r"(?i)tensorflow|keras|\.cc:\d+\]")
_ERROR_LINE = re.compile(r"\.cc:\d+\] |Error: .{10}")
_MOST_OLD_ERRORS = 500
_MOST_QUOTED_FILES = 20
_QUOTED_BYTES = 1 << 20


@trigger
def failed_script(run: CellRun, settings: GpuCheck) -> Incident | None:
    command = run.failed_command
    if command is None or not _TENSORFLOW_OUTPUT.search(command.output):
        return None
    launch = command_line.read(command.line, command.folder)
    if not launch.program:
        return None
    is_known = launch.interpreter is not None and bool(launch.interpreter.python)
    failure = Failure("script", program="" if is_known else launch.program)
    evidence = evidence_from(Log(current=_new_output(command, launch.quoted_files)), failure)
    quotes = [each.quote for each in failures(evidence.sightings)]
    if not quotes:
        return None
    return Incident(
        evidence=evidence,
        signature=(command.line, *quotes),
        interpreter=launch.interpreter,
        probe=launch.interpreter is not None,
    )


def _new_output(command: Command, quoted_files: tuple[str, ...]) -> str:
    """Without the lines of old files that the command has only shown, as in `cat old.log; python plot.py`."""
    old: list[str] = []
    for path in filter(os.path.isfile, quoted_files[:_MOST_QUOTED_FILES]):
        with suppress(OSError), open(path, "rb") as file:
            if os.path.getmtime(path) < command.started - 1:  # a file's clock is coarser than ours
                file.seek(max(os.path.getsize(path) - _QUOTED_BYTES, 0))
                old += file.read().decode(errors="replace").splitlines()
    exact = set(old)
    # A program may put something before a line, or cut off its end.
    starts = {line.strip()[:100] for line in list(filter(_ERROR_LINE.search, old))[-_MOST_OLD_ERRORS:]}
    lines = command.output.splitlines()
    return "\n".join(line for line in lines if line not in exact and not any(start in line for start in starts))
