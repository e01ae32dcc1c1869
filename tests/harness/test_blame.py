import pytest

from harness import tensors
from harness.blame import Stages, StoppedError
from harness.results import Stage


def outcome_of(error, stage=Stage.IMPORT):
    with pytest.raises(StoppedError) as stopped, Stages(lambda _: None).of_tvm(stage):
        raise error
    return stopped.value.result


def test_only_a_missing_converter_is_unsupported():
    missing = "The following operators are not supported for frontend ONNX: DFT"
    assert outcome_of(NotImplementedError(missing)).outcome == "unsupported"
    assert outcome_of(NotImplementedError("cubic mode is not supported")).outcome == "error"
    assert outcome_of(NotImplementedError(missing), Stage.COMPILE).outcome == "error"


def test_relays_message_is_found_after_its_trace():
    text = 'Traceback (most recent call last):\n  1: tvm::Foo()\n  File "a.cc", line 3\nTVMError: bad axis'
    assert outcome_of(RuntimeError(text)).message == "RuntimeError: TVMError: bad axis"


def test_an_operators_description_does_not_crowd_out_the_message():
    operator = 'ir.Op(span=None, name="relax.take", arguments=(ir.ArgumentInfo(name="x")), support_level=10)'
    assert (
        outcome_of(TypeError(f"{operator} expects floats")).message == "TypeError: relax.take expects floats"
    )


def test_memory_that_tvm_is_refused_may_be_its_own_fault_or_the_limits():
    refused = outcome_of(RuntimeError("std::bad_alloc"), Stage.RUN)
    assert (refused.outcome, refused.transient) == ("error", False)
    assert "TVM asked for a wrong size" in refused.message
    assert "`memory-gb`" in refused.message


def test_our_own_exception_is_never_tvms():
    with pytest.raises(TypeError), Stages(lambda _: None).of_tvm(Stage.RUN):
        tensors.encode(object())


def test_a_full_disk_is_never_tvms():
    with pytest.raises(RuntimeError), Stages(lambda _: None).of_tvm(Stage.RUN):
        raise RuntimeError("Compilation error: No space left on device")
