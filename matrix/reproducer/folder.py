"""The reproducer's files, and writing them without touching any other."""

from __future__ import annotations

import os
import re
from pathlib import Path

import jinja2

from harness.results import Outcome
from matrix import layers
from matrix.errors import UsageError
from matrix.reproducer import criterion, models
from matrix.reproducer.failure import Failure
from reports import escaping

SCRIPT = "repro.py"
REPORT = "bug-report.md"


def require_unused(out: Path) -> None:
    if os.path.lexists(out) and (not out.is_dir() or any(out.iterdir())):
        raise UsageError(f"{out} is in use, and nothing in it was touched. Give --out a new or empty folder.")


def write(failure: Failure, out: Path) -> None:
    """All of the files or none: half a reproducer would fail for the wrong reason."""
    content = files(failure)
    require_unused(out)  # again, since the case may have run for minutes
    try:
        out.mkdir(parents=True, exist_ok=True)
    except (NotADirectoryError, PermissionError) as error:
        raise UsageError(f"cannot write to {out}: {error.strerror}. Choose another --out.") from None
    ours = []
    try:
        for name, data in content.items():
            with (out / name).open("xb") as file:
                ours.append(out / name)
                file.write(data)
    except BaseException:
        for path in ours:
            path.unlink()
        raise


def files(failure: Failure) -> dict[str, bytes]:
    model, result = models.of(failure), failure.result
    evidence = result.evidence if result.outcome is Outcome.WRONG_VALUE else None
    mcpu = failure.cell.profile.mcpu
    facts = {
        "failure": failure,
        "result": result,
        "info": failure.info,
        "model": model,
        "torch": failure.case.kind == "torch",
        "compares": result.outcome.wrong,
        "target": {"kind": "llvm", "mcpu": mcpu} if mcpu else "llvm",
        "criterion": evidence and criterion.of(evidence),
        "position": evidence and _position(evidence.output, model.outputs),
    }
    templates = _templates()
    script = templates.get_template("repro.py.jinja").render(facts)
    report = templates.get_template("bug-report.md.jinja").render(facts, script=script)
    texts = {SCRIPT: script, REPORT: report, "requirements.txt": _requirements(failure)}
    return model.files | {name: text.encode() for name, text in texts.items()}


def _position(output: str, names: list[str]) -> int:
    """The judge calls an output by its name where it has one. Only an exported model's are not known."""
    return names.index(output) if output in names else int(output) if output.isdecimal() else 0


def _requirements(failure: Failure) -> str:
    """The cell's whole lock, since some of TVM's wheels do not declare all that they import."""
    stack = failure.cell.stack
    stacked = layers.of_cell(failure.config, failure.cell, failure.cell.arch)
    pins = {pin.name: pin.version for layer in stacked if layer.kind == "stack" for pin in layer.pins}
    if failure.case.kind == "torch":
        pins |= {"torch": stack.torch, "torchvision": stack.torchvision}
    lines = [f"{name}=={version}\n" for name, version in sorted(pins.items())]
    return "".join([f"# For Python {stack.python} on {failure.cell.arch} Linux.\n", *lines])


def _templates() -> jinja2.Environment:
    """Nothing here is HTML. Each template quotes users' text for its own language, with these filters."""
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("matrix.reproducer"),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    templates.filters |= {"python": ascii, "code": escaping.code, "prose": escaping.markdown, "block": _block}
    return templates


def _block(text: str, language: str = "text") -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{escaping.visible(text).rstrip()}\n{fence}"
