"""Times the slow and the fixed version of each example in examples/advice, in turn, on this machine's GPU.

Usage: MEMTOLL_BUILD=build python3 bench/advice/run.py [--rounds N] [NAME...]

It prints a table, and exits with 1 if a fix is not faster. Run it on an idle machine.
"""

import argparse
import itertools
import multiprocessing
import statistics
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "examples"))

from advice import runner
from advice.catalog import Example, examples
from advice.harness import Case

LEAST_GAIN = 1.05  # Of the medians. Less than this may be noise.


def measure(example: Example, rounds: int) -> tuple[float, float, int]:
    """Returns both versions' median times, and in how many rounds the fixed one won."""
    times: dict[str, list[float]] = {"slow": [], "fixed": []}
    for number in range(rounds + 1):
        for version in sorted(times, reverse=number % 2 == 0):
            times[version].append(runner.run(example, Case(version, timed=True)).seconds)
    slow, fixed = times["slow"][1:], times["fixed"][1:]  # The first round compiles, and warms the caches.
    wins = sum(after < before for before, after in zip(slow, fixed, strict=True))
    return statistics.median(slow), statistics.median(fixed), wins


def main() -> int:
    parser = argparse.ArgumentParser(description="Checks that each fix that memtoll advises is faster.")
    parser.add_argument("names", nargs="*", metavar="NAME", help="only examples with this in their name, such as cupy/")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    chosen = [example for example in examples() if any(name in str(example) for name in options.names or [""])]
    measured, failed = 0, []
    print("| Example | Slow, ms | Fixed, ms | Speed-up | Rounds won |\n|---|---|---|---|---|")
    for _, of_library in itertools.groupby(chosen, lambda example: example.library):
        # Each library gets a process of its own, so that its threads and its memory pool disturb no other.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            for example in of_library:
                if obstacle := runner.obstacle(example):
                    print(f"| {example} | | | not run: {obstacle} | |")
                    continue
                result = process.submit(measure, example, options.rounds)
                if error := result.exception():
                    print(f"| {example} | | | failed: {error!r} | |")
                    failed.append(str(example))
                    continue
                slow, fixed, wins = result.result()
                row = f"{example} | {slow * 1e3:.1f} | {fixed * 1e3:.1f} | {slow / fixed:.2f} | {wins}/{options.rounds}"
                print(f"| {row} |", flush=True)
                measured += 1
                if slow / fixed < LEAST_GAIN or wins * 2 <= options.rounds:
                    failed.append(str(example))
    print(f"\n{measured} measured. Not faster: {', '.join(failed) or 'none'}.")
    return 1 if failed or measured == 0 else 0


if __name__ == "__main__":
    sys.exit(main())
