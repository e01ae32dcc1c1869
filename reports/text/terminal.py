"""The short report in the terminal: cases by cells, with what needs attention first."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import groupby

from rich.cells import cell_len, set_cell_size
from rich.console import Console
from rich.text import Text

from harness.results import Outcome, Result
from reports.report import Report
from reports.run import CellInfo
from reports.text import commands, layer_errors, locations, scripts, triage, wording
from reports.text.escaping import terminal

_ROWS = 40
_ITEMS = 8  # in each list below the table
_COLUMN = 6
_NAME = 24  # the least room for a case's name
_WORDS = {
    Outcome.PASS: "ok",
    Outcome.ROUNDING: "round",
    Outcome.DISPUTED: "disp",
    Outcome.SKIPPED: "skip",
    Outcome.NO_REFERENCE: "noref",
    Outcome.UNSUPPORTED: "unsup",
    Outcome.ERROR: "error",
    Outcome.FAILED: "fail",
    Outcome.TIMEOUT: "time",
    Outcome.CRASH: "crash",
    Outcome.WRONG_DTYPE: "dtype",
    Outcome.WRONG_SHAPE: "shape",
    Outcome.WRONG_VALUE: "value",
    Outcome.BROKEN: "broke",
}
_OF_A_STAND_IN = {Outcome.PASS: "(ok)", Outcome.ROUNDING: "(rnd)", Outcome.DISPUTED: "(disp)"}
_ARCHES = {"x86_64": "x86", "aarch64": "arm"}


def show(report: Report, console: Console, against: Report | None = None) -> None:
    _table(report, _groups(report), console)
    _list(console, "Gaps", [[f"{gap.cell}: {gap.message}"] for gap in report.gaps])
    _list(console, "Unexpected results", [_unexpected(*each) for each in wording.unexpected(report)])
    _scripts(report, console)
    _list(console, "Where rounding grows", _rounded(report))
    _list(console, "Not compared", _items(wording.not_compared(report)))
    _list(console, "Conflicts", _items(wording.conflicts(report)))
    items = [[entry.case, entry.text] for entry in wording.architectures(report, "verdict")]
    _list(console, "Differences between architectures", items, wording.lesser_differences(report))
    _list(console, "Unsteady results", _items(wording.unsteady(report)))
    if (changes := report.changes_since(against)) is not None:
        items = [[f"{c.case} in {c.cell} {wording.change(c)}"] for c in changes]
        _list(console, "Since the earlier run", items, f"In all: {wording.changes(changes)}.")
    vectors = {cell.id: wording.vectors(report, cell.id) for cell in report.cells if cell.profile}
    _list(console, "Results by vector code", [[f"{cell}: {text}"] for cell, text in vectors.items() if text])
    items = [[f"{r.change}: {r.title}", *r.reasons, *r.gaps, *r.caveats] for r in report.rulings]
    _list(console, "Verifications", items)
    _list(console, "Caveats", [[caveat] for caveat in wording.caveats(report)])
    _list(console, "Is it a bug?", [[entry.text] for entry in triage.answers(report)], most=_ROWS)
    console.print()
    console.print(Text(wording.totals(report)))
    console.print(Text(f"{wording.headline(report)}.", "bold red" if report.exit_code else "bold green"))


def _groups(report: Report) -> dict[str, list[str]]:
    """Each case under the first heading that applies to it."""
    by_heading: dict[str, Iterable[str]] = {
        "unexpected": (result.case for result in report.unexpected),
        "differs by architecture": (d.case for d in report.architecture_differences if d.kind == "verdict"),
        "differs by version": (change.case for change in report.version_changes),
        "known failures": (result.case for result in report.results if result.outcome.against_tvm),
        "the rest": report.by_case,
    }
    headings: dict[str, str] = {}
    for heading, cases in by_heading.items():
        for case in cases:
            headings.setdefault(case, heading)
    return {heading: list(cases) for heading, cases in groupby(headings, headings.__getitem__)}


def _table(report: Report, groups: dict[str, list[str]], console: Console) -> None:
    if not groups:
        return
    # A long first group must leave the later ones a few rows each.
    room, shown = _ROWS, {}
    for index, (heading, cases) in enumerate(groups.items()):
        kept = sum(min(len(later), 5) for later in list(groups.values())[index + 1 :])
        shown[heading] = cases[: room - kept]
        room -= len(shown[heading])
    names = {case: terminal(case) for cases in shown.values() for case in cases}
    across = max(1, (console.width - _NAME) // (_COLUMN + 1))
    for start in range(0, len(report.cells), across):
        cells = report.cells[start : start + across]
        width = min(
            max(_NAME, *map(cell_len, names.values())), max(_NAME, console.width - len(cells) * (_COLUMN + 1))
        )
        lines = [Text(), *_header(cells, width)]
        for heading, cases in shown.items():
            lines.append(Text(f"{heading} ({len(groups[heading]):,})", "bold"))
            for case in cases:
                words = (_word(report, case, cell.id) for cell in cells)
                lines.append(Text(" ").join([Text(_fit(names[case], width)), *words]))
            if rest := len(groups[heading]) - len(cases):
                lines.append(Text(f"and {rest:,} more", "dim"))
        for text in lines:
            text.rstrip()
        _print(console, lines)
    seen = {result.outcome for case in names for result in report.by_case[case].values()}
    legend = {word: outcome.value for outcome, word in _WORDS.items() if outcome in seen and word != outcome}
    if any(r.by_stand_in and r.outcome.accepted for case in names for r in report.by_case[case].values()):
        legend["()"] = "only its captured model ran"
    signs = (("!", "unexpected", report.unexpected), ("?", "missing", report.missing))
    legend |= {sign: meaning for sign, meaning, present in signs if present}
    legend |= {"~": "flaky"} if any(result.flaky for result in report.results) else {}
    console.print(Text("  ".join(f"{word}:{meaning}" for word, meaning in legend.items()), "dim"))


def _header(cells: Sequence[CellInfo], width: int) -> list[Text]:
    """A cell's name down its column, or a number and a key where the names are too long for that."""
    labels = [
        [_ARCHES.get(part, part) for part in terminal(cell.id).replace("x86-64", "x86_64").split("-")]
        for cell in cells
    ]
    lines = []
    if any(len(label) > 3 or max(map(cell_len, label)) > _COLUMN for label in labels):
        lines = [Text(f"[{number}] {terminal(cell.id)}") for number, cell in enumerate(cells, 1)]
        labels = [[f"[{number}]"] for number in range(1, len(cells) + 1)]
    for row in range(max(map(len, labels))):
        parts = (set_cell_size(label[row] if row < len(label) else "", _COLUMN) for label in labels)
        lines.append(Text(" ".join([" " * width, *parts]), "bold"))
    return lines


