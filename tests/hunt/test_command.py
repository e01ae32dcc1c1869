"""A hunt in real cells, over graphs whose faults in TVM 0.27 are known."""

import json

import numpy as np
import onnx.parser
import pytest

from harness.kinds.onnx import onnx_case
from harness.results import Outcome, Result
from matrix.hunt import findings
from matrix.hunt.options import HuntOptions
from matrix.hunt.session import hunt_among

X = np.random.RandomState(0).standard_normal((1, 1, 3, 3)).astype("float32")
GRAPHS = [
    "a = Neg(x) y = Abs(a)",
    'a = Tanh(x) y = Resize<mode = "linear">(a, , scales)',
    'a = Resize<mode = "linear">(x, , scales) y = Neg(a)',
    "one = Constant<value_float = 1.0>() y = Add(x, one)",
]
RULE = 'format = 1\n[[rule]]\ncases = "hunt/wrong-value-resize"\noutcome = "wrong-value"\nreason = "Seen."\n'


def graph(_, number, avoided):
    model = onnx.parser.parse_model(
        f"""<ir_version: 8, opset_import: ["": 17]> g (float[1, 1, 3, 3] x) => (float[1, 1, ?, ?] y)
        <float[4] scales = {{1, 1, 0.75, 0.75}}> {{ {GRAPHS[number]} }}"""
    )
    return onnx_case.freeze(model, [{"x": X}])


@pytest.mark.cells
def test_failures_become_findings_and_only_a_new_one_fails_the_hunt(tmp_path):
    def hunted(out, **more):
        code = hunt_among(
            graph,
            HuntOptions(cell=["tvm27-x86_64"], graphs=4, engine="local", jobs=1, out=tmp_path / out, **more),
        )
        return code, json.loads((tmp_path / out / "findings.json").read_text())

    code, index = hunted("first")
    assert (code, index["format"], index["graphs"], index["compared"]) == (1, 1, 4, 3)
    assert ("Loop" in index["avoided"], "Add" in index["avoided"]) == (True, False)
    new, known = index["findings"]
    assert (new["name"], new["operators"], new["known"]) == ("wrong-value-resize", ["Resize"], False)
    assert new["graphs"] == ["graphs/0/00001", "graphs/0/00002"]
    assert new["cells"] == ["tvm27-x86_64", "tvm27-x86_64-fused"]
    assert (known["outcome"], known["operators"], known["known"]) == ("error", ["Constant"], True)
    assert len(onnx.load(tmp_path / "first/findings/wrong-value-resize/case/model.onnx").graph.node) == 1
    report = json.loads((tmp_path / "first/results.json").read_text())
    [shown] = {result["reduced"] for result in report["results"] if result["outcome"] == "wrong-value"}
    assert (report["exit_code"], "Resize" in shown, "Tanh" in shown) == (1, True, False)

    (tmp_path / "known.toml").write_text(RULE)
    code, index = hunted("second", expectations=[tmp_path / "known.toml"], shard="3/4")
    assert (code, index["graphs"]) == (0, 1)
    assert [(found["graphs"], found["known"]) for found in index["findings"]] == [(["graphs/0/00002"], True)]


def test_exceptions_share_a_name_only_if_they_differ_in_no_more_than_their_values():
    messages = [
        "'Var' has no attribute 'value' at t1",
        "'Var' has no attribute 'value' at t12",
        "'Call' has no attribute 'data' at t1",
    ]
    one, same, other = (findings.name_by_message(Result(Outcome.ERROR, message)) for message in messages)
    assert one == same != other


@pytest.mark.parametrize(
    "wrong", [("--graphs", "0"), ("--graphs", "1", "--avoid", "Rleu"), ("--graphs", "1", "--shard", "3/2")]
)
def test_a_wrong_call_is_refused(cli, wrong):
    assert cli("hunt", "--cell", "tvm27-x86_64", *wrong).code == 2
