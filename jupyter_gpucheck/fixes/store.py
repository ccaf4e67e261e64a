"""What a notebook keeps between kernels: its fixes with their results, and its latest report.

Each is a file of its own, so two kernels never overwrite each other's different fixes.
"""

from __future__ import annotations

import os
import time
from contextlib import suppress
from typing import Any, Callable, NamedTuple

from .. import places
from ..settings import FIX_IDS
from . import files
from .setting import Setting

_DAY = 86_400
# A machine changes, so a fix that failed deserves another try.
_FAILURE_COUNTS_FOR = 7 * _DAY


class Entry(NamedTuple):
    setting: Setting
    enabled: bool = True
    trial: str = "untried"
    cell: str = ""  # a digest of the cell that failed
    topics: tuple[str, ...] = ()  # of that failure
    time: float = 0


class Store:
    def __init__(self, key: str, complain: Callable[[str], None]) -> None:
        self._key, self._complain = key, complain

    def entries(self) -> dict[str, Entry]:
        found = {}
        for id in FIX_IDS:
            entry = self._read(f"fix-{id}.json", _entry)
            if entry and entry.trial == "failed" and time.time() - entry.time > _FAILURE_COUNTS_FOR:
                entry = entry._replace(trial="untried", cell="", topics=()) if entry.enabled else None
            if entry and entry.setting.id == id:
                found[id] = entry
        return found

    def save(self, entry: Entry) -> None:
        fields = {**entry.setting._asdict(), **entry._asdict(), "time": time.time()}
        del fields["setting"]
        self._write(f"fix-{entry.setting.id}.json", fields)

    def forget(self, id: str) -> None:
        for folder in self._folders():
            with suppress(FileNotFoundError, NotADirectoryError):
                os.unlink(os.path.join(folder, f"fix-{id}.json"))

    def latest(self, parse: Callable[[dict[str, Any]], Any]) -> Any:
        return self._read("latest.json", parse)

    def save_latest(self, content: dict[str, Any]) -> None:
        with suppress(OSError):  # the card is on the screen all the same
            self._write("latest.json", content)

    def _folders(self) -> list[str]:
        """The second serves when the home folder is read-only or full."""
        folders = [places.notebook_folder(self._key)]
        with suppress(OSError):
            folders.append(os.path.join(places.temporary_home(), f"notebook-{self._key}"))
        return folders

    def _write(self, name: str, content: dict[str, Any]) -> None:
        first, *fallback = (os.path.join(folder, name) for folder in self._folders())
        try:
            files.write(first, content)
        except OSError:
            if not fallback:
                raise
            files.write(fallback[0], content)
        else:
            with suppress(OSError, IndexError):
                os.unlink(fallback[0])

    def _read(self, name: str, parse: Callable[[dict[str, Any]], Any]) -> Any:
        # A fallback copy exists only while it is the newer one.
        for path in filter(os.path.exists, (os.path.join(folder, name) for folder in reversed(self._folders()))):
            try:
                return parse(files.read(path))
            except files.Damaged as error:
                self._complain(f"{path} {error}, and is ignored.")
            except (KeyError, TypeError, ValueError):
                self._complain(f"{path} is damaged, and is ignored.")
        return None


def _entry(fields: dict[str, Any]) -> Entry:
    texts = [fields[name] for name in ("id", "value", "device", "cell")] + [*fields["paths"], *fields["topics"]]
    if not all(isinstance(text, str) for text in texts) or fields["trial"] not in ("untried", "worked", "failed"):
        raise ValueError
    setting = Setting(fields["id"], fields["value"], tuple(fields["paths"]), fields["device"])
    needs = {"memory-limit": setting.value.isdecimal(), "select-gpu": setting.device}
    if not needs.get(setting.id, setting.paths or setting.id not in ("library-path", "xla-cuda-dir")):
        raise ValueError
    enabled, topics = bool(fields["enabled"]), tuple(fields["topics"])
    return Entry(setting, enabled, fields["trial"], fields["cell"], topics, float(fields["time"]))
