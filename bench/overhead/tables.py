"""Turns the raw figures into Markdown: each target and whether it holds, then the times behind them."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, median, pvariance, quantiles

from parts import PHASES
from workers import (
    AGENT,
    AGENT_WHOLE,
    BARE,
    LIGHT,
    NULL,
    PAUSED,
    PROFILER,
    PROTON,
    PROTON_SHARED,
    STALLED,
    STOPPED,
    UNSAMPLED,
    WAITING,
    ZEROED,
    Figures,
)

MIB = 1 << 20
FLAT_BYTES = 4 * MIB
# A peer counts if it saw this share of the agent's operations. Proton leaves out copies and memsets.
SEEN_SHARE = 0.7
WORKLOADS = {
    "steady": {
        "train": "GPU-bound training step",
        "readback": "the step with loss.item()",
        "short": "the step on short sequences",
        "load": "model load",
        "shards": "model load, a file a layer",
    },
    "launch": {"eager": "launch-bound eager step", "graph": "graph replay"},
    "storms": {
        "launch-1": "launch storm, 1 thread",
        "copy-1": "copy storm, 1 thread",
        "launch-8": "launch storm, 8 threads",
        "copy-8": "copy storm, 8 threads",
    },
}
# The light mode's workloads, each with its title and the most that it may cost.
LIGHT_WORKLOADS = {
    "light": {"graph": ("graph replay", 0.03), "readback": ("GPU-bound step", 0.01)},
    "light-programs": {"ppo": ("ppo.py", 0.03), "generate": ("hf_generate.py", 0.03)},
}
Outcome = tuple[str, str]  # What was measured, and whether the target holds.
Target = tuple[str, str, Callable[[], Outcome]]


class Unmeasured(Exception):
    pass


def fault(worker: Figures, crew: list[Figures]) -> str | None:
    """Why its times do not count: a tool that did not do its work would look cheap."""
    mode, seen = worker["mode"], worker.get("operations")
    if "failure" in worker:
        return f"{worker['failure']}: {' '.join(worker.get('stderr', '').split())[-300:]}"
    if mode in (AGENT, AGENT_WHOLE, UNSAMPLED, LIGHT) and not seen:
        return "it recorded nothing"
    if mode == AGENT and worker.get("stretches") == 0 and any(other["mode"] == UNSAMPLED for other in crew):
        return "it sampled nothing"
    if mode in (PAUSED, WAITING) and seen != 0:
        return "it left no capture" if seen is None else "it was not paused"
    if mode == STALLED and not worker.get("losses"):
        return "it lost nothing, so it was not stalled for long enough"
    if mode.startswith("null") and "null client: discarded" not in worker["stderr"]:
        return "it was not loaded"
    if mode in (PROFILER, PROTON, PROTON_SHARED):
        wanted = max(other.get("operations", 0) for other in crew if other["mode"] == AGENT)
        return f"it saw {seen:,} of {wanted:,} operations" if seen < SEEN_SHARE * wanted else None
    return None


def sound(crew: list[Figures], mode: str) -> list[Figures]:
    if found := [worker for worker in crew if worker["mode"] == mode and not fault(worker, crew)]:
        return found
    raise Unmeasured(f"no figures for {mode}")


def times(crew: list[Figures], mode: str, workload: str) -> list[float]:
    return [seconds for worker in sound(crew, mode) for seconds in worker["rounds"][workload]]


def ratios(workers: list[Figures], others: list[Figures], workload: str) -> list[float]:
    """Round by round, since a machine's speed drifts by more than a tool costs.

    With means, a slow round now and then would count against the side that has more processes.
    """
    ours, theirs = (zip(*(worker["rounds"][workload] for worker in side), strict=True) for side in (workers, others))
    return [median(one) / median(other) for one, other in zip(ours, theirs, strict=True)]


def excess(crew: list[Figures], workload: str, mode: str, base: str = BARE) -> float:
    return median(ratios(sound(crew, mode), sound(crew, base), workload)) - 1


def excess_in_all(crew: list[Figures], workload: str, mode: str) -> float:
    """Over all rounds together. It scatters more than the median, but includes what happens in few rounds."""
    return mean(times(crew, mode, workload)) / mean(times(crew, BARE, workload)) - 1


def noise(crew: list[Figures], workload: str, mode: str, base: str = BARE) -> float:
    """Half the median's 95% interval, or twice the standard error among like processes if that is more."""
    workers, others = sound(crew, mode), sound(crew, base)
    ordered = sorted(ratios(workers, others, workload))
    outside = max(int(len(ordered) / 2 - math.sqrt(len(ordered))), 0)
    sides = [[median(ratios([worker], others, workload)) for worker in side] for side in (workers, others)]
    pooled = sum(len(side) * pvariance(side) for side in sides) / max(len(workers) + len(others) - 2, 1)
    error = math.sqrt(pooled / len(workers) + pooled / len(others))
    return max((ordered[-1 - outside] - ordered[outside]) / 2, 2 * error)


