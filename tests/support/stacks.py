"""What the tests of stacks, symbols and sites share."""

import functools
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from support.product import BUILD, ROOT, TESTING

PROBE = TESTING / "libmemtoll_probe.so"
LONG_CALL = 10**9
LINK_PROBE = [f"-I{ROOT}/tests/stacks", f"-L{TESTING}", "-lmemtoll_probe"]
SUPPORTED = [f"3.{minor}" for minor in range(9, 16)]
DESCRIBE = """import sys, sysconfig
print("%d.%d" % sys.version_info[:2] + "t" * bool(sysconfig.get_config_var("Py_GIL_DISABLED")))"""


def _sanitized():
    cache = BUILD / "CMakeCache.txt"
    return cache.exists() and "MEMTOLL_SANITIZE:STRING=\n" not in cache.read_text()


needs_probe = pytest.mark.skipif(not PROBE.exists(), reason="the agent was not built")
needs_plain_probe = pytest.mark.skipif(
    not PROBE.exists() or _sanitized(), reason="it needs the agent, built without sanitizers"
)


@functools.cache
def interpreters():
    candidates = [sys.executable, *os.environ.get("MEMTOLL_TEST_PYTHONS", "").split(":")]
    candidates += Path.home().glob(".pyenv/versions/3*/bin/python")
    candidates += [shutil.which(f"python{version}") for version in SUPPORTED]
    found = {}
    for python in filter(None, candidates):
        done = subprocess.run([python, "-S", "-c", DESCRIBE], capture_output=True, text=True, check=False)
        found.setdefault(done.stdout.strip(), python)
    return found


def interpreter(version):
    return interpreters().get(version) or pytest.skip(f"no CPython {version} was found")


def run(*command, status=0, cwd=None, **environment):
    """Gives a program's output. The timeout only ends a hang."""
    environment = {**os.environ, "LD_LIBRARY_PATH": str(TESTING), **environment}
    done = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, timeout=300, check=False, cwd=cwd, env=environment
    )
    assert done.returncode == status, done.stderr
    return done.stdout if status == 0 else done.stderr


def query(capture, sql, *values):
    with closing(sqlite3.connect(capture)) as database, database:
        return database.execute(sql, values).fetchall()


def store_names(capture):
    return int(run(TESTING / "print_sites", "--store", capture))


def frames_by_stack(capture, columns, language="native"):
    """The frames of each stack, innermost first, without those of the probe itself."""
    stacks = {}
    for stack, *frame in query(
        capture,
        f"SELECT stack_id, {columns} FROM stack_frame WHERE language = ? AND coalesce(module, '') <> ? "
        "ORDER BY stack_id, depth, inline_depth",
        language,
        str(PROBE),
    ):
        stacks.setdefault(stack, []).append(frame[0] if len(frame) == 1 else tuple(frame))
    return stacks


def sites(capture, *api):
    """With an API, the site of every stack by its id. Without, those of the capture's calls."""
    return [json.loads(line) for line in run(TESTING / "print_sites", capture, *api).splitlines()]


def line_of(source, marker):
    (number,) = (number for number, line in enumerate(source.read_text().splitlines(), 1) if line.endswith(marker))
    return number
