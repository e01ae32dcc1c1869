"""Memory that ends at a guard page, and a record of what kernels did outside it. Standard library only."""

from __future__ import annotations

import ctypes
import mmap

PATTERN = 0x5A  # with which glibc, too, fills new memory while a kernel runs
ALIGNMENT = 64  # bytes. TVM's kernels assume it, so a block can end up to 63 bytes before its guard page
FAULTS: list[str] = []  # since they were last taken
TAKEN_FAULTS: set[str] = set()  # in the life of this process

_LIBC = ctypes.CDLL(None, use_errno=True)


class GuardedBlock:
    """Aligned bytes between two margins. A page that faults on any access follows the second margin."""

    def __init__(self, size: int) -> None:
        self.size = size
        padded = size + -size % ALIGNMENT
        self._guard = ALIGNMENT + padded + -(ALIGNMENT + padded) % mmap.PAGESIZE
        self._start = self._guard - padded
        self._pages = mmap.mmap(-1, self._guard + mmap.PAGESIZE, mmap.MAP_PRIVATE)
        base = ctypes.addressof(ctypes.c_char.from_buffer(self._pages))
        if _LIBC.mprotect(ctypes.c_void_p(base + self._guard), ctypes.c_size_t(mmap.PAGESIZE), 0):
            raise OSError(ctypes.get_errno(), "cannot protect a guard page")
        self.address = base + self._start
        self.content = memoryview(self._pages)[self._start : self._start + size]
        self.fill_margins(PATTERN)

    def fill_margins(self, byte: int) -> None:
        self._margin = byte
        ctypes.memset(self.address - self._start, byte, self._start)
        ctypes.memset(self.address + self.size, byte, self._guard - self._start - self.size)

    def stray_write(self) -> str:
        """Where a margin has been written to, if one has."""
        margin = bytes([self._margin])
        before, beyond = self._pages[: self._start], self._pages[self._start + self.size : self._guard]
        if beyond != margin * len(beyond):  # far quicker than stripping, which goes byte by byte
            return f"up to {len(beyond.rstrip(margin))} bytes past the end"
        if before != margin * len(before):
            return f"up to {len(before.lstrip(margin))} bytes before the start"
        return ""


def take_fault() -> str:
    """The first that was recorded, if any. The record is then empty."""
    first = FAULTS[0] if FAULTS else ""
    TAKEN_FAULTS.update(FAULTS)
    FAULTS.clear()
    return first
