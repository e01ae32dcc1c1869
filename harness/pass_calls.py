"""The `relax.transform` passes that a case can ask for, and how they are written. Standard library only."""

from __future__ import annotations

import ast
import difflib
from collections.abc import Iterable

from harness.cases import CaseError
from harness.results import BuildName, Lowering

PREFIX = "relax.transform."  # a name with it is looked up only in the cell, whose TVM may be a newer one

BASELINE = "the build without the passes"  # as the name of a reference

_LOWERINGS: dict[str, Lowering] = {"default": "default", "fused": "fusing"}
_PLAIN = """AdjustMatmulOrder AllocateWorkspace AnnotateTIROpPattern AttachAttrLayoutFreeBuffers
    AttachGlobalSymbol BundleModelParams CallTIRRewrite CanonicalizeBindings CombineParallelMatmul
    ComputePrimValue ConvertToDataflow DataflowUseInplaceCalls DeadCodeElimination DecomposeOpsForInference
    EliminateCommonSubexpr ExpandMatmulOfSum ExpandTupleArguments FastMathTransform FoldBatchnormToConv2D
    FoldConstant FuseOps FuseTIR FuseTransposeMatmul InlinePrivateFunctions KillAfterLastUse LambdaLift
    LegalizeOps LiftTransformParams LowerAllocTensor LowerRuntimeBuiltin MergeCompositeFunctions Normalize
    NormalizeGlobalVar OptimizeLayoutTransform RealizeVDevice RemovePurityChecking RemoveRedundantReshape
    RemoveUnusedOutputs RemoveUnusedParameters ReorderPermuteDimsAfterConcat ReorderTakeAfterMatmul
    RewriteCUDAGraph RewriteDataflowReshape RunCodegen SpecializePrimFuncBasedOnCallSite
    SplitLayoutRewritePreproc StaticPlanBlockMemory ToMixedPrecision ToNonDataflow TopologicalSort
    VMBuiltinLower VMShapeLower""".split()
_WITH_ARGUMENTS = {
    "BindSymbolicVars": "BindSymbolicVars({'n': 8})",
    "ConvertLayout": "ConvertLayout({'relax.nn.conv2d': ['NHWC', 'OHWI']})",
    "Gradient": "Gradient('main')",
}
_UNFIT = {
    "changes what the model computes or how it is called": """DecomposeOpsForTraining LazyGetInput
        LazySetOutput LazyTransformParams UpdateParamType UpdateParamStructInfo""",
    "takes objects that cannot be written as literals": """AlterOpImpl AttachExternModules BindParams
        FuseOpsByPattern SplitCallTIRByPattern UpdateVDevice""",
    "needs a GPU or tuning records": """IPCAllReduceRewrite LowerGPUIPCAllocStorage MetaScheduleApplyDatabase
        MetaScheduleTuneIRMod MetaScheduleTuneTIR""",
}
KNOWN = (*_PLAIN, *_WITH_ARGUMENTS, *" ".join(_UNFIT.values()).split())

# These trade accuracy for speed by design. Their results are held to the precision of this type.
LOSSY = {"ToMixedPrecision": "float16", "FastMathTransform": "float16"}


def parse(texts: Iterable[str]) -> tuple[str, ...]:
    """From lists such as `A,B(1)`, each pass as `A()` or `B(1)`. Raises CaseError."""
    return tuple(_checked(node) for text in texts for node in _listed(text))


def pipeline(text: str) -> BuildName:
    """From `default`, `fused`, or a list of passes that may end in one of those. Raises CaseError."""
    passes, _, last = text.rpartition(",")
    if last.strip() not in _LOWERINGS:
        return BuildName("default", parse([text]))
    return BuildName(_LOWERINGS[last.strip()], parse([passes]) if passes else ())


def name_of(call: str) -> str:
    return call.partition("(")[0]


def shown(calls: Iterable[str]) -> str:
    return ", ".join(call.removesuffix("()") for call in calls)


def as_option(calls: Iterable[str]) -> str:
    """What `parse` reads back."""
    return ",".join(call.removesuffix("()") if name_of(call) in KNOWN else PREFIX + call for call in calls)


def nearest(name: str, names: Iterable[str]) -> str:
    """A sentence that suggests one of `names`, or nothing."""
    by_lower = {each.lower(): each for each in names}
    found = difflib.get_close_matches(name.lower(), by_lower, n=1)
    return f" Did you mean {by_lower[found[0]]!r}?" if found else ""


def _listed(text: str) -> list[ast.expr]:
    try:
        listed = ast.parse(f"[{text}]", mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        listed = None
    if not isinstance(listed, ast.List) or not listed.elts:
        raise CaseError(f"{text!r} is not a list of passes. Write it as in FoldConstant,FuseOps.")
    return listed.elts


def _checked(node: ast.expr) -> str:
    call = node if isinstance(node, ast.Call) else ast.Call(node, [], [])
    written = ast.unparse(call.func).removeprefix("tvm.")
    name = written.removeprefix(PREFIX)
    if not name.isidentifier() or (name == written and name not in KNOWN):
        raise CaseError(
            f"there is no Relax pass {written!r}.{nearest(written.rpartition('.')[2], KNOWN)} "
            f"Write a pass that no release has yet as {PREFIX}NAME."
        )
    for why, names in _UNFIT.items():
        if name in names.split():
            raise CaseError(f"the pass {name} {why}. Apply it in a script, and give that as the case.")
    if name in _WITH_ARGUMENTS and not (call.args or call.keywords):
        raise CaseError(f"the pass {name} needs arguments. Write it as in {_WITH_ARGUMENTS[name]}.")
    try:
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            ast.literal_eval(argument)
    except (ValueError, TypeError):
        raise CaseError(f"the arguments of {name} must be literals, such as numbers and lists.") from None
    return ast.unparse(ast.Call(ast.Name(name), call.args, call.keywords))
