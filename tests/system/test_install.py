"""The project outside its checkout."""

import subprocess
import sys
import zipfile

import pytest
import uv

from matrix import config

pytestmark = pytest.mark.cells
ROOT = config.PACKAGE.parent


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_the_installed_command_runs_a_cell(cli, source):
    def call(*command):
        environment = {"UV_SYSTEM_CERTS": "1"} | cli.environment
        done = subprocess.run(command, cwd=cli.folder, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        call(uv.find_uv_bin(), "build", "--quiet", "--python", sys.executable, "--out-dir", "dist", ROOT)
        [requirement] = cli.folder.glob("dist/*.whl")
        with zipfile.ZipFile(requirement) as wheel:
            folders = {name.split("/")[0] for name in wheel.namelist() if ".dist-info" not in name}
        assert folders == {"harness", "matrix", "reports"}
    elif not (ROOT / ".git").exists():
        pytest.skip("this is not a git checkout")
    call(uv.find_uv_bin(), "venv", "--python", sys.executable, "venv")
    call(uv.find_uv_bin(), "pip", "install", "--python", "venv/bin/python", requirement)
    printed = call(
        cli.folder / "venv/bin/tvm-matrix", "run", "--engine=local", "--cell=tvm27-x86_64", "-k19572"
    )
    assert "regressions/19572-reducemax-nan" in printed
    assert (cli.folder / "out/index.html").stat().st_size > 10_000
