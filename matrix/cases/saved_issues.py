"""Finds the Python in an issue that was saved as Markdown. Logs and printed IR are fenced there too."""

from __future__ import annotations

import ast
import builtins
import re
import symtable
import textwrap
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from markdown_it import MarkdownIt

from harness.casefiles import companions, limits
from harness.casefiles.folders import head_text
from harness.cases import CaseError
from harness.text import decode
from reports.text.wording import listing

_PYTHON = re.compile(r"(py(thon)?3?)?", re.IGNORECASE)  # a fence's language. Many name none
_IMPORT = re.compile(r"^\s*(import \w|from [\w.]+ import )", re.MULTILINE)
_USES_TVM = re.compile(r"\b(import ([\w. ]+, *)*|from )tvm\b")
_STEPS = re.compile(r"reproduc|repro\b", re.IGNORECASE)
_GIVEN = {*dir(builtins), "__file__"}


@dataclass(frozen=True)
class IssueCode:
    """The script that an issue's blocks of code make."""

    source: str  # each line has the number that it has in the Markdown
    description: str


@dataclass(frozen=True)
class _Block:
    line: int  # of its first line of code
    text: str
    heading: str

    @property
    def place(self) -> str:
        return f"{self.line} to {self.line + len(self.text.splitlines()) - 1}"

    @property
    def imports(self) -> set[str]:
        return companions.imported_packages({"block.py": self.text.encode()})


def is_issue(path: Path) -> bool:
    return path.suffix.lower() in (".md", ".markdown") and path.is_file()


def has_script(path: Path) -> bool:
    """Whether a file that was not asked for by name is an issue whose Python uses TVM."""
    blocks = _blocks(head_text(path, limits.SOURCE_BYTES)) if is_issue(path) else ()
    return any(_USES_TVM.search(block.text) for block in blocks)


def read(file: Path) -> IssueCode:
    """The blocks that import something, and those that go on from them, as one script."""
    blocks = list(_blocks(decode(limits.read_bytes(file, limits.SOURCE_BYTES), "replace")))
    steps = [block for block in blocks if _STEPS.search(block.heading)]
    if any(_USES_TVM.search(block.text) for block in steps):
        blocks = blocks[: blocks.index(steps[-1]) + 1]  # what follows is fixes and workarounds
    else:
        steps = blocks
    chosen = _program(file, steps, blocks)
    lines: list[str] = []
    for block in chosen:
        lines += [""] * (block.line - 1 - len(lines)) + block.text.split("\n")[:-1]
    return IssueCode(
        "\n".join(lines) + "\n", f"its Python is at lines {listing([block.place for block in chosen])}."
    )


def _blocks(text: str) -> Iterator[_Block]:
    """HTML is off, since people put a fence right under <details>."""
    heading = ""
    tokens = MarkdownIt("commonmark", {"html": False}).parse(text)
    for token, following in zip(tokens, [*tokens[1:], None], strict=False):
        if token.type == "heading_open" and following and (token.tag <= "h3" or not _STEPS.search(heading)):
            heading = following.content
        elif token.type in ("fence", "code_block") and token.map:
            code = textwrap.dedent(token.content.replace("\xa0", " ")).rstrip("\n") + "\n"
            language = re.match(r"\s*(\w*)", token.info)
            if (language and _PYTHON.fullmatch(language[1])) or re.search(r"(?m)^(import|from) tvm\b", code):
                yield _Block(token.map[0] + (2 if token.type == "fence" else 1), code, heading)


def _program(file: Path, steps: list[_Block], blocks: list[_Block]) -> list[_Block]:
    chosen: list[_Block] = []
    defined: set[str] = set()
    for block in steps:
        try:
            gives, needs = _names(block.text)
        except SyntaxError as error:
            if _IMPORT.match(re.sub(r"(?m)^\s*#.*\n", "", block.text)):
                line = block.line + (error.lineno or 1) - 1
                raise CaseError(
                    f"{file}: syntax error at line {line}: {error.msg}. Correct the file."
                ) from None
            continue
        if block.imports or (needs <= defined and _is_statements(block, needs)):
            # What it lacks may stand in any earlier block, such as the model under "Description".
            for earlier in reversed(blocks[: blocks.index(block)]):
                if earlier not in chosen and (given := _gives(earlier)) & (needs - defined):
                    chosen.append(earlier)
                    defined |= given
            chosen.append(block)
            defined |= gives
    if not any(block.imports for block in chosen):
        raise CaseError(
            f"{file}: it has no block of Python that imports anything. Put the script between ``` lines."
        )
    return sorted(chosen, key=lambda block: block.line)


def _gives(block: _Block) -> set[str]:
    try:
        return _names(block.text)[0]
    except SyntaxError:
        return set()


def _is_statements(block: _Block, needs: set[str]) -> bool:
    """Printed values parse as Python too, but use none of the script's names."""
    body = companions.parse(block.text).body
    return bool(needs) or any(isinstance(node, ast.Assign | ast.FunctionDef | ast.ClassDef) for node in body)


def _names(code: str) -> tuple[set[str], set[str]]:
    """The global names that it defines, and those that it uses besides."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        tables = [symtable.symtable(code, "block", "exec")]
    gives = {each.get_name() for each in tables[0].get_symbols() if each.is_assigned() or each.is_imported()}
    for table in tables:
        tables += table.get_children()
    used = {each.get_name() for table in tables for each in table.get_symbols() if each.is_global()}
    return gives, used - gives - _GIVEN
