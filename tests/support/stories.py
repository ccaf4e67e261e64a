"""Machines and cells that many tests share."""

from ..simulator import CUDA_11, Fault, Gpu, Machine

IMPORT = "import tensorflow as tf, numpy as np"
CONVOLUTION = f"""{IMPORT}
tf.nn.conv2d(np.ones((1, 8, 8, 4), "float32"), np.ones((3, 3, 4, 4), "float32"), 1, "VALID").shape
"""
LISTING = f"{IMPORT}\nprint(len(tf.config.list_physical_devices('GPU')))"
FIT = f"""{IMPORT}
model = tf.keras.Sequential([tf.keras.Input((8, 8, 1)), tf.keras.layers.Conv2D(2, 3), tf.keras.layers.Flatten()])
model.predict(np.ones((2, 8, 8, 1), "float32"), verbose=0) if FORWARD_ONLY else None
"""

# TensorFlow 2.22 leaves about 900 MB outside its pool on this GPU.
STARVED = Machine(cudnn_needs_mb=1200)
STARVED_WITH_SPARE = Machine(gpus=(Gpu(), Gpu(memory_mb=16384, capability="8.6")), cudnn_needs_mb=1200)
OLD_CUDNN = Machine(cudnn="9.1.0")
HEALTHY_FOR_2_4 = Machine(toolkit=CUDA_11, driver="460.91.03", driver_cuda="11.2", cudnn_needs_mb=200)
# The first founding report: the handle fits beside TensorFlow 2.4's pool, and no convolution does.
NO_ALGORITHM = Machine(
    gpus=(Gpu(memory_mb=5930, name="Simulated RTX 2060"),),
    toolkit=CUDA_11,
    driver="455.38",
    driver_cuda="11.1",
    cudnn_needs_mb=200,
    faults={"cudnnConvolutionForward": Fault(8, below_free_mb=400)},
)
