"""Decides whether TensorFlow's running on the CPU deserves a word."""

from __future__ import annotations

import os

from ..evidence import host, libraries, runtime, subject, visibility
from ..evidence.records import Evidence
from ..report import Report, decode
from ..settings import Settings


def is_unexpected(settings: Settings) -> bool:
    """From files alone: a laptop without an NVIDIA GPU gets no probe."""
    if runtime.listed_gpus() or visibility.hides_on_purpose(os.environ.get("CUDA_VISIBLE_DEVICES")):
        return False
    process = subject.this_process()
    machine = host.describe(process)
    if machine.has_nvidia_hardware or machine.kernel_driver:
        return True
    driver = libraries.locate(process, None, libraries.spare_folders(process, machine, settings.library_folders))[0]
    return bool(driver.copies or (driver.path and not libraries.is_stand_in(driver.path)))


def is_worth_telling(report: Report) -> bool:
    """An image may carry the driver's libraries onto a machine that has no GPU."""
    machine = decode(Evidence, report.evidence, "evidence").host
    if machine is None or machine.system == "macOS" or not (report.findings or report.fixes):
        return False
    return bool(machine.has_nvidia_hardware) or all(finding.cause != "driver-missing" for finding in report.findings)
