"""The measurements. Each part returns the raw figures of its workers."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import weights
import workers as modes
from workers import AGENT, BARE, NULL, PAUSED, Figures, Worker

HERE = Path(__file__).resolve().parent
MIN_ROUNDS = 3
SLICES = 12
# Their rounds are long, or scatter most. The others get 2.
PATIENCE = {"train": 3, "load": 8, "shards": 8, "eager": 4, "ppo": 8, "generate": 8}
# The parts of the long run, each with its workloads' shares of the events. The last comes on top of them.
PHASES = {
    "storms": {"launch-8": 0.18, "launch-1": 0.04, "copy-1": 0.04, "copy-8": 0.04},
    "graphs": {"graph": 0.68, "copy-1": 0.02},
    "launches after a graph": {"launch-1": 0.02},
}


@dataclass
class Bench:
    build: Path
    scratch: Path
    processes: int
    rounds: int
    seconds: float
    events: int

    @cached_property
    def storm_program(self) -> list[str]:
        program = str(self.scratch / "storm")
        flags = ["-O2", "-g", "-std=c++17", "-arch=native", "-lpthread"]
        subprocess.run(["nvcc", str(HERE / "storm.cu"), "-o", program, *flags], check=True)
        return [program]

    @contextmanager
    def crew(self, names: list[str], command: list[str]) -> Iterator[list[Worker]]:
        crew = [Worker(name, command, self.build, self.scratch) for name in names]
        with ThreadPoolExecutor(len(crew)) as pool:
            try:
                list(pool.map(lambda worker: worker.receive(150), crew))
                for worker in crew:
                    worker.pin()
                    if worker.mode == modes.STALLED:
                        worker.stall()
                    elif worker.mode == modes.STOPPED:
                        worker.stop_recording(self.build)
                yield crew
            finally:
                list(pool.map(Worker.finish, crew))

    def take_turns(self, crew: list[Worker], workload: str, count: int, patience: float | None = None) -> None:
        """One worker runs at a time, in a new order each round."""
        for worker in crew:
            worker.ask(workload, max(count // 4, 1))
        order = random.Random(workload)
        deadline = time.monotonic() + self.seconds * (patience or PATIENCE.get(workload, 2))
        for done in range(self.rounds):
            if done >= MIN_ROUNDS and time.monotonic() > deadline:
                break
            for worker in order.sample(crew, len(crew)):
                if answer := worker.ask(workload, count):
                    worker.figures["rounds"].setdefault(workload, []).append(answer["seconds"] / count)
                    worker.figures.setdefault("launching", {}).setdefault(workload, []).append(answer.get("launching"))

    def compare(self, names: list[str], command: list[str], counts: dict[str, int]) -> list[Figures]:
        with self.crew(names, command) as crew:
            for workload, count in counts.items():
                self.take_turns(crew, workload, count)
        return [worker.figures for worker in crew]

    def compare_torch(self, names: list[str], counts: dict[str, int]) -> list[Figures]:
        return self.compare(names, [sys.executable, str(HERE / "torch_worker.py"), *counts], counts)

    def steady(self) -> list[Figures]:
        os.environ["BENCH_WEIGHTS"] = str(self.scratch / "weights")
        weights.write(self.scratch / "weights")
        names = [*self.processes * [BARE, AGENT, PAUSED], NULL, modes.WAITING, modes.STOPPED]
        # A round starts on an idle GPU with cold caches, where launches set the pace. Each outlasts a flush.
        return self.compare_torch(names, {"train": 5, "readback": 5, "short": 10, **dict.fromkeys(weights.FILES, 1)})

    def launch(self) -> list[Figures]:
        """Where the host sets the pace, like processes differ by some percent. So this and the storms take more."""
        repeated = 2 * self.processes * [BARE, AGENT, PAUSED, modes.PROTON]
        single = [NULL, modes.PROFILER, modes.PROTON_SHARED, modes.NO_CALLBACKS, modes.NO_KERNELS, modes.AGENT_WHOLE]
        return self.compare_torch([*repeated, *single, modes.WAITING, modes.STOPPED], {"eager": 2, "graph": 40})

    def sampler(self) -> list[Figures]:
        """The launch-bound step with the host sampler on and off."""
        command = [sys.executable, str(HERE / "torch_worker.py"), "eager"]
        with self.crew(2 * self.processes * [AGENT, modes.UNSAMPLED], command) as crew:
            self.take_turns(crew, "eager", 4, patience=1.5)
        return [worker.figures for worker in crew]

    def light(self) -> list[Figures]:
        return self.compare_torch(2 * [BARE, AGENT, modes.LIGHT, modes.STOPPED], {"graph": 200, "readback": 3})

    def light_programs(self) -> list[Figures]:
        """Real programs that the host limits. BENCH_PROGRAMS names their folder."""
        names = [*(self.processes + 1) * [BARE, modes.LIGHT], *self.processes * [AGENT, modes.STOPPED]]
        counts = {"ppo": 16, "generate": 3}
        return self.compare(names, [sys.executable, str(HERE / "program_worker.py"), *counts], counts)

    def zeroed(self) -> list[Figures]:
        """Whether CUPTI is cheaper if it need not clear the buffers that it is given."""
        return self.compare(
            self.processes * [NULL, modes.ZEROED], self.storm_program, {"launch-1": 4000, "graph": 4000}
        )

    def storms(self) -> list[Figures]:
        repeated = self.processes * [*3 * [BARE, AGENT, PAUSED, NULL], modes.WAITING, modes.STOPPED]
        names = [*repeated, modes.NO_CALLBACKS, modes.STALLED]
        counts = dict.fromkeys(["launch-1", "copy-1", "launch-8", "copy-8"], 4000)
        return self.compare(names, self.storm_program, counts)

    def long_run(self, mode: str, share_of_events: float) -> Figures:
        """It runs alone, since the GPU's memory is counted for the whole card."""
        with self.crew([mode], self.storm_program) as [worker]:
            for phase, mix in PHASES.items():
                events = self.events * (share_of_events if len(mix) > 1 else 1) / SLICES
                counts = {name: round(share * events) for name, share in mix.items()}
                for _ in range(SLICES):
                    answers = [worker.ask(name, count, 15 + count * 1e-5) for name, count in counts.items()]
                    if not worker.alive:
                        return worker.figures
                    sample = {**worker.memory(), **answers[-1], "events": worker.figures["events"]}
                    worker.figures.setdefault("samples", {}).setdefault(phase, []).append(sample)
        return worker.figures

    def memory(self) -> list[Figures]:
        return [self.long_run(BARE, 0.02), self.long_run(NULL, 0.05), self.long_run(AGENT, 1)]


PARTS = {
    "steady": Bench.steady,
    "launch": Bench.launch,
    "sampler": Bench.sampler,
    "light": Bench.light,
    "light-programs": Bench.light_programs,
    "zeroed": Bench.zeroed,
    "storms": Bench.storms,
    "memory": Bench.memory,
}
