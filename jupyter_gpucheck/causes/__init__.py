"""Pure functions from evidence to findings, one file for each family. Every file here is loaded."""

from ..discovery import import_modules_of
from .messages import MESSAGES
from .registry import CAUSES

import_modules_of(__name__)

__all__ = ["CAUSES", "MESSAGES"]
