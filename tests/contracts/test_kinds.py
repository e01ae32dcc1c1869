"""What every kind of case promises, as far as the host can see it."""

import contextlib
import json
import pickle
import subprocess
import sys
from dataclasses import replace
from typing import get_args

import pytest

from harness.casefiles import discovery
from harness.casefiles.folders import Folder
from harness.cases import Api, CaseError, Draft, Frozen
from harness.kinds import KINDS, TESTS
from harness.kinds.kind import Isolation, Kind
from matrix import config
from matrix.cells import layers
from matrix.cells import selection as cells
from matrix.running.runner import group_of
from tests.contracts.examples import CASES, example

ROOT = config.PACKAGE.parent


@pytest.fixture(params=KINDS)
def kind(request):
    return KINDS[request.param]


def save(kind, folder):
    name, content = example(CASES, kind.name)
    folder.mkdir(exist_ok=True)
    content = content() if callable(content) else content
    (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def read(kind, file):
    return kind.read(discovery.CaseFile("case", file, kind.name, file, Folder(file.parent, KINDS)))


def overrides(kind, method):
    return getattr(type(kind), method) is not getattr(Kind, method)


def test_all_kinds_load_with_the_standard_library_alone():
    code = "import json, sys, harness.kinds; print(json.dumps(list(sys.modules)))"
    printed = subprocess.check_output([sys.executable, "-S", "-E", "-c", code], cwd=ROOT)
    packages = {name.partition(".")[0] for name in json.loads(printed)}
    assert packages - sys.stdlib_module_names - {"__main__", "__mp_main__"} == {"harness"}


def test_it_says_what_it_is(kind):
    assert KINDS[kind.name] is kind
    assert frozenset() < kind.apis <= frozenset(Api)
    assert kind.isolation in get_args(Isolation)
    assert kind.cost > 0
    assert overrides(kind, "run")
    assert overrides(kind, "compile") or not kind.crosses


def test_its_layers_are_locked_for_every_cell_that_runs_it(kind):
    settings = config.load()
    for cell in cells.select(settings, ["*"]):
        if cell.stack.api in kind.apis:
            stacked = layers.of_cell(settings, cell.with_layers(kind.layers), "x86_64")
            pinned = {layer.kind for layer in stacked if layer.pins}
            assert pinned >= set(kind.layers) or cell.arch != "x86_64"


def test_a_user_who_gives_something_else_hears_of_its_forms(kind, tmp_path):
    (tmp_path / "notes.unknown").touch()
    with pytest.raises(CaseError) as raised:
        discovery.discover(tmp_path / "notes.unknown", KINDS)
    assert kind.forms
    assert kind.forms in str(raised.value)


def test_its_example_goes_to_it_by_its_name_and_by_its_folder(kind, tmp_path):
    file = save(kind, tmp_path / "one")
    if kind is TESTS:
        assert not kind.claims(file, None)
        return
    for path in (file, file.parent):
        assert [(case.kind, case.file) for case in discovery.discover(path, KINDS)] == [(kind.name, file)]


def test_what_it_reads_is_the_same_in_any_folder_and_survives_the_way_to_a_cell(kind, tmp_path):
    def read_in(folder):
        file = save(kind, folder)
        with contextlib.chdir(folder):  # pytest's root depends on the current folder
            return read(kind, file)

    found, again = read_in(tmp_path / "here"), read_in(tmp_path / "there")
    assert (found.kind, found) == (kind.name, again)
    if isinstance(found, Draft):
        assert overrides(kind, "collect")
        assert pickle.loads(pickle.dumps(found)).digest == again.digest
    else:
        unpacked = Frozen.unpack(found.pack())
        assert (unpacked, unpacked.pack()) == (replace(found, made_up=False), again.pack())


def test_a_users_code_shares_no_process_with_another_case(kind, tmp_path):
    if isinstance(read(kind, save(kind, tmp_path)), Draft) and kind.isolation != "exec":
        assert group_of(kind.name, "") is None
    assert group_of(kind.name, "files of its own") != group_of("onnx", "")
