"""Builds each cell as a chain of images, and runs it in a container."""

from __future__ import annotations

import socket
import threading
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from matrix.cells import launch, layers, store
from matrix.cells.cell import Cell, arch_named
from matrix.cells.layer import Layer
from matrix.config import Config, Profile
from matrix.engines import containers, daemon, images, seals
from matrix.engines.images import Image
from matrix.errors import BrokenError
from matrix.host import machine
from matrix.host.files import key_of
from matrix.host.progress import Progress

_CHECK_MEMORY_GB = 1


class DockerEngine:
    """The `Engine` that runs cells on one Docker or Podman daemon."""

    name = "docker"

    def __init__(
        self, config: Config, layer_store: store.LayerStore, progress: Progress, address: str = ""
    ) -> None:
        self._config = config
        self._store = layer_store
        self._progress = progress
        self.address = address
        self.api = daemon.connect(address)
        with daemon.calling("describe itself"):
            info = self.api.info()
            podman = any("Podman" in part["Name"] for part in self.api.version().get("Components", ()))
        if info["OSType"] != "linux":
            raise BrokenError(f"the Docker daemon runs {info['OSType']} containers. Switch it to Linux ones.")
        self.arch = arch_named(info["Architecture"])
        here = machine.is_linux() and info["Name"] == socket.gethostname()
        self._root = Path(info["DockerRootDir"]) if here else None
        identity = info["Name"] if podman else info["ID"]  # Podman makes up a new ID at each call
        self._id = key_of(identity, info["DockerRootDir"])
        self.machine = (
            machine.cpu_identity() if here else key_of(identity, info["Name"], info["KernelVersion"])
        )
        self.cpus = min(info["NCPU"], machine.cpus()) if here else info["NCPU"]
        self.memory = machine.free_memory() if here else info["MemTotal"]
        self._images = images.Images(self.api, self._id, layer_store, progress)
        self._seals = seals.Seals(self._seal_path)
        self._checking = threading.Lock()  # a repair removes other cells' images too
        containers.remove_orphans(self.api)

    def obstacle_to_confining(self) -> str:
        return ""

    def chain(self, cell: Cell) -> list[Image]:
        stacked = layers.of_cell(self._config, cell, self.arch)
        return list(images.chain(stacked, with_bytecode=self._store.makes_bytecode))

    def missing(self, cells: Sequence[Cell]) -> list[Layer]:
        wanted = {image.tag: image.layer for cell in cells for image in self.chain(cell)}
        return [layer for tag, layer in wanted.items() if not self._images.content(tag)]

    def check_space(self, cells: Sequence[Cell]) -> None:
        missing = self.missing(cells)
        largest = max((layer.estimated_size for layer in missing), default=0)
        staged = max((layer.estimated_size for layer in missing if not self._store.has(layer)), default=0)
        store.check_space(self._store.folder, staged)
        if self._root:
            store.check_space(self._root, sum(layer.estimated_size for layer in missing) + largest + staged)

    def build(self, cell: Cell) -> None:
        self._images.add_missing(self.chain(cell))
        with self._checking:
            if damaged := self._check(cell):
                self._progress.say(f"The image of {damaged.layer.label} is damaged. Rebuilding it.")
                self._images.discard(damaged)
                if self._check(cell):
                    raise BrokenError(
                        f"the image of {damaged.layer.label} is damaged even when rebuilt. Remove your own "
                        "images and containers that stand on it, and check the Docker daemon's disk."
                    )

    def start(self, cell: Cell, arguments: Sequence[str]) -> containers.Container:
        return self._start(cell, self._config.memory_gb, arguments)

    def _start(self, cell: Cell, memory_gb: float, arguments: Sequence[str]) -> containers.Container:
        chain = self.chain(cell)
        command = launch.of_cell(cell, self.arch, [image.layer for image in chain], launch.in_image, "/tmp")
        with daemon.calling(f"start {cell.id}"):
            return containers.Container(
                self.address, chain[-1].tag, command, arguments, int(memory_gb * 2**30)
            )

    def _check(self, cell: Cell) -> Image | None:
        """Without the user's limit and CPU: a mistake in those must not pass for damage."""
        self._images.add_missing(self.chain(cell))
        start = partial(self._start, replace(cell, profile=Profile()), _CHECK_MEMORY_GB)
        with daemon.calling(f"check the images of {cell.id}"):
            return self._seals.first_damaged(self.chain(cell), start)

    def _seal_path(self, image: Image) -> Path:
        return self._store.folder / f"seal-{key_of(seals.FORMAT, self._id, self._images.content(image.tag))}"
