"""A TVM and a tvm-ffi that do not fit are never run as a pair."""

import shutil
import tomllib
from pathlib import Path

import pytest

from matrix import config
from matrix.cells import locks

STORED = Path(__file__).parents[1] / "released/1648292"  # its stack names no tvm-ffi, and locks 0.1.16


def stored_with(folder, *ffi):
    shutil.copytree(STORED, folder, dirs_exist_ok=True)
    path = folder / "matrix.toml"
    path.write_text(
        path.read_text().replace('post1"]', 'post1"' + "".join(f', "{text}"' for text in ffi) + "]")
    )
    return path


@pytest.mark.parametrize("arch", config.ARCHES)
@pytest.mark.parametrize("asked", [(), ("apache-tvm-ffi==0.1.14.post0",)])
def test_a_stored_lock_gets_the_tvm_ffi_that_fits_and_keeps_all_else(tmp_path, arch, asked):
    settings = config.load(stored_with(tmp_path, *asked))
    mine, built_in = (
        {pin.name: pin for pin in locks.pins(settings, locks.need_stack(name, settings.stacks[name], arch))}
        for name in ("mine", "tvm27")
    )
    stored = tomllib.loads((STORED / f"locks/mine-{arch}.toml").read_text())["package"]
    assert [pin["name"] for pin in stored if pin["version"] != mine[pin["name"]].version] == [config.FFI]
    assert mine[config.FFI] == built_in[config.FFI]


def test_a_lock_is_stale_for_a_stack_that_asks_for_another_tvm_ffi(tmp_path):
    settings = config.load(stored_with(tmp_path, "apache-tvm-ffi==0.1.13"))
    assert locks.find(settings, locks.need_stack("mine", settings.stacks["mine"], "x86_64")) is None


@pytest.mark.cells
def test_a_cell_whose_pair_does_not_fit_is_broken_and_tvm_is_not_blamed(cli):
    stored_with(cli.folder, "apache-tvm-ffi==0.1.16")
    lock = cli.folder / "locks/mine-x86_64.toml"
    lock.write_text(lock.read_text().replace("requirements = [", 'requirements = ["apache-tvm-ffi==0.1.16",'))
    (cli.folder / "saves.py").write_text("import tvm\nassert tvm.ir.save_json(tvm.ir.Range(0, 4))")
    run = cli("run", "--engine=local", "--config=matrix.toml", "--case=saves.py")
    assert (run.code, run.results) == (3, {}), run.text
    assert "do not fit: with 0.1.16" in run.text
    assert "lock --missing" in run.text
