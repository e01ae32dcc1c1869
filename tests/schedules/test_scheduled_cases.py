"""Cases with sampled, tuned and given schedules, in real cells."""

import json

import pytest

from harness.suites.schedules import kernels, traces

pytestmark = pytest.mark.cells

X86, ARM = "tvm27-x86_64", "tvm27-aarch64-sve256"
_HEAD = '<ir_version: 8, opset_import: ["" : 17]>\n'
MODEL = _HEAD + "g (float[5,12] x, float[12,20] w) => (float[5,20] y) { p = MatMul(x, w) y = Relu(p) }"
DENSE = """
@T.prim_func(s_tir=True)
def main(a: T.Buffer((3, 8), "int8"), b: T.Buffer((4, 8), "int8"), y: T.Buffer((3, 4), "int32")):
    for i, j, k in T.grid(3, 4, 8):
        with T.sblock("y"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                y[vi, vj] = 0
            y[vi, vj] = y[vi, vj] + T.Cast("int32", a[vi, vk]) * T.Cast("int32", b[vj, vk])
"""
# As a tuning leaves it: the model's fused function, with a slow, a fast and a failed candidate.
_TUNE = """
import onnx, pathlib, tvm
from tvm import relax
from tvm.relax.frontend.onnx import from_onnx
from tvm.s_tir import Schedule, meta_schedule as ms

module = relax.get_pipeline("zero")(from_onnx(onnx.parser.parse_model(open("cases/model.onnxtxt").read())))
(function,) = (each for each in module.functions.values() if isinstance(each, tvm.tirx.PrimFunc))
workload = ms.tune_context._normalize_mod(function)
pathlib.Path("tuning").mkdir()
database = ms.database.JSONDatabase(work_dir="tuning")
for factor, seconds in ((2, 3.0), (7, 1.0), (4, 1e10)):
    sch = Schedule(workload)
    sch.split(sch.get_loops(sch.get_sblock("matmul"))[1], [None, factor])
    key, target = database.commit_workload(workload), tvm.target.Target("llvm")
    database.commit_tuning_record(ms.database.TuningRecord(sch.trace, key, [seconds], target))
"""


def given(*steps):
    return f"traces.main = {json.dumps(steps)}"


def write(cli, cases):
    (cli.folder / "cases").mkdir(exist_ok=True)
    for file, (source, settings) in cases.items():
        (cli.folder / "cases" / file).write_text(source)
        (cli.folder / "cases" / file).with_suffix(".settings.toml").write_text(settings)


def steps_of(result):
    return [step for trace in result["build"]["traces"] for step in trace["steps"]]


@pytest.fixture(scope="module")
def command(new_cli):
    cli = new_cli()
    tuned, nested = 'tuning_database = "../tuning"', given(*traces.NESTED_REDUCTION.steps)
    summed = kernels.NORMALISED_SUM.source("float32")
    write(
        cli,
        {
            "model.onnxtxt": (MODEL, f"schedules = 2\nseed = 5\n{tuned}"),
            "untuned.onnxtxt": (MODEL.replace("20", "21"), tuned),
            "nested.py": (summed, nested),
            "unreferenced.py": (summed[: summed.index("def reference")], nested),
            "misreferenced.py": (summed.replace("return x.sum(1) /", "return 9 + x.sum(1) /"), nested),
            "later.py": (DENSE, given("sch.tile_for_the_future(sch.get_sblock('y'))")),
            "refused.py": (
                DENSE,
                given("y = sch.get_sblock('y')", "i, j, k = sch.get_loops(y)", "sch.parallel(k)"),
            ),
        },
    )
    tuning = cli("exec", X86, "--layer=none", "--", "-c", _TUNE)
    assert tuning.code == 0, tuning.text
    (cli.folder / "known.toml").write_text(
        'format = 1\n[[rule]]\ncases = ["misreferenced", "nested"]\n'
        'outcome = ["wrong-value", "pass"]\nreason = "r"'
    )
    return cli


@pytest.fixture(scope="module")
def native(command):
    return command(
        "run", "--engine=local", "--cell", X86, "--case=cases", "--expectations=known.toml", "--no-confirm"
    )


def test_samples_differ_and_meet_the_usual_reference(native):
    first, second = (native.results[f"model/schedule=5.{number}", X86] for number in (1, 2))
    assert {first["outcome"], second["outcome"]} <= {"pass", "rounding"}
    assert first["reference"] == "ONNX Runtime"
    assert any("sch.parallel(" in step for step in steps_of(first))
    assert steps_of(first) != steps_of(second)


def test_a_database_gives_its_fastest_record(native):
    tuned = native.results["model/schedule=tuned", X86]
    assert tuned["outcome"] == "pass"
    assert "factors=[None, 7]" in steps_of(tuned)[-1]


def test_a_database_without_the_case_is_not_green(native):
    assert "has a record for none" in native.results["untuned/schedule=tuned", X86]["message"]
    assert native.code == 3
    assert any(
        "untuned/schedule=tuned" in json.dumps(gap)
        for gap in json.loads((native.out / "results.json").read_text())["gaps"]
    )


@pytest.mark.parametrize(
    ("name", "outcome", "words", "expected"),
    [
        ("nested", "wrong-value", "The unscheduled build is right.", False),
        ("unreferenced", "wrong-value", "The unscheduled build is the reference.", False),
        ("misreferenced", "wrong-value", "The unscheduled build fails too (wrong-value)", True),
        ("refused", "error", "The unscheduled build runs", False),
        ("later", "unsupported", "no schedule primitive named tile_for_the_future", False),
    ],
)
def test_a_failure_says_whether_the_schedule_is_to_blame(native, name, outcome, words, expected):
    """A rule for the case excuses a schedule only where the case fails without it."""
    result = native.results[f"{name}/schedule=given", X86]
    assert (result["outcome"], result.get("expected", True)) == (outcome, expected)
    assert words in result["message"]


def test_a_reproducer_has_the_trace(command):
    case = ("--case=cases/unreferenced.py", "-k", "unreferenced/schedule=given")
    written = command("repro", "--engine=local", "--cell", X86, *case, "--out=repro")
    assert written.code == 0, written.text
    assert "    sch.decompose_reduction(total, k)\n" in (command.folder / "repro" / "repro.py").read_text()
    ran = command("exec", X86, "--layer=none", "--", "repro/repro.py")
    assert (ran.code, "is wrong in" in ran.text) == (1, True), ran.text


def test_arm_gets_its_own_samples_and_its_vector_length(cli):
    """The cell has proved its 256 bits before any of these ran."""
    rows = given(*traces.scalable_rows("float32").steps)
    maximum = kernels.ROWWISE["maximum"].source("float32")
    write(
        cli, {"dense.py": (DENSE, "format = 1"), "rows.py": (maximum[: maximum.index("def reference")], rows)}
    )
    chosen = ("-k", "dense/schedule=0.1", "-k", "rows/schedule=given")
    cells = ("--cell", X86, "--cell", ARM, "--mode=cross")
    done = cli("run", "--engine=local", *cells, "--case=cases", "--schedules=1", *chosen, "--no-confirm")
    found = {key: (result["outcome"], result.get("vector")) for key, result in done.results.items()}
    assert found == {
        ("dense/schedule=0.1", X86): ("pass", None),
        ("dense/schedule=0.1", ARM): ("wrong-value", "dotprod"),
        ("rows/schedule=given", ARM): ("pass", "sve"),
    }, done.text
    assert done.results["rows/schedule=given", ARM]["mode"] == "cross"
