"""When a base is not the release in a way that matters to the change."""

import pytest

from matrix.verify.change import checkout, diffs, drift

FRONTEND, POOL = "python/tvm/frontend.py", "python/tvm/topi/pool.py"


@pytest.fixture
def drifted(repository):
    """Makes a base that has moved on from the release, and a fix on it that adds one line to Abs."""
    repository.git("tag", "v1.0.0")

    def make(file, old, new, line):
        if old:
            repository.edit(file, old, new)
        else:
            repository.write(file, new)
        repository.commit("Upstream moves on")
        repository.edit(FRONTEND, "        y = call(x)\n", f"        {line}\n        y = call(x)\n")
        return drift.of_checkout(checkout.read(repository.root, "HEAD"), repository.installed, "1.0.0.post1")

    return make


@pytest.mark.parametrize(
    ("file", "old", "new", "line", "places"),
    [
        (POOL, "size_1 =", "renamed =", "x = topi.size_1", ["size_1 in topi/pool.py, which the base lacks"]),
        (
            FRONTEND,
            "def convert(self, x):\n        x = check",
            "def convert(self, x):\n        x = other",
            "x = x",
            ["Abs.convert in frontend.py"],
        ),
        (FRONTEND, "class Relu", "class Other", "x = Relu()", ["Relu in frontend.py, which the base lacks"]),
        (FRONTEND, "return y", "return y + 0", "x = x", ["Abs.convert in frontend.py"]),
        (POOL, "= 1\n", "= 2\n", "x = topi.size_1", ["size_1 in topi/pool.py"]),
        ("python/tvm/ir.py", "", "class Newer: ...", "x = lib.Newer()", ["Newer, which the release lacks"]),
        # What the change neither touches nor calls:
        (FRONTEND, "Converts Relu.'''\n", "Converts Relu.'''\n    more = 1\n", "x = x", []),
        (FRONTEND, "        return y\n", "        return y  # a remark\n", "x = x", []),
        (POOL, "= 1\n", "= 2\n", "x = topi.size_2", []),
        (POOL, "= 1\n", "= 2\n", "x = numpy.size_1", []),
        ("src/pool.cc", "", "int InferTypeMaxPool;\n", "x = relax.op.take(x)", []),
        (POOL, "= 1\n", "= 2\n", "x = topi.mistyped", []),
    ],
)
def test_of_a_checkout(drifted, file, old, new, line, places):
    assert drifted(file, old, new, line) == drift.BaseDrift(places, [])


def test_the_cxx_behind_a_call_can_only_explain_a_failure(drifted):
    found = drifted("src/pool.cc", "", "int InferTypeMaxPool;\n", "x = relax.op.max_pool(x)")
    assert found == drift.BaseDrift([], ["the C++ of max_pool"])


HELPERS = "def scale(x):\n    return 2 * x\n\n\nclass Builder:\n    def emit(self, x):\n        return x\n"


@pytest.mark.parametrize(
    ("old", "new", "line", "place"),
    [
        ("def scale", "def rescale", "from .topi.helpers import scale", "scale, which the base lacks"),
        ("def scale", "def rescale", "import tvm.topi as t; t.scale(x)", "scale, which the base lacks"),
        ("2 * x", "3 * x", "from .topi import scale as twice; twice(x)", "scale in topi/helpers.py"),
        ("def emit", "def put", "x.builder().emit(x)", "emit, which the base lacks"),
        ("emit(self, x)", "emit(self, x, name)", "builder.emit(x)", "Builder.emit in topi/helpers.py"),
        (HELPERS, None, "from tvm.topi import helpers", "helpers, which the base lacks"),
        ("    return 2", "    'Doubles.'\n    return 2", "topi.scale(x)", None),
        ("2 * x", "3 * x", "scale = 1; x = scale", None),
    ],
)
def test_what_the_change_calls_in_another_module(repository, old, new, line, place):
    for folder in (repository.installed, repository.root / "python/tvm"):
        (folder / "topi/helpers.py").write_text(HELPERS)
        (folder / "topi/__init__.py").touch()
    if new is None:
        (repository.root / "python/tvm/topi/helpers.py").unlink()
    else:
        repository.edit("python/tvm/topi/helpers.py", old, new)
    repository.commit("Upstream moves on")
    repository.edit(FRONTEND, "        y = call(x)\n", f"        {line}\n        y = call(x)\n")
    found = drift.of_checkout(checkout.read(repository.root, "HEAD"), repository.installed, "1.0.0")
    assert found.direct[:1] == ([place] if place else [])


def test_a_change_to_tests_alone_may_rest_on_any_difference(repository):
    def places():
        repository.write("tests/python/test_pool.py", "assert 1\n")
        return drift.of_checkout(
            checkout.read(repository.root, "HEAD"), repository.installed, "1.0.0"
        ).indirect

    assert places() == []
    repository.git("checkout", ".")
    repository.edit(POOL, "= 20\n", "= 21\n")
    repository.commit("Upstream moves on")
    assert places() == ["topi/pool.py"]


def test_a_diff_tells_by_gits_name_for_the_file(repository):
    def places():
        repository.edit(POOL, "= 5\n", "= 6\n")
        found = drift.of_patch(diffs.parse(repository.git("diff"), ""), repository.installed)
        repository.git("checkout", ".")
        return found

    assert places() == []
    repository.edit(POOL, "= 20\n", "= 21\n")
    repository.commit("Upstream moves on")
    assert places() == ["topi/pool.py"]
