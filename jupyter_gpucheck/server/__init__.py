"""The Jupyter Server extension: the GPU panel's data, the metrics, and the admin's settings for its kernels."""

from __future__ import annotations

import os
from typing import Any

from .. import settings as configuration


def _load_jupyter_server_extension(app: Any) -> None:
    from jupyter_server.utils import url_path_join

    from .gpus import GpusHandler, SharedReading
    from .metrics import EventFolder

    settings, warnings = configuration.load(app.config)
    for warning in warnings:
        app.log.warning("gpucheck: %s", warning)
    # A kernel may run in another environment, with other configuration files, but it inherits these.
    for name, value in configuration.as_variables(settings).items():
        os.environ.setdefault(name, value)
    try:
        os.environ[configuration.EVENTS_VARIABLE] = EventFolder(app.log, app.io_loop).path
    except OSError as error:
        app.log.warning("gpucheck: there will be no metrics: %s", error)
    route = url_path_join(app.base_url, "gpucheck/gpus")
    app.web_app.add_handlers(".*$", [(route, GpusHandler, {"reading": SharedReading(settings)})])
