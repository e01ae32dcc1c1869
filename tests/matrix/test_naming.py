"""Whatever the user names selects a case, or the command is refused."""

import pytest

from harness.cases import Case
from matrix import config
from matrix.cases import naming
from matrix.cells import selection
from matrix.errors import UsageError

MODEL = '<ir_version: 8, opset_import: ["": 17]> g (float[1] x) => (float[1] y) { y = Abs(x) }'


@pytest.fixture
def cli(cli):
    for name in ("ours/first", "theirs/second", "third"):
        (cli.folder / name).parent.mkdir(exist_ok=True)
        (cli.folder / f"{name}.onnxtxt").write_text(MODEL)
    (cli.folder / "matrix.toml").write_text('suites.ours.path = "ours"\nsuites.theirs.path = "theirs"')
    return lambda words: cli(*words.split(), "--config=matrix.toml", "--engine=local")


@pytest.mark.parametrize(
    ("command", "dropped"),
    [
        ("run --suite ours --case third.onnxtxt -k first", "--case third.onnxtxt"),
        ("plan --suite ours --case third.onnxtxt -k third", "--suite ours"),
        ("list --suite ours --suite theirs -k first", "--suite theirs"),
        ("list --case ours --case theirs -k second", "--case ours"),
    ],
)
def test_what_a_word_leaves_out_whole_is_refused(cli, command, dropped):
    done = cli(command)
    assert (done.code, f"{dropped} selects no case, as -k" in done.text) == (2, True), done.text


def test_words_may_share_out_what_is_named(cli):
    done = cli("list --suite ours --case third.onnxtxt -k first -k third")
    assert (done.code, done.text.count("\tAbs")) == (0, 2), done.text


@pytest.mark.parametrize("command", ["run", "plan"])
def test_a_frontend_that_no_selected_cell_has_is_refused_before_any_cell_is_built(cli, command):
    done = cli(f"{command} --suite all --suite paddle --cell tvm27-*")
    assert (done.code, "--suite paddle applies to none" in done.text) == (2, True), done.text


def test_a_suite_that_no_selected_cell_runs_is_not_hidden_by_another():
    cases = [Case(f"{kind}/a", kind, (), "", 0, suite=kind) for kind in ("onnx", "paddle")]
    naming.require_applicable(["onnx", "paddle"], cases, selection.select(config.load(), ["*"]))
    with pytest.raises(UsageError, match="--suite paddle applies to none"):
        naming.require_applicable(["onnx", "paddle"], cases, selection.select(config.load(), ["tvm27-*"]))
