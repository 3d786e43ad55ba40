"""Times and records the programs, one at a time.

All imports and compilations come first, side by side. Each Python program that is recorded, and each real program,
then waits in hold.py for its turn. A bare run of a Python pair is a fork of this process, which has imported PyTorch.
"""

import importlib
import json
import os
import re
import shutil
import statistics
import sys
import time
from pathlib import Path

from processes import Process, wait_until
from programs import Program
from score import Seconds, error_scale

HOLD = [sys.executable, str(Path(__file__).resolve().with_name("hold.py"))]
PAIR_TIME = re.compile(r"seconds=([\d.]+) result=(\S+)")
REAL_TIME = re.compile(r"mode=(\w+)\s+seconds=([\d.]+)")
PAIR_TIMEOUT, REAL_TIMEOUT, IMPORT_TIMEOUT = 40, 100, 180  # Seconds for one process.


def is_settled(seconds: Seconds) -> bool:
    """The median of three runs lies between the first two. Where those agree, the third cannot move it much."""
    slow, fixed = seconds["slow"], seconds["fixed"]
    scale = error_scale(statistics.mean(slow), statistics.mean(fixed))
    return all(max(runs) - min(runs) <= 0.02 * scale for runs in (slow, fixed))


class Session:
    def __init__(self, memtoll: Path, scratch: Path, repeats: int, limit: float) -> None:
        """With no repeats, it only records. Nothing runs after `limit` seconds."""
        self.memtoll, self.scratch, self.repeats, self.limit = memtoll, scratch, repeats, limit
        self.began = time.monotonic()
        self.started: list[Process] = []
        self.ahead: dict[tuple[str, str], Process] = {}  # By the program's name and the process's job.

    def say(self, text: str) -> None:
        print(f"[{time.monotonic() - self.began:3.0f} s] {text}", file=sys.stderr, flush=True)

    def time_left(self, most: float) -> float:
        return max(0, min(most, self.began + self.limit - time.monotonic()))

    def start(self, command: list[str | Path], environment: dict[str, str] | None = None) -> Process:
        self.started.append(Process(command, environment))
        return self.started[-1]

    def stop(self) -> None:
        for process in self.started:
            process.stop()

    def doctor(self, keep: Path) -> None:
        """Measures the copy rates that the predictions use."""
        doctor = self.start([self.memtoll, "doctor", self.scratch])
        problem = doctor.finish(self.time_left(PAIR_TIMEOUT))
        with (keep / "doctor.txt").open("a") as file:
            file.write(doctor.output())
        self.say(f"memtoll doctor {problem or 'is done'}")

    def binary(self, program: Program) -> Path:
        return self.scratch / f"{program.folder_name}.bin"

    def repeats_of(self, program: Program) -> int:
        """A control is judged by its slow time alone, for which one run will do."""
        return min(self.repeats, 1) if program.is_control else self.repeats

    def start_recording(self, program: Program) -> Process:
        command = [*HOLD, program.source] if program.source.suffix == ".py" else [self.binary(program)]
        launcher: list[str | Path] = [self.memtoll, "run", "-o", self.scratch / program.folder_name, "--"]
        return self.start([*launcher, *map(str, command), "slow"], program.environment | {"REPS": "1"})

    def start_ahead(self, program: Program) -> dict[str, Process]:
        if program.source.suffix == ".cu":
            flags = ["-O2", "-g", "-std=c++17", "-arch=native", "-lcuda"]
            return {"nvcc": self.start(["nvcc", program.source, "-o", self.binary(program), *flags])}
        jobs = {"recording": self.start_recording(program)}
        if program.prepare:
            jobs["preparation"] = self.start([*HOLD, program.prepare])
        if program.real and self.repeats:
            environment = program.environment | {"REPS": str(self.repeats_of(program))}
            jobs["timing"] = self.start([*HOLD, program.source, ",".join(program.versions)], environment)
        return jobs

    def get_ready(self, programs: list[Program]) -> None:
        for program in programs:
            self.ahead |= {(program.name, job): process for job, process in self.start_ahead(program).items()}
        if self.repeats and any(not program.real and program.source.suffix == ".py" for program in programs):
            try:
                importlib.import_module("torch")
            except (ImportError, OSError) as error:
                self.say(f"cannot import PyTorch: {error}")
        busy = list(self.ahead.values())
        wait_until(lambda: all(process.is_quiet() for process in busy), self.time_left(IMPORT_TIMEOUT))
        for (name, job), process in self.ahead.items():
            if not process.is_quiet():
                self.say(f"{name}: its {job} was not ready in time")
                process.stop()
        self.say("imports and compilations are done")

    def time_pair(self, program: Program, seconds: Seconds) -> None:
        results = set()
        runnable = program.source if program.source.suffix == ".py" else self.binary(program)
        for done in range(self.repeats_of(program)):
            if (done, self.repeats) == (2, 3) and is_settled(seconds):
                break
            for version in program.versions:
                process = self.start([runnable, version], program.environment)
                problem = process.finish(self.time_left(PAIR_TIMEOUT))
                if problem or not (printed := PAIR_TIME.search(process.output())):
                    self.say(f"{program.name}: {version} {problem or 'printed no time'}")
                    return
                seconds.setdefault(version, []).append(float(printed[1]))
                results.add(printed[2])
        if len(results) > 1:
            self.say(f"{program.name}: the results differ: {', '.join(sorted(results))}")

    def time_real(self, program: Program, seconds: Seconds, folder: Path) -> None:
        """Keeps the times that were printed before a failure."""
        process = self.ahead[program.name, "timing"]
        if problem := process.finish(self.time_left(REAL_TIMEOUT)):
            self.say(f"{program.name}: its timing {problem}")
        (folder / "timing.txt").write_text(process.output())
        for version, taken in REAL_TIME.findall(process.output()):
            seconds.setdefault(version, []).append(float(taken))

    def record(self, program: Program, folder: Path) -> float:
        """Returns the seconds of the timed part. A failure after that part leaves a capture that is worth scoring."""
        process = self.ahead.get((program.name, "recording")) or self.start_recording(program)
        if problem := process.finish(self.time_left(REAL_TIMEOUT if program.real else PAIR_TIMEOUT)):
            self.say(f"{program.name}: its recording {problem}")
        (folder / "slow.txt").write_text(process.output())
        shutil.move(self.scratch / program.folder_name, folder / "slow")
        if not (printed := re.search(r"seconds=([\d.]+)", process.output())):
            raise RuntimeError("its recording printed no time")
        return float(printed[1])

    def measure(self, program: Program, folder: Path) -> None:
        """Replaces the folder. The bare runs come first, so that the recording finds all caches warm."""
        if self.time_left(1) <= 0:
            raise RuntimeError("the time is up")
        for job in ("nvcc", "preparation"):
            if process := self.ahead.get((program.name, job)):
                if problem := process.finish(self.time_left(REAL_TIMEOUT)):
                    raise RuntimeError(f"its {job} {problem}")
        if program.prepare:
            os.sync()  # Or its files would be written out during a timed part.
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        seconds: Seconds = {}
        if self.repeats:
            if program.real:
                self.time_real(program, seconds, folder)
            else:
                self.time_pair(program, seconds)
            if not seconds:
                raise RuntimeError("it could not be timed")
        (folder / "seconds.json").write_text(json.dumps(seconds))
        seconds["recorded"] = [self.record(program, folder)]
        (folder / "seconds.json").write_text(json.dumps(seconds))
