"""gpucheck runs nothing of the user's, and holds up nothing."""

import pytest

from ..simulator import Machine
from ..support import logs
from ..support.needs import python_of
from ..support.site import causes, first, wait_until
from ..support.stories import CONVOLUTION, FIT, IMPORT, LISTING, OLD_CUDNN, STARVED

SHADOWED = ("json", "struct", "queue", "threading", "ctypes", "typing_extensions", "pynvml", "sitecustomize")
INTERRUPTED = ["KeyboardInterrupt: gpucheck was interrupted."]
WAIT_FOR_ALL = """import os, psutil
assert psutil.Process().children() == []
try: os.wait()
except ChildProcessError: print("none")"""


def test_no_probe_imports_from_the_notebooks_folder(site, kernel_on):
    kernel = kernel_on(Machine())
    kernel.ok(f"{IMPORT}\nimport os, sys; os.mkdir('project'); os.chdir('project'); sys.path.insert(0, os.getcwd())")
    kernel.ok("os.environ['PYTHONPATH'] = ':' + os.getcwd()  # as `export PYTHONPATH=$PYTHONPATH:$PWD` leaves it")
    for name in SHADOWED:
        (site.home / f"project/{name}.py").write_text(f"open('{site.home}/ran', 'a').write('{name} ')")
    assert kernel.ok("%gpucheck").report["checks"][-1] == {"state": "passed", "text": "Convolution"}
    other = kernel.value("__import__('gpucheck').diagnose(depth='quick', python=sys.executable).checks[-1].text")
    assert other == "PTX compiles and runs"
    assert not (site.home / "ran").exists(), (site.home / "ran").read_text()


@pytest.mark.slow
def test_nor_after_the_notebook_has_left_its_folder(site, kernel_on):
    kernel = kernel_on(Machine(), PYTHONPATH=str(site.home))
    kernel.ok(f"{IMPORT}\n%cd {site.temp}")
    (site.home / "queue.py").write_text(f"open('{site.home}/ran', 'w')")
    assert kernel.ok("%gpucheck").report["checks"][-1] == {"state": "passed", "text": "Convolution"}
    assert not (site.home / "ran").exists()


def test_the_command_imports_nothing_from_its_folder_either(site):
    for name in SHADOWED:
        (site.home / f"{name}.py").write_text(f"open('{site.home}/ran', 'a').write('{name} ')")
    assert site.report("--quick", "--python", python_of("dev"))["status"] == "ok"
    assert not (site.home / "ran").exists(), (site.home / "ran").read_text()


@pytest.fixture
def program(site):
    """Writes one that counts its runs, and fails as a script on some GPU would."""

    def write(name):
        path = site.home / name
        path.write_text(f"#!/bin/sh\necho run >> {site.home}/runs\necho '{logs.NO_HANDLE}'\nexit 1\n")
        path.chmod(0o755)

    return write


def test_a_program_that_is_only_called_python_runs_once(site, kernel_on, program):
    program("cluster_python")
    report = kernel_on().ok("!./cluster_python train.py").report
    assert "cannot tell which Python cluster_python starts" in report["context"][1]
    assert (site.home / "runs").read_text() == "run\n"


def test_a_command_that_ran_elsewhere_is_explained_by_its_output_alone(site, kernel_on, program):
    kernel = kernel_on(OLD_CUDNN, PATH=f"{site.home}:{site.environ['PATH']}")
    (site.home / "submit.sh").write_text("srun python train.py")
    for name in ("srun", "ssh", "docker"):
        program(name)
    for line in ("srun python train.py", "ssh node python train.py", "docker run image python", "sh submit.sh"):
        report = kernel.ok(f"!{line}").report
        assert (causes(report)[0], report["checks"], report["gpus"]) == ("memory-preallocated", [], []), line
        assert "nothing was probed" in report["context"][1]
        assert (first(report)["fixes"][0]["applies"], kernel.buttons()) == (False, {})
    assert (site.home / "runs").read_text() == "run\n" * 4
    assert causes(kernel.ok("%gpucheck --quick").report) == ["cudnn-version-mismatch"], "asked, it checks this machine"


def test_the_users_code_sees_no_child_that_it_did_not_start(site, kernel_on):
    kernel = kernel_on(STARVED)
    assert kernel.ok(f"{IMPORT}\n{WAIT_FOR_ALL}").stream("stdout") == "none\n"
    assert site.recorders()
    kernel.send(CONVOLUTION)
    assert kernel.ok(WAIT_FOR_ALL).stream("stdout") == "none\n", "also straight after a failure"


def test_a_kernel_that_adopts_orphans_does_without_the_recorder(kernel_on):
    kernel = kernel_on(STARVED)
    kernel.ok("import ctypes; ctypes.CDLL(None).prctl(36, 1)  # PR_SET_CHILD_SUBREAPER")
    lines = kernel.ok(f"{IMPORT}\n{WAIT_FOR_ALL}").stream("stdout").splitlines()
    assert ("adopts orphans" in lines[0], lines[1:]) == (True, ["none"])
    assert causes(kernel.run(CONVOLUTION).report) == ["memory-preallocated"]


def interrupt_the_probes(site, kernel, code):
    """With a cell waiting behind it, as after Run All."""
    cell, waiting = (kernel.send(each, stop_on_error=True) for each in (code, "print('went on')"))
    wait_until(lambda: site.probes("nvml"))
    kernel.interrupt()
    kernel.wait(lambda: cell.status and waiting.status)
    assert [content["traceback"] for kind, content in cell.outputs if kind == "error"] == [INTERRUPTED]
    assert (cell.status, waiting.status, "gpucheck" in cell.text, site.probes()) == ("error", "aborted", False, [])
    assert kernel.value("1 + 1") == "2"
    return cell


def test_an_interrupt_stops_the_magic_and_the_run(site, kernel_on):
    kernel = kernel_on(Machine(faults={"nvmlDeviceGetMemoryInfo": "hang"}), GPUCHECK_PROBE_TIMEOUT="600")
    cell = interrupt_the_probes(site, kernel, "%gpucheck\nprint('went on')")
    assert (cell.report["summary"], cell.text) == ("The check did not finish", "")
    interrupt_the_probes(site, kernel, "import gpucheck; gpucheck.diagnose()")


def test_an_interrupt_after_the_cells_own_code_stops_the_run(site, kernel_on):
    machine = Machine(missing=("cusolver",), faults={"nvmlDeviceGetMemoryInfo": "hang"})
    interrupt_the_probes(site, kernel_on(machine, GPUCHECK_PROBE_TIMEOUT="600"), LISTING)


def test_an_interrupt_before_the_cells_own_code_keeps_that_from_running(site, kernel_on):
    site.gpucheck("enable", "--user")
    kernel = kernel_on(STARVED, load=False, GPUCHECK_PROBE_TIMEOUT="600")
    kernel.die_of(FIT)
    site.add_fault("nvmlDeviceGetMemoryInfo", "hang")
    kernel.restart()
    assert interrupt_the_probes(site, kernel, "print('went on')").text == ""
