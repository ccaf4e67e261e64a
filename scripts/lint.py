"""All the checks that run no tests."""

from __future__ import annotations

import sys

from environments import DEV, ROOT, prepare, run, start


def main() -> int:
    programs = prepare(DEV).parent
    run(programs / "ruff", "check")
    run(programs / "ruff", "format", "--check")
    run(programs / "mypy")
    run(programs / "mypy", "--platform", "win32", "jupyter_gpucheck")
    run(programs / "lint-imports", "--no-cache", "--no-logo")
    run(sys.executable, ROOT / "scripts/labextension.py", "--check")
    return 0


if __name__ == "__main__":
    start(main)
