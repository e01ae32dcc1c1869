"""Which files are scripts, and what goes to a cell with one. The host runs and unpickles nothing."""

import numpy as np
import onnx.parser
import pytest

from harness.casefiles import discovery, limits
from harness.cases import CaseError
from harness.kinds import KINDS
from tests.contracts.examples import ONNX, TORCH

READS = "import tvm, helper, pickle\npickle.load(open('inputs.pkl', 'rb'))\nopen(f'part_{1}.bin')\n"
NAMED = {
    "helper.py": "from lib import layers\nopen('table.csv')",
    "lib/layers.py": "",
    "table.csv": "1",
    "inputs.pkl": "not even a pickle",
    "part_1.bin": "1",
}
OTHERS = {"taxes.txt": "mine", "photos/a.jpg": "mine", "other.py": "print(1)"}


def lay_out(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


def read(path):
    (case,) = discovery.discover(path, KINDS)
    return KINDS[case.kind].read(case)


@pytest.mark.parametrize("source", [READS, TORCH + READS.replace("tvm, ", "")], ids=["script", "case.py"])
@pytest.mark.parametrize(
    ("name", "more"), [("home", {}), ("a", {"cv.pdf": ""}), ("b", {"big": "0" * 99_000})]
)
def test_from_a_personal_or_large_folder_only_what_is_named_is_sent(
    tmp_path, monkeypatch, source, name, more
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setattr(limits, "WHOLE_FOLDER_BYTES", 100_000)
    folder = lay_out(tmp_path / name, {"bug.py": source} | NAMED | OTHERS | more)
    assert set(read(folder / "bug.py").bundle.files) == set(NAMED)


def test_a_model_brings_its_external_data(tmp_path):
    model = onnx.parser.parse_model(ONNX)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones(2), "w"))
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    lay_out(
        tmp_path, {"bug.py": "import tvm\nopen('m.onnx')\nopen('bad.onnx')", "bad.onnx": "?", "cv.pdf": ""}
    )
    assert set(read(tmp_path / "bug.py").bundle.files) == {"m.onnx", "w.bin", "bad.onnx"}


def test_a_folder_that_a_word_may_name_is_sent_but_not_counted_as_named(tmp_path):
    draft = read(
        lay_out(tmp_path, {"bug.py": "import tvm\nprint('data')", "data/x": "1", "y": ""}) / "bug.py"
    )
    assert list(draft.bundle.files) == draft.options["unnamed"] == ["data/x"]


def test_a_small_folder_goes_whole_to_a_script_that_works_out_names(tmp_path):
    source = "import os, tvm\nfor name in os.listdir(): print(name)\n"
    folder = lay_out(tmp_path / "bug", {"run.py": source, "a.npy": "1", ".env": "hidden"})
    assert set(read(folder / "run.py").bundle.files) == {"a.npy"}


def test_nothing_above_its_folder_is_sent(tmp_path):
    lay_out(tmp_path, {"above.txt": "1", "bug/run.py": "import tvm\nopen('../above.txt')"})
    assert read(tmp_path / "bug/run.py").bundle.files == {}


def test_an_edited_helper_makes_another_case(tmp_path):
    before = read(lay_out(tmp_path, {"bug.py": READS} | NAMED) / "bug.py")
    assert read(lay_out(tmp_path, {"lib/layers.py": "x = 2"}) / "bug.py").digest != before.digest


def test_in_a_folder_a_scripts_model_and_modules_are_no_cases(tmp_path):
    files = {"run.py": "import tvm, util\nopen('m.onnxtxt')", "util.py": "import tvm", "m.onnxtxt": ONNX}
    cases = discovery.discover(lay_out(tmp_path, files | {"n.onnxtxt": ONNX}), KINDS)
    assert {case.name: case.kind for case in cases} == {"n": "onnx", "run": "script"}


@pytest.mark.parametrize(
    ("source", "kind"),
    [
        (TORCH, "torch"),
        (f"import tvm\n{TORCH}", "torch"),
        ("import torch, tvm\nclass Model(torch.nn.Module): ...\nprint(Model())", "script"),
        ("print(1)", "script"),
    ],
)
def test_a_case_py_stays_a_torch_case(tmp_path, source, kind):
    assert read(lay_out(tmp_path, {"bug.py": source}) / "bug.py").kind == kind


@pytest.mark.parametrize(
    ("source", "remedy"),
    [
        ("import tvm\ndef main():\n    assert 0", "must call its functions"),
        ("import tvm\ndef test_it():\n    assert 0\nprint(1)", "--tests"),
    ],
)
def test_a_file_that_would_pass_by_doing_nothing_is_refused(tmp_path, source, remedy):
    with pytest.raises(CaseError, match=remedy):
        read(lay_out(tmp_path, {"bug.py": source}) / "bug.py")


@pytest.mark.parametrize(
    ("source", "layers"),
    [("import tvm", ()), ("import tvm.testing", ("pytest",)), ("import torchvision", ("torch",))],
)
def test_a_script_pays_only_for_the_layers_that_it_imports(tmp_path, source, layers):
    assert read(lay_out(tmp_path, {"bug.py": f"{source}\nprint(1)"}) / "bug.py").layers == layers


def test_a_relay_script_that_merely_lies_beside_it_does_not_choose_where_it_is_captured(tmp_path):
    lay_out(tmp_path, {"new.py": "import tvm\nopen('x')", "old.py": "from tvm import relay\nprint(1)"})
    assert [read(tmp_path / name).options.get("api") for name in ("new.py", "old.py")] == [None, "relay"]
