from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest

from harness.results import Mode, Outcome, Result
from matrix import cells, config, layers, result_cache
from matrix.cells import OwnWheels
from matrix.result_cache import Shelf
from reports.run import CellInfo

CONFIG = config.load()
[CELL] = cells.select(CONFIG, ["tvm27-aarch64"])
changed = msgspec.structs.replace


def key(config=CONFIG, cell=CELL, mode=Mode.FULL, **engine):
    machine = SimpleNamespace(**{"name": "local", "arch": "x86_64", "machine": "zen", **engine})
    return result_cache.key(config, machine, cell, mode)


def test_each_part_of_the_key_matters():
    pins = layers.stack_pins(CONFIG, CELL)
    keys = [
        key(),
        key(mode=Mode.CROSS),
        key(machine="skylake"),
        key(name="docker"),
        key(arch="aarch64"),
        key(changed(CONFIG, timeout=5)),
        key(changed(CONFIG, memory_gb=1)),
        key(cell=replace(CELL, arch="x86_64")),
        key(cell=CELL.with_patch({"a.py": b"1"})),
        key(cell=CELL.with_patch({"a.py": b"2"})),
        key(cell=CELL.with_wheels(OwnWheels((), (changed(pins[0], sha256=("0" * 64,)), *pins[1:])))),
        key(cell=replace(CELL, profile=changed(CELL.profile, mcpu="neoverse-n2"))),
        key(cell=replace(CELL, profile=changed(CELL.profile, qemu_cpu="neoverse-n2"))),
        key(cell=replace(CELL, profile=changed(CELL.profile, pipeline="fused"))),
    ]
    assert len(set(keys)) == len(keys)
    assert key(changed(CONFIG, expectations=("more.toml",), default_suites=())) == key()


@pytest.mark.parametrize(
    ("path", "matters"), [("judging/judge.py", True), ("adapters/relax.py", True), ("suites/seeds.py", False)]
)
def test_the_code_that_runs_and_judges_matters(monkeypatch, path, matters):
    before = key()
    monkeypatch.setitem(layers.harness_sources(), path, layers.harness_sources()[path] + b"#")
    assert (key() != before) is matters


def stocked(folder, **results):
    shelf = Shelf(folder, "key")
    shelf.describe(CellInfo("cell"))
    for digest, result in results.items():
        shelf.put(digest, result, unconfirmed=False)
    return Shelf(folder, "key")


@pytest.mark.parametrize(
    "result",
    [
        Result(Outcome.BROKEN),
        Result(Outcome.TIMEOUT),
        Result(Outcome.WRONG_VALUE, seen=(Outcome.PASS, Outcome.WRONG_VALUE)),
        Result(Outcome.CRASH, "In TVM's run stage, the process was killed by SIGKILL."),
        Result(Outcome.NO_REFERENCE, "The reference gave no answer in 120 s."),
    ],
)
def test_what_may_vary_is_not_kept_and_withdraws_an_earlier_result(tmp_path, result):
    assert stocked(tmp_path, a=Result(Outcome.PASS)).get("a").result == Result(Outcome.PASS, cached=True)
    assert stocked(tmp_path, a=result).get("a") is None


def test_a_damaged_or_torn_entry_costs_only_itself(tmp_path):
    stocked(tmp_path, a=Result(Outcome.ERROR), b=Result(Outcome.PASS), c=Result(Outcome.PASS))
    file = tmp_path / "key.jsonl"
    file.write_bytes(file.read_bytes().replace(b'"error"', b'"pass"')[:-9])
    shelf = stocked(tmp_path, d=Result(Outcome.PASS))
    assert [digest for digest in "abcd" if shelf.get(digest)] == ["b", "d"]
    assert shelf.damaged == 2
