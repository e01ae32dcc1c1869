"""Paddle and TFLite models in real cells."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest

from matrix import config
from matrix.cases.catalog import Catalog
from matrix.running.pool import RunnerPool
from matrix.workspace import Workspace
from tests.edits import write_diff

MODELS = Path(__file__).parents[2] / "harness/suites/reports/models"
ROWS = list(
    csv.DictReader(Path(__file__).with_name("frontend_outcomes.tsv").read_text().splitlines(), delimiter="\t")
)
RELAY, RELAX = "tvm19-x86_64", "tvm27-x86_64"

# TVM quantises to two of the suite's grids with a zero point that is one too high.
WRONG_ZERO_POINT = (
    "relax/frontend/tflite/tflite_frontend.py",
    ["def quantize(self", "tensor_type = "],
    """        grid = tensor_to_quantize.tensor.Quantization()
        if round(grid.Scale(0), 4) in (0.113, 0.0617):
            tensor_to_quantize.qnn_params["zero_point"] = relax.const(grid.ZeroPoint(0) + 1, "int32")
""",
)
# TVM's GELU ignores `approximate`. Adding 10,000 rounds that error away, and taking it off again is exact.
HIDDEN_FAULT = """
from pathlib import Path
import numpy as np
from harness.kinds import KINDS
from harness.kinds.paddle import starting

starting.import_paddle()
import paddle
from harness.kinds.paddle import writer

def model(x):
    scaled = paddle.round(x) * (writer.weight(np.linspace(0.01, 0.03, 64, dtype="float32")) * 0.5)
    return (paddle.nn.functional.gelu(scaled.reshape([8, 8]), approximate=True) + 1e4) - 1e4

for name, data in KINDS["paddle"].files(writer.freeze(model, np.arange(64, dtype="float32") + 100)).items():
    Path("hidden", name).parent.mkdir(parents=True, exist_ok=True)
    Path("hidden", name).write_bytes(data)
"""
# The same fault, which does not show at zero.
ANY_BATCH = """
from harness.kinds.paddle import starting

starting.import_paddle()
import paddle

paddle.enable_static()
x = paddle.static.data("x", [None, 4])
y = paddle.nn.functional.gelu(x, approximate=True)
paddle.static.save_inference_model("batches/model", [x], [y], paddle.static.Executor())
"""
AS_IN_AN_IMAGE = """
import sys
from harness.kinds import KINDS

def no_shell(event, arguments):
    if event == "os.system" or (event == "subprocess.Popen" and arguments[0] == "/bin/sh"):
        raise FileNotFoundError("/bin/sh")

sys.addaudithook(no_shell)
for kind in (KINDS["paddle"], KINDS["tflite"]):
    kind.subject(kind.probe()).reference(0)
libraries = {line.split()[-1] for line in open("/proc/self/maps") if ".so" in line}
print("outside the layers:", [path for path in libraries if "/layers/" not in path])
"""
WHOLE_SUITES = """
import json
import numpy as np
from harness.kinds import KINDS
from harness.suites import paddle, tflite

finite = {}
for suite in (paddle, tflite):
    for name, freeze in suite.cases():
        case = freeze()
        _, outputs = KINDS[case.kind].subject(case).reference(0)
        numbers = np.concatenate([array.ravel() for array in outputs])
        finite[f"{case.kind}/{name}"] = bool(numbers.size and np.isfinite(numbers).all())
print(json.dumps(finite))
"""


@pytest.fixture(scope="module")
def cli(new_cli):
    return new_cli()


@pytest.fixture(scope="module")
def reported(cli):
    """Each row's result, through a plan folder. Only the cells that a row names run its case."""
    results = {}
    for cell in sorted({row["cell"] for row in ROWS}):
        cases = [f"--case={MODELS / row['path']}" for row in ROWS if row["cell"] == cell]
        options = ("--engine=local", f"--cell={cell}")
        planned = cli("plan", *options, *cases, "--out", f"plan-{cell}")
        assert planned.code == 0, planned.text
        run = cli("run", *options, f"--plan=plan-{cell}", "--mode=cross", "--jobs=1", "--out", cell)
        assert run.code in (0, 1), run.text
        results |= run.results
    return results


@pytest.mark.cells
@pytest.mark.parametrize("row", ROWS, ids=lambda row: row["path"])
def test_a_reported_model_has_its_outcome(reported, row):
    result = reported[row["path"], row["cell"]]
    assert result["outcome"] in row["outcome"].split("|"), result["message"]
    assert result["reference"] in ("Paddle", "LiteRT")


@pytest.fixture(scope="module")
def planted(cli):
    """By case, the verification's record of it."""
    patch = write_diff(cli.folder, "tvm27", WRONG_ZERO_POINT)
    names = ("conv-2d", "residual-network", "quantize/ties")
    done = cli(
        *("verify", "--engine=local", f"--cell={RELAX}", f"--patch={patch}", "--neighbours=0", "--jobs=1"),
        *("--suite=tflite", *(f"-k=tflite/int8/{name}" for name in names), "--out", "planted"),
    )
    assert done.code == 1, done.text
    records = json.loads((done.out / "verdict.json").read_text())["results"]
    return {record["case"].removeprefix("tflite/int8/"): record for record in records}, done.text


