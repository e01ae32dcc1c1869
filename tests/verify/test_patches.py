"""Diffs from the real git and diff, read, sorted and applied."""

import random
import subprocess

import pytest

from matrix.errors import UsageError
from matrix.verify.change import diffs, patches, scope

POOL = "python/tvm/topi/pool.py"


def apply(repository, data):
    files, _ = scope.split(diffs.parse(data, "fix.diff"), "fix.diff")
    return patches.apply(files, repository.installed, "fix.diff", "the wheel")


@pytest.fixture
def busy(repository):
    """Three commits that do everything a commit can do to a file."""
    repository.edit(POOL, "size_2 = 2", "size_2 = 'é'")
    repository.edit(POOL, "size_27 = 27\n", "")
    repository.write("python/tvm/new folder/naïve.py", "text = '''\n-- a\n++ b\n'''")
    repository.write("python/tvm/new folder/__init__.py", "")
    repository.write("tests/cpp/pool_test.cc", "int main;\n")
    (repository.root / "tests/model.onnx").write_bytes(b"\0\1")
    repository.commit("Fix pooling\n\n- one\n+ two\n--- a/quoted\n+++ b/quoted\n@@ -1 +1 @@")
    repository.git("mv", POOL, "python/tvm/topi/pooling.py")
    repository.edit("python/tvm/topi/pooling.py", "size_3 = 3", "size_3 = 4")
    repository.git("rm", "python/tvm/topi/old.py")
    repository.commit("Rename")
    repository.edit("python/tvm/new folder/naïve.py", "-- a\n", "")
    repository.git("mv", "python/tvm/frontend.py", "python/tvm/front end.py")
    (repository.root / "python/tvm/__init__.py").chmod(0o755)
    repository.write("docs/pool.rst", "Pooling\n")
    repository.commit("Tidy")
    return repository


def test_every_form_that_git_writes(busy):
    for command in [
        "diff main",
        "diff main --no-renames --binary",
        "diff main --no-prefix",
        "diff main --color=always",
        "diff main --stat --patch -U0",
        "-c diff.mnemonicPrefix=true -c core.quotePath=false diff main",
        "format-patch main --stdout",
        "format-patch main --stdout --no-stat --cover-letter",
        "log --reverse --patch main..",
    ]:
        assert apply(busy, busy.git(*command.split())) == busy.expected(), command


def test_every_way_of_saving_it(busy):
    data = busy.git("format-patch", "main", "--stdout")
    windows = data.replace(b"\n", b"\r\n")
    stripped = b"\n".join(line.rstrip() for line in data.split(b"\n"))
    for saved in (windows, b"\xef\xbb\xbf" + windows, windows.decode().encode("utf-16"), stripped.rstrip()):
        assert apply(busy, saved) == busy.expected()


def test_tests_and_docs_are_listed(busy):
    _, left_out = scope.split(diffs.parse(busy.git("diff", "main"), ""), "")
    assert left_out == ["docs/pool.rst", "tests/cpp/pool_test.cc", "tests/model.onnx"]


def test_plain_diff_of_two_trees(repository, tmp_path):
    subprocess.run(["cp", "-r", repository.root, tmp_path / "tvm.orig"], check=True)
    repository.edit(POOL, "= 9", "= 90")
    repository.write("python/tvm/added.py", "x = 1\n")
    repository.write("tests/python/test_added.py", "assert True\n")
    (repository.root / "python/tvm/topi/old.py").unlink()

    def diff(options):
        return subprocess.run(
            ["diff", options, "tvm.orig", "my tvm"], cwd=tmp_path, capture_output=True
        ).stdout

    assert apply(repository, diff("-ruN")) == repository.expected()
    with pytest.raises(UsageError, match="names a change without giving its content"):
        apply(repository, diff("-ru"))


def test_a_copy_starts_from_the_source_as_it_was(repository):
    repository.write("python/tvm/topi/unpool.py", (repository.root / POOL).read_text())
    repository.edit(POOL, "= 9", "= 90")
    repository.commit("Copy")
    data = repository.git("diff", "main", "-C")
    assert b"copy from" in data
    assert apply(repository, data) == repository.expected()


def test_random_edits_come_out_as_git_has_them(repository):
    chance = random.Random(0)
    original = (repository.root / "python/tvm/frontend.py").read_text().splitlines(keepends=True)
    (repository.installed / "data.txt").write_text("".join(original))
    repository.write("python/tvm/data.txt", "".join(original))
    repository.commit("Data")
    for _ in range(40):
        lines = list(original)
        for _ in range(chance.randint(1, 6)):
            at = chance.randrange(len(lines))
            lines[at : at + chance.randint(0, 3)] = chance.choices([*original, "-- x\n", "@@\n", "\f\n"], k=2)
        text = "".join(lines)[: chance.choice([None, -1])]
        repository.write("python/tvm/data.txt", text)
        data = repository.git("diff", f"-U{chance.randint(0, 4)}")
        assert apply(repository, data) == {"data.txt": text.encode()}


