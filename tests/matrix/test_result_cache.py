from dataclasses import replace
from types import SimpleNamespace

import msgspec
import pytest

from harness.results import Mode, Outcome, Result
from matrix import config
from matrix.cells import layers
from matrix.cells import selection as cells
from matrix.running import result_cache
from matrix.running.result_cache import ResultCache
from matrix.sources import Patch, Wheels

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
        key(cell=CELL.with_tvm(Patch.of({"a.py": b"1"}))),
        key(cell=CELL.with_tvm(Patch.of({"a.py": b"2"}))),
        key(cell=CELL.with_layers(["torch"])),
        key(cell=CELL.with_tvm(Wheels((), (changed(pins[0], sha256=("0" * 64,)), *pins[1:])))),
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


def test_all_of_the_host_code_that_settles_a_result_matters():
    assert {"blame.py", "confirm.py", "runner.py", "scheduler.py"} <= set(result_cache.host_code())


def stocked(folder, key="key", say=pytest.fail, limit=10**9, **results):
    cache = ResultCache(folder, say, limit)
    for digest, result in results.items():
        cache.put(key, digest, result, unconfirmed=False)
    return ResultCache(folder, say)


@pytest.mark.parametrize(
    "result",
    [
        Result(Outcome.BROKEN),
        Result(Outcome.TIMEOUT),
        Result(Outcome.WRONG_VALUE, seen=(Outcome.PASS, Outcome.WRONG_VALUE)),
        Result(Outcome.CRASH, transient=True),
    ],
)
def test_what_may_vary_is_not_kept_and_withdraws_an_earlier_result(tmp_path, result):
    assert stocked(tmp_path, a=Result(Outcome.PASS)).get("key", "a").result == Result(
        Outcome.PASS, cached=True
    )
    assert stocked(tmp_path, a=result).get("key", "a") is None


def test_a_name_that_is_not_utf_8_is_kept(tmp_path):
    result = Result(Outcome.PASS, case="caf\udce9", notes=("inputs from caf\udce9.npz",), cached=True)
    assert stocked(tmp_path, a=result).get("key", "a").result == result


def test_a_damaged_entry_costs_only_itself_and_a_damaged_file_starts_anew(tmp_path):
    stocked(tmp_path, a=Result(Outcome.ERROR), b=Result(Outcome.PASS))
    file, said = tmp_path / result_cache.FILE, []
    file.write_bytes(file.read_bytes().replace(b'"error"', b'"crash"'))
    cache = stocked(tmp_path, say=said.append)
    assert [digest for digest in "ab" if cache.get("key", digest)] == ["b"]
    file.write_bytes(b"no database" * 1000)
    cache = stocked(tmp_path, say=said.append, c=Result(Outcome.PASS))
    assert [digest for digest in "abc" if cache.get("key", digest)] == ["c"]
    assert ["damaged entries" in said[0], "starts anew" in said[1]] == [True, True]


def test_beyond_its_limit_it_forgets_what_was_used_longest_ago(tmp_path):
    large = Result(Outcome.ERROR, detail="x" * 100_000)
    for key in ("first", "second", "third"):
        stocked(tmp_path, key, a=large)
    assert stocked(tmp_path).get("first", "a")
    cache = stocked(tmp_path, limit=280_000)
    assert [key for key in ("first", "second", "third") if cache.get(key, "a")] == ["first", "third"]
