"""A stranger's archive gives its cases, and writes nothing outside its scratch folder."""

import io
import stat
import tarfile
import zipfile

import pytest

from harness.casefiles import archives, limits
from harness.cases import CaseError
from harness.kinds import KINDS
from matrix import config
from matrix.cases import unpacking
from matrix.workspace import Workspace
from tests.contracts.examples import ONNX, TORCH

SCRIPT = "import tvm, helper\nprint(open('data/x.txt').read())\n"
REPORT = {"bug/run.py": SCRIPT, "bug/helper.py": "import tvm", "bug/data/x.txt": "1"}


def pack(path, files):
    if path.suffix == ".zip":
        with zipfile.ZipFile(path, "w") as archive:
            for name, text in files.items():
                archive.writestr(name, text)
        return path
    with tarfile.open(path, "w:gz") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    return path


def read(path):
    """By name: what to give for the case alone, and what its kind read."""
    with unpacking.cases_at(path, Workspace(config.load(), "local")) as cases:
        return {case.name: (case.path, KINDS[case.kind].read(case)) for case in cases}


@pytest.mark.parametrize("name", ["report.zip", "report.tar.gz", "report.TGZ"])
def test_a_script_comes_with_its_files_and_takes_the_archives_name(tmp_path, name):
    archive = pack(tmp_path / name, REPORT | {"__MACOSX/bug/._run.py": "\0"})
    ((path, draft),) = read(archive).values()
    assert (list(read(archive)), path, draft.source) == (["report"], archive, SCRIPT)
    assert set(draft.bundle.files) == {"helper.py", "data/x.txt"}


def test_each_of_several_cases_can_be_given_alone(tmp_path):
    found = read(pack(tmp_path / "all.zip", {"a.onnxtxt": ONNX, "b/case.py": TORCH}))
    assert {name: case.kind for name, (_, case) in found.items()} == {"a": "onnx", "b": "torch"}
    assert list(read(found["b"][0])) == ["b"]


def test_an_issue_in_an_archive_runs_with_its_attachment(tmp_path):
    issue = "```python\nimport tvm, onnx\nonnx.load('m.onnxtxt')\n```\n"
    ((_, draft),) = read(pack(tmp_path / "a.zip", {"issue.md": issue, "m.onnxtxt": ONNX})).values()
    assert (draft.kind, "m.onnxtxt" in draft.bundle.files) == ("script", True)


def test_a_models_readme_is_no_issue(tmp_path):
    files = {"README.md": "```\npip install onnx\n```", "m.onnxtxt": ONNX}
    assert [case.kind for _, case in read(pack(tmp_path / "a.zip", files)).values()] == ["onnx"]


def test_an_error_names_the_place_in_the_archive(tmp_path):
    with pytest.raises(CaseError, match=r"a\.zip/repro\.py: syntax error at line 2"):
        read(pack(tmp_path / "a.zip", {"repro.py": "import tvm\nif"}))


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
@pytest.mark.parametrize("member", ["../out.py", "a/../../out.py", "..\\out.py", "{root}/out.py"])
def test_a_path_that_leaves_the_folder_is_refused(tmp_path, suffix, member):
    archive = pack(tmp_path / f"a{suffix}", {member.format(root=tmp_path): SCRIPT})
    with pytest.raises(CaseError, match="outside its folder"):
        archives.unpack(archive, tmp_path / "in")
    assert not (tmp_path / "out.py").exists()


def test_a_link_is_refused(tmp_path):
    link = zipfile.ZipInfo("link")
    link.external_attr = stat.S_IFLNK << 16
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        member = tarfile.TarInfo("link")
        member.type, member.linkname = tarfile.SYMTYPE, str(tmp_path)
        tar.addfile(member)
    for archive in (pack(tmp_path / "a.zip", {link: str(tmp_path)}), tmp_path / "a.tar"):
        with pytest.raises(CaseError, match="a link or a special file"):
            read(archive)


@pytest.mark.parametrize(("limit", "cause"), [("ARCHIVE_BYTES", "unpacked"), ("ARCHIVE_FILES", "files")])
def test_the_limits_hold_for_what_is_unpacked(tmp_path, monkeypatch, limit, cause):
    monkeypatch.setattr(limits, limit, {"ARCHIVE_BYTES": 5000, "ARCHIVE_FILES": 3}[limit])
    with pytest.raises(CaseError, match=cause):
        read(pack(tmp_path / "a.tar.gz", REPORT | {"zeros": "0" * 10_000}))


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_half_a_download_is_refused(tmp_path, name):
    archive = pack(tmp_path / name, REPORT)
    archive.write_bytes(archive.read_bytes()[:100])
    with pytest.raises(CaseError, match="Download it again"):
        read(archive)


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
@pytest.mark.parametrize("names", [("a", "./a"), ("a", "a/b"), ("a/b", "a")])
def test_no_member_replaces_another(tmp_path, suffix, names):
    with pytest.raises(CaseError, match=r"twice|cannot be unpacked"):
        archives.unpack(pack(tmp_path / f"a{suffix}", dict.fromkeys(names, "1")), tmp_path / "in")


@pytest.mark.parametrize("suffix", [".zip", ".tar.gz"])
def test_windows_separators_make_folders(tmp_path, suffix):
    archives.unpack(pack(tmp_path / f"a{suffix}", {"déjà\\b.txt": "1"}), tmp_path / "in")
    assert (tmp_path / "in/déjà/b.txt").read_text() == "1"
