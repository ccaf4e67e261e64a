"""The admin's defaults for every kernel. They yield to the user's `tf.config` calls, and to the notebook's fixes."""

from __future__ import annotations

import os
import random
import sys
from contextlib import ExitStack
from typing import Any

from ..fixes.base import AutomaticFix
from ..fixes.environment import set_variable
from ..fixes.kinds.memory import GROWTH_VARIABLE, MemoryGrowth, MemoryLimit, users_growth, users_limits
from ..probes.gpus import cuda_order, read_driver
from ..probes.runner import Cancellation
from ..settings import GpuCheck

_TIE_MB = 128


class Defaults:
    def __init__(self, settings: GpuCheck) -> None:
        self._settings = settings
        self._growth = ExitStack()

    def update_growth(self) -> None:
        """It is a variable, so that it reaches scripts too."""
        self._growth.close()
        if self._settings.memory_growth and GROWTH_VARIABLE not in os.environ:
            self._growth.callback(set_variable(GROWTH_VARIABLE, "true"))

    def close(self) -> None:
        self._growth.close()

    def at_start(self, chose_devices: bool, fixes: list[AutomaticFix], afterwards: ExitStack) -> None:
        """TensorFlow is about to take the GPU, so the user's own calls have been made."""
        settings, ids = self._settings, {fix.id for fix in fixes}
        if settings.memory_growth and MemoryGrowth.id not in ids and (users_limits() or False in users_growth()):
            self._growth.close()
        if settings.least_loaded_gpu and not (chose_devices or users_limits()):
            self._choose_least_loaded()
        if settings.memory_limit and ids.isdisjoint((MemoryGrowth.id, MemoryLimit.id)):
            MemoryLimit(str(settings.memory_limit)).at_start(afterwards)

    def _choose_least_loaded(self) -> None:
        config: Any = sys.modules["tensorflow"].config.experimental
        gpus, timeout = config.list_physical_devices("GPU"), self._settings.probe_timeout
        if len(gpus) < 2:
            return
        free = {gpu.uuid: gpu.free_mb or 0 for gpu in read_driver(timeout).gpus}
        room = [free.get(uuid, 0) // _TIE_MB for uuid in cuda_order(os.environ, timeout, Cancellation())]
        best = [gpu for gpu, each in zip(gpus, room) if each == max(room)] or gpus[:1]
        # Chance breaks a tie, so that a class that starts together spreads out. The user's own generator is left alone.
        config.set_visible_devices(random.SystemRandom().choice(best), "GPU")
