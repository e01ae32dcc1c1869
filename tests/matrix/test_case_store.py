"""A case's large parts are blobs, which are stored and sent once."""

import hashlib

import numpy as np
import onnx
import pytest

from harness.case_settings import CaseSettings
from harness.kinds.onnx import onnx_case
from harness.results import Mode, Outcome
from matrix.case_store import CaseStore
from matrix.errors import BrokenError
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace

GATHER = """<ir_version: 8, opset_import: ["": 17]>
g (int64[2] at) => (float[2] y) { y = Gather(table, at) }"""


def lookup(first, rows=1 << 19):
    """Its stored outputs are those of its own weights, and of no others."""
    model, table = onnx.parser.parse_model(GATHER), np.arange(first, first + rows, dtype="float32")
    model.graph.initializer.append(onnx.numpy_helper.from_array(table, "table"))
    return onnx_case.freeze(model, [{"at": np.array([0, rows - 1])}], [[table[[0, -1]]]])


def large_files(store):
    return [file for file in store.folder.iterdir() if file.stat().st_size > 10_000]


def test_cases_share_their_weights_and_keep_the_digest_of_all_their_bytes(tmp_path):
    store, plan = CaseStore(tmp_path / "store"), CaseStore(tmp_path / "plan")
    for frozen in (lookup(0), CaseSettings(threads=2).applied_to(lookup(0))):
        case = store.add("lookup", frozen)
        plan.copy(case, store)
        assert case.digest == hashlib.sha256(frozen.pack()).hexdigest()
        assert plan.load(case) == frozen
    assert [file.name for file in large_files(plan)] == [hashlib.sha256(frozen.model).hexdigest()]


def test_a_damaged_blob_is_noticed_and_made_again(tmp_path):
    store = CaseStore(tmp_path)
    case = store.add("lookup", lookup(0))
    (blob,) = large_files(store)
    blob.write_bytes(blob.read_bytes()[::-1])
    assert not store.holds(case)
    with pytest.raises(BrokenError, match="missing or damaged"):
        store.load(case)
    assert store.holds(store.add("lookup", lookup(0)))


@pytest.mark.cells
def test_a_worker_runs_each_case_with_its_own_blobs():
    workspace = Workspace.open(None, "local")
    cell = workspace.one_cell("tvm27-x86_64")
    assert not workspace.build([cell])
    one, other, small = (workspace.frozen.add("", case) for case in (lookup(0), lookup(7), lookup(0, 4)))
    with RunnerPool(workspace) as pool, pool.lend(cell) as runner:
        results = [runner.attempt(case, Mode.FULL) for case in (small, one, one, other, small, one)]
    assert [result.outcome for result in results] == [Outcome.PASS] * 6
    assert len({result.tvm_hash for result in results}) == 3
