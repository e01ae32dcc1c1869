"""Paddle and TFLite files, as the host reads them."""

import shutil
from pathlib import Path

import numpy as np
import pytest

from harness import tensors
from harness.casefiles import discovery
from harness.cases import CaseError
from harness.kinds import KINDS
from harness.kinds.paddle import programs, weight_files

MODELS = Path(__file__).parents[2] / "harness/suites/reports/models"


def read(path):
    (case,) = discovery.discover(path, KINDS)
    return KINDS[case.kind].read(case)


def inputs_of(case, data_set=0):
    return tensors.decode(case.data_sets[data_set].inputs)


@pytest.fixture
def copy(tmp_path):
    """A model without its data."""
    no_data = shutil.ignore_patterns("*.npz", "*.npy", "test_data_set_*")
    return lambda name: Path(shutil.copytree(MODELS / name, tmp_path / name, ignore=no_data))


@pytest.mark.parametrize("name", ["tflite-conv-int8", "paddle-conv-pool"])
def test_given_data_takes_the_place_of_made_up_inputs(copy, name):
    folder = copy(name)
    made_up = read(folder)
    ((key, array),) = inputs_of(made_up).items()
    np.save(folder / "input.npy", np.ones_like(array))
    given = read(folder)
    assert (made_up.made_up, given.made_up) == (True, False)
    assert (inputs_of(given)[key] == 1).all()
    np.save(folder / "input.npy", np.ones(3, array.dtype))
    with pytest.raises(CaseError, match=r"input\.npy"):
        read(folder)


def test_a_quantised_input_is_made_up_over_its_whole_type(copy):
    (array,) = inputs_of(read(copy("tflite-conv-int8"))).values()
    assert (array.dtype, array.min() < -100, array.max() > 100) == (np.int8, True, True)


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("tflite-conv-int8", "model.tflite"),
        ("paddle-conv-pool", "model.pdmodel"),
        ("paddle-conv-pool", "model.pdiparams"),
    ],
)
def test_a_file_that_is_cut_short_is_refused_by_name(copy, name, file):
    folder = copy(name)
    content = (folder / file).read_bytes()
    for length in range(0, len(content) - 16, len(content) // 20):
        (folder / file).write_bytes(content[:length])
        with pytest.raises(CaseError, match=file):
            read(folder)


@pytest.mark.parametrize(
    ("name", "file"), [("tflite-conv-int8", "model.tflite"), ("paddle-conv-pool", "model.pdmodel")]
)
def test_a_damaged_byte_never_gives_a_traceback(copy, name, file):
    folder, random, refused = copy(name), np.random.default_rng(0), 0
    content = (folder / file).read_bytes()
    for place in random.integers(len(content), size=150):
        (folder / file).write_bytes(content[:place] + b"\xff" + content[place + 1 :])
        try:
            read(folder)
        except CaseError:
            refused += 1
    assert refused


def test_missing_weights_are_asked_for(copy):
    folder = copy("paddle-conv-pool")
    (folder / "model.pdiparams").unlink()
    with pytest.raises(CaseError, match=r"Put model\.pdiparams beside it"):
        read(folder)


def test_the_older_layout_of_a_paddle_model_is_the_same_case(copy):
    folder = copy("paddle-conv-pool")
    usual = read(folder)
    (folder / "model.pdmodel").rename(folder / "__model__")
    (folder / "model.pdiparams").rename(folder / "__params__")
    assert read(folder).pack() == usual.pack()

    names = programs.weight_names(programs.Program.FromString(usual.model))
    for name, share in weight_files.split((folder / "__params__").read_bytes(), names).items():
        (folder / name).write_bytes(share)
    (folder / "__params__").unlink()
    assert read(folder).pack() == usual.pack()


def test_made_up_boxes_have_an_area(copy):
    boxes = inputs_of(read(copy("paddle-roi-align-two-images")))["boxes"]
    assert (boxes[:, :2] < boxes[:, 2:]).all()


@pytest.mark.parametrize(
    ("file", "says"),
    [("a.json", "Paddle 3's format"), ("a.pdiparams", "weights"), ("a.pdparams", "pickled checkpoint")],
)
def test_paddles_other_files_are_explained(tmp_path, file, says):
    for name in ("a.json", "a.pdiparams", "a.pdparams"):
        (tmp_path / name).write_text("{}")
    with pytest.raises(CaseError, match=says):
        read(tmp_path / file)
