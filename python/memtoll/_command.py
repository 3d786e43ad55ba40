"""Finds the program and the agent that were installed with this package, and runs the program."""

from __future__ import annotations

import functools
import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

AGENT_NAME = "libmemtoll.so"
# From PREFIX/lib/python3.X/site-packages/memtoll up to PREFIX. With `pip install --target`, it is the first.
_LEVELS_TO_PREFIX = 4


class Error(Exception):
    """memtoll could not do what it was asked. The message says why."""


@functools.cache
def program() -> Path:
    package = Path(__file__).absolute().parent
    for folder in (package, package.resolve()):
        for prefix in list(folder.parents)[:_LEVELS_TO_PREFIX]:
            if (prefix / "bin" / "memtoll").is_file():
                return prefix / "bin" / "memtoll"
    if on_path := shutil.which("memtoll"):
        return Path(on_path).absolute()
    raise Error(f"the memtoll program is neither installed with {package} nor on PATH. Install memtoll again.")


def agent() -> Path:
    """Looks where the program itself does."""
    for own in (program().parent, program().resolve().parent):
        for folder in (own.parent / "libexec" / "memtoll", own.parent / "lib", own.parent / "lib64", own):
            if (folder / AGENT_NAME).is_file():
                return folder / AGENT_NAME
    raise Error(f"{AGENT_NAME} is not installed with {program()}. A build without CUDA's headers has no agent.")


def _run(*arguments: str | os.PathLike[str]) -> subprocess.CompletedProcess[str]:
    command = [program(), *arguments]
    try:
        return subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", errors="replace", check=False
        )
    except OSError as error:
        raise Error(f"cannot run {program()}: {error.strerror}.") from error


def output(*arguments: str | os.PathLike[str], statuses: tuple[int, ...] = (0,)) -> str:
    """Where SIGCHLD is ignored, every status reads as 0. So a status alone never shows that the program worked."""
    done = _run(*arguments)
    if done.returncode in statuses and done.stdout.strip():
        return done.stdout
    ending = f"ended with status {done.returncode}" if done.returncode else "printed nothing"
    raise Error(done.stderr.strip().removeprefix("memtoll: ") or f"memtoll {ending}.")


def parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError as error:
        raise Error(f"memtoll's output is cut short, or is not JSON: {error}.") from error


def flags(options: dict[str, object]) -> list[str]:
    """Turns {"max_waits": 0} into --max-waits=0. A list repeats its flag, and None leaves it out."""
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, given in options.items()
        for value in (given if isinstance(given, (list, tuple)) else [given])
        if value is not None
    ]
