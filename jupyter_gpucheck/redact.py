"""Takes home folders, user and host names, secrets and control characters out of what gets shared."""

from __future__ import annotations

import getpass
import os
import re
import socket
from contextlib import suppress
from typing import Any, Iterable

from .report import Report

# These name nobody, and taking them out would garble paths such as site-packages/nvidia.
_COMMON_NAMES = frozenset(
    {"admin", "conda", "cpu", "cuda", "default", "driver", "gpu", "host", "jupyter", "keras", "kernel", "lib", "local"}
    | {"localhost", "memory", "notebook", "nvidia", "python", "root", "tensorflow", "user"}
)
# Our own identifiers, which must survive a user who is called "unknown".
_IDENTIFIERS = frozenset({"id", "cause", "status", "confidence", "trial", "state", "kind", "outcome", "language"})

_ESCAPES = re.compile(r"\x1b\[[0-?]{0,32}[ -/]{0,4}[@-~]|\x1b\][^\x07\x1b]{0,512}(?:\x07|\x1b\\)")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_SECRET_NAME = r"(?:token|secret|passw(?:or)?d|api[_-]?key|access[_-]?key|private[_-]?key|credentials?|signature)"
_RULES = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?s)-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----.*?(?:-----END [A-Z ]{0,20}KEY-----|\Z)", "<secret>"),
        (r"(?<=://)[^\s/@]{1,200}@", "<secret>@"),
        (r"(?i)\b(bearer|authorization: (?:basic|token)) [\w.~+/=-]{8,}", r"\1 <secret>"),
        (rf"""(?i)({_SECRET_NAME}\w{{0,20}}["']? ?[=:] ?)(?:"[^"\n]*"|'[^'\n]*'|[^\s"'&,;]+)""", r"\1<secret>"),
        (rf"(?i)(--[\w-]{{0,20}}{_SECRET_NAME} )\S+", r"\1<secret>"),
        (r"\b(?:hf_|gh[pousr]_|github_pat_|glpat-|sk-|xox[abp]-|AKIA|ASIA|AIza|eyJ)[\w.-]{16,}", "<secret>"),
        (r"(?i)\b[a-z]:[\\/]{1,2}Users[\\/]{1,2}(?:[^\\/\n'\":]{1,64}(?=[\\/])|[^\\/\s'\":]+)", "~"),
        (r"(?:/mnt/[a-z]/Users|/home\d?|/Users)/[^/\s'\":;,)]+", "~"),
        (r"\b[\w.+-]{1,64}@[A-Za-z][\w-]{0,63}(?:\.[\w-]+)*", "<user>@<host>"),
        (r"(hostname: |information for host: |on this host \()[\w.-]+", r"\1<host>"),
        (r"[\w.-]{1,64}(?=:\d+:\d+ \[\d+\] )", "<host>"),  # NCCL's prefix
        (r"\b(?!127\.)\d{1,3}(?:\.\d{1,3}){3}(?=:\d)", "<host>"),
    )
)


def printable(text: str) -> str:
    """The text without anything that a terminal would obey."""
    return _CONTROLS.sub("", _ESCAPES.sub("", text))


class Redactor:
    def __init__(self, home: str = "", users: Iterable[str] = (), hosts: Iterable[str] = ()) -> None:
        home = home.rstrip("/\\")
        homes = [(re.compile(rf"(?<![\w.-]){re.escape(home)}(?![\w.-])"), "~")] if len(home) > 3 else []
        self._rules = (*homes, *_RULES, *_name_rules(hosts, "<host>"), *_name_rules(users, "<user>"))

    @classmethod
    def for_this_machine(cls) -> Redactor:
        users = [os.environ.get("JUPYTERHUB_USER", "")]
        with suppress(KeyError, OSError, ImportError):  # a container's user may have no name
            users.append(getpass.getuser())
        host = socket.gethostname()
        return cls(os.path.expanduser("~"), users, (host, host.partition(".")[0]))

    def text(self, text: str) -> str:
        text = printable(text)
        for pattern, replacement in self._rules:
            text = pattern.sub(replacement, text)
        return text

    def report(self, report: Report) -> Report:
        # The admin's link is meant to be shown, though it may well name this host.
        return Report.from_dict({**self._data(report.to_dict()), "support_url": printable(report.support_url)})

    def _data(self, data: Any, key: str = "") -> Any:
        if isinstance(data, str):
            return printable(data) if key in _IDENTIFIERS or len(data) < 2 else self.text(data)
        if isinstance(data, list):
            return [self._data(each) for each in data]
        if isinstance(data, dict):
            return {name: self._data(each, name) for name, each in data.items()}
        return data


def _name_rules(names: Iterable[str], replacement: str) -> list[tuple[re.Pattern[str], str]]:
    rules = []
    for name in sorted({name for name in names if name and name.lower() not in _COMMON_NAMES}, key=len, reverse=True):
        if len(name) < 3 or name.isdigit():  # it could be any word or number, so only a folder of that name counts
            pattern = rf"(?<=[/\\]){re.escape(name)}(?=[/\\])"
        else:
            pattern = rf"(?<![^\W_]){re.escape(name)}(?![^\W_])"
        rules.append((re.compile(pattern), replacement))
    return rules
