"""One record for each fix: what it is called, until when it works, and the plain code that does the same."""

from __future__ import annotations

import os
import re
import sys
from typing import Callable, Mapping, NamedTuple

from ..evidence.runtime import STAGES, Stage
from .setting import HERE, Setting


class Remedy(NamedTuple):
    title: str  # of its button
    state: str  # what holds while it is active
    until: Stage  # the last stage of TensorFlow at which it still works
    code: Callable[[Setting], str]
    variables: Callable[[Setting, Mapping[str, str]], dict[str, str]] = lambda setting, environ: {}
    replaces: tuple[str, ...] = ()


def title(setting: Setting) -> str:
    return "Carry on with the CPU" if setting.value == HERE else REMEDIES[setting.id].title.format(setting.value)


def state(setting: Setting) -> str:
    return REMEDIES[setting.id].state.format(setting.value)


def code(setting: Setting) -> str:
    return REMEDIES[setting.id].code(setting)


def works_at(setting: Setting, stage: Stage) -> bool:
    return setting.value == HERE or STAGES.index(stage) <= STAGES.index(REMEDIES[setting.id].until)


def _growth_code(setting: Setting) -> str:
    return (
        "import tensorflow as tf\n\n"
        'for gpu in tf.config.experimental.list_physical_devices("GPU"):\n'
        "    tf.config.experimental.set_memory_growth(gpu, True)"
    )


def _limit_code(setting: Setting) -> str:
    return (
        "import tensorflow as tf\n\n"
        f"limit = tf.config.LogicalDeviceConfiguration(memory_limit={int(setting.value)})\n"
        'for gpu in tf.config.list_physical_devices("GPU"):\n'
        "    tf.config.set_logical_device_configuration(gpu, [limit])"
    )


def _cpu_code(setting: Setting) -> str:
    if setting.value == HERE:
        return 'with tf.device("/CPU:0"):\n    ...  # build the model anew, and train it'
    return 'import os\n\nos.environ["CUDA_VISIBLE_DEVICES"] = "-1"  # before TensorFlow is imported'


def _select_code(setting: Setting) -> str:
    return f'import os\n\nos.environ["CUDA_VISIBLE_DEVICES"] = {setting.device!a}  # before TensorFlow is imported'


def _free_code(setting: Setting) -> str:
    return (
        "import gc, sys, traceback\n\n"
        "traceback.clear_frames(sys.last_traceback)\n"
        "for frame, _ in traceback.walk_tb(sys.last_traceback):\n"
        "    frame.f_locals  # reading it drops the frame's copy of its variables\n"
        "gc.collect()"
    )


def _library_code(setting: Setting) -> str:
    listed = "".join(f"    {path!a},\n" for path in setting.paths)
    lines, load = ["path = os.path.expanduser(path)"], "ctypes.CDLL(path)"
    if any(path.lower().endswith(".dll") for path in setting.paths):
        lines += ['os.environ["PATH"] = os.path.dirname(path) + os.pathsep + os.environ["PATH"]']
        lines += ["os.add_dll_directory(os.path.dirname(path))"]
        load = "ctypes.CDLL(path, winmode=8)  # searches as TensorFlow does"
    body = "".join(f"\n    {line}" for line in (*lines, load))
    return f"import ctypes, os\n\n# Before TensorFlow is imported\nfor path in [\n{listed}]:{body}"


def _xla_code(setting: Setting) -> str:
    return (
        "import os\n\n# Before TensorFlow is imported\n"
        f"folder = os.path.expanduser({setting.paths[0]!a})\n"
        """os.environ["XLA_FLAGS"] = os.environ.get("XLA_FLAGS", "") + f' --xla_gpu_cuda_data_dir="{folder}"'"""
    )


def _library_variables(setting: Setting, environ: Mapping[str, str]) -> dict[str, str]:
    name = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
    folders = dict.fromkeys(map(os.path.dirname, setting.paths))
    return {name: os.pathsep.join(filter(None, (*folders, environ.get(name))))}


def _xla_variables(setting: Setting, environ: Mapping[str, str]) -> dict[str, str]:
    others = re.sub(r"""--xla_gpu_cuda_data_dir=(?:"[^"]*"|'[^']*'|\S*)""", "", environ.get("XLA_FLAGS", ""))
    folder = re.sub(r'(["\\])', r"\\\1", setting.paths[0])
    return {"XLA_FLAGS": f'{others} --xla_gpu_cuda_data_dir="{folder}"'.strip()}


REMEDIES = {
    "memory-growth": Remedy(
        "Turn on memory growth",
        "memory growth is on",
        "listed",
        _growth_code,
        lambda setting, environ: {"TF_FORCE_GPU_ALLOW_GROWTH": "true"},
        replaces=("memory-limit", "cpu-fallback"),
    ),
    "memory-limit": Remedy(
        "Limit TensorFlow to {} MB",
        "TensorFlow is limited to {} MB of GPU memory",
        "listed",
        _limit_code,
        replaces=("memory-growth", "cpu-fallback"),
    ),
    "cpu-fallback": Remedy(
        "Run on the CPU",
        "TensorFlow runs on the CPU",
        "listed",
        _cpu_code,
        lambda setting, environ: {"CUDA_VISIBLE_DEVICES": "-1"},
        replaces=("select-gpu",),
    ),
    "select-gpu": Remedy(
        "Use GPU {}",
        "TensorFlow uses only GPU {}",
        "listed",
        _select_code,
        lambda setting, environ: {"CUDA_VISIBLE_DEVICES": setting.device},
        replaces=("cpu-fallback",),
    ),
    "free-memory": Remedy("Free that memory", "old tracebacks hold no tensors", "initialised", _free_code),
    "library-path": Remedy(
        "Load the libraries from there",
        "the libraries that were found are loaded first",
        "not-imported",
        _library_code,
        _library_variables,
        replaces=("cpu-fallback",),
    ),
    "xla-cuda-dir": Remedy(
        "Point XLA at that folder",
        "XLA is told where CUDA's compiler parts are",
        "not-imported",
        _xla_code,
        _xla_variables,
        replaces=("cpu-fallback",),
    ),
}
