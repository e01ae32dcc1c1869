from reports.merge import merge
from reports.text import annotations
from tests.reports.samples import EIGHT, X86, report, report_of, result, runs


def test_expected_results_make_none():
    assert annotations.lines(report({"a": "pass error"})) == []


def test_names_and_messages_are_escaped():
    failure = result(
        "a,b::c%", X86, "error", message="50%\r\n::stop-commands::x", expected=False, rerun=("-k", "a")
    )
    assert annotations.lines(report_of(failure)) == [
        f"::error title=a%2Cb%3A%3Ac%25 in {X86}::error: 50%25 \\x3a:stop-commands::x"
        f"%0Atvm-matrix run --cell {X86} -k a"
    ]


def test_ten_at_most_with_gaps_failures_and_a_count_of_the_rest():
    lines = annotations.lines(merge(runs({f"c{n}": "crash! " * 8 for n in range(20)}, EIGHT)[:1]))
    assert [line.split("=")[1][:3] for line in lines] == ["Gap"] * 5 + ["c0 ", "c1 ", "c10", "c11", "18 "]
