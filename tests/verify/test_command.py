"""Real bugs in real cells. The patches are made here, from the installed wheels."""

import json
import zipfile
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from playwright.sync_api import expect

from harness import tensors
from harness.suites import seeds
from tests.edits import REGRESSIONS, edited, installed, write_diff

ROI_ALIGN = "seeds/19501-roi-align-half-pixel"
DIVISOR_BUG = REGRESSIONS / "14795-avgpool-divisor"

HALF_PIXEL = (
    "relay/frontend/onnx.py",
    ["class RoiAlign(", "batch_indices = _op.expand_dims("],
    """\
        if attr.get("coordinate_transformation_mode") == b"half_pixel":
            rois = rois - _expr.const(0.5 / spatial_scale, infer_type(rois).checked_type.dtype)
""",
)
DIVISOR = (
    "relax/frontend/torch/base_fx_graph_translator.py",
    ["def _avg_pool2d(self", "return self._avg_pool2d_impl("],
    """\
        divisor = args[6] if len(args) > 6 else kwargs.get("divisor_override")
        if divisor is not None and not ceil_mode:
            window = (list(kernel_size) * 2)[:2] if not isinstance(kernel_size, int) else [kernel_size] * 2
            mean = self._avg_pool2d_impl(x, kernel_size, stride, padding, False, True)
            scale = relax.const(window[0] * window[1] / divisor, x.ty.dtype)
            return self.block_builder.emit(relax.op.multiply(mean, scale))
""",
)
# Right where the divisor is given, and wrong where it is not.
CARELESS_DIVISOR = (*DIVISOR[:2], DIVISOR[2].replace('kwargs.get("divisor_override")', "1"))
# Right on AArch64, and further off on x86-64, whose results are the cheaper to repeat.
LOPSIDED_HALF_PIXEL = (
    *HALF_PIXEL[:2],
    HALF_PIXEL[2].replace("0.5 /", '(-1 if __import__("platform").machine() == "x86_64" else 0.5) /'),
)

# Right at one try and wrong at the next.
FLAKY_HALF_PIXEL = (
    *HALF_PIXEL[:2],
    """\
        with open(__import__("tempfile").gettempdir() + "/tries", "a") as tries:
            attr = {**attr, "coordinate_transformation_mode": b"" if tries.tell() % 2 else b"half_pixel"}
            tries.write("x")
"""
    + HALF_PIXEL[2],
)


@pytest.fixture
def patch(tmp_path):
    return partial(write_diff, tmp_path)


@pytest.fixture
def verify(cli):
    def run(*arguments):
        done = cli("verify", "--engine", "local", *arguments)
        print(done.text)
        verdict = done.out / "verdict.json"
        return done.code, json.loads(verdict.read_text()) if verdict.exists() else {}, done.text

    return run


def outcomes(record, case):
    return [(item["before"], item["after"]) for item in record["results"] if item["case"] == case]


@pytest.fixture(scope="module")
def roi_align(new_cli):
    """Two attempts at 19501 on both architectures: a lopsided patch, and then the fix."""
    cli, attempts = new_cli(), []
    for edit in (LOPSIDED_HALF_PIXEL, HALF_PIXEL):
        options = ("--engine", "local", "--stack", "tvm19", "-k", "19501", "--neighbours", "0")
        done = cli("verify", "--patch", write_diff(cli.folder, "tvm19", edit), *options)
        print(done.text)
        attempts.append(replace(done, out=done.out.rename(cli.folder / f"attempt-{len(attempts)}")))
    return attempts


@pytest.mark.cells
def test_19501_is_fixed_on_one_architecture_and_then_on_both(roi_align):
    lopsided, fix = roi_align
    record = json.loads((lopsided.out / "verdict.json").read_text())
    assert (lopsided.code, record["verdict"]) == (1, "regressed")
    assert outcomes(record, ROI_ALIGN) == [("wrong-value", "wrong-value"), ("wrong-value", "pass")]
    assert "is fixed on AArch64 only" in lopsided.text

    record = json.loads((fix.out / "verdict.json").read_text())
    assert (fix.code, record["verdict"]) == (0, "fixed")
    assert outcomes(record, ROI_ALIGN) == [("wrong-value", "pass")] * 2
    assert all(item["before_cached"] for item in record["results"])
    assert record["change"]["sha256"] in (fix.out / "summary.md").read_text()


@pytest.mark.cells
def test_a_lucky_pass_is_no_fix_even_with_no_case_named(patch, verify, tmp_path):
    frozen = dict(seeds.cases())["19501-roi-align-half-pixel"]()
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/bug.onnx").write_bytes(frozen.model)
    np.savez(tmp_path / "mine/bug.npz", **tensors.decode(frozen.data_sets[0].inputs))
    (tmp_path / "mine.toml").write_text('format = 1\n[suites.mine]\npath = "mine"\n')
    options = ("--config", "mine.toml", "--suite", "mine", "--cell", "tvm19-x86_64", "--neighbours", "0")
    code, record, printed = verify("--patch", patch("tvm19", FLAKY_HALF_PIXEL), *options)
    assert (code, record["verdict"]) == (1, "not-fixed")
    assert "flaky (pass, wrong-value)" in printed


