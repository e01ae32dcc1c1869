import re
from dataclasses import replace

from markdown_it import MarkdownIt

from reports.changes import since
from reports.merge import merge
from reports.text import summary
from tests.reports.samples import ARM, EIGHT, FULL, HOSTILE, X86, report, report_of, result, runs


def test_an_expected_architecture_difference_is_in_plain_view():
    known = result("resize", ARM, "wrong-value", reason="wrong row", issue="apache/tvm#12276")
    text = summary.render(report_of(result("resize", X86), known))
    assert text.startswith("## ✅ tvm-matrix: Every outcome is as expected")
    first = text.split("### ")[1]
    assert first.startswith("Differences between architectures")
    assert "pass on x86_64, wrong-value on aarch64" in first
    assert "Known: wrong row [apache/tvm\\#12276](https://github.com/apache/tvm/issues/12276)" in first


def test_it_says_how_results_were_made():
    text = summary.render(report_of(FULL, result("a", ARM, vector="neon"), result("b", ARM)))
    assert "1 from the cache, 1 in cross mode" in text
    assert "Flaky: its tries gave pass, wrong-value" in text
    assert "cross mode gave pass, full mode wrong-value" in text
    assert "neon 1, sve 1, not examined 1" in text


def test_one_shard_says_so_and_says_when_it_judged_nothing():
    text = summary.render(merge(runs({"a": "skipped"}, [X86], shards=2)[:1], shard=1))
    assert "Nothing to judge in shard 1 of 2" in text


def test_markup_stays_text():
    fields = dict.fromkeys(("case", "message", "reason"), HOSTILE)
    hostile = replace(FULL, **fields, issue="javascript:alert(1)", rerun=(HOSTILE,))
    html = MarkdownIt("commonmark").enable("table").render(summary.render(report_of(hostile)))
    assert set(re.findall(r"<(\w+)", html)) == {
        "h2",
        "h3",
        "p",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "code",
        "br",
        "strong",
    }
    assert "\x1b" not in html


def test_a_message_in_a_change_stays_text():
    before, after = (result("a", X86, "wrong-shape", message=text) for text in ("one", "<img src=x> | b"))
    text = summary.render(report_of(after), since([before], [after]))
    assert "then &lt;img src=x&gt; \\| b" in text


def test_a_large_run_fits_githubs_limit_and_says_what_it_left_out():
    large = report({f"{n}{'😀' * 900}": "pass error! " * 2 + "crash! pass " * 2 for n in range(300)}, EIGHT)
    large.results[:] = [
        replace(r, message="<" * 5000, reason="&" * 5000, seen=FULL.seen) for r in large.results
    ]
    text = summary.render(replace(large), since([], large.results))
    assert len(text.encode()) < 2**20
    unexpected = text.split("### ")[1]
    shown = unexpected.count("\n| `")
    assert shown > 0
    assert f"{600 - shown:,} more are in" in unexpected
