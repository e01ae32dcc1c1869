"""Finds a release of TVM that no stack has, and makes its stack."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import msgspec
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from packaging.version import InvalidVersion, Version

from matrix.cells.installers import wheels
from matrix.config import FFI, TVM, Arch, Config, Stack
from matrix.errors import UsageError


@dataclass(frozen=True)
class NewStack:
    """The stack for a release of TVM that the configuration does not have yet."""

    name: str
    stack: Stack
    before: str  # the stack of the release before it


def parse(text: str) -> Version:
    try:
        return Version(text)
    except InvalidVersion:
        raise UsageError(f"{text!r} is no version. Write it as the index does, such as 0.28.0rc1.") from None


def newest(config: Config, *, pre: bool) -> Version:
    """On the user's package index, even if no cell could install it."""
    return wheels.newest(TVM, config.stacks[config.newest_first[0]].python, pre=pre)


def stack_for(config: Config, version: Version) -> NewStack | None:
    """None if a stack has this version. It keeps the references of the one before, so only TVM moves."""
    stacks = {name: config.stacks[name] for name in config.newest_first if _is_apaches(config.stacks[name])}
    if any(stack.version == version for stack in stacks.values()):
        return None
    before = next((name for name, stack in stacks.items() if stack.version < version), None)
    if before is None:
        raise UsageError(f"no stack of {TVM} is older than {version}. Write its stack by hand.")
    name = "tvm" + re.sub(r"^0\.|\.0(?!\d)", "", version.public)
    if name in config.stacks:
        raise UsageError(f"the stack {name} has another TVM than {version}. Rename it, and try again.")
    stack = msgspec.structs.replace(
        stacks[before], tvm=(f"{TVM}=={version}",), like=stacks[before].like or before
    )
    return NewStack(name, stack, before)


def with_each_ffi(config: Config, new: NewStack, arch: Arch) -> Iterator[NewStack]:
    """The stack, pinned to each tvm-ffi that its TVM admits, the likeliest to fit first.

    That is the one which a plain install gets, then the pin of the stack before, and then ever older ones.
    Raises UsageError if the release itself does not resolve.
    """

    def resolved(*wanted: str) -> str:
        pins = wheels.resolve([*new.stack.tvm, *wanted], arch, new.stack.python)
        return next((f"{FFI}=={pin.version}" for pin in pins if pin.name == FFI), "")

    def pinned(ffi: str) -> NewStack:
        tvm = (*new.stack.tvm, ffi) if ffi else new.stack.tvm
        return replace(new, stack=msgspec.structs.replace(new.stack, tvm=tvm))

    try:
        ffi = resolved()
    except UsageError as error:
        raise UsageError(f"{new.stack.tvm[0]} has no stack, and a cell cannot install it: {error}") from None
    yield pinned(ffi)
    if not ffi:
        return
    earlier = [text for text in config.stacks[new.before].tvm if text.startswith(f"{FFI}==") and text != ffi]
    for text in earlier:
        with suppress(UsageError):
            yield pinned(resolved(text))
    with suppress(UsageError):  # it admits no older one
        while ffi := resolved(ffi.replace("==", "<")):
            if ffi not in earlier:
                yield pinned(ffi)


def _is_apaches(stack: Stack) -> bool:
    return canonicalize_name(Requirement(stack.tvm[0]).name) == TVM