def verdict(value: float, limit: float, doubt: float = 0) -> str:
    return ("yes" if value <= limit else "NO") + (", within the noise" if abs(value - limit) < doubt else "")


def at_most(crew: list[Figures], workload: str, mode: str, base: str, limit: float) -> Outcome:
    value, doubt = excess(crew, workload, mode, base), noise(crew, workload, mode, base)
    return f"{value:+.1%} ± {doubt:.1%}", verdict(value, limit, doubt)


def light_cost(crew: list[Figures], workload: str, limit: float | None) -> Outcome:
    """Windows fall into few rounds, so a median would miss them. ± is twice the standard error among like processes.

    Without a limit, it is a third of the full mode's cost.
    """
    sides = [[mean(worker["rounds"][workload]) for worker in sound(crew, mode)] for mode in (BARE, LIGHT)]
    pooled = sum(len(side) * pvariance(side) for side in sides) / max(sum(map(len, sides)) - 2, 1)
    doubt = 2 * math.sqrt(sum(pooled / len(side) for side in sides)) / mean(sides[0])
    light, full = (excess_in_all(crew, workload, mode) for mode in (LIGHT, AGENT))
    return f"{light:+.1%} ± {doubt:.1%}, and {full:+.1%} in full", verdict(light, limit or full / 3, doubt)


def against_peer(crew: list[Figures], workload: str, peers: list[str], share: float, mode: str = AGENT) -> Outcome:
    working = [worker["mode"] for worker in crew if worker["mode"] in peers and not fault(worker, crew)]
    peer = min(working or peers, key=partial(excess, crew, workload))
    ours, theirs = excess(crew, workload, mode), excess(crew, workload, peer)
    doubts = noise(crew, workload, mode), noise(crew, workload, peer)
    shown = f"{ours:+.1%} ± {doubts[0]:.1%} against {theirs:+.1%} ± {doubts[1]:.1%}"
    return shown, verdict(ours, share * theirs, math.hypot(doubts[0], share * doubts[1]))


def nothing_dropped(crew: list[Figures]) -> Outcome:
    sound(crew, AGENT)
    agents = [worker for worker in crew if worker["mode"] == AGENT]
    made, kept = (sum(worker.get(key, 0) for worker in agents) for key in ("events", "operations"))
    losses = sorted({name for worker in agents for name in worker.get("losses", {})})
    return ", ".join([f"{kept:,} of {made:,} kept", *losses]), verdict(abs(made - kept) + len(losses), 0)


def capture_size(crew: list[Figures]) -> Outcome:
    size = max(worker["capture_bytes"] / worker["operations"] for worker in sound(crew, AGENT))
    return f"{size:.1f} bytes", verdict(size, 64)


def samples(crew: list[Figures], mode: str, phase: str) -> list[Figures]:
    return list(sound(crew, mode)[0]["samples"][phase])


