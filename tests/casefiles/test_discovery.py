import subprocess
import sys
from pathlib import Path

import pytest

from harness.casefiles import discovery
from harness.cases import CaseError
from harness.kinds import KINDS

CASE = "class Model: ...\ndef get_inputs(): ...\n"


def discover(path):
    return discovery.discover(path, KINDS)


def lay_out(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def test_a_folder_of_every_form(tmp_path):
    lay_out(
        tmp_path,
        {
            "bare.onnx": "",
            "bare.npz": "",
            "attached.onnx.txt": "",
            "printed.txt": '<\n ir_version: 8,\n opset_import: ["" : 18]\n>',
            "notes.txt": "It fails on my machine",
            "._bare.onnx": "",
            "déjà vu/model.onnx": "",
            "déjà vu/export.py": "class Model: ...\nsession.get_inputs()",
            "zoo/resnet.onnx": "",
            "zoo/test_data_set_0/input_0.pb": "",
            "deep/pool/case.py": "",
            "deep/linear.py": CASE,
            "deep/forgot_inputs.py": "class Model: ...",
        },
    )
    cases = discover(tmp_path)
    assert [(case.name, case.kind) for case in cases] == [
        ("attached", "onnx"),
        ("bare", "onnx"),
        ("deep/forgot_inputs", "torch"),
        ("deep/linear", "torch"),
        ("deep/pool", "torch"),
        ("déjà vu", "onnx"),
        ("printed", "onnx"),
        ("zoo", "onnx"),
    ]
    for case in cases:
        assert [alone.file for alone in discover(case.path)] == [case.file]


def test_a_case_is_named_by_its_folder_or_by_its_stem(tmp_path, monkeypatch):
    lay_out(tmp_path, {"bug/model.onnx": ""})
    monkeypatch.chdir(tmp_path / "bug")
    assert [discover(Path(path))[0].name for path in (".", "../bug/", "model.onnx")] == [
        "bug",
        "bug",
        "model",
    ]


def test_names_never_clash_and_nested_cases_are_kept(tmp_path):
    lay_out(tmp_path, {"a.onnx": "", "a.py": CASE, "a/model.onnx": "", "a/small/model.onnx": ""})
    (tmp_path / "a/loop").symlink_to(tmp_path)
    cases = discover(tmp_path)
    assert [case.name for case in cases] == ["a.onnx", "a.py", "a/model.onnx", "a/small"]
    assert cases[2].path == tmp_path / "a/model.onnx"


@pytest.mark.parametrize(
    ("files", "path", "cause"),
    [
        ({"bug.onnx": ""}, "bgu.onnx", "Did you mean .*bug.onnx"),
        ({"README.md": ""}, ".", "holds no case"),
        ({"ok.onnx": "", "b/test_data_set_0/input_0.pb": ""}, ".", "b: it has test data, but no model"),
        ({"x.npz": ""}, "x.npz", "data, not a model"),
        ({"bug.zip": ""}, "bug.zip", "Unpack it"),
    ],
)
def test_refusals(tmp_path, files, path, cause):
    lay_out(tmp_path, files)
    with pytest.raises(CaseError, match=cause):
        discover(tmp_path / path)


def test_it_imports_neither_onnx_nor_numpy():
    code = "import sys, harness.kinds.torch; print({'onnx', 'numpy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
