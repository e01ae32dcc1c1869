"""Faults of the machine, each caused for real. None may give a false green, lose work or leave anything."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from matrix import cells, config, layers
from matrix.engines import daemon
from tests.system.parts import Index, save_cases, wait_for

pytestmark = pytest.mark.cells
CELL = "tvm27-x86_64"


@pytest.fixture
def call(cli, light):
    save_cases(cli.folder / "cases")
    return ["run", "--config", light, "--cell", CELL, "--case", "cases", "--jobs", "1"]


def start_and_reach_the_slow_case(cli, *arguments):
    process = cli.start(*arguments)

    def kept():
        assert process.poll() is None, process.stdout.read()
        return sum(path.read_text().count('"result"') for path in cli.cache.glob("results/*"))

    wait_for(lambda: kept() == 2)
    return process


def workers(cli):
    """The local engine's worker processes, oldest first, or the Docker engine's containers."""
    if "dockerd-" in cli.environment.get("DOCKER_HOST", ""):
        with daemon.connect(cli.environment["DOCKER_HOST"]) as api:
            return [container["Id"] for container in api.containers(all=True)]
    found = []
    for path in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if f"HOME={cli.cache}/tmp".encode() in path.read_bytes():
                found.append(int(path.parent.name))
    return sorted(found)


def assert_recovers(cli, *arguments):
    wait_for(lambda: not workers(cli) and not list(cli.cache.glob("tmp/*")), 30)
    again = cli(*arguments)
    assert again.code == 0, again.text
    assert {case: r["cached"] for (case, _), r in again.results.items()} == {
        "quick0": True,
        "quick1": True,
        "slow": False,
    }


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda n: n.name)
def test_the_command_is_signalled(cli, call, engine, number):
    (cli.folder / "out").mkdir()
    (cli.folder / "out/results.json").write_text("an earlier, green run")
    process = start_and_reach_the_slow_case(cli, *call, "--engine", engine)
    process.send_signal(number)
    run = cli.finish(process)
    if number == signal.SIGKILL:
        assert run.code == -9
        assert not (run.out / "results.json").exists()
    else:
        assert run.code == 3
        assert "interrupted" in run.text.lower()
        assert sorted(case for case, _ in run.results) == ["quick0", "quick1"]
    assert_recovers(cli, *call, "--engine", engine)


def test_a_killed_worker_or_removed_container_is_replaced_and_its_case_redone(cli, call, engine):
    process = start_and_reach_the_slow_case(cli, *call, "--engine", engine)
    if engine == "local":
        os.killpg(os.getpgid(workers(cli)[0]), signal.SIGKILL)
    else:
        with daemon.connect(cli.environment["DOCKER_HOST"]) as api:
            api.remove_container(workers(cli)[0], force=True)
    run = cli.finish(process)
    assert run.code == 0, run.text
    assert {"local": "was killed by SIGKILL", "docker": "lost its container"}[engine] in run.text
    assert run.results["slow", CELL]["outcome"] == "pass"
    assert workers(cli) == []


def test_the_daemon_stops(cli, call, dockerd):
    cli.environment["DOCKER_HOST"] = dockerd.host
    process = start_and_reach_the_slow_case(cli, *call)
    dockerd.stop()
    try:
        run = cli.finish(process)
    finally:
        dockerd.start()
    assert run.code == 3
    assert "Engine: docker" in run.text
    assert "Docker daemon" in run.text.partition("error:")[2]
    assert sorted(case for case, _ in run.results) == ["quick0", "quick1"]
    assert_recovers(cli, *call)


def test_two_runs_share_a_cache_but_not_an_output_folder(cli, call):
    call += ["--engine", "local"]
    first = start_and_reach_the_slow_case(cli, *call)
    first.send_signal(signal.SIGSTOP)
    try:
        same_folder, cleaning = cli(*call), cli("clean", "--results")
        other_folder = cli.start(*call, "--out", "other")
    finally:
        first.send_signal(signal.SIGCONT)
    assert (same_folder.code, "another run is writing to out" in same_folder.text) == (2, True)
    assert (cleaning.code, "another command is using" in cleaning.text) == (2, True)
    assert [cli.finish(process).code for process in (first, other_folder)] == [0, 0]
    assert all(result["cached"] for result in cli(*call).results.values())


@pytest.fixture
def own_torch(cli):
    """A cell whose torch layer is this test's alone, with its index and its folder."""
    with closing(Index(f"# {cli.folder}")) as index:
        (cli.folder / "own.toml").write_text(f'torch-index = "{index.url}"')
        assert cli("lock", "--missing", "--config", "own.toml", "tvm27").code == 0
        own = config.load(cli.folder / "own.toml")
        [layer] = [
            x for x in layers.of_cell(own, cells.select(own, [CELL])[0], "x86_64") if x.kind == "torch"
        ]
        save_cases(cli.folder / "cases", slow=False)
        cli.environment["UV_HTTP_RETRIES"] = "0"
        yield index, cli.cache / "layers" / layer.name
        shutil.rmtree(cli.cache / "layers" / layer.name, ignore_errors=True)


