import hashlib
import json
import socket
import subprocess

import docker
import msgspec
import numpy as np
import pytest

from harness.results import Mode
from matrix import cells, config
from matrix.catalog import REGRESSIONS
from matrix.engines import STDOUT, daemon
from matrix.site import Site
from tests.edits import write_diff
from tests.system.parts import save_cases

pytestmark = pytest.mark.cells

ONLY_POSITIVE = (
    "relax/frontend/onnx/onnx_frontend.py",
    ["class IsInf(", "return relax.op.isinf("],
    """\
        if not attr.get("detect_negative", 1):
            positive = relax.op.greater(inputs[0], relax.const(0, inputs[0].ty.dtype))
            return relax.op.logical_and(relax.op.isinf(inputs[0]), positive)
""",
)
INSIDE = """
import json, os
status = dict(line.split(":\\t") for line in open("/proc/self/status").read().splitlines() if ":\\t" in line)
print(json.dumps({
    "root": os.getuid() == 0,
    "capabilities": int(status["CapBnd"], 16),
    "may gain privilege": status["NoNewPrivs"] == "0",
    "read-only": bool(os.statvfs("/").f_flag & os.ST_RDONLY),
    "tmp": os.access("/tmp", os.W_OK),
    "routes": len(open("/proc/net/route").readlines()[1:]),
}))
"""


@pytest.mark.parametrize("engine", ["docker"], indirect=True)
def test_a_container_is_confined(engine, light, dockerd):
    site = Site(config.load(light), engine)
    [cell] = cells.select(site.config, ["tvm27-x86_64"])
    assert site.build([cell]) == {}
    process = site.engine(cell.arch).start(cell, ["-c", INSIDE])
    printed = b"".join(data for stream, data in iter(lambda: process.read(60), None) if stream == STDOUT)
    process.close()
    assert json.loads(printed) == {
        "root": False,
        "capabilities": 0,
        "may gain privilege": False,
        "read-only": True,
        "tmp": True,
        "routes": 0,
    }
    assert dockerd.containers() == []


def test_an_arm_daemon_gets_native_images(cli, dockerd, monkeypatch):
    """No Arm daemon is to be had, so a real one's answer is edited."""
    info = docker.APIClient.info
    monkeypatch.setattr(
        docker.APIClient, "info", lambda api: info(api) | {"Architecture": "aarch64", "Name": "arm"}
    )
    monkeypatch.setenv("TVM_MATRIX_CACHE", str(cli.cache))
    site = Site(msgspec.structs.replace(config.load(), daemons={"aarch64": dockerd.host}), "auto")
    [cell] = cells.select(site.config, ["tvm27-aarch64"])
    engine = site.engine(cell.arch)
    stacked = [image.layer for image in engine.chain(cell)]
    engine.api.close()
    assert {layer.arch for layer in stacked} == {"aarch64", None}
    assert not [pin for layer in stacked for pin in layer.pins if "qemu" in pin.name]
    assert site.mode_for(cell, Mode.CROSS) is Mode.FULL


def test_auto_says_that_it_took_the_local_engine(cli):
    cli.environment["DOCKER_HOST"] = f"unix://{cli.folder}/none"
    assert "Engine: local, since no Docker daemon answers" in cli("doctor").text
    refused = cli("build", "--engine", "docker")
    assert (refused.code, "--engine local" in refused.text) == (3, True)


def tls_context(folder, openssl):
    """A Docker context named arm, in a configuration folder of its own, and the options of its daemon."""
    name = hashlib.sha256(b"arm").hexdigest()
    keys, meta = folder / "contexts/tls" / name / "docker", folder / "contexts/meta" / name
    keys.mkdir(parents=True)
    meta.mkdir(parents=True)
    request = "req -x509 -newkey rsa:2048 -nodes -days 1 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(
        [openssl, *request.split(), "-keyout", keys / "key.pem", "-out", keys / "cert.pem"], check=True
    )
    (keys / "ca.pem").write_bytes((keys / "cert.pem").read_bytes())
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    endpoint = {"Host": host, "SkipTLSVerify": False}
    (meta / "meta.json").write_text(
        json.dumps({"Name": "arm", "Metadata": {}, "Endpoints": {"docker": endpoint}})
    )
    (folder / "config.json").write_text("{}")
    files = {"tlscacert": "ca.pem", "tlscert": "cert.pem", "tlskey": "key.pem"}
    return ["-H", host, "--tlsverify", *(f"--{option}={keys / file}" for option, file in files.items())]


