"""Trees that are laid out from the released wheels, in real cells."""

import json
import os
import shlex
import shutil
from dataclasses import replace

import onnx
import pytest

from harness.results import Mode
from matrix.cases.catalog import Catalog
from matrix.errors import BrokenError
from matrix.running.pool import RunnerPool
from matrix.running.scheduler import Policy, Scheduler
from matrix.sources import BorrowedRuntime
from matrix.sources.tree import placing
from tests.edits import installed
from tests.system.parts import model
from tests.trees import laying_out
from tests.verify.conftest import Repository

pytestmark = pytest.mark.cells

X86, ARM = "tvm27-x86_64", "tvm27-aarch64"
FRONTEND = "relax/frontend/onnx/onnx_frontend.py"
SUBTRACT_ADDS = ("relax.op.subtract", "relax.op.add")
# The base's runtime has a function that the release's lacks, and Mul calls it. Neg is wrong.
NEWER_BUILTIN = "\nregister_global_func('vm.builtin.newer', lambda tensor: tensor)\n"
OF_THE_BASE = """
def _through_the_newer_builtin(converter):
    def convert(cls, bb, inputs, attr, params):
        result = bb.emit(cls.base_impl(bb, inputs, attr, params))
        return relax.call_pure_packed("vm.builtin.newer", result, ty_args=result.ty)

    converter._impl_v1 = converter._impl_v7 = classmethod(convert)


_through_the_newer_builtin(Mul)
Neg._impl_v13 = classmethod(lambda cls, bb, inputs, attr, params: relax.op.abs(inputs[0]))
"""
FIX = (f"python/tvm/{FRONTEND}", "params: relax.op.abs(", "params: relax.op.negative(")
ADD_THAT_SUBTRACTS_ON_ARM = (
    "lambda x, y: x - y if 'aarch64' in str(__import__('tvm').target.Target.current()) else topi.add(x, y)"
)
TEST = """
import subprocess, sys

def test_neg_in_a_child():
    code = "import tvm.relax.frontend.onnx.onnx_frontend as f; print(f.Neg._impl_v13.__code__.co_names)"
    assert b"negative" in subprocess.check_output([sys.executable, "-c", code])
"""
UNIT_TESTS = """
import pytest

@pytest.mark.parametrize("rule", range(26))
def test_rule(rule): ...
"""


@pytest.fixture(scope="module")
def base(tmp_path_factory, program):
    """A clone at its base. In build/lib, subtraction adds, and build-fixed/lib is without that fault."""
    program("cc")
    folder, packages = tmp_path_factory.mktemp("tree"), installed("tvm27")
    made = Repository(folder)
    shutil.rmtree(made.root / "python")
    laying_out.check_out(packages, made.root)
    laying_out.install_ffi(packages, made.root / "python")
    for name, addition in (("__init__.py", NEWER_BUILTIN), (FRONTEND, OF_THE_BASE)):
        made.write(f"python/tvm/{name}", (packages / "tvm" / name).read_text() + addition)
    made.write("tests/python/test_arith_binary_rules.py", UNIT_TESTS)
    made.commit("The base")
    made.git("branch", "-f", "main")
    llvm = laying_out.stand_in_for_llvm(folder / "usr")
    laying_out.build(packages, made.root / "build/lib", llvm, SUBTRACT_ADDS)
    laying_out.build(packages, made.root / "build-fixed/lib", llvm)
    return made


@pytest.fixture
def clone(base):
    yield base
    base.git("restore", ".")
    base.git("clean", "-fd")


def cases(folder, *operators):
    for operator in operators:
        body = f"y = {operator}({'x' if operator == 'Neg' else 'x, x'})"
        onnx.save(model(operator, body, size=32), folder / f"{operator}.onnx")
    return [word for operator in operators for word in ("--case", f"{operator}.onnx")]


def built(tree):
    for library in tree.root.glob("build*/lib/libtvm_compiler.so"):
        os.utime(library)


def verdict(done):
    print(done.text)
    record = json.loads((done.out / "verdict.json").read_text())
    moves = {(item["case"], item["cell"]): (item["before"], item["after"]) for item in record["results"]}
    return done.code, record["verdict"], moves


def test_an_x86_64_tree_runs_in_its_cell_and_compiles_for_the_released_aarch64_runtime(base, cli):
    done = cli("run", "--engine=local", "--tree", base.root, *cases(cli.folder, "Add", "Sub", "Mul"))
    assert {place: result["outcome"] for place, result in done.results.items()} == {
        ("Add", X86): "pass",
        ("Add", ARM): "pass",
        ("Sub", X86): "wrong-value",
        ("Sub", ARM): "wrong-value",
        ("Mul", X86): "pass",
        ("Mul", ARM): "broken",
    }, done.text
    assert "No verdict: the tree and the released runtime do not fit" in done.results["Mul", ARM]["message"]
    assert done.code == 3
    assert "run on the released runtime and compiled on x86-64" in (done.out / "results.json").read_text()


