"""The cases that use the same operators as the named ones, whichever frontend they come through."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain, zip_longest

from harness.cases import Case

# Each group is one operator, or is lowered through the same code. Names are as `family` spells them.
_GROUPS = """
    averagepool avgpool globalaveragepool adaptiveavgpool | maxpool globalmaxpool adaptivemaxpool
    resize upsample upsamplebilinear upsamplenearest interpolate | gridsample gridsampler | pad constantpadnd
    gemm linear addmm | matmul rmatmul mm bmm mv | conv convolution | lpnorm normalize
    mod remainder fmod rmod | div rdiv truediv truedivide floordivide floordiv | pow rpow | sub rsub
    add radd | mul rmul | shrink hardshrink softshrink | thresholdedrelu threshold | eyelike eye
    clip clamp clampmin clampmax hardtanh | concat cat stack | transpose permute t | split chunk unbind
    reshape view | expand broadcastto expandas | tile repeat
    cast castlike to type float half double int long
    slice narrow getitem | gather indexselect embedding | gatherelements takealongdim
    scatter scatterelements scatteradd scatterreduce | scatternd indexput | where maskedfill
    max amax maximum | min amin minimum | logsumexp | trilu tril triu | range arange
    equal eq | greater gt | less lt | greaterorequal ge | lessorequal le
    and logicaland | or logicalor | not logicalnot | xor logicalxor | bitwisenot invert
    swish silu | lrn localresponsenorm | depthtospace pixelshuffle | spacetodepth pixelunshuffle
    negativeloglikelihoodloss nllloss | softmaxcrossentropyloss crossentropy | nonmaxsuppression nms
    attention scaleddotproductattention | constantofshape full | bitshift bitwiseleftshift bitwiserightshift
"""
_FAMILIES = {name: group.split()[0] for group in re.split(r"[|\n]", _GROUPS) for name in group.split()}
_DECORATION = r"^reduce|^native|[123]d(withindices)?$|(withsizes)?(copy)?$|(?<=norm)alization$"
_LARGE = 4 << 20  # bytes; such a case costs as much as many others


def family(operator: str) -> str:
    """One name for AveragePool and nn.functional.avg_pool2d, or for ReduceSum and sum."""
    name = operator.rpartition(".")[2].lower().replace("_", "")
    name = re.sub(_DECORATION, "", name)
    return _FAMILIES.get(name, name)


def families(cases: Iterable[Case]) -> list[str]:
    names = dict.fromkeys(family(operator) for case in cases for operator in case.operators)
    return [name for name in names if name != "constant"]


def rank(named: Sequence[Case], candidates: Iterable[Case]) -> list[Case]:
    """Every neighbour, in the order in which a budget is spent.

    Cases that are about one of the operators come before those that merely use one. Within each of the two,
    operators and suites take turns, and the order of the hashes spreads a long family evenly.
    """
    wanted = families(named)
    taken = {case.digest for case in named}
    queues: dict[tuple[int, int, bool, str], list[Case]] = defaultdict(list)
    kinds = {case.kind for case in named}
    for case in sorted(candidates, key=lambda case: case.digest):
        own = families([case])
        if case.digest not in taken and (shared := [name for name in own if name in wanted]):
            taken.add(case.digest)
            tier = (own[0] != shared[0]) + 2 * (case.size > _LARGE)
            queues[tier, wanted.index(shared[0]), case.kind not in kinds, case.suite].append(case)
    ranked: list[Case] = []
    for tier in sorted({key[0] for key in queues}):
        # The first turn of every operator comes before the second suite of any.
        by_operator = defaultdict(list)
        for key in sorted(key for key in queues if key[0] == tier):
            by_operator[key[1]].append(queues[key])
        ranked += _in_turn([_in_turn(suites) for suites in by_operator.values()])
    return ranked


def _in_turn(queues: Sequence[Sequence[Case]]) -> list[Case]:
    return [case for case in chain.from_iterable(zip_longest(*queues)) if case is not None]
