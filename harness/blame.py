"""Decides whose fault an exception is: TVM's, torch's, or ours."""

from __future__ import annotations

import re
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from harness.machine import local_paths
from harness.results import BuildName, Outcome, Result, Stage

CASE_FILE = "<case.py>"  # what tracebacks call a user's model
_OURS = str(Path(__file__).parent)
_NO_CONVERTER = re.compile(
    r"operators are not (supported for frontend|implemented)|Unsupported function types?|"
    r"opset version \d+ of \S+ not implemented|Operator \S+ not implemented|"
    r"is not implemented in ONNX codegen|"
    # TFLite's frontends: for an operator, for its quantised form, and for one that is not built in.
    r"operators are (not supported in frontend|likely to have dynamic range)|"
    r"^OpNotImplemented: .*\b[Qq]uantized\b|TFLite operator with code|Custom operators are currently not"
)
_OPERATOR = re.compile(r'ir\.Op\(span=None.*?name="([\w.]+)".*?support_level=\d+[^)]*\)')
# Protobuf cannot parse or write a sound model, too, when it is refused memory.
_OUT_OF_MEMORY = re.compile(
    r"MemoryError|bad_alloc|[Cc]annot allocate memory|Failed to allocate|"
    r"DecodeError: Error parsing message|EncodeError: Failed to serialize"
)
MORE_MEMORY = "Memory ran out. Raise `memory-gb` in the configuration."
_WHY_REFUSED = "Either TVM asked for a wrong size, or the model needs more than `memory-gb` allows."
_DETAIL = 2500  # characters


class StoppedError(Exception):
    """An early end of a case, which carries its result."""

    def __init__(self, result: Result) -> None:
        self.result = result


class Stages:
    """The tracker of a case's stages. It tells the host of each, so that a crash or a hang has an owner."""

    def __init__(
        self, announce: Callable[[Stage], None], begin_build: Callable[[BuildName], None] = lambda _: None
    ) -> None:
        self.enter = announce
        self.begin_build = begin_build  # names the one in hand, where a case has several

    @contextmanager
    def of_tvm(self, stage: Stage) -> Iterator[None]:
        self.enter(stage)
        try:
            yield
        except BaseException as error:
            frames = traceback.extract_tb(error.__traceback__)
            if _is_ours(error):
                raise
            if any(frame.name == "run_decompositions" for frame in frames):  # TVM calls it, torch fails
                raise _untraceable(error) from None
            message = first_lines(error)
            missing = stage is Stage.IMPORT and _NO_CONVERTER.search(message)
            if missing:
                raise StoppedError(Result(Outcome.UNSUPPORTED, message, stage)) from None
            raised_at = f"{Path(frames[-1].filename).name}:{frames[-1].lineno}"
            failed = Result(Outcome.ERROR, message, stage, _trace(error), raised_at=raised_at)
            if is_out_of_memory(message):
                failed = replace(
                    failed, message=f"{message}. {_WHY_REFUSED}", transient=isinstance(error, MemoryError)
                )
            raise StoppedError(failed) from None

    @contextmanager
    def of_torch(self) -> Iterator[None]:
        self.enter(Stage.TRACE)
        try:
            yield
        except BaseException as error:
            if _is_ours(error) and not _raised_by_case(error):
                raise
            raise _untraceable(error) from None


def is_out_of_memory(exception: str) -> bool:
    """From an exception's type and text, since each library has its own way to say so."""
    return bool(_OUT_OF_MEMORY.search(exception))


def first_lines(error: BaseException) -> str:
    """An exception in one line. Relay puts its message after a C++ trace."""
    lines = str(error).strip().splitlines()
    if any(line.startswith(("Traceback (most recent", "Stack trace")) for line in lines):
        lines = [
            line for line in lines if line.strip() and not line.startswith((" ", "Traceback", "Stack trace"))
        ]
    text = " ".join(_normalised(" ".join(lines)).split())
    text = _OPERATOR.sub(r"\1", text)
    name = type(error).__name__
    return (text if text.startswith(name) else f"{name}: {text}".removesuffix(": "))[:400]


def _is_ours(error: BaseException) -> bool:
    """Raised by the harness, or by the cell: a full disk or a missing compiler is not TVM's doing."""
    raised_in = traceback.extract_tb(error.__traceback__)[-1].filename
    return (
        raised_in.startswith(_OURS) or isinstance(error, OSError) or "No space left on device" in str(error)
    )


def _raised_by_case(error: BaseException) -> bool:
    """A model's own code may well open a file that is not there."""
    return any(frame.filename == CASE_FILE for frame in traceback.extract_tb(error.__traceback__))


def _untraceable(error: BaseException) -> StoppedError:
    message = f"torch cannot trace the model for TVM: {first_lines(error)}"
    return StoppedError(
        Result(Outcome.SKIPPED, message, Stage.TRACE, transient=isinstance(error, MemoryError))
    )


def _trace(error: BaseException) -> str:
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(_OURS)
    ]
    lines = [f'  File "{frame.filename}", line {frame.lineno}, in {frame.name}\n' for frame in frames[-12:]]
    return _normalised("".join(lines + traceback.format_exception_only(error)))[-_DETAIL:]


def _normalised(text: str) -> str:
    """Folders, addresses and times differ between machines and runs, and say nothing of the fault."""
    return re.sub(r"\b0x[0-9a-f]{8,}\b|\[\d\d:\d\d:\d\d\] ", "", local_paths.remove(text))