@pytest.mark.cells
def test_14795_is_fixed_from_a_checkout(verify, repository, tmp_path):
    before, after = edited("tvm27", DIVISOR)
    repository.write(f"python/tvm/{DIVISOR[0]}", "".join(before))
    repository.commit("The release")
    repository.write(f"python/tvm/{DIVISOR[0]}", "".join(after))
    repository.write("tests/python/test_divisor.py", "assert True\n")
    rule = 'cases = "14795-*"\noutcome = "wrong-value"\nreason = "The divisor is ignored."'
    (tmp_path / "known.toml").write_text(f"format = 1\n[[rule]]\n{rule}\n")
    code, record, _ = verify(
        *("--checkout", repository.root, "--base", "HEAD", "--case", DIVISOR_BUG, "--cell", "tvm27-x86_64"),
        *("--neighbours", "0", "--expectations", tmp_path / "known.toml"),
    )
    assert (code, record["verdict"]) == (0, "fixed")
    assert record["change"]["left_out"] == ["tests/python/test_divisor.py"]
    assert [item["case"] for item in record["stale_expectations"]] == [DIVISOR_BUG.name]


@pytest.mark.cells
def test_the_guard_catches_a_fix_that_breaks_another_torch_case(patch, verify, tmp_path):
    (tmp_path / "mine/plain").mkdir(parents=True)
    source = (DIVISOR_BUG / "case.py").read_text().replace(", divisor_override=3", "")
    (tmp_path / "mine/plain/case.py").write_text(source)
    (tmp_path / "mine.toml").write_text('format = 1\n[suites.mine]\npath = "mine"\n')
    code, record, _ = verify(
        *("--patch", patch("tvm27", CARELESS_DIVISOR), "--case", DIVISOR_BUG, "--cell", "tvm27-x86_64"),
        *("--config", "mine.toml", "--guard-suite", "mine", "--neighbours", "16"),
    )
    assert (code, record["verdict"], record["fixed"]) == (1, "regressed", [DIVISOR_BUG.name])
    assert {(item["before"], item["after"]) for item in record["results"] if item["worse"]} == {
        ("pass", "wrong-value")
    }


@pytest.mark.cells
def test_a_change_that_breaks_the_import_has_regressed(patch, verify):
    change = patch("tvm27", ("__init__.py", ["from ."], "raise ImportError('left in by mistake')\n"))
    code, record, printed = verify(
        "--patch", change, "-k", "19572", "--cell", "tvm27-x86_64", "--neighbours", "0"
    )
    assert (code, record["verdict"]) == (1, "regressed")
    assert "TVM can no longer be imported: ImportError: left in by mistake" in printed


@pytest.mark.cells
def test_the_wheel_of_027_fixes_20182_on_tvm26(verify, tmp_path):
    root = installed("tvm27")
    (info,) = root.glob("apache_tvm-*.dist-info")
    wheel = tmp_path / "my build" / f"{info.stem}-py3-none-manylinux_2_28_x86_64.whl"
    wheel.parent.mkdir()
    with zipfile.ZipFile(wheel, "w") as archive:
        for name in sorted(line.split(",")[0] for line in (info / "RECORD").read_text().splitlines()):
            if (root / name).is_file():
                archive.writestr(zipfile.ZipInfo(name), (root / name).read_bytes())
    options = ("--wheel", wheel, "-k", "20182", "--neighbours", "0")
    code, _, printed = verify(*options, "--stack", "tvm26")
    assert code == 2
    assert "Add a --wheel for aarch64" in printed
    code, record, _ = verify(*options, "--cell", "tvm26-x86_64")
    assert (code, record["verdict"]) == (0, "fixed")
    assert [record["cells"][0][half]["versions"]["tvm"][:4] for half in ("before", "after")] == [
        "0.26",
        "0.27",
    ]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((), "exactly one form"),
        (("--patch", "nowhere.diff"), "nowhere.diff: No such file"),
        (("--patch", "fix.diff", "--base", "main"), "with --checkout"),
    ],
)
def test_a_wrong_call_withdraws_the_earlier_proof(verify, tmp_path, arguments, cause):
    (tmp_path / "out").mkdir()
    earlier = {"format": 1, "verdict": "fixed", "exit_code": 0, "reasons": []}
    (tmp_path / "out/verdict.json").write_text(json.dumps(earlier, indent=1))
    code, record, printed = verify(*arguments)
    assert (code, record) == (2, {})
    assert cause in printed


# The last one: Playwright runs an event loop until the module ends, in which no layer could be installed.
@pytest.mark.cells
def test_a_reviewer_sees_on_the_page_which_architecture_got_worse_and_why(roi_align, visit):
    out = roi_align[0].out
    tab = visit(out)
    expect(tab.locator("h1")).to_have_text("Verdict: regressed")
    expect(tab.get_by_label("Changed files")).to_contain_text(HALF_PIXEL[0])
    rerun = "tvm-matrix verify --patch fix.diff --stack tvm19 --neighbours 0 -k 19501"
    expect(tab.locator("header .command code")).to_have_text(rerun)
    assert rerun in (out / "summary.md").read_text()
    expect(tab.locator("#section-change .why")).to_contain_text(
        [
            "tvm19-x86_64: wrong-value → wrong-value · WORSE: another wrong answer",
            "tvm19-aarch64: wrong-value → pass · was wrong-value",
        ]
    )
    tab.get_by_label("in tvm19-aarch64: wrong-value before, now pass").click()
    expect(tab.locator("#panel .before")).to_contain_text("18 of 18 elements are wrong")
