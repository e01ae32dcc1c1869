"""A daemon's images of our layers: one image for each layer, on its parent's."""

from __future__ import annotations

import re
import threading
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import docker
import docker.errors
from filelock import FileLock

from matrix.cells.layer import Layer
from matrix.cells.store import LayerStore
from matrix.engines import build_context, daemon
from matrix.errors import BrokenError
from matrix.host.files import key_of
from matrix.host.progress import Progress

_REPOSITORY = "tvm-matrix"
_OUR_TAG = re.compile(rf"(?:docker\.io/|localhost/)?({_REPOSITORY}/.*)")  # Podman puts a registry first
_BUILD_SILENCE = 1800  # seconds; a daemon says nothing while it unpacks a layer


@dataclass(frozen=True)
class Image:
    """A layer as a Docker image, on top of the image of the layers below it."""

    layer: Layer
    tag: str
    parent: str


def chain(layers: Iterable[Layer], *, with_bytecode: bool) -> Iterator[Image]:
    """Cells that begin with the same layers share those images."""
    parent = "scratch"
    for layer in layers:
        tag = f"{_REPOSITORY}/{layer.kind}:{key_of(parent, layer.name, build_context.dockerfile())}"
        if layer.python and not with_bytecode:  # a daemon may serve other hosts too
            tag += "-source"
        yield Image(layer, tag, parent)
        parent = tag


def our_tags(listed: Mapping[str, Any]) -> list[str]:
    """Of an image in the daemon's list. One that someone built on ours inherits the label, not the name."""
    labelled = daemon.LABEL in (listed["Labels"] or {})
    ours = (_OUR_TAG.fullmatch(tag) for tag in listed["RepoTags"] or [])
    return [found[1] for found in ours if labelled and found]


class Images:
    """Our images in one daemon."""

    def __init__(self, api: docker.APIClient, daemon_id: str, store: LayerStore, progress: Progress) -> None:
        self._api = api
        self._daemon_id = daemon_id
        self._store = store
        self._progress = progress
        self._building = threading.Lock()  # the daemon needs room for two copies of a layer that it is adding

    def content(self, tag: str) -> list[str]:
        """The daemon's hashes of the image's layers, from the bottom. Empty if it has no such image."""
        with daemon.calling("look for an image"):
            try:
                return list(self._api.inspect_image(tag)["RootFS"]["Layers"])  # type: ignore[no-untyped-call]
            except docker.errors.NotFound:
                return []

    def add_missing(self, images: Iterable[Image]) -> None:
        for image in images:
            if not self.content(image.tag):
                self._store.folder.mkdir(parents=True, exist_ok=True)
                with FileLock(self._store.folder / f"image-{key_of(self._daemon_id, image.tag)}.lock"):
                    if not self.content(image.tag):
                        self._add(image)

    def discard(self, image: Image) -> None:
        """With all of ours that stand on it: while one does, the daemon keeps its files and reuses them."""
        base = self.content(image.tag)
        with daemon.calling(f"remove the image of {image.layer.label}"):
            tags = [tag for listed in self._api.images() for tag in our_tags(listed)]
            contents = {tag: self.content(tag) for tag in tags}
            for tag in sorted(tags, key=lambda tag: -len(contents[tag])):
                if base and contents[tag][: len(base)] == base:
                    self._api.remove_image(tag)

    def _add(self, image: Image) -> None:
        layer = image.layer
        with (
            self._store.borrow(layer) as folder,
            self._building,
            self._progress.step(f"Making the image of {layer.label}", quiet=not layer.pins),
            daemon.calling(f"build the image of {layer.label}"),
        ):
            events = self._api.build(
                fileobj=build_context.stream(folder, layer),  # type: ignore[arg-type]
                custom_context=True,
                tag=image.tag,
                buildargs={"PARENT": image.parent},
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
                    raise BrokenError(
                        daemon.explained(f"Docker cannot build the image of {layer.label}: {event['error']}")
                    )
