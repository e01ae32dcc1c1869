import pytest

from harness.casefiles import test_files
from harness.cases import CaseError


def test_a_link_serves_a_test_only_within_the_root_folder(tmp_path):
    clone, test = tmp_path / "clone", tmp_path / "clone/test_data.py"
    clone.mkdir()
    (tmp_path / "clone-link").symlink_to(clone)
    test.write_text("open('data.txt')")
    (clone / "real.txt").write_text("the test's")
    (tmp_path / "private.txt").write_text("the user's")
    (clone / "data.txt").symlink_to(clone / "real.txt")
    for root in (clone, tmp_path / "clone-link"):
        assert test_files.needed_by(root / test.name, test_files.root_at(root))["data.txt"] == b"the test's"
    (clone / "data.txt").unlink()
    (clone / "data.txt").symlink_to(tmp_path / "private.txt")
    with pytest.raises(CaseError, match=r"data\.txt: it is a link that leads out of"):
        test_files.needed_by(test, test_files.root_at(clone))
