import html
import json
import shlex
import subprocess
from urllib.parse import quote

import pytest

from harness import printed
from harness.machine import local_paths
from harness.results import Outcome, Result
from matrix.expectations.rules import Rule
from reports.run import CellInfo, CellRun, Plan
from reports.text import commands, escaping


@pytest.fixture
def home(tmp_path, monkeypatch):
    """It is reached by a link, and has a name that every format quotes."""
    real = tmp_path / "disk/Zoë O'Hara_&_co"
    (real / "work").mkdir(parents=True)
    (tmp_path / "zoe-link").symlink_to(real)
    monkeypatch.setenv("HOME", str(tmp_path / "zoe-link"))
    monkeypatch.setenv("TVM_MATRIX_CACHE", "/var/zoe-cache")
    monkeypatch.setenv("TMPDIR", "/scratch")
    monkeypatch.setattr(local_paths, "_given", set())
    monkeypatch.chdir(real / "work")
    return real


def test_each_folder_has_its_stand_in(home, tmp_path):
    (tmp_path / "clone").mkdir()
    local_paths.note_arguments(["verify", f"--checkout={tmp_path}/clone"])
    before = f"{home}/work/a.py {home}/b {tmp_path}/zoe-link/c /var/zoe-cache/d /scratch/e"
    before += f" {tmp_path}/clone/src/f.cc"
    after = "a.py ~/b ~/c CACHE/d TMP/e src/f.cc"
    assert local_paths.remove(before) == local_paths.remove(after) == after


def test_the_systems_temporary_folder_stays_usable_in_a_remedy(home, monkeypatch):
    monkeypatch.delenv("TMPDIR")
    assert local_paths.remove("/tmp/a.so needs --allow-write /tmp.") == "TMP/a.so needs --allow-write /tmp."


@pytest.mark.parametrize("spell", [escaping.markdown, json.dumps, ascii, html.escape, quote, shlex.quote])
def test_a_quoted_path_goes_too(home, spell):
    assert local_paths.remove(spell(f"{home}/b")).strip("'\"") == "~/b"


@pytest.mark.parametrize("text", ["/var/zoe-cache2/x", "./scratch/x", "/net/scratch/Add", "a / b"])
def test_another_path_stays(home, text):
    assert local_paths.remove(text) == text


def test_ids_stay_so_that_files_still_match_their_plan(home):
    name = "test_it[/scratch/x]"
    result = Result(Outcome.FAILED, "no /scratch/x", case=name)
    run = local_paths.remove(CellRun(CellInfo("c", problem=f"in {home}"), Plan(("c",), (name,)), (result,)))
    assert run.plan.cases == (run.results[0].case,) == (name,)
    assert (run.results[0].message, run.cell.problem) == ("no TMP/x", "in ~")


@pytest.mark.parametrize("working", ["disk/Zoë O'Hara_&_co/work", "."])
@pytest.mark.parametrize("given", ["zoe-link/my cases/bug.py", "zoe-link/work/-bug.py"])
def test_a_rerun_command_finds_its_case_without_naming_the_home(home, tmp_path, monkeypatch, working, given):
    case = tmp_path / given
    case.parent.mkdir(exist_ok=True)
    case.write_text("found")
    monkeypatch.chdir(tmp_path / working)
    command = commands.rerun(local_paths.remove(Result(Outcome.FAILED, rerun=("--case", str(case)))))
    assert "Hara" not in command
    assert "zoe" not in command
    assert subprocess.check_output(["bash", "-c", f"cat {command.partition('--case ')[2]}"]) == b"found"


def test_an_expectation_that_quotes_a_path_still_matches(home):
    rule = Rule(cells="*", cases="*", outcome=Outcome.ERROR, reason="known", message=f"no {home}/b")
    assert rule.allows(local_paths.remove(Result(Outcome.ERROR, f"OSError: no {home}/b.")))


def test_what_is_left_of_a_temporary_path_is_no_difference_in_output(home):
    one, other = (printed.steady(local_paths.remove(f"in /scratch/{name}/a.so")) for name in ("x1", "y2"))
    assert one == other
