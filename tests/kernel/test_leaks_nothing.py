"""A card holds nothing of the user's source, and its code runs as shown."""

import json
import subprocess

import pexpect
import pytest

from ..simulator import CUDA_12, Machine
from ..support.needs import python_of
from ..support.site import PATIENCE, causes, first
from ..support.stories import COMPILED, CONVOLUTION, FIT, IMPORT, NO_ALGORITHM, OLD_CUDNN, STARVED

SECRETS = "import os; os.environ['COMET_KEY'] = 'zq-one'; login = ('me', 'zq-two')"
IN_A_GRAPH = f"""{IMPORT}
@tf.function
def step(x):
    return tf.nn.conv2d(x, x[:2, :2], 1, "VALID"), len("zq-three")
step(np.ones((4, 4, 4, 4), "float32")), "zq-four"
"""
WHILE_TRACING = f"""{IMPORT}
@tf.function
def step(x):
    with tf.init_scope(): tf.nn.conv2d(np.ones((4, 4, 4, 4), "f"), np.ones((2, 2, 4, 4), "f"), 1, "VALID"), "zq-five"
step(1)
"""


def shared(cell):
    return json.dumps([cell.cards, cell.updates])


def test_the_card_of_a_dead_kernel_holds_no_source(site, kernel_on):
    kernel = kernel_on(STARVED)
    kernel.die_of(f"{SECRETS}\n{FIT}")
    cell = kernel.restart()
    assert causes(cell.report) == ["memory-preallocated"]
    assert "zq-" not in shared(cell) + next(site.home.glob("**/latest.json")).read_text()


@pytest.mark.parametrize(
    ("environment", "machine"), [("dev", OLD_CUDNN), ("tf2.15", Machine(cudnn="8.1.0")), ("tf2.4", NO_ALGORITHM)]
)
def test_nor_does_one_for_an_error_or_a_script_that_quotes_it(kernel_on, environment, machine):
    kernel = kernel_on(machine, environment)
    call = CONVOLUTION.splitlines()[1]
    kernel.ok(f"%%writefile train.py\n{IMPORT}\nprint('zq-six')\n{call}, 'zq-seven'")
    script = kernel.ok("import sys\n!{sys.executable} train.py --key zq-eight")
    assert "zq-seven" in script.text
    for cell in (script, kernel.run(IN_A_GRAPH), kernel.run(WHILE_TRACING), kernel.ok("%gpucheck")):
        assert cell.report["findings"]
        assert "zq-" not in shared(cell)


def test_the_cards_code_cures_it_for_a_user_called_data(kernel_on):
    user = {"USER": "data", "LOGNAME": "data"}
    kernel = kernel_on(Machine(compiler_folder="data/lib"), **user)
    cell = kernel.run(COMPILED)
    assert "/data/" not in shared(cell)
    assert "--xla_gpu_cuda_data_dir=" in cell.report["evidence"]["host"]["variables"]["XLA_FLAGS"]
    kernel.kill()
    bare = kernel_on(load=False, **user)
    bare.ok(first(cell.report)["fixes"][0]["code"])
    bare.ok(COMPILED)


def test_a_command_can_be_pasted_from_a_terminal_or_from_a_shared_report(site):
    site.install(Machine(folders=dict.fromkeys((*CUDA_12.suffixes, "cudnn"), "jdoe/lib64")))
    site.environ.update(USER="jdoe", LOGNAME="jdoe")
    command = str(python_of("dev").with_name("gpucheck"))
    terminal = pexpect.run(f"{command} --quick", env=site.environ, timeout=PATIENCE).decode()
    piped = site.gpucheck("--quick").stdout.decode()
    assert (f"{site.machine}/jdoe/lib64" in terminal, "jdoe" in piped) == (True, False)
    for text in (terminal, piped):
        (export,) = [line.strip() for line in text.splitlines() if "export " in line]
        assert subprocess.run(["sh", "-c", f"{export}; {command} --quick"], env=site.environ).returncode == 0


def test_what_a_notebook_saves_of_the_command_is_redacted(site, kernel_on):
    kernel = kernel_on(Machine(cudnn="9.1.0", folders={"cudnn": "jdoe/lib"}, searched=("cuda/lib64", "jdoe/lib")))
    cell = kernel.ok(f"!LOGNAME=jdoe {python_of('dev').with_name('gpucheck')} --quick")
    assert ("/<user>/lib/libcudnn" in cell.text, "jdoe" in cell.text) == (True, False)
