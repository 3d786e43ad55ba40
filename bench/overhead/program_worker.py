"""A worker for the real programs in the folder BENCH_PROGRAMS: program_worker.py WORKLOAD...

It speaks as storm.cu does. A host's speed drifts within one pass of such a program, so a turn is a few of its inner
steps: those of the environment in ppo.py, and tokens in hf_generate.py. The program waits between its turns.
"""

import os
import runpy
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from torch_worker import Step, answer


class OtherWorkload(Exception):
    """Leaves the running program, because the next turn is not its own."""


class Turns:
    def __init__(self) -> None:
        self.workload = ""  # Empty before the first turn and after the last.
        self.steps_left = 0
        self.start = 0.0

    def wait_for_next(self) -> None:
        self.workload, count = sys.stdin.readline().split() or ("", "0")
        self.steps_left = int(count)
        self.start = time.perf_counter()

    def count_step(self) -> None:
        self.steps_left -= 1
        if self.steps_left > 0:
            return
        answer(seconds=time.perf_counter() - self.start)
        running = self.workload
        self.wait_for_next()
        if self.workload != running:
            raise OtherWorkload


def set_up(file: str) -> dict[str, Any]:
    """The programs' module `clock` is told to run no timed part."""
    folder = Path(os.environ["BENCH_PROGRAMS"])
    sys.path.append(str(folder))
    os.environ["REPS"] = "0"
    return runpy.run_path(str(folder / file))


def ppo(count_step: Callable[[], None]) -> Step:
    names = set_up("ppo.py")["iteration"].__globals__
    env_step = names["env_step"]

    def counted_env_step(*arguments: object) -> object:
        count_step()
        return env_step(*arguments)

    names["env_step"] = counted_env_step
    return lambda: names.update(state=names["iteration"](names["state"], "slow"))


def generate(count_step: Callable[[], None]) -> Step:
    names = set_up("hf_generate.py")
    names["model"].register_forward_pre_hook(lambda *_: count_step())
    return lambda: names["answer"]("slow")


def main() -> None:
    turns = Turns()
    passes = {name: {"ppo": ppo, "generate": generate}[name](turns.count_step) for name in sys.argv[1:]}
    answer()
    turns.wait_for_next()
    while turns.workload:
        with suppress(OtherWorkload):
            passes[turns.workload]()


if __name__ == "__main__":
    main()
