"""The product against a plain loop, natively and under QEMU, side by side: `nox -s bench`.

Every figure is wall time with start-up, on the local engine and the newest stack. Keep the machine idle.
"""

from __future__ import annotations

import argparse
import itertools
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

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
        """The loop's start-up, and its time for each case. After a crash it starts again at the next."""
        whole = self.workspace.one_cell(cell).with_layers([TORCH])
        command = self._engine.launch(whole, str(self._scratch))
        environment = {k: v for k, v in command.environment.items() if k not in ("QEMU_TB_SIZE", "QEMU_CPU")}
        files = [str(self.workspace.frozen.folder / (case.record or case.digest)) for case in cases]
        marks = [time.monotonic()]
        while rest := files[len(marks) - 1 :]:
            argv = [*command.python, str(Path(__file__).with_name("plain_loop.py")), *rest]
            with subprocess.Popen(
                argv, env=environment, cwd=self._scratch, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
            ) as loop:
                begun = [time.monotonic() for line in loop.stdout or () if line == b"begins\n"]
            if not begun:
                raise SystemExit(f"The plain loop does not start in {cell}.")
            marks += begun
        marks.append(time.monotonic())
        start, *each = (later - earlier for earlier, later in itertools.pairwise(marks))
        return start, each

    def product(self, cell: str, cases: Sequence[Case], *options: str) -> tuple[float, int]:
        """Its time, and the most memory that any of its workers held."""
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
        started = time.monotonic()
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
        return seconds, max(peaks)

    def _largest_worker(self) -> int:
        sizes = [0]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._scratch in (process / "cwd").readlink().parents:
                    sizes.append(int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
        return max(sizes)


def show(name: str, seconds: float, memory: int = 0) -> float:
    print(f"  {name:58} {seconds:8.1f} s" + (f"  {memory >> 20} MiB" if memory else ""), flush=True)
    return seconds


def show_ratios(ratios: dict[str, float]) -> None:
    for name, ratio in ratios.items():
        print(f"  {name:58} {ratio:8.2f}", flush=True)


def measure(timer: Timer, cases: Sequence[Case]) -> tuple[float, float]:
    """Returns one worker's times, natively and in cross mode."""
    tenth = show("native, a tenth of the cases", *timer.product(NATIVE, cases[::10], *ALONE))
    native = show("native", *timer.product(NATIVE, cases, *ALONE))
    again = show("unchanged", *timer.product(NATIVE, cases))
    two = show("native, two workers", *timer.product(NATIVE, cases, *IN_PAIRS))
    cross = show("cross mode", *timer.product(EMULATED, cases, *ALONE, "--mode=cross"))
    cross_two = show("cross mode, two workers", *timer.product(EMULATED, cases, *IN_PAIRS, "--mode=cross"))
    show_ratios(
        {
            "cross mode, against native": cross / native,
            "the same, with two workers": cross_two / two,
            "two workers, speed-up over one": native / two,
            "unchanged, against its first time": again / native,
            "ten times the cases, against a tenth": native / tenth,
        }
    )
    return native, cross


def against_plain_loop(
    timer: Timer, cases: Sequence[Case], native: float, cross: float, sample: int, full_every: int
) -> None:
    start, natively = timer.plain(NATIVE, cases)
    plain = show("plain loop, native", start + sum(natively))
    step = max(1, len(cases) // sample)
    start, sampled = timer.plain(EMULATED, cases[::step])
    # The first case pays for translation and late imports, as it does once in a loop of any length. The
    # others give the slowdown, which is applied to each case's own native time.
    slowdown = sum(sampled[1:]) / sum(natively[::step][1:])

    def defaults(every: int) -> float:
        return start + sampled[0] + slowdown * sum(natively[::every][1:])

    show(f"plain loop, QEMU's defaults (from a sample of {len(sampled)})", defaults(1))
    part = cases[::full_every]
    full = show(f"full mode ({len(part)} cases)", *timer.product(EMULATED, part, *ALONE))
    show_ratios(
        {
            "native, against the plain loop": native / plain,
            "full mode, speed-up over QEMU's defaults": defaults(full_every) / full,
            "cross mode, speed-up over QEMU's defaults": defaults(1) / cross,
        }
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--sample", type=int, default=30, help="cases to run under QEMU's defaults. 0: no plain loop"
    )
    parser.add_argument("--full-every", type=int, default=1, help="run every Nth case in full mode")
    parser.add_argument("--only", choices=["onnx", "torch"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        timer = Timer(Path(scratch))
        for kind in [options.only] if options.only else ["onnx", "torch"]:
            cases = timer.cases_of("onnx-node") if kind == "onnx" else _spread(timer.cases_of("opinfo"))
            print(f"\n{cases[0].suite}: {len(cases)} cases", flush=True)
            native, cross = measure(timer, cases)
            if options.sample:
                against_plain_loop(timer, cases, native, cross, options.sample, options.full_every)


def _spread(cases: Sequence[Case]) -> list[Case]:
    return [cases[index * len(cases) // TORCH_CASES] for index in range(TORCH_CASES)]


if __name__ == "__main__":
    main()
