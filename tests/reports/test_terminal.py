import io
from dataclasses import replace

from rich.console import Console

from harness.results import LayerError
from reports.merge import merge
from reports.text import terminal
from tests.reports.samples import EIGHT, FULL, HOSTILE, X86, report, report_of, result, runs


def shown(merged, against=None, encoding="utf-8"):
    file = io.TextIOWrapper(io.BytesIO(), encoding)
    terminal.show(merged, Console(file=file, width=80, color_system=None), against)
    file.seek(0)
    return file.read()


def test_the_layers_at_which_rounding_grows_are_named_whole_and_the_steepest_first():
    name = "/encoder/layer.0/attention/output/LayerNorm/ReduceMean"
    layers = tuple(
        LayerError(at, "ReduceMean", name, error) for at, error in enumerate((0.003, 0.01, 0.04), 1)
    )
    text = " ".join(shown(report_of(result("a", X86, "rounding", layer_errors=layers))).split())
    assert f"grows most at node 3, ReduceMean ({name}), from 0.01 to 0.04." in text
    assert f"It also grows at node 1, ReduceMean ({name}), from 0 to 0.003." in text


def test_eight_cells_fit_80_columns_with_what_matters_first():
    table = {"a" * 70: "pass " * 8, "resize": "pass wrong-value" + " pass" * 6, "zeta": "crash! " * 8}
    lines = shown(report(table, EIGHT)).split("\n\n")[0].strip("\n").splitlines()
    assert max(map(len, lines)) <= 80
    assert [line.split() for line in lines[:6]] == [
        [cell.split("-")[0] for cell in EIGHT],
        ["x86", "arm"] * 4,
        ["unexpected", "(1)"],
        ["zeta", *["crash!"] * 8],
        ["differs", "by", "architecture", "(1)"],
        ["resize", "ok", "value", *["ok"] * 6],
    ]


def test_more_cells_than_fit_are_all_shown():
    cells = [*EIGHT, *(f"{cell}-fused" for cell in EIGHT)]
    rows = [line for line in shown(report({"a": "pass " * 16}, cells)).splitlines() if line.startswith("a ")]
    assert [row.split().count("ok") for row in rows] == [8, 8]


def test_a_large_run_is_short_and_still_shows_each_kind():
    table = {f"case{n}": "error! error!" for n in range(2000)} | {"resize": "pass wrong-value"}
    text = shown(report(table))
    assert len(text.splitlines()) < 100
    assert "pass on x86_64, wrong-value on aarch64" in text
    assert text.endswith("4,000 unexpected results.\n")


def test_gaps_commands_and_changes_are_shown():
    text = shown(merge(runs({"a": "error! pass"})[:1]), against=report({"a": "pass"}, [X86]))
    assert "tvm27-aarch64: No results: 1 case planned." in text
    assert f"$ tvm-matrix run --cell {X86} -k a\n" in text
    assert f"a in {X86} broke: was pass, now error" in text


def test_names_and_messages_stay_text_in_any_encoding():
    text = shown(report_of(replace(FULL, case=f"::warning::漢{HOSTILE}", message=HOSTILE)), encoding="ascii")
    assert "[red]*a*|`b` \\x1b[31m" in text
    assert all(line.isprintable() and not line.lstrip().startswith("::") for line in text.split("\n"))


def test_what_repeats_across_cells_is_told_once():
    text = shown(report({"regressions/19541-div-int-zero": "crash! pass " * 4}, EIGHT))
    assert "\n19541-div-int-zero " in text
    assert text.count("$ tvm-matrix run") == 1
    assert "in tvm19-x86_64, tvm25-x86_64 and 2 more" in text
    assert "tvm19, tvm25, tvm26, tvm27: crash on x86_64, pass on aarch64" in text


def test_an_unexpected_pass_says_what_was_expected():
    passed = result("a", X86, message="All agree.", expected=False, reason="A crash was expected.")
    assert "    pass: A crash was expected.\n    $ " in shown(report_of(passed))
