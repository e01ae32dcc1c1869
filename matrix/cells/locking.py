"""Makes and refreshes the lock files."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from matrix.cells import locks
from matrix.cells.installers import conda, conda_torch, wheels
from matrix.cells.locks import Lock, LockRequest, Pin
from matrix.config import ARCHES, DOCKER, Config
from matrix.errors import UsageError, unknown

_WITHOUT_CONDA_TORCH = "the stack gets PyPI's far larger build of torch"
# 0.7.0 takes nine seconds to import under QEMU. Not a requirement, which would make users' locks stale.
_PREFERRED = (Pin("ml-dtypes", "0.6.0", ()),)
_WITHOUT_LAYER = "the cases that need it cannot run"


def refresh(
    config: Config, stacks: Sequence[str], say: Callable[[str], None], *, only_missing: bool
) -> Iterator[Path]:
    """Lock the named stacks, or everything, and yield each file written.

    What was not named is locked only where it has no lock. With a configuration of the user's own, so is
    what a built-in lock answers: it keeps the pins that the built-in expectations were recorded with.
    """
    for name in stacks:
        if name not in config.stacks:
            raise unknown("stack", name, config.stacks)
    for owner, need in _needs(config, stacks or list(config.stacks)):
        own = Path(config.locks) == DOCKER / "locks" or Path(config.locks, f"{need.name}.toml").exists()
        wanted = owner in stacks if stacks else own
        if (wanted and not only_missing) or locks.find(config, need) is None:
            try:
                yield locks.write(config, need, _resolve(config, need))
            except UsageError as error:
                if not need.optional:
                    raise
                loss = _WITHOUT_CONDA_TORCH if need.source == "conda-torch" else _WITHOUT_LAYER
                say(f"warning: {need.name} is not locked, so {loss}: {error}")


def _needs(config: Config, stacks: Sequence[str]) -> list[tuple[str, LockRequest]]:
    needs = {need(arch): "" for arch in ARCHES for need in (locks.need_os, locks.need_tools)}
    for name in stacks:
        stack = config.stacks[name]
        for arch in ARCHES:
            needs[locks.need_python(stack.python, arch)] = ""
            needs[locks.need_stack(name, stack, arch)] = name
        for layer in config.layers:
            needs |= dict.fromkeys(locks.needs_of_layer(config, layer, stack.python), "")
        if config.torch_index:
            needs[locks.need_cpu_torch(stack)] = name
        elif config.torch_build == "conda-forge":
            needs[locks.need_conda_torch(stack)] = name
    return [(owner, need) for need, owner in needs.items()]


def _resolve(config: Config, need: LockRequest) -> tuple[Pin, ...]:
    if need.source == "conda":
        return conda.resolve(need.requirements, need.arch)
    if need.source == "conda-torch":
        return conda_torch.resolve(need.requirements, need.arch)
    packages = [text for text in need.requirements if text != f"python=={need.python}"]
    index = config.torch_index if need.source == "torch-index" else ""
    pins = wheels.resolve(packages, need.arch, need.python, prefer=_PREFERRED, only_from=index)
    return locks.with_fitting_ffi(Lock(need.requirements, pins), need)
