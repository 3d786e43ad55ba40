"""Whether a step became faster: the verdict of `diff`, and the interval that it rests on."""

import contextlib
import json
import lzma
import random

import pytest

from support.product import SHARED, memtoll
from support.runs import diff, facts, lose, record, statuses, uploads, words
from support.timeline import MIB

PROGRAMS = SHARED / "programs" / "captures"
OPENINGS = {
    "faster": "AFTER is faster",
    "slower": "AFTER is slower",
    "same": "AFTER takes the same time",
    "could_not_tell": "Could not tell",
}


def loop(host=0, gpu=20, steps=120, seed=0, noise=0.1, start_up=0, extra=lambda step: 0):
    """Steps of `host` microseconds on the host and then `gpu` on the GPU. The host's speed wanders."""

    def program(c):
        chance, speed = random.Random(seed), 0.0
        c.call("cudaMalloc", time=start_up + 100, line=2)
        for step in range(steps):
            speed = 0.8 * speed + chance.gauss(0, 0.6 * noise)
            c.work(host * (1 + speed) + extra(step))
            c.kernel(gpu * chance.gauss(1, noise / 20), line=11)
            c.sync(line=12)

    return program


def compare(folder, before, after, *arguments):
    folder.mkdir(exist_ok=True)
    runs = record(folder / "before", before), record(folder / "after", after)
    result = diff(*runs, *arguments)
    first_line = memtoll("diff", *runs, *arguments).stdout.splitlines()[0]
    assert first_line.startswith(OPENINGS[result["verdict"]])
    assert all((word in first_line) == (word == result["verdict"]) for word in ("faster", "slower"))
    return result


def repeated(folder, programs, **options):
    folder.mkdir(exist_ok=True)
    for number, program in enumerate(programs, len(list(folder.iterdir())) + 1):
        record(folder / f"run-{number:04}" / "100.sqlite", program, **options)
    return folder


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ({"host": 4000}, {"host": 3000}, "faster"),
        ({"host": 3000}, {"host": 4000}, "slower"),
        ({"host": 4000}, {"host": 3600}, "could_not_tell"),
        ({"gpu": 4000}, {"gpu": 3800}, "faster"),
        ({"gpu": 4000}, {"gpu": 4020}, "same"),
        ({"gpu": 4000}, {"gpu": 4000, "steps": 40}, "same"),
        ({"gpu": 4000}, {"gpu": 4000, "start_up": 2_000_000}, "same"),
        ({"gpu": 4000}, {"gpu": 3000, "start_up": 2_000_000}, "faster"),
    ],
)
def test_verdicts(tmp_path, before, after, verdict):
    result = compare(tmp_path, loop(**before, seed=1), loop(**after, seed=2))
    assert (result["verdict"], result["change"]["of"], result["could_not_tell"]) == (verdict, "step", None)
    true_change = after.get("host", after.get("gpu")) / before.get("host", before.get("gpu")) - 1
    assert result["change"]["low"] < true_change < result["change"]["high"]
    assert result["steps"]["after"]["start_up_ns"] == pytest.approx(after.get("start_up", 0) * 1000, abs=2e7)


def test_unchanged_runs_on_a_noisy_host_are_seldom_called_different(tmp_path):
    chance, verdicts = random.Random(7), []
    for pair in range(30):
        gpu = [20, 2000, 20_000][pair % 3]
        runs = [
            record(tmp_path / f"{pair}{side}", loop(4000 * chance.lognormvariate(0, 0.07), gpu, 60, chance.random()))
            for side in "ab"
        ]
        verdicts.append(diff(*runs)["verdict"])
    assert verdicts.count("faster") + verdicts.count("slower") <= 3


def test_one_stall_decides_nothing(tmp_path):
    def stall(step):
        return 1_000_000 * (step == 70)

    result = compare(tmp_path / "same", loop(gpu=4000), loop(gpu=4000, extra=stall))
    assert result["verdict"] not in ("faster", "slower")
    assert result["change"]["expected"] == pytest.approx(0, abs=0.01)
    assert result["steps"]["after"]["outlier_ns"] == pytest.approx(1e9, rel=0.01)
    assert compare(tmp_path / "less", loop(4000), loop(3000, extra=stall))["verdict"] == "faster"


