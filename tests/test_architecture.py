"""The import contracts in pyproject.toml."""

import ast
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from harness.kinds import KINDS

ROOT = Path(__file__).parent.parent


def lint_imports(folder):
    command = [Path(sys.executable).with_name("lint-imports"), "--no-cache"]
    done = subprocess.run(command, cwd=folder, env={"COLUMNS": "200"}, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_imports_go_one_way():
    code, text = lint_imports(ROOT)
    assert code == 0, text


def test_an_import_the_other_way_is_found(tmp_path):
    for package in ("matrix", "reports", "harness"):
        shutil.copytree(ROOT / package, tmp_path / package, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "harness/upwards.py").write_text("import matrix.errors")
    (tmp_path / "matrix/cells/upwards.py").write_text("import matrix.running.pool")
    (tmp_path / "matrix/particular.py").write_text("from harness.kinds.torch import torch_form")
    for name, other in ("ab", "ba"):
        (tmp_path / f"reports/{name}.py").write_text(f"import reports.{other}")
    code, text = lint_imports(tmp_path)
    assert code == 1
    for found in ("harness.upwards -> matrix.errors", "upwards -> matrix.running.pool", "in reports"):
        assert found in text
    assert "matrix.particular -> harness.kinds.torch" in text


def test_the_contract_names_every_kind():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    protected = {name for contract in contracts for name in contract.get("protected_modules", ())}
    assert {type(kind).__module__ for kind in KINDS.values()} <= protected


def uses_of_a_kinds_name(source):
    """The lines that compare a kind with a name, or take a kind by its name or from the package."""
    tree = ast.parse(source)

    def is_name(node):
        return isinstance(node, ast.Constant) and node.value in KINDS

    assignments = [node for node in tree.body if isinstance(node, ast.Assign)]
    constants = {
        ast.unparse(node.targets[0]) for node in assignments if any(map(is_name, ast.walk(node.value)))
    }
    particular = {name.upper() for name in KINDS}
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "harness.kinds":
            if particular & {alias.name for alias in node.names}:
                yield node.lineno
        elif isinstance(node, ast.Compare | ast.Subscript | ast.Match):
            parts = list(ast.walk(node))
            words = {getattr(part, "id", "") or getattr(part, "attr", "") for part in parts}
            is_of_a_case = words & {"kind", "KINDS"} and not words & {"layer", "layers"}
            if is_of_a_case and (any(map(is_name, parts)) or words & constants):
                yield node.lineno


@pytest.mark.parametrize(
    "source",
    [
        'case.kind == "onnx"',
        'kind not in ("onnx", "torch")',
        'KINDS["script"]',
        '_MINE = ("torch",)\ncase.kind in _MINE',
        'match case.kind:\n    case "paddle": pass',
        "from harness.kinds import KINDS, ONNX",
    ],
)
def test_a_use_of_a_kinds_name_is_found(source):
    assert list(uses_of_a_kinds_name(source))


def test_only_the_kinds_and_the_suites_know_a_kinds_name():
    files = [path for package in ("matrix", "reports", "harness") for path in (ROOT / package).rglob("*.py")]
    outside = [path for path in files if {"kinds", "suites"}.isdisjoint(path.relative_to(ROOT).parts)]
    found = [(path.name, line) for path in outside for line in uses_of_a_kinds_name(path.read_text())]
    assert found == []
