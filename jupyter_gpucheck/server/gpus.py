"""`GET /gpucheck/gpus`. Shutting down goes through Jupyter's own route, which reaches only the user's kernels."""

from __future__ import annotations

import asyncio
import json
import os
import time
from datetime import datetime, timezone
from typing import Any

from jupyter_server.auth.decorator import authorized
from jupyter_server.base.handlers import APIHandler
from tornado import web

from ..causes import budget
from ..evidence.records import Driver, Gpu, Holder
from ..probes.gpus import read_driver
from ..settings import GpuCheck
from ..words import capitalised

_FRESH_SECONDS = 3
_FRESH_SECONDS_WITHOUT_GPU = 60


class SharedReading:
    """However many tabs ask, NVML is read once."""

    def __init__(self, settings: GpuCheck) -> None:
        self._settings = settings
        self._reading: asyncio.Future[Driver] | None = None
        self._expires = 0.0

    async def get(self) -> Driver:
        if self._reading is None or (self._reading.done() and time.monotonic() > self._expires):
            self._reading = asyncio.get_running_loop().run_in_executor(None, self._read)
        return await asyncio.shield(self._reading)

    def _read(self) -> Driver:
        driver = read_driver(self._settings.probe_timeout, self._settings.show_user_names)
        self._expires = time.monotonic() + (_FRESH_SECONDS if driver.gpus else _FRESH_SECONDS_WITHOUT_GPU)
        return driver


class GpusHandler(APIHandler):
    # It tells about kernels, so whoever may not list those may not see this.
    auth_resource = "kernels"

    def initialize(self, reading: SharedReading) -> None:
        self._reading = reading

    @web.authenticated
    @authorized
    async def get(self) -> None:
        driver = await self._reading.get()
        sessions = await self.session_manager.list_sessions()
        names = {each["kernel"]["id"]: os.path.basename(each["path"] or "") for each in sessions if each["kernel"]}
        self.finish(json.dumps({"gpus": [self._gpu(gpu, names) for gpu in driver.gpus if gpu.grant]}))

    def _gpu(self, gpu: Gpu, names: dict[str, str]) -> dict[str, Any]:
        # The server itself has no share of the GPU, so "this" can only be a host's id that happens to be ours.
        known = [holder for holder in gpu.holders if holder.kind in ("mine", "other-user")]
        used = None if gpu.total_mb is None or gpu.free_mb is None else gpu.total_mb - gpu.free_mb
        return {
            "index": gpu.index,
            "name": gpu.name,
            "total_mb": gpu.total_mb,
            "used_mb": used,
            "unattributed_mb": max((used or 0) - sum(holder.mb or 0 for holder in known), 0),
            "holders": [self._holder(holder, names) for holder in known],
        }

    def _holder(self, holder: Holder, names: dict[str, str]) -> dict[str, Any]:
        if holder.kind == "other-user":
            return {"label": holder.name or "Another user", "mb": holder.mb, "own": False}
        described = {"label": capitalised(budget.name_of(holder)), "mb": holder.mb, "own": True}
        if holder.kernel_id not in self.kernel_manager:
            return described
        kernel: Any = self.kernel_manager.get_kernel(holder.kernel_id)
        idle = (datetime.now(timezone.utc) - kernel.last_activity).total_seconds()
        return {
            **described,
            "label": names.get(holder.kernel_id) or described["label"],
            "kernel_id": holder.kernel_id,
            "idle_seconds": None if kernel.execution_state == "busy" else max(round(idle), 0),
        }