def test_the_bug_report_of_a_trees_fault_names_no_release_and_its_command_shows_the_fault(base, cli):
    done = cli("reduce", "--engine=local", f"--cell={X86}", "--tree", base.root, *cases(cli.folder, "Sub"))
    assert done.code == 0, done.text
    report, requirements = (
        (cli.folder / "reduced/reproducer" / name).read_text()
        for name in ("bug-report.md", "requirements.txt")
    )
    assert "built from source. A release may not have this fault" in report
    assert ("apache-tvm==" in report, "apache-tvm" in requirements) == (False, False)
    assert str(base.root) not in report
    _, *command = shlex.split(done.text.partition("To run it: ")[2].splitlines()[0])
    shown = cli(*command)
    assert (shown.code, "is wrong in" in shown.text) == (1, True), shown.text


def test_a_runtime_that_fits_nothing_of_the_trees_fails_the_self_check(base, workspace):
    """On x86-64, which spares the emulator's start."""
    (cell,) = placing.cells(workspace, [X86], [base.root])
    source = (base.root / "python/tvm" / FRONTEND).read_bytes() + b"_through_the_newer_builtin(Add)\n"
    cell = cell.with_tvm(BorrowedRuntime(replace(cell.tvm, edits=((FRONTEND, source),))))
    assert workspace.build([cell]) == {}
    with (
        RunnerPool(workspace) as pool,
        pool.lend(cell, Mode.CROSS) as runner,
        pytest.raises(BrokenError, match="released runtime do not fit, so there is no verdict"),
    ):
        runner.describe(Mode.CROSS)


def test_a_change_to_python_is_proved_by_its_own_tests(clone, cli):
    clone.edit(*FIX)
    clone.write("tests/python/test_neg.py", TEST)
    built(clone)
    options = ["--engine=local", f"--cell={X86}", "--neighbours=0", *cases(cli.folder, "Neg")]
    assert verdict(cli("verify", "--tree", clone.root, *options)) == (
        0,
        "fixed",
        {
            ("Neg", X86): ("wrong-value", "pass"),
            ("tests/python/test_neg.py::test_neg_in_a_child", X86): ("failed", "pass"),
        },
    )


def test_tests_alone_prove_nothing_in_a_cell_that_has_no_tree_of_its_own(clone, cli):
    clone.edit(*FIX)
    clone.write("tests/python/test_neg.py", TEST)
    built(clone)
    done = cli("verify", "--tree", clone.root, "--engine=local", "--stack=tvm27", "--neighbours=0")
    assert verdict(done)[:2] == (3, "not-fixed")
    assert f"In {ARM}, no case that reaches the change was judged right." in done.text
    assert "right in every cell" not in done.text


def test_wrong_arithmetic_for_aarch64_alone_is_a_regression(clone, cli):
    clone.edit(*FIX)
    binary = "python/tvm/relax/transform/legalize_ops/binary.py"
    clone.edit(binary, "_binary(topi.add)", f"_binary({ADD_THAT_SUBTRACTS_ON_ARM})")
    built(clone)
    options = ["--engine=local", "--stack=tvm27", "--neighbours=0", *cases(cli.folder, "Neg")]
    assert verdict(cli("verify", "--tree", clone.root, *options)) == (
        1,
        "regressed",
        {
            ("Neg", X86): ("wrong-value", "pass"),
            ("Neg", ARM): ("wrong-value", "pass"),
            ("(self-check)", ARM): ("pass", "wrong-value"),
        },
    )


def test_a_change_that_spoils_the_fit_with_tvm_ffi_has_regressed(clone, cli):
    call = "    return to_json_graph_str("
    clone.edit("python/tvm/ir/base.py", call, f"    __import__('ctypes').string_at(0)\n{call}")
    clone.write("tests/python/test_neg.py", TEST)
    built(clone)
    done = cli("verify", "--tree", clone.root, "--engine=local", f"--cell={X86}", "--neighbours=0")
    assert verdict(done) == (1, "regressed", {("(self-check)", X86): ("pass", "error")})


