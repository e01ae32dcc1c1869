"""One operator has one rule, whichever frontend spells it."""

import pytest

from harness.judging import operators, rules
from harness.judging.rules import RoundingKind


@pytest.mark.parametrize(
    ("spellings", "kind"),
    [
        ("ReduceMax amax reduce_max REDUCE_MAX", RoundingKind.SELECT),
        (
            "Mod remainder elementwise_mod FLOOR_MOD floor_divide elementwise_floordiv FLOOR_DIV",
            RoundingKind.EXACT,
        ),
        ("Pad constant_pad_nd pad2d PADV2", RoundingKind.MOVE),
        ("Gelu gelu GELU com.microsoft.BiasGelu", RoundingKind.SMOOTH),
    ],
)
def test_each_spelling_finds_the_same_rule(spellings, kind):
    (rule,) = set(map(operators.rule, spellings.split()))
    assert rule.kind is kind


def test_a_models_own_function_is_not_taken_for_the_operator_of_that_name():
    assert operators.rule("own.Flatten") is rules.UNKNOWN


def test_no_name_is_listed_twice():
    names = [operators.plain_name(name) for row in operators._TABLE.values() for name in row.split()]
    assert [name for name in set(names) if names.count(name) > 1] == []
