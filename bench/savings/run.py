#!/usr/bin/env python3
"""Records each slow program, and compares the saving that memtoll predicts with the one measured without it.

Each prediction comes from the default report, with no filter. For a real program it is the sum over the findings that
the version fixes: `saving_per_step_ns` times the timed steps for those of the loop, and otherwise `saving_ns`. For a
pair it is `saving_ns`. predict.py has the details. The exit status is 1 if a target is missed or a result is missing.
"""

import argparse
import json
import math
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from predict import predict
from programs import Program, listed_pairs, own_pairs
from real_programs import real_programs
from score import HEADER, Outcome, summary
from session import Session

ROOT = Path(__file__).resolve().parents[2]


def absolute(path: str) -> Path:
    return Path(path).resolve()


def parse_arguments() -> argparse.Namespace:
    shared = ROOT.parent / "shared"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="starts of names, `pairs` or `real`: run only these, in this order")
    parser.add_argument("--memtoll", type=absolute, default=ROOT / "build" / "bin" / "memtoll")
    parser.add_argument("--workloads", type=absolute, default=shared / "workloads", help="a folder of more pairs")
    parser.add_argument("--programs", type=absolute, default=shared / "programs", help="the real programs' folder")
    parser.add_argument("--repeats", type=int, default=3, help="bare runs of each version")
    parser.add_argument("--limit", type=float, default=math.inf, help="leave out what is not done after these seconds")
    parser.add_argument("--keep", type=absolute, help="a folder for the captures and the measured times")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--record-only", action="store_true", help="record and predict, but time no fix")
    mode.add_argument("--again", action="store_true", help="score what --keep holds, which needs no GPU")
    options = parser.parse_args()
    if options.again and not options.keep:
        parser.error("--again needs --keep")
    if options.repeats < 1:
        parser.error("--repeats must be at least 1")
    if not options.memtoll.is_file():
        parser.error(f"there is no {options.memtoll}. Build it, or give --memtoll.")
    return options


def chosen_programs(options: argparse.Namespace) -> list[Program]:
    known = own_pairs()
    for folder, read in ((options.workloads, listed_pairs), (options.programs, real_programs)):
        if folder.is_dir():
            known += read(folder)
        else:
            print(f"There is no {folder}, so its programs are left out.", file=sys.stderr)
    chosen: dict[str, Program] = {}
    for name in options.names or [""]:
        named = [each for each in known if each.name.startswith(name) or name == ("real" if each.real else "pairs")]
        if not named:
            sys.exit(f"No program is named {name}.")
        chosen |= {program.name: program for program in named}
    return list(chosen.values())


def outcomes_of(program: Program, memtoll: Path, folder: Path) -> list[Outcome]:
    seconds = json.loads((folder / "seconds.json").read_text())
    if "recorded" not in seconds:
        raise RuntimeError("it has no whole recording")
    command = [str(memtoll), "report", "--format", "json", str(folder / "slow")]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=False)
    if done.returncode != 0:
        raise RuntimeError(done.stderr.strip())
    report = json.loads(done.stdout)
    if not report["totals"]["api_calls"]:
        raise RuntimeError("its recording has no CUDA calls")
    return [Outcome(program, fix, seconds, predict(program, fix, report)) for fix in program.fixes]


def run(programs: list[Program], options: argparse.Namespace, session: Session) -> list[Outcome]:
    keep = options.keep or session.scratch / "kept"
    if not options.again:
        keep.mkdir(parents=True, exist_ok=True)
        session.doctor(keep)
        session.get_ready(programs)
    outcomes = []
    for program in programs:
        try:
            if not options.again:
                session.measure(program, keep / program.folder_name)
            for outcome in outcomes_of(program, options.memtoll, keep / program.folder_name):
                row = outcome.row()
                outcomes.append(outcome)
                if not options.again:
                    session.say(row)
        except Exception as error:  # Whatever it is, the other programs go on.
            session.say(f"{program.name} is left out: {type(error).__name__}: {error}")
    return outcomes


def print_results(programs: list[Program], outcomes: list[Outcome]) -> bool:
    """Returns whether all programs have a result, and together meet the targets."""
    print("\n".join([HEADER, *(outcome.row() for outcome in outcomes)]))
    text, passed = summary(outcomes)
    print(f"\nAll programs: {text}")
    if real := [outcome for outcome in outcomes if outcome.program.real]:
        print(f"\nThe real programs alone: {summary(real)[0]}")
    scored = {outcome.program.name for outcome in outcomes}
    if missing := [program.name for program in programs if program.name not in scored]:
        print(f"\nLeft out: {', '.join(missing)}.")
    return passed and not missing


def main() -> int:
    options = parse_arguments()
    programs = chosen_programs(options)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))  # So that the waiting processes are stopped.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        session = Session(options.memtoll, Path(scratch), 0 if options.record_only else options.repeats, options.limit)
        try:
            outcomes = run(programs, options, session)
        finally:
            session.stop()
    passed = print_results(programs, outcomes)
    return 0 if passed and (options.record_only or all(outcome.is_timed for outcome in outcomes)) else 1


if __name__ == "__main__":
    sys.exit(main())
