import os
from contextlib import closing

import pytest

from tests.system.parts import Daemon, Index


@pytest.fixture(scope="session")
def new_daemon(program):
    if os.geteuid():
        pytest.skip("only root can start a Docker daemon")
    return lambda *options, **more: closing(Daemon(program("dockerd"), *options, **more))


@pytest.fixture(scope="session")
def dockerd(new_daemon):
    with new_daemon() as daemon:
        yield daemon


@pytest.fixture(scope="session")
def light(new_cli):
    """A configuration whose x86-64 cells take torch from a CPU-only index."""
    cli = new_cli()
    with closing(Index()) as index:
        path = cli.folder / "light.toml"
        path.write_text(f'torch-index = "{index.url}"\n')
        locked = cli("lock", "--missing", "--config", path, "tvm27")
        assert locked.code == 0, locked.text
        yield path


@pytest.fixture(params=["local", "docker"])
def engine(request, cli, monkeypatch):
    """An engine's name. Commands find it, and so does the test's own process."""
    if request.param == "docker":
        cli.environment["DOCKER_HOST"] = request.getfixturevalue("dockerd").host
        monkeypatch.setenv("DOCKER_HOST", cli.environment["DOCKER_HOST"])
    monkeypatch.setenv("TVM_MATRIX_CACHE", str(cli.cache))
    return request.param
