"""The admin's settings: `c.GpuCheck.NAME` in a configuration file, or the variable `GPUCHECK_NAME`, which wins.

One reader serves both, so that they accept the same values. traitlets is imported only to read a file that exists:
the command has to start fast.
"""

from __future__ import annotations

import os
from typing import Any, Callable, Mapping, NamedTuple, Optional, Tuple

SECTION = "GpuCheck"
PREFIX = "GPUCHECK_"
FILE_STEM = "jupyter_gpucheck_config"
EVENTS_VARIABLE = "JUPYTER_GPUCHECK_EVENTS"  # no setting: the server names a folder in it for its kernels
DEPTHS = ("quick", "default", "deep")
FIX_IDS = ("memory-growth", "memory-limit", "cpu-fallback", "select-gpu", "free-memory", "library-path", "xla-cuda-dir")


class Settings(NamedTuple):
    memory_growth: bool = False
    memory_limit: int = 0  # MB; 0 for none
    least_loaded_gpu: bool = False
    offered_fixes: Tuple[str, ...] = FIX_IDS
    depth: str = "default"
    probe_timeout: float = 15.0
    tensorflow_timeout: float = 120.0
    library_folders: Optional[Tuple[str, ...]] = None  # None for the usual places
    show_user_names: bool = False
    support_url: str = ""
    record_log: bool = True


def load(config: Mapping[str, Any] | None = None) -> tuple[Settings, list[str]]:
    """The settings in force, and a warning for each one that was ignored. `config` is the application's own."""
    warnings: list[str] = []
    given = {**_from_files(warnings), **(config or {}).get(SECTION, {})}
    entries = [(name, f"c.{SECTION}.{name}", value) for name, value in given.items()]
    entries += [(key[len(PREFIX) :].lower(), key, os.environ[key]) for key in os.environ if key.startswith(PREFIX)]
    values = {}
    for name, spelt, value in entries:
        if name not in _READERS:
            warnings.append(f"{spelt} is not a setting, and is ignored. {_suggestion(name, spelt)}")
            continue
        try:
            values[name] = _READERS[name](value)
        except (TypeError, ValueError) as error:
            warnings.append(f"{spelt} is ignored: {error}.")
    return Settings(**values), warnings


def as_variables(settings: Settings) -> dict[str, str]:
    """Those that differ from the default, in the form that reaches a child process."""
    variables = {}
    for name, value, default in zip(Settings._fields, settings, Settings()):
        if value != default:
            separator = os.pathsep if name == "library_folders" else ","
            variables[PREFIX + name.upper()] = separator.join(value) if isinstance(value, tuple) else str(value)
    return variables


def _from_files(warnings: list[str]) -> dict[str, Any]:
    from jupyter_core.paths import jupyter_config_path

    found: dict[str, Any] = {}
    for folder in reversed(jupyter_config_path()):
        for name in (f"{FILE_STEM}.py", f"{FILE_STEM}.json"):
            if not os.path.isfile(os.path.join(folder, name)):
                continue
            from traitlets.config.loader import JSONFileConfigLoader, PyFileConfigLoader

            loader = PyFileConfigLoader if name.endswith(".py") else JSONFileConfigLoader
            try:
                found.update(loader(name, folder).load_config().get(SECTION, {}))
            except Exception as error:
                warnings.append(f"{os.path.join(folder, name)} is ignored: {type(error).__name__}: {error}")
    return found


def _suggestion(name: str, spelt: str) -> str:
    import difflib

    close = difflib.get_close_matches(name.lower(), Settings._fields, n=1)
    if not close:
        return f"The settings are {', '.join(Settings._fields)}."
    return f"Did you mean {PREFIX + close[0].upper() if spelt.startswith(PREFIX) else close[0]}?"


def _switch(value: Any) -> bool:
    word = str(value).strip().lower()
    if word not in ("true", "1", "yes", "on", "false", "0", "no", "off"):
        raise ValueError(f"{value!r} is neither true nor false")
    return word in ("true", "1", "yes", "on")


def _megabytes(value: Any) -> int:
    if not str(value).strip().isdecimal():
        raise ValueError(f"{value!r} is not a whole number of MB")
    return int(value)


def _seconds(value: Any) -> float:
    if not (str(value).strip().replace(".", "", 1).isdecimal() and 0 < float(value) <= 86_400):
        raise ValueError(f"{value!r} is not a number of seconds between 0 and a day")
    return float(value)


def _items(value: Any, separator: str = os.pathsep) -> tuple[str, ...]:
    if not isinstance(value, (str, list, tuple)):
        raise ValueError("it must be given a list")
    items = value.split(separator) if isinstance(value, str) else value
    return tuple(filter(None, (str(item).strip() for item in items)))


def _one_of(value: Any, allowed: tuple[str, ...]) -> str:
    if value not in allowed:
        raise ValueError(f"{value!r} is not one of {', '.join(allowed)}")
    return str(value)


def _link(value: Any) -> str:
    if value and not str(value).startswith(("https://", "http://", "mailto:")):
        raise ValueError(f"{value!r} must start with https://, http:// or mailto:")
    return str(value or "")


_READERS: dict[str, Callable[[Any], Any]] = {
    "memory_growth": _switch,
    "memory_limit": _megabytes,
    "least_loaded_gpu": _switch,
    "offered_fixes": lambda value: tuple(_one_of(item, FIX_IDS) for item in _items(value, ",")),
    "depth": lambda value: _one_of(value, DEPTHS),
    "probe_timeout": _seconds,
    "tensorflow_timeout": _seconds,
    "library_folders": _items,
    "show_user_names": _switch,
    "support_url": _link,
    "record_log": _switch,
}
