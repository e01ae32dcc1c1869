"""The command line. Each command imports what it needs, so that none pays for another's start-up."""

from __future__ import annotations

import os
import signal
import sys
import traceback
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter

from matrix.errors import BrokenError, MatrixError, UsageError, from_system
from matrix.progress import Progress
from reports.errors import ReportError

app = App(
    name="tvm-matrix",
    help="Compare Apache TVM's operators with torch and ONNX Runtime, across architectures and versions.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command("matrix.pipeline:run", name="run", help="Run cases in cells, and write the report.")
app.command("matrix.verify.command:verify", name="verify", help="Run cases before and after a change to TVM.")
app.command("matrix.commands.report:report", name="report", help="Merge JUnit files and output folders.")
app.command("matrix.commands.expect:expect", name="expect", help="Propose expectations from a run.")
app.command("matrix.commands.repro:repro", name="repro", help="Write a failure out as a stand-alone folder.")
app.command("matrix.commands.plan:plan", name="plan", help="Freeze the cases, and split a run into CI jobs.")
app.command("matrix.commands.setup:list_", name="list", help="Show the cells and suites, or the cases.")
app.command("matrix.commands.setup:build", name="build", help="Build cells, and run nothing.")
app.command("matrix.commands.setup:lock", name="lock", help="Resolve the pins, and write the locks.")
app.command("matrix.commands.setup:exec_", name="exec", help="Run a cell's Python.")
app.command("matrix.commands.doctor:doctor", name="doctor", help="Explain what this machine can run.")
app.command("matrix.commands.clean:clean", name="clean", help="Show what the caches hold, or empty them.")


def main(arguments: Sequence[str] | None = None) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    sys.exit(_exit_code(arguments))


def _exit_code(arguments: Sequence[str] | None) -> int:
    failure: MatrixError
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return int(command(*bound.args, **bound.kwargs) or 0)
    except (CycloptsError, ReportError) as error:
        failure = UsageError(str(error))
    except MatrixError as error:
        failure = error
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return BrokenError.exit_code
    except OSError as error:
        failure = from_system(error)
    except KeyboardInterrupt:
        failure = BrokenError("interrupted. What was finished is kept, and the next run does the rest.")
    except Exception:  # Python's own exit code for this, 1, would read as a finding about TVM
        failure = BrokenError(f"tvm-matrix itself failed. Please report this:\n{traceback.format_exc()}")
    Progress().say(f"error: {failure}")
    return failure.exit_code
