"""`tvm-matrix report`."""

from pathlib import Path

from rich.console import Console

from matrix.ci import plans
from matrix.errors import UsageError
from matrix.options import OutPath
from reports import merge, output
from reports.folder import REPORT, OutFolder
from reports.junit import sources
from reports.text import annotations, terminal


def report(
    *path: str,
    against: list[str] | None = None,
    out: OutPath = Path("out"),
    plan: Path | None = None,
    github: bool = False,
) -> int:
    """
    Parameters
    ----------
    path
        JUnit files and output folders. CELL=PATH names the cell of another tool's file.
    against
        An earlier run, to list what broke, was fixed, appeared and vanished.
    out
        The folder for the report.
    plan
        A folder from `tvm-matrix plan`. All that it plans and no file holds is a gap.
    github
        Also print GitHub's annotations.
    """
    if not path and not plan:
        raise UsageError("there is nothing to merge. Give JUnit files or output folders.")
    inputs = [sources.split(argument)[1] for argument in (*path, *(against or ()))]
    with OutFolder(out).claim(REPORT, inputs):
        merged = merge.load(path, plan=plans.read(plan).plan if plan else None)
        earlier = merge.load(against) if against else None
        output.write(merged, out, earlier)
    terminal.show(merged, Console(), earlier)
    if github:
        print(*annotations.lines(merged), sep="\n")
    return merged.exit_code
