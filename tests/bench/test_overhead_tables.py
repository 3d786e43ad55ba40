"""The overhead benchmark's statistics, on made-up rounds whose true cost is known."""

import random
import sys

import pytest

from support.product import ROOT

sys.path.append(str(ROOT / "bench" / "overhead"))
import tables


def crew(mode, processes, cost, scatter=0.0):
    """A third of the rounds are slow. `scatter` sets like processes apart."""
    chance = random.Random(mode)

    def worker(speed):
        rounds = [(1 + cost) * speed * chance.gauss(1, 0.01) * chance.choice([1, 1, 1.3]) for _ in range(2000)]
        return {"mode": mode, "operations": 1, "rounds": {"load": rounds}}

    return [worker(1 + scatter * (-1) ** number) for number in range(processes)]


@pytest.mark.parametrize("processes", [1, 3])
@pytest.mark.parametrize("cost", [0, 0.03])
def test_slow_rounds_do_not_favour_the_tool_with_fewer_processes(processes, cost):
    both = crew(tables.BARE, 3, 0) + crew(tables.AGENT, processes, cost)
    assert tables.excess(both, "load", tables.AGENT) == pytest.approx(cost, abs=0.003)


def test_the_doubt_covers_unlike_processes_and_shrinks_with_their_number():
    few, many = (crew(tables.BARE, count, 0, 0.04) + crew(tables.AGENT, count, 0, 0.04) for count in (2, 10))
    assert tables.noise(few, "load", tables.AGENT) > 0.08
    assert 0.02 < tables.noise(many, "load", tables.AGENT) < 0.05