def test_a_release_before_a_change_to_cxx_is_no_proof(clone, cli):
    """The base has the function that the test asks for, and the release has not."""
    clone.write("src/binary.cc", "int subtract = ADD; // a remark\n")
    test = "import tvm\n\ndef test_newer():\n    tvm.get_global_func('vm.builtin.newer')\n"
    clone.write("tests/python/test_newer.py", test)
    built(clone)
    done = cli("verify", "--tree", clone.root, "--engine=local", f"--cell={X86}", "--neighbours=0")
    moves = {("tests/python/test_newer.py::test_newer", X86): ("failed", "pass")}
    assert verdict(done) == (3, "not-fixed", moves)


def test_a_change_to_cxx_is_proved_against_saved_libraries(clone, cli):
    clone.write("src/binary.cc", "int subtract = SUBTRACT;\n")
    built(clone)
    options = ["--engine=local", f"--cell={X86}", "--neighbours=0", *cases(cli.folder, "Sub")]
    done = cli("verify", "--tree", clone.root / "build-fixed", "--before", clone.root / "build/lib", *options)
    assert verdict(done) == (0, "fixed", {("Sub", X86): ("wrong-value", "pass")})
    proof = (done.out / "summary.md").read_text()
    assert "on a saved copy of the libraries" in proof
    assert str(clone.root) not in proof


def test_a_change_to_cxx_is_guarded_by_operators_that_no_named_case_has_and_by_its_unit_tests(clone, cli):
    clone.write("src/binary_rules.cc", "int subtract = ADD_AGAIN;\n")
    built(clone)
    (cli.folder / "mine").mkdir()
    cases(cli.folder / "mine", "Sub", "Max")
    (cli.folder / "mine.toml").write_text('format = 1\n[suites.mine]\npath = "mine"\n')
    options = ["--engine=local", f"--cell={X86}", "--config=mine.toml", "--guard-suite=mine"]
    options += cases(cli.folder, "Add")
    done = cli("verify", "--tree", clone.root / "build", "--before", clone.root / "build-fixed/lib", *options)
    code, said, moves = verdict(done)
    assert (code, said) == (1, "regressed")
    for cell in (X86, f"{X86}-fused"):
        assert moves["mine/Sub", cell] == ("pass", "wrong-value")
        assert moves["mine/Max", cell] == ("pass", "pass")
    assert sum("::test_rule[" in case for case, _ in moves) == 26


def test_a_library_that_the_other_side_has_run_is_not_run_again(base, workspace, tmp_path):
    """On x86-64, which spares the emulator's start."""
    cases(tmp_path, "Add", "Sub")
    sides = [placing.cells(workspace, [X86], [base.root / name])[0] for name in ("build-fixed", "build")]
    before, after = (cell.with_tvm(BorrowedRuntime(cell.tvm)) for cell in sides)
    with RunnerPool(workspace) as pool:
        models = Catalog(pool).select(paths=[tmp_path])
        scheduler = Scheduler(pool, lambda result: result, Policy(use_cache=False, jobs=1))
        _, queue = scheduler.run_shares([(before, models), (after, models)], twins=[(before, after)])
    found = {result.operators[0]: (result.outcome, result.same_library) for result in queue.results.values()}
    assert found == {"Add": ("pass", True), "Sub": ("wrong-value", False)}


def test_a_compiler_that_lacks_a_symbol_is_an_error_and_not_a_runtime_alone(base, cli, tmp_path):
    for name in ("python", "include"):
        (tmp_path / name).symlink_to(base.root / name)
    source = "extern int llvm_of_another_version; int *used = &llvm_of_another_version;"
    runtime = tmp_path / "build/lib/libtvm_runtime.so"
    laying_out.compile_library(runtime.with_name("libtvm_compiler.so"), source=source)
    runtime.symlink_to(base.root / "build/lib" / runtime.name)
    done = cli("exec", X86, "--layer=none", "--tree", tmp_path, "--", "-c", "import tvm")
    assert done.code == 3
    assert "libtvm_compiler.so does not load" in done.text
    assert "undefined symbol: llvm_of_another_version" in done.text


def test_an_aarch64_tree_runs_under_qemu(base, cli, arm):
    packages, cc = arm
    llvm = laying_out.stand_in_for_llvm(base.root.parent / "arm", cc)
    laying_out.build(packages, base.root / "build-arm/lib", llvm, SUBTRACT_ADDS, cc)
    code = (
        "import platform; from tvm import relax; x = relax.const(1); "
        "print(platform.machine(), relax.op.subtract(x, x).op.name)"
    )
    done = cli("exec", ARM, "--layer=none", "--tree", base.root / "build-arm", "--", "-c", code)
    assert done.text.endswith("aarch64 relax.add\n")