def test_a_moved_hunk_goes_to_its_own_class(repository):
    source = (repository.installed / "frontend.py").read_text()
    head, tail = source.split("class Neg")
    repository.write("python/tvm/frontend.py", f"{head}class Neg{tail.replace('call', 'negate', 1)}")
    data = repository.git("diff")
    # In the wheel, the same lines of Abs are now where the diff expects those of Neg.
    shift = "# licence\n" * head.count("\n")
    (repository.installed / "frontend.py").write_text(shift + source)
    assert apply(repository, data) == {"frontend.py": shift.encode() + repository.expected()["frontend.py"]}
    (repository.installed / "frontend.py").write_text("\n" + source)
    with pytest.raises(UsageError, match="fits both at line 6 and at line 19"):
        apply(repository, data.replace(b" class Neg:", b""))


def test_a_hunk_never_goes_to_another_class(repository):
    source = (repository.installed / "frontend.py").read_text()
    head, tail = source.split("class Neg")
    repository.write("python/tvm/frontend.py", f"{head}class Neg{tail.replace('call', 'negate', 1)}")
    (repository.installed / "frontend.py").write_text(f"{head}class Neg{tail.replace('tidy', 'clean')}")
    with pytest.raises(UsageError, match=r"hunk 1 .* fits only at line 5, outside class Neg"):
        apply(repository, repository.git("diff"))


def test_the_failing_hunk_is_named(repository):
    repository.edit(POOL, "= 2\n", "= 20\n")
    repository.edit(POOL, "= 27\n", "= 270\n")
    pool = repository.installed / "topi/pool.py"
    pool.write_text(pool.read_text().replace("size_26", "length"))
    with pytest.raises(UsageError, match=r"pool.py: hunk 2 \(@@ -25,6 .*expects the line 'size_26 = 26'"):
        apply(repository, repository.git("diff"))
    pool.write_text((repository.root / POOL).read_text())
    with pytest.raises(UsageError, match=r"hunk 1 .* is already in the package"):
        apply(repository, repository.git("diff"))


def test_a_diff_cut_inside_a_file_is_refused(repository):
    repository.edit("python/tvm/__init__.py", "1", "2")
    repository.edit(POOL, "= 9", "= 90")
    lines = repository.git("diff").splitlines(keepends=True)
    second = max(at for at, line in enumerate(lines) if line.startswith(b"diff"))
    for end in range(second + 1, len(lines)):
        with pytest.raises(UsageError, match=r"fix\.diff, line"):
            apply(repository, b"".join(lines[:end]))


def one_line(path, old="version = 1", new="version = 2"):
    return f"--- a/{path}\n+++ b/{path}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


GOOD = one_line("python/tvm/__init__.py")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "it is empty"),
        ("<html>Sign in</html>", "is not a unified diff"),
        (one_line("tests/python/test_pool.py"), "changes only tests/python/test_pool.py"),
        (
            GOOD + one_line("python/tvm/__init__.py", "version = 2", "version = 1"),
            "leaves the wheel as it is",
        ),
        (GOOD + one_line("src/pool.cc"), r"changes C\+\+ or the build \(src/pool.cc\).*--wheel"),
        (GOOD + one_line("CMakeLists.txt"), "--wheel"),
        (GOOD + one_line("3rdparty/tvm-ffi/python/tvm_ffi/x.py"), "--wheel"),
        (GOOD + one_line("python/tvm/_ffi/_cython/base.pxi"), "--wheel"),
        (GOOD + one_line("pyproject.toml"), "outside the package"),
        (GOOD + one_line("python/tvm/../../numpy/x.py"), "outside the package"),
        (GOOD + one_line("tests/../python/tvm/x.py"), "outside the package"),
        (GOOD.replace("a/python", "/python").replace("b/python", "/python"), "outside the package"),
        (GOOD + "diff --git a/python/tvm/x b/python/tvm/x\nnew file mode 120000\n", "is a symbolic link"),
        (GOOD + one_line("python/tvm/gone.py"), "gone.py: the package has no such file"),
        (GOOD + "+forgotten = 1\n", "line 6: this line is outside any hunk"),
        (GOOD + "\n@@ -3 +3 @@\n-a\n+b\n", "line 7: this line is outside any hunk"),
        ("--- /dev/null\n+++ b/python/tvm/topi\n@@ -0,0 +1 @@\n+x\n", "already has"),
        ("--- a/python/tvm/topi/pool.py\n+++ /dev/null\n@@ -1 +0,0 @@\n-size_0 = 0\n", "has other content"),
        (f"--- a/{POOL}\n+++ b/{POOL}\n@@ -3,0 +4 @@\n+x = 1\n", "no context"),
        (one_line("python/tvm/__init__.py", new="version = ("), "syntax error at line 1"),
    ],
    ids=lambda value: value[-24:],
)
def test_refusals(repository, text, cause):
    with pytest.raises(UsageError, match=f"fix.diff.*{cause}"):
        apply(repository, text.encode())