def own_memory(crew: list[Figures]) -> Outcome:
    agent, null, bare = (samples(crew, mode, "graphs")[-1]["VmHWM"] / MIB for mode in (AGENT, NULL, BARE))
    return f"{agent - null:.1f} MiB ({agent - bare:.1f} MiB over bare)", verdict(agent - null, 64)


def peak_memory(crew: list[Figures]) -> Outcome:
    agent, null = (max(worker["peak_bytes"] for worker in sound(crew, mode)) / MIB for mode in (AGENT, NULL))
    return f"{agent - null:.1f} MiB", verdict(agent - null, 64)


def growth(taken: list[Figures], key: str) -> int:
    third = len(taken) // 3
    return int(max(sample[key] for sample in taken[-third:]) - max(sample[key] for sample in taken[:third]))


def flat(crew: list[Figures], phase: str, key: str) -> Outcome:
    ours, null = (samples(crew, mode, phase) for mode in (AGENT, NULL))
    grown = growth(ours, key)
    each = [growth(taken, key) / growth(taken, "events") for taken in (ours, null)]
    rates = f", {each[0]:.0f} bytes an event; the null client {each[1]:.0f}" if grown > FLAT_BYTES else ""
    return f"{grown / MIB:+.1f} MiB{rates}", verdict(grown, FLAT_BYTES)


def against_peers(crew: list[Figures], workload: str, title: str, mode: str) -> Iterator[Target]:
    yield title, "half of torch.profiler's overhead", partial(against_peer, crew, workload, [PROFILER], 0.5, mode)
    yield title, "below Proton's", partial(against_peer, crew, workload, [PROTON, PROTON_SHARED], 1, mode)


def targets(part: str, crew: list[Figures]) -> Iterator[Target]:
    for workload, title in WORKLOADS.get(part, {}).items():
        if part == "steady":
            yield title, "2% over bare", partial(at_most, crew, workload, AGENT, BARE, 0.02)
        elif part == "launch":
            yield from against_peers(crew, workload, title, AGENT)
            if workload == "graph":
                yield from against_peers(crew, workload, f"{title}, whole graphs", AGENT_WHOLE)
        else:
            yield title, "10% over the null client", partial(at_most, crew, workload, AGENT, NULL, 0.1)
        for state, mode in ("paused", PAUSED), ("waiting", WAITING), ("stopped", STOPPED):
            yield f"{title}, {state}", "0.5% over bare", partial(at_most, crew, workload, mode, BARE, 0.005)
    for workload, (title, limit) in LIGHT_WORKLOADS.get(part, {}).items():
        yield f"{title}, light", f"{limit:.0%} over bare", partial(light_cost, crew, workload, limit)
        if part == "light-programs":
            yield f"{title}, light", "a third of the full mode's cost", partial(light_cost, crew, workload, None)
    for workload in ("launch-1", "graph") if part == "zeroed" else ():
        yield (
            f"{workload}, zeroed buffers",
            "1% under the null client",
            partial(at_most, crew, workload, ZEROED, NULL, -0.01),
        )
    if part == "sampler":
        yield (
            "launch-bound eager step",
            "1% over no host sampling",
            partial(at_most, crew, "eager", AGENT, UNSAMPLED, 0.01),
        )
    if part == "storms":
        yield "storms", "nothing dropped", partial(nothing_dropped, crew)
    if part == "launch":
        yield "peak memory under PyTorch", "64 MiB over the null client", partial(peak_memory, crew)
    if part in WORKLOADS:
        yield f"capture of `{part}`", "64 bytes an event", partial(capture_size, crew)
    if part == "memory":
        yield "the agent's peak memory", "64 MiB over the null client", partial(own_memory, crew)
        for phase in PHASES:
            yield f"{phase}, host memory", "flat", partial(flat, crew, phase, "VmRSS")
            yield f"{phase}, GPU memory", "flat", partial(flat, crew, phase, "gpu_bytes")
        yield "long run", "nothing dropped", partial(nothing_dropped, crew)


