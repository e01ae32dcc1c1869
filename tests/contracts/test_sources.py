"""What every source of TVM promises, as far as the host can see it."""

from types import SimpleNamespace

import pytest

from harness.protocol import Facts
from harness.results import Mode
from matrix import config
from matrix.cells import launch, layers
from matrix.cells import selection as cells
from matrix.running import result_cache
from matrix.sources import SOURCES
from tests.contracts.examples import TVMS, example

CONFIG = config.load()
ENGINE = SimpleNamespace(name="local", arch="x86_64", machine="any")
[RELEASED] = cells.select(CONFIG, ["tvm27-x86_64"])


@pytest.fixture(params=SOURCES)
def make(request):
    return example(TVMS, request.param)


def key(source):
    mode = Mode.FULL if source.compiles else Mode.CROSS
    return result_cache.key(CONFIG, ENGINE, RELEASED.with_tvm(source), mode)


@pytest.mark.parametrize("name", SOURCES)
def test_it_is_a_value(name):
    one, same = (example(TVMS, name)(b"a") for _ in range(2))
    assert type(one) is SOURCES[name]
    assert len({RELEASED.with_tvm(one), RELEASED.with_tvm(same)}) == 1


def test_results_are_cached_apart_for_each_tvm(make):
    assert key(make(b"a")) == key(make(b"a"))
    keys = {key(RELEASED.tvm), key(make(b"a")), key(make(b"b"))}
    assert len(keys) == (1 if make(b"a").is_release else 3)


def test_a_report_tells_it_from_the_release(make):
    assert bool(make(b"a").note) != make(b"a").is_release


def test_its_layers_stand_on_each_other_and_its_python_imports_from_them(make):
    cell = RELEASED.with_tvm(make(b"a"))
    stacked = layers.of_cell(CONFIG, cell, "x86_64")
    assert len({layer.kind for layer in stacked}) == len(stacked)  # a kind is a folder in the image
    for index, layer in enumerate(stacked):
        assert layer.base in (None, *stacked[:index])
    # The variable is what a child Python inherits.
    path = launch.of_cell(cell, "x86_64", stacked, launch.in_image, "/tmp").environment["PYTHONPATH"]
    usual = {layer.kind for layer in layers.of_cell(CONFIG, RELEASED, "x86_64")}
    own = tuple(str(launch.in_image(layer)) for layer in stacked if layer.kind not in usual)
    assert not own or path.startswith(own)


def test_a_worker_that_lacks_its_files_is_found_out(make):
    source = make(b"a")
    other = dict.fromkeys(source.files_to_hash, "0" * 64)
    facts = Facts("x86_64", "", "3.11", {}, "0.27", "", "", other, b"")
    assert bool(source.check(facts)) == bool(source.files_to_hash)


def test_cross_mode_compiles_with_it_or_not_at_all(make):
    source = make(b"a")
    compiling = source.for_compiling()
    assert compiling is None or (compiling.is_release == source.is_release and compiling.note in source.note)
    assert source.compiles or compiling
