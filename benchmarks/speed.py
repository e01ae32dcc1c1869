"""The product against a plain loop, natively and under QEMU, side by side: `nox -s bench`.

Every figure is wall time with start-up, on the local engine and the newest stack. Keep the machine idle.
"""

from __future__ import annotations

import argparse
import itertools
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
from matrix import cells, config
from matrix.catalog import Catalog
from matrix.engines.local import LocalEngine
from matrix.site import Site

NATIVE, EMULATED = "tvm27-x86_64", "tvm27-aarch64"


class Bench:
    def __init__(self, scratch: Path) -> None:
        self.site = Site(config.load(), "local")
        self._engine = LocalEngine(self.site.config, self.site.store)
        self._scratch = scratch
        for cell in cells.select(self.site.config, [NATIVE, EMULATED]):
            self._engine.build(cell)
        for name in ("layers", "cases"):  # but not the results
            (scratch / name).symlink_to(self.site.cache / name)

    def plain(self, cell: str, cases: Sequence[Case]) -> tuple[float, list[float]]:
        """The loop's start-up, and its time for each case. After a crash it starts again at the next."""
        command = self._engine.launch(cells.select(self.site.config, [cell])[0], str(self._scratch))
        environment = {k: v for k, v in command.environment.items() if k not in ("QEMU_TB_SIZE", "QEMU_CPU")}
        files = [str(self.site.frozen.folder / case.digest) for case in cases]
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
        if run.returncode > 1:
            raise SystemExit(f"The run did not finish, so its time says nothing:\n{run.stdout}{run.stderr}")
        if run.returncode:
            print("  (the next run had unexpected results, and its time includes confirming them)")
        return time.monotonic() - started, max(peaks)

    def _largest_worker(self) -> int:
        sizes = [0]
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._scratch in (process / "cwd").readlink().parents:
                    sizes.append(int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE"))
        return max(sizes)


def measure(bench: Bench, title: str, cases: Sequence[Case], sample: int, full_every: int) -> None:
    print(f"\n{title}: {len(cases)} cases", flush=True)

    def show(name: str, seconds: float, memory: int = 0) -> float:
        print(f"  {name:58} {seconds:8.1f} s" + (f"  {memory >> 20} MiB" if memory else ""), flush=True)
        return seconds

    start, natively = bench.plain(NATIVE, cases)
    plain = show("plain loop, native", start + sum(natively))
    step = max(1, len(cases) // sample)
    start, sampled = bench.plain(EMULATED, cases[::step])
    # The first case pays for translation and late imports, as it does once in a loop of any length. The
    # others give the slowdown, which is applied to each case's own native time.
    slowdown = sum(sampled[1:]) / sum(natively[::step][1:])

    def defaults(every: int) -> float:
        return start + sampled[0] + slowdown * sum(natively[::every][1:])

    show(f"plain loop, QEMU's defaults (from a sample of {len(sampled)})", defaults(1))
    alone = ("--no-cache", "--jobs=1")
    tenth = show("product, native, a tenth of the cases", *bench.product(NATIVE, cases[::10], *alone))
    native = show("product, native", *bench.product(NATIVE, cases, *alone))
    again = show("product, unchanged", *bench.product(NATIVE, cases))
    two = show("product, native, two workers", *bench.product(NATIVE, cases, "--no-cache", "--jobs=2"))
    cross = show("product, cross mode", *bench.product(EMULATED, cases, *alone, "--mode=cross"))
    part = cases[::full_every]
    full = show(f"product, full mode ({len(part)} cases)", *bench.product(EMULATED, part, *alone))
    for name, ratio, target in [
        ("native, against the plain loop", native / plain, "at most 1.25"),
        ("full mode, speed-up over QEMU's defaults", defaults(full_every) / full, "at least 3"),
        ("cross mode, speed-up over QEMU's defaults", defaults(1) / cross, "at least 15"),
        ("cross mode, against native", cross / native, "at most 2.5"),
        ("two workers, speed-up over one", native / two, "at least 1.7"),
        ("unchanged, against its first time", again / native, "at most 0.1"),
        ("ten times the cases, against a tenth", native / tenth, "at most 10"),
    ]:
        print(f"  {name:58} {ratio:8.2f}    ({target})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sample", type=int, default=30, help="ONNX cases to run under QEMU's defaults")
    parser.add_argument("--full-every", type=int, default=1, help="run every Nth ONNX case in full mode")
    parser.add_argument("--only", choices=["onnx", "torch"])
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch))
        if options.only != "torch":
            measure(
                bench,
                "onnx-node",
                Catalog(bench.site).select(["onnx-node"]),
                options.sample,
                options.full_every,
            )
        if options.only != "onnx":
            measure(bench, "opinfo, every 40th", Catalog(bench.site).select(["opinfo"])[::40], 6, 1)


if __name__ == "__main__":
    main()
