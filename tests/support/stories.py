"""Machines and cells that many tests share."""

from ..simulator import CUDA_11, CUDA_12, Fault, Gpu, Machine

IMPORT = "import tensorflow as tf, numpy as np"
CONVOLUTION = f"""{IMPORT}
tf.nn.conv2d(np.ones((1, 8, 8, 4), "float32"), np.ones((3, 3, 4, 4), "float32"), 1, "VALID").shape
"""
LISTING = f"{IMPORT}\nprint(len(tf.config.list_physical_devices('GPU')))"
FIT = f"""{IMPORT}
layers = tf.keras.layers
model = tf.keras.Sequential([tf.keras.Input((8, 8, 1)), layers.Conv2D(2, 3), layers.GlobalAveragePooling2D()])
model.compile("sgd", "mse")
model.fit(np.ones((2, 8, 8, 1), "float32"), np.ones((2, 2), "float32"), verbose=0)
"""
LSTM = f"""{IMPORT}
with tf.device("CPU"):  # TensorFlow 2.3's own GPU kernels do not run on the simulator
    lstm = tf.keras.layers.LSTM(4)
    lstm.build((None, 3, 4))
lstm(np.ones((2, 3, 4), "float32")).shape
"""
COMPILED = f"{IMPORT}\ntf.function(tf.math.lgamma, jit_compile=True)(np.ones(4, 'float32')).shape"
TOO_BIG = f"{IMPORT}\ntf.zeros([64, 1024, 1024, 64])"

# TensorFlow 2.22 leaves about 900 MB outside its pool on this GPU.
STARVED = Machine(cudnn_needs_mb=1200)
STRANDED = Machine(folders=dict.fromkeys((*CUDA_12.suffixes, "cudnn"), "opt/lib64"))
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
