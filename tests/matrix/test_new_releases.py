import hashlib
import json
import zipfile

import pytest
from packaging.version import Version

from harness.results import Outcome, Result
from matrix import config
from matrix.cells import new_releases
from matrix.errors import UsageError
from matrix.expectations import rules

CONFIG = config.load()


@pytest.mark.parametrize(
    ("version", "name", "before"),
    [
        ("0.28.0", "tvm28", "tvm27"),
        ("0.30.0rc1", "tvm30rc1", "tvm27"),
        ("0.27.0.post2", "tvm27.post2", "tvm27"),
        ("0.25.1", "tvm25.1", "tvm25"),
    ],
)
def test_a_new_stack_differs_from_the_one_before_in_tvm_alone(version, name, before):
    new = new_releases.stack_for(CONFIG, Version(version))
    assert (new.name, new.before, new.stack.like) == (name, before, before)
    assert new.stack.requirements == (f"apache-tvm=={version}", *CONFIG.stacks[before].references)


def test_a_release_with_a_stack_is_not_new_and_one_with_no_forerunner_is_refused():
    assert new_releases.stack_for(CONFIG, Version("0.26")) is None
    with pytest.raises(UsageError, match="is older than"):
        new_releases.stack_for(CONFIG, Version("0.20"))


def test_a_stack_is_held_to_the_expectations_of_the_one_that_it_is_like(tmp_path):
    (tmp_path / "matrix.toml").write_text('stacks.tvm26.like = "tvm19"')
    known = rules.load(config.load(tmp_path / "matrix.toml"))
    wrong = Result(Outcome.WRONG_VALUE, case="seeds/19501-roi-align-half-pixel", cell="tvm26-aarch64")
    assert known.apply(wrong).expected
    assert not rules.load(CONFIG).apply(wrong).expected


@pytest.fixture
def publish(tmp_path, monkeypatch):
    """Adds a wheel to an index on disk, which is the only one."""
    (tmp_path / "uv.toml").write_text(f'index-url = "{(tmp_path / "index").as_uri()}"')
    for name in ("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))

    def add(name, version, tag="py3-none-any", needs="", python="3.9"):
        (folder := tmp_path / "index" / name).mkdir(parents=True, exist_ok=True)
        stem = f"{name.replace('-', '_')}-{version}"
        metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nRequires-Python: >={python}\n"
        with zipfile.ZipFile(file := folder / f"{stem}-{tag}.whl", "w") as wheel:
            wheel.writestr(f"{stem}.dist-info/METADATA", metadata + (needs and f"Requires-Dist: {needs}\n"))
        link = f"{file.name}#sha256={hashlib.sha256(file.read_bytes()).hexdigest()}"
        with (folder / "index.html").open("a") as page:
            page.write(f'<a href="{link}" data-requires-python="&gt;={python}">{file.name}</a>')

    return add


@pytest.mark.parametrize(
    "obstacle",
    [
        {"needs": "apache-tvm-ffi>=9"},
        {"tag": "py3-none-manylinux_2_39_x86_64"},
        {"tag": "cp313-cp313-manylinux_2_28_x86_64", "python": "3.13"},
    ],
)
def test_a_release_that_cannot_be_resolved_is_not_passed_over(publish, request, obstacle):
    publish("apache-tvm-ffi", "0.1.14")
    publish("apache-tvm", "0.27.0.post1")
    publish("apache-tvm", "0.28.0", **obstacle)
    cli = request.getfixturevalue("cli")  # which copies the environment
    done = cli("track", "--config=new.toml")
    assert (done.code, "0.28.0 has no stack, and a cell cannot install it" in done.text) == (2, True), (
        done.text
    )
    assert "tvm28" not in (cli.folder / "new.toml").read_text()


@pytest.mark.parametrize(
    ("needs", "tried"),
    [
        ("apache-tvm-ffi>=0.1.13", ["0.1.17", "0.1.14.post0", "0.1.16", "0.1.13"]),
        ("apache-tvm-ffi>=0.1.16", ["0.1.17", "0.1.16"]),
        ("", [None]),
    ],
)
def test_only_a_tvm_ffi_that_the_release_admits_is_tried(publish, needs, tried):
    for version in ("0.1.12", "0.1.13", "0.1.14.post0", "0.1.16", "0.1.17"):
        publish("apache-tvm-ffi", version)
    publish("apache-tvm", "0.28.0", needs=needs)
    new = new_releases.stack_for(CONFIG, Version("0.28.0"))
    assert [each.stack.tvm[1:] for each in new_releases.with_each_ffi(CONFIG, new, "x86_64")] == [
        (f"apache-tvm-ffi=={version}",) if version else () for version in tried
    ]


@pytest.mark.network
def test_the_index_has_no_older_tvm_as_its_newest_than_the_stacks():
    assert new_releases.newest(CONFIG, pre=True) >= CONFIG.stacks[CONFIG.newest_first[0]].version


@pytest.mark.cells
def test_a_release_is_added_and_compared_with_the_one_before(cli):
    """0.27 is new, once it is taken out of the configuration."""
    path = cli.folder / "matrix.toml"
    path.write_text('# Mine.\n[stacks.tvm27]\ntvm = ["another-build==0.1"]\n')
    options = (
        "0.27.0.post1",
        "--config",
        path,
        "--cell=*-x86_64",
        "--engine=local",
        "--suite=regressions",
        "-k19558",
    )
    done = cli("track", *options)
    assert config.load(path).newest_first[0] == "tvm27.post1"
    assert config.load(path).stacks["tvm27.post1"].tvm == CONFIG.stacks["tvm27"].tvm  # from tvm26's pin
    assert "do not fit: with 0.1." in done.text  # as a plain install has them
    assert path.read_text().startswith("# Mine.\n")
    report = json.loads((done.out / "results.json").read_text())
    assert [cell["id"] for cell in report["cells"]] == ["tvm26-x86_64", "tvm27.post1-x86_64"]
    assert (done.code, report["gaps"]) == (report["exit_code"], [])

    again = cli("track", *options)
    assert (again.code, "Nothing is new" in again.text) == (0, True)
    assert not (again.out / "results.json").exists()
