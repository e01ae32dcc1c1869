"""Puts the guard together, within its budget."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

from harness.casefiles.test_files import Root
from harness.cases import Case
from harness.kinds import KINDS, TESTS
from harness.suites import ON_REQUEST
from matrix.cases.catalog import Catalog
from matrix.cells.cell import Cell
from matrix.host.files import key_of
from matrix.running.pool import RunnerPool
from matrix.running.scheduler import Policy
from matrix.verify.guard import likely_tests, neighbourhood, scheduled_kernels, sites, traced_tests
from matrix.verify.guard.broad import BroadSet
from matrix.verify.guard.built_in import BuiltInCases, Reach
from matrix.verify.guard.index import LineIndex, View
from matrix.verify.guard.neighbourhood import in_turn
from matrix.verify.guard.ranking import share_out
from matrix.verify.guard.touched import TouchedCode
from matrix.verify.guard.variants import Variants

# In the kinds' costs, for one half in one cell: an ONNX case is 0.1, a test 0.3 and a torch case 0.4.
_MODELS = 20.0
_EMULATED_TESTS = 5.0  # for tests that no native cell will run
_TESTS = 7.2
_UNIT_TESTS = 1000  # at most, beside that budget
_ROUNDS = 6  # that each site gets, even over the budget
_OVERDRAFT = 3  # times the budget at most
_BESIDE_THE_BROAD_SET = 30  # cases of the named cases' operators
_VARIANTS_BESIDE_IT = 12


@dataclass
class Choice:
    """For one stack. The cases are in order of merit."""

    cases: dict[Case, list[str]] = field(default_factory=dict)  # with the ids of the cells that run each
    found: set[str] = field(default_factory=set)
    traced: set[str] = field(default_factory=set)  # the models that are seen to run the changed code itself
    broad: set[str] = field(default_factory=set)
    only_broad: list[str] = field(default_factory=list)  # chosen for no other reason
    variants: set[str] = field(default_factory=set)
    added: list[tuple[Cell, Cell]] = field(default_factory=list)  # cells before and after the change


class GuardChooser:
    """Chooses the cases that come to a change, and the cells that run each."""

    def __init__(
        self,
        pool: RunnerPool,
        built_in: BuiltInCases,
        named: Sequence[Case],
        root: Root | None,
        policy: Policy,
    ) -> None:
        """`root` is that of the tests at the change's base."""
        self._pool = pool
        self._built_in = built_in
        self._named = named
        self._root = root
        self._policy = policy

    def choose(self, touched: TouchedCode, limit: int | None) -> Choice:
        """With a `limit`, that many cases run in every cell."""
        places = [site for file in touched.files for site in sites.of_file(file)]
        native = touched.native[0]
        reaches = []
        # No old line leads to a new file.
        if touched.traceable and any(file.before for file in touched.files):
            reaches = self._built_in.reach(
                places, native, [before for before, _ in touched.other_views], limit
            )
        by_site = {site: [each for each in reaches if each.site == site] for site in places}
        neighbours = self._neighbours(touched) if touched.by_operators else []
        tests = self._tests(touched, by_site)
        forecasts = [self._built_in.forecast(before) for before, _ in touched.cells]
        taken = {case.id for case in self._named}

        def fit(cases: Iterable[Case]) -> Iterator[Case]:
            fresh = (case for case in cases if case.id not in taken)
            return (case for case in fresh if not any(each.varies(case) for each in forecasts))

        def models() -> list[Iterator[Case]]:
            queues = [*(in_turn([each.ranked() for each in own]) for own in by_site.values()), neighbours]
            return list(map(fit, queues))

        every = [*(case for each in reaches for case in each.cases()), *neighbours, *in_turn(tests)]
        choice = Choice(found={case.id for case in fit(every)})
        choice.traced = {case.id for each in reaches for case in each.running_it}
        if touched.compiled or _needs_fusing(reaches):
            choice.added = touched.fused
        cells = [before for before, _ in (*touched.cells, *choice.added)]
        for_tests = [cell.id for cell in touched.for_tests]
        broad = (
            BroadSet(self._built_in, self._pool.workspace.frozen, touched, cells).cases()
            if touched.compiled
            else {}
        )
        broad = {case: broad[case] for case in fit(broad)}
        choice.broad = {case.id for case in broad}
        choice.found |= choice.broad
        scalable = scheduled_kernels.scalable_cells(touched) if limit is None else []
        choice.added = [*choice.added, *scalable]  # only these kernels of the guard's run there
        kernels = scheduled_kernels.cases(self._built_in, touched, [*cells, *(cell for cell, _ in scalable)])
        kernels = {case: kernels[case] for case in fit(kernels)}
        choice.found |= {case.id for case in kernels}
        if limit is not None:
            queues = ([*models(), broad, kernels], [*map(fit, tests)])
            first, second = ((case for case, _ in share_out(each)) for each in queues)
            for case in islice(in_turn([first, first, first, second]), limit):
                choice.cases[case] = for_tests if case.test_file else [cell.id for cell in cells]
            return choice

        chosen = list(_within(models(), _MODELS, _ROUNDS))
        variants = self._variants(touched, [*chosen, *self._named], every)
        choice.variants = {case.id for case in variants}
        choice.cases = {case: [cell.id for cell in cells] for case in (*chosen, *variants)}
        for case in _within(
            [*map(fit, tests)], _TESTS if touched.is_native(touched.for_tests[0]) else _EMULATED_TESTS, 1
        ):
            choice.cases[case] = for_tests
        unit_tests = dict.fromkeys(_unit_tests(touched, fit(in_turn(tests))), for_tests)
        untargeted = in_turn([broad, unit_tests])
        choice.only_broad = [case.id for case in untargeted if case not in choice.cases]
        for case, ids in (broad | unit_tests | kernels).items():
            choice.cases[case] = list(dict.fromkeys([*choice.cases.get(case, ()), *ids]))
        return choice

    def _variants(self, touched: TouchedCode, ranked: Sequence[Case], known: Sequence[Case]) -> list[Case]:
        """They are seeded by the code before the change, so each attempt at it meets the same ones."""
        if not (touched.files or touched.compiled):
            return []
        seed = int(key_of(touched.compiled_paths, [file.before for file in touched.files]), 16)
        most = None if touched.files else _VARIANTS_BESIDE_IT
        return Variants(self._pool, touched.native[0], seed, self._policy).of(ranked, known, most)

    def _neighbours(self, touched: TouchedCode) -> list[Case]:
        """Where no trace shows what a case runs, operators' names stand in for the change."""
        if not (self._named or touched.operators):
            return []
        named = [
            replace(case, operators=likely_tests.operators_in(case)) if case.test_file else case
            for case in self._named
        ]
        named.append(Case("the changed functions", "", touched.operators, "", 0))
        fails = self._built_in.forecast(touched.native[0]).fails
        kinds = neighbourhood.reachable([] if touched.compiled else [file.path for file in touched.files])
        kinds -= set(ON_REQUEST) - {case.kind for case in named}
        ranked = neighbourhood.rank(
            named, self._built_in.may_use(neighbourhood.families(named), kinds), fails
        )
        return ranked[:_BESIDE_THE_BROAD_SET] if touched.compiled else ranked

    def _tests(self, touched: TouchedCode, by_site: dict[sites.Site, list[Reach]]) -> list[list[Case]]:
        if self._root is None:
            return []
        topics = {
            site: likely_tests.Topic.of(site, {name for each in own for name in each.operators()})
            for site, own in by_site.items()
        }
        compiled = list(map(likely_tests.Topic.of_compiled, touched.compiled_paths))
        every = list(dict.fromkeys([*topics.values(), *compiled]))
        catalog = Catalog(self._pool, touched.for_tests)
        likely = dict(zip(every, likely_tests.likely(self._root, catalog, every, self._named), strict=True))
        # No trace leads to compiled code, or to a new file.
        old_files = {file.path for file in touched.files if file.before} if touched.traceable else set()
        traceable = {site: likely[topic] for site, topic in topics.items() if site.path in old_files}
        by_name = [*(topic for site, topic in topics.items() if site not in traceable), *compiled]
        found = [likely[topic] for topic in dict.fromkeys(by_name)]
        if traceable:
            index = LineIndex(self._pool, View(touched.native[0], "run"), TESTS.name)
            found += traced_tests.running(index, self._root, catalog, traceable, self._named)
        return found


def _unit_tests(touched: TouchedCode, tests: Iterable[Case]) -> list[Case]:
    """The tests of the files that are named after a changed C++ file. No trace says which of them matter."""
    if not touched.is_native(touched.for_tests[0]):
        return []
    modules = touched.compiled_paths
    own = (
        test for test in tests if any(likely_tests.is_named_after(test.test_file, each) for each in modules)
    )
    return list(islice(own, _UNIT_TESTS))


def _needs_fusing(reaches: Sequence[Reach]) -> bool:
    return any(each.view.cell.profile.pipeline == "fused" and each.operators() for each in reaches)


def _within(queues: Sequence[Iterable[Case]], budget: float, rounds: int) -> Iterator[Case]:
    spent = 0.0
    for case, turn in share_out(queues):
        spent = round(spent + KINDS[case.kind].cost, 3)
        if spent > budget * (_OVERDRAFT if turn <= rounds else 1):
            return
        yield case
