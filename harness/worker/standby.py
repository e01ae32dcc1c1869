"""A worker that starts before its patch is known: `python -m harness.worker.standby KIND...`.

It runs the released TVM through a mirror, and warms up in steps, each in a fork of the one before. When the
patch comes, it is laid into the mirror. A process that has so much as looked for one of the patched modules
then ends, and its parent takes over. The first has no part of TVM, so no stale module can give a result.
"""

from __future__ import annotations

import importlib
import importlib.util
import os
import platform
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath

from harness import messages
from harness.cases import Api
from harness.kinds import KINDS, PROBING
from harness.machine import blas, mirror
from harness.protocol import Load, Role, Settings
from harness.worker import process

_STALE = 99  # the exit code of a process that leaves the work to its parent
_MODULE = """
@I.ir_module
class Module:
    @R.function
    def main(a: R.Tensor((2, 3), "float32")):
        with R.dataflow():
            b = R.add(a, a)
            R.output(b)
        return b
"""


class ImportLog:
    """A finder that records each module that is looked for. A failed import may leave its mark too."""

    def __init__(self) -> None:
        self.names: set[str] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.names.add(name)

    @contextmanager
    def recording(self) -> Iterator[None]:
        sys.meta_path.insert(0, self)
        yield
        sys.meta_path.remove(self)


class MirroredTvm:
    """The cell's packages as links in a folder of our own, which this Python and its children import from."""

    def __init__(self, root: Path) -> None:
        package = importlib.util.find_spec("tvm")
        assert package and package.origin  # noqa: PT018
        self._root = root
        self._patch = root / ".patch"  # through which a parent learns what its child has received
        root.mkdir()
        (root / mirror.BASE).symlink_to(Path(package.origin).parents[1])
        mirror.show_base(root)
        sys.path.insert(0, str(root))
        os.environ["PYTHONPATH"] = f"{root}:{os.environ['PYTHONPATH']}"

    def await_patch(self, requests: int) -> Mapping[str, bytes | None]:
        if not self._patch.exists():
            files = messages.receive(partial(os.read, requests))
            mirror.make_room(self._root, (f"tvm/{name}" for name in files))
            for name, data in files.items():
                if data is not None:
                    (self._root / "tvm" / name).write_bytes(data)
            self._patch.write_bytes(messages.pack(files))
        importlib.invalidate_caches()
        return dict(messages.unpack(self._patch.read_bytes()))

    def patch_misses(self, modules: set[str], patch: Mapping[str, bytes | None]) -> bool:
        """Only a module's edit can be ruled out. A data file may have been read, and a folder listed."""
        if "tvm" not in sys.modules:
            return True
        return all(
            name.endswith(".py")
            and data is not None
            and (self._root / mirror.BASE / "tvm" / name).is_file()
            and _module_of(name) not in modules
            for name, data in patch.items()
        )


def _module_of(name: str) -> str:
    return ".".join(PurePosixPath("tvm", name).with_suffix("").parts).removesuffix(".__init__")


def _steps(kinds: Sequence[str]) -> Iterator[Callable[[], None]]:
    """Each loads more of TVM than the one before. The frontends, which change most often, come last."""
    from harness import adapters
    from harness.worker.requests import RequestHandler

    settings = Settings("full", platform.machine())

    def load(kind: str, role: Role) -> None:
        RequestHandler(settings).handle(Load(kind, role), lambda _: None)

    def compile_without_frontend() -> None:
        adapter = adapters.load(settings)
        if adapter.api is Api.RELAX:  # Relay loads its frontends with itself
            adapter.runner(adapter.compile(importlib.import_module("tvm.script").from_source(_MODULE)))

    yield partial(load, PROBING.name, "run")
    yield compile_without_frontend
    yield from (partial(load, kind, "full") for kind in kinds)


def _warm_up(kinds: Sequence[str], imports: ImportLog) -> None:
    """Returns in the warmest process, and then in each parent whose child has ended as stale."""
    for name in (name for kind in kinds for name in KINDS[kind].libraries):
        importlib.import_module(name)
    for step in _steps(kinds):
        if child := os.fork():
            code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
            if code != _STALE:
                os._exit(code if code >= 0 else 128 - code)
            return
        try:
            with imports.recording():
                step()
        except Exception:  # the patch may be what mends it
            os._exit(_STALE)


def main() -> None:
    requests, replies = process.begin()
    tvm, imports = MirroredTvm(Path("patched").absolute()), ImportLog()
    if not blas.make_importable():
        _warm_up(sys.argv[1:], imports)
    try:
        patch = tvm.await_patch(requests)
    except EOFError:
        os._exit(0)
    if not tvm.patch_misses(imports.names, patch):
        os._exit(_STALE)
    process.serve(requests, replies)


if __name__ == "__main__":
    main()
