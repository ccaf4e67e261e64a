import pytest

from jupyter_gpucheck.fixes import process
from jupyter_gpucheck.fixes.setting import Setting


@pytest.mark.parametrize(("later", "in_effect"), [("1", True), ("-1", False), ("0,1", False), ("10", False)])
def test_a_choice_of_gpu_that_the_user_has_overridden_is_not_in_effect(monkeypatch, later, in_effect):
    monkeypatch.setattr(process, "launch_environ", dict)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0,1")
    kernel = process.Process()
    kernel.apply(Setting("select-gpu", "1", device="1"))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", later)
    assert bool(kernel.in_effect()) == in_effect
    kernel.revert_all()
