"""Loads the agent into this process, and has it begin and end the capture of a block."""

from __future__ import annotations

import atexit  # noqa: F401  The agent registers a handler there, if the module has been imported.
import contextlib
import ctypes
import functools
import os
import sys
from pathlib import Path

from memtoll import _command
from memtoll._command import Error

_LONGEST_REASON = 8192
_LIGHT_BLOCK = 1
_SUBSCRIBER_IS_IDLE = 2
_TORCH_PROFILER = "torch.autograd.profiler"
_OTHER_CUPTI_CLIENTS = ("cupti", "jax", "tensorflow", "triton.profiler")
_NVTX_VARIABLE = "NVTX_INJECTION64_PATH"
# A library's module, and a function there that makes an NVTX mark.
_NVTX_MARKS = {"torch.cuda.nvtx": "mark", "cupy.cuda.nvtx": "Mark", "nvtx": "mark"}
_UNDER_MEMTOLL_RUN = "`memtoll run` is recording this whole process.\n  Fix: read its report, or run without it."

_offered_nvtx: set[str] = set()


@functools.cache
def _library() -> ctypes.CDLL:
    try:
        # A second copy of the agent would take CUPTI's records away from the first.
        library = ctypes.CDLL(_command.AGENT_NAME, os.RTLD_NOLOAD)
    except OSError:
        try:
            library = ctypes.CDLL(str(_command.agent()))
        except OSError as error:
            raise Error(f"the agent does not load: {error}.") from error
    if not hasattr(library, "memtoll_begin_block"):
        raise Error("this process holds the agent of an older memtoll.")
    library.memtoll_begin_block.argtypes = [ctypes.c_char_p, ctypes.c_uint32, ctypes.c_char_p, ctypes.c_size_t]
    return library


def _refuse_beside_other_tools() -> None:
    """CUPTI serves one tool at a time, and does not say whether another one is recording."""
    if injected := os.environ.get("CUDA_INJECTION64_PATH"):
        if Path(injected).name == _command.AGENT_NAME:
            raise Error(_UNDER_MEMTOLL_RUN)
        raise Error(f"another tool is loaded into this process: {injected}.\n  Fix: run without it.")
    if getattr(sys.modules.get(_TORCH_PROFILER), "_is_profiler_enabled", False):
        raise Error("torch.profiler is recording, and CUPTI serves one tool at a time.\n  Fix: stop it first.")


def _only_torch_can_hold_cupti() -> bool:
    """torch.profiler stays subscribed after it has stopped. CUPTI does not say who its subscriber is."""
    return _TORCH_PROFILER in sys.modules and not any(name in sys.modules for name in _OTHER_CUPTI_CLIENTS)


def _offer_nvtx() -> None:
    """NVTX looks for a tool once in each library, at its first call, and only through a variable.

    So this makes that call while the variable is set. Child processes must not inherit it.
    """
    fresh = [name for name in _NVTX_MARKS if name in sys.modules and name not in _offered_nvtx]
    if not fresh or _NVTX_VARIABLE in os.environ:
        return
    _offered_nvtx.update(fresh)
    os.putenv(_NVTX_VARIABLE, _library()._name)
    try:
        for name in fresh:
            with contextlib.suppress(Exception):  # Such as a build of the library without NVTX.
                getattr(sys.modules[name], _NVTX_MARKS[name])("memtoll")
    finally:
        os.unsetenv(_NVTX_VARIABLE)


def begin_block(folder: Path, light: bool) -> None:
    """Raises Error if the block cannot be recorded. After any exception, the block needs no end."""
    _refuse_beside_other_tools()
    library = _library()
    _offer_nvtx()
    why = ctypes.create_string_buffer(b"?", _LONGEST_REASON)
    flags = (_LIGHT_BLOCK if light else 0) | (_SUBSCRIBER_IS_IDLE if _only_torch_can_hold_cupti() else 0)
    try:
        begun = library.memtoll_begin_block(os.fsencode(folder), flags, why, len(why))
    except BaseException:  # Python takes a KeyboardInterrupt as the call returns.
        if not why.value:
            end_block(hurry=True)
        raise
    if not begun:
        raise Error(why.value.decode(errors="replace"))


def end_block(hurry: bool) -> None:
    """Waits for the block's GPU work, though in a hurry or after Ctrl-C only for 2 s."""
    try:
        while not _library().memtoll_end_block(hurry):
            pass
    except BaseException:
        end_block(hurry=True)
        raise
