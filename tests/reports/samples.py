"""Small runs for the report's tests."""

from harness.results import (
    Accuracy,
    BuildName,
    Element,
    ErrorMap,
    Evidence,
    LayerError,
    Location,
    LocationKind,
    Mode,
    NativePart,
    Outcome,
    Result,
    ScriptRun,
    Stage,
)
from reports.junit.own_format import write_runs
from reports.merge import merge
from reports.run import CellInfo, CellRun, Plan

VERSIONS = {"tvm19": "0.19.0.12", "tvm25": "0.25.0.post1", "tvm26": "0.26.0", "tvm27": "0.27.0.post1"}
EIGHT = tuple(f"{stack}-{arch}" for stack in VERSIONS for arch in ("x86_64", "aarch64"))
X86, ARM = EIGHT[-2:]
HOSTILE = (
    "</script><img src=x onerror=alert(1)> ]]> [red]*a*|`b` \x1b[31m\x00\r\n::error::x \udcff\uffff\u202e"
)

FULL = Result(
    Outcome.WRONG_VALUE,
    message="18 of 27 elements are wrong",
    stage=Stage.JUDGE,
    detail="Traceback\n\tline 1",
    evidence=Evidence(
        output="y",
        dtype="float32",
        shape=(1, 3, 2, 3),
        elements=18,
        differing=4,
        wrong=3,
        nan_mismatches=1,
        inf_mismatches=2,
        max_error=0.2908814,
        tvm_ulp=6700.5,
        reference_ulp=0.5,
        arbiter="float64",
        worst=(Element((0, 1, 1, 2), "0.125", "nan", "0.4158814"),),
        error_map=ErrorMap(2, 3, "000019"),
    ),
    with_arbiter=True,
    reference="ONNX Runtime 1.32.0",
    tvm_hash="aa",
    reference_hash="bb",
    vector="sve",
    notes=("bound input axes",),
    seconds=0.123456789,
    data_set=1,
    wrong_elements=18,
    reached_outside=True,
    output=1,
    reference_source="stored",
    reference_build=BuildName("plainest"),
    raised_at="op.py:7",
    test_file="test_a.py",
    collected="cc",
    library_hash="dd",
    same_library=True,
    foreseen="it is marked xfail",
    transient=True,
    case="full",
    cell=ARM,
    suite="seeds",
    kind="onnx",
    operators=("RoiAlign", "Cast"),
    digest="d",
    mode=Mode.CROSS,
    cross_outcome=Outcome.PASS,
    seen=(Outcome.PASS, Outcome.WRONG_VALUE),
    cached=True,
    expected=False,
    reason="no rule allows a pass",
    issue="apache/tvm#11383",
    rerun=("--suite", "seeds", "-k", "it's full"),
    varies=True,
    build_fault=True,
    made_up=True,
    users_library=True,
    native_part=NativePart.JUDGE,
    unscheduled=Outcome.PASS,
    accuracy=(Accuracy("y", "ee", 1.5, 2.5, 40.0, 30.0),),
    layer_errors=(LayerError(2, "Relu", HOSTILE, 0.0024),),
    reduced="g (float x) => (float y) { y = Neg(x) }",
    build=BuildName("fusing", ("FuseOps(2)",)),
    location=Location(LocationKind.ALONE, 9, 2, "Relu", HOSTILE),
    script=ScriptRun(
        Outcome.FAILED, "line 3", "assert ok", "1.0\n", ("nd",), Outcome.WRONG_VALUE, "It is wrong.", 1
    ),
)


def cell(name, **fields):
    stack, arch, *profile = name.split("-")
    return CellInfo(name, stack, arch, "".join(profile), **{"versions": {"tvm": VERSIONS[stack]}, **fields})


def result(case, cell, outcome="pass", **fields):
    usual = {"operators": ("Add",), "digest": "d", "rerun": ("-k", case)}
    return Result(Outcome(outcome), case=case, cell=cell, **{**usual, **fields})


def runs(table, cells=(X86, ARM), shards=1):
    """`table` gives each case's outcomes, one a cell. A final ! makes one unexpected."""
    plan = Plan(tuple(cells), tuple(sorted(table)), shards, named=())
    made = []
    for column, name in enumerate(cells):
        for shard in range(1, shards + 1):
            words = {case: table[case].split()[column] for case in plan.share(shard)}
            results = [result(case, name, w.rstrip("!"), expected=w[-1] != "!") for case, w in words.items()]
            made.append(CellRun(cell(name), plan, tuple(results), shard))
    return made


def report(table, cells=(X86, ARM)):
    return merge(runs(table, cells))


def report_of(*results):
    names = tuple(dict.fromkeys(result.cell for result in results))
    return merge(
        CellRun(cell(name), Plan(names, ()), tuple(r for r in results if r.cell == name)) for name in names
    )


def save(folder, runs):
    """Lay the runs out as CI artifacts, one folder each, and return their files."""
    paths = [folder / f"{run.cell.id}-{run.shard}" / "cells" / f"{run.cell.id}.xml" for run in runs]
    for run, path in zip(runs, paths, strict=True):
        write_runs([run], path)
    return paths
