"""Runs in the preparing cell, and writes what the tests need from its torch and onnx as JSON."""

import hashlib
import importlib
import json
import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import torch

from harness import tensors
from harness.cases import CaseError
from harness.kinds.torch import torch_case
from harness.suites import opinfo, sweeps
from harness.suites.opinfo import database, samples, selection
from harness.suites.opinfo.database import Sample
from harness.suites.quick import QUICK

STRIDE = 12  # freezing everything twice would take two minutes


def frozen(suite, step):
    module = importlib.import_module(f"harness.suites.{suite}")
    recipes = dict(module.cases())
    names = [*QUICK[suite.replace("_", "-")], *list(recipes)[::STRIDE]]
    if suite == "onnx_node":
        names += ["test_bernoulli", "test_training_dropout", "test_training_dropout_zero_ratio"]
        names += [
            "test_sequence_insert_at_back",
            "test_cast_FLOAT_to_INT4",
            "test_string_concat",
            "test_reduce_l1_empty_set_expanded",
        ]
    found = {}
    for name in names[::step]:
        case = recipes[name]()
        found[name] = {
            "digest": hashlib.sha256(case.pack()).hexdigest(),
            "skip": case.skip,
            "notes": case.notes,
            "operators": case.operators,
            "stored": all(data.outputs for data in case.data_sets),
        }
    return {"names": list(recipes), "cases": found}


def torch_sweeps():
    """Whether each gives tensors that the judge can read. A call that torch refuses ends the script."""
    found = {}
    for name, recipe in sweeps.cases():
        if "/torch" in name:
            case = recipe()
            given = torch_case.thaw(case)(*torch_case.to_torch(tensors.decode(case.data_sets[0].inputs)))
            found[name] = all(
                tensors.feedable(leaf.dtype) for leaf in tensors.flatten(torch_case.to_numpy(given))
            )
    return found


def refusals():
    x, twice = torch.tensor([3.0, 1.0, 2.0]), torch.tensor([0, 0])
    tried = {
        "fit": Sample("sort", (x,), {}, x.sort),
        "ties": Sample("sort", (torch.ones(3),), {}, torch.ones(3).sort),
        "twice": Sample("scatter", (x, 0, twice, x), {}, lambda: x.scatter(0, twice, x)),
        "signs": Sample("linalg.svd", (x.diag(),), {}, lambda: torch.linalg.svd(x.diag())),
        "random": Sample("poisson", (x,), {}, lambda: torch.poisson(x)),
        "in-place": Sample("neg_", (x,), {}, x.neg),
        "refused": Sample("sum", (x, 5), {}, x.sum),
        "other-op": Sample("sin", (x,), {}, x.cos),
        "complex": Sample("fft.fft", (x,), {}, lambda: torch.fft.fft(x)),
        "no-literal": Sample("add", (x, 1j), {}, lambda: x + 1j),
    }
    found = dict.fromkeys([*tried, "renamed"], "")
    for name, sample in tried.items():
        try:
            samples.freeze(sample)
        except samples.Unfit as error:
            found[name] = str(error)
    try:
        opinfo._freeze("add/float32/0/t9x9x9")
    except CaseError as error:
        found["renamed"] = str(error)
    return found


def chosen_again():
    """The samples of a few operators. TVM has no converter for the last."""
    with patch.object(database, "operators", lambda: ["F.elu", "add", "zeros_like", "special.airy_ai"]):
        selection.main(Path("chosen.py"))
    return runpy.run_path("chosen.py")["NAMES"].split()


destination, order = sys.argv[1:]
facts = {suite: frozen(suite, 1 if order == "forward" else -1) for suite in ("onnx_node", "opinfo", "sweeps")}
if order == "forward":
    facts |= {"torch_sweeps": torch_sweeps(), "refusals": refusals(), "chosen_again": chosen_again()}
    torch.backends.mkldnn.enabled = True  # raises if importing OpInfo has left the flags frozen
Path(destination).write_text(json.dumps(facts))
