"""`tvm-matrix clean`."""

from __future__ import annotations

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from matrix import cells, layers
from matrix import config as configuration
from matrix.engines import daemon, images
from matrix.engines.docker import DockerEngine
from matrix.errors import MatrixError
from matrix.files import gigabytes, size_of
from matrix.site import Site

# Only names of these forms are ours: the cache may be a folder that holds other things too.
_KEY = "[0-9a-f]{16}"
_OURS = {
    "layers": rf"[a-z]+-{_KEY}(\.partial|\.lock)?",
    "cases": rf"[0-9a-f]{{64}}|{_KEY}\.json",
    "results": rf"{_KEY}\.jsonl",
    "linters": _KEY,  # the tests keep actionlint here
    "tmp": r"worker-\w+",
}


@dataclass(frozen=True)
class Item:
    group: str
    size: int
    unused: bool
    remove: Callable[[], object]


def clean(
    *, unused: bool = False, results: bool = False, all: bool = False, config: Path | None = None
) -> None:
    """Without an option, only shows.

    Parameters
    ----------
    unused
        Remove the layers and images that no cell of the configuration has: old pins, patches, wheels.
    results
        Remove the cached results.
    all
        Remove all that tvm-matrix has stored.
    config
        Your configuration, laid over the built-in one.
    """
    site = Site(configuration.load(config))
    with site.alone() if unused or results or all else nullcontext():
        items = [*_in_cache(site), *(item for engine in _daemons(site) for item in _in_daemon(site, engine))]
        print(f"Cache: {site.cache}")
        for group in dict.fromkeys(item.group for item in items):
            held = [item for item in items if item.group == group]
            idle = sum(item.size for item in held if item.unused)
            total = gigabytes(sum(item.size for item in held))
            print(f"  {group:28} {total:>9}" + (f", of which {gigabytes(idle)} unused" if idle else ""))
        doomed = [i for i in items if all or (unused and i.unused) or (results and i.group == "results")]
        for item in doomed:
            item.remove()
    if unused or results or all:
        print(f"Removed {gigabytes(sum(item.size for item in doomed))}.")
    else:
        print("Nothing was removed. Give --unused, --results or --all.")


def _in_cache(site: Site) -> Iterator[Item]:
    used = set()
    for cell in cells.declared(site.config):
        with suppress(MatrixError):  # a stack without a lock has no layers
            used |= {layer.name for layer in layers.of_cell(site.config, cell, cells.this_arch())}
    for group, form in _OURS.items():
        for path in sorted((site.cache / group).glob("*")):
            if re.fullmatch(form, path.name):
                idle = group == "tmp" or (group == "layers" and path.name not in used)
                remove = (
                    partial(shutil.rmtree, path) if path.is_dir() and not path.is_symlink() else path.unlink
                )
                yield Item(group, size_of(path), idle, remove)


def _daemons(site: Site) -> list[DockerEngine]:
    found = []
    for address in dict.fromkeys(["", *site.config.daemons.values()]):
        try:
            found.append(DockerEngine(site.config, site.store, site.progress, address))
        except MatrixError as error:
            if address:
                site.progress.say(f"warning: {error}")
    return found


def _in_daemon(site: Site, engine: DockerEngine) -> Iterator[Item]:
    used = set()
    for cell in cells.declared(site.config):
        with suppress(MatrixError):
            used |= {image.tag for image in engine.chain(cell)}
    with daemon.calling("list its images"):
        known = {image["Id"]: image for image in engine.api.images(all=True)}

    def remove(tag: str) -> None:
        with daemon.calling(f"remove {tag}"):
            engine.api.remove_image(tag)

    for image in sorted(known.values(), key=lambda image: -image["Size"]):  # children first
        parent = image["ParentId"]
        while parent in known and not images.our_tags(known[parent]):
            parent = known[parent]["ParentId"]
        for tag in images.our_tags(image):
            size = image["Size"] - (known[parent]["Size"] if parent in known else 0)
            yield Item(f"images in {engine.address or 'Docker'}", size, tag not in used, partial(remove, tag))
