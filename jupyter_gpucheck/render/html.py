"""For a notebook's output."""

from __future__ import annotations

import functools
import os

import jinja2

from ..report import Report
from ..words import size
from . import markdown
from .text import MARKS, memory_line


def render(report: Report, notice: str = "", restart_button: bool = False) -> str:
    """`notice` says what a click has just done."""
    return template().render(
        report=report,
        notice=notice,
        restart_button=restart_button,
        markdown=markdown.render(report) if report.complete else "",
    )


@functools.lru_cache(maxsize=None)
def template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(os.path.dirname(__file__))
    environment = jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.globals.update(size=size, marks=MARKS, memory_line=memory_line)
    return environment.get_template("card.html")
