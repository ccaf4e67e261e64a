"""Runs the Windows code under Wine, with Windows Python and TensorFlow 2.10. Arguments go to pytest."""

from __future__ import annotations

import hashlib
import os
import shutil
import subprocess
import sys

from environments import DEV, HOME, ROOT, WINDOWS, Lacking, prepare, require_compiler, run, start, uv

FOLDER = HOME / WINDOWS.name


def set_up() -> None:
    if not (shutil.which("wine") and shutil.which("x86_64-w64-mingw32-gcc")):
        raise Lacking("Wine and MinGW are needed. On Debian: apt install wine wine64 gcc-mingw-w64-x86-64-win32")
    if not shutil.which("micromamba"):
        raise Lacking("micromamba is needed, to fetch Python for Windows.")
    stamp, digest = FOLDER / "pins.sha256", hashlib.sha256(WINDOWS.pins.read_bytes()).hexdigest()
    if stamp.exists() and stamp.read_text() == digest:
        return
    print(f"Setting up .envs/{WINDOWS.name}", flush=True)
    shutil.rmtree(FOLDER, ignore_errors=True)
    version = WINDOWS.pythons[0]
    channel = ("--override-channels", "-c", "conda-forge")
    run("micromamba", "create", "-qy", "-p", FOLDER, "--platform", "win-64", *channel, f"python={version}")
    shutil.rmtree(FOLDER / "lib", ignore_errors=True)  # Wine would take it for Lib
    packages = FOLDER / "Lib/site-packages"
    target = ("--python-platform", WINDOWS.platform, "--python-version", version, "--target", packages)
    run(uv(), "pip", "install", "--quiet", "--no-deps", "--python", DEV.python, *target, "-r", WINDOWS.pins)
    (packages / "gpucheck.pth").write_text(f"Z:{ROOT}")
    stamp.write_text(digest)


def main() -> int:
    require_compiler()
    python = prepare(DEV)
    set_up()
    workers = str(min(len(os.sched_getaffinity(0)), 4))
    return subprocess.call(
        [python, "-m", "pytest", "-n", workers, "--all", "-m", "wine", "tests/windows", *sys.argv[1:]], cwd=ROOT
    )


if __name__ == "__main__":
    start(main)