OWN = ("run", "--config", "own.toml", "--cell", CELL, "--case", "cases")


def test_a_bad_download_leaves_no_layer(cli, own_torch, engine):
    index, folder = own_torch
    for index.fault, words in (("cut", "could not install"), ("other bytes", "Hash mismatch")):
        run = cli(*OWN, "--engine", engine)
        assert (run.code, words in run.text) == (3, True), run.text
        assert [path.suffix for path in folder.parent.glob(f"{folder.name}*")] in ([], [".lock"])
    index.fault = None
    built = cli("build", "--config", "own.toml", "--cell", CELL, "--engine", engine)
    assert built.code == 0, built.text
    assert "Building Python" not in built.text


def test_two_runs_build_a_layer_once_and_damage_is_repaired(cli, own_torch):
    _, folder = own_torch
    folder.with_suffix(".partial").mkdir()  # as a killed build leaves
    both = [cli.start(*OWN, "--engine", "local", "--out", name) for name in "ab"]
    runs = [cli.finish(process) for process in both]
    assert [run.code for run in runs] == [0, 0]
    assert sum(run.text.count("\nBuilding torch") for run in runs) == 1
    described = json.loads((runs[0].out / "results.json").read_text())["cells"][0]
    assert described["versions"]["torch"] == "2.10.0+cpu"
    assert "CPU-only torch" in described["notes"][0]

    file = folder / "root/torch/__init__.py"
    content = file.read_bytes()
    file.write_bytes(bytes(len(content)))
    (cli.cache / "cases" / runs[0].results["quick0", CELL]["digest"]).write_bytes(b"damaged")
    [shelf] = cli.cache.glob("results/*")
    shelf.write_text(shelf.read_text().replace("quick1", "quick2"))
    run = cli(*OWN, "--engine", "local")
    assert run.code == 0, run.text
    assert "is damaged (torch/__init__.py has changed)" in run.text
    assert "damaged entries" in run.text
    assert file.read_bytes() == content
    assert [result["cached"] for result in run.results.values()] == [True, False]


def test_a_damaged_image_is_rebuilt_and_those_below_it_are_not(cli, call, dockerd):
    cli.environment["DOCKER_HOST"] = dockerd.host
    call += ["-k", "quick", "--no-cache"]
    assert cli(*call).code == 0
    stored = list(dockerd.folder.glob("data/*/**/opt/tvm-matrix/stack/onnxruntime/__init__.py"))
    assert stored
    for file in stored:
        file.write_bytes(bytes(file.stat().st_size))
    run = cli(*call)
    assert run.code == 0, run.text
    assert "The image of tvm27 for x86_64 is damaged" in run.text
    assert "Making the image of Python" not in run.text
    assert "damaged" not in cli(*call).text
    assert dockerd.containers() == []


def on_small_disk(cli, folder, size, *arguments):
    """Run the command where `folder` is a file system of this size, in a mount namespace of its own."""
    folder.mkdir(exist_ok=True)
    script = 'mount -t tmpfs -o "size=$1" small "$2" || exit 99; shift 2; exec "$@"'
    command = [
        "unshare",
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        size,
        folder,
        sys.executable,
        "-m",
        "matrix",
    ]
    run = subprocess.run(
        [*command, *arguments], cwd=cli.folder, env=cli.environment, capture_output=True, text=True
    )
    if run.returncode == 99 or run.stderr.startswith("unshare:"):
        pytest.skip("this machine allows no mount namespace")
    return run.returncode, run.stderr


def test_a_disk_too_small_is_found_before_anything_is_downloaded(cli):
    cli.environment["TVM_MATRIX_CACHE"] = str(cli.folder / "small")
    code, text = on_small_disk(cli, cli.folder / "small", "50m", "run", "--engine", "local")
    assert (code, "GB more in" in text, "Building" in text) == (3, True, False), text


def test_the_disk_fills_under_the_report(cli, call):
    call += ["--engine", "local", "-k", "quick"]
    code, text = on_small_disk(cli, cli.folder / "out", "8k", *call)
    assert (code, "The disk is full" in text) == (3, True), text
    assert [result["cached"] for result in cli(*call).results.values()] == [True, True]
