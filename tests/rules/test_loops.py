"""memtoll finds a program's loop from the order of its calls."""

import random

import pytest

from support.product import memtoll, report
from support.timeline import KIB, MIB, Capture


@pytest.fixture
def c(tmp_path):
    return Capture(tmp_path / "run.sqlite")


def load_model(c, tensors=40, line=3, convert=False):
    for number in range(tensors):
        size = (1 + number % 5) * MIB
        c.copy("HtoD", size, "pageable", address=(1 << 40) + number * 8 * MIB, line=line)
        c.sync(line=line)
        if convert:
            c.kernel(20, name="convert", line=line)


def train_step(c, kernel=300, host=200, stacks=True):
    def at(line):
        return line if stacks else None

    c.copy("HtoD", 4 * MIB, line=at(10))
    for _ in range(3):
        c.kernel(kernel, name="matmul", line=at(11))
    c.kernel(kernel, name="loss", line=at(12))
    c.kernel(kernel, name="backward", line=at(13))
    c.kernel(kernel, name="update", line=at(14))
    c.work(host)


def levels(result):
    steps, level = [], result["loop"]
    while level:
        steps.append(level["steps"])
        level = level["inner"]
    return steps


@pytest.mark.parametrize("stacks", [True, False])
def test_a_plain_loop_between_a_load_and_a_save(c, stacks):
    load_model(c, line=3 if stacks else None)
    began = c.now
    for _ in range(50):
        train_step(c, stacks=stacks)
        c.item(line=15 if stacks else None)
    ended = c.now
    c.work(1000)
    c.copy("DtoH", 64 * MIB, "pageable", line=20 if stacks else None)
    result = c.report()
    assert levels(result) == [50]
    assert result["loop"]["start_ns"] == pytest.approx(began * 1000, abs=1000)
    assert result["loop"]["duration_ns"] == pytest.approx((ended - began) * 1000, abs=5000)
    assert result["loop"]["step_ns"] == pytest.approx((ended - began) * 1000 / 50, rel=0.01)


def test_steps_that_the_host_queues_ahead_are_timed_on_the_gpu(c):
    for _ in range(40):
        c.kernel(700, name="kick", line=5)
        c.kernel(300, name="drift", line=6)
    c.device_sync(line=7)
    loop = c.report()["loop"]
    assert (loop["steps"], loop["step_ns"]) == (40, pytest.approx(1e6, rel=0.01))


def test_slow_first_steps_are_start_up(c):
    for number in range(33):
        train_step(c, host={0: 900_000, 2: 50_000}.get(number, 200))
        c.item(line=15)
    result = c.report()
    assert levels(result) == [30]
    assert result["start_up_ns"] > 950e6 > 10 * result["loop"]["duration_ns"]


@pytest.mark.parametrize("logged", [range(0, 120, 10), range(9, 120, 10), [3, 20, 22, 71, 90, 117]])
def test_logging_now_and_then_makes_no_outer_loop(c, logged):
    for number in range(120):
        train_step(c)
        if number in logged:
            c.item(line=16)
    assert levels(c.report()) == [120]


def test_evaluation_now_and_then_makes_no_outer_loop(c):
    for number in range(200):
        train_step(c)
        if number % 40 == 39:
            for _ in range(3):
                c.kernel(300, name="matmul", line=30)
                c.item(line=31)
    assert levels(c.report()) == [200]


@pytest.mark.parametrize("spread", [0, 25, 45])
def test_an_adaptive_solver_has_its_own_steps_and_inner_ones(c, spread):
    counts = [50 + random.Random(number).randint(-spread, spread) for number in range(32)]
    for count in counts:
        c.kernel(100, name="assemble", line=5)
        for _ in range(count):
            c.kernel(100, name="spmv", line=7)
            c.item(line=8)
        c.kernel(100, name="advance", line=9)
    assert levels(c.report()) == [32, sum(counts)]


def test_rollouts_and_updates_in_an_iteration(c):
    for _ in range(8):
        for _ in range(64):
            c.copy("HtoD", 8 * KIB, line=5)
            c.kernel(100, name="actor", line=6)
            c.item(line=7)
        c.kernel(50, name="advantage", line=9)
        for _ in range(8):
            for name in "actor", "backward", "adam":
                c.kernel(100, name=name, line=12)
    assert levels(c.report()) == [8, 8 * 64]


def test_a_step_in_which_every_call_repeats(c):
    for _ in range(12):
        for _ in range(30):
            c.copy("HtoD", KIB, line=5)
        for _ in range(5):
            c.kernel(100, line=6)
    result = c.report()
    assert (levels(result), result["loop"]["start_ns"]) == ([12], 0)


def test_kernels_that_a_library_picks_at_random_make_no_loop_of_their_own(c):
    choices = random.Random(1)
    for _ in range(300):
        c.copy("HtoD", choices.randint(1, 9) * MIB, line=5)
        c.kernel(200, name=f"gemm_{choices.randrange(25)}", line=6)
        c.item(line=7)
    assert levels(c.report()) == [300]


def test_a_loop_behind_one_library_call_is_no_model_load(c):
    for number in range(60):
        c.copy("HtoD", (200 - 2 * number) * KIB, "pageable", line=10)
        c.kernel(10, name="embed", line=10)
        for name in ["gemm", "attention", "norm"] * 6:
            c.kernel(100, name=name, line=10)
    assert levels(c.report())[0] == 60


