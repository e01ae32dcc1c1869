"""Runs each kernel on guarded copies of its tensors and on guarded workspaces, with its code unchanged.

The virtual machine's instrument makes the exchange. Kernels assume an alignment of 64 bytes, so up to 63
bytes of margin lie before the guard page. A write there is seen afterwards, and a read by running the kernel
again with another pattern. A read that nothing uses is not seen, and cannot fault on any machine.
"""

from __future__ import annotations

import ctypes
import functools
import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import tvm

from harness.machine.guarded_memory import FAULTS, PATTERN, GuardedBlock

_OTHER_PATTERN = 0xC3  # as a float it is as ordinary as the first is huge, and as an integer it is negative
_MOST_REPEATED_BYTES = 1 << 20  # of the tensors of a kernel that is run again, to see what it reads
_MOST_WORKSPACES = 256  # that are guarded in one call, since a kernel may allocate within its loops
_UNBOUNDED = 2**31 - 1  # the elements that TVM gives a buffer whose size it cannot work out
_RUN_IT = 0  # an instrument's answers to the virtual machine
_SKIP_IT = 1

_PROCESS = ctypes.CDLL(None)
_Allocate = ctypes.CFUNCTYPE(
    ctypes.c_void_p, ctypes.c_int, ctypes.c_int, ctypes.c_uint64, ctypes.c_int, ctypes.c_int
)
_Free = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_void_p)


class _Argument:
    """A tensor, and the guarded copy that a kernel gets in its place."""

    def __init__(self, tensor: Any, size: int) -> None:
        self.address = np.from_dlpack(tensor._create_view((size,), "uint8")).ctypes.data
        self.block = GuardedBlock(size)
        package = tvm.runtime if hasattr(tvm.runtime, "from_dlpack") else tvm.nd
        as_bytes = package.from_dlpack(np.frombuffer(self.block.content, np.uint8))
        self.copy = as_bytes._create_view(tensor.shape, tensor.dtype)


def _size_of(argument: Any) -> int:
    """In bytes. It is 0 for all that is not guarded: scalars, empty tensors, and those of packed bits."""
    if not hasattr(argument, "_create_view"):
        return 0
    dtype = tvm.DataType(str(argument.dtype))
    bits = 8 if str(dtype) == "bool" else dtype.bits * dtype.lanes
    return 0 if bits % 8 else int(math.prod(argument.shape)) * bits // 8


def _raise_in_kernel(kind: str, message: str) -> None:
    """A kernel that gets no workspace returns an error code, and TVM crashes unless an error is set."""
    _PROCESS.TVMFFIErrorSetRaisedFromCStr(kind.encode(), message.encode())


class _Workspaces:
    """The allocator of kernels' temporary buffers. It guards some, and leaves the rest to TVM's pool."""

    def __init__(self) -> None:
        self._kernel = ""
        self._left = 0
        self._blocks: dict[int, GuardedBlock] = {}
        self.callbacks = (_Allocate(self._allocate), _Free(self._free))

    def guard_next(self, count: int, kernel: str) -> None:
        self._left, self._kernel = count, kernel

    def _allocate(self, device: int, index: int, size: int, code: int, bits: int) -> int | None:
        asked = f"The kernel {self._kernel} asks for a workspace of"
        if size * 8 == _UNBOUNDED * bits:  # whether that fails would otherwise depend on the machine
            _raise_in_kernel("RuntimeError", f"{asked} {_UNBOUNDED:,} elements, as TVM found no bound for it")
            return None
        self._left -= 1
        if self._left < 0:
            pooled: int | None = _Allocate(("TVMBackendAllocWorkspace", _PROCESS))(
                device, index, size, code, bits
            )
            return pooled
        try:
            block = GuardedBlock(size)
        except (OSError, OverflowError):
            _raise_in_kernel("MemoryError", f"{asked} {size:,} bytes")
            return None
        ctypes.memset(block.address, PATTERN, size)
        self._blocks[block.address] = block
        return block.address

    def _free(self, device: int, index: int, address: int) -> int:
        if (block := self._blocks.pop(address, None)) is None:
            return int(_Free(("TVMBackendFreeWorkspace", _PROCESS))(device, index, address))
        if where := block.stray_write():
            FAULTS.append(f"The kernel {self._kernel} writes {where} of a workspace of {block.size} bytes.")
        return 0


