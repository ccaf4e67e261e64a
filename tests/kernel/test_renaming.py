"""Every new notebook is renamed at its first save. No server tells these kernels about it."""

import hashlib
import shutil

import pytest

from ..simulator import Machine
from ..support.browser import write_notebook
from ..support.needs import ROOT
from ..support.site import causes
from ..support.stories import CONVOLUTION, FIT, STARVED


@pytest.fixture
def new_notebook(site, kernel_on):
    def create(machine=None):
        write_notebook(site.home / "Untitled.ipynb", "%load_ext gpucheck")
        return kernel_on(machine, notebook="Untitled.ipynb")

    return create


def test_a_fix_and_its_history_follow_a_rename_and_the_next_untitled_starts_clean(new_notebook):
    kernel = new_notebook(STARVED)
    kernel.run(CONVOLUTION)
    kernel.rename("mnist.ipynb")
    kernel.ok("%gpucheck fix memory-growth")
    successor = new_notebook()
    assert not successor.loading.outputs
    assert "no diagnosis yet" in successor.ok("%gpucheck last").text

    assert "memory growth is on" in kernel.restart().text
    assert kernel.ok(CONVOLUTION).report["tried"][0]["trial"] == "worked"
    kernel.rename("project/final.ipynb")
    assert "memory growth is on" in kernel.restart(new_connection_file=True).text
    assert not successor.restart().outputs


@pytest.mark.parametrize("shut_down", [False, True], ids=["restarted", "opened anew"])
def test_a_death_follows_a_rename_and_the_next_untitled_does_not_get_it(new_notebook, shut_down):
    kernel = new_notebook(STARVED)
    kernel.rename("mnist.ipynb")
    kernel.die_of(FIT)
    assert not new_notebook().loading.outputs
    assert causes(kernel.restart(new_connection_file=shut_down).report) == ["memory-preallocated"]


def test_another_kernels_card_gives_the_new_name(new_notebook):
    holder = new_notebook(Machine(cudnn_needs_mb=800))
    holder.ok(CONVOLUTION)
    holder.rename("mnist.ipynb")
    assert new_notebook().run(CONVOLUTION).report["summary"].startswith("Your notebook mnist.ipynb holds")


def test_what_the_first_release_stored_is_found_and_then_follows_a_rename(site, new_notebook):
    key = hashlib.sha256(f":{site.home}/Untitled.ipynb".encode()).hexdigest()[:24]
    release, folder = ROOT / "tests/fixtures/0.1.0", site.home / ".local/share/jupyter/gpucheck" / key
    shutil.copytree(release / "notebook", folder, ignore=shutil.ignore_patterns("fix-[lsx]*"))
    temporary = site.temp / f"gpucheck-{site.home.stat().st_uid}"
    temporary.mkdir(0o700)
    shutil.copytree(release / "run", temporary / f"run-{key}-99999999", copy_function=shutil.copy)

    kernel = new_notebook()
    assert "limited to 4096 MB" in kernel.loading.text
    assert "The kernel died" in kernel.loading.report["context"][0]
    kernel.rename("mnist.ipynb")
    assert "limited to 4096 MB" in kernel.restart().text
    assert not new_notebook().loading.outputs
