"""Child processes that never outlive the command, however it ends."""

from __future__ import annotations

import os
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

# The watcher holds the read end of a pipe whose write end only this process has. When that closes, even
# by SIGKILL, the watcher kills the child's whole process group and removes its scratch folder.
_WATCHER = 'read -r _; kill -s KILL -- "-$1"; [ -z "$2" ] || rm -rf -- "$2"'


class ProcessGroup(subprocess.Popen[bytes]):
    """A process in a session of its own, out of the terminal's reach. `end` kills all of its group."""

    def __init__(self, argv: Sequence[str], scratch: Path | None = None, **options: Any) -> None:
        super().__init__(argv, start_new_session=True, **options)
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHER, "tvm-matrix-watcher", str(self.pid), str(scratch or "")],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )

    def kill_group(self) -> None:
        with suppress(ProcessLookupError, PermissionError):
            if self._watcher.returncode is None:  # after `end`, the number may be another group's
                os.killpg(self.pid, signal.SIGKILL)

    def end(self) -> int:
        self.kill_group()
        self._watcher.kill()
        self._watcher.communicate()
        return self.wait()


def run(argv: Sequence[str], environment: Mapping[str, str], text: str) -> None:
    """Run to the end with this input, or raise CalledProcessError with what was printed."""
    child = ProcessGroup(
        argv, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    )
    try:
        output = child.communicate(text.encode())[0].decode(errors="replace")
    finally:
        code = child.end()
    if code:
        raise subprocess.CalledProcessError(code, argv, output)


def describe_exit(code: int) -> str:
    return f"was killed by {signal.Signals(-code).name}" if code < 0 else f"exited with code {code}"
