"""Our generator against NNSmith's: `nox -s bench -- hunt`.

Their graphs take turns in one hunt, so both meet the same cells, judge and grouping. The findings are then
counted over as many graphs of each as fit into the same time.
"""

from __future__ import annotations

import argparse
import itertools
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Collection
from pathlib import Path

import numpy as np
import onnx

from harness.cases import Frozen
from harness.kinds.onnx import onnx_case
from harness.results import Result
from matrix.cells.cell import this_arch
from matrix.hunt import findings, generator
from matrix.hunt.options import HuntOptions
from matrix.hunt.session import hunt_among
from reports import merge

_GENERATORS = ("tvm-matrix", "NNSmith 0.1.0")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--graphs", type=int, default=150, help="of each")
    parser.add_argument("--seed", type=int, default=0, help="of ours")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--out", type=Path, default=Path("hunt"))
    options = parser.parse_args()
    cell, generating = f"tvm27-{this_arch()}", [0.0, 0.0]
    with tempfile.TemporaryDirectory() as folder:
        script = Path(__file__).with_name("nnsmith_graphs.py")
        command = ["exec", cell, "--with=nnsmith==0.1.0", "--", script, folder, str(options.graphs)]
        subprocess.run([sys.executable, "-m", "matrix", *map(str, command)], check=True)
        generating[1] = float(Path(folder, "seconds").read_text())

        def graph(seed: int, number: int, avoided: Collection[str]) -> Frozen:
            if number % 2:
                with np.load(Path(folder, f"{number // 2}.npz")) as feed:
                    return onnx_case.freeze(onnx.load(Path(folder, f"{number // 2}.onnx")), [dict(feed)])
            started = time.process_time()
            made = generator.generate(seed, number, avoided)
            generating[0] += time.process_time() - started
            return made

        both = HuntOptions(
            cell=[cell],
            graphs=2 * options.graphs,
            seed=options.seed,
            jobs=options.jobs,
            out=options.out,
            engine="local",
        )
        hunt_among(graph, both)
    _show(options.out, [seconds / options.graphs for seconds in generating])


def _show(out: Path, generating: list[float]) -> None:
    """`generating` has each generator's seconds for a graph."""
    rows = [list(row.values()) for _, row in sorted(merge.load([out]).by_case.items())]
    found = json.loads((out / findings.INDEX).read_text())["findings"]
    shares = [rows[0::2], rows[1::2]]
    elapsed = [
        list(itertools.accumulate(each + sum(result.seconds for result in row) for row in share))
        for share, each in zip(shares, generating, strict=True)
    ]
    budget = min(times[-1] for times in elapsed)
    print(
        f"| generator | operators | compared | graphs in {budget:.0f} s | findings | of several operators |"
    )
    print("|" + " --- |" * 6)
    for name, share, times in zip(_GENERATORS, shares, elapsed, strict=True):
        operators = {operator for row in share for operator in row[0].operators}
        within = {row[0].case for row, seconds in zip(share, times, strict=True) if seconds <= budget}
        sizes = Counter(len(each["operators"]) > 1 for each in found if within.intersection(each["graphs"]))
        faults = f"{sizes.total()} | {sizes[True]}"
        compared = sum(map(_is_compared, share)) / len(share)
        print(f"| {name} | {len(operators)} | {compared:.0%} | {len(within)} | {faults} |")


def _is_compared(row: list[Result]) -> bool:
    return all(result.outcome.accepted or result.outcome.wrong for result in row)


if __name__ == "__main__":
    main()
