"""The command line. Each command imports what it needs, so that none pays for another's start-up."""

from __future__ import annotations

import gc
import signal
import sys
import traceback
from collections.abc import Sequence
from contextlib import suppress

from cyclopts import App, CycloptsError, Parameter

from harness.cases import CaseError
from harness.machine import local_paths
from matrix.commands import parse_failure
from matrix.errors import BrokenError, MatrixError, UsageError, from_system
from matrix.host import streams
from matrix.host.progress import Progress
from reports.errors import OutputError, ReportError

app = App(
    name="tvm-matrix",
    help="Compare Apache TVM's operators with torch and ONNX Runtime, across architectures and versions.",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
app.command("matrix.commands.run:run", name="run", help="Run cases in cells, and write the report.")
app.command(
    "matrix.commands.verify:verify", name="verify", help="Run cases before and after a change to TVM."
)
app.command(
    "matrix.commands.index:index", name="index", help="Trace models and tests for the guard of verify."
)
app.command(
    "matrix.commands.bisect:bisect", name="bisect", help="Find the commit that broke or fixed a case."
)
app.command("matrix.commands.report:report", name="report", help="Merge JUnit files and output folders.")
app.command("matrix.commands.expect:expect", name="expect", help="Propose expectations from a run.")
app.command("matrix.commands.repro:repro", name="repro", help="Write a failure out as a stand-alone folder.")
app.command("matrix.commands.reduce:reduce", name="reduce", help="Cut a failing model down to its fault.")
app.command("matrix.commands.capture:capture", name="capture", help="Save a script's model as a case.")
app.command("matrix.commands.hunt:hunt", name="hunt", help="Generate graphs or kernels, and reduce failures.")
app.command("matrix.commands.plan:plan", name="plan", help="Freeze the cases, and split a run into CI jobs.")
app.command("matrix.commands.list:list_", name="list", help="Show the cells and suites, or the cases.")
app.command("matrix.commands.build:build", name="build", help="Build cells, and run nothing.")
app.command("matrix.commands.lock:lock", name="lock", help="Resolve the pins, and write the locks.")
app.command("matrix.commands.track:track", name="track", help="Add a new TVM release, and see what changed.")
app.command("matrix.commands.exec:exec_", name="exec", help="Run a cell's Python.")
app.command("matrix.commands.doctor:doctor", name="doctor", help="Explain what this machine can run.")
app.command("matrix.commands.clean:clean", name="clean", help="Show what the caches hold, or empty them.")


def main(arguments: Sequence[str] | None = None) -> None:
    gc.set_threshold(20_000)  # imports make little garbage, and searching for it takes a tenth of the start
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.default_int_handler)
    streams.forgive_closed_pipes()
    with suppress(MemoryError):
        sys.exit(_exit_code(arguments))
    # Only now is the exception gone, and with it all that its frames held.
    gc.collect()
    print("error: out of memory. Free some or raise the limit, or give fewer files at once.", file=sys.stderr)
    sys.exit(BrokenError.exit_code)


def _exit_code(arguments: Sequence[str] | None) -> int:
    failure: MatrixError
    local_paths.note_arguments(sys.argv[1:] if arguments is None else arguments)
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=False)
        return int(command(*bound.args, **bound.kwargs) or 0)
    except MemoryError:
        raise
    except CycloptsError as error:
        parse_failure.withdraw_results(sys.argv[1:] if arguments is None else arguments)
        failure = UsageError(str(error))
    except (CaseError, ReportError) as error:
        failure = UsageError(str(error))
    except OutputError as error:
        failure = BrokenError(str(error))
    except MatrixError as error:
        failure = error
    except OSError as error:
        failure = from_system(error)
    except KeyboardInterrupt:
        failure = BrokenError("interrupted. What was finished is kept, and the next run does the rest.")
    except Exception:  # Python's own exit code for this, 1, would read as a finding about TVM
        failure = BrokenError(f"tvm-matrix itself failed. Please report this:\n{traceback.format_exc()}")
    Progress().say(f"error: {failure}")
    return failure.exit_code
