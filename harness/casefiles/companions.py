"""Finds the files that a user's Python needs from its folder. The code is parsed, and never run.

The folder may be Downloads, so only what the code names is taken: by an import, or in a string. Code can
also work out a name, so a small folder that is plainly the case's own is taken whole.
"""

from __future__ import annotations

import ast
import functools
import glob
import hashlib
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from harness.casefiles import clues, limits
from harness.casefiles.folders import Folder, head_text, is_python
from harness.cases import Files

UNNAMED = "unnamed"  # the option of a case that lists those of its files which its code does not name

_PLACEHOLDER = re.compile(r"\{[^{}]*\}|%\d*[sd]")
_IMPORTERS = ("importorskip", "import_module", "__import__", "find_spec")
_LONGEST_PATH = 400
_ONNX_LOCATION = re.compile(rb"\n\x08location\x12([\x01-\x7f])")  # the key, and its value's length
_ABOUT_FILES = re.compile(
    r"open|load|read|file|path|dir|glob|walk|join|copy|insert|append|import|find_spec|fromtxt|memmap|session|"
    r"parametrize|add_argument|environ",
    re.IGNORECASE,
)
_READS = re.compile(r"open|load|read|fromfile|fromtxt|memmap|listdir|scandir|iterdir|glob|walk|import_module")


@functools.lru_cache(maxsize=8)
def parse(source: str | bytes) -> ast.Module:
    """Code that does not parse names nothing. The cell that runs it will say what is wrong."""
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(source)
    return ast.Module([], [])


def beside(script: Path, source: str) -> Files:
    """The files that the code names, by their paths from the script's folder, without the script itself."""
    found = gather({script: source.encode()}, [script.parent], script.parent)
    del found[script]
    return {path.relative_to(script.parent).as_posix(): data for path, data in found.items()}


def unnamed(script: Path, source: str, folder: Folder) -> Files:
    """The rest of a small folder, for code that reads files and so may work out a name."""
    found = gather({script: source.encode()}, [script.parent], script.parent)
    calls = (name for file in found if is_python(file) for name, _ in _calls(parse(found[file])))
    rest = set(_all_of_a_small(folder)) - found.keys() if any(map(_READS.search, calls)) else ()
    return {path.relative_to(script.parent).as_posix(): path.read_bytes() for path in sorted(rest)}


def imported_code(script: Path, source: str) -> Files:
    """The script, and the modules beside it that it imports, directly or not."""
    found, pending = {script: source}, [script]
    while pending:
        file = pending.pop()
        for path in map(Path, map(os.path.normpath, _modules(parse(found[file]), file, [script.parent]))):
            if path not in found and path.is_file():
                found[path] = head_text(path, limits.SOURCE_BYTES)
                pending.append(path)
    return {str(path.with_suffix(".py")): text.encode() for path, text in found.items()}


def used_by(script: Path) -> set[Path]:
    """The modules that it imports, and the other files that it names with their suffixes."""
    code = imported_code(script, head_text(script, limits.SOURCE_BYTES))
    used = set(map(Path, code))
    for text in (text for source in code.values() for text in _strings(parse(source))):
        if "." in text and not text.endswith(".py"):
            used.update(
                Path(os.path.normpath(path)) for path in _named(text, script.parent, script.parent, {})
            )
    return used - {script}


def gather(sources: dict[Path, bytes], import_from: Sequence[Path], within: Path) -> dict[Path, bytes]:
    """The sources, and all below `within` that they lead to. `import_from` is like `sys.path`."""
    found = dict(sources)
    pending = list(sources)
    size = sum(map(len, sources.values()))
    while pending:
        file = pending.pop()
        tree = parse(found[file])
        named = [*_modules(tree, file, import_from), *_data(tree, file.parent, within)]
        for path in (Path(os.path.normpath(path)) for path in dict.fromkeys(named)):
            if path not in found and _is_below(path, within) and path.is_file():
                size += path.stat().st_size
                limits.check_size(next(iter(sources)), "the files that it names", size, limits.DATA_BYTES)
                found[path] = path.read_bytes()
                if path.suffix == ".py":
                    pending.append(path)
    return found


def imported_packages(files: Files) -> set[str]:
    """The top-level packages that the Python among these files imports, in any of the usual ways."""
    names = set()
    for node in (node for name in files if name.endswith(".py") for node in ast.walk(parse(files[name]))):
        match node:
            case ast.Import():
                names |= {alias.name for alias in node.names}
            case ast.ImportFrom(module=str(module), level=0):
                names.add(module)
            case ast.Call(
                func=ast.Attribute(attr=called) | ast.Name(id=called), args=[ast.Constant(str(module)), *_]
            ) if called in _IMPORTERS:
                names.add(module)
    return {name.partition(".")[0] for name in names}


def elsewhere(source: str) -> str:
    """A hash of the files that the code names by an absolute path, or nothing if there are none."""
    paths = {os.path.expanduser(text) for text in _strings(parse(source)) if text.startswith(("/", "~/"))}  # noqa: PTH111
    hashes = []
    for path in sorted(filter(os.path.isfile, paths)):
        with suppress(OSError), Path(path).open("rb") as file:
            hashes.append(hashlib.file_digest(file, "sha256").digest())
    return hashlib.sha256(b"".join(hashes)).hexdigest() if hashes else ""


