"""Where what a script printed differs between cells."""

import pytest

from harness import printed
from harness.results import Outcome, ScriptRun
from reports.text import scripts, summary
from tests.reports import samples


def report(**by_cell):
    return samples.report_of(
        *(
            samples.result("bug", cell.replace("_", "-", 1), script=ScriptRun(Outcome.PASS, "", printed=text))
            for cell, text in by_cell.items()
        )
    )


def test_architectures_and_versions_are_compared_line_by_line():
    found = scripts.output_differences(
        report(tvm26_x86_64="same\n1\n", tvm27_x86_64="same\n2\n", tvm27_aarch64="same\n3\n")
    )
    assert {each.title.split(",")[0]: [line.split() for line in each.lines] for each in found} == {
        "between architectures": [["tvm27-x86_64:", "2"], ["tvm27-aarch64:", "3"]],
        "between versions": [["tvm26-x86_64:", "1"], ["tvm27-x86_64:", "2"]],
    }


@pytest.mark.parametrize(
    ("one", "other", "differ"),
    [
        ("<Tensor at 0x7f12345678>", "<Tensor at 0x55aa345600>", False),
        ("took 1.25 ms", "took 90.1 ms", False),
        ("wrote /tmp/a1/lib.so", "wrote /tmp/b2/lib.so", False),
        ("bits 0x3f800000", "bits 0x3f800001", True),
        ("max 1.25", "max 1.26", True),
    ],
)
def test_only_what_varies_from_run_to_run_is_set_aside(one, other, differ):
    assert bool(scripts.output_differences(report(tvm27_x86_64=one, tvm27_aarch64=other))) == differ


def test_a_difference_in_the_middle_of_a_flood_still_shows():
    one, other = (printed.shortened("line\n" * 9000 + middle + "line\n" * 9000) for middle in "ab")
    assert len(one) < 15_000
    assert one != other


def test_output_stays_text_in_the_summary():
    text = summary.render(report(tvm27_x86_64="a | <b>", tvm27_aarch64="c"))
    assert "a \\| <b>`" in text
