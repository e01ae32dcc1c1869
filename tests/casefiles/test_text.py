import pytest

from harness.text import decode


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be"])
def test_a_mark_names_the_encoding(encoding):
    assert decode("\ufeffdéjà".encode(encoding)) == "déjà"


def test_without_a_mark_it_is_utf_8():
    assert decode("é".encode()) == "é"
    with pytest.raises(UnicodeDecodeError):
        decode(b"\xe9")


def test_stray_bytes_can_be_kept():
    assert decode(b"\xef\xbb\xbf\xe9", "surrogateescape") == "\udce9"
