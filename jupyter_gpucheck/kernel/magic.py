"""`%gpucheck`."""

from __future__ import annotations

from typing import TYPE_CHECKING

from IPython.core.error import UsageError

from ..settings import FIX_IDS
from ..words import listing
from . import requests
from .guard import describe_fault, tell

if TYPE_CHECKING:
    from .session import Session

HELP = """\
%gpucheck [--quick | --deep]   check this kernel and machine now
%gpucheck last                 show the latest diagnosis again, also that of a kernel that died
%gpucheck fix ID [VALUE]       apply a fix, and keep it for this notebook
%gpucheck undo [ID]            remove that fix, or all of this notebook's
%gpucheck off, %gpucheck on    stop and resume automatic diagnosis

The fixes:
  memory-growth          take GPU memory only as it is needed
  memory-limit MB        take at most this much
  cpu-fallback [here]    run on the CPU; with `here`, in this kernel and without a restart
  select-gpu N           use only this GPU, as the card numbers them
  free-memory            drop the tensors that old tracebacks hold
  library-path [FOLDER]  load NVIDIA's libraries from where they are
  xla-cuda-dir [FOLDER]  tell XLA where libdevice and ptxas are"""


def run(session: Session, line: str) -> None:
    try:
        _run(session, *line.partition(" #")[0].split(None, 2))
    except UsageError:
        raise
    except Exception as error:
        tell(describe_fault(error))


def _run(session: Session, command: str = "", subject: str = "", value: str = "") -> None:
    if command == "fix" and subject:
        outcome = requests.apply(session, subject, value.strip().strip("\"'"))
        if outcome.refused:
            raise UsageError(outcome.message)
        tell(outcome.message)
    elif command == "undo" and not value:
        _undo(session, subject)
    elif subject or command == "fix":
        raise UsageError(f"%gpucheck {command} does not take these arguments.\n\n{HELP}")
    elif command in ("", "--quick", "--deep"):
        session.clinic.check(command[2:] or None)
    elif command == "last":
        latest = session.clinic.latest()
        if latest:
            session.clinic.present(latest.report)
        else:
            tell("this notebook has no diagnosis yet. %gpucheck makes one.")
    elif command in ("on", "off"):
        session.automatic = command == "on"
        tell(f"automatic diagnosis is {command}.")
    elif command in ("help", "--help", "-h"):
        print(HELP)
    else:
        raise UsageError(f"%gpucheck does not know {command!r}.\n\n{HELP}")


def _undo(session: Session, id: str) -> None:
    if id and id not in FIX_IDS:
        raise UsageError(f"There is no fix {id!r}. The fixes are {listing(FIX_IDS)}.")
    ids = [each for each in session.treatment.undoable() if id in ("", each)]
    if not ids:
        tell(f"{id} is not active in this notebook." if id else "this notebook has no fixes.")
    for each in ids:
        tell(f"{each} is removed" + ("." if session.treatment.undo(each) else ", from the next restart on."))
