"""Nothing that a user gave is passed over in silence, and nothing else raises an alarm."""

import cProfile
import io
import pickle
import re
import zipfile

import numpy as np
import onnx
import pytest

from harness import messages
from harness.casefiles import discovery
from harness.cases import CaseError
from harness.kinds import KINDS
from harness.kinds.kind import Kind
from harness.kinds.onnx.reading import onnx_files
from matrix import config
from matrix.cases import unpacking
from matrix.workspace import Workspace

RELU = "g (float[3] a) => (float[3] y) { y = Relu(a) }"
A = np.float32([1, np.nan, 3])
PB = onnx.numpy_helper.from_array(A).SerializeToString()


def npy():
    np.save(stream := io.BytesIO(), A)
    return stream.getvalue()


def zipped(files):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return stream.getvalue()


NPY = npy()
NPZ = zipped({"a.npy": NPY})


def lay_out(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(content)


def by_name(files):
    return pytest.mark.parametrize(("name", "content"), files.items(), ids=list(files))


@by_name(
    {
        "data.pb": PB,
        "bug.pb": PB,
        "whatever.pb": PB,
        "inputs/a.npy": NPY,
        "test_data/input_0.pb": PB,
        "data/test_data_set_0/input_0.pb": PB,
        "bug/inputs.npz": NPZ,
        "bug_inputs/0.npy": NPY,
    }
)
def test_arrays_in_an_unusual_place_are_used(write_model, read, feeds, tmp_path, name, content):
    lay_out(tmp_path, {name: content})
    frozen = read(write_model(RELU))
    (feed,) = feeds(frozen)
    np.testing.assert_array_equal(feed["a"], A)
    assert frozen.notes == (f"inputs from {name}",)


@by_name(
    {
        "input.npy.txt": NPY,
        "bug.npz.txt": NPZ,
        "inputs.zip": NPZ,
        "attachment.zip": NPZ,
        "inputs.7z": b"7z",
        "a.npy.gz": b"\x1f\x8b",
        "input_data.pkl": pickle.dumps(A),
        "dump": pickle.dumps(A),
        "saved": NPY,
        "bug.pt": b"PK",
        "feed.safetensors": b"-",
        "x.mat": b"-",
        "a.bin": A.tobytes(),
        "blob.dat": A.tobytes(),
        "values.csv": b"1,nan,3\n",
        "a.txt": repr(A).encode("utf-16"),
        "sample.json": b'{"a": [1, NaN, 3]}',
        "input.png": b"\x89PNG",
        "inputs/0.raw": A.tobytes(),
        "files/deep/first.npy": NPY,
    }
)
def test_inputs_that_cannot_be_used_are_refused_by_name(write_model, read, tmp_path, name, content):
    lay_out(tmp_path, {name: content})
    with pytest.raises(CaseError, match=re.escape(name) + ": this looks like the input of bug.onnx"):
        read(write_model(RELU))


def test_arrays_of_no_model_in_particular_are_refused(write_model, read, tmp_path):
    write_model(RELU, "other.onnx")
    lay_out(tmp_path, {"first.npy": NPY})
    with pytest.raises(CaseError, match=r"first\.npy: .* name it after its input"):
        read(write_model(RELU))


def test_what_is_plainly_not_input_raises_no_alarm(write_model, tmp_path):
    for name, location in [("bug.onnx", "data.bin"), ("other.onnx", "blob.bin")]:
        model = onnx.load(write_model(RELU, name))
        model.graph.initializer.append(onnx.numpy_helper.from_array(A, "w"))
        onnx.save(model, tmp_path / name, save_as_external_data=True, location=location, size_threshold=0)
    files = {
        "README": b"It fails with 3 inputs",
        "LICENSE.txt": b"Apache License, Version 2.0",
        "requirements.txt": b"onnx==1.20.1\n",
        "bug.txt": b"2024-01-01 12:00:00 Check failed: 1 vs. 2",
        "input.log": b"1 2 3",
        "config.json": b'{"shape": [1, 3]}',
        "bug.png": b"\x89PNG",
        "bug.zip": zipped({"bug.onnx": b"", "data.bin": b""}),
        "tvm_output.npy": NPY,
        "other.npz": NPZ,
        "export.py": b"class Net(nn.Module): ...\ntorch.onnx.export(Net())",
        "torch/case.py": b"import helper\nfrom lib import layers\ntorch.load('resnet.pt')",
        "torch/helper.py": b"class Block(nn.Module): ...",
        "torch/lib/layers.py": b"class Block(nn.Module): ...",
        "torch/lib/unused.py": b"class Other(nn.Module): ...",
        "torch/resnet.pt": b"PK",
        "last/results.json": b"[1]",
        "last/junit.xml": b"",
        "last/repro/repro.py": b"import tvm",
        "last/input_0.npy": NPY,
    }
    lay_out(tmp_path, files)
    cases = discovery.discover(tmp_path, KINDS)
    assert [case.name for case in cases] == ["bug", "other", "torch"]
    assert onnx_files.read(cases[0]).notes[-1] == "not used: tvm_output.npy"


@pytest.mark.parametrize("folder", ["Downloads", "bug"])
def test_the_rule_is_the_same_in_every_folder(write_model, read, tmp_path, folder):
    path = write_model(RELU, f"{folder}/bug.onnx")
    files = {"cv.pdf": b"", "bank.csv": b"day,shop,sum\n1,baker,2", "photos.zip": zipped({"a.jpg": b""})}
    lay_out(path.parent, files | {f"{n}.log": b"1" for n in range(40)} | {"repro.py": b"import tvm"})
    assert read(path).made_up
    lay_out(path.parent, {"values.csv": b"1,2"})
    with pytest.raises(CaseError, match=r"values\.csv: .* a folder of its own, and give that to --case"):
        read(path)


@by_name(
    {
        "deep/run.py": b"import os, tvm",
        "run.py.txt": b"from tvm import relax",
        "try.ipynb": b'{"source": ["import tvm\\n"]}',
        "net/net.py": b"class Net(torch.nn.Module): ...",
        "other/model.mlmodel": b"-",
        "saved_model.pb": b"-",
        "traced.pt": b"PK",
        "second.zip": zipped({"second.onnx": b""}),
    }
)
def test_what_looks_like_a_case_is_refused_until_a_kind_claims_it(tmp_path, name, content):
    lay_out(tmp_path, {"bug.onnx": b"", name: content})
    kinds = {kind: KINDS[kind] for kind in ("onnx", "torch")}
    with pytest.raises(CaseError, match=re.escape(name) + ": this looks like .* would be left out"):
        discovery.discover(tmp_path, kinds)
    assert len(discovery.discover(tmp_path / "bug.onnx", kinds)) == 1

    class ToyKind(Kind):
        forms = "a toy"

        def claims(self, file, folder):
            return file == tmp_path / name

    kinds["toy"] = ToyKind()
    assert {case.kind for case in discovery.discover(tmp_path, kinds)} == {"onnx", "toy"}


def test_inputs_in_a_folder_apart_from_the_model_are_refused(tmp_path):
    lay_out(tmp_path, {"model/bug.onnx": b"", "inputs/a.npy": NPY})
    with pytest.raises(CaseError, match=r"a\.npy: this looks like an input, but its folder has no model"):
        discovery.discover(tmp_path, KINDS)


@pytest.mark.parametrize("suffix", ["npz", "log"], ids=["given", "made up"])
def test_ten_times_the_models_are_ten_times_the_work(write_model, tmp_path, suffix):
    model = write_model(RELU).read_bytes()

    def calls(count):
        folder = tmp_path / str(count)
        for number in range(count):
            lay_out(folder, {f"m{number}.onnx": model, f"m{number}.{suffix}": NPZ})
        with cProfile.Profile() as profile:
            for case in discovery.discover(folder, KINDS):
                onnx_files.read(case)
        return sum(entry.callcount for entry in profile.getstats())

    calls(1)  # whatever is imported or compiled on first use
    assert calls(80) <= 11 * calls(8)


@by_name(
    {
        f"cases/{'0' * 64}": messages.pack(list(range(100))),
        "cases/0123456789abcdef.json": b"[1, 2, 3]",
        "layers/seal-0123456789abcdef": b"0000001176976187",
        "layers/digest-0123456789abcdef": b"abcdefabcdef",  # as long as the input
    }
)
def test_our_own_cache_beside_a_model_is_not_taken_for_its_input(write_model, read, tmp_path, name, content):
    model = write_model(RELU)
    lay_out(tmp_path, {f"cache/{name}": content})
    assert read(model).made_up


def test_code_that_is_not_run_is_named(write_model, tmp_path, capsys):
    write_model(RELU)
    lay_out(tmp_path, {"crash.py": b"print(1)", "issue.md": b"```python\nimport tvm\n```", "README.md": b"-"})
    with unpacking.cases_at(tmp_path, Workspace(config.load(), "local")) as cases:
        assert [case.name for case in cases] == ["bug"]
    assert "not taken as cases: crash.py and issue.md." in " ".join(capsys.readouterr().err.split())
