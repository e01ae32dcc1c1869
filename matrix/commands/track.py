"""`tvm-matrix track`."""

from __future__ import annotations

from dataclasses import replace

import tomli_w

from matrix import config as configuration
from matrix import tracking
from matrix.cells import new_releases
from matrix.commands.run import run
from matrix.errors import UsageError
from matrix.host.files import write_atomically
from matrix.host.progress import Progress
from matrix.options import RunOptions
from reports.folder import OutFolder


def track(version: str = "", /, *, pre: bool = False, options: RunOptions = RunOptions()) -> int:
    """Adds the stack to the file that --config names, locks it, and runs it beside the stack before it.

    Parameters
    ----------
    version
        A release of apache-tvm. By default, the newest on the package index.
    pre
        Count pre-releases too.
    """
    say, path = Progress().say, options.config
    if path is None:
        raise UsageError("give --config, the file to which a new stack is added. It is made if need be.")
    wanted = new_releases.parse(version) if version else None
    OutFolder(options.out).withdraw()
    if not path.exists():
        write_atomically(path, tomli_w.dumps({"format": configuration.FORMAT}).encode())
    config = configuration.load(path)
    wanted = wanted or new_releases.newest(config, pre=pre)
    new = new_releases.stack_for(config, wanted)
    if new is None:
        say(f"Nothing is new: TVM {wanted} has a stack.")
        return 0
    cells = tracking.add_stack(new, config, path, options)
    return run(replace(options, cell=cells))
