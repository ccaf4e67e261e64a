"""gpucheck as a user installs it, outside the checkout."""

import subprocess
import sysconfig

import pytest

from ..support.kernel import Kernel
from ..support.needs import ROOT, program, python_of
from ..support.site import causes
from ..support.stories import CONVOLUTION, OLD_CUDNN, STARVED

pytestmark = pytest.mark.slow
UV = ROOT / ".envs/uv/bin/uv"


def run(*command, **options):
    return subprocess.run(command, check=True, capture_output=True, text=True, **options)


def wheel(folder):
    run(UV, "build", "--out-dir", folder / "dist", ROOT)  # by way of the source archive
    return next((folder / "dist").glob("*.whl"))


def git_url(folder):
    """Of the files as they are now, committed or not."""
    git = [program("git"), "-c", "user.name=test", "-c", "user.email=test@localhost", f"--git-dir={folder}/repository"]
    run(program("git"), "init", "--bare", folder / "repository")
    run(*git, f"--work-tree={ROOT}", "add", "--all", cwd=ROOT)
    run(*git, f"--work-tree={ROOT}", "commit", "--message=snapshot", cwd=ROOT)
    return f"git+file://{folder}/repository"


@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_installed_copy_tells_the_three_machines_apart(site, source):
    prefix = site.folder / "environment"
    run(UV, "venv", "--python", python_of("dev"), prefix)
    run(UV, "pip", "install", "--no-deps", "--python", prefix / "bin/python", source(site.folder))
    # TensorFlow and Jupyter are borrowed. That does not bring the checkout along.
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert list(prefix.glob("share/jupyter/labextensions/jupyter-gpucheck/static/remoteEntry*.js"))
    assert (prefix / "etc/jupyter/jupyter_server_config.d/jupyter_gpucheck.json").exists()

    def first_cause():
        kernel = Kernel(site, prefix / "bin/python")
        assert kernel.value("__import__('jupyter_gpucheck').__file__").startswith(str(prefix))
        report = kernel.run(CONVOLUTION).report
        kernel.kill()
        return causes(report)[0]

    site.install(OLD_CUDNN)
    assert first_cause() == "cudnn-version-mismatch"
    site.install(STARVED)
    assert first_cause() == "memory-preallocated"
    site.hold_memory(6700)
    assert first_cause() == "memory-held-elsewhere"


def test_installing_beside_colabs_versions_upgrades_nothing_and_needs_no_tensorflow(tmp_path):
    python = tmp_path / "bin/python"
    run(UV, "venv", "--python", python_of("dev"), tmp_path)
    run(UV, "pip", "install", "--python", python, "-r", ROOT / "requirements/colab.in")
    changes = run(UV, "pip", "install", "--python", python, ROOT).stderr.splitlines()
    assert any(line.startswith(" + jupyter-gpucheck") for line in changes)
    assert [line for line in changes if line.startswith(" - ") or "tensorflow" in line] == []
