#!/usr/bin/env python3
"""Shows how the analyzer's CPU time grows with the number of call sites, and with the number of processes."""

import argparse
import shutil
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from run import ROOT, measure

sys.path.insert(0, str(ROOT / "tests"))
from support.timeline import GIB, KIB, MIB, Capture
from support.unified import Unified


def operators(folder: Path, sites: int) -> list[str]:
    """One line reaches CUDA through many functions of a library."""
    capture = Capture(folder / "operators.sqlite")
    for number in range(sites):
        under = [("native", f"operator{number}", "/venv/lib/python3.12/site-packages/torch/lib/libtorch_cuda.so")]
        capture.work(50)
        capture.copy("HtoD", 2 * MIB, "pageable", line=10, under=under)
        capture.kernel(100, line=10, under=under)
    capture.close()
    return ["diff", str(capture.path), str(capture.path)]


def faults(folder: Path, sites: int) -> list[str]:
    """Kernels and host code, each on a line of its own, take the same pages from each other."""
    capture = Unified(folder / "faults.sqlite")
    capture.allocate(GIB)
    for line in range(10, 10 + sites, 2):
        pages = (line % 64 * MIB, 64 * KIB)
        capture.launch(pages, line=line)
        capture.wait()
        capture.touch(pages, line=line + 1)
    capture.close()
    return ["report", str(capture.path)]


def processes(folder: Path, count: int) -> list[str]:
    """Captures without stored names, whose frames all lie in one binary with debug information."""
    binary = folder.parent / "program"
    if not binary.exists():
        source = "".join(f"int f{number}(int x) {{ return x + {number}; }}\n" for number in range(5000))
        compiler = ["cc", "-g", "-shared", "-Wl,--build-id=0xabcdef01", "-xc", "-", "-o", str(binary)]
        subprocess.run(compiler, input=source, text=True, check=True)
    symbols = subprocess.run(["nm", "-P", binary], capture_output=True, text=True, check=True).stdout
    address = next(int(line.split()[2], 16) for line in symbols.splitlines() if line.startswith("f0 "))
    capture = Capture(folder / "0.sqlite", file="app.cu")
    capture.copy("HtoD", 64 * MIB, "pageable", line=10)
    capture.close()
    database = sqlite3.connect(capture.path, isolation_level=None)
    database.execute("DELETE FROM raw_symbol")
    database.execute("UPDATE raw_module SET path = ?, build_id = 'abcdef01'", [str(binary)])
    database.execute("UPDATE raw_frame SET address = ?", [address])
    database.close()
    for number in range(1, count):
        shutil.copy(capture.path, folder / f"{number}.sqlite")
    return ["report", str(folder)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("memtoll", type=Path, nargs="*", default=[ROOT / "build" / "bin" / "memtoll"])
    parser.add_argument("--sites", type=int, default=500, help="the smaller size; the larger is four times that")
    options = parser.parse_args()
    workloads = {
        "`diff`, {:,} operators on one line": (operators, options.sites),
        "Unified-memory report, {:,} lines": (faults, 10 * options.sites),
        "Report, {:,} processes": (processes, 25),
    }
    print("| CPU time, s |", " | ".join(map(str, options.memtoll)), "|\n|---" + "|---" * len(options.memtoll) + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for title, (make, size) in workloads.items():
            for count in size, 4 * size:
                arguments = make(Path(tempfile.mkdtemp(dir=scratch)), count)
                seconds = (measure([str(program), *arguments])[1] for program in options.memtoll)
                print(f"| {title.format(count)} |", " | ".join(f"{each:.2f}" for each in seconds), "|", flush=True)


if __name__ == "__main__":
    main()
