"""Records programs in full and in light mode, and compares the two reports.

Each PROGRAM is FILE:OLD:NEW. A copy of FILE, in which the text NEW replaces OLD to make its loop longer, is run with
the argument `slow`. It must print a line that begins with "mode=" when its loop has ended.
"""

import argparse
import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from typing import Any

HOLD = Path(__file__).resolve().parents[1] / "savings" / "hold.py"
MODES = {"full": [], "light": ["--light"]}
COPIES = {
    "full": """SELECT direction, src_kind, dst_kind, count(*), sum(bytes) FROM memcpy
               WHERE graph IS NULL GROUP BY 1, 2, 3""",
    "light": """SELECT direction, src_kind, dst_kind, sum(calls), sum(bytes) FROM call_count
                WHERE direction IS NOT NULL AND NOT maybe_captured GROUP BY 1, 2, 3""",
}


def fill_caches(files: list[str]) -> None:
    """A compiler makes copies of its own while it tunes kernels, and only a first run would have them."""
    runs = [subprocess.Popen([sys.executable, file, "slow"], stdout=subprocess.DEVNULL) for file in files]
    for run in runs:
        run.wait()


def record(memtoll: Path, programs: list[str], folder: Path) -> None:
    """All processes make their imports at once, and then run one at a time."""
    waiting = []
    for program in programs:
        file, old, new = program.split(":")
        script = folder / Path(file).name / Path(file).name
        shutil.rmtree(script.parent, ignore_errors=True)
        script.parent.mkdir(parents=True)
        script.write_text(Path(file).read_text().replace(old, new))
        for mode, options in MODES.items():
            command: list[str | Path] = [
                memtoll,
                "run",
                *options,
                "-o",
                script.parent / mode,
                "--",
                sys.executable,
                HOLD,
                script,
                "slow",
            ]
            environment = {**os.environ, "PYTHONPATH": str(Path(file).resolve().parent)}
            waiting.append(subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
    for process in waiting:
        assert process.stdout is not None
        process.stdout.readline()
    for process in waiting:
        assert process.stdin is not None and process.stdout is not None
        os.write(process.stdin.fileno(), b"\n")
        print(next((line.decode() for line in process.stdout if line.startswith(b"mode=")), "It failed.\n"), end="")
    for process in waiting:
        process.communicate()


def figures_of(memtoll: Path, folder: Path, mode: str) -> dict[str, Any]:
    report = json.loads(subprocess.check_output([memtoll, "report", "--format", "json", folder]))
    capture = max(folder.rglob("*.sqlite"), key=lambda path: path.stat().st_size)
    with closing(sqlite3.connect(f"{capture.resolve().as_uri()}?mode=ro", uri=True)) as database:
        copies = database.execute(COPIES[mode]).fetchall()
    top = report["findings"][0] if report["findings"] else {}
    place = f"{top['rule']} at {Path(top['site']['file']).name}:{top['site']['line']}" if top else "none"
    step = (top.get("saving_per_step_ns") or {}).get("expected", 0)
    return {"top": place, "step": step, "copies": copies, "size": capture.stat().st_size}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help="without any, the kept captures are compared")
    parser.add_argument("--build", type=Path, default=os.environ.get("MEMTOLL_BUILD", "build"))
    parser.add_argument("--keep", type=Path, required=True, metavar="FOLDER", help="where the captures go")
    options = parser.parse_args()
    memtoll = options.build.resolve() / "bin" / "memtoll"
    fill_caches([program.split(":")[0] for program in options.programs])
    record(memtoll, options.programs, options.keep)
    print("| Program | Top finding in full | In light mode | Saving for a step | Same copies | Size of the capture |")
    print("|---|---|---|---|---|---|")
    for folder in sorted(options.keep.iterdir()):
        full, light = (figures_of(memtoll, folder / mode, mode) for mode in MODES)
        cells = [
            folder.name,
            full["top"],
            "the same" if light["top"] == full["top"] else light["top"],
            f"{light['step'] / 1e6:.2f} ms against {full['step'] / 1e6:.2f} ms",
            "yes" if light["copies"] == full["copies"] else f"NO: {light['copies']} against {full['copies']}",
            f"{light['size'] / full['size']:.1%} of {full['size'] / 1e6:.0f} MB",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
