"""The product against a plain loop, natively and under QEMU, side by side: `nox -s bench`.

Every figure includes start-up, on the local engine and the newest stack. The ratios are of CPU seconds, which
other work on the machine disturbs less than wall time, unless they say otherwise.
"""

from __future__ import annotations

import argparse
import ctypes
import itertools
import json
import os
import re
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from harness.cases import Case
from harness.results import Outcome
from matrix import config
from matrix.cases.catalog import Catalog
from matrix.cells import selection as cells
from matrix.cells.layers import TORCH
from matrix.engines.local import LocalEngine
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace

NATIVE, EMULATED = "tvm27-x86_64", "tvm27-aarch64"
ALONE, IN_PAIRS = ("--no-cache", "--jobs=1"), ("--no-cache", "--jobs=2")
TORCH_CASES = 400
_PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    """What one run of the product took."""

    cpu: float  # seconds
    wall: float
    memory: int  # the most that any of its workers held


def cpu_of_descendants() -> float:
    """The seconds of all that have ended. A worker's orphans count too, as this process adopts them."""
    with suppress(ChildProcessError):
        while True:
            os.wait()
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime


class Timer:
    def __init__(self, scratch: Path) -> None:
        self.workspace = Workspace(config.load(), "local")
        self._engine = LocalEngine(self.workspace.config, self.workspace.store)
        self._scratch = scratch
        for cell in cells.select(self.workspace.config, [NATIVE, EMULATED]):
            self._engine.build(cell.with_layers([TORCH]))
        for name in ("layers", "cases"):  # but not the results
            (scratch / name).symlink_to(self.workspace.cache / name)

    def cases_of(self, suite: str) -> list[Case]:
        with RunnerPool(self.workspace) as pool:
            return Catalog(pool).select([suite])

    def plain(self, cell: str, cases: Sequence[Case]) -> tuple[float, list[float]]:
        """The CPU seconds of the loop's start-up, and of each case. After a crash it goes on at the next."""
        whole = self.workspace.one_cell(cell).with_layers([TORCH])
        command = self._engine.launch(whole, str(self._scratch))
        environment = {k: v for k, v in command.environment.items() if k not in ("QEMU_TB_SIZE", "QEMU_CPU")}
        files = [str(self.workspace.frozen.folder / (case.record or case.digest)) for case in cases]
        marks = [cpu_of_descendants()]
        while rest := files[len(marks) - 1 :]:
            argv = [*command.python, str(Path(__file__).with_name("plain_loop.py")), *rest]
            earlier = cpu_of_descendants()
            loop = subprocess.run(argv, env=environment, cwd=self._scratch, capture_output=True, check=False)
            begun = [
                earlier + float(at) for at in re.findall(rb"^begins at (\S+)$", loop.stdout, re.MULTILINE)
            ]
            if not begun:
                raise SystemExit(f"The plain loop does not start in {cell}.")
            marks += begun
        marks.append(cpu_of_descendants())
        start, *each = (later - earlier for earlier, later in itertools.pairwise(marks))
        return start, each

    def product(self, cell: str, cases: Sequence[Case], *options: str) -> Cost:
        selection = [f"--suite={cases[0].suite}", *(f"-k{case.id}" for case in cases)]
        argv = [
            sys.executable,
            "-m",
            "matrix",
            "run",
            "--engine=local",
            f"--cell={cell}",
            *selection,
            *options,
        ]
        environment = os.environ | {"TVM_MATRIX_CACHE": str(self._scratch)}
        stored = self._scratch / "out/results.json"
        stored.unlink(missing_ok=True)
        peaks, done = [0], threading.Event()

        def watch() -> None:
            while not done.wait(1):
                peaks.append(self._largest_worker())

        threading.Thread(target=watch, daemon=True).start()
        earlier, started = cpu_of_descendants(), time.monotonic()
        run = subprocess.run(
            [*argv, f"--out={self._scratch}/out"], env=environment, capture_output=True, text=True
        )
        done.set()
        seconds = time.monotonic() - started
        # Not the exit code: a suite holds cases that nothing can compare, and naming one makes a gap.
        results = json.loads(stored.read_text())["results"] if stored.exists() else []
        if sum(result["outcome"] != Outcome.BROKEN for result in results) != len(cases):
            raise SystemExit(f"The run did not finish, so its time says nothing:\n{run.stdout}{run.stderr}")
        if unexpected := [result["case"] for result in results if not result["expected"]]:
            print(f"  (the next time includes confirming the unexpected: {', '.join(unexpected)})")
        return Cost(cpu_of_descendants() - earlier, seconds, max(peaks))

    def _largest_worker(self) -> int:
        sizes = [0]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._scratch in (process / "cwd").readlink().parents:
                    sizes.append(int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
        return max(sizes)


def show(name: str, cost: Cost) -> Cost:
    print(
        f"  {name:58} {cost.cpu:8.1f} s of CPU, {cost.wall:.1f} s in all, {cost.memory >> 20} MiB", flush=True
    )
    return cost


def show_seconds(name: str, seconds: float) -> float:
    print(f"  {name:58} {seconds:8.1f} s of CPU", flush=True)
    return seconds


def show_ratios(ratios: dict[str, float]) -> None:
    for name, ratio in ratios.items():
        print(f"  {name:58} {ratio:8.2f}", flush=True)


def with_one_worker(timer: Timer, cases: Sequence[Case]) -> tuple[Cost, Cost]:
    """Returns the costs natively and in cross mode."""
    tenth = show("native, a tenth of the cases", timer.product(NATIVE, cases[::10], *ALONE))
    native = show("native", timer.product(NATIVE, cases, *ALONE))
    again = show("unchanged", timer.product(NATIVE, cases))
    cross = show("cross mode", timer.product(EMULATED, cases, *ALONE, "--mode=cross"))
    show_ratios(
        {
            "cross mode, against native": cross.cpu / native.cpu,
            "unchanged, against its first time": again.cpu / native.cpu,
            "ten times the cases, against a tenth": native.cpu / tenth.cpu,
        }
    )
    return native, cross


def with_two_workers(timer: Timer, cases: Sequence[Case], alone: Cost) -> None:
    native = show("native, two workers", timer.product(NATIVE, cases, *IN_PAIRS))
    cross = show("cross mode, two workers", timer.product(EMULATED, cases, *IN_PAIRS, "--mode=cross"))
    show_ratios(
        {
            "cross mode, against native, in wall time": cross.wall / native.wall,
            "two workers, speed-up over one, in wall time": alone.wall / native.wall,
        }
    )


def against_plain_loop(timer: Timer, cases: Sequence[Case], cross: float, sample: int, every: int) -> None:
    """Only every so many cases run, and stand for all."""
    part = cases[::every]
    start, natively = timer.plain(NATIVE, part)
    show_seconds(f"plain loop, native ({len(part)} cases)", start + sum(natively))
    step = max(1, len(part) // sample)
    start, sampled = timer.plain(EMULATED, part[::step])
    # The first case pays for translation and late imports, as it does once in a loop of any length. The
    # others give the slowdown, which is applied to each case's own native time.
    slowdown = sum(sampled[1:]) / sum(natively[::step][1:])
    first, each = start + sampled[0], slowdown * statistics.mean(natively[1:])
    name = f"plain loop, QEMU's defaults ({len(part)} cases, from {len(sampled)})"
    plain = show_seconds(name, first + each * (len(part) - 1))
    whole = show_seconds(f"the same for {len(cases)} cases", first + each * (len(cases) - 1))
    full = show(f"full mode ({len(part)} cases)", timer.product(EMULATED, part, *ALONE, "--mode=full"))
    show_ratios(
        {
            "full mode, speed-up over QEMU's defaults": plain / full.cpu,
            "cross mode, speed-up over QEMU's defaults": whole / cross,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sample", type=int, default=30, help="cases to run under QEMU's defaults. 0: no plain loop"
    )
    parser.add_argument("--full-every", type=int, default=1, help="every Nth case for full mode and the loop")
    parser.add_argument("--only", choices=["onnx", "torch"])
    parser.add_argument(
        "--one-worker", action="store_true", help="leave out the runs that need two idle cores"
    )
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with tempfile.TemporaryDirectory() as scratch:
        timer = Timer(Path(scratch))
        for kind in [options.only] if options.only else ["onnx", "torch"]:
            cases = timer.cases_of("onnx-node") if kind == "onnx" else _spread(timer.cases_of("opinfo"))
            print(f"\n{cases[0].suite}: {len(cases)} cases", flush=True)
            native, cross = with_one_worker(timer, cases)
            if not options.one_worker:
                with_two_workers(timer, cases, native)
            if options.sample:
                against_plain_loop(timer, cases, cross.cpu, options.sample, options.full_every)


def _spread(cases: Sequence[Case]) -> list[Case]:
    return [cases[index * len(cases) // TORCH_CASES] for index in range(TORCH_CASES)]


if __name__ == "__main__":
    main()
