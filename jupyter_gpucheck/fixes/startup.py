"""What is decided at the last moment before TensorFlow takes the GPU: a memory limit, and the admin's defaults.

By then the user's own `tf.config` calls have been made, so these can yield to them and never make them raise.
"""

from __future__ import annotations

import random
import sys
from typing import Any, Callable

from ..evidence import runtime, subject
from ..settings import Settings
from .process import Process


def configure(
    context: Any, process: Process, defaults: Settings, chose_devices: bool, drop_growth: Callable[[], None]
) -> Callable[[], None]:
    """Returns what is to be done once TensorFlow has started."""
    limit = int(process.applied["memory-limit"].value) if "memory-limit" in process.applied else 0
    if not (limit or defaults.memory_growth or defaults.memory_limit or defaults.least_loaded_gpu):
        return lambda: None
    config = sys.modules["tensorflow"].config.experimental
    gpus = config.list_physical_devices("GPU")
    own_limits = any(config.get_virtual_device_configuration(gpu) for gpu in gpus)
    own_growth = {config.get_memory_growth(gpu) for gpu in gpus} - {None}
    if own_limits or False in own_growth:
        drop_growth()
    if defaults.least_loaded_gpu and len(gpus) > 1 and not (chose_devices or own_limits):
        config.set_visible_devices(gpus[_least_loaded(defaults)], "GPU")
    limit = limit or defaults.memory_limit * ("memory-growth" not in process.applied)
    if not limit or own_limits or own_growth or not runtime.visible_gpus():
        return lambda: None
    for gpu in runtime.visible_gpus():
        config.set_virtual_device_configuration(gpu, [config.VirtualDeviceConfiguration(memory_limit=limit)])
    process.limit_mb = limit
    # Or a later set_memory_growth would raise ValueError, where tutorials expect and catch RuntimeError.
    return context._virtual_device_map.clear  # type: ignore[no-any-return]


def _least_loaded(settings: Settings) -> int:
    from ..probes.gpus import Reading, cuda_order
    from ..probes.runner import Cancellation

    process = subject.this_process()
    with Reading(process, Cancellation()) as reading:
        driver, _ = reading.result(settings.probe_timeout)
    free = {gpu.uuid: gpu.free_mb or 0 for gpu in driver.gpus}
    uuids = cuda_order(process.environ, settings.probe_timeout, Cancellation())
    # Chance breaks a tie, so that a class that starts together spreads out. The user's own generator is left alone.
    chance = random.SystemRandom()
    return max(range(len(uuids)), key=lambda each: (free.get(uuids[each], 0) // 128, chance.random()), default=0)
