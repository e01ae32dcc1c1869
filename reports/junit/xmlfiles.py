"""Parsing XML as test tools really write it, and keeping what a damaged file still holds."""

from __future__ import annotations

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import cast
from xml.etree.ElementTree import Element, ParseError, XMLPullParser
from xml.parsers.expat import errors

from harness.text import decode
from reports.errors import ReportError

_ROOT = re.compile(r"(?:\s+|<\?.*?\?>|<!--.*?-->)*+<(!DOCTYPE\s+)?(?:[\w.-]+:)?([\w.-]+)[\s/>\[]", re.DOTALL)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_CONTROL_REFERENCE = re.compile(
    r"&#(?:x0*([0-8bcef]|1[0-9a-f])|0*([0-8]|1[124-9]|2[0-9]|3[01]));", re.IGNORECASE
)
_CUT_SHORT = {
    errors.codes[message]
    for message in (
        errors.XML_ERROR_NO_ELEMENTS,
        errors.XML_ERROR_UNCLOSED_TOKEN,
        errors.XML_ERROR_PARTIAL_CHAR,
        errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}

# A file's declaration is not believed, since a tool that converts a file leaves that as it was.
_AS_LATIN_1 = "tvm-matrix.latin-1"  # how a byte is read that is not UTF-8


def _as_latin_1(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("latin-1"), error.end


codecs.register_error(_AS_LATIN_1, _as_latin_1)


@dataclass(frozen=True)
class Document:
    """A parsed XML file, or as much as could be read of a damaged one."""

    root: Element | None  # None unless the file starts as JUnit
    damage: str = ""  # completes "the file ..."
    other: bool = False  # XML that has nothing to do with tests
    cut_short: bool = False


def parse(path: Path) -> Document:
    try:
        text = decode(path.read_bytes(), _AS_LATIN_1).lstrip()
    except OSError as error:
        raise ReportError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    if not text:
        return Document(None, "is empty")
    if start := _ROOT.match(text):
        if start[2] not in ("testsuites", "testsuite"):
            # One that holds tests in a form unknown to us must not be passed over in silence.
            other = "<testsuite" not in text and "<testcase" not in text
            return Document(None, f"is not JUnit XML: it starts with <{start[1] or ''}{start[2]}>", other)
        if start[1]:
            raise ReportError(
                f"{path} has a DOCTYPE, which JUnit needs none of and is unsafe to read. Remove it."
            )
    return _build(_without_controls(text))


def _without_controls(text: str) -> str:
    """XML forbids control characters, but tools copy coloured logs into it all the same."""
    text = _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text)
    return _CONTROL_REFERENCE.sub(lambda m: f"\\x{int(m[1], 16) if m[1] else int(m[2]):02x}", text)


def _build(text: str) -> Document:
    parser: XMLPullParser[Element] = XMLPullParser(("start", "end"))
    root = None
    unclosed: list[Element] = []
    try:
        parser.feed(text)
        for event, element in cast("Iterator[tuple[str, Element]]", parser.read_events()):
            if event == "end":
                unclosed.pop()
                continue
            element.tag = element.tag.rpartition("}")[2]
            root = element if root is None else root
            unclosed.append(element)
        parser.close()
    except ParseError as error:
        # Half a test case may have lost its failure, and would read as a pass.
        for parent, child in pairwise(unclosed):
            if child.tag in ("testcase", "properties"):
                parent.remove(child)
        if error.code in _CUT_SHORT:
            return Document(root, "is cut short", cut_short=True)
        return Document(root, f"is not valid XML: {error}")
    return Document(root)
