"""Lets pytest start without a plugin that a project configures, and keeps the rest of its configuration."""

from __future__ import annotations

from collections.abc import Generator
from typing import Any

import pytest

# What common plugins would register. Under --strict-markers or -W error, an unknown mark fails its file.
_MARKS_OF_PLUGINS = ("asyncio", "benchmark", "flaky", "forked", "no_cover", "order", "timeout", "xdist_group")


class MissingPlugins:
    """The plugin that leaves out each option and setting which no installed plugin knows, and each -p of a
    plugin that is not there."""

    def __init__(self) -> None:
        self._left_out: dict[str, None] = {}

    @property
    def notes(self) -> tuple[str, ...]:
        listed = ", ".join(self._left_out)
        return (f"pytest ran without what needs a plugin that is not installed: {listed}",) if listed else ()

    def pytest_addoption(self, pluginmanager: Any) -> None:
        """This comes before -p is read, for which pytest has no hook."""
        load = pluginmanager.consider_pluginarg

        def load_if_installed(name: str) -> None:
            try:
                load(name)
            except (ImportError, pytest.UsageError) as error:
                cause = error.__cause__ or error
                if not (isinstance(cause, ModuleNotFoundError) and f"{name}.".startswith(f"{cause.name}.")):
                    raise
                self._left_out[f"-p {name}"] = None

        pluginmanager.consider_pluginarg = load_if_installed

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(
        self, early_config: pytest.Config, parser: pytest.Parser, args: list[str]
    ) -> Generator[None]:
        yield  # a conftest.py may add options too
        unknown = parser.parse_known_and_unknown_args(args)[1]
        options: list[list[str]] = []  # each with its values
        for word in args[:-1]:
            if word.startswith("-") or not options:
                options.append([])
            options[-1].append(word)
        missing = [option for option in options if option[0].startswith("-") and option[0] in unknown]
        args[:-1] = [word for option in options if option not in missing for word in option]
        self._left_out |= dict.fromkeys(map(" ".join, missing))
        for name in sorted(early_config._get_unknown_ini_keys()):
            parser.addini(name, "For a plugin that is not installed.")
            self._left_out[f"the setting {name}"] = None

    def pytest_configure(self, config: pytest.Config) -> None:
        del config.args[:-1]  # the file is the last, and addopts may name others
        if self._left_out:
            for mark in _MARKS_OF_PLUGINS:
                config.addinivalue_line("markers", mark)
