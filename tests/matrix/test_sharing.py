import errno
import os
from pathlib import Path

import pytest

from matrix.cells.installers import hard_links

CONTENT = bytes(range(256)) * 20


def layer(folder, content=CONTENT, mode=0o644):
    file = folder / "root/lib/a.so"
    file.parent.mkdir(parents=True)
    file.write_bytes(content)
    file.chmod(mode)
    os.utime(file, (0, 0))
    return file


def share(new, *built):
    hard_links.link_repeats(new.parents[1], [file.parents[1] for file in built])


def test_a_repeated_file_is_kept_once_and_outlives_the_layer_that_had_it_first(tmp_path):
    other, same, new = layer(tmp_path / "other", b"other"), layer(tmp_path / "same"), layer(tmp_path / "new")
    share(new, other, same)
    assert new.samefile(same)
    same.unlink()
    assert new.read_bytes() == CONTENT
    assert [path.name for path in (tmp_path / "new").iterdir()] == ["root"]


@pytest.mark.parametrize("difference", [{"content": CONTENT[:-1] + b"x"}, {"mode": 0o755}])
def test_a_file_of_the_same_size_and_time_is_not_taken_for_it(tmp_path, difference):
    built, new = layer(tmp_path / "built", **difference), layer(tmp_path / "new")
    share(new, built)
    assert not new.samefile(built)
    assert (new.read_bytes(), new.stat().st_mode & 0o777) == (CONTENT, 0o644)


def test_a_symbolic_link_stays_one_and_is_not_taken_for_a_file(tmp_path):
    built, new = layer(tmp_path / "built"), layer(tmp_path / "new")
    new.with_name("b.so").symlink_to("a.so")
    built.with_name("b.so").write_bytes(CONTENT)
    new.with_name("c.so").write_bytes(CONTENT)
    built.with_name("c.so").symlink_to("a.so")
    share(new, built)
    assert [new.with_name(name).is_symlink() for name in ("b.so", "c.so")] == [True, False]


def test_without_hard_links_the_layer_keeps_its_own_file(tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    built, new = layer(tmp_path / "built"), layer(tmp_path / "new")
    monkeypatch.setattr(Path, "hardlink_to", refuse)
    share(new, built)
    assert (new.samefile(built), new.read_bytes()) == (False, CONTENT)
