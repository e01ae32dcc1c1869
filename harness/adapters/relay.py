"""TVM up to 0.19."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import tvm
from tvm import relay
from tvm.contrib import graph_executor

from harness.adapters import Runner, llvm
from harness.cases import Api
from harness.protocol import Library, Settings
from harness.tensors import BFLOAT16, Array


@dataclass(frozen=True)
class RelayExecutable:
    """A built Relay model. It has the VM only if it must, as that compiles wide kernels far more slowly."""

    mod: Any  # the runtime module, by the name that TVM's own executables have for it
    parameters: list[str]
    uses_vm: bool


class Relay:
    """The adapter that builds at `opt_level=3` and runs on the graph executor or the Relay VM."""

    api = Api.RELAY
    folds_constants = True
    guards_memory = False

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        for name in ("autotvm", "te_compiler", "strategy"):  # they warn of every untuned operator
            logging.getLogger(name).setLevel(logging.ERROR)

    def compile(self, module: Any) -> RelayExecutable:
        return compile_module(module, llvm.target(self._settings))

    def runner(self, compiled: RelayExecutable) -> Runner:
        return load(compiled)

    def save(self, compiled: RelayExecutable) -> Library:
        code = llvm.save(compiled.mod, self._settings.target_arch)
        return {"code": code, "parameters": compiled.parameters, "uses_vm": compiled.uses_vm}

    def restore(self, library: Library) -> Runner:
        return self.runner(
            RelayExecutable(llvm.restore(library["code"]), library["parameters"], library["uses_vm"])
        )

    def open(self, path: Path, inputs: Sequence[str]) -> Runner:
        module = tvm.runtime.load_module(str(path))
        if module.type_key == "relax.Executable":
            from harness.adapters.builds import of_tensors

            return of_tensors(tvm.relax.VirtualMachine(module, tvm.cpu(), memory_cfg="naive")["main"])
        if module.type_key == "VMExecutable":
            return load(RelayExecutable(module, list(inputs), uses_vm=True))
        # The executor ignores an input whose name it does not know, so those are given by position.
        graph = graph_executor.GraphModule(module["default"](tvm.cpu()))
        own = [str(name) for name in graph.get_input_info()[0]]
        names = list(inputs) if set(own) == set(inputs) else sorted(own, key=graph.get_input_index)
        if len(names) != len(inputs):
            raise ValueError(f"it takes {len(names)} inputs, and the model has {len(inputs)}")
        run = load(RelayExecutable(module, names, uses_vm=False))
        return lambda given: run(dict(zip(names, given.values(), strict=True)))


def compile_module(module: Any, target: Any) -> RelayExecutable:
    program, weights = module
    program = relay.transform.InferType()(relay.transform.DynamicToStatic()(program))
    names = [str(item.name_hint) for item in program["main"].params if item.name_hint not in weights]
    with tvm.transform.PassContext(opt_level=3):
        if _needs_vm(program["main"]):
            return RelayExecutable(relay.vm.compile(program, target, params=weights).mod, names, uses_vm=True)
        return RelayExecutable(relay.build(program, target, params=weights).module, names, uses_vm=False)


def load(compiled: RelayExecutable) -> Runner:
    def wanted(inputs: Mapping[str, Array]) -> dict[str, Any]:
        return {name: _to_tvm(inputs[name]) for name in compiled.parameters}

    if compiled.uses_vm:
        executable = tvm.runtime.vm.Executable(compiled.mod)
        machine = tvm.runtime.vm.VirtualMachine(executable, tvm.cpu(), memory_cfg="naive")
        return lambda inputs: _to_numpy(machine.invoke("main", *wanted(inputs).values()))
    graph = graph_executor.GraphModule(compiled.mod["default"](tvm.cpu()))

    def run(inputs: Mapping[str, Array]) -> Any:
        graph.run(**wanted(inputs))
        return [_to_numpy(graph.get_output(index)) for index in range(graph.get_num_outputs())]

    return run


def _needs_vm(function: Any) -> bool:
    """The graph executor has no dynamic shapes, control flow or lists."""
    found = []

    def visit(node: Any) -> None:
        control = isinstance(node, relay.If | relay.Let | relay.Match | relay.GlobalVar | tvm.ir.Constructor)
        if control or (isinstance(node, relay.Call | relay.Var) and relay.ty.is_dynamic(node.checked_type)):
            found.append(node)

    relay.analysis.post_order_visit(function, visit)
    return bool(found)


def _to_tvm(value: Array) -> Any:
    """Relay knows bfloat16 only as the 16 bits of it."""
    if value.dtype == BFLOAT16:
        return tvm.nd.empty(value.shape, "bfloat16").copyfrom(value.view(np.uint16))
    return tvm.nd.array(value)


def _to_numpy(value: Any) -> Any:
    if not isinstance(value, tvm.nd.NDArray):
        return [_to_numpy(item) for item in value]
    return value.numpy().view(BFLOAT16) if value.dtype == "bfloat16" else value.numpy()
