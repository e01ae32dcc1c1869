"""A linked script has every name that it uses."""

import pytest

from matrix.reproducer import linker


@pytest.mark.parametrize(
    "definition", ["LOW, HIGH = 1, 2", "LOW = HIGH = 1", "if True:\n    LOW = 1", "for LOW in [1]:\n    pass"]
)
def test_a_name_that_cannot_be_copied_is_refused(definition):
    with pytest.raises(ValueError, match=r"cannot copy __main__\.LOW"):
        linker.link(f'"""A script."""\n{definition}\nprint(LOW)\n')


def test_the_last_statement_has_names_of_its_own():
    source = '"""A script."""\nif True:\n    low, high = 1, 2\n    print(low)\n'
    assert linker.link(source).endswith("print(low)\n")
