import os

from matrix.host.files import size_of


def test_a_file_that_another_command_removes_meanwhile_has_no_size(tmp_path, monkeypatch):
    (tmp_path / "kept").write_bytes(b"abc")
    monkeypatch.setattr(os, "walk", lambda _: [(tmp_path, [], ["gone", "kept"])])
    assert (size_of(tmp_path), size_of(tmp_path / "gone")) == (3, 0)


def test_folders_that_share_a_file_add_up_to_its_size(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    (tmp_path / "a/file").write_bytes(bytes(100))
    (tmp_path / "b/file").hardlink_to(tmp_path / "a/file")
    assert [size_of(tmp_path / name) for name in ("a", "b", ".")] == [50, 50, 100]
