"""How the merge scales, and how large and quick the page is: `python -m benchmarks.merge [RESULTS ...]`.

Each size is a made-up run of eight cells in four shards. Half of its results are known failures, with
tracebacks or error maps whose random parts do not compress. Each is merged in a new process. The "each"
columns are per result, as a ratio to the first size.
"""

from __future__ import annotations

import multiprocessing
import random
import resource
import shutil
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path

from harness.results import Element, ErrorMap, Evidence, Outcome, Result, Stage
from reports import merge, output
from reports.junit import own_format
from reports.run import CellInfo, CellRun, Plan

STACKS = {"tvm19": "0.19.0", "tvm25": "0.25.0", "tvm26": "0.26.0", "tvm27": "0.27.0"}
CELLS = [
    CellInfo(f"{stack}-{arch}", stack, arch, versions={"tvm": version})
    for stack, version in STACKS.items()
    for arch in ("x86_64", "aarch64")
]
SHARDS = 4
# When the verdict is first on the screen, and when the grid is.
PAINTS = """async () => {
    const frame = () => new Promise(done => requestAnimationFrame(() => setTimeout(done)));
    const first = () => performance.getEntriesByName("first-contentful-paint")[0];
    while (!first() || !document.getElementById("section-operators")) await frame();
    await frame();
    return [first().startTime, performance.now()];
}"""


def made_up_runs(size: int) -> list[CellRun]:
    cases = sorted(
        f"onnx-node/test_op{number % 600}_variant_{number}" for number in range(size // len(CELLS))
    )
    plan = Plan(tuple(cell.id for cell in CELLS), tuple(cases), SHARDS)
    return [
        CellRun(cell, plan, tuple(_result(case, cell) for case in plan.share(shard)), shard)
        for cell in CELLS
        for shard in range(1, SHARDS + 1)
    ]


def _result(case: str, cell: CellInfo) -> Result:
    own = random.Random(case + cell.id)
    # Most cases fare alike in every cell, some by stack, and a few by cell.
    luck = random.Random(case).random()
    fate = random.Random(case + (cell.id if luck < 0.02 else cell.stack if luck < 0.2 else "")).random()
    passed = Result(
        Outcome.PASS,
        reference="ONNX Runtime",
        tvm_hash=random.Random(case + cell.arch * (luck > 0.9)).randbytes(8).hex(),
        reference_hash=random.Random(case + "reference").randbytes(8).hex(),
        seconds=own.random(),
        case=case,
        cell=cell.id,
        suite="onnx-node",
        operators=(case.split("_")[1].title(),),
        digest=random.Random(case + "digest").randbytes(8).hex(),
        rerun=("--suite", "onnx-node", "-k", case),
    )
    if fate < 0.5:
        return passed
    if fate < 0.9:
        frames = (
            f'  File "tvm/relax/module_{own.randrange(40)}.py", line {own.randrange(5000)}, in convert\n'
            f"    return self.visit(node, inputs, attributes)  # <Node at 0x{own.randbytes(6).hex()}>\n"
            for _ in range(16)
        )
        message = (
            f"InternalError: Check failed for {case}: " + "the shapes of the operands do not match; " * 6
        )
        failed = replace(passed, outcome=Outcome.ERROR, stage=Stage.IMPORT, tvm_hash="", message=message)
        return replace(failed, detail="".join(frames) + message, reason="The frontend lacks this form.")
    worst = tuple(Element((0, 1, row, 3), str(own.random()), str(own.random())) for row in range(5))
    error_map = ErrorMap(24, 24, "".join(own.choices("0123456789", k=24 * 24)))
    evidence = Evidence("y", "float32", (1, 3, 48, 48), 6912, 5000, 5000, worst=worst, error_map=error_map)
    wrong = replace(passed, outcome=Outcome.WRONG_VALUE, evidence=evidence, reason="Off by half a pixel.")
    return replace(wrong, message=f"5,000 of 6,912 elements are wrong, by up to {own.random():.7g}.")


def _prepare(size: int, folder: Path) -> None:
    for run in made_up_runs(size):
        own_format.write_runs([run], output.cell_path(folder / str(run.shard), run.cell.id))


def _measure(source: Path, out: Path) -> tuple[float, float, float]:
    """CPU seconds to load and to write, and the megabytes that the peak memory grew by."""
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    start = time.process_time()
    report = merge.load([source])
    loaded = time.process_time()
    output.write(report, out)
    grown = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return loaded - start, time.process_time() - loaded, grown / 1000


def _paint_times(page: Path) -> str:
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        return "no chromium"
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=chromium).new_page()
        tab.goto(page.as_uri(), wait_until="commit")
        return " | ".join(f"{milliseconds / 1000:.2f}" for milliseconds in tab.evaluate(PAINTS))


def main(sizes: list[int]) -> None:
    print("results | load s | write s | memory MB | time each | memory each | page MB | paint s | grid s")
    first = None
    for size in sizes:
        context = multiprocessing.get_context("spawn")
        with (
            tempfile.TemporaryDirectory() as folder,
            ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        ):
            source, out = Path(folder, "in"), Path(folder, "out")
            pool.submit(_prepare, size, source).result()
            load, write, memory = pool.submit(_measure, source, out).result()
            each = (load + write) / size, memory / size
            first = first or each
            page = out / "index.html"
            print(
                f"{size:,} | {load:.2f} | {write:.2f} | {memory:.0f} | {each[0] / first[0]:.2f} | "
                f"{each[1] / first[1]:.2f} | {page.stat().st_size / 1e6:.1f} | {_paint_times(page)}",
                flush=True,
            )


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [10_000, 50_000, 100_000])
