import pytest

from harness.suites import opinfo


def test_it_covers_many_operators_and_dtypes():
    names = [name.split("/") for name, _ in opinfo.cases()]
    assert len({operator for operator, *_ in names}) >= 400
    assert {dtype for _, dtype, *_ in names} >= {"bool", "int32", "int64", "float16", "float32", "float64"}


@pytest.mark.cells
def test_choosing_again_gives_the_suites_samples(facts):
    """With few operators, there is room for more samples of each."""
    again = set(facts["chosen_again"])
    operators = ("F.elu/", "add/", "zeros_like/", "special.airy_ai/")
    assert {name for name, _ in opinfo.cases() if name.startswith(operators)} < again
    assert [sum(name.startswith(operator) for name in again) > 1 for operator in operators] == [1, 1, 1, 0]


@pytest.mark.cells
def test_a_fit_sample_is_taken(facts):
    assert facts["refusals"]["fit"] == ""


@pytest.mark.cells
@pytest.mark.parametrize(
    ("sample", "reason"),
    [
        ("ties", "ties"),
        ("twice", "one place twice"),
        ("signs", "not unique"),
        ("random", "random"),
        ("in-place", "writes to an input"),
        ("refused", "torch refuses"),
        ("other-op", "does not give what OpInfo's op gives"),
        ("complex", "complex64"),
        ("no-literal", "literal"),
        ("renamed", "Choose the samples again"),
    ],
)
def test_a_sample_that_would_mislead_is_refused(facts, sample, reason):
    assert reason in facts["refusals"][sample]
