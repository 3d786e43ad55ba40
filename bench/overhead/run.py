"""Measures what recording costs on this machine's GPU, and prints each target with whether it holds.

The exit status is 1 if a part could not be run. A missed target is a result, and leaves it 0.
"""

import argparse
import json
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path

from parts import MIN_ROUNDS, PARTS, Bench
from tables import render
from workers import Figures


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--build", type=Path, default=os.environ.get("MEMTOLL_BUILD", "build"), help="an optimised build with tests")
    add("--parts", nargs="+", choices=list(PARTS), help="the parts to run (default: all that need no --programs)")
    add("--programs", type=Path, metavar="FOLDER", help="where ppo.py and hf_generate.py are, for light-programs")
    add("--processes", type=int, default=3, help="the fewest processes for a tool in a target (default: 3)")
    add("--rounds", type=int, default=1000, help="the most rounds of a workload (default: 1000)")
    add("--seconds", type=float, default=10, help="a workload runs 1.5 to 8 times this long (default: 10)")
    add("--events", type=int, default=30_000_000, help="events of the long run (default: 30000000)")
    add("--json", type=Path, metavar="FILE", help="save the raw figures there after each part")
    add("--show", type=Path, metavar="FILE", help="print the tables of saved figures, and measure nothing")
    options = parser.parse_args()
    options.parts = options.parts or [name for name in PARTS if options.programs or name != "light-programs"]
    if options.programs:
        os.environ["BENCH_PROGRAMS"] = str(options.programs.resolve())
    elif "light-programs" in options.parts:
        parser.error("the part light-programs needs --programs")
    if options.processes < 1 or options.rounds < MIN_ROUNDS or options.events < 30_000:
        parser.error(f"it takes at least 1 process, {MIN_ROUNDS} rounds and 30000 events")
    if not options.show and not (options.build / "lib" / "libmemtoll.so").exists():
        parser.error(f"{options.build} has no agent. Build with `cmake --preset test`, or name a build with --build")
    return options


def measure(options: argparse.Namespace) -> dict[str, list[Figures]]:
    parts = {}
    with tempfile.TemporaryDirectory(prefix="memtoll-overhead-") as scratch:
        sizes = options.processes, options.rounds, options.seconds, options.events
        bench = Bench(options.build.resolve(), Path(scratch), *sizes)
        for name in options.parts:
            start = time.monotonic()
            try:
                parts[name] = PARTS[name](bench)
            except Exception:  # The other parts are still worth having.
                traceback.print_exc()
            print(f"{name} took {time.monotonic() - start:.0f} s", file=sys.stderr, flush=True)
            if options.json:
                options.json.write_text(json.dumps(parts))
    return parts


def main() -> int:
    options = parse()
    parts = json.loads(options.show.read_text()) if options.show else measure(options)
    print(render(parts))
    return 0 if options.show or set(parts) == set(options.parts) else 1


if __name__ == "__main__":
    sys.exit(main())
