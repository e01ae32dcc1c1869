"""A worker that warmed up on the release gives the results of the patch that it gets later."""

import pytest
from msgspec.structs import replace

from harness.kinds.onnx import ONNX
from harness.results import Outcome
from matrix import config
from matrix.engines.standby import Standby
from matrix.errors import BrokenError
from matrix.running.runner import CellRunner
from matrix.sources import Patch
from matrix.workspace import Workspace
from tests.edits import installed

pytestmark = pytest.mark.cells

FRONTEND = "relax/frontend/onnx/onnx_frontend.py"  # loaded by the last step of warming up
LEGALISING = "relax/transform/legalize_ops/binary.py"  # loaded with tvm itself
UNLOADED = "relax/frontend/torch/fx_translator.py"
SUBTRACTING_FRONTEND = "Add.relax_op = relax.op.subtract"
SUBTRACTING_KERNEL = """import tvm.ir
tvm.ir.register_op_attr("relax.add", "FLegalize", _binary(topi.subtract), level=11)"""


def appended(name, line):
    return {name: (installed("tvm27") / "tvm" / name).read_bytes() + f"\n{line}\n".encode()}


@pytest.fixture
def attempt(engine, monkeypatch):
    """Gives the outcome of adding two tensors under a patch, and whether a waiting worker gave it."""
    workspace = Workspace(config.load(), engine)
    released, engine = workspace.one_cell("tvm27-x86_64"), workspace.engine("x86_64")
    started, start = [], engine.start
    monkeypatch.setattr(engine, "start", lambda *given: started.append(start(*given)) or started[-1])

    def run(files, **settings):
        workspace.config = replace(workspace.config, **settings)
        cell = released.with_tvm(Patch.of(files))
        engine.build(cell)
        before, runner = len(started), CellRunner(workspace, cell)
        try:
            result = runner.evaluate(ONNX.probe(), once=True)
        finally:
            runner.close()
        was_waiting = len(started) == before
        workspace.standby.refill()
        return result.outcome, was_waiting

    run.started = started
    with Standby() as workspace.standby:
        yield run


def test_no_module_of_the_release_or_of_an_earlier_patch_is_in_a_result(attempt):
    assert attempt(appended(UNLOADED, "# first")) == (Outcome.PASS, False)
    assert attempt(appended(FRONTEND, SUBTRACTING_FRONTEND)) == (Outcome.WRONG_VALUE, True)
    assert attempt(appended(UNLOADED, "# second")) == (Outcome.PASS, True)
    assert attempt(appended(LEGALISING, SUBTRACTING_KERNEL)) == (Outcome.WRONG_VALUE, True)
    added = {"topi/new/__init__.py": b""} | appended("__init__.py", "import tvm.topi.new")
    assert attempt(added) == (Outcome.PASS, True)
    with pytest.raises(BrokenError, match="cannot import name 'from_onnx'"):
        attempt({"relax/frontend/onnx/__init__.py": None})


def test_a_worker_that_has_died_or_has_other_settings_is_not_used(attempt):
    patch = appended(UNLOADED, "# first")
    attempt(patch)
    attempt.started[-1].interrupt()
    while attempt.started[-1].read(60):
        pass
    assert attempt(patch) == (Outcome.PASS, False)
    assert attempt(patch, memory_gb=5) == (Outcome.PASS, False)