def _fit(name: str, width: int) -> str:
    """Without its suite if need be, then cut in the middle: a family's cases differ at the end."""
    if cell_len(name) > width and "::" not in name:
        name = terminal(name.partition("/")[2]) or name
    if cell_len(name) > width:
        tail = name[-(width // 3) :]
        name = f"{set_cell_size(name, max(0, width - cell_len(tail) - 1))}…{tail}"
    return set_cell_size(name, width)


def _word(report: Report, case: str, cell: str) -> Text:
    result = report.by_case[case].get(cell)
    if result is None:
        word, style = ("?", "bold red") if (case, cell) in report.missing else ("", "")
    elif result.unexpected:
        word, style = f"{_WORDS[result.outcome]}!", "bold red"
    elif result.by_stand_in and result.outcome.accepted:
        word, style = _OF_A_STAND_IN[result.outcome], "cyan"
    else:
        word = _WORDS[result.outcome] + "~" * result.flaky
        style = "green" if result.outcome.accepted else "yellow" if result.outcome.judged else "dim"
    return Text(word.ljust(_COLUMN), style)


def _items(entries: Sequence[wording.Entry]) -> list[list[str]]:
    return [[_title(entry.case, entry.cells), entry.text] for entry in entries]


def _title(case: str, cells: Sequence[str]) -> str:
    """A conflict about the cell itself has no case."""
    where = wording.listing(cells, limit=2)
    return f"{case} in {where}" if case else where


def _unexpected(result: Result, cells: Sequence[str]) -> list[str]:
    rerun = commands.rerun(result)
    said = [wording.sentence(result), locations.sentence(result), wording.further_reason(result)]
    return [_title(result.case, cells), *said, rerun and f"$ {rerun}"]


def _rounded(report: Report) -> list[list[str]]:
    cells: dict[tuple[str, tuple[str, ...]], list[str]] = {}
    for case, results in report.by_case.items():
        for cell, result in results.items():
            if result.layer_errors:
                cells.setdefault((case, layer_errors.growth(result.layer_errors)), []).append(cell)
    return [[_title(case, where), *growth] for (case, growth), where in cells.items()]


def _scripts(report: Report, console: Console) -> None:
    items = [
        [
            f"{each.case} in {wording.listing(each.cells)}",
            *each.remarks,
            *(f"| {line}" for line in each.output),
        ]
        for each in scripts.summaries(report)
    ]
    _list(console, "Scripts", items)
    items = [[f"{each.case}, {each.title}", *each.lines] for each in scripts.output_differences(report)]
    _list(console, "Printed output differs", items)


def _list(
    console: Console, title: str, items: Sequence[list[str]], footer: str = "", most: int = _ITEMS
) -> None:
    """Each item is a line, and those to be indented under it."""
    if not items and not footer:
        return
    lines = [Text(), Text(title, "bold")]
    for first, *rest in items[:most]:
        lines.append(Text(f"  {terminal(first, 600)}"))
        lines += [
            Text(f"    {terminal(part, 1000 if part.startswith('$ ') else 300)}") for part in rest if part
        ]
    if len(items) > most:
        lines.append(Text(f"  and {len(items) - most:,} more in index.html", "dim"))
    if footer:
        lines.append(Text(f"  {footer}"))
    _print(console, lines)


def _print(console: Console, lines: list[Text]) -> None:
    text = Text("\n").join(lines)
    text.plain = text.plain.encode(console.encoding, "replace").decode(console.encoding)
    # Left to the terminal to wrap, a command can be copied whole.
    console.print(text, soft_wrap=True)
