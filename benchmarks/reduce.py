"""Locates and reduces TVM's known faults, each planted in a network: `nox -s bench -- reduce`.

It takes one single-operator case for each kind of wrong answer that is expected of the cell, ONNX if it can.
"""

from __future__ import annotations

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks import planting, polygraphy_peer
from harness.cases import CaseError, Frozen
from harness.kinds.onnx import onnx_case
from harness.results import Outcome
from matrix.cases.catalog import Catalog
from matrix.cells.layers import TORCH
from matrix.expectations import rules
from matrix.reduce.evaluator import Evaluator
from matrix.reduce.failing import FailingModel
from matrix.reduce.reducer import Reducer
from matrix.running.pool import RunnerPool
from matrix.running.runner import CellRunner
from matrix.workspace import Workspace

CELL = "tvm27-x86_64"
_SUITES = ("regressions", "sweeps", "onnx-node", "opinfo")  # in order of preference
Row = dict[str, Any]


def faults(pool: RunnerPool) -> Iterator[tuple[str, Frozen]]:
    catalog, known = Catalog(pool), rules.load(pool.workspace.config)
    kinds, by_reason = catalog.kinds(_SUITES), defaultdict(list)
    for name in sorted(kinds, key=lambda name: (kinds[name], _SUITES.index(name.partition("/")[0]), name)):
        for rule in known.rules_for(name, CELL):
            if any(Outcome(outcome).wrong for outcome in rule.outcomes):
                by_reason[rule.reason].append(name)
    for names in by_reason.values():
        for name in names:
            (case,) = catalog.select([name.partition("/")[0]], words=[name])
            frozen = pool.workspace.frozen.load(case)
            nodes = onnx_case.thaw(frozen)[0].graph.node if case.kind == "onnx" else case.operators
            if len(nodes) == 1:
                yield name, frozen
                break


def measure(
    workspace: Workspace, runner: CellRunner, fault: Frozen, host: str, seed: int, peer: Path | None
) -> Row:
    evaluator = Evaluator(runner)
    outcome, (_, results) = evaluator.evaluate(fault).outcome, runner.inspect(fault, "reference")
    # A wrong shape or dtype cannot be mixed into a network, and a slight error may vanish in one.
    for mixed in (True, False) if outcome is Outcome.WRONG_VALUE else (False,):
        case, evaluator = planting.plant(fault, results, host, seed, mixed=mixed), Evaluator(runner)
        if (result := evaluator.evaluate(case)).outcome is outcome and outcome.wrong:
            break
    else:
        return {"unplanted": f"{result.outcome}: {result.message}"}
    reducer = Reducer(FailingModel(case, result, evaluator))
    row: Row = {"mixed": mixed, "before": reducer.nodes_before}
    try:
        reducer.run()
    except CaseError as error:
        row["error"] = str(error)
    left = reducer.best[0].nodes if reducer.best else None
    row["named"] = bool(reducer.location and reducer.location.name.startswith(planting.PLANTED))
    row["ours"] = {
        "after": len(left) if left else reducer.nodes_before,
        "kept": not left or any(node.name.startswith(planting.PLANTED) for node in left),
        "evaluations": evaluator.evaluations,
    }
    if peer:
        model = FailingModel(case, result, evaluator)
        row["polygraphy"] = polygraphy_peer.reduce(peer, model, case.model, "bisect")
    return row


def table(rows: list[Row]) -> str:
    planted = [row for row in rows if "ours" in row]
    compared = [row for row in planted if "polygraphy" in row]
    groups = {kind: ([row for row in planted if row["kind"] == kind], "ours") for kind in ("onnx", "torch")}
    groups |= {"ours, where compared": (compared, "ours"), "Polygraphy": (compared, "polygraphy")}
    lines = ["| | graphs | right node | at most 3 nodes left | median nodes left | median evaluations |"]
    for title, (members, tool) in ((title, group) for title, group in groups.items() if group[0]):
        runs = [row[tool] for row in members]
        figures = [
            len(runs),
            sum(row["named"] for row in members) if tool == "ours" else "",
            sum(run["after"] <= 3 and run["kept"] for run in runs),
            *(f"{statistics.median(run[key] for run in runs):g}" for key in ("after", "evaluations")),
        ]
        lines.append(f"| {title} | {' | '.join(map(str, figures))} |")
    mixed = sum(row["mixed"] for row in planted)
    return "\n".join([*lines, f"{mixed} were mixed in. {len(rows) - len(planted)} could not be planted."])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--results", type=Path, default=Path("reduce.jsonl"), help="a later run continues it")
    parser.add_argument("--polygraphy", type=Path, help="its program, to run on the ONNX graphs too")
    parser.add_argument("--all", action="store_true", help="each fault in all three networks, not one")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="begin no graph after so long")
    options, started = parser.parse_args(), time.monotonic()
    options.results.touch()
    rows = [json.loads(line) for line in options.results.read_text().splitlines()]
    workspace = Workspace.open(None, "local")
    cell = workspace.one_cell(CELL).with_layers([TORCH])
    if problems := workspace.build([cell]):
        raise SystemExit(problems[cell])
    with RunnerPool(workspace) as pool, pool.lend(cell) as runner:
        for seed, (name, fault) in enumerate(faults(pool)):
            for number, host in enumerate(planting.HOSTS):
                in_turn = number == seed % len(planting.HOSTS)
                is_done = any((row["fault"], row["host"]) == (name, host) for row in rows)
                if is_done or not (in_turn or options.all):
                    continue
                peer = options.polygraphy if fault.kind == "onnx" else None
                row = {"fault": name, "host": host, "kind": fault.kind}
                rows.append(row | measure(workspace, runner, fault, host, seed, peer))
                options.results.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
                print(json.dumps(rows[-1]), flush=True)
            if time.monotonic() - started > options.seconds:
                break
    print(table(rows))


if __name__ == "__main__":
    main()
