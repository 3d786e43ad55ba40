"""Finds an example's function, in Python or in the library that the test build makes of the CUDA C++ ones."""

import ctypes
import importlib
import importlib.util
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy

from advice import directives, harness
from advice.catalog import FOLDER, Example
from advice.harness import Case, Outcome

COMPILED = Path(os.environ.get("MEMTOLL_BUILD", FOLDER.parents[1] / "build")) / "testing" / "libadvice.so"
PACKAGES = {"pytorch": "torch", "bindings": "cupy"}  # The others are named as their folder is.


class Request(ctypes.Structure):
    """As in work.cuh."""

    _fields_ = [
        *((name, ctypes.c_bool) for name in ("slow", "own_stream", "timed")),
        *((name, ctypes.c_size_t) for name in ("busy_us", "checked_steps", "checked_size", "pattern_bytes")),
        ("pattern", ctypes.c_void_p),
    ]


def obstacle(example: Example) -> str | None:
    """Why this machine cannot run the example, if it cannot."""
    if example.path.suffix == ".cc":
        return None if directives.offloading_compiler(example) else f"it needs {example.needs}"
    if example.needs == "managed memory":
        if os.environ.get("MEMTOLL_TEST_MANAGED") != "1":
            return "set MEMTOLL_TEST_MANAGED=1 to use managed memory on your GPU"
    elif example.needs == "two GPUs":
        driver, count = ctypes.CDLL("libcuda.so.1"), ctypes.c_int()
        if driver.cuInit(0) or driver.cuDeviceGetCount(ctypes.byref(count)) or count.value < 2:
            return "it needs two GPUs"
    elif example.needs:
        return f"it needs {example.needs}"
    if example.path.suffix == ".cu":
        return None if COMPILED.exists() else "libadvice.so was not built: it needs CUDA 13's toolkit"
    package = example.path.stem if example.library == "switches" else PACKAGES.get(example.library, example.library)
    return None if importlib.util.find_spec(package) else f"{package} is not installed"


def run_compiled(example: Example, case: Case) -> Outcome:
    pattern = harness.make_batches(case.dtype, 64 * harness.KIB + 8)
    request = Request(case.version == "slow", case.own_stream, case.timed, harness.BUSY_US * case.busy)
    request.checked_steps, request.checked_size = harness.CHECKED_STEPS, harness.CHECKED_SIZE
    request.pattern_bytes, request.pattern = pattern.nbytes, pattern.ctypes.data
    rows, seconds = [], ctypes.c_double()

    @ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
    def add_row(address: int, size: int) -> None:
        rows.append(numpy.frombuffer(ctypes.string_at(address, size), case.dtype))

    function = ctypes.CDLL(str(COMPILED)).run_example
    function.restype = ctypes.c_char_p
    if error := function(str(example).encode(), ctypes.byref(request), add_row, ctypes.byref(seconds)):
        raise RuntimeError(f"{example}: {error.decode()}")
    return Outcome(rows, seconds.value)


def run_function(library: str, function: Callable[[Any], None], case: Case) -> Outcome:
    work: harness.BaseWork = importlib.import_module(f"advice.{library}").Work(case)
    function(work)
    return work.finish()


def run(example: Example, case: Case) -> Outcome:
    if example.path.suffix == ".cu":
        return run_compiled(example, case)
    if example.path.suffix == ".cc":
        pattern = harness.make_batches(case.dtype, 16 * harness.MIB if case.timed else 64 * harness.KIB)[0]
        compiler = directives.offloading_compiler(example)
        data, seconds = directives.run(example, compiler, case.version, pattern.tobytes(), 100 if case.timed else 8)
        return Outcome([numpy.frombuffer(data, "uint8")], seconds)
    module = importlib.import_module(f"advice.{example.library}.{example.path.stem}")
    return run_function(example.library, getattr(module, example.name), case)
