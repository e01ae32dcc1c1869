"""A user's code changes no other case, is never green without a comparison, and is run as it is now."""

import os

import numpy as np
import onnx
import pytest

from tests.edits import write_diff
from tests.system.parts import model

pytestmark = pytest.mark.cells
CELL = "tvm27-x86_64"
RUN = ("run", "--engine=local", f"--cell={CELL}", "--jobs=1")


def script(forward="return x + 1", inputs="torch.ones(2)", top=""):
    return f"""import os, warnings, numpy, torch
import torch.nn.functional as F
{top}
class Model(torch.nn.Module):
    def forward(self, x):
        {forward}
def get_inputs():
    return [{inputs}]
"""


def save(folder, scripts):
    for name, source in scripts.items():
        (folder / name).mkdir(parents=True)
        (folder / name / "case.py").write_text(source)


def by_case(run, field):
    return {case: result[field] for (case, _), result in run.results.items()}


# Cases are frozen in the order of their names, and run from the largest down. So these come first in both.
LARGE = "torch.ones(9000)"
POLLUTERS = {
    "a-rebinds": script(inputs=LARGE, top="F.avg_pool2d = lambda x, *_, **__: x + 1"),
    "a-warnings": script(inputs=LARGE, top="warnings.filterwarnings('error')"),
    "a-flushes": script(inputs=LARGE, top="torch.set_flush_denormal(True)"),
}
UNPOLLUTED = """
assert F.avg_pool2d.__name__ == "avg_pool2d"
assert (torch.tensor([1e-38]) / 100).item() > 0
warnings.warn("only a warning")
"""
VICTIMS = {
    "pool": script("return F.avg_pool2d(x, 2, divisor_override=1)", "torch.ones(1, 1, 2, 2)"),
    "warns": script("warnings.warn('old'); return x + 1"),
    "denormal": script("return torch.log(x)", "torch.tensor([1e-40])"),
    "witness": script(top=UNPOLLUTED),  # its top runs in freezing too
}
UNCOMPARED = {
    "no-return": script("x + 1"),
    "misspelt": script("return torch.rellu(x)"),
    "exits": script("raise SystemExit"),
}
# It is wrong, while its fork, which is done first, is right.
FORKS = script(
    "return F.avg_pool2d(x, 2, divisor_override=1 if child else None)",
    "torch.ones(1, 1, 2, 2)",
    "if child := os.fork(): os.waitpid(child, 0)",
)


@pytest.fixture(scope="module")
def mixed(new_cli):
    cli = new_cli()
    save(cli.folder / "cases", POLLUTERS | VICTIMS | UNCOMPARED | {"forks": FORKS})
    return cli, cli(*RUN, "--case=cases", "--no-cache", "--no-confirm")  # a second try would be alone


def test_no_case_changes_the_next(mixed):
    _, run = mixed
    outcomes = by_case(run, "outcome")
    assert {name: outcomes[name] for name in VICTIMS} == dict.fromkeys(VICTIMS, "pass") | {
        "pool": "wrong-value"
    }
    assert [outcomes[name] for name in ("a-rebinds", "a-flushes")] == ["pass", "pass"]


def test_a_fork_of_a_case_does_not_answer_for_it(mixed):
    assert by_case(mixed[1], "outcome")["forks"] == "wrong-value"


@pytest.mark.parametrize(
    ("name", "cause"), [("no-return", "return"), ("misspelt", "rellu"), ("exits", "SystemExit")]
)
def test_a_case_that_was_not_compared_is_not_green_beside_one_that_passes(mixed, name, cause):
    cli, first = mixed
    assert "Traceback" not in first.text
    run = cli(*RUN, "--case=cases/warns", f"--case=cases/{name}", "--out", name)
    assert by_case(run, "outcome")["warns"] == "pass"
    assert run.code == 3, run.text
    assert cause in by_case(run, "message")[name]
    assert cause in run.text.replace(name, "")


@pytest.fixture(scope="module")
def data_runs(new_cli):
    """A run, one after the data have changed, and one without the cache after they have changed again."""
    cli = new_cli()
    far = cli.folder / "far.npy"
    computed = f"bytes.fromhex('{bytes(far).hex()}').decode()"
    places = {
        "beside": "'data.npy'",
        "beside-by-file": "os.path.join(os.path.dirname(__file__), 'data.npy')",
        "absolute": repr(str(far)),
        "computed": computed,
    }
    scripts = {name: script(inputs=f"torch.tensor(numpy.load({place}))") for name, place in places.items()}
    scripts["in-forward"] = script(f"return x + float(numpy.load({computed})[0])")
    save(cli.folder / "cases", scripts | {"no-data": script()})
    runs = []
    for value, options in enumerate([(), (), ("--no-cache",)]):
        for file in (far, *(cli.folder / f"cases/{name}/data.npy" for name in places if "beside" in name)):
            np.save(file, np.full(2, value, "float32"))
            os.utime(file, (1, 1))  # neither its size nor its time tells
        runs.append(cli(*RUN, "--case=cases", "--out", f"out{value}", "--allow-read", far, *options))
        assert runs[-1].code == 0, runs[-1].text
    return runs


@pytest.mark.parametrize("name", ["beside", "beside-by-file", "absolute", "computed", "in-forward"])
def test_a_case_sees_its_data_change(data_runs, name):
    assert len({by_case(run, "reference_hash")[name] for run in data_runs}) == 3


def test_a_case_without_data_stays_cached(data_runs):
    assert [by_case(run, "cached")["no-data"] for run in data_runs] == [False, True, False]


def test_a_latin_1_name_under_python_o_is_run_and_cached(cli):
    name = os.fsdecode(b"caf\xe9")
    (cli.folder / "cases").mkdir()
    (cli.folder / f"cases/{name}.onnx").write_bytes(model("g").SerializeToString())
    onnx.save(model("g", size=5), cli.folder / "cases/plain.onnx")
    cli.environment["PYTHONOPTIMIZE"] = "1"
    for cached in (False, True):
        run = cli(*RUN, "--case=cases")
        assert run.code == 0, run.text
        assert list(by_case(run, "outcome").values()) == ["pass", "pass"]
        assert list(by_case(run, "cached").values()) == [cached, cached]


CHILD = """
import subprocess, sys

def test_a_child_has_the_patch():
    subprocess.run([sys.executable, "-c", "from tvm.topi.utils import PATCHED"], check=True)
"""


def test_a_child_python_imports_the_patched_tvm(cli):
    (cli.folder / "test_child.py").write_text(CHILD)
    diff = write_diff(cli.folder, "tvm27", ("topi/utils.py", ["def get_const_int("], "PATCHED = True\n"))
    run = cli(
        "verify",
        "--engine=local",
        f"--cell={CELL}",
        "--patch",
        diff,
        "--tests=test_child.py",
        "--neighbours=0",
    )
    assert (run.code, "Verdict: fixed" in run.text) == (0, True), run.text
