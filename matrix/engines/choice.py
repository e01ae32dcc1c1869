"""Chooses the engine for each architecture."""

from __future__ import annotations

import functools
from typing import Literal

from matrix.cells.store import LayerStore
from matrix.config import Arch, Config
from matrix.engines import Engine
from matrix.errors import BrokenError, UsageError
from matrix.host.progress import Progress

EngineName = Literal["auto", "docker", "local"]


class EngineChoice:
    """Each architecture's engine. No daemon is contacted, nor its SDK imported, until one is asked for."""

    def __init__(
        self,
        config: Config,
        store: LayerStore,
        progress: Progress,
        wanted: EngineName,
        *,
        unconfined: bool = False,
    ) -> None:
        if config.daemons and wanted == "local":
            raise UsageError(
                "the configuration sends cells to a Docker daemon. Drop --engine local, or [daemons]."
            )
        self._config = config
        self._store = store
        self._progress = progress
        self._wanted = wanted
        self._unconfined = unconfined
        self._remote: dict[Arch, Engine] = {}

    def engine(self, arch: Arch) -> Engine:
        if arch not in self._config.daemons:
            return self._default
        if arch not in self._remote:
            address = self._config.daemons[arch]
            self._remote[arch] = engine = self._docker(address)
            self._progress.say(f"Engine for {arch}: docker, on the {engine.arch} daemon {address}.")
        return self._remote[arch]

    def _docker(self, address: str = "") -> Engine:
        from matrix.engines.docker import DockerEngine

        engine = DockerEngine(self._config, self._store, self._progress, address)
        if self._unconfined or self._config.allow_read or self._config.allow_write:
            self._progress.say(
                "warning: a container shares no folder and is always confined. "
                "--allow-read, --allow-write and --unconfined need --engine local."
            )
        return engine

    @functools.cached_property
    def _default(self) -> Engine:
        why = ""
        if self._wanted != "local":
            try:
                engine = self._docker()
            except BrokenError:
                if self._wanted == "docker":
                    raise
                why = ", since no Docker daemon answers"
            else:
                self._progress.say("Engine: docker.")
                return engine
        from matrix.engines.local import LocalEngine

        self._progress.say(f"Engine: local{', unconfined' if self._unconfined else ''}{why}.")
        return LocalEngine(self._config, self._store, unconfined=self._unconfined)
