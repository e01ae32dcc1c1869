from dataclasses import replace

import pytest

from harness.results import Outcome, undecided_result
from reports.merge import load, merge
from reports.run import CellInfo, CellRun, Plan
from tests.reports.samples import ARM, EIGHT, X86, cell, report, runs, save

TABLE = {
    "a": "pass pass",
    "b": "error error",
    "c": "pass wrong-value",
    "d": "rounding pass",
    "e": "pass pass",
}


@pytest.mark.parametrize(
    ("table", "code"),
    [
        ({"a": "pass wrong-value"}, 0),
        ({"a": "pass wrong-value!"}, 1),
        ({"a": "pass pass!"}, 1),
        ({"a": "pass error!", "b": "pass broken"}, 3),
        ({"a": "pass skipped", "b": "pass no-reference"}, 3),
        ({}, 3),
    ],
)
def test_exit_code(table, code):
    assert report(table).exit_code == code


def test_a_case_that_the_judge_could_not_finish_is_a_gap_though_another_cell_passes_it():
    first, second = runs(TABLE)
    stalled = replace(undecided_result("gave no answer in 9 s", "timeout"), case="a", cell=ARM)
    merged = merge([first, replace(second, results=(stalled, *second.results[1:]))])
    assert (merged.exit_code, [gap.cell for gap in merged.gaps]) == (3, [ARM])
    assert "`timeout`" in merged.gaps[0].message


@pytest.mark.parametrize(("named", "code"), [(("a",), 3), ((), 0)])
def test_so_is_a_named_case_whose_reference_ran_out_of_time(named, code):
    first, second = (replace(run, plan=replace(run.plan, named=named)) for run in runs(TABLE))
    stalled = replace(second.results[0], outcome=Outcome.NO_REFERENCE, transient=True)
    assert merge([first, replace(second, results=(stalled, *second.results[1:]))]).exit_code == code


def test_a_cell_with_a_problem_is_a_gap_whatever_its_results():
    first, second = runs(TABLE)
    merged = merge([first, replace(second, cell=cell(ARM, problem="no disk"))])
    assert (merged.exit_code, [(gap.cell, gap.message) for gap in merged.gaps]) == (3, [(ARM, "no disk")])


def test_shards_in_any_order_and_given_twice_equal_one_run(tmp_path):
    paths = save(tmp_path, runs(TABLE, shards=3))
    merged, whole = load([*reversed(paths), tmp_path, paths[0]]), report(TABLE)
    assert (merged.results, merged.cells, merged.gaps, merged.conflicts) == (
        whole.results,
        whole.cells,
        [],
        [],
    )


def test_a_missing_shard_is_a_gap():
    merged = merge(runs(TABLE, shards=2)[:-1])
    assert (merged.exit_code, [(gap.cell, gap.cases) for gap in merged.gaps]) == (3, [(ARM, ("b", "d"))])
    assert "shard 2 of 2" in merged.gaps[0].message


def test_a_missing_cell_is_a_gap():
    merged = merge(runs(TABLE)[1:])
    assert [info.id for info in merged.cells] == [X86, ARM]
    assert (merged.exit_code, [(gap.cell, gap.cases) for gap in merged.gaps]) == (3, [(X86, tuple(TABLE))])


def test_a_shards_own_run_misses_only_its_own_cases():
    own = [run for run in runs(TABLE, shards=2) if run.shard == 2]
    assert (merge(own, shard=2).exit_code, merge(own, shard=2).shard) == (0, (2, 2))
    assert merge(own).exit_code == 3
    assert merge(own[:1], shard=2).gaps == []  # the other cell is another job's
    assert [gap.cell for gap in merge(own[:1]).gaps][-1] == ARM


@pytest.mark.parametrize("shard", [1, 2])
def test_only_the_whole_run_can_have_judged_nothing(shard):
    every = runs({"a": "skipped"}, [X86], shards=2)
    assert merge([every[shard - 1]], shard=shard).exit_code == 0
    assert merge(every).exit_code == 3
    assert merge(runs({"a": "skipped"}, [X86]), shard=1).exit_code == 3


def test_a_given_plan_is_due_though_no_file_came(tmp_path):
    merged = load([tmp_path, tmp_path / "absent"], plan=Plan((X86, ARM), ("a", "b"), 2))
    assert (merged.exit_code, merged.missing) == (3, {(case, name) for case in "ab" for name in (X86, ARM)})


def test_a_given_plan_adds_to_the_files_own(tmp_path):
    save(tmp_path, runs(TABLE))
    assert load([tmp_path], plan=Plan((X86, ARM), tuple(TABLE))).exit_code == 0
    assert load([tmp_path], plan=Plan((X86,), ("a", "z"))).missing == {("z", X86)}


def test_each_machines_plan_merges_into_one_order():
    merged = merge(runs({"a": "pass " * 4}, EIGHT[1::2]) + runs({"a": "pass " * 4}, EIGHT[::2]))
    assert (tuple(info.id for info in merged.cells), merged.exit_code) == (EIGHT, 0)


@pytest.mark.parametrize(
    ("first", "second", "worst", "code"),
    [("pass", "crash!", "crash", 1), ("pass", "error", "error", 1), ("pass", "rounding", "rounding", 0)],
)
@pytest.mark.parametrize("step", [1, -1])
def test_conflicting_results_are_all_kept_and_the_worst_stands(first, second, worst, code, step):
    merged = merge((runs({"a": first}, [X86]) + runs({"a": second}, [X86]))[::step])
    (conflict,) = merged.conflicts
    assert [result.outcome for result in conflict.results] == [worst, Outcome.PASS]
    assert ([result.outcome for result in merged.results], merged.exit_code) == ([worst], code)


def test_a_conflict_that_one_rule_allows_is_expected():
    both = runs({"a": "pass"}, [X86]) + runs({"a": "crash"}, [X86])
    merged = merge(replace(run, results=(replace(run.results[0], reason="flaky"),)) for run in both)
    assert (len(merged.conflicts), merged.exit_code) == (1, 0)


def test_a_rerun_with_the_same_outcome_is_no_conflict():
    (run,) = runs({"a": "pass"}, [X86])
    again = replace(run, results=(replace(run.results[0], seconds=9.0, cached=True),))
    assert (merge([again, run]).results, merge([again, run]).conflicts) == (list(run.results), [])


def test_shards_may_differ_in_cpu_but_not_in_build():
    plan = Plan((X86,), ())
    infos = [CellInfo(X86, cpu="A", versions={"tvm": "1"}), CellInfo(X86, cpu="B", versions={"tvm": "2"})]
    merged = merge(CellRun(info, plan, ()) for info in infos)
    assert merged.cells[0].cpu == "A; B"
    assert [conflict.message for conflict in merged.conflicts] == ["Files differ in its tvm: 1 and 2."]