@pytest.fixture(scope="module")
def two(new_cli, light, dockerd, new_daemon, program):
    """A command whose two.toml sends AArch64 to a second daemon, and that daemon, whose disk is too small."""
    cli = new_cli()
    settings = f'{light.read_text()}locks = "{light.parent}/locks"\ndaemons.aarch64 = "arm"\n'
    (cli.folder / "two.toml").write_text(f'{settings}suites.mine.path = "cases"')
    cli.environment |= {"DOCKER_HOST": dockerd.host, "DOCKER_CONFIG": str(cli.folder / "docker")}
    save_cases(cli.folder / "cases", slow=False)
    graph = "g (float[3] x) => (bool[3] y) { y = IsInf <detect_negative = 0> (x) }"
    (cli.folder / "bug.onnxtxt").write_text(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
    np.save(cli.folder / "bug.npy", np.array([-np.inf, 1, np.inf], "float32"))
    with new_daemon(*tls_context(cli.folder / "docker", program("openssl")), disk="300m") as second:
        yield cli, second


# From here on, each test goes on where the one before it ended.
ON_TWO = ("--config", "two.toml", "--case", "bug.onnxtxt", "--suite", "mine", "--mode", "cross")


def test_the_disk_of_a_remote_daemon_fills(two):
    cli, second = two
    run = cli("run", *ON_TWO, "--cell", "tvm27-aarch64")
    second.resize("12g")
    assert (run.code, "The daemon's disk is full" in run.text) == (3, True), run.text
    assert "Making the image of glibc" in run.text
    assert second.containers() == []


def test_an_architecture_goes_to_a_second_daemon(two, dockerd):
    cli, second = two
    assert cli("build", "--config", "two.toml", "--cell", "tvm27-x86_64").code == 0
    no_kernel = REGRESSIONS / "20281-div-int64-fold"  # needs the compiler
    run = cli("run", *ON_TWO, "--cell", "tvm27-*", "--case", no_kernel)
    assert run.code == 1, run.text
    assert "Making the image of glibc" not in run.text
    assert len(run.results) == 8
    for (case, _), result in run.results.items():
        assert result["outcome"] == ("wrong-value" if case == "bug" else "pass")
    assert run.results["mine/quick0", "tvm27-aarch64"]["mode"] == "cross"
    assert run.results[no_kernel.name, "tvm27-aarch64"]["mode"] == "full"
    with daemon.connect(dockerd.host) as first_api, daemon.connect(second.host) as api:
        on_first, on_second = ({i["Labels"][daemon.LABEL] for i in a.images()} for a in (first_api, api))
    assert "tvm27 for aarch64" in on_second - on_first
    assert second.containers() == []


def test_a_patch_is_verified_in_containers_in_cross_mode_with_the_named_case_in_full_mode(two):
    cli, _ = two
    run = cli("verify", *ON_TWO, "--patch", write_diff(cli.folder, "tvm27", ONLY_POSITIVE), "--neighbours=0")
    assert (run.code, "Verdict: fixed" in run.text) == (0, True), run.text
    modes = {case: result["mode"] for (case, cell), result in run.results.items() if "aarch64" in cell}
    assert modes == {"bug": "full", "mine/quick0": "cross", "mine/quick1": "cross"}


def test_clean_removes_only_our_images(two):
    cli, second = two
    with daemon.connect(second.host) as api:
        api.tag(api.images("tvm-matrix/os")[0]["Id"], "someone/else")
        cli.environment |= {"DOCKER_HOST": second.host, "TVM_MATRIX_CACHE": str(cli.folder / "empty")}
        assert cli("clean", "--all").code == 0
        assert [image["RepoTags"] for image in api.images()] == [["someone/else:latest"]]
