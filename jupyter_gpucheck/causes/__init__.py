"""Pure functions from evidence to findings, one file for each family. Importing a family registers it."""

from . import builds, compiler, cudnn, devices, driver, libraries, memory, noise, program
from .registry import CAUSES, MESSAGES

__all__ = [
    "CAUSES",
    "MESSAGES",
    "builds",
    "compiler",
    "cudnn",
    "devices",
    "driver",
    "libraries",
    "memory",
    "noise",
    "program",
]
