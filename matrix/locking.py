"""Makes and refreshes the lock files."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from pathlib import Path

from matrix import locks
from matrix.config import ARCHES, DOCKER, Config
from matrix.errors import unknown
from matrix.installers import conda, wheels
from matrix.locks import Need, Pin


def refresh(config: Config, stacks: Sequence[str], *, only_missing: bool) -> Iterator[Path]:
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
            yield locks.write(config, need, _resolve(config, need))


def _needs(config: Config, stacks: Sequence[str]) -> list[tuple[str, Need]]:
    needs = {need(arch): "" for arch in ARCHES for need in (locks.need_os, locks.need_tools)}
    for name in stacks:
        stack = config.stacks[name]
        for arch in ARCHES:
            needs[locks.need_python(stack.python, arch)] = ""
            needs[locks.need_stack(name, stack, arch)] = name
        if config.torch_index:
            needs[locks.need_cpu_torch(stack)] = name
    return [(owner, need) for need, owner in needs.items()]


def _resolve(config: Config, need: Need) -> tuple[Pin, ...]:
    if need.source == "conda":
        return conda.resolve(need.requirements, need.arch)
    packages = [text for text in need.requirements if text != f"python=={need.python}"]
    index = config.torch_index if need.source == "torch-index" else ""
    return wheels.resolve(packages, need.arch, need.python, only_from=index)
