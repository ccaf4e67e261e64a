"""Which notebook this kernel serves, across renames and restarts."""

from __future__ import annotations

import functools
import os
import re
from collections import deque
from contextlib import suppress
from typing import Any

from ..notebooks import identity, ipynb
from ..notebooks.identity import Identity, Match
from ..places import absolute

# As Jupyter names them. A connection file with a name of the user's choice may serve one notebook after another.
_KERNEL_FILE = re.compile(r"(?:kernel-([0-9a-f-]{36})|(tmp\w{8}))\.json")


class Notebook:
    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._found: Identity | None = None
        self._cell_ids: deque[str] = deque(maxlen=50)  # of those that ran last, which may not have been saved yet

    def note_cell(self, id: str | None) -> None:
        if id:
            self._cell_ids.append(id)

    def locate(self) -> Identity:
        """Without its saved cells. From the first call on, it holds on to the notebook's file."""
        known = self._found or self._as_started()
        path = self._present_path(known)
        if path:
            known = known._replace(path=path, file=ipynb.file_id(path))
        self._found = known
        return known._replace(cells=tuple(self._cell_ids))

    def identity(self) -> Identity:
        found = self.locate()
        saved = ipynb.cells_of(found.path) if found.file == ipynb.file_id(found.path) else ()
        return found._replace(cells=tuple(dict.fromkeys((*found.cells, *saved))))

    def best_of(self, folders: list[str]) -> list[str]:
        """Those that belong to this notebook, the surest first, and otherwise in their order."""
        if not folders:
            return []
        found = self.locate()
        saved_cells = functools.lru_cache(None)(lambda: ipynb.cells_of(found.path))
        matches = {folder: identity.match(folder, found, saved_cells) for folder in folders}
        return sorted((each for each in folders if matches[each] > Match.NONE), key=lambda each: -matches[each])

    def _as_started(self) -> Identity:
        """VS Code makes a new connection file at each restart, so that names a notebook only if nothing else does."""
        application = getattr(getattr(self._shell, "kernel", None), "parent", None)
        connection = os.path.basename(getattr(application, "connection_file", ""))
        kernel = _KERNEL_FILE.fullmatch(connection)
        named = self._shell.user_ns.get("__vsc_ipynb_file__") or os.environ.get("JPY_SESSION_NAME")
        return Identity(
            path=absolute(str(named)) if named else connection or f"terminal in {absolute(os.curdir)}",
            user=os.environ.get("JUPYTERHUB_USER", ""),
            kernel=(kernel[1] or kernel[2]) if kernel else "",
        )

    def _present_path(self, known: Identity) -> str:
        """Empty if the file cannot be found."""
        listed = identity.path_by_server(known.kernel, os.environ)
        if os.path.isfile(listed):
            return listed
        if known.file:
            return ipynb.follow(known.path, known.file)
        if not os.path.isabs(known.path):
            return ""
        return self._renamed_before_loading(known.path) or known.path

    def _renamed_before_loading(self, started_as: str) -> str:
        """A neighbour that has changed since the kernel began, and has taken over this kernel's cells."""
        neighbours = ipynb.neighbours(started_as) if self._cell_ids else []
        if not neighbours:
            return ""
        import psutil

        began = psutil.Process().create_time() - 2  # that clock is good to about a second
        with suppress(OSError):
            changed = [path for path in neighbours if os.path.getctime(path) > began]
            holders = [path for path in changed if self._has_our_cells(path)]
            if holders and not self._has_our_cells(started_as):
                return holders[0]
        return ""

    def _has_our_cells(self, path: str) -> bool:
        return not set(self._cell_ids).isdisjoint(ipynb.cells_of(path))
