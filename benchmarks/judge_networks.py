"""The judge on whole networks, with faults planted in TVM itself: `nox -s bench -- judge_networks`.

Each network runs in a sound TVM, where a failure is a false alarm, and in each faulty TVM whose fault it
meets, where anything but a wrong value is a miss. The sound one is the release, less one known fault: its
torch frontend gives every product the type float32, so that no float16 network would be compared.
"""

from __future__ import annotations

import argparse
import itertools
import sys
from collections import Counter
from dataclasses import dataclass

from benchmarks import networks
from harness.results import Outcome
from matrix.cells.cell import Cell, this_arch
from matrix.cells.layers import TORCH
from matrix.running.pool import RunnerPool
from matrix.sources import Patch, release
from matrix.workspace import Workspace

_LEGALISERS = "relax/transform/legalize_ops/__init__.py"
_TRANSLATORS = [
    f"relax/frontend/torch/{name}_translator.py" for name in ("base_fx_graph", "exported_program")
]
_PLANTING = """

def _plant(name):
    import tvm
    from tvm import relax

    right = tvm.ir.Op.get(name).get_attr("FLegalize")

    def scaled(bb, x, factor):
        return bb.emit(relax.op.multiply(x, relax.const(factor, x.ty.dtype)))

    def with_operand(bb, call, x):
        return right(bb, bb.normalize(relax.Call(call.op, [x, *call.args[1:]], call.attrs)))

    tvm.ir.register_op_attr(name, "FLegalize", lambda bb, call: {wrong}, level=11)


for _name in {operators!r}:
    _plant(_name)
"""


@dataclass(frozen=True)
class Fault:
    operators: tuple[str, ...]  # of Relax
    wrong: str  # what such a call is legalised to
    families: tuple[str, ...] = tuple(networks.FAMILIES)


def with_fault(workspace: Workspace, cell: Cell, fault: Fault | None) -> Cell:
    package = release.package(workspace.config, workspace.store, cell)
    files = {
        name: (package / name).read_text().replace('out_dtype="float32"', "out_dtype=None")
        for name in _TRANSLATORS
    }
    if fault:
        planting = _PLANTING.format(
            wrong=fault.wrong, operators=[f"relax.{name}" for name in fault.operators]
        )
        files[_LEGALISERS] = (package / _LEGALISERS).read_text() + planting
    return cell.with_tvm(Patch.of({name: text.encode() for name, text in files.items()}))


FAULTS = {
    "products 1% too large": Fault(("matmul", "nn.conv2d"), "scaled(bb, bb.emit(right(bb, call)), 1.01)"),
    "activations 1% too small": Fault(
        ("nn.relu", "sigmoid"),
        "scaled(bb, bb.emit(right(bb, call)), 0.99)",
        ("residual", "transformer", "LSTM"),
    ),
    "softmax and tanh 5% too steep": Fault(
        ("nn.softmax", "tanh"),
        "with_operand(bb, call, scaled(bb, call.args[0], 1.05))",
        ("transformer", "LSTM"),
    ),
}
_HONEST = "no fault"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], help="of weights and inputs")
    parser.add_argument("--kind", nargs="+", choices=["onnx", "torch"], default=["onnx", "torch"])
    parser.add_argument("--precision", nargs="+", choices=networks.PRECISIONS, default=networks.PRECISIONS)
    options = parser.parse_args()
    workspace = Workspace.open(None, "local")
    released = workspace.one_cell(f"tvm27-{this_arch()}").with_layers([TORCH])
    tally = Counter[tuple[str, ...]]()
    with RunnerPool(workspace) as pool:
        for name, fault in [(_HONEST, None), *FAULTS.items()]:
            cell = with_fault(workspace, released, fault)
            if problems := workspace.build([cell]):
                raise SystemExit(problems[cell])
            families = fault.families if fault else networks.FAMILIES
            with pool.lend(cell, keep=False) as runner:
                for trial in itertools.product(families, options.precision, options.kind, options.seeds):
                    result = runner.evaluate(networks.build(*trial), once=True)
                    if not (result.outcome.accepted or result.outcome is Outcome.WRONG_VALUE):
                        raise SystemExit(f"{name}, {trial}: no values were compared. {result.message}")
                    tally[*trial[:2], "faults" if fault else "honest"] += 1
                    if (result.outcome is Outcome.WRONG_VALUE) != bool(fault):
                        tally[*trial[:2], "misses" if fault else "false alarms"] += 1
                    print(
                        name, *trial, result.outcome, result.message, *result.notes, sep="\t", file=sys.stderr
                    )
    columns = ("faults", "misses", "honest", "false alarms")
    print(f"| network | precision | {' | '.join(columns)} |\n|{' --- |' * 6}")
    for row in itertools.product(networks.FAMILIES, options.precision):
        print(f"| {' | '.join([*row, *(str(tally[*row, column]) for column in columns)])} |")
    return int(any(column in ("misses", "false alarms") for *_, column in tally))


if __name__ == "__main__":
    sys.exit(main())