class _GuardedCall:
    """One call of a kernel, on copies of its tensors."""

    def __init__(
        self, name: str, function: Callable[..., Any], given: Sequence[Any], workspaces: _Workspaces
    ) -> None:
        self._workspaces = workspaces
        self._name = name
        self._function = function
        self._tensors = {
            at: _Argument(each, size) for at, each in enumerate(given) if (size := _size_of(each))
        }
        self._arguments = [
            self._tensors[at].copy if at in self._tensors else each for at, each in enumerate(given)
        ]

    @property
    def is_faithful(self) -> bool:
        """Copies would hide what it does to tensors that overlap."""
        ordered = sorted(self._tensors.values(), key=lambda each: each.address)
        return all(
            one.address + one.block.size <= other.address for one, other in itertools.pairwise(ordered)
        )

    def run(self) -> Any:
        """A read from a margin cannot fault, so a small kernel is run with two patterns there.

        The other run has its workspaces from TVM's own pool, which would otherwise go untested.
        """
        if not 0 < sum(each.block.size for each in self._tensors.values()) <= _MOST_REPEATED_BYTES:
            return self._run_with(PATTERN)
        other = self._state(self._run_with(_OTHER_PATTERN))
        usual = self._state(returned := self._run_with(PATTERN))
        if usual != other:  # it may also be random, and then differs once more
            again = [self._state(self._run_with(margins)) for margins in (_OTHER_PATTERN, PATTERN)]
            if again == [other, usual]:
                FAULTS.append(f"The outputs of the kernel {self._name} depend on memory outside its tensors.")
        return returned

    def copy_back(self) -> None:
        for each in self._tensors.values():
            ctypes.memmove(each.address, each.block.address, each.block.size)

    def _run_with(self, margins: int) -> Any:
        for each in self._tensors.values():
            ctypes.memmove(each.block.address, each.address, each.block.size)
            each.block.fill_margins(margins)
        self._workspaces.guard_next(_MOST_WORKSPACES if margins == PATTERN else 0, self._name)
        returned = self._function(*self._arguments)
        for position, each in self._tensors.items():
            if where := each.block.stray_write():
                FAULTS.append(f"The kernel {self._name} writes {where} of its argument {position}.")
        return returned

    def _state(self, returned: Any) -> tuple[str, list[bytes]]:
        return repr(returned), [bytes(each.block.content) for each in self._tensors.values()]


class MemoryGuard:
    """What makes a kernel's stray access show. One at a guard page is a crash, and any other is recorded."""

    def __init__(self) -> None:
        self._workspaces = _Workspaces()

    def kernel(self, name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def guarded(*arguments: Any) -> Any:
            call = _GuardedCall(name, function, arguments, self._workspaces)
            if not call.is_faithful:
                return function(*arguments)
            returned = call.run()
            call.copy_back()
            return returned

        return guarded

    def watch(self, machine: Any) -> None:
        """Guards every kernel that a virtual machine of Relax calls."""

        @functools.cache
        def is_kernel(name: str) -> bool:
            return tvm.get_global_func(name, True) is None

        def instrument(function: Any, name: str, before: bool, _: Any, *arguments: Any) -> int:
            if before and callable(function) and is_kernel(str(name)):
                with suppress(Exception):  # the machine meets it again, and reports it as it always would
                    call = _GuardedCall(str(name), function, arguments, self._workspaces)
                    if call.is_faithful and call.run() is None:  # an instrument cannot hand a value on
                        call.copy_back()
                        return _SKIP_IT
            return _RUN_IT

        machine.set_instrument(instrument)

    @contextmanager
    def loading(self) -> Iterator[None]:
        """A library that is loaded within it gets its workspaces here. TVM's own pool would hand it those
        of earlier kernels, with their values. TVM 0.19 offers no way to replace that."""
        if not hasattr(_PROCESS, "TVMFFIEnvModRegisterContextSymbol"):
            yield
            return
        _provide(*self._workspaces.callbacks)
        try:
            yield
        finally:
            _provide(_PROCESS.TVMBackendAllocWorkspace, _PROCESS.TVMBackendFreeWorkspace)


def _provide(allocate: Any, free: Any) -> None:
    _PROCESS.TVMFFIEnvModRegisterContextSymbol(b"__TVMBackendAllocWorkspace", allocate)
    _PROCESS.TVMFFIEnvModRegisterContextSymbol(b"__TVMBackendFreeWorkspace", free)


GUARD = MemoryGuard()  # one for the process, since loaded libraries keep pointers to its allocators
