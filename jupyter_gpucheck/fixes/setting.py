"""A fix as it is stored and applied."""

from __future__ import annotations

from typing import NamedTuple

HERE = "here"  # cpu-fallback's value for carrying on in this kernel


class Setting(NamedTuple):
    id: str
    value: str = ""
    paths: tuple[str, ...] = ()  # the libraries to load first, or XLA's folder
    device: str = ""  # the entry of CUDA_VISIBLE_DEVICES

    @property
    def outlasts_the_kernel(self) -> bool:
        return self.id != "free-memory" and self.value != HERE


class Refused(Exception):
    """A fix cannot be applied as asked. The message tells the user why."""
