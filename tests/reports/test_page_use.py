"""The page as a reader moves through it: history, focus, filters and room."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from harness.results import Location, LocationKind, Outcome, ScriptRun
from reports.merge import merge
from reports.page import document
from reports.text import summary
from tests.reports.samples import ARM, EIGHT, FULL, X86, report, report_of, result, runs

TAN = Location(LocationKind.ALONE, operator="Tan")
TABLE = {"fine": "pass pass", "on-arm": "pass crash!", "on-x86": "error! pass"}


def listed(tab, section):
    return tab.locator(f"#section-{section} .id")


def test_back_gives_the_view_before(visit):
    tab = visit(report(TABLE))
    search, panel = tab.get_by_label("Search"), tab.locator("#panel")
    search.press_sequentially("on-")
    tab.get_by_label("Outcome").select_option("crash")
    tab.locator(".result").first.click()
    expect(panel).to_be_visible()
    tab.go_back()
    expect(panel).to_be_hidden()
    expect(tab.locator(".result").first).to_be_focused()
    expect(listed(tab, "unexpected")).to_have_text(["on-arm"])
    tab.go_back()
    expect(listed(tab, "unexpected")).to_have_text(["on-arm", "on-x86"])
    expect(search).to_have_value("on-")
    tab.go_back()
    expect(search).to_have_value("")
    tab.go_forward()
    expect(search).to_have_value("on-")


def test_each_search_has_one_entry_in_the_history(visit):
    tab = visit(report(TABLE))
    search = tab.get_by_label("Search")
    search.press_sequentially("arm")
    search.select_text()
    search.press_sequentially("x86")
    for key in ("Backspace", "Backspace", "Backspace", *"fine"):
        search.press(key)
    for earlier in ("x86", "arm", ""):
        tab.go_back()
        expect(search).to_have_value(earlier)


def test_back_returns_to_the_readers_place(visit):
    many = report_of(*(replace(FULL, case=f"case-{number:02}") for number in range(60)))
    tab = visit(many, "show=unexpected")
    panel, marks = tab.locator("#panel"), tab.locator("#section-unexpected .result")
    marks.nth(40).click()
    copy = panel.get_by_label("Copy: reduce command")
    copy.focus()
    place = "[scrollY, document.getElementById('panel').scrollTop]"
    page_top, panel_top = tab.evaluate(place)
    assert min(page_top, panel_top) > 0
    marks.nth(2).evaluate("mark => mark.click()")
    expect(panel.locator("h2")).to_have_text("case-02")
    tab.go_back()
    expect(panel.locator("h2")).to_have_text("case-40")
    expect(copy).to_be_focused()
    assert tab.evaluate(place) == [page_top, panel_top]
    tab.keyboard.press("Escape")
    expect(marks.nth(40)).to_be_focused()

    tab.get_by_role("link", name="1 cell").click()
    expect(tab.locator("#cells")).to_be_in_viewport()
    tab.go_back()
    expect(tab.get_by_role("link", name="1 cell")).to_be_focused()
    expect(tab.locator("#cells")).not_to_be_in_viewport()


def test_a_link_to_what_the_run_lacks_says_so(visit):
    tab = visit(report(TABLE), "in=tvm99-x86_64")
    notice = tab.locator("#notice")
    expect(notice).to_have_text("This run has no cell “tvm99-x86_64”.")
    expect(tab.locator("#found")).to_have_text("0 of 3 cases")
    for fragment, said in [
        (f"case=gone&cell={ARM}", "This run has no case “gone”."),
        ("case=fine&cell=other", "This run has no result of “fine” in the cell “other”."),
        ("case=fine", ""),
    ]:
        tab.evaluate("hash => location.hash = hash", fragment)
        expect(notice).to_have_text(said)
    expect(tab.locator(".verdict")).to_contain_text(f"pass in {X86}")


def test_search_finds_the_words_on_the_screen(visit):
    printing = ScriptRun(Outcome.PASS, "It ran.", printed="line\n" * 200 + "Mismatched elements")
    long = result("long", X86, "error", message="x " * 99 + "needle")
    tab = visit(report_of(*report(TABLE).results, result("prints", X86, script=printing), long))
    for words, found in {
        "unexpected": ["on-arm", "on-x86"],
        "aarch64": ["fine", "on-arm", "on-x86"],
        "AArch64 unexpected": ["on-arm"],
        "mismatched": ["prints"],
        "needle": ["long"],
    }.items():
        tab.get_by_label("Search").fill(words)
        expect(listed(tab, "operators")).to_have_text(found)


def test_terms_are_explained_where_they_stand(visit):
    disputed = replace(FULL, outcome=Outcome.DISPUTED)
    tab = visit(report_of(disputed, replace(FULL, cell=X86)), f"case=full&cell={ARM}")
    expect(tab.locator("#panel .verdict + .term")).to_contain_text("the reference is off too")
    assert {"Arbiter", "Cross mode", "Held against TVM"} <= set(tab.locator("#panel dfn").all_inner_texts())
    expect(tab.locator("#grid dfn")).to_contain_text(["Disputed"])
    expect(tab.locator("header dfn")).to_contain_text(["Cross mode"])


def test_a_script_that_did_not_run_is_no_plain_pass(visit):
    stopped = ScriptRun(Outcome.SKIPPED, "It needs tvm.relay.", judged=Outcome.PASS, stand_in_from="tvm19")
    merged = report_of(result("old", X86, kind="script", script=stopped))
    tab = visit(merged, f"case=old&cell={X86}")
    expect(tab.locator("#section-scripts .result")).to_have_text("(✓)model")
    expect(tab.locator("#section-stand-in")).to_contain_text("Only its model, captured in tvm19, was judged.")
    expect(tab.locator(".verdict")).to_contain_text("pass of its model only")
    assert "pass (its model only)" in summary.render(merged)


def test_a_running_report_has_no_gaps_yet_and_a_finished_one_has(visit, tmp_path):
    half = merge(runs({"a": "pass pass", "b": "crash! pass"})[:1])
    running = tmp_path / "running"
    running.mkdir()
    (running / "index.html").write_text(document.render_partial(half), encoding="utf-8")
    tab = visit(running, f"case=b&cell={ARM}")
    expect(tab.locator("h1")).to_contain_text("2 of 4 results so far, 1 unexpected")
    expect(tab.locator("#panel")).to_contain_text("has no result yet")
    expect(tab.locator(".alert")).to_have_count(0)

    tab = visit(half, "q=missing")
    expect(tab.locator("h1")).to_contain_text("Incomplete: 1 gap")
    expect(tab.locator(".totals")).to_contain_text("2 cases in 2 cells, 4 results: 1 accepted")
    expect(tab.locator(".alert")).to_contain_text(ARM)
    expect(listed(tab, "operators")).to_have_text(["a", "b"])


def test_on_a_phone_the_focus_stays_in_the_open_panel(visit):
    tab = visit(report_of(FULL), f"case=full&cell={ARM}", viewport={"width": 360, "height": 600})
    for key in ["Shift+Tab"] * 2 + ["Tab"] * 14:
        tab.keyboard.press(key)
        assert tab.evaluate("document.getElementById('panel').contains(document.activeElement)")
    tab.keyboard.press("/")
    expect(tab.locator("#panel")).to_be_hidden()
    expect(tab.get_by_label("Search")).to_be_focused()


def test_a_cell_filter_leaves_out_other_cells_failures(visit):
    tab = visit(report(TABLE), f"in={ARM}")
    expect(listed(tab, "unexpected")).to_have_text(["on-arm"])


def test_search_finds_outcomes_and_escape_ends_it(visit):
    tab = visit(report(TABLE))
    search = tab.get_by_label("Search")
    search.fill("crash")
    expect(listed(tab, "operators")).to_have_text(["on-arm"])
    search.press("Escape")
    expect(tab.locator("#found")).to_have_text("")
    expect(listed(tab, "unexpected")).to_have_count(2)
    assert "q=" not in tab.url


def test_the_focus_is_never_dropped(visit):
    tab = visit(report(TABLE), f"q=arm&case=on-arm&cell={ARM}")
    expect(tab.locator("#panel")).to_be_focused()
    tab.keyboard.press("Escape")
    expect(tab.locator("#section-unexpected .result").nth(1)).to_be_focused()
    tab.get_by_role("button", name="Clear").click()
    expect(tab.get_by_label("Search")).to_be_focused()


@pytest.mark.parametrize("width", [768, 1024, 1300])
def test_the_panel_leaves_the_selected_mark_in_view(visit, width):
    tab = visit(report({"a": "pass " * 7 + "crash!"}, EIGHT), viewport={"width": width, "height": 700})
    last = tab.locator("#section-unexpected .result").last
    last.click()
    expect(tab.locator("#panel")).to_be_focused()
    mark = last.bounding_box()
    assert mark["x"] + mark["width"] <= tab.locator("#panel").bounding_box()["x"]
    expect(last).to_be_in_viewport()


def test_on_a_phone_the_close_button_stays_in_view(visit):
    tab = visit(report_of(FULL), f"case=full&cell={ARM}", viewport={"width": 360, "height": 600})
    assert tab.locator("#panel").evaluate("panel => (panel.scrollTop = 1e4) && panel.scrollTop") > 300
    close = tab.get_by_role("button", name="Close")
    expect(close).to_be_in_viewport(ratio=1)
    title = tab.locator("#panel h2").bounding_box()
    assert title["y"] >= 0  # the two share a bar, so the button lies on no text
    assert title["x"] + title["width"] <= close.bounding_box()["x"]


def test_a_nan_mismatch_has_no_largest_error(visit):
    only_nan = replace(FULL, evidence=replace(FULL.evidence, max_error=0.0))
    panel = visit(report_of(only_nan), f"case=full&cell={ARM}").locator("#panel")
    expect(panel).to_contain_text("NaN mismatches")
    expect(panel).not_to_contain_text("Largest")


def test_a_column_leads_to_its_cells_card(visit):
    target = '{"kind":"llvm","tag":"","keys":["arm_cpu","cpu"],"mcpu":"neoverse-n1"}'
    (run,) = runs({f"case-{number}": "crash!" for number in range(40)}, [ARM])
    cell = replace(run.cell, target=target, execution="cross-compiled")
    tab = visit(merge([replace(run, cell=cell)]), "open=Add")
    card = tab.locator("#cells article")
    expect(card).not_to_be_in_viewport()
    tab.get_by_role("link", name=f"About {ARM}").click()
    expect(card).to_be_in_viewport()
    expect(card).to_contain_text("emulated, with kernels compiled on x86-64")
    expect(card).to_contain_text("llvm -keys=arm_cpu,cpu -mcpu=neoverse-n1")
    assert tab.url.endswith("#open=Add")


def test_no_operator_is_blamed_for_a_graph_and_tests_and_scripts_have_their_own_lists(visit):
    tab = visit(
        report_of(
            result("sub", X86, operators=("Sub", "Constant")),
            result("graph", X86, "wrong-value", operators=("Sub", "ArgMax")),
            result("located", X86, "wrong-value", operators=("Sub", "Tan"), location=TAN),
            result("graphs/1", X86, "crash", suite="graphs"),
            result("test_a.py::test_b", X86, kind="pytest", operators=("test_a.py",)),
            result("Foreign::test", X86, digest="", operators=("Foreign",)),
            result("repro", X86, kind="script", operators=("Sub",)),
        ),
        f"case=Foreign::test&cell={X86}",
    )
    expect(tab.locator("#section-operators .operator button")).to_have_text(["Sub", "Sub + ArgMax", "Tan"])
    expect(tab.locator("#section-operators .share")).to_have_text(["1/1", "0/1", "0/1"])
    expect(tab.locator("#section-graphs .operator button")).to_have_text(["crash"])
    expect(tab.locator("#section-tests .operator button")).to_have_text(["Foreign", "test_a.py"])
    expect(listed(tab, "scripts")).to_have_text(["repro"])
    expect(tab.locator("#panel")).to_contain_text("ClassForeign")


def test_a_hunts_failure_shows_its_reduced_graph(visit):
    graph = "reduced (float[3] x) => (float[3] y) { y = <b>Neg (x) }"
    failed = result("graphs/0/00001", X86, "wrong-value", expected=False, suite="graphs", reduced=graph)
    tab = visit(report_of(failed))
    tab.locator(".result").first.click()
    expect(tab.locator("#panel section", has_text="The reduced case").locator("pre")).to_have_text(graph)
