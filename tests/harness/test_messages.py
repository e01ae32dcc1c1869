import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from harness import messages

VALUES = st.recursive(
    st.none() | st.integers() | st.text() | st.binary(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text("abc"), inner),
    max_leaves=8,
)


@settings(derandomize=True, database=None, deadline=None)
@given(VALUES)
def test_a_value_survives_its_frame(value):
    assert messages.unpack(messages.pack(value)) == value


def test_a_part_of_a_frame_is_never_taken_for_one():
    frame = messages.pack({"library": b"12345"})
    for end in range(len(frame)):
        with pytest.raises(EOFError):
            messages.unpack(frame[:end])
    with pytest.raises(messages.FrameError):
        messages.unpack(b"warning: " + frame)
