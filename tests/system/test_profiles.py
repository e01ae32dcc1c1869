import onnx
import pytest

from harness.machine import cpu
from tests.kinds.test_settings import HEAD, VECTOR
from tests.system.parts import model

pytestmark = pytest.mark.cells


@pytest.fixture
def run(cli):
    onnx.save(model("long", "a = Mul(x, x) y = Add(a, x)", size=1003), cli.folder / "long.onnx")
    onnx.save(model("single", size=1), cli.folder / "single.onnx")
    return lambda *more: cli(
        "run", "--engine", "local", "--case", "long.onnx", "--case", "single.onnx", *more
    )


def test_results_say_which_vector_code_was_really_emitted(run, cli):
    wanted = {"tvm27-aarch64-sve": "sve", "tvm27-x86_64-fused": "sse"}
    wanted |= {"tvm27-x86_64-v3": "avx"} if "avx2" in cpu.features() else {}
    (cli.folder / "long.settings.toml").write_text('pipeline = "FoldConstant,fused"')
    done = run("--mode", "cross", *(f"--cell={cell}" for cell in wanted))
    assert done.code == 0, done.text
    assert done.results["long", "tvm27-aarch64-sve"]["mode"] == "cross"  # with a pipeline of its own too
    assert {cell: done.results["long", cell]["vector"] for cell in wanted} == wanted
    assert {done.results["single", cell]["vector"] for cell in wanted} == {"none"}


def test_a_profile_that_cannot_be_honoured_breaks_its_cell(run, cli):
    (cli.folder / "own.toml").write_text(
        'profiles.typo.mcpu = "x86-64-v33"\nprofiles.rare.features = ["sve"]'
    )
    done = run("--config", "own.toml", "--cell", "tvm27-x86_64-typo", "--cell", "tvm27-x86_64-rare")
    assert done.code == 3
    assert "LLVM knows no x86_64 CPU named 'x86-64-v33'" in done.text
    assert "lacks sve" in done.text


def test_a_profile_may_give_any_passes_as_its_pipeline(cli):
    (cli.folder / "own.toml").write_text('profiles.combined.pipeline = "CombineParallelMatmul"')
    (cli.folder / "vector.onnxtxt").write_text(HEAD + VECTOR)
    options = ("--config=own.toml", "--engine=local", "--cell=tvm27-x86_64-combined", "--case=vector.onnxtxt")
    done = cli("repro", *options, "--out", "repro")
    assert (done.code, "vector in tvm27-x86_64-combined: error" in done.text) == (0, True), done.text
    assert "PASSES = ['CombineParallelMatmul()']" in (done.out / "repro.py").read_text()
    listed = cli("list", "--config=own.toml", "--cell=*-combined").text
    assert ("tvm27" in listed, "tvm19" in listed) == (True, False)
