import pytest

from reports import output
from reports.errors import ReportError
from reports.merge import load
from tests.reports.samples import ARM, X86, report, runs, save

ONE = '<testsuite name="s"><testcase name="é">{}</testcase></testsuite>'
FAILS = ONE.format('<failure message="no"/>')


def put(path, text=FAILS):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def test_our_file_cut_anywhere_is_a_gap_and_invents_no_result(tmp_path):
    (run,) = runs({"a": "pass", "b": "error!"}, [X86])
    (path,) = save(tmp_path, [run])
    whole = path.read_bytes()
    for size in [*range(0, len(whole), 7), len(whole) - 1]:
        path.write_bytes(whole[:size])
        merged = load([tmp_path])
        assert (merged.exit_code, [gap.cell for gap in merged.gaps]) == (3, [X86]), size
        assert set(merged.results) <= set(run.results)
    assert merged.results == list(run.results)


def test_another_tools_file_cut_anywhere_is_a_gap_and_no_pass(tmp_path):
    for size in range(1, len(FAILS)):
        merged = load([put(tmp_path / "a.xml", FAILS[:size])])
        assert merged.exit_code == 3, size
        assert all(result.outcome == "failed" for result in merged.results)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "is empty"),
        ("hello", "is not valid XML"),
        ("<coverage/>", "is not JUnit XML"),
        ("<testsuites/>", "holds no test case"),
        ('<!-- a --><!DOCTYPE testsuite [<!ENTITY a "b">]>' + FAILS, "has a DOCTYPE"),
        (("<!DOCTYPE testsuite>" + FAILS).encode("utf-16"), "has a DOCTYPE"),
    ],
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, cause):
    with pytest.raises(ReportError, match=rf"bad\.xml {cause}"):
        load([put(tmp_path / "good.xml"), put(tmp_path / "bad.xml", content)])


def test_a_path_with_nothing_is_refused(tmp_path):
    with pytest.raises(ReportError, match="absent does not exist"):
        load([tmp_path / "absent"])
    with pytest.raises(ReportError, match="holds no JUnit file"):
        load([tmp_path])


def test_a_folder_may_hold_other_xml_unless_it_has_tests(tmp_path):
    put(tmp_path / "coverage.xml", "<coverage/>")
    put(tmp_path / "a.xml")
    (tmp_path / "loop").symlink_to(tmp_path)
    assert [cell.id for cell in load([tmp_path]).cells] == ["a"]
    put(tmp_path / "wrapped.xml", f"<testrun>{FAILS}</testrun>")
    with pytest.raises(ReportError, match=r"wrapped\.xml is not JUnit"):
        load([tmp_path])


@pytest.mark.parametrize(
    "content",
    [
        FAILS.encode("utf-8-sig"),
        f'<?xml version="1.0" encoding="utf-8"?>{FAILS}'.encode("utf-16"),
        f'<?xml version="1.0" encoding="utf-16"?>{FAILS}'.encode(),
        f'\r\n<?xml version="1.0" encoding="latin-1"?>{FAILS}'.encode("latin-1"),
        FAILS.replace("<testsuite", '<testsuite xmlns="urn:junit"'),
        ONE.format("<failure>\x1b[31m&#27;&#x0;\uffff<![CDATA[<!DOCTYPE html>]]></failure>"),
    ],
)
def test_files_as_tools_save_them(tmp_path, content):
    merged = load([put(tmp_path / "a.xml", content)])
    assert ([(r.case, r.outcome) for r in merged.results], merged.gaps) == ([("s::é", "failed")], [])


def test_cells_are_named_by_the_user_the_file_or_its_folder(tmp_path):
    put(tmp_path / "ci/arm64/junit.xml")
    put(tmp_path / "ci/amd64/junit.xml")
    merged = load([tmp_path / "ci", put(tmp_path / "a=b.xml"), f"mine={put(tmp_path / 'c.xml')}"])
    assert {cell.id for cell in merged.cells} == {"amd64-junit", "arm64-junit", "a=b", "mine"}


def test_our_own_file_cannot_be_renamed(tmp_path):
    path, _ = save(tmp_path, runs({"a": "pass pass"}))
    with pytest.raises(ReportError, match="names its cell"):
        load([f"{ARM}={path}"])


def test_the_merged_file_stands_for_its_folder_and_is_refused_alone(tmp_path):
    whole = report({"a": "pass error"})
    output.write(whole, tmp_path / "out")
    assert load([tmp_path / "out/junit.xml"]) == whole
    alone = put(tmp_path / "alone/junit.xml", (tmp_path / "out/junit.xml").read_bytes())
    for path in (alone, tmp_path):
        with pytest.raises(ReportError, match="summary for CI servers"):
            load([path])
