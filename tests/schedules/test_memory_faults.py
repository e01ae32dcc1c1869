"""Kernels that go outside their tensors, or use what they never wrote, fail every time."""

import pytest

pytestmark = pytest.mark.cells

CELL = "tvm27-x86_64"
_KERNEL = """
@T.prim_func(s_tir=True)
def main(a: T.Buffer(({size},), "float32"), b: T.Buffer(({size},), "float32")):
    {before}
    for i in range({count}):
        {statement}
"""
_WORKSPACE = 'w = T.alloc_buffer((301,), "float32")'
_UNBOUNDED = 'w = T.alloc_buffer((2147483647,), "float32")'
_MODEL = """
@I.ir_module
class Module:
    @T.prim_func(private=True, s_tir=True)
    def double(a: T.Buffer((37,), "float32"), b: T.Buffer((37,), "float32")):
        for i in range(38):
            b[i] = a[i % 37] * 2.0

    @R.function
    def main(x: R.Tensor((37,), "float32")):
        return R.add(R.call_tir(Module.double, (x,), R.Tensor((37,), "float32")), x)

def reference(x):
    return 3 * x
"""


def kernel(statement, count=37, size=37, before="", reference=""):
    source = _KERNEL.format(size=size, count=count, statement=statement, before=before)
    return source + (f"\ndef reference(a):\n    return {reference}\n" if reference else "")


CASES = {
    "right": (kernel("b[i] = a[i]", reference="a"), "pass", ""),
    "tail-written": (
        kernel("b[i] = a[i % 37]", 40, reference="a"),
        "crash",
        "main writes up to 12 bytes past the end of its argument 1",
    ),
    "head-written": (kernel("b[i - 1] = a[0]", 38), "crash", "4 bytes before the start"),
    "tail-read": (kernel("b[i] = a[i + 1]"), "crash", "depend on memory outside its tensors"),
    "page-read": (kernel("b[i] = a[i + 1]", 32, 32), "crash", "SIGSEGV"),
    "border-unwritten": (
        kernel("b[i] = a[i]", 36, reference="np.append(a[:36], np.float32(0))"),
        "wrong-value",
        "1 of 37 elements",
    ),
    "workspace-overrun": (
        kernel("w[i + T.Cast('int32', a[0])] = a[0]; b[i % 37] = w[1]", 301, before=_WORKSPACE),
        "crash",
        "4 bytes past the end of a workspace of 1204 bytes",
    ),
    "workspace-unwritten": (
        kernel("b[i] = a[i] + w[i]", before=_WORKSPACE, reference="a"),
        "wrong-value",
        "37 of 37 elements",
    ),
    "workspace-unbounded": (
        kernel("w[T.Cast('int32', T.abs(a[i]))] = a[i]; b[i] = w[0]", before=_UNBOUNDED, reference="a"),
        "error",
        "main asks for a workspace of 2,147,483,647 elements",
    ),
    "in-a-model": (_MODEL, "crash", "double writes up to 4 bytes past the end of its argument 1"),
}


@pytest.fixture(scope="module")
def command(new_cli):
    cli = new_cli()
    (cli.folder / "cases").mkdir()
    for name, (source, _, _) in CASES.items():
        (cli.folder / "cases" / f"{name}.py").write_text(source)
    return cli


@pytest.fixture(scope="module")
def results(command):
    return command("run", "--engine=local", "--cell", CELL, "--case=cases", "--no-confirm").results


@pytest.mark.parametrize("name", CASES)
def test_each_fault_shows(results, name):
    _, outcome, words = CASES[name]
    result = results[name, CELL]
    assert (result["outcome"], words in result.get("message", "")) == (outcome, True), result


def test_a_reproducer_has_the_guard(command):
    written = command("repro", "--engine=local", "--cell", CELL, "--case=cases/in-a-model.py", "--out=repro")
    assert written.code == 0, written.text
    ran = command("exec", CELL, "--layer=none", "--", "repro/repro.py")
    assert (ran.code, CASES["in-a-model"][2] in ran.text) == (1, True), ran.text
