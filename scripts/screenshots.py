"""Takes the pictures in docs/images, in real JupyterLab on the simulator."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from tests.simulator import Gpu, Machine
from tests.support.browser import TOKEN, Notebook, chromium, serve, write_notebook
from tests.support.needs import ROOT
from tests.support.site import Site

IMAGES = ROOT / "docs/images"
MACHINE = Machine(gpus=(Gpu(unlisted_mb=300),), cudnn_needs_mb=1200)
CELL = """import numpy as np, tensorflow as tf
tf.keras.layers.Conv2D(8, 3)(np.ones((16, 28, 28, 1), "float32"))"""
_TRACEBACK_ABOVE = 92  # pixels


def photograph(site: Any, browser: Any, theme: str) -> None:
    write_notebook(site.install(MACHINE).home / "train.ipynb", "%load_ext gpucheck", CELL)
    notebook = Notebook.open(browser, f"{serve(site)}/lab/tree/train.ipynb?token={TOKEN}", color_scheme=theme)
    page = notebook.page
    notebook.run_all()
    notebook.button("Turn on memory growth").evaluate("button => button.scrollIntoView({block: 'end'})")
    page.locator(".jp-WindowedPanel-outer").evaluate("panel => panel.scrollTop += 60")
    card = notebook.card("left too little for cuDNN").bounding_box()
    buttons = page.locator(".gpucheck-controls").bounding_box()
    top = card["y"] - _TRACEBACK_ABOVE
    clip = {
        "x": card["x"] - 8,
        "y": top,
        "width": card["width"] + 16,
        "height": buttons["y"] + buttons["height"] + 8 - top,
    }
    page.screenshot(path=IMAGES / f"card-{theme}.png", clip=clip)

    page.locator(".gpucheck-status").click()
    page.locator(".gpucheck-panel").get_by_text("idle for").wait_for()
    page.screenshot(
        path=IMAGES / f"panel-{theme}.png", clip={**page.locator(".gpucheck-panel").bounding_box(), "height": 210}
    )
    page.close()


if __name__ == "__main__":
    with chromium() as shared:
        for each in ("light", "dark"):
            with tempfile.TemporaryDirectory(prefix="gc-") as folder, Site(Path(folder)) as place:
                photograph(place, shared, each)