def test_an_adaptive_solver_behind_one_library_call(c):
    counts = [random.Random(number).randint(4, 30) for number in range(50)]
    for count in counts:
        for name in ["draw", "energy", *["leap", "gradient", "turn"] * count, "accept", "adapt"]:
            c.kernel(30, name=name, line=10)
    assert levels(c.report()) == [50, sum(counts)]


def test_a_step_that_ends_with_its_inner_loop(c):
    counts = [100 + random.Random(number).randint(0, 100) for number in range(11)] + [250]
    for count in counts:
        c.kernel(20, name="residual", line=5)
        c.kernel(20, name="dot", line=6)
        for _ in range(count):
            c.kernel(20, name="spmv", line=10)
            c.item(line=11)
    assert levels(c.report()) == [12, sum(counts)]


def test_batches_sorted_by_length_are_no_warm_up(c):
    for number in range(100):
        train_step(c, kernel=100 + 20_000 // (number + 2))
        c.item(line=15)
    assert levels(c.report()) == [100]


@pytest.mark.parametrize(("slow_step", "steps"), [(6, 93), (50, 100)])
def test_a_late_compilation_is_warm_up_or_is_named(c, slow_step, steps):
    for number in range(100):
        train_step(c, host=2e6 if number == slow_step else 200)
        c.item(line=15)
    assert levels(c.report()) == [steps]
    assert ("One step took 2.00 s" in " ".join(memtoll("report", c.path).stdout.split())) == (steps == 100)


def test_a_monitor_on_a_thread_of_its_own_makes_no_outer_loop(c):
    for number in range(200):
        c.on_thread(1)
        train_step(c)
        c.item(line=15)
        if number % 20 == 0:
            c.on_thread(2, start=c.now)
            c.kernel(5, name="minimum", line=50, stream=9)
            c.kernel(5, name="maximum", line=51, stream=9)
    assert levels(c.report()) == [200]


def test_a_long_load_that_converts_each_tensor_is_start_up(c):
    for number in range(200):
        c.copy("HtoD", (1 + number % 7) * 4 * MIB, "pageable", address=(1 << 40) + number * 64 * MIB, line=3)
        c.kernel(20, name="half", line=4)
    for _ in range(20):
        train_step(c)
    assert levels(c.report()) == [20]


def test_a_load_from_the_line_that_sends_the_batches_hides_no_loop(c):
    for number in range(8):
        c.copy("HtoD", (100 + number) * MIB, "pageable", line=10)
    for _ in range(30):
        c.copy("HtoD", 8 * MIB, "pageable", line=10)
        c.kernel(50, line=11)
        c.sync(line=12)
    assert levels(c.report()) == [30]


def test_a_loader_thread_beside_the_loop(c):
    for number in range(60):
        c.on_thread(2, start=number * 1000 + number % 7 * 100)
        c.copy("HtoD", MIB, stream=8, line=30)
        c.on_thread(1, start=number * 1000 + 300)
        c.kernel(400, line=5)
        c.item(line=6)
    assert levels(c.report()) == [60]


@pytest.mark.parametrize(("convert", "line"), [(False, 3), (True, 3), (False, None)])
def test_loading_and_saving_a_model_is_no_loop(c, convert, line):
    load_model(c, line=line, convert=convert)
    for number in range(40):
        c.copy("DtoH", (1 + number % 5) * MIB, "pageable", line=line)
        c.sync(line=line)
    result = c.report()
    assert result["loop"] is None
    assert result["findings"]
    assert {(found["phase"], found["steps"], found["once"]) for found in result["findings"]} == {(None, None, True)}


def test_uploading_equal_tensors_is_no_loop(c):
    for number in range(40):
        c.copy("HtoD", 8 * MIB, "pageable", address=(1 << 40) + number * 8 * MIB, line=3)
    assert c.report()["loop"] is None


def test_the_longest_of_several_loops_is_the_programs(c):
    for line, steps in (5, 10), (15, 100), (25, 20):
        for _ in range(steps):
            c.kernel(500, line=line)
            c.item(line=line + 1)
            c.work(500)
    result = c.report()
    assert levels(result) == [100]
    assert {(found["phase"], found["steps"]) for found in result["findings"] if not found["suspected"]} == {
        ("start-up", 10),
        ("loop", 100),
        ("teardown", 20),
    }


@pytest.mark.parametrize(("name", "steps"), [("ProfilerStep#{}", 1), ("ProfilerStep#{}", 3), ("request {}", 6)])
def test_marked_steps_win_over_the_order_of_calls(c, name, steps):
    for number in range(steps):
        with c.range(name.format(number)):
            for _ in range(10):
                c.kernel(100, line=5)
                c.item(line=6)
    assert levels(c.report()) == [steps, steps * 10]


def test_ranges_around_a_part_of_each_step_are_no_steps(c):
    for _ in range(20):
        c.copy("HtoD", MIB, line=4)
        for layer in range(8):
            with c.range(f"layer {layer}"):
                c.kernel(100, line=5)
        c.item(line=6)
    assert levels(c.report())[0] == 20


def test_a_pause_in_the_recording_belongs_to_no_step(c):
    for _ in range(2):
        began = c.now
        for _ in range(20):
            c.kernel(900, line=5)
            c.item(line=6)
        c.insert("window", start=round(began * 1000), end=round(c.now * 1000))
        c.work(60e6)
    c.close()
    assert sum(part["ns"] for part in report(c.path)["time"]) == report(c.path)["loop"]["duration_ns"]
    assert "with 40 steps of 9" in memtoll("report", c.path).stdout
