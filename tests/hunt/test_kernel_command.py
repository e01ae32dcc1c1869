"""One hunt in real cells, over generated kernels and some whose faults in TVM 0.27 are known."""

import json

import pytest

from matrix import config
from matrix.cells import selection
from matrix.hunt.kernels import session, trial
from matrix.hunt.kernels.kernel import Block, Input, Kernel
from matrix.hunt.options import HuntOptions
from matrix.workspace import Workspace
from tests.hunt.kernel_examples import NESTED_SUMS, kernel, loop, mapped, scheduled

X86, SVE = "tvm27-x86_64", "tvm27-aarch64-sve512"
T2 = 'sch.get_sblock("t2")'
HOISTED = (f"sch.compute_at({T2}, {loop('y', 1)})", f"sch.decompose_reduction({T2}, {loop('t2', 1)})")
COPY = Kernel(
    seed=1,
    numbers={"ni": 16},
    extents={"i": "ni"},
    inputs={"a": Input("float32", ("(ni)",), 4)},
    blocks=(Block("y", "float32", ("i",), "a[i]", is_output=True),),
)
PLANTED = [
    scheduled(NESTED_SUMS, *HOISTED),
    scheduled(
        NESTED_SUMS, f"sch.split({loop('t1', 0)}, [None, 2])", *HOISTED, f"sch.unroll({loop('t1', 1)})"
    ),
    scheduled(NESTED_SUMS, f"sch.vectorize({loop('y', 1)})"),  # TVM refuses it
    scheduled(kernel(mapped("T.sinh(a[i, k])"), ni=1, nk=2), f"sch.vectorize({loop('y', 1)})"),
    # It vouches that vscale + 4 divides 16, which holds at the cell's own length alone.
    scheduled(COPY, f"sch.split({loop('y', 0)}, [None, T.vscale() + 4], disable_predication=True)"),
]
GENERATED = 5


def generate(seed, number):
    return PLANTED[number] if number < len(PLANTED) else trial.generate(seed, number)


@pytest.fixture(scope="module")
def hunted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kernels")
    (folder / "matrix.toml").write_text("builtin-expectations = false\n")
    options = HuntOptions(
        cell=[X86, SVE],
        kernels=len(PLANTED) + GENERATED,
        engine="local",
        jobs=1,
        config=folder / "matrix.toml",
        out=folder / "out",
    )
    assert session.hunt_among(generate, options) == 1
    return options.out


def read(out, name):
    return json.loads((out / name).read_text())


def finding_of(out, number):
    (found,) = (each for each in read(out, "findings.json")["findings"] if name_of(number) in each["kernels"])
    return found


def name_of(number):
    return f"kernels/0/{number:05}"


@pytest.mark.cells
def test_like_failures_of_both_architectures_are_one_finding_with_the_fewest_primitives(hunted):
    found = finding_of(hunted, 0)
    assert found["name"] == "wrong-value-decompose_reduction-compute_at-reduce"
    assert (found["primitives"], found["known"]) == (["compute_at", "decompose_reduction"], False)
    assert (found["kernels"], found["cells"]) == ([name_of(0), name_of(1)], [SVE, X86])
    assert "The unscheduled build is right." in found["message"]
    assert "T.max" not in (hunted / "findings" / found["name"] / "case/case.py").read_text()
    assert finding_of(hunted, 3)["name"] == "error-unknown-intrinsic-tirx-sinh"


@pytest.mark.cells
def test_a_kernel_that_is_right_at_the_cells_own_vector_length_fails_at_a_shorter_one(hunted, cli):
    found = finding_of(hunted, 4)
    assert (found["cells"], found["name"].endswith("-aarch64")) == ([SVE], True)
    ran = cli("exec", SVE, "--layer=none", "--", hunted / "findings" / found["name"] / "repro.py")
    longest, shorter = ran.text.split("Vectors of 256 bits")
    assert (ran.code != 0, "Traceback" in ran.text) == (True, False)
    assert ("With the schedule: right" in longest, "With the schedule: right" in shorter) == (True, False)


@pytest.mark.cells
def test_a_refusal_is_no_finding_and_drawn_schedules_are_compared(hunted):
    index, results = read(hunted, "findings.json"), read(hunted, "results.json")["results"]
    assert {each["outcome"] for each in results if each["case"] == name_of(2)} == {"skipped"}
    assert (index["kernels"], "graphs" in index, len(index["findings"])) == (
        len(PLANTED) + GENERATED,
        False,
        3,
    )
    drawn = [each for each in results if each["case"] >= name_of(len(PLANTED))]
    assert [each["outcome"] for each in drawn] == ["pass"] * 2 * GENERATED
    assert index["compared"] == GENERATED + 2
    assert any("vectorize" in note for each in drawn for note in each["notes"])


@pytest.mark.cells
def test_the_script_stands_alone_and_the_case_fails_in_a_run(hunted, cli):
    folder = hunted / "findings" / finding_of(hunted, 0)["name"]
    assert "harness" not in (folder / "repro.py").read_text()
    ran = cli("exec", X86, "--layer=none", "--", folder / "repro.py")
    assert (ran.code, "Without the schedule: right" in ran.text, "should be" in ran.text) == (1, True, True)
    results = cli("run", "--cell", X86, "--case", folder / "case", "--no-confirm").results
    assert sorted(each["outcome"] for each in results.values()) == ["pass", "wrong-value"]


def test_a_plain_arm_cell_brings_those_for_dot_products_and_for_every_length():
    workspace = Workspace(config.load())
    cells = session._with_arm_profiles(workspace, selection.select(workspace.config, ["tvm27-*"]))
    assert [cell.id for cell in cells] == [X86, "tvm27-aarch64", SVE, "tvm27-aarch64-dotprod"]
    trials = {str(number): trial.generate(0, number) for number in range(40)}
    products = tuple(name for name, each in trials.items() if each.kernel.multiplies_bytes)
    assert session._plan(cells, trials, 1).cases_of(cells[-1].id) == products != ()
    assert session._plan(cells[-1:], trials, 1).cases_of(cells[-1].id) == tuple(trials)


@pytest.mark.parametrize(
    "wrong", [(), ("--kernels=1", "--graphs=1"), ("--kernels=1", "--avoid=Relu"), ("--kernels=0",)]
)
def test_a_wrong_call_is_refused(cli, wrong):
    assert cli("hunt", "--cell", X86, *wrong).code == 2
