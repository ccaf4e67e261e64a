import re
import runpy

from jupyter_gpucheck.causes import CAUSES
from jupyter_gpucheck.settings import FIX_IDS, Settings

from ..support.needs import ROOT

DOCS = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def test_the_reference_of_causes_is_what_the_code_generates():
    script = runpy.run_path(str(ROOT / "scripts/causes_reference.py"))
    assert script["PATH"].read_text(encoding="utf-8") == script["reference"](), "run scripts/causes_reference.py"
    assert all(cause.argue.__doc__ for cause in CAUSES.values())


def test_every_setting_and_fix_is_documented():
    assert [name for name in Settings._fields if f"| `{name}`" not in (ROOT / "docs/admin.md").read_text()] == []
    assert [id for id in FIX_IDS if f"| `{id}" not in (ROOT / "docs/notebooks.md").read_text()] == []


def test_links_lead_somewhere_and_nothing_installs_the_unrelated_package():
    for page in DOCS:
        text = page.read_text(encoding="utf-8")
        assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
        assert "pip install gpucheck" not in text
