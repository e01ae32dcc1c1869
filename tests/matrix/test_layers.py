import re

import pytest

from matrix import config
from matrix.cells import launch, layers, locks
from matrix.cells import selection as cells
from matrix.sources import Patch

CONFIG = config.load()


def names(cell, host="x86_64"):
    return {layer.kind: layer.name for layer in layers.of_cell(CONFIG, cell, host)}


def cell(name):
    return cells.select(CONFIG, [name])[0].with_layers(["torch"])


def test_every_package_of_every_cell_is_locked_by_hash_and_no_lock_has_an_address():
    for each in cells.declared(CONFIG):
        whole = each.with_layers(["torch", *CONFIG.layers])
        for host in {"x86_64", each.arch}:
            pins = [pin for layer in layers.of_cell(CONFIG, whole, host) for pin in layer.pins]
            assert len(pins) > 50
            assert all(
                pin.sha256 and all(re.fullmatch("[0-9a-f]{64}", h) for h in pin.sha256) for pin in pins
            )
    assert not [path for path in (config.DOCKER / "locks").iterdir() if "://" in path.read_text()]


def test_stacks_with_one_torch_share_all_but_their_own_layer():
    older, newer = names(cell("tvm25-x86_64")), names(cell("tvm27-x86_64"))
    assert [kind for kind in older if older[kind] != newer[kind]] == ["stack"]


@pytest.mark.parametrize(
    ("settings", "build"),
    [("", "libtorch"), ('torch-build = "pypi"', "nvidia-cudnn-cu12")],
)
def test_x86_torch_is_the_cpu_build_unless_the_user_chooses(tmp_path, settings, build):
    (tmp_path / "matrix.toml").write_text(settings)
    pins = layers.torch_layer(config.load(tmp_path / "matrix.toml"), cell("tvm27-x86_64")).pins
    assert {pin.name for pin in pins} & {"libtorch", "nvidia-cudnn-cu12", "python", "numpy"} == {build}


def test_a_stack_with_no_lock_for_the_cpu_build_keeps_the_torch_of_its_own_lock(tmp_path):
    (tmp_path / "matrix.toml").write_text('[stacks.tvm27]\ntorch = "2.9.1"')
    own = config.load(tmp_path / "matrix.toml")
    [older] = cells.select(own, ["tvm27-x86_64"])
    pins = (locks.Pin("torch", "2.9.1", ("0" * 64,)),)
    locks.write(own, locks.need_stack("tvm27", older.stack, "x86_64"), pins)
    assert layers.torch_layer(own, older).pins == pins


def test_a_cell_has_only_the_optional_layers_that_it_is_given():
    [bare] = cells.select(CONFIG, ["tvm27-x86_64"])
    assert list(names(bare)) == ["os", "tools", "python", "stack", "harness"]
    assert set(names(bare.with_layers(["pytest"])).items()) > set(names(bare).items())
    assert "torch" not in names(bare.with_layers(["pytest"]))


def test_a_patch_is_one_more_layer():
    plain = cell("tvm27-aarch64")
    patched = names(plain.with_tvm(Patch.of({"a.py": b"1"})))
    assert patched.pop("patch") != names(plain.with_tvm(Patch.of({"a.py": None})))["patch"]
    assert patched == names(plain)


def test_an_arm_host_runs_the_same_cell_without_qemu():
    arm = cell("tvm27-aarch64")
    emulated, native = (
        launch.of_cell(arm, host, layers.of_cell(CONFIG, arm, host), launch.in_image, "/tmp")
        for host in ("x86_64", "aarch64")
    )
    assert emulated.python[0].endswith("qemu-execve-aarch64")
    assert native.python[0].endswith("ld-linux-aarch64.so.1")
    assert not [name for name in native.environment if name.startswith("QEMU")]
    on_x86, on_arm = names(arm), names(arm, "aarch64")
    assert [kind for kind in on_x86 if on_x86[kind] != on_arm[kind]] == ["os", "tools"]
    tools = layers.of_cell(CONFIG, arm, "aarch64")[1]
    assert {pin.file.split("/")[0] for pin in tools.pins} == {"linux-aarch64", "noarch"}
