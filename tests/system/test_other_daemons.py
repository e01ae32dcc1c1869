"""A daemon behind a real sshd with its default limits, and Podman through its Docker socket."""

import getpass
import os
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import msgspec
import pytest

from matrix import config
from matrix.workspace import Workspace
from tests.system.dockerd import place_for_images
from tests.system.parts import save_cases, wait_for

pytestmark = [pytest.mark.daemon, pytest.mark.cells]


@contextmanager
def running(*command):
    with subprocess.Popen(command, stdin=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def listens(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def over_ssh(program, dockerd, cli, monkeypatch):
    """The daemon's address, for a user whose home has the key."""
    keys = cli.folder / ".ssh"
    keys.mkdir()
    for name in ("host", "id_ed25519"):
        subprocess.run([program("ssh-keygen"), "-q", "-ted25519", "-N", "", "-f", keys / name], check=True)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (keys / "known_hosts").write_text(f"[127.0.0.1]:{port} {(keys / 'host.pub').read_text()}")
    settings = {
        "ListenAddress": f"127.0.0.1:{port}",
        "HostKey": keys / "host",
        "AuthorizedKeysFile": keys / "id_ed25519.pub",
        "StrictModes": "no",
        "PidFile": "none",
        "SetEnv": f"DOCKER_HOST={dockerd.host}",
    }
    (keys / "sshd").write_text("".join(f"{name} {value}\n" for name, value in settings.items()))
    Path("/run/sshd").mkdir(exist_ok=True)  # where it drops its privileges
    monkeypatch.setenv("HOME", str(cli.folder))
    monkeypatch.delenv("SSH_AUTH_SOCK", raising=False)
    cli.environment["HOME"] = str(cli.folder)
    with running(program("sshd"), "-D", "-f", keys / "sshd"):
        wait_for(lambda: listens(port), 60)
        yield f"ssh://{getpass.getuser()}@127.0.0.1:{port}"


@pytest.mark.filterwarnings("ignore::ResourceWarning")
def test_the_default_arm_cells_fit_the_channels_that_sshd_allows(over_ssh):
    workspace = Workspace(msgspec.structs.replace(config.load(), daemons={"aarch64": over_ssh}))
    engine = workspace.engine("aarch64")
    cells = [cell.with_layers(["torch"]) for cell in workspace.cells(["*-aarch64"])]
    assert len({image.tag for cell in cells for image in engine.chain(cell)}) > 10
    with ThreadPoolExecutor(len(cells)) as builders:
        missing = [layer.label for own in builders.map(engine.missing, zip(cells)) for layer in own]
    assert "tvm19 for aarch64" in missing
    engine.api.close()


def test_a_cell_runs_over_ssh(over_ssh, cli):
    (cli.folder / "remote.toml").write_text(f'daemons.x86_64 = "{over_ssh}"')
    cases = save_cases(cli.folder / "cases")
    done = cli("run", "--config=remote.toml", "--cell=tvm27-x86_64", "--case", cases)
    assert done.code == 0, done.text
    assert [result["outcome"] for result in done.results.values()] == ["pass", "pass"]


@pytest.fixture
def podman(program, cli):
    if os.geteuid():
        pytest.skip("this test runs Podman as root")
    with tempfile.TemporaryDirectory(prefix="podman-", dir=place_for_images()) as folder:
        places = [f"--{option}={folder}/{option}" for option in ("root", "runroot", "tmpdir")]
        plain = ["--runtime=runc", "--cgroup-manager=cgroupfs", "--events-backend=none"]
        plain.append("--storage-driver=overlay")  # its default, vfs, copies each image whole
        cli.environment["DOCKER_HOST"] = address = f"unix://{folder}/socket"
        service = [program("podman"), *places, *plain, "system", "service", "--time=0", address]
        with running("unshare", "--mount", *service):  # so that its mounts end with it
            wait_for(Path(folder, "socket").exists, 60)
            yield


def test_podman_runs_a_cell_and_knows_its_results_and_images_again(podman, cli):
    cases = save_cases(cli.folder / "cases")
    first, second = (cli("run", "--engine=docker", "--cell=tvm27-x86_64", "--case", cases) for _ in range(2))
    assert (first.code, second.code) == (0, 0), first.text + second.text
    assert [(result["outcome"], result["cached"]) for result in second.results.values()] == [
        ("pass", True)
    ] * 2
    listing = cli("clean")
    assert listing.code == 0, listing.text
    [images] = (line for line in listing.text.splitlines() if "images in Docker" in line)
    assert "GB" in images
    assert "unused" not in images
