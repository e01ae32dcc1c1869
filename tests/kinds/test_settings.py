"""--passes and a case's own settings: what the host refuses, and what real cells make of them."""

import pytest

from harness import pass_calls
from harness.case_settings import CaseSettings
from harness.casefiles import discovery, settings_file
from harness.cases import CaseError
from harness.kinds import KINDS

HEAD = '<ir_version: 8, opset_import: ["": 17]> g '
VECTOR = """(float[5] v, float[5, 3] p, float[5, 3] q) => (float[3] y) {
    a = MatMul(v, p) b = MatMul(v, q) y = Add(a, b) }"""
MATRIX = VECTOR.replace("float[5] v", "float[2, 5] v").replace("float[3] y", "float[2, 3] y")
WEIGHTED = """(float[2, 2] x) => (float[2, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
    t = Transpose(w) y = MatMul(x, t) }"""
LINEAR = """import torch
class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(4, 3)
    def forward(self, x):
        return self.layer(x).relu()
def get_inputs():
    return [torch.randn(5, 4)]
"""
FIXED_BATCH = LINEAR.replace(".relu()", ".reshape(15)")
BRANCHING = LINEAR.replace(".relu()", " if x.shape[0] > 2 else x")
COMBINE = 'passes = ["CombineParallelMatmul"]'
CASES = {
    "vector.onnxtxt": (HEAD + VECTOR, COMBINE),
    "matrix.onnxtxt": (HEAD + MATRIX, COMBINE + "\nmust_change = true"),
    "idle.onnxtxt": (HEAD + WEIGHTED, COMBINE),
    "untriggered.onnxtxt": (HEAD + WEIGHTED, COMBINE + "\nmust_change = true"),
    "half.onnxtxt": (HEAD + MATRIX, 'passes = ["ToMixedPrecision"]\nmust_change = true'),
    "unknown.onnxtxt": (HEAD + MATRIX, 'passes = ["relax.transform.FuseOpz"]'),
    "arguments.onnxtxt": (HEAD + MATRIX, 'passes = ["FuseOps(1, 2, 3)"]'),
    "lifted.onnxtxt": (
        HEAD + WEIGHTED,
        'keep_params_in_input = true\npasses = ["LiftTransformParams", "BundleModelParams"]',
    ),
    "bundled.onnxtxt": (
        HEAD + WEIGHTED,
        'keep_params_in_input = true\npasses = ["BundleModelParams", "LiftTransformParams"]',
    ),
    "piped.onnxtxt": (HEAD + VECTOR, 'pipeline = "CombineParallelMatmul,fused"'),
    "piped-first.onnxtxt": (HEAD + MATRIX, 'pipeline = "FoldConstant"\nmust_change = true\n' + COMBINE),
    "threads.onnxtxt": (HEAD + MATRIX, "threads = 3"),
    "kept.py": (LINEAR, 'keep_params_in_input = true\npasses = ["BundleModelParams"]\nmust_change = true'),
    "fx.py": (LINEAR, "from_fx = true\nkeep_params_in_input = true"),
    "fx-branching.py": (BRANCHING, "from_fx = true"),
    "dynamic.py": (LINEAR, 'dynamic_shapes = [{0 = {name = "batch", max = 9}}]'),
    "not-dynamic.py": (FIXED_BATCH, 'dynamic_shapes = [{0 = "batch"}]'),
}
CELL = "tvm27-x86_64"


def save(folder, name, source, settings):
    folder.mkdir(exist_ok=True)
    (folder / name).write_text(source)
    (folder / name).with_suffix(".settings.toml").write_text(settings)
    return folder / name


def read(file):
    (case,) = discovery.discover(file, KINDS)
    return settings_file.read(case, KINDS[case.kind].settings)


@pytest.fixture(scope="module")
def run(new_cli):
    cli = new_cli()
    for name, parts in CASES.items():
        save(cli.folder / "cases", name, *parts)
    return cli("run", "--engine", "local", "--cell", CELL, "--cell", "tvm19-x86_64", "--case", "cases")


