"""Other tools' JUnit: pytest, ctest, gtest, Surefire and the like."""

from __future__ import annotations

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from xml.etree.ElementTree import Element

from harness.results import Outcome, Result
from reports.run import CellInfo

_ARCHITECTURES = {
    "x86_64": re.compile(r"(?<![a-z0-9])(x86[-_]64|amd64|x64|x86)(?![a-z0-9])", re.IGNORECASE),
    "aarch64": re.compile(r"(?<![a-z0-9])(aarch64|arm64|arm)(?![a-z0-9])", re.IGNORECASE),
}
_SUITES = ("testsuite", "testsuites")
_FAULTS = ("failure", "error")
_NOT_RUN = {"notrun", "disabled", "skipped", "skip", "ignored", "suppressed"}
_FAILED = {"fail", "failed", "failure", "error"}
# ctest writes these as skipped, though it counts them as failed.
_NOT_STARTED = ("Unable to find executable", "Required Files Missing", "Fixture dependency failed")


def cell_named(name: str) -> CellInfo:
    """Cells whose names differ only in the architecture form one stack, and so are compared."""
    for arch, pattern in _ARCHITECTURES.items():
        if pattern.search(name):
            return CellInfo(name, stack=re.sub(r"[-_. ]+", "-", pattern.sub("", name)).strip("-"), arch=arch)
    return CellInfo(name)


def read_results(suites: Iterable[Element], cell: str) -> tuple[Result, ...]:
    """One result a test. Header counts are ignored, as tools count subtests and disabled tests there."""
    by_name: dict[str, list[Result]] = defaultdict(list)
    for suite_name, case in _cases(suites):
        result = _result(case, suite_name, cell)
        by_name[result.case].append(result)
    return tuple(map(_worst, by_name.values()))


def shortfall(root: Element) -> str:
    """Completes "the file ...", where it shows that it lacks some of its run's results."""
    if any(map(_is_unfinished, root.iter("testcase"))):
        return "has a test with no name and no result: its run was interrupted"
    for suite in (element for element in root.iter() if element.tag in _SUITES):
        name = f"the suite {suite.get('name')!r}" if suite.get("name") else "a suite"
        # How many is no sign, as tools count differently. That there is none at all is one.
        if _counts(suite, "failures", "errors") and not any(map(_shows_failure, suite.iter())):
            return f"counts failures in {name}, and lists none"
        to_run = _counts(suite, "tests") > _counts(suite, "skipped", "skips", "disabled")
        if to_run and not any(element.tag in ("testcase", *_FAULTS) for element in suite.iter()):
            return f"counts tests in {name}, and lists none"
    return ""


def _counts(suite: Element, *names: str) -> int:
    texts = (suite.get(name, "").strip() for name in names)
    return sum(int(text) for text in texts if re.fullmatch(r"[0-9]{1,18}", text))


def _shows_failure(element: Element) -> bool:
    if element.tag == "testcase":
        result = _result(element, "", "")
        return result.outcome is Outcome.FAILED or result.flaky or not result.expected
    return element.tag in _FAULTS


def _is_unfinished(case: Element) -> bool:
    """pytest names a test only once it has a result."""
    named = any(case.get(key) for key in ("name", "classname", "class"))
    return not named and not any(child.tag in (*_FAULTS, "skipped") for child in case)


def _worst(results: list[Result]) -> Result:
    """pytest names a test twice when its teardown fails too."""
    if len(results) == 1:
        return results[0]
    worst, *others = sorted(results, key=lambda result: (result.expected, -result.outcome.severity))
    details = dict.fromkeys([worst.detail, *(other.detail or other.message for other in others)])
    detail = "\n\n".join(filter(None, details))
    return replace(worst, detail=detail, notes=("the file names this test more than once",))


def _cases(suites: Iterable[Element]) -> Iterator[tuple[str, Element]]:
    pending = [("", suite) for suite in suites][::-1]
    while pending:
        name, element = pending.pop()
        if element.tag == "testcase" and not _is_unfinished(element):
            yield name, element
        elif element.tag in _FAULTS:  # the suite's own, as when its set-up fails
            case = Element("testcase", name="(suite)")
            case.append(element)
            yield name, case
        elif element.tag in _SUITES:
            pending += [(element.get("name") or name, child) for child in reversed(element)]


def _result(case: Element, suite_name: str, cell: str) -> Result:
    name = case.get("name") or "(unnamed)"
    group = case.get("classname") or case.get("class") or suite_name or name
    passed = Result(
        Outcome.PASS,
        case=name if group == name else f"{group}::{name}",
        cell=cell,
        operators=(group,),
        seconds=_seconds(case.get("time", "")),
    )
    states = {case.get(key, "").strip().lower() for key in ("status", "result")}
    failures = [child for child in case if child.tag in _FAULTS]
    if failures or states & _FAILED:
        output = [child for child in case if child.tag in ("system-out", "system-err")]
        message, detail = _message(failures), _text(failures + output)
        return replace(passed, outcome=Outcome.FAILED, expected=False, message=message, detail=detail)
    if (skip := case.find("skipped")) is not None:
        message = _message([skip])
        if (skip.get("type") or "").lower().endswith("xfail") or message == "expected test failure":
            return replace(
                passed, outcome=Outcome.FAILED, reason=message or "marked xfail", detail=_text([skip])
            )
        if "notrun" in states and message.startswith(_NOT_STARTED):
            reason = "ctest could not start this test, and counts that as a failure"
            return replace(passed, outcome=Outcome.SKIPPED, message=message, expected=False, reason=reason)
        return replace(passed, outcome=Outcome.SKIPPED, message=message)
    if states & _NOT_RUN:
        return replace(passed, outcome=Outcome.SKIPPED, message="disabled or not run")
    if retries := [child for child in case if child.tag in ("flakyFailure", "flakyError")]:
        seen = (*[Outcome.FAILED] * len(retries), Outcome.PASS)
        return replace(passed, seen=seen, message=_message(retries), detail=_text(retries))
    return passed


def _message(elements: list[Element]) -> str:
    stated = (element.get("message", "").strip() for element in elements)
    return next(filter(None, stated), "") or _text(elements).partition("\n")[0]


def _text(elements: list[Element]) -> str:
    return "\n\n".join(filter(None, ("".join(element.itertext()).strip() for element in elements)))


def _seconds(text: str) -> float:
    """Surefire writes 1,234.5, and a tool in another locale 0,5. No verdict depends on it."""
    decimal_comma = text.rfind(",") > text.rfind(".")
    try:
        seconds = float(text.replace(".", "").replace(",", ".") if decimal_comma else text.replace(",", ""))
    except ValueError:
        return 0.0
    return seconds if math.isfinite(seconds) and seconds > 0 else 0.0
