"""Changes a variable of this process, reversibly."""

from __future__ import annotations

import os
from typing import Callable


def set_variable(name: str, value: str) -> Callable[[], None]:
    """Returns how to put it back, which leaves a value that the user has set since."""
    before = os.environ.get(name)
    os.environ[name] = value

    def restore() -> None:
        if os.environ.get(name) == value:
            del os.environ[name]
            os.environ.update({} if before is None else {name: before})

    return restore