def _is_below(path: Path, folder: Path) -> bool:
    return not os.path.relpath(path, folder).startswith("..")


def _modules(tree: ast.Module, file: Path, import_from: Sequence[Path]) -> Iterator[Path]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            roots, names = import_from, [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            roots = [file.parent.joinpath(*[".."] * (node.level - 1))] if node.level else import_from
            names = [f"{node.module or ''}.{alias.name}" for alias in node.names]
        else:
            continue
        for root in roots:
            for name in names:
                place = root
                for part in filter(None, name.split(".")):
                    place /= part
                    yield from (place / "__init__.py", place.with_name(f"{part}.py"))


def _data(tree: ast.Module, folder: Path, root: Path) -> Iterator[Path]:
    by_stem: dict[str, list[Path]] = {}
    for entry in folder.iterdir():
        by_stem.setdefault(entry.stem, []).append(entry)
    for text in sorted(set(_strings(tree))):
        for path in _named(text, folder, root, by_stem):
            yield path
            yield from _weights_of(path) if path.suffix == ".onnx" else []


def _named(text: str, folder: Path, root: Path, by_stem: dict[str, list[Path]]) -> Iterator[Path]:
    """A string is tried as a pattern, a path, or a file's name with or without its suffix."""
    pattern = _PLACEHOLDER.sub("*", text)
    # A string with no word of its own, such as "*" or "./", would take the whole folder.
    if text.startswith(("/", "~")) or "**" in pattern or not re.search(r"\w", pattern):
        return
    if "*" in pattern:
        matches = glob.glob(pattern, root_dir=folder) if re.search(r"\w\w", pattern) else []  # noqa: PTH207
        yield from (folder / name for name in sorted(matches) if not name.endswith(".py"))
        return
    for path in (folder / text, *by_stem.get(text, ())):
        yield from _files_of(path, folder)
    if "/" in text and os.path.isfile(root / text):  # noqa: PTH113
        yield root / text


def _weights_of(model: Path) -> Iterator[Path]:
    """An ONNX model names its external data. Like the code, it is not loaded."""
    data = model.read_bytes() if model.is_file() and model.stat().st_size <= limits.DATA_BYTES else b""
    for found in _ONNX_LOCATION.finditer(data):
        name = data[found.end() : found.end() + ord(found[1])].decode(errors="replace")
        yield from [model.parent / name] if name.isprintable() else []


def _all_of_a_small(folder: Folder) -> list[Path]:
    def walk(inner: Folder) -> Iterator[Path]:
        yield from inner.files
        for path, below in inner.folders.items():
            if not (path.is_symlink() or below.is_generated or "index.html" in below.names):
                yield from walk(below)

    with suppress(OSError):
        files = [] if clues.is_mixed(folder) else list(islice(walk(folder), limits.WHOLE_FOLDER_FILES + 1))
        small = len(files) <= limits.WHOLE_FOLDER_FILES
        files = [file for file in files if file.is_file() and os.access(file, os.R_OK)]
        if small and sum(file.stat().st_size for file in files) <= limits.WHOLE_FOLDER_BYTES:
            return files
    return []


def _calls(tree: ast.Module) -> Iterator[tuple[str, ast.Call]]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(func=ast.Attribute(attr=name) | ast.Name(id=name)):
                yield name, node


def _labels(tree: ast.Module) -> set[ast.AST]:
    """Where a plain word names a tensor or a function, and no file: `vm["main"]`, `var("data")`."""
    own = {node.name for node in ast.walk(tree) if isinstance(node, ast.FunctionDef | ast.ClassDef)}
    places: list[ast.AST | None] = []
    for name, call in _calls(tree):
        if name not in own and not _ABOUT_FILES.search(name):
            places += [*call.args, *(keyword.value for keyword in call.keywords)]
    for node in ast.walk(tree):
        places += [node.slice] if isinstance(node, ast.Subscript) else getattr(node, "keys", [])
    inner = [item for place in places if isinstance(place, ast.List | ast.Tuple) for item in place.elts]
    return set(filter(None, [*places, *inner]))


def _files_of(path: Path, folder: Path) -> Iterator[Path]:
    if not os.path.isdir(path):  # noqa: PTH112 (Path's raises for a name that is too long)
        yield from [path] if os.path.isfile(path) else []  # noqa: PTH113
    elif _is_below(path, folder) and os.path.relpath(path, folder) != ".":
        for root, folders, names in os.walk(path):
            folders[:] = [name for name in folders if not name.startswith((".", "__pycache__"))]
            yield from (Path(root, name) for name in names)


def _strings(tree: ast.Module) -> Iterator[str]:
    """Those that may name a file."""
    labels = _labels(tree)
    for node in ast.walk(tree):
        if isinstance(node, ast.JoinedStr):
            parts = (str(part.value) if isinstance(part, ast.Constant) else "*" for part in node.values)
            text = re.sub(r"\*+", "*", "".join(parts))
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            text = node.value
        else:
            continue
        if (
            0 < len(text) < _LONGEST_PATH
            and text.isprintable()
            and not (text.isidentifier() and node in labels)
        ):
            yield text