def test_removing_rare_slow_steps_counts_although_the_median_stays(tmp_path):
    result = compare(
        tmp_path, loop(gpu=4000, steps=240, extra=lambda step: 15_000 * (step % 10 == 9)), loop(gpu=4000, steps=240)
    )
    assert result["verdict"] == "faster"
    assert result["change"]["expected"] == pytest.approx(4 / 5.5 - 1, abs=0.02)


def test_steps_that_grow_in_both_runs_are_no_noise(tmp_path):
    before, after = (loop(extra=lambda step, each=each: each * (step + 10)) for each in (80, 59))
    assert compare(tmp_path, before, after)["verdict"] == "faster"


def epochs(kernel, marked):
    """With the marks its epochs are the steps, and without them its batches."""

    def program(c):
        for epoch in range(8):
            with c.range(f"ProfilerStep#{epoch}") if marked else contextlib.nullcontext():
                for _ in range(24):
                    c.copy("HtoD", 4096, line=10)
                    c.kernel(kernel, line=11)
                    c.sync(line=12)

    return program


@pytest.mark.parametrize(("kernel", "verdict"), [(2000, "same"), (1400, "faster")])
@pytest.mark.parametrize("marked", [False, True])
def test_loops_found_at_different_levels(tmp_path, marked, kernel, verdict):
    result = compare(tmp_path, epochs(2000, marked), epochs(kernel, not marked))
    assert {result[side]["loop"]["steps"] for side in ("before", "after")} == {8, 192}
    assert result["verdict"] == verdict
    assert result["steps"]["work_ratio"] == pytest.approx(1 / 24 if marked else 24, rel=0.01)


def test_larger_batches_need_the_users_word(tmp_path):
    runs = loop(gpu=2000, steps=120), loop(gpu=3000, steps=60)
    result = compare(tmp_path / "alone", *runs)
    assert (result["verdict"], result["steps"]) == ("could_not_tell", None)
    assert "do not correspond" in result["could_not_tell"]
    told = compare(tmp_path / "told", *runs, "--steps", "1,1")
    assert (told["verdict"], told["change"]["expected"]) == ("faster", pytest.approx(-0.25, abs=0.01))


@pytest.mark.parametrize("snapshots", [20, 100])
def test_a_fix_that_makes_another_loop_the_main_one(tmp_path, snapshots):
    def two_loops(gbps):
        def program(c):
            for _ in range(100):
                c.copy("HtoD", 32 * MIB, "pageable", "cudaMemcpy", line=5)
            for _ in range(snapshots):
                c.copy("DtoH", 64 * MIB, "pageable" if gbps < 50 else "pinned", "cudaMemcpy", gbps=gbps, line=9)

        return program

    result = compare(tmp_path, two_loops(1.5), two_loops(50))
    assert (result["verdict"], result["change"]["of"]) == ("faster", "total")


def test_the_user_overrides_equal_counts(tmp_path):
    result = compare(tmp_path, loop(gpu=2000), loop(gpu=2000), "--steps", "100,110")
    assert (result["verdict"], result["steps"]["work_ratio"]) == ("faster", pytest.approx(1.1))


@pytest.mark.parametrize("damage", [lose("cupti_dropped"), facts(exit_status=1)])
def test_a_damaged_run_gets_no_verdict(tmp_path, damage):
    result = diff(record(tmp_path / "before", loop(gpu=4000)), record(tmp_path / "after", loop(gpu=2000), damage))
    assert result["verdict"] == "could_not_tell"
    assert result["could_not_tell"].startswith("AFTER")


@pytest.mark.parametrize(("work", "verdict"), [(100_000, "faster"), (185_000, "could_not_tell")])
def test_without_a_loop_the_total_time_counts(tmp_path, work, verdict):
    def program(time):
        def run(c):
            c.kernel(100, line=3)
            c.work(time)
            c.item(line=4)

        return run

    result = compare(tmp_path, program(200_000), program(work))
    assert (result["verdict"], result["change"]["of"], result["steps"]) == (verdict, "total", None)
    folders = (repeated(tmp_path / str(time), [program(time)] * 4) for time in (200_000, work))
    assert diff(*folders)["verdict"] == "faster"