@pytest.mark.cells
@pytest.mark.parametrize(
    ("case", "outcome", "says"),
    [
        ("vector", "error", "After CombineParallelMatmul: "),
        ("matrix", "pass", "without CombineParallelMatmul: pass"),
        ("idle", "pass", "CombineParallelMatmul left the module as it was"),
        ("untriggered", "failed", "though the case is there to trigger it"),
        ("half", "rounding", "the build without the passes"),
        ("unknown", "skipped", "Did you mean 'FuseOps'?"),
        ("arguments", "skipped", "cannot make the pass FuseOps(1, 2, 3)"),
        ("lifted", "pass", ""),
        ("bundled", "pass", ""),
        ("piped", "error", ""),  # as the same pass makes `vector`
        ("piped-first", "pass", "without CombineParallelMatmul: pass"),
        ("threads", "pass", ""),
        ("kept", "pass", ""),
        ("fx", "pass", ""),
        ("fx-branching", "skipped", "symbolically traced"),  # which torch.export takes
        ("dynamic", "pass", ""),
        ("not-dynamic", "skipped", "batch"),
    ],
)
def test_each_setting_takes_effect(run, case, outcome, says):
    result = run.results[case, CELL]
    assert result["outcome"] == outcome, result["message"]
    assert says in " ".join([result["message"], *result["notes"]])


@pytest.mark.cells
def test_relay_runs_only_what_has_no_setting_of_relax(run):
    relay = {case: result["outcome"] for (case, cell), result in run.results.items() if cell != CELL}
    assert relay == {"threads": "pass"}


@pytest.mark.cells
def test_the_option_goes_into_a_plan_a_reproducer_and_a_reduced_case(cli):
    (cli.folder / "bug.onnxtxt").write_text(HEAD + VECTOR)
    where = ("--engine", "local", "--cell", CELL)
    given = (*where, "--case", "bug.onnxtxt", "--passes", "CombineParallelMatmul")
    assert cli("plan", *given, "--shards", "1").code == 0
    result = cli("run", *where, "--plan", "plan").results["bug", CELL]
    assert (result["outcome"], result["rerun"][:2]) == ("error", ["--passes", "CombineParallelMatmul"])
    assert cli("repro", *given, "--out", "repro").code == 0
    ran = cli("exec", CELL, "--layer", "none", "--", "repro/repro.py")
    assert (ran.code, "in transform" in ran.text) == (1, True), ran.text
    reduced = cli("reduce", *given)
    assert reduced.code == 0, reduced.text
    assert read(cli.folder / "reduced/case").passes == ("CombineParallelMatmul()",)


@pytest.mark.parametrize(
    ("text", "says"),
    [
        ("FuseOpz", "Did you mean 'FuseOps'"),
        ("", "not a list of passes"),
        ("A B", "not a list of passes"),
        ("FuseOps(print(1))", "must be literals"),
        ("FuseOps.__call__", "no Relax pass"),
        ("ConvertLayout", "needs arguments"),
        ("DecomposeOpsForTraining", "changes what the model computes"),
    ],
)
def test_a_bad_pass_is_refused(text, says):
    with pytest.raises(CaseError, match=says):
        pass_calls.parse([text])


def test_passes_are_read_back_as_they_are_shown():
    calls = pass_calls.parse(["FuseOps(2), relax.transform.New", "ConvertLayout({'a': ['b', 'c']})"])
    assert calls == ("FuseOps(2)", "New()", "ConvertLayout({'a': ['b', 'c']})")
    assert pass_calls.parse([pass_calls.as_option(calls)]) == calls


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        ("pases = []", "Did you mean 'passes'"),
        ("threads = 0", "threads cannot be 0"),
        ("threads = true", "threads cannot be True"),
        ("format = 2", "upgrade"),
        ("from_fx = true", "does not apply to onnx cases"),
        ("must_change = true", "needs passes"),
        ("threads =", "not TOML"),
    ],
)
def test_bad_settings_are_refused(tmp_path, settings, says):
    with pytest.raises(CaseError, match=says):
        read(save(tmp_path, "bug.onnxtxt", HEAD + MATRIX, settings))


def test_settings_under_another_name_are_not_left_out(tmp_path):
    (tmp_path / "bug.onnxtxt").write_text(HEAD + MATRIX)
    (tmp_path / "settings.toml").write_text("threads = 2")
    with pytest.raises(CaseError, match=r"Call it bug\.settings\.toml"):
        read(tmp_path / "bug.onnxtxt")


def test_settings_are_read_as_they_are_written(tmp_path):
    shapes = [{"0": "n", "1": {"name": "m", "min": 2}}, {}]
    settings = CaseSettings(("FuseOps(2)", "New()"), keep_params_in_input=True, dynamic_shapes=shapes)
    assert read(save(tmp_path, "case.py", LINEAR, settings_file.text_of(settings))) == settings
