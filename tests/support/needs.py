"""What a test needs of the machine. A contributor's machine may lack it, and CI's may not."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ALLOWED = None  # the environments that this run may use; None for all


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def python_of(environment):
    """One of those in requirements/."""
    assert ALLOWED is None or environment in ALLOWED, f"a test that needs {environment} must be marked slow"
    if not (ROOT / ".envs" / environment / "pins.sha256").exists():
        lacking(f"the environment {environment} is not set up; scripts/test.py --all says why")
    return ROOT / ".envs" / environment / "bin" / "python"


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(f"{names[0]} is not installed")
