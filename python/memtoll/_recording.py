"""Records a block of the running program."""

from __future__ import annotations

import functools
import os
import shutil
import tempfile
import time
import warnings
import weakref
from pathlib import Path
from types import TracebackType

from memtoll import _agent, _cells, _report
from memtoll._command import Error
from memtoll._report import Report


class NotRecordedWarning(RuntimeWarning):
    """A block runs without being recorded. The message says why."""


class _Folder:
    """A new folder for one capture. A temporary one is removed once nothing refers to it, or at exit."""

    def __init__(self, parent: str | os.PathLike[str] | None) -> None:
        if parent is not None:
            os.makedirs(parent, exist_ok=True)
        prefix = "memtoll-" if parent is None else time.strftime("block-%Y%m%d-%H%M%S-")
        self.path = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).absolute()
        if parent is None:
            weakref.finalize(self, _remove, self.path, os.getpid())


def _remove(folder: Path, owner: int) -> None:
    if os.getpid() == owner:
        shutil.rmtree(folder, ignore_errors=True)


class Recording:
    """What `record` returns. It records the one `with` block that it is used for."""

    def __init__(self, output: str | os.PathLike[str] | None = None, light: bool = False) -> None:
        self.problem: str | None = None
        """Why the block is not recorded, or None."""
        self._output = output
        self._light = light
        self._folder: _Folder | None = None
        self._source_roots: list[str] = []
        self._process: int | None = None
        self._ended = False

    @property
    def folder(self) -> Path | None:
        """Holds the capture, which every memtoll command reads. None if the block is not recorded."""
        return self._folder.path if self._folder else None

    @functools.cached_property
    def report(self) -> Report:
        """It is made on first use, after the block. If the block was not recorded, it says why."""
        if not self._ended:
            raise Error("the report is ready only after the `with` block, in the process that began it.")
        if self._folder is None:
            return _report.not_recorded(self.problem or "")
        return _report.read(_report.Input([str(self._folder.path)], self._source_roots, self._folder))

    def __enter__(self) -> Recording:
        self._begin()
        if self.problem is not None:
            warnings.warn(f"memtoll is not recording this block: {self.problem}", NotRecordedWarning, stacklevel=2)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if os.getpid() != self._process:  # A child that was forked in the block leaves the capture to its parent.
            return
        self._ended = True
        if self._folder is not None:
            _agent.end_block(hurry=isinstance(error, KeyboardInterrupt))
            self._source_roots = _cells.name_cells(self._folder.path)

    def _begin(self) -> None:
        if self._process is not None:
            raise Error("a recording serves one block. Call memtoll.record() again.")
        self._process = os.getpid()
        try:
            self._folder = _Folder(self._output)
            _agent.begin_block(self._folder.path, self._light)
        except Error as error:
            self.problem = str(error)
        except OSError as error:
            self.problem = f"it cannot make a folder for the capture: {error}."
        if self.problem is not None:
            self._discard()

    def _discard(self) -> None:
        if self._folder is not None:
            _remove(self._folder.path, os.getpid())
        self._folder = None


def record(*, output: str | os.PathLike[str] | None = None, light: bool = False) -> Recording:
    """Records the CUDA calls that all threads of this process make during a `with` block.

    The capture is temporary, unless `output` names a folder to keep it below. If the block cannot be recorded, it runs
    all the same, after a NotRecordedWarning. With `light`, every copy and wait is counted, but GPU work is recorded
    only in short windows, which costs less.
    """
    return Recording(output, light)
