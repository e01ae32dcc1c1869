import os
import subprocess
from html.parser import HTMLParser

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from reports.text import escaping
from tests.reports.samples import HOSTILE

PIECES = [*"\\`*_[]()<>|~&#!-+=:.1 a\n\t\x1b", "&amp;", "http://a.b", "<b>", "1. ", "```"]
marked_up = st.lists(st.sampled_from(PIECES), min_size=1, max_size=12).map("".join)
seeded = settings(derandomize=True, max_examples=300, deadline=None, database=None)


class Rendered(HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(source))

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)

    def handle_data(self, data):
        self.text += data.strip("\n")


@seeded
@given(marked_up.filter(str.strip))
@example(HOSTILE)
def test_markdown_renders_as_the_text(text):
    page = Rendered(escaping.markdown(text))
    assert (page.tags, page.text) == (["p"], escaping.line(text).strip())


@seeded
@given(marked_up.filter(str.strip))
@example(HOSTILE)
def test_code_stays_in_its_column(text):
    page = Rendered(f"| {escaping.code(text, table=True)} | {escaping.markdown(text)} |\n| - | - |")
    assert page.tags == ["table", "thead", "tr", "th", "code", "th"]
    assert page.text == escaping.line(text) + escaping.line(text).strip()


def test_controls_are_spelled_out_and_other_scripts_are_kept():
    assert escaping.visible("é漢\t\r\n\x1b[0m\x9b\u202e\udcff") == "é漢\t\n\\x1b[0m\\x9b\\u202e\\udcff"


def test_long_text_is_cut_visibly():
    assert escaping.line("a\n" * 100, 6) == "a a a…"
    assert escaping.ends("abcdefghij", 4) == "ab\n[6 characters left out]\nij"


def test_the_terminal_gets_no_workflow_command():
    assert escaping.terminal("::error::a ##[group] tvm::ffi") == "\\x3a:error::a \\x23#[group] tvm::ffi"


@pytest.mark.parametrize("word", ["plain", "it's $(a) `b` *", "", "a\nb\x1b'\\é", "bad\udcffname"])
def test_a_shell_reads_the_word_back(word):
    quoted = escaping.shell(word)
    assert quoted.isprintable()
    assert subprocess.check_output(["bash", "-c", f"printf %s {quoted}"]) == os.fsencode(word)
