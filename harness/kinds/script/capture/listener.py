"""Hears a script call TVM's importers and executors, and pairs each model with its inputs."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from harness import tensors
from harness.blame import first_lines
from harness.casefiles.data.ports import Port
from harness.cases import Frozen
from harness.kinds.forked import Report
from harness.kinds.script import hooks
from harness.kinds.script.capture import executors, onnx_models
from harness.kinds.script.capture.imported import Feed, ImportedModel
from harness.kinds.script.capture.selection import (
    MOST_FEEDS,
    MOST_MODELS,
    CapturedModel,
    InputSource,
    MissedModel,
)


def install(report: Report) -> None:
    listener = _Listener(report)

    def listen_to_torch(_: object) -> None:
        from harness.kinds.script.capture import torch_models

        torch_models.listen(listener.imported)

    onnx_models.listen(listener.imported, functools.partial(listener.fed, source=InputSource.REFERENCE))
    hooks.on_import("torch", listen_to_torch)
    executors.listen(functools.partial(listener.fed, source=InputSource.TVM))


@dataclass
class _Model:
    name: str
    imported: ImportedModel
    last: Feed = field(default_factory=dict)
    seen: set[tuple[InputSource, str]] = field(default_factory=set)


class _Listener:
    """No fault of its own reaches the script: it is reported, and the script goes on."""

    def __init__(self, report: Report) -> None:
        self._report = report
        self._models: list[_Model] = []
        self._given_to_reference: list[Mapping[str, Any]] = []

    def imported(self, read: Callable[[], ImportedModel]) -> None:
        """It is a case at once, with the best inputs so far, as the importer may never return."""
        name = f"{os.getpid()}-{len(self._models)}"
        if len(self._models) >= 4 * MOST_MODELS:
            self._report(MissedModel("", f"the models after the first {len(self._models)} imports"))
            return
        try:
            model = _Model(name, read())
            self._models.append(model)
            given = (_match(model, (), named) for named in reversed(self._given_to_reference))
            feed = model.imported.example or next(filter(None, given), None)
            if feed or not model.imported.ports:
                self._capture(model, feed or {}, InputSource.REFERENCE if feed else InputSource.TVM)
            else:
                self._capture(model, model.imported.make_up(), InputSource.MADE_UP)
        except Exception as error:
            self._report(MissedModel(name, first_lines(error)))

    def fed(self, positional: Sequence[Any], named: Mapping[str, Any], source: InputSource) -> None:
        """The inputs go to the latest model that they fit, and stand by for the others."""
        if source is InputSource.REFERENCE:
            self._given_to_reference.append({name: executors.to_array(named[name]) for name in named})
        for model in reversed(self._models):
            try:
                if feed := _match(model, positional, named):
                    self._capture(model, feed, source)
                    source = InputSource.FITTING
            except Exception as error:
                self._report(MissedModel(model.name, first_lines(error)))

    def _capture(self, model: _Model, feed: Feed, source: InputSource) -> None:
        key = source, tensors.fingerprint([list(feed.values())])
        if key in model.seen or (
            source is InputSource.FITTING and any(seen >= source for seen, _ in model.seen)
        ):
            return
        if sum(seen is source for seen, _ in model.seen) >= MOST_FEEDS:
            self._report(MissedModel("", f"a model's inputs after the first {MOST_FEEDS} sets"))
            return
        model.seen.add(key)
        model.last = feed
        case: Frozen = model.imported.freeze(feed)
        self._report(CapturedModel(model.name, source, case))


def _match(model: _Model, positional: Sequence[Any], named: Mapping[str, Any]) -> Feed | None:
    """Weights follow the inputs, where they are passed at all. Relay drops an input that nothing uses."""
    ports = model.imported.ports
    given = dict(zip((port.name for port in ports), positional, strict=False)) | dict(named)
    feed = {}
    for port in ports:
        array = executors.to_array(given[port.name]) if port.name in given else None
        if array is not None and port.name in named:
            array = array.astype(port.dtype)  # as the graph executor does
        if array is not None and not _fits(array, port):
            return None
        if array is not None:
            feed[port.name] = array
    if not feed or (positional and len(feed) < len(ports)):
        return None
    whole = model.last | feed
    return {port.name: whole[port.name] for port in ports} if len(whole) == len(ports) else None


def _fits(array: np.ndarray[Any, Any], port: Port) -> bool:
    if port.shape is None:
        return bool(array.dtype == port.dtype)
    sizes = zip(array.shape, port.shape, strict=False)
    return (array.dtype, array.ndim) == (port.dtype, len(port.shape)) and all(
        size == wanted for size, wanted in sizes if isinstance(wanted, int)
    )
