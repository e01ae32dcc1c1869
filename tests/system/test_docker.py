import hashlib
import json
import socket
import subprocess

import docker
import msgspec
import pytest

from harness.results import Mode
from matrix import cells, config
from matrix.engines import STDOUT, daemon
from matrix.site import Site
from tests.system.parts import save_cases

pytestmark = pytest.mark.cells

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


def test_an_architecture_goes_to_a_second_daemon_and_clean_removes_only_ours(
    cli, light, dockerd, new_daemon, program
):
    settings = cli.folder / "two.toml"
    settings.write_text(f'{light.read_text()}locks = "{light.parent}/locks"\ndaemons.aarch64 = "arm"')
    cli.environment |= {"DOCKER_HOST": dockerd.host, "DOCKER_CONFIG": str(cli.folder / "docker")}
    save_cases(cli.folder / "cases", slow=False)
    no_kernel = (
        config.PACKAGE.parent / "harness/suites/regressions/20281-div-int64-fold"
    )  # needs the compiler
    with new_daemon(*tls_context(cli.folder / "docker", program("openssl"))) as second:
        call = ("run", "--config", settings, "--cell", "tvm27-*", "--case", "cases", "--case", no_kernel)
        run = cli(*call, "--mode", "cross")
        assert run.code == 0, run.text
        assert [result["outcome"] for result in run.results.values()] == ["pass"] * 6
        assert run.results["quick0", "tvm27-aarch64"]["mode"] == "cross"
        assert run.results[no_kernel.name, "tvm27-aarch64"]["mode"] == "full"
        with daemon.connect(dockerd.host) as first_api, daemon.connect(second.host) as api:
            on_first, on_second = ({i["Labels"][daemon.LABEL] for i in a.images()} for a in (first_api, api))
            assert "tvm27 for aarch64" in on_second - on_first
            assert second.containers() == []

            api.tag(api.images("tvm-matrix/os")[0]["Id"], "someone/else")
            cli.environment |= {"DOCKER_HOST": second.host, "TVM_MATRIX_CACHE": str(cli.folder / "empty")}
            assert cli("clean", "--all").code == 0
            assert [image["RepoTags"] for image in api.images()] == [["someone/else:latest"]]
