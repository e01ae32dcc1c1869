"""What was asked for and not compared is never green. What was not planned is not missed."""

import io
from dataclasses import replace

import pytest
from rich.console import Console

from harness.cases import Case
from matrix import config
from matrix.cases.naming import named_ids
from reports.merge import merge
from reports.text import summary, terminal
from tests.reports.samples import ARM, X86, cell, report_of, result, runs


def planned(table, shards=1, **fields):
    return [replace(run, plan=replace(run.plan, **fields)) for run in runs(table, shards=shards)]


def texts(report):
    terminal.show(report, Console(file=(printed := io.StringIO()), width=200))
    return printed.getvalue(), summary.render(report)


@pytest.mark.parametrize("shards", [1, 2])
@pytest.mark.parametrize(
    ("outcomes", "named", "code"),
    [
        ("skipped no-reference", ("mine",), 3),
        ("skipped no-reference", None, 3),
        ("skipped no-reference", (), 0),
        ("skipped pass", ("mine",), 0),
    ],
)
def test_some_cell_must_compare_a_named_case_though_no_one_job_must(outcomes, named, code, shards):
    jobs = planned({"a": "pass pass", "mine": outcomes}, shards, named=named)
    assert merge(jobs).exit_code == code
    assert {merge([job], shard=job.shard).exit_code for job in jobs} == {0}


def test_a_shard_with_every_cell_can_tell():
    jobs = planned({"a": "pass pass", "mine": "skipped skipped"}, 2, named=("mine",))
    assert [merge([job for job in jobs if job.shard == n], shard=n).exit_code for n in (1, 2)] == [0, 3]


def test_the_cause_and_made_up_inputs_are_shown():
    x86, arm = planned({"a": "pass pass", "mine": "skipped pass"}, named=("mine",))
    own = result("a", X86, made_up=True), result("mine", X86, "skipped", message="torch has no rellu")
    for text in texts(merge([replace(x86, results=own), arm])):
        assert "torch has no rellu" in text
        assert "The inputs were made up for a." in text
    assert "made up" not in "".join(texts(report_of(result("a", X86))))


@pytest.mark.parametrize("table", [{"relay": "pass pass"}, {"a": "pass pass", "relay": "pass pass"}])
def test_a_case_is_not_missing_where_it_is_not_planned(table):
    x86, arm = planned(table, unplanned=((ARM, ("relay",)),), named=("relay",))
    report = merge([x86, replace(arm, results=arm.results[:-1])])
    assert (report.exit_code, report.missing) == (0, frozenset())
    assert merge([replace(x86, results=x86.results[:-1]), arm]).missing == {("relay", X86)}


def test_a_named_case_that_is_planned_nowhere_is_a_gap():
    nowhere = ((X86, ("b",)), (ARM, ("b",)))
    both = planned({"a": "pass pass", "b": "pass pass"}, unplanned=nowhere, named=("b",))
    (gap,) = merge(replace(run, results=run.results[:1]) for run in both).gaps
    assert "b: it applies to none of the selected cells" in gap.message


def test_shards_of_different_versions_are_no_whole_run():
    first, second = runs({"a": "pass", "b": "pass"}, [X86], shards=2)
    report = merge([first, replace(second, cell=cell(X86, versions={"tvm": "0.28"}))])
    assert report.exit_code == 3
    assert "0.28" in report.gaps[0].message


def test_a_user_names_their_own_cases_and_those_that_a_word_singles_out():
    ids = ["mine", "seeds/pool", "seeds/pool-2", "seeds/conv-1", "seeds/conv-2", "seeds/123-relu"]
    cases = [Case(name, "onnx", (), "", 0, suite=name.rpartition("/")[0]) for name in ids]
    named = named_ids(cases, config.load(), ["seeds/pool", "conv", "123"])
    assert named == ("mine", "seeds/123-relu", "seeds/pool")