def target_rows(parts: dict[str, list[Figures]]) -> Iterator[list[str]]:
    for part, crew in parts.items():
        for title, target, measure in targets(part, crew):
            try:
                yield [title, target, *measure()]
            except Unmeasured as why:
                yield [title, target, str(why), "not measured"]


def time_rows(crew: list[Figures], workloads: list[str]) -> Iterator[list[str]]:
    working = list(dict.fromkeys(worker["mode"] for worker in crew if not fault(worker, crew)))
    for mode in working:
        cells = [mode]
        for workload in workloads:
            low, middle, high = quantiles(times(crew, mode, workload), n=4)
            shown = f"{middle * 1e3:.2f} ms" if middle >= 1e-3 else f"{middle * 1e6:.2f} µs"
            cells.append(f"{shown} ± {(high - low) / 2 / middle:.1%}")
            if mode != BARE and BARE in working:
                cells[-1] += f" ({excess(crew, workload, mode):+.1%}, {excess_in_all(crew, workload, mode):+.1%})"
        yield cells


def remarks(part: str, crew: list[Figures]) -> Iterator[str]:
    for worker in crew:
        if why := fault(worker, crew):
            yield f"- `{part}`, {worker['mode']}: left out, {why}"
        elif worker.get("losses"):
            yield f"- `{part}`, {worker['mode']}: lost {worker['losses']}"
    bare = [worker for worker in crew if worker["mode"] == BARE and not fault(worker, crew)]
    for workload in ("train", "short") if part == "steady" and bare else ():
        host = median(seconds for worker in bare for seconds in worker["launching"][workload])
        share = host / median(times(crew, BARE, workload))
        yield f"- {WORKLOADS[part][workload]}: the host launches it in {host * 1e3:.1f} ms, {share:.0%} of the step."
    agents = [worker for worker in crew if worker["mode"] == AGENT and not fault(worker, crew)]
    if agents and part == "sampler":
        step = median(times(crew, AGENT, "eager"))
        used = median(worker["cpu_seconds"].get("memtoll-sample", 0) for worker in agents)
        lived = median(worker["info"]["last_seen_ns"] / 1e9 for worker in agents)
        yield f"- `{part}`: a step took {step * 1e3:.2f} ms. The sampler used {used:.2f} s of CPU in {lived:.0f} s."
    if agents and part in ("storms", "memory"):
        for thread in sorted(agents[0]["cpu_seconds"]):
            each = median(worker["cpu_seconds"].get(thread, 0) / worker["events"] for worker in agents)
            yield f"- `{part}`: the thread {thread} used {each * 1e9:.0f} ns of CPU an event."


def table(header: list[str], rows: Iterator[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in [header, ["---"] * len(header), *rows])


def render(parts: dict[str, list[Figures]]) -> str:
    blocks = [
        f"{worker['device'].get('name')}, driver {worker['info'].get('driver_version')}, "
        f"CUPTI {worker['info'].get('cupti_version')}, {worker['info'].get('cpus')} CPUs."
        for crew in parts.values()
        for worker in crew
        if worker.get("device")
    ][:1]
    blocks.append(table(["Case", "Target", "Measured", "Holds"], target_rows(parts)))
    for part, titles in WORKLOADS.items():
        if part in parts:
            header = ["Median (over bare, and in all)", *titles.values()]
            blocks.append(table(header, time_rows(parts[part], list(titles))))
    for part, workloads in LIGHT_WORKLOADS.items():
        if part in parts:
            header = ["Median (over bare, and in all)", *(title for title, _ in workloads.values())]
            blocks.append(table(header, time_rows(parts[part], list(workloads))))
    blocks.append("\n".join(dict.fromkeys(line for part, crew in parts.items() for line in remarks(part, crew))))
    return "\n\n".join(blocks)
