import pytest

from matrix.verify.tests import altered_tests

FILE = """
import pytest
SIZES = [1, 2]
PAIRS = [(size, size) for size in SIZES]

def check(x):
    assert x

@pytest.fixture
def three():
    return 3

def test_plain():
    check(1)  # a remark

@pytest.mark.parametrize("pair", PAIRS)
def test_table(pair):
    assert pair

def test_fixture(three):
    assert three

class TestGroup:
    width = 4
    def test_one(self):
        assert self.width
    def test_two(self):
        assert 2

if True:
    def test_guarded():
        assert 5
"""


@pytest.mark.parametrize(
    ("old", "new", "own", "through_helpers"),
    [
        ("# a remark", "# another\n\n", "", ""),
        ("check(1)", "check(2)", "test_plain", ""),
        ("def test_plain", "@pytest.mark.slow\ndef test_plain", "test_plain", ""),
        ("def test_plain", "def test_renamed", "test_renamed", ""),
        ("[1, 2]", "[1, 2, 3]", "test_table", ""),
        ("return 3", "return 4", "test_fixture", ""),
        ("assert 2", "assert 3", "TestGroup::test_two", ""),
        ("width = 4", "width = 5", "TestGroup::test_one", ""),
        (
            "class TestGroup",
            "@pytest.mark.slow\nclass TestGroup",
            "TestGroup::test_one TestGroup::test_two",
            "",
        ),
        ("assert 5", "assert 6", "test_guarded", ""),
        ("assert x\n", "assert x > 0\n\ndef test_new():\n    pass\n", "test_new", "test_plain"),
    ],
)
def test_what_an_edit_alters(old, new, own, through_helpers):
    found = altered_tests.between(FILE.encode(), FILE.replace(old, new).encode())
    assert (found.own, found.through_helpers) == (set(own.split()), set(through_helpers.split()))


def test_an_altered_method_is_altered_in_the_classes_that_inherit_it():
    heirs = "class TestHeir(TestGroup): ...\nclass TestNext(TestHeir): ...\n"
    source = f"{FILE}{heirs}class TestOwn(TestGroup):\n    def test_two(self): ...\n"
    found = altered_tests.between(source.encode(), source.replace("assert 2", "assert 3").encode())
    assert found.own == {"TestGroup::test_two", "TestHeir::test_two", "TestNext::test_two"}


def test_a_new_file_or_a_mark_on_all_of_it_alters_every_test():
    assert len(altered_tests.between(None, FILE.encode()).own) == 6
    assert len(altered_tests.between(FILE.encode(), f"{FILE}pytestmark = 1".encode()).own) == 6


def test_a_helper_that_many_tests_call_names_none_of_them():
    many = FILE + "".join(f"def test_{number}():\n    check({number})\n" for number in range(20))
    found = altered_tests.between(many.encode(), many.replace("assert x", "assert x > 0").encode())
    assert (found.own, len(found.through_helpers)) == (set(), 21)
