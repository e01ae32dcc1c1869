"""The `sitecustomize` of a coverage run, which makes each statement of the project mark itself as reached.

coverage.py's own tracer would miss much of what a worker runs. It saves at exit, while a worker's children
are killed or crash, and the harness uses `sys.settrace` itself. Here the marks are bytes of one mapped file,
which all processes share. A module is known by its source, so a copy in a layer counts as the original.

It is copied into the run's folder, and uses only the standard library, since the cells run it too.
"""

# Every Python imports this before `harness.machine.emulation` has started, so it imports little.
# ruff: noqa: PTH110, PTH120, PTH123

import _imp
import ast
import builtins
import marshal
import mmap
import os
import sys
import zlib
from importlib.machinery import PathFinder, SourceFileLoader

PACKAGES = ("harness", "matrix", "reports")
_IMPORTED_AS = (*PACKAGES, "sitecustomize")  # a built tree's cell has one of the modules as that
MARKS = "marks"  # a byte for each line of each module
OFFSETS = "offsets"  # where each module's bytes begin, by its fingerprint
_MARKS_VARIABLE = "__reached__"


def fingerprint(source):
    return f"{len(source)}-{zlib.crc32(source):x}"


def bytecode_file(folder, source):
    return f"{folder}/{fingerprint(source)}.{sys.implementation.cache_tag}"


def compile_with_probes(source, offset):
    tree = ProbeInserter(offset).visit(ast.parse(source))
    return compile(tree, "", "exec", dont_inherit=True)


class ProbeInserter(ast.NodeTransformer):
    """Puts a probe before each statement. An `except` or a `case` counts as reached only if it is taken."""

    def __init__(self, offset):
        self._offset = offset

    def generic_visit(self, node):
        super().generic_visit(node)
        for field in ("body", "orelse", "finalbody"):
            if isinstance(block := getattr(node, field, None), list):
                setattr(node, field, list(self._probed(block)))
        if isinstance(node, ast.ExceptHandler | ast.match_case):
            node.body.insert(0, self._probe(getattr(node, "pattern", node)))
        return node

    def _probed(self, block):
        for statement in block:
            is_docstring = statement is block[0] and _is_string(statement)
            if not is_docstring and not _is_future_import(statement):  # these must come first
                yield from map(self._probe, getattr(statement, "decorator_list", ()))
                yield self._probe(statement)
            yield statement
            if _is_future_import(statement):
                yield self._probe(statement)

    def _probe(self, node):
        [probe] = ast.parse(f"{_MARKS_VARIABLE}[{self._offset + node.lineno}] = 1").body
        for part in ast.walk(probe):
            ast.copy_location(part, node)
        return probe


def _is_string(statement):
    return isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", None), str)


def _is_future_import(statement):
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def start(folder):
    with open(f"{folder}/{MARKS}", "r+b") as file:
        setattr(builtins, _MARKS_VARIABLE, mmap.mmap(file.fileno(), 0))
    with open(f"{folder}/{OFFSETS}", "rb") as file:
        offsets = marshal.load(file)
    plain_code, plain_execution = SourceFileLoader.get_code, SourceFileLoader.exec_module

    def get_code(loader, name):
        source = loader.get_data(loader.path) if name.partition(".")[0] in _IMPORTED_AS else None
        if source is None or fingerprint(source) not in offsets:
            return plain_code(loader, name)
        if os.path.exists(bytecode_file(folder, source)):
            code = marshal.loads(loader.get_data(bytecode_file(folder, source)))
        else:  # a cell's Python may be of another version than the host's
            code = compile_with_probes(source, offsets[fingerprint(source)])
        _imp._fix_co_filename(code, loader.path)
        return code

    def exec_module(loader, module):
        plain_execution(loader, module)
        if adapt := _ADAPTATIONS.get(module.__name__):
            adapt(module, folder)

    SourceFileLoader.get_code, SourceFileLoader.exec_module = get_code, exec_module


def _pass_on_to_cells(local_engine, folder):
    launch = local_engine.LocalEngine.launch
    local_engine.LocalEngine.launch = lambda *arguments: launch(*arguments).importing_first(folder)


def _pass_on_to_supervisors(launching, folder):
    """With -S, Python runs no `sitecustomize`."""
    command = launching.supervisor_command
    launching.supervisor_command = lambda reports: [word.replace("-SP", "-P") for word in command(reports)]


def _open_to_sandboxes(policy, folder):
    policy.SYSTEM += (folder,)
    policy.DEVICES += (f"{folder}/{MARKS}",)


_ADAPTATIONS = {  # by the module that they change, once it is loaded
    "matrix.engines.local": _pass_on_to_cells,
    "matrix.sandbox.launching": _pass_on_to_supervisors,
    "matrix.sandbox.policy": _open_to_sandboxes,
}


def _run_hidden_sitecustomize(folder):
    """That of a cell, or of the host's Python."""
    if hidden := PathFinder.find_spec(__name__, [path for path in sys.path if path != folder]):
        exec(hidden.loader.get_code(__name__), {"__name__": __name__, "__file__": hidden.origin})


if __name__ == "sitecustomize":
    start(os.path.dirname(__file__))
    _run_hidden_sitecustomize(os.path.dirname(__file__))
