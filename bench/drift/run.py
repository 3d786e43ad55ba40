"""Records each unchanged command twice, and prints what `memtoll diff` says of each pair.

Usage: MEMTOLL_BUILD=build python3 bench/drift/run.py [--rounds N] 'python3 train.py' ...

Every "faster" or "slower" is a false alarm. It exits with 1 if more than one pair in ten is, or if a pair could not be
compared. It needs a GPU. Include programs whose pace the host sets, since they drift most.
"""

import argparse
import json
import os
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

MEMTOLL = Path(os.environ.get("MEMTOLL_BUILD", "build")).resolve() / "bin" / "memtoll"


def compare(command: str) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as folder:
        runs = [str(Path(folder) / name) for name in ("first", "second")]
        for run in runs:
            recording = [str(MEMTOLL), "run", "-o", run, "--", *shlex.split(command)]
            done = subprocess.run(recording, capture_output=True, text=True, check=False)
            if done.returncode != 0:
                sys.exit(f"{command} ended with status {done.returncode}:\n{done.stderr}")
        result: dict[str, Any] = json.loads(subprocess.check_output([MEMTOLL, "diff", "--format", "json", *runs]))
    return result


def main() -> int:
    parser = argparse.ArgumentParser(description="Counts how often diff calls an unchanged program faster or slower.")
    parser.add_argument("commands", nargs="+", metavar="COMMAND", help="a whole command line, in quotes")
    parser.add_argument("--rounds", type=int, default=1, help="pairs for each command")
    options = parser.parse_args()
    pairs, alarms, failures = 0, 0, 0
    print("| Command | Verdict | Change | Interval | Of |\n|---|---|---|---|---|")
    for command in options.commands * options.rounds:
        result = compare(command)
        if result["could_not_tell"]:
            print(f"| {command} | not compared: {result['could_not_tell']} | | | |", flush=True)
            failures += 1
            continue
        change = result["change"]
        figures = f"{change['expected']:+.1%} | {change['low']:+.1%} to {change['high']:+.1%} | {change['of']}"
        print(f"| {command} | {result['verdict']} | {figures} |", flush=True)
        pairs += 1
        alarms += result["verdict"] in ("faster", "slower")
    print(f"\n{alarms} of {pairs} pairs were called faster or slower.")
    return 1 if failures or alarms * 10 > pairs else 0


if __name__ == "__main__":
    sys.exit(main())
