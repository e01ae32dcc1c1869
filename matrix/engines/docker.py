"""Builds each cell as a chain of images, and runs it in a confined container. No folder is shared."""

from __future__ import annotations

import os
import socket
import struct
import threading
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import docker
import docker.errors
from docker.types import LogConfig, Ulimit
from filelock import FileLock

from matrix import launch, layers, machine, store
from matrix.cells import Cell, arch_named
from matrix.config import Config
from matrix.engines import build_context, daemon
from matrix.errors import BrokenError
from matrix.files import key_of
from matrix.layers import Layer
from matrix.progress import Progress

_OWNER = f"{daemon.LABEL}.owner"
_FRAME = struct.Struct(">BxxxL")  # how the daemon multiplexes a container's output: stream, length
_BUILD_SILENCE = 1800  # seconds; a daemon says nothing while it unpacks a layer


class DockerEngine:
    name = "docker"

    def __init__(
        self, config: Config, layer_store: store.Store, progress: Progress, address: str = ""
    ) -> None:
        self._config = config
        self._store = layer_store
        self._progress = progress
        self.address = address
        self._building = threading.Lock()  # the daemon needs room for two copies of a layer that it is adding
        self.api = daemon.connect(address)
        with daemon.calling("describe itself"):
            info = self.api.info()
        if info["OSType"] != "linux":
            raise BrokenError(f"the Docker daemon runs {info['OSType']} containers. Switch it to Linux ones.")
        self.arch = arch_named(info["Architecture"])
        here = info["Name"] == socket.gethostname()
        self._root = Path(info["DockerRootDir"]) if here else None
        self._id = key_of(info["ID"], info["DockerRootDir"])
        self.machine = (
            machine.cpu_identity() if here else key_of(info["ID"], info["Name"], info["KernelVersion"])
        )
        self.cpus = min(info["NCPU"], machine.cpus()) if here else info["NCPU"]
        self.memory = machine.free_memory() if here else info["MemTotal"]
        self._remove_orphans()

    def chain(self, cell: Cell) -> Iterator[tuple[Layer, str, str]]:
        """Each layer with its image and that image's parent. Cells that begin alike share those images."""
        parent = "scratch"
        for layer in layers.of_cell(self._config, cell, self.arch):
            image = f"tvm-matrix/{layer.kind}:{key_of(parent, layer.name, build_context.dockerfile())}"
            yield layer, image, parent
            parent = image

    def missing(self, cells: Sequence[Cell]) -> list[Layer]:
        wanted = {image: layer for cell in cells for layer, image, _ in self.chain(cell)}
        return [layer for image, layer in wanted.items() if not self._has(image)]

    def check_space(self, cells: Sequence[Cell]) -> None:
        missing = self.missing(cells)
        largest = max((layer.estimated_size for layer in missing), default=0)
        staged = max((layer.estimated_size for layer in missing if not self._store.has(layer)), default=0)
        store.check_space(self._store.folder, staged)
        if self._root:
            store.check_space(self._root, sum(layer.estimated_size for layer in missing) + largest + staged)

    def build(self, cell: Cell) -> None:
        for layer, image, parent in self.chain(cell):
            if not self._has(image):
                self._store.folder.mkdir(parents=True, exist_ok=True)
                with FileLock(self._store.folder / f"image-{key_of(self._id, image)}.lock"):
                    if not self._has(image):
                        self._add(layer, image, parent)

    def start(self, cell: Cell, arguments: Sequence[str]) -> Container:
        chain = list(self.chain(cell))
        command = launch.of_cell(cell, self.arch, [layer for layer, _, _ in chain], launch.in_image, "/tmp")
        memory = int(self._config.memory_gb * 2**30)
        with daemon.calling(f"start {cell.id}"):
            api = daemon.connect(self.address)  # its own, since it is used from another thread
            confinement = api.create_host_config(
                network_mode="none",
                cap_drop=["ALL"],
                security_opt=["no-new-privileges"],
                read_only=True,
                tmpfs={"/tmp": "rw,exec,nosuid,mode=1777"},
                mem_limit=memory,
                memswap_limit=memory,
                pids_limit=512,
                ulimits=[Ulimit(name="core", soft=0, hard=0)],
                log_config=LogConfig(type="none"),  # or the daemon would write every frame to disk
                auto_remove=True,
            )
            created = api.create_container(
                chain[-1][1],
                list(arguments),
                entrypoint=list(command.python),
                environment=command.environment,
                working_dir="/tmp",
                stdin_open=True,  # and closed when we detach, however that comes about
                stop_signal="SIGKILL",  # a container's first process ignores SIGTERM
                use_config_proxy=False,
                labels={_OWNER: f"{_this_host()}:{os.getpid()}", f"{daemon.LABEL}.cell": cell.id},
                host_config=confinement,
            )
            return Container(api, created["Id"])

    def _has(self, image: str) -> bool:
        with daemon.calling("look for an image"):
            try:
                return bool(self.api.inspect_image(image))  # type: ignore[no-untyped-call]
            except docker.errors.NotFound:
                return False

    def _add(self, layer: Layer, image: str, parent: str) -> None:
        with (
            self._store.borrow(layer) as folder,
            self._building,
            self._progress.step(f"Making the image of {layer.label}", quiet=not layer.pins),
            daemon.calling(f"build the image of {layer.label}"),
        ):
            events = self.api.build(
                fileobj=build_context.stream(folder, launch.in_image(layer)),  # type: ignore[arg-type]
                custom_context=True,
                tag=image,
                buildargs={"PARENT": parent},
                labels={daemon.LABEL: layer.label},
                nocache=True,
                rm=True,
                forcerm=True,
                use_config_proxy=False,
                timeout=_BUILD_SILENCE,
                decode=True,
            )
            for event in events:
                if "error" in event:  # the SDK does not raise
                    raise BrokenError(f"Docker cannot build the image of {layer.label}: {event['error']}")

    def _remove_orphans(self) -> None:
        """A container ends with its command. One that a killed command had only just created does not."""
        with suppress(*daemon.FAILURES):
            for container in self.api.containers(all=True, filters={"label": _OWNER}):
                host, _, pid = container["Labels"][_OWNER].rpartition(":")
                if host == _this_host() and not Path("/proc", pid).exists():
                    self.api.remove_container(container["Id"], force=True)


