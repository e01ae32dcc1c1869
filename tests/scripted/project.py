"""A user's folder, in which the real commands run on a scripted engine."""

import contextlib
import functools
import io
import json
import os
import signal
import tempfile
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from matrix import cli, config
from matrix.cells.store import LayerStore
from matrix.engines.choice import EngineChoice
from tests.scripted.engine import ScriptedEngine

NAMED, NEIGHBOUR = "bug", "near"
IDS = {NAMED: NAMED, NEIGHBOUR: f"mine/{NEIGHBOUR}"}
CONFIG = config.load()
_SETTINGS = 'builtin-expectations = false\nexpectations = ["known.toml"]\nsuites.mine.path = "mine"\n'
_MODEL = '<ir_version: 8, opset_import: ["": 17]> {} (float[1] x) => (float[1] y) {{ y = Abs(x) }}'
_PATCH = "--- a/python/tvm/pool.py\n+++ b/python/tvm/pool.py\n@@ -1 +1 @@\n-size = 1\n+size = 2\n"
_PARSER = mock.Mock(parse_args=functools.cache(cli.app.parse_args))  # it takes half of a call's time


def model(name):
    return _MODEL.format(name)


@dataclass
class Ended:
    code: int
    text: str
    engine: ScriptedEngine
    files: dict  # the text of those in the output folder, by name

    @functools.cached_property
    def results(self):
        """By the name of the case's graph, and the architecture."""
        found = json.loads(self.files["results.json"])["results"] if "results.json" in self.files else []
        return {(r["case"].rpartition("/")[2], r["cell"].rpartition("-")[2]): r for r in found}


class Project(contextlib.ExitStack):
    """Inside the `with`, it is the current folder. Its commands share a cache."""

    def __init__(self, rules=(), more=()):
        """`rules` are the outcomes that are expected, by the name of a case's graph. `more` names the
        cases in the folder of that name."""
        super().__init__()
        self._more = more
        self._rules = dict(rules)

    def __enter__(self):
        folder = Path(self.enter_context(tempfile.TemporaryDirectory()))
        self.enter_context(contextlib.chdir(folder))
        self.enter_context(mock.patch.dict(os.environ, TVM_MATRIX_CACHE=str(folder / "cache"), COLUMNS="200"))
        self.enter_context(
            mock.patch.object(LayerStore, "ensure", return_value=folder / "stack")
        )  # to be patched
        self.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        known = [
            f'[[rule]]\ncases = "{IDS[name]}"\noutcome = {json.dumps(list(outcomes))}\nreason = "Known."\n'
            for name, outcomes in self._rules.items()
        ]
        files = {f"{case}.onnxtxt": model(name) for name, case in IDS.items()}
        files |= {f"more/{name}.onnxtxt": model(name) for name in self._more}
        files |= {"matrix.toml": _SETTINGS, "known.toml": "".join(known)}
        for name, text in (files | {"fix.diff": _PATCH, "stack/tvm/pool.py": "size = 1\n"}).items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)
        return self

    def run(self, script, *options, **more):
        return self.call("run", *self._selection(), *options, engine=ScriptedEngine(CONFIG, script, **more))

    def verify(self, script, *options, **more):
        arguments = ("verify", "--patch=fix.diff", "--neighbours=0", *self._selection(), *options)
        return self.call(*arguments, engine=ScriptedEngine(CONFIG, script, **more))

    def call(self, *arguments, engine=None):
        printed = io.StringIO()
        with (
            mock.patch.object(EngineChoice, "engine", return_value=engine),
            mock.patch.object(cli, "app", _PARSER),
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
        ):
            code = cli._exit_code(arguments)
        files = {path.name: path.read_text() for path in Path("out").glob("[!.]*.*")}
        return Ended(code, printed.getvalue(), engine, files)

    def _selection(self):
        return "--config=matrix.toml", f"--case={NAMED}.onnxtxt", "--suite=mine"