def test_more_runs_prove_a_small_gain(tmp_path):
    def runs(host, seeds):
        return repeated(tmp_path / str(host), [loop(host, seed=seed, noise=0.03) for seed in seeds])

    folders = runs(4000, [1]), runs(3750, [2])
    assert diff(*folders)["verdict"] == "could_not_tell"
    assert "Record both versions a few more times" in words(memtoll("diff", *folders).stdout)
    result = diff(runs(4000, range(10, 14)), runs(3750, range(20, 24)))
    assert (result["verdict"], result["before"]["runs_timed"], result["after"]["runs_timed"]) == ("faster", 5, 5)
    assert result["notes"] == []


def test_runs_that_scatter_widen_the_interval(tmp_path):
    before = repeated(tmp_path / "before", [loop(gpu=time) for time in (3000, 5000, 4400)])
    after = repeated(tmp_path / "after", [loop(gpu=time) for time in (4600, 2800, 3600)])
    assert diff(before / "run-0003", after / "run-0003")["verdict"] == "faster"
    assert diff(before, after)["verdict"] == "could_not_tell"


def test_runs_that_did_other_work_are_left_out(tmp_path):
    slow, fixed = uploads((10, 8), kernel=11), uploads((10, 8, "pinned"), kernel=11)
    after = repeated(tmp_path / "after", [slow, lambda c: (fixed(c), lose("cupti_dropped")(c))])
    repeated(after, [fixed], command="python train.py --other")
    (after / "run-0004").mkdir()
    repeated(after, [fixed, fixed])
    before = record(tmp_path / "before", slow)
    result = diff(before, after)
    assert (result["after"]["runs"], result["after"]["runs_timed"]) == (6, 2)
    assert result["change"]["expected"] == pytest.approx(diff(before, after / "run-0006")["change"]["expected"])
    assert statuses(result) == {("fixed", 10, None)}
    assert "Left out 4 runs of AFTER" in words(memtoll("diff", before, after).stdout)


def test_one_run_does_not_stand_on_both_sides(tmp_path):
    folder = repeated(tmp_path / "runs", [loop(4000), loop(2000)])
    result = diff(folder / "run-0001", folder)
    assert (result["verdict"], result["after"]["runs_timed"]) == ("faster", 1)


def test_the_prediction_is_tested_on_one_step(tmp_path):
    result = compare(tmp_path, uploads((10, 16), kernel=11), uploads((10, 16, "pinned"), steps=200, kernel=11))
    steps = result["steps"]
    assert steps["predicted_saving_ns"] == result["findings"][0]["before"]["saving_per_step_ns"]
    assert steps["saving_ns"]["expected"] == pytest.approx(16 * MIB / 10, rel=0.05)
    assert steps["against_prediction"] == "within"


def test_phases_as_filters(tmp_path):
    def program(gpu, weights):
        def run(c):
            c.copy("HtoD", weights * MIB, line=1)
            c.device_sync(line=1)
            loop(gpu=gpu)(c)

        return run

    runs = program(4000, 900), program(3000, 100)
    result = compare(tmp_path / "loop", *runs, "--phase", "loop")
    assert (result["verdict"], result["steps"]["before"]["start_up_ns"]) == ("faster", 0)
    result = compare(tmp_path / "start-up", *runs, "--phase", "start-up")
    assert (result["verdict"], result["change"]["of"]) == ("faster", "total")
    result = compare(tmp_path / "teardown", *runs, "--phase", "teardown")
    assert result["could_not_tell"] == "nothing in BEFORE matches the filters."


@pytest.mark.parametrize("name", sorted(path.name.split("-")[0] for path in PROGRAMS.glob("*-fixed.sqlite.xz")))
def test_real_fixes(tmp_path, name):
    for version in ("slow", "fixed"):
        (tmp_path / version).write_bytes(lzma.decompress((PROGRAMS / f"{name}-{version}.sqlite.xz").read_bytes()))
    timed = json.loads((PROGRAMS / "expected.json").read_text())[name]
    verdict = diff(tmp_path / "slow", tmp_path / "fixed")["verdict"]
    assert verdict != "slower"
    assert verdict == "faster" or timed["fixed"]["timed_ns"] > 0.75 * timed["slow"]["timed_ns"]