class Container:
    def __init__(self, api: docker.APIClient, name: str) -> None:
        self._api = api
        self._name = name
        self._stream = 0
        self._left = 0  # of the daemon's current frame
        self._attachment: Any = None
        try:
            self._attachment = api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1})
            self._socket = getattr(self._attachment, "_sock", self._attachment)
            api.start(name)
        except BaseException:
            self.close()
            raise

    def write(self, data: bytes, timeout: float) -> None:
        self._socket.settimeout(timeout)
        self._socket.sendall(data)

    def read(self, timeout: float) -> tuple[int, bytes] | None:
        self._socket.settimeout(timeout)
        try:
            while not self._left:
                header = b""
                while len(header) < _FRAME.size:
                    header += self._receive(_FRAME.size - len(header))
                self._stream, self._left = _FRAME.unpack(header)
            data = self._receive(self._left)
        except TimeoutError:
            raise
        except (OSError, EOFError):
            return None
        self._left -= len(data)
        return self._stream, data

    def interrupt(self) -> None:
        with suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> str:
        ending = "lost its container, which ended or was killed or removed"
        try:
            self._api.remove_container(self._name, force=True)
        except docker.errors.APIError:
            with suppress(*daemon.FAILURES):  # the daemon is removing it by itself
                self._api.wait(self._name, timeout=10, condition="removed")
        except daemon.FAILURES:
            ending = "lost its Docker daemon, which has stopped answering"
        if self._attachment:
            self._attachment._response.close()
            self._attachment.close()
        self._api.close()
        return ending

    def _receive(self, size: int) -> bytes:
        data: bytes = self._socket.recv(min(size, 1 << 20))
        if not data:
            raise EOFError
        return data


def _this_host() -> str:
    """Names the set of processes whose ids mean something here."""
    return f"{socket.gethostname()}/{Path('/proc/self/ns/pid').readlink()}"
