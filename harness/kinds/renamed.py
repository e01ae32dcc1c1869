"""Names that TVM has only renamed, so that code written for one version runs on another.

A name that the installed TVM lacks is answered with its other name. Standard library only.
"""

from __future__ import annotations

import functools
import importlib
import inspect
import pkgutil
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# The old name and the new. A module comes before its members.
RENAMED = {
    "tvm.nd.array": "tvm.runtime.tensor",
    "tvm.nd.empty": "tvm.runtime.empty",
    "tvm.nd.from_dlpack": "tvm.runtime.from_dlpack",
    "tvm.nd.NDArray": "tvm.runtime.Tensor",
    "tvm.runtime.NDArray": "tvm.runtime.Tensor",
    "tvm.runtime.NDArray.asnumpy": "tvm.runtime.Tensor.numpy",
    "tvm.tir": "tvm.tirx",
    "tvm.tir.Schedule": "tvm.s_tir.Schedule",
    "tvm.tir.Schedule.get_block": "tvm.s_tir.Schedule.get_sblock",
    "tvm.tir.transform.DefaultGPUSchedule": "tvm.s_tir.transform.DefaultGPUSchedule",
    "tvm.script.tir": "tvm.script.tirx",
    "tvm.script.tir.block": "tvm.script.tirx.sblock",
    "tvm.script.tir.block_attr": "tvm.script.tirx.sblock_attr",
    "tvm.relax.TensorStructInfo": "tvm.relax.TensorType",
    "tvm.relax.ShapeStructInfo": "tvm.relax.ShapeType",
    "tvm.relax.TupleStructInfo": "tvm.relax.TupleType",
    "tvm.relax.Expr.struct_info": "tvm.relax.Expr.ty",
    "tvm.relax.Var.name_hint": "tvm.relax.Var.name",
    "tvm.dlight": "tvm.s_tir.dlight",
    "tvm.meta_schedule": "tvm.s_tir.meta_schedule",
    "tvm.contrib.utils": "tvm.support.utils",
    "tvm.register_func": "tvm.register_global_func",
}
KEYWORDS = {"out_sinfo": "out_ty", "sinfo_args": "ty_args"}  # of Relax's call_tir and its kin
_REMOVED_MODULE = "tvm.nd"  # a module whose members went elsewhere
_OLD_DIALECT = "tvm.script.tir"


def bridge(on_use: Callable[[str], None]) -> None:
    """For the rest of this process. `on_use` gets a note whenever an alias is used."""
    import tvm

    aliases = _Aliases(on_use)
    sys.meta_path.append(aliases)
    if not hasattr(tvm, "nd"):
        tvm.nd = sys.modules[_REMOVED_MODULE] = ModuleType(_REMOVED_MODULE)
    for name in aliases.of:
        aliases.install(name)
    for module in map(pkgutil.resolve_name, ("tvm.relax", "tvm.relax.op", "tvm.script.relax")):
        for name, function in list(vars(module).items()):
            if name.startswith("call_") and inspect.isfunction(function):
                setattr(module, name, _with_keyword_aliases(function, on_use))


def _with_keyword_aliases(function: Callable[..., Any], on_use: Callable[[str], None]) -> Callable[..., Any]:
    pairs = [*KEYWORDS.items(), *((new, old) for old, new in KEYWORDS.items())]
    aliases = {given: taken for given, taken in pairs if taken in inspect.signature(function).parameters}

    @functools.wraps(function)
    def bridged(*args: Any, **kwargs: Any) -> Any:
        for given in aliases.keys() & kwargs.keys():
            on_use(f"{given}= is bridged to {aliases[given]}=, as this TVM calls it")
        return function(*args, **{aliases.get(name, name): value for name, value in kwargs.items()})

    return bridged if aliases else function


@functools.cache
def _read_as_old_dialect() -> None:
    """tirx kept two of tir's spellings for other things. Its own for them are `s_tir=True` and `sblock_`."""
    script, parser = map(importlib.import_module, ("tvm.tirx.script", "tvm.tirx.script.parser.parser"))
    find = parser.find_decorator_annotation

    def find_annotation(node: Any, annotation: str, default: bool = True) -> Any:
        return find(node, annotation, default or annotation == "s_tir")

    vars(parser)["find_decorator_annotation"] = find_annotation
    vars(script)["alloc_buffer"] = script.sblock_alloc_buffer


class _Aliases:
    """The table of aliases. It is also the last finder and loader of modules, for `import tvm.tir`."""

    def __init__(self, on_use: Callable[[str], None]) -> None:
        self.of = RENAMED | {new: old for old, new in reversed(RENAMED.items())}
        self._on_use = on_use
        self._resolving: list[str] = []

    def install(self, name: str) -> None:
        place, _, member = name.rpartition(".")
        owner = self._find(place)
        if isinstance(owner, ModuleType) and member not in vars(owner):
            self._install_in_module(owner, member, name)
        elif isinstance(owner, type) and not hasattr(owner, member):
            other = self.of[name].rpartition(".")[2]
            if hasattr(owner, other):
                setattr(owner, member, property(lambda instance: self._used(name, getattr(instance, other))))

    def _install_in_module(self, module: ModuleType, member: str, name: str) -> None:
        earlier = vars(module).get("__getattr__")

        def __getattr__(wanted: str) -> Any:
            try:
                if earlier is None:
                    raise AttributeError(f"module {module.__name__!r} has no attribute {wanted!r}")
                return earlier(wanted)
            except AttributeError:
                alias = self._find(self.of[name]) if wanted == member else None
                if alias is None:
                    raise
            return self._used(name, alias)

        vars(module)["__getattr__"] = __getattr__

    def _find(self, name: str) -> Any:
        if name in self._resolving:  # neither name is there
            return None
        self._resolving.append(name)
        try:
            return pkgutil.resolve_name(name)
        except (ImportError, AttributeError):
            return None
        finally:
            self._resolving.pop()

    def _used(self, name: str, alias: Any) -> Any:
        if not self._resolving:
            self._on_use(f"{name} is bridged to {self.of[name]}, as this TVM calls it")
            if name == _OLD_DIALECT:
                _read_as_old_dialect()
        return alias

    def find_spec(self, name: str, *_: object, **__: object) -> ModuleSpec | None:
        if self._resolving or name not in self.of or not isinstance(self._find(self.of[name]), ModuleType):
            return None
        return ModuleSpec(name, self)  # type: ignore[arg-type]

    def create_module(self, _: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        name = module.__name__
        alias = sys.modules[name] = self._used(name, importlib.import_module(self.of[name]))
        # Or its submodules would be run a second time, under the other name.
        for inner in [inner for inner in sys.modules if inner.startswith(f"{alias.__name__}.")]:
            sys.modules[name + inner.removeprefix(alias.__name__)] = sys.modules[inner]