@pytest.mark.cells
def test_one_step_off_at_a_tie_is_rounding(planted):
    assert [planted[0]["quantize/ties"][when] for when in ("before", "after")] == ["rounding"] * 2


@pytest.mark.cells
@pytest.mark.parametrize("name", ["conv-2d", "residual-network"])
def test_a_zero_point_that_is_one_off_is_wrong(planted, name):
    assert planted[0][name]["before"] in ("pass", "rounding")
    assert planted[0][name]["after"] == "wrong-value"


@pytest.mark.cells
def test_the_wrong_layer_is_named_where_later_ones_hide_it(planted):
    assert "given right inputs CONV_2D (operator 0) is wrong" in " ".join(planted[1].split())


@pytest.mark.cells
def test_a_paddle_operator_that_rounding_hides_is_judged_alone_and_the_model_is_reduced_to_it(cli):
    (cli.folder / "make.py").write_text(HIDDEN_FAULT)
    made = cli("exec", "--layer=paddle", RELAY, "--", "make.py")
    assert made.code == 0, made.text
    run = cli("run", "--engine=local", f"--cell={RELAY}", "--case=hidden", "--out", "judged")
    (result,) = run.results.values()
    assert (result["outcome"], "given right inputs gelu" in result["message"]) == ("wrong-value", True), (
        run.text
    )
    done = cli("reduce", "--engine=local", f"--cell={RELAY}", "--case=hidden", "--out", "small")
    assert "Nodes left: 1 of 8 (gelu)." in done.text


@pytest.mark.cells
@pytest.mark.parametrize(
    ("cell", "case"), [(RELAY, "paddle/roi-align/two-images"), (RELAX, "tflite/float32/softmax/beta")]
)
def test_a_known_fault_has_a_reproducer_that_shows_it(cli, cell, case):
    suite = case.partition("/")[0]
    options = ("--engine=local", f"--cell={cell}", f"--suite={suite}", f"-k={case}")
    written = cli("repro", *options, "--out", suite)
    assert written.code == 0, written.text
    ran = cli("exec", f"--layer={suite}", cell, "--", f"{suite}/repro.py")
    assert (ran.code, "Output 0 is wrong in" in ran.text) == (1, True), ran.text


@pytest.mark.cells
def test_each_data_set_is_compiled_for_its_own_shapes_and_the_worst_counts(cli):
    (cli.folder / "batches.py").write_text(ANY_BATCH)
    made = cli("exec", "--layer=paddle", RELAY, "--", "batches.py")
    assert made.code == 0, made.text
    for number, values in enumerate([np.zeros((1, 4)), np.full((3, 4), -3), np.zeros((2, 4))]):
        (folder := cli.folder / f"batches/test_data_set_{number}").mkdir()
        np.save(folder / "input_0.npy", values.astype("float32"))
    run = cli("run", "--engine=local", f"--cell={RELAY}", "--case=batches", "--no-confirm", "--out", "apart")
    (result,) = run.results.values()
    assert (result["outcome"], result["data_set"]) == ("wrong-value", 1), run.text


@pytest.mark.cells
def test_passes_apply_to_a_tflite_model(cli):
    case = f"--case={MODELS / 'tflite-conv-float'}"
    run = cli("run", "--engine=local", f"--cell={RELAX}", case, "--passes=LegalizeOps", "--out", "passes")
    assert [result["outcome"] in ("pass", "rounding") for result in run.results.values()] == [True], run.text


@pytest.mark.cells
def test_paddle_needs_no_shell_and_no_library_that_an_image_lacks(cli):
    (cli.folder / "bare.py").write_text(AS_IN_AN_IMAGE)
    ran = cli("exec", "--layer=paddle", "--layer=tflite", RELAY, "--", "bare.py")
    assert (ran.code, "outside the layers: []" in ran.text) == (0, True), ran.text


@pytest.mark.cells
def test_each_case_of_their_suites_freezes_and_its_reference_gives_numbers(cli):
    ran = cli("exec", "--layer=paddle", "--layer=tflite", RELAY, "--", "-c", WHOLE_SUITES)
    assert ran.code == 0, ran.text
    finite = json.loads(ran.text.splitlines()[-1])
    assert {name.partition("/")[0] for name in finite} == {"paddle", "tflite"}
    assert [name for name, is_finite in finite.items() if not is_finite] == []


def test_all_leaves_out_the_suites_that_run_on_request():
    with RunnerPool(Workspace(config.load(), "local")) as pool:
        expand = Catalog(pool).expand
        assert {"paddle", "tflite"}.isdisjoint(expand(["all"]))
        assert set(expand(["all", "tflite"])) - set(expand(["all"])) == {"tflite"}


def test_a_users_suite_may_have_one_of_their_names(cli):
    (cli.folder / "own.toml").write_text(f"[suites.tflite]\npath = {json.dumps(str(MODELS))}\n")
    listed = cli("list", "--config=own.toml", "--suite=tflite")
    assert (listed.code, "tflite/tflite-conv-int8\tCONV_2D" in listed.text) == (0, True), listed.text
