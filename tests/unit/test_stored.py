"""What a release has stored opens in every later one. tests/fixtures has a folder for each release; never edit one."""

import json
import multiprocessing
import os
import shutil
import time

import jsonschema
import pytest

from jupyter_gpucheck import explain
from jupyter_gpucheck.evidence.records import Evidence
from jupyter_gpucheck.fixes.setting import Setting
from jupyter_gpucheck.fixes.store import Entry, Store
from jupyter_gpucheck.kernel import postmortem
from jupyter_gpucheck.pipeline.assemble import assemble
from jupyter_gpucheck.render import html, markdown, text
from jupyter_gpucheck.report import Report, decode

from ..support import logs
from ..support.needs import ROOT

RELEASES = sorted((ROOT / "tests/fixtures").iterdir())
REPORTS = [path for release in RELEASES for path in sorted(release.glob("*.json"))]
SCHEMA = json.loads((ROOT / "jupyter_gpucheck/report.schema.json").read_text())


def is_within(old, new):
    if isinstance(old, dict):
        return all(key in new and is_within(value, new[key]) for key, value in old.items())
    return len(old) == len(new) and all(map(is_within, old, new)) if isinstance(old, list) else old == new


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path))
    complaints = []
    store = Store("notebook", complaints.append)
    store.complaints, store.folder = complaints, tmp_path / "gpucheck/notebook"
    return store


@pytest.mark.parametrize("path", REPORTS, ids=lambda path: f"{path.parent.name}/{path.stem}")
def test_a_saved_report_opens_whole_and_replays(path):
    saved = json.loads(path.read_text())
    report = explain(path.read_bytes())
    assert is_within(saved, report.to_dict())
    jsonschema.validate(saved, SCHEMA)
    assert all(render(report) for render in (html.render, markdown.render, text.render))
    again = assemble(decode(Evidence, saved["evidence"], "evidence"))
    assert [finding.cause for finding in again.findings[:1]] == [path.stem] * (path.stem != "healthy")


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
def test_stored_fixes_and_crash_records_open(release, store, tmp_path):
    shutil.copytree(release / "notebook", store.folder)
    entries = store.entries()
    assert sorted(entries) == sorted(path.stem[len("fix-") :] for path in store.folder.glob("fix-*"))
    assert entries["memory-limit"].setting.value == "4096"
    assert store.latest(lambda fields: Report.from_dict(fields["report"])).findings
    assert store.complaints == []

    shutil.copytree(release / "run", tmp_path / "run", copy_function=shutil.copy)
    death = postmortem.examine(str(tmp_path / "run"))
    assert "model.fit" in death.cell
    assert assemble(death.evidence).findings[0].cause == "memory-preallocated"


def test_a_crash_record_from_weeks_ago_is_not_shown(tmp_path):
    shutil.copytree(RELEASES[-1] / "run", tmp_path / "run")
    os.utime(tmp_path / "run/cell", (0, time.time() - 8 * 86_400))
    assert postmortem.examine(str(tmp_path / "run")) is None


def test_the_schema_describes_every_field_that_is_written():
    report = explain(logs.NO_HANDLE).to_dict()
    jsonschema.validate(report, SCHEMA)
    assert report.keys() == SCHEMA["properties"].keys()
    assert report["findings"][0].keys() == SCHEMA["$defs"]["finding"]["properties"].keys()
    assert report["findings"][0]["fixes"][0].keys() == SCHEMA["$defs"]["fix"]["properties"].keys()
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({**report, "status": "ok"}, SCHEMA)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:30], "is damaged"),
        (lambda text: "[]", "is damaged"),
        (lambda text: text.replace('"4096"', '"4096; rm"'), "is damaged"),
        (lambda text: text.replace('"format": 1', '"format": 2'), "is from a newer gpucheck"),
    ],
)
def test_a_fix_that_cannot_be_read_is_named_and_left_alone_and_the_others_still_apply(store, damage, words):
    store.save(Entry(Setting("memory-limit", "4096")))
    store.save(Entry(Setting("cpu-fallback")))
    path = store.folder / "fix-memory-limit.json"
    path.write_text(damaged := damage(path.read_text()))
    assert list(store.entries()) == ["cpu-fallback"]
    assert (store.complaints, path.read_text()) == ([f"{path} {words}, and is ignored."], damaged)


def test_a_fix_that_failed_long_ago_gets_another_chance(store, monkeypatch):
    store.save(Entry(Setting("memory-growth"), enabled=False, trial="failed"))
    assert list(store.entries()) == ["memory-growth"]
    later = time.time() + 8 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert store.entries() == {}


def write_often(value):
    for _ in range(300):
        Store("notebook", print).save(Entry(Setting("memory-limit", value)))


def test_two_kernels_that_write_at_once_never_leave_half_a_file(store):
    write_often("1")
    writers = [
        multiprocessing.get_context("spawn").Process(target=write_often, args=(value,)) for value in ("1", "2" * 8)
    ]
    for writer in writers:
        writer.start()
    while any(writer.is_alive() for writer in writers):
        assert store.entries()["memory-limit"].setting.value in ("1", "2" * 8)
    assert [writer.exitcode for writer in writers] == [0, 0]
    assert [path.name for path in store.folder.iterdir()] == ["fix-memory-limit.json"]
