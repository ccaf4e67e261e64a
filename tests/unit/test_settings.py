import pytest

from jupyter_gpucheck import settings


@pytest.fixture(autouse=True)
def own_configuration(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path))


def test_a_variable_wins_over_the_application_which_wins_over_the_file(tmp_path, monkeypatch):
    source = "c.GpuCheck.memory_limit = 1000\nc.GpuCheck.depth = 'deep'\nc.GpuCheck.probe_timeout = 1"
    (tmp_path / "jupyter_gpucheck_config.py").write_text(source)
    monkeypatch.setenv("GPUCHECK_PROBE_TIMEOUT", "3")
    found, warnings = settings.load({"GpuCheck": {"depth": "quick", "probe_timeout": 2}})
    assert (found.memory_limit, found.depth, found.probe_timeout, warnings) == (1000, "quick", 3, [])


@pytest.mark.parametrize(
    ("name", "value", "words"),
    [
        ("GPUCHECK_MEMORY_GROTH", "true", "Did you mean GPUCHECK_MEMORY_GROWTH?"),
        ("GPUCHECK_MEMORY_GROWTH", "maybe", "neither true nor false"),
        ("GPUCHECK_MEMORY_LIMIT", "4G", "whole number of MB"),
        ("GPUCHECK_PROBE_TIMEOUT", "0", "number of seconds"),
        ("GPUCHECK_OFFERED_FIXES", "memory-growth,reboot", "'reboot' is not one of"),
        ("GPUCHECK_SUPPORT_URL", "javascript:alert(1)", "must start with https://"),
    ],
)
def test_a_wrong_setting_is_named_and_ignored(monkeypatch, name, value, words):
    monkeypatch.setenv(name, value)
    found, (warning,) = settings.load()
    assert (found, warning.startswith(name), words in warning) == (settings.Settings(), True, True)


def test_a_broken_file_is_named_and_ignored(tmp_path):
    (tmp_path / "jupyter_gpucheck_config.json").write_text("{")
    assert "jupyter_gpucheck_config.json is ignored" in settings.load()[1][0]


def test_every_setting_reaches_a_kernel_through_its_variable(monkeypatch):
    given = settings.Settings(True, 2048, True, (), "quick", 2.5, 30.0, ("/a,b", "/c"), True, "https://x.org", False)
    variables = settings.as_variables(given)
    assert len(variables) == len(given)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert settings.load() == (given, [])
