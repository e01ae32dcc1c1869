import json
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
import pytest

from harness.results import Result
from reports import output
from reports.errors import ReportError
from reports.junit import own_format
from reports.merge import load
from reports.run import Plan
from tests.reports.samples import ARM, FULL, HOSTILE, X86, report, report_of, runs, save

FOREIGN = '<testsuite><testcase name="a"><failure/></testcase></testsuite>'


def files(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_the_folder_and_its_json(tmp_path):
    result = replace(FULL, case=HOSTILE, message=HOSTILE)
    output.write(report_of(result), tmp_path, against=report({"gone": "pass"}, [ARM]))
    assert files(tmp_path).keys() == {
        "index.html",
        "summary.md",
        "junit.xml",
        "results.json",
        f"cells/{ARM}.xml",
    }
    written = json.loads((tmp_path / "results.json").read_text())
    assert (written["format"], written["exit_code"]) == (1, 1)
    assert msgspec.convert(written["results"], list[Result]) == [result]
    assert [change["kind"] for change in written["against"]] == ["appeared", "vanished"]
    assert ElementTree.parse(tmp_path / "junit.xml").find(".//testcase").get("name").startswith("</script>")


def test_merging_an_output_folder_again_changes_nothing(tmp_path):
    paths = save(tmp_path / "in", runs({"a": "pass error", "b": "pass pass", "c": "pass pass"}, shards=3))
    save(tmp_path / "in/again", runs({"a": "crash!"}, [X86]))
    paths[1].unlink()
    paths[4].write_bytes(paths[4].read_bytes()[:-5])
    (tmp_path / "other.xml").write_text(FOREIGN)
    first = load([tmp_path / "in", f"..={tmp_path / 'other.xml'}"], plan=Plan(("tvm19-x86_64",), ("z",)))
    assert (len(first.gaps), len(first.conflicts)) == (3, 1)
    out = tmp_path / "out"
    output.write(first, out)
    before = files(out)
    output.write(load([out]), out)
    assert files(out) == before


def test_a_late_file_closes_the_gap_in_an_output_folder(tmp_path):
    both = runs({"a": "pass pass"})
    output.write(load([], plan=both[0].plan), tmp_path / "out")
    assert load([tmp_path / "out"]).exit_code == 3
    merged = load([tmp_path / "out", *save(tmp_path / "late", both)])
    assert (merged.exit_code, merged.cells) == (0, [run.cell for run in both])


def test_only_our_own_stale_files_are_removed(tmp_path):
    output.write(report({"a": "pass pass"}), tmp_path)
    (tmp_path / "cells/mine.xml").write_text(FOREIGN)
    output.write(report({"a": "pass"}, [X86]), tmp_path)
    assert files(tmp_path / "cells").keys() == {"mine.xml", f"{X86}.xml"}


def test_another_tools_input_is_never_replaced(tmp_path):
    (tmp_path / "junit.xml").write_text(FOREIGN)
    with pytest.raises(ReportError, match=r"did not write .*junit.xml"):
        output.write(load([tmp_path]), tmp_path)
    assert files(tmp_path) == {"junit.xml": FOREIGN.encode()}


def test_a_file_is_no_output_folder(tmp_path):
    (tmp_path / "out").touch()
    with pytest.raises(ReportError, match="not a folder"):
        output.write(report({"a": "pass pass"}), tmp_path / "out")


def test_any_cell_name_gets_its_own_file_in_the_folder(tmp_path):
    names = ["../a", "..%2Fa", HOSTILE, "漢" * 200, "漢" * 201]
    paths = {output.cell_path(tmp_path, name) for name in names}
    assert len(paths) == len(names)
    assert all(path.parent == tmp_path / "cells" and len(path.name) < 200 for path in paths)


def test_a_failed_write_leaves_the_earlier_file(tmp_path, monkeypatch):
    output.write(report({"a": "pass pass"}), tmp_path)
    before = files(tmp_path)

    def fill_the_disk(self, file):
        file.write(b"<testsuites")
        raise OSError("No space left on device")

    monkeypatch.setattr(own_format.JUnitXml, "write", fill_the_disk)
    with pytest.raises(OSError, match="No space"):
        output.write(report({"a": "crash crash"}), tmp_path)
    assert files(tmp_path) == before
