"""The causes that have no test file of their own, from real TensorFlow on the simulator."""

import pytest

from ..simulator import Gpu, Machine
from ..support.site import causes, first
from ..support.stories import COMPILED, CONVOLUTION, IMPORT, LISTING

pytestmark = pytest.mark.slow
RANDOM = f"{IMPORT}\ntf.random.uniform([4]).numpy()"
PRODUCT = f"{IMPORT}\ntf.matmul(np.ones((4, 4), 'float32'), np.ones((4, 4), 'float32'))"
DETERMINISTIC = f"""{IMPORT}
tf.config.experimental.enable_op_determinism()
tf.raw_ops.ResizeNearestNeighborGrad(grads=np.ones((1, 4, 4, 1), "float32"), size=[2, 2])"""
ALL_REDUCE = f"""{IMPORT}
add_up = tf.function(lambda: tf.distribute.get_replica_context().all_reduce("sum", tf.ones([2])))
tf.distribute.MirroredStrategy().run(add_up)"""
FORKS = """
import ctypes, os, sys
ctypes.CDLL("libcuda.so.1").cuInit(0)
if os.fork():
    sys.exit(os.wait()[1] != 0)
import tensorflow as tf
tf.config.set_soft_device_placement(False)
with tf.device("/GPU:0"):
    tf.ones([2]) + 1
"""

CASES = [
    ("memory-preallocated", "likely", Machine(cublas_needs_mb=1200), PRODUCT),
    ("driver-too-old", "confirmed", Machine(driver="470.256.02", driver_cuda="11.4"), CONVOLUTION),
    ("driver-stuck", "likely", Machine(faults={"cuInit": 802}), LISTING),
    ("hardware-fault", "confirmed", Machine(faults={"cuDevicePrimaryCtxRetain": 214}), CONVOLUTION),
    ("context-corrupted", "likely", Machine(faults={"cuMemcpyDtoHAsync_v2": 700}), RANDOM),
    ("op-unsupported", "confirmed", Machine(), DETERMINISTIC),
    ("multi-gpu-comms", "likely", Machine(gpus=(Gpu(), Gpu())), ALL_REDUCE),
]


@pytest.mark.parametrize(("cause", "confidence", "machine", "code"), CASES, ids=[case[0] for case in CASES])
def test_the_cause_is_found(kernel_on, cause, confidence, machine, code):
    report = kernel_on(machine).run(code).report
    assert (causes(report), first(report)["confidence"]) == ([cause], confidence)


def test_a_gpu_that_admits_one_process(site, kernel_on):
    site.install(Machine(gpus=(Gpu(compute_mode="exclusive"),))).hold_memory(100)
    assert causes(kernel_on().run(CONVOLUTION).report) == ["device-unavailable"]


def test_a_fork_after_cuda_has_started(site, kernel_on):
    (site.home / "forks.py").write_text(FORKS)
    assert causes(kernel_on().ok("import sys\n!{sys.executable} forks.py").report) == ["forked-after-init"]


def test_a_ptxas_that_does_not_work(site, kernel_on):
    ptxas = site.install(Machine()).machine / "cuda/bin/ptxas"
    ptxas.unlink()
    ptxas.write_text('#!/bin/sh\n[ "$1" = --version ] && echo "Cuda compilation tools, release 12.9, V12.9.86"\n')
    ptxas.chmod(0o755)
    assert causes(kernel_on().run(COMPILED).report) == ["ptxas-unusable"]


def test_a_gpu_failure_that_no_cause_explains_is_an_honest_unknown(kernel_on):
    report = kernel_on(Machine(faults={"cuMemcpyDtoHAsync_v2": 304})).run(RANDOM).report
    assert (report["status"], report["findings"], report["fixes"][0]["id"]) == ("unknown", [], "cpu-fallback")
