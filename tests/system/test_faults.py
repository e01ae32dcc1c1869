"""Faults of the machine, each caused for real. None may give a false green, lose work or leave anything."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest

from matrix import config
from matrix.cells import layers
from matrix.cells import selection as cells
from matrix.engines import daemon
from matrix.running import result_cache
from tests.system.parts import Index, save_cases, wait_for

pytestmark = pytest.mark.cells
CELL = "tvm27-x86_64"
GREEN_REPORT = Path(__file__).parents[1] / "released/1648292/out"
SECONDS, MINUTES = 1000, 3000  # sides of matrices whose product keeps a kernel busy for so long


@pytest.fixture
def call(cli):
    save_cases(cli.folder / "cases")
    return ["run", "--cell", CELL, "--case", "cases", "--jobs", "1"]


def in_result_cache(cli, statement):
    address = f"file:{cli.cache}/results/{result_cache.FILE}?mode=rw"
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(address, uri=True)) as database,
        database,
    ):
        return database.execute(statement).fetchall()
    return []  # it is not there yet


def kept(cli):
    return len(in_result_cache(cli, "select digest from entries where digest != ''"))


def start_and_reach_the_slow_case(cli, *arguments, slow=MINUTES):
    save_cases(cli.folder / "cases", slow)
    process = cli.start(*arguments)

    def reached():
        assert process.poll() is None, process.stdout.read()
        return kept(cli) == 2

    wait_for(reached)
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
    assert kept(cli) == 2
    save_cases(cli.folder / "cases", slow=2)
    again = cli(*arguments)
    assert again.code == 0, again.text
    cached = {case: result["cached"] for (case, _), result in again.results.items()}
    assert cached == {"quick0": True, "quick1": True, "slow": False}


def assert_the_old_report_is_withdrawn(cli):
    left = {path.name: path.read_text() for path in cli.folder.glob("out/[!.]*.*")}
    # A run that has lasted a while has a page of its results so far.
    assert "Every outcome is as expected" not in left.pop("index.html", "")
    assert list(left) == ["unfinished.txt"]
    merged = cli("report", "out", "--out", "merged")
    assert merged.code in (2, 3), merged.text


@pytest.mark.parametrize(
    ("engine", "number"),
    [("local", signal.SIGINT), pytest.param("docker", signal.SIGTERM, marks=pytest.mark.daemon)],
    indirect=["engine"],
)
def test_an_interrupted_command_reports_what_it_has(cli, call, engine, number):
    shutil.copytree(GREEN_REPORT, cli.folder / "out")
    process = start_and_reach_the_slow_case(cli, *call, "--engine", engine)
    process.send_signal(number)
    run = cli.finish(process)
    assert (run.code, "interrupted" in run.text.lower()) == (3, True), run.text
    assert sorted(case for case, _ in run.results) == ["quick0", "quick1"]
    assert cli("report", "out", "--out", "merged").code == 3
    assert_recovers(cli, *call, "--engine", engine)


def test_a_killed_command_leaves_no_green_report(cli, call, engine):
    shutil.copytree(GREEN_REPORT, cli.folder / "out")
    process = start_and_reach_the_slow_case(cli, *call, "--engine", engine)
    process.kill()
    assert cli.finish(process).code == -signal.SIGKILL
    assert_the_old_report_is_withdrawn(cli)
    assert_recovers(cli, *call, "--engine", engine)


def test_a_command_that_is_stopped_before_any_case_leaves_no_green_report(cli, call):
    shutil.copytree(GREEN_REPORT, cli.folder / "out")
    os.mkfifo(cli.folder / "slow.toml")
    process = cli.start(*call, "--config", "slow.toml")
    with (cli.folder / "slow.toml").open("w"):  # which returns once the command reads it
        process.terminate()
        run = cli.finish(process)
    assert (run.code, "interrupted" in run.text) == (3, True), run.text
    assert_the_old_report_is_withdrawn(cli)


def test_a_killed_worker_or_removed_container_is_replaced_and_its_case_redone(cli, call, engine):
    process = start_and_reach_the_slow_case(cli, *call, "--engine", engine, slow=SECONDS)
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
    first = start_and_reach_the_slow_case(cli, *call, slow=SECONDS)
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
        layer = layers.torch_layer(own, cells.select(own, [CELL])[0])
        cli.environment["UV_HTTP_RETRIES"] = "0"
        yield index, cli.cache / "layers" / layer.name
        shutil.rmtree(cli.cache / "layers" / layer.name, ignore_errors=True)


OWN = ("--config", "own.toml", "--cell", CELL)


def test_a_bad_download_leaves_no_layer(cli, own_torch, engine):
    index, folder = own_torch
    for index.fault, words in (("cut", "could not install"), ("other bytes", "Hash mismatch")):
        build = cli("build", *OWN, "--engine", engine)
        assert (build.code, words in build.text) == (3, True), build.text
        assert "image of torch" not in build.text
        assert [path.suffix for path in folder.parent.glob(f"{folder.name}*")] in ([], [".lock"])
    index.fault = None
    built = cli("build", *OWN, "--engine=local")
    assert (built.code, folder.is_dir()) == (0, True), built.text


def test_an_onnx_case_builds_no_torch_layer_and_damage_to_the_cache_is_repaired(cli, own_torch):
    _, folder = own_torch
    call = ("run", *OWN, "--case", save_cases(cli.folder / "cases"), "--engine", "local")
    first = cli(*call)
    assert first.code == 0, first.text
    assert list(folder.parent.glob(f"{folder.name}*")) == []
    described = json.loads((first.out / "results.json").read_text())["cells"][0]
    assert described["versions"]["torch"] == "2.10.0+cpu"
    assert "CPU-only torch" in described["notes"][0]

    digests = [first.results[name, CELL]["digest"] for name in ("quick0", "quick1")]
    (cli.cache / "cases" / digests[0]).write_bytes(b"damaged")
    in_result_cache(cli, f"update entries set entry = zeroblob(9) where digest = '{digests[1]}'")
    run = cli(*call)
    assert run.code == 0, run.text
    assert "damaged entries" in run.text
    assert [result["cached"] for result in run.results.values()] == [True, False]


def test_two_commands_build_a_layer_once_and_damage_to_it_is_repaired(cli, own_torch):
    _, folder = own_torch
    call = ("build", *OWN, "--engine", "local")
    folder.with_suffix(".partial").mkdir()  # as a killed build leaves
    builds = [cli.finish(process) for process in [cli.start(*call), cli.start(*call)]]
    assert [build.code for build in builds] == [0, 0]
    assert sum(build.text.count("\nBuilding torch") for build in builds) == 1

    file = folder / "root/torch/__init__.py"
    content = file.read_bytes()
    file.write_bytes(bytes(len(content)))
    again = cli(*call)
    assert again.code == 0, again.text
    assert "is damaged (torch/__init__.py has changed)" in again.text
    assert file.read_bytes() == content


def test_a_damaged_image_is_rebuilt_and_those_below_it_are_not(cli, dockerd):
    """That of the programs is small, and has another standing on it."""

    def stored():
        return list(dockerd.folder.glob("data/*/**/opt/tvm-matrix/programs/bin/bsdtar"))

    cli.environment["DOCKER_HOST"] = dockerd.host
    call = ("build", "--cell", CELL, "--layer", "programs")
    assert cli(*call).code == 0
    [content] = {file.read_bytes() for file in stored()}
    for file in stored():
        file.write_bytes(bytes(len(content)))
    again = cli(*call)
    assert (again.code, "The image of programs for x86_64 is damaged" in again.text) == (0, True), again.text
    assert "Making the image of tvm27" not in again.text
    assert {file.read_bytes() for file in stored()} == {content}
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
    call += ["--engine", "local"]
    code, text = on_small_disk(cli, cli.folder / "out", "8k", *call)
    assert (code, "disk of out is full" in text, "clean" in text) == (3, True, False), text
    assert [result["cached"] for result in cli(*call).results.values()] == [True, True]
