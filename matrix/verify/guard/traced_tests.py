"""The tests of a clone that run each site of a change.

Tracing all of TVM's tests takes hours. So each verification adds its likeliest tests to the stack's index,
and then chooses from all that the index has. `tvm-matrix index` adds whole folders.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice

from harness.casefiles.test_files import Root
from harness.cases import Case
from matrix.cases.catalog import Catalog
from matrix.verify.guard import likely_tests
from matrix.verify.guard.index import LineIndex
from matrix.verify.guard.neighbourhood import in_turn
from matrix.verify.guard.ranking import Coverage
from matrix.verify.guard.sites import Site

_MOST_TRACED = 32  # by one verification
_MOST_FILES = 5  # that only the index leads to. Collecting one takes seconds


def running(
    index: LineIndex,
    root: Root,
    catalog: Catalog,
    likely: Mapping[Site, Sequence[Case]],
    named: Sequence[Case],
) -> list[list[Case]]:
    """For each site, the most unlike first. The `named` tests run anyway, and are not traced."""
    taken = {case.id for case in named}
    candidates = (case for case in dict.fromkeys(in_turn(list(likely.values()))) if case.id not in taken)
    traces = index.traces(list(islice(candidates, _MOST_TRACED)))
    files = dict.fromkeys(in_turn([_files_running(index, site, root) for site in likely]))
    for file in islice(files, _MOST_FILES):
        traces |= index.known(likely_tests.collect(root, catalog, file))
    coverage = Coverage(traces)
    return [list(dict.fromkeys(coverage.rank(site, lambda _: False))) for site in likely]


def _files_running(index: LineIndex, site: Site, root: Root) -> list[str]:
    """Those with the most such tests first."""
    tests = index.running(site.path, site.lines) or index.running(site.path, site.around)
    files = Counter(test.partition("::")[0] for test in tests)
    return [file for file, _ in files.most_common() if (root.folder / file).is_file()]
