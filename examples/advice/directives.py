"""Compiles and runs the examples for OpenACC and OpenMP."""

import ctypes
import functools
import os
import shlex
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from advice.catalog import Example

NVIDIA_FLAGS = {"openacc": "-acc=gpu", "openmp": "-mp=gpu"}


def offloading_compiler(example: Example) -> tuple[str, ...]:
    """The command in MEMTOLL_OPENACC_CXX or MEMTOLL_OPENMP_CXX, else NVIDIA's compiler. Empty if there is neither."""
    if command := os.environ.get(f"MEMTOLL_{example.library.upper()}_CXX"):
        return tuple(shlex.split(command))
    return ("nvc++", NVIDIA_FLAGS[example.library]) if shutil.which("nvc++") else ()


@functools.cache
def load(source: Path, compiler: tuple[str, ...]) -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/example.so"
        subprocess.run([*compiler, "-O2", "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library)


def run(example: Example, compiler: tuple[str, ...], version: str, data: bytes, steps: int) -> tuple[bytes, float]:
    """Returns what the example makes of the data, and the seconds that it took."""
    function = getattr(load(example.path, compiler), example.name)
    function.argtypes, function.restype = [ctypes.c_bool, ctypes.c_char_p, ctypes.c_size_t, ctypes.c_int], None
    buffer = ctypes.create_string_buffer(data, len(data))
    began = time.perf_counter()
    function(version == "slow", buffer, len(data), steps)
    return buffer.raw, time.perf_counter() - began
