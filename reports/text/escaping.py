"""Names and messages come from anywhere. These keep them text in XML, Markdown, a terminal and a shell."""

from __future__ import annotations

import os
import re
import shlex

# Controls but tab and newline; line separators and bidirectional overrides; what XML or UTF-8 cannot hold.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#@]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.|^[-+=]")
_LIST_NUMBER = re.compile(r"^\d+(?=[.)](?: |$))")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
_WORKFLOW_COMMAND = re.compile(r"(?<!\S):(?=:)|#(?=#\[)")


def _spell(match: re.Match[str]) -> str:
    point = ord(match[0])
    return f"\\x{point:02x}" if point < 0x100 else f"\\u{point:04x}"


def visible(text: str) -> str:
    """Control characters spelled out, as in `\\x1b`. Tabs and newlines stay."""
    if text.isprintable():
        return text
    return _UNSAFE.sub(_spell, text.replace("\r\n", "\n"))


def line(text: str, limit: int = 300) -> str:
    """One visible line of at most `limit` characters."""
    flat = visible(text[: 4 * limit])
    if "\n" in flat or "\t" in flat:
        flat = " ".join(flat.split())
    return flat if len(flat) <= limit and len(text) <= 4 * limit else flat[: limit - 1] + "…"


def ends(text: str, limit: int) -> str:
    """A long text without its middle. A traceback's cause may be at either end."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[{len(text) - 2 * half:,} characters left out]\n{text[len(text) - half :]}"


def markdown(text: str, limit: int = 300) -> str:
    """One line of Markdown that renders as `text`, in a paragraph, a list or a table."""
    escaped = _MARKDOWN.sub(r"\\\g<0>", line(text, limit).strip())
    return _LIST_NUMBER.sub(r"\g<0>\\", escaped).translate(_ENTITIES)


def code(text: str, limit: int = 300, *, table: bool = False) -> str:
    """A Markdown code span. In a table, a bar ends the column even there."""
    flat = line(text, limit) or " "
    fence = "`" * (max(map(len, re.findall("`+", flat)), default=0) + 1)
    pad = " " if flat.strip() and (flat[0] in "` " or flat[-1] in "` ") else ""
    span = f"{fence}{pad}{flat}{pad}{fence}"
    return span.replace("|", "\\|") if table else span


def terminal(text: str, limit: int = 300) -> str:
    """One line that neither a terminal nor a CI runner reading the log obeys. Print it as a rich `Text`."""
    return _WORKFLOW_COMMAND.sub(_spell, line(text, limit))


def shell(word: str) -> str:
    """One printable word that the shell reads back as `word`."""
    if word.isprintable():
        return shlex.quote(word)
    plain = range(0x20, 0x7F)
    data = os.fsencode(word) if re.fullmatch("[^\ud800-\udc7f\udd00-\udfff]*", word) else ascii(word).encode()
    return "$'" + "".join(chr(b) if b in plain and b not in b"'\\" else f"\\x{b:02x}" for b in data) + "'"
