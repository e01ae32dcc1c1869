"""Saves a function of Paddle's API as an inference model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import paddle

from harness import tensors
from harness.casefiles.data.model_data import ModelData
from harness.cases import Frozen
from harness.kinds.paddle import paddle_files
from harness.tensors import Array


def weight(values: Array) -> Any:
    """For the function that `freeze` is saving: a parameter with these values."""
    start = paddle.nn.initializer.Assign(values)
    return paddle.static.create_parameter(list(values.shape), values.dtype.name, default_initializer=start)


def freeze(function: Callable[..., Any], *inputs: Array) -> Frozen:
    paddle.disable_signal_handler()
    paddle.enable_static()
    main, start = paddle.static.Program(), paddle.static.Program()
    feed = {f"x{number}": array for number, array in enumerate(inputs)}
    with paddle.static.program_guard(main, start), paddle.utils.unique_name.guard():
        fed = [paddle.static.data(name, array.shape, array.dtype.name) for name, array in feed.items()]
        fetched = tensors.flatten(function(*fed))
        program = paddle.static.normalize_program(main, fed, fetched)
    for operator in program.global_block().ops:
        operator._remove_attr("op_callstack")  # the Python stack that made it, with this machine's paths
    weights = b""
    if start.global_block().ops:
        executor = paddle.static.Executor(paddle.CPUPlace())
        with paddle.static.scope_guard(paddle.static.Scope()):
            executor.run(start)
            weights = paddle.static.io._serialize_persistables(program, executor)
    return paddle_files.freeze(program.desc.serialize_to_string(), weights, ModelData([feed], [None]))
