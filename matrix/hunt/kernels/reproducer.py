"""The files of a reduced kernel: a script that needs only TVM and NumPy, and a case for `run`."""

from __future__ import annotations

import re

import jinja2
import numpy as np
import tomli_w

from harness import schedule_trace
from harness.case_schedule import Origin
from harness.cases import Api
from harness.kinds.bridges import table
from harness.kinds.tvmscript import module_case
from harness.machine import sve
from harness.results import Result, Stage
from harness.tensors import Array
from matrix.cells.cell import Cell
from matrix.hunt.findings import Finding
from matrix.hunt.kernels import reference, script
from matrix.hunt.kernels.trial import Trial
from matrix.reduce.session import CASE
from matrix.reproducer import linker
from matrix.reproducer.folder import SCRIPT

_STAND_IN = "def main():\n    return T\n"  # for the kernel, whose annotations the linker would take out
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("matrix.hunt.kernels"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def finding(name: str, trial: Trial, result: Result, cell: Cell) -> Finding:
    """`result` is that of the trial in the cell."""
    call, function = reference.call_of(trial.kernel), script.function_of(trial.kernel)
    steps, is_tir = trial.steps, cell.stack.api is Api.RELAY
    if is_tir:
        steps = tuple(step.replace("get_sblock", "get_block") for step in steps)
        for pattern, replacement, _ in table.TO_TIR:
            function = re.sub(pattern, replacement, function)
    facts = {
        "cell": cell,
        "result": result,
        "is_tir": is_tir,
        "function": function,
        "steps": steps,
        "samples": trial.schedule.origin is Origin.SAMPLE,
        "tensorizes": schedule_trace.tensorizes(trial.schedule.traces),
        "threads": module_case.GENERATED_THREADS if "parallel" in trial.primitives else 0,
        "lengths": sve.lengths_up_to(cell.profile.sve_bits or 0),
        "guards": result.stage is Stage.RUN
        or "The kernel main" in result.message
        or "outside its" in result.message,
        "arguments": {key: _literal(value) for key, value in call.arguments.items()},
        "expected": {key: _literal(value) for key, value in call.expected.items()},
        "tolerances": {key: float(value.max()) for key, value in call.tolerances.items()},
    }
    settings: dict[str, object] = {"threads": facts["threads"]} if facts["threads"] else {}
    settings |= {"traces": {"main": list(steps)}} if steps else {"schedules": 8} if facts["samples"] else {}
    linked = linker.link(_TEMPLATES.get_template("repro.py.jinja").render(facts, function=_STAND_IN))
    files = {
        SCRIPT: linked.replace(_STAND_IN, function),
        f"{CASE}/case.py": _TEMPLATES.get_template("case.py.jinja").render(facts),
        **({f"{CASE}/case.settings.toml": tomli_w.dumps(settings)} if settings else {}),
    }
    parts = {"primitives": trial.primitives, "operators": trial.kernel.operators}
    return Finding(
        name, parts, {path: text.encode() for path, text in files.items()}, "\n".join([function, *steps])
    )


def _literal(value: Array | float) -> str:
    return f'np.array({value.tolist()}, "{value.dtype}")' if isinstance(value, np.ndarray) else repr(value)
