"""Runs one version of an example, and returns what it computed and how long it took."""

import functools
import mmap
import os
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy

KIB, MIB = 1 << 10, 1 << 20
DISTINCT_BATCHES = 7
STRIDE = 1021  # Every so many elements of each step's data go into the result.
CHECKED_STEPS = 8
CHECKED_SIZE = MIB
BUSY_US = 2000  # Far longer than the host needs to refill or read a buffer of CHECKED_SIZE.

Array = Any  # Of NumPy or of a GPU library.


@dataclass(frozen=True)
class Case:
    version: str  # "slow" or "fixed".
    dtype: str = "float64"
    busy: bool = False  # A long kernel is queued ahead of each step.
    own_stream: bool = False  # The program works in a stream that it made, and not in the default one.
    timed: bool = False  # At the example's full size. Otherwise it is cut down to what a check of results needs.


@dataclass(frozen=True)
class Outcome:
    rows: list[Array]  # A sample of the data of each step.
    seconds: float


@functools.lru_cache(maxsize=4)
def make_batches(dtype: str, size: int) -> Array:
    """Batches of `size` bytes. The values of the wide types do not survive a detour through float32."""
    shape = DISTINCT_BATCHES, max(1, size // numpy.dtype(dtype).itemsize)
    random = numpy.random.default_rng(seed=1)
    if dtype == "int64":
        values = random.integers(1 << 53, 1 << 62, shape) | 1
        values[0, 0] = 16777217
        return values
    if dtype in ("uint8", "bool"):
        values = random.integers(0, 2 if dtype == "bool" else 256, shape, dtype="uint8")
        values[::2, 0] = 1
        return values.astype(dtype)
    return random.random(shape).astype(dtype)


class BaseWork(ABC):
    """Stands in for the user's program around the advice. Each library fills in the GPU's side."""

    def __init__(self, case: Case) -> None:
        self.case = case
        self.rows: list[Array] = []
        self.seconds: float | None = None
        self.folder = tempfile.TemporaryDirectory()

    def prepare(self, steps: int, size: int, kernel_us: int = 0, host_us: int = 0) -> list[Array]:
        """Returns a batch in pageable memory for each step, whose kernels and host code take the given times."""
        timed = self.case.timed
        self.steps = steps if timed else CHECKED_STEPS
        self.kernel_us = kernel_us if timed else BUSY_US * self.case.busy
        self.host_us = host_us if timed else 0
        self.data = make_batches(self.case.dtype, size if timed else min(size, CHECKED_SIZE))
        self.on_gpu = [self.upload(batch) for batch in self.data]
        return self.for_each_step(self.wrap)

    def for_each_step(self, convert: Callable[[Array], Array]) -> list[Array]:
        distinct = [convert(batch) for batch in self.data]
        return [distinct[step % DISTINCT_BATCHES] for step in range(self.steps)]

    def uncached_file(self, contents: bytes) -> Path:
        """Writes a file, and drops it from the page cache."""
        path = Path(self.folder.name) / "data"
        with path.open("wb") as file:
            file.write(contents)
            file.flush()
            os.fsync(file.fileno())
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        return path

    def map_without_read_ahead(self, path: Path) -> Array:
        """Maps a file of batches so that each page is read by itself, as on a mount without read-ahead."""
        with path.open("rb") as file:
            mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        mapping.madvise(mmap.MADV_RANDOM)
        return numpy.frombuffer(mapping, self.data.dtype).reshape(self.data.shape)

    def start(self) -> str:
        """Starts the clock, and says which version to run."""
        self.synchronize()
        self.began = time.perf_counter()
        if self.case.busy:
            self.spin(BUSY_US)
        return self.case.version

    def take_time(self, *stream: object) -> None:
        until = time.perf_counter() + self.host_us / 1e6
        while time.perf_counter() < until:
            pass
        if self.kernel_us:
            self.spin(self.kernel_us, *stream)

    def use(self, array: Array, *stream: object) -> None:
        """Queues a step that reads a GPU array, as late as it can."""
        self.take_time(*stream)
        self.rows.append(self.duplicate(array, STRIDE, *stream))

    def compute(self, step: int, *stream: object) -> Array:
        """Queues a step that writes a new GPU array, as late as it can."""
        self.take_time(*stream)
        return self.duplicate(self.on_gpu[step % DISTINCT_BATCHES], 1, *stream)

    def read(self, array: Array) -> None:
        """Reads a host array now."""
        self.rows.append(numpy.asarray(array).reshape(-1)[::STRIDE].copy())

    def log(self, values: list[Any]) -> None:
        self.rows.append(numpy.array(values))

    def stop(self) -> float:
        """Stops the clock, unless it has stopped already, and returns the seconds since the start."""
        self.synchronize()
        if self.seconds is None:
            self.seconds = time.perf_counter() - self.began
        return self.seconds

    def finish(self) -> Outcome:
        seconds = self.stop()
        self.folder.cleanup()
        return Outcome([row if isinstance(row, numpy.ndarray) else self.download(row) for row in self.rows], seconds)

    def wrap(self, batch: Array) -> Array:
        """The library's kind of host array."""
        return batch

    @abstractmethod
    def upload(self, batch: Array) -> Array: ...

    @abstractmethod
    def download(self, array: Array) -> Array: ...

    @abstractmethod
    def duplicate(self, array: Array, stride: int, *stream: object) -> Array: ...

    @abstractmethod
    def spin(self, microseconds: int, *stream: object) -> None: ...

    @abstractmethod
    def synchronize(self) -> None: ...
