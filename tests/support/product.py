"""Where the built product is, and how a test runs it."""

import json
import os
import subprocess
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SHARED = ROOT.parent / "shared"
BUILD = Path(os.environ.get("MEMTOLL_BUILD", ROOT / "build")).resolve()
MEMTOLL = BUILD / "bin" / "memtoll"
AGENT = BUILD / "lib" / "libmemtoll.so"
TESTING = BUILD / "testing"


def memtoll(*arguments, status=0, **options):
    """Runs the program and checks its exit status. The timeout only ends a hang."""
    command = [str(MEMTOLL), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300, check=False, **options)
    assert done.returncode == status, done.stderr
    return done


def report(*arguments):
    return json.loads(memtoll("report", "--format", "json", *arguments).stdout)


def not_seen(result):
    """A report's entries under "Not seen", by code."""
    return {entry["code"]: entry for entry in result["not_seen"]}
