"""The folder that the processes of a coverage run share."""

import marshal
import shutil
from pathlib import Path

from tests.line_coverage import probes


class Measurement:
    """Each Python that has `folder` on its path marks the lines that it reaches in the packages of `root`."""

    def __init__(self, root, folder):
        self._marks = folder / probes.MARKS
        files = [file for package in probes.PACKAGES for file in (root / package).rglob("*.py")]
        self._sources = {file: file.read_bytes() for file in files}
        self._offsets, size = {}, 0
        for source in set(self._sources.values()):
            self._offsets[probes.fingerprint(source)] = size
            code = probes.compile_with_probes(source, size)
            Path(probes.bytecode_file(folder, source)).write_bytes(marshal.dumps(code))
            size += len(source.splitlines()) + 1  # lines count from 1
        self._marks.write_bytes(bytes(size))
        (folder / probes.OFFSETS).write_bytes(marshal.dumps(self._offsets))
        shutil.copy(probes.__file__, folder / "sitecustomize.py")

    def reached_lines(self):
        """By the file's path."""
        marks, reached = self._marks.read_bytes(), {}
        for file, source in self._sources.items():
            offset, lines = self._offsets[probes.fingerprint(source)], len(source.splitlines())
            reached[str(file)] = [line for line in range(1, lines + 1) if marks[offset + line]]
        return reached
