"""The real saving, two machines, and the command itself."""

import pytest

from support import formats
from support.product import ROOT, memtoll
from support.runs import diff, facts, lose, record, statuses, uploads, words
from support.timeline import GIB, KIB, MIB


def training(host, start_up=0, steps=100, pinning=0):
    def program(c):
        c.call("cudaMalloc", time=start_up + 100, line=2)
        c.kernel(10, name="warm_up", line=3)
        c.device_sync(line=4)
        if pinning:
            c.call("cudaHostAlloc", time=pinning, line=6)
        for _ in range(steps):
            c.copy("HtoD", 16 * MIB, host, line=10)
            c.kernel(300, line=11)
            c.sync(line=12)

    return program


def test_the_real_saving_leaves_out_start_up_and_keeps_the_cost_of_the_fix(tmp_path):
    before = record(tmp_path / "before", training("pageable", start_up=100_000))
    result = diff(before, record(tmp_path / "after", training("pinned", start_up=900_000, pinning=7000)))
    real = result["real"]
    assert (real["measured_on"], real["start_up_ends_at"]) == ("after_start_up", "train.py:4")
    assert real["saving_ns"] == pytest.approx(100 * 16 * MIB * (1 / 10 - 1 / 50) - 7e6, rel=0.02)
    assert real["against_prediction"] == "within"
    assert result["after"]["wall_ns"] > result["before"]["wall_ns"]
    text = words(memtoll("diff", before, tmp_path / "after").stdout)
    assert "within the predicted range" in text
    assert "Start-up 100 ms before and 907 ms after" in text


def test_a_shorter_run_is_no_saving(tmp_path):
    before = record(tmp_path / "before", training("pageable", steps=200))
    result = diff(before, record(tmp_path / "after", training("pageable", steps=50)))
    assert result["work"] == {"ratio": 0.25, "by": "kernels"}
    assert statuses(result) == {("remains", 10, 10)}
    assert abs(result["real"]["saving_ns"]) < result["real"]["before_ns"] / 100


def test_without_kernels_equal_steps_stand_for_equal_work(tmp_path):
    runs = record(tmp_path / "before", uploads((10, 8), steps=200)), record(tmp_path / "after", uploads((10, 8)))
    assert diff(*runs)["work"]["by"] is None
    assert statuses(diff(*runs)) == {("remains", 10, 10)}
    assert statuses(diff(*runs, "--steps", "200,50")) == {("remains", 10, 10)}


def test_the_recorders_cost_is_named_where_calls_were_removed(tmp_path):
    def program(pieces):
        def run(c):
            for _ in range(20):
                c.kernel(200, line=3)
                for _ in range(pieces):
                    c.copy("DtoH", 1600 * KIB // pieces, line=5)
                c.sync(line=6)

        return run

    runs = record(tmp_path / "before", program(400)), record(tmp_path / "after", program(1))
    assert diff(*runs)["real"]["recorder_ns"] == 20 * 399 * 3000
    assert "up to 1.20 ms a step less" in words(memtoll("diff", *runs).stdout)


def test_a_fix_that_did_not_pay(tmp_path):
    before = record(tmp_path / "before", training("pageable"))
    result = diff(before, record(tmp_path / "after", training("pinned", pinning=500_000)))
    assert (result["real"]["against_prediction"], result["real"]["saving_ns"] < 0) == ("below", True)


def test_a_run_with_lost_records_is_not_timed(tmp_path):
    before = record(tmp_path / "before", training("pageable"))
    assert diff(before, record(tmp_path / "after", training("pinned"), lose("cupti_fatal")))["real"] is None


def machine(name, generation, gbps, malloc, **more):
    def program(c):
        c.facts(host=name, **more)
        c.device(0, name=name.upper(), pcie_generation=generation)
        for step in range(20):
            c.call("cudaMalloc", time=200_000 if step == 0 else malloc, line=2)
            c.copy("HtoD", 64 * MIB, gbps=gbps, line=3, address=(step + 1) * GIB)
            c.copy("HtoD", 4 * KIB, gbps=1, line=4)
            c.sync(line=5)

    return program


def test_two_machines(tmp_path):
    runs = (
        record(tmp_path / "a", machine("fast", 5, 50, 100, iommu="off", cpus=8)),
        record(tmp_path / "b", machine("slow", 4, 25, 400, iommu="on", cpus=8)),
    )
    machines = diff(*runs)["machines"]
    assert machines["differ"]
    assert {each["key"]: (each["before"], each["after"]) for each in machines["facts"]} == {
        "host": (["fast"], ["slow"]),
        "iommu": (["off"], ["on"]),
        "name": (["FAST"], ["SLOW"]),
        "pcie_generation": (["5"], ["4"]),
    }
    speed = {
        row["size_class"]: row["after"]["bytes_per_second"] / row["before"]["bytes_per_second"]
        for row in machines["bandwidth"]
    }
    assert speed == {64 * MIB: pytest.approx(0.5, rel=0.01), 4 * KIB: 1}
    (malloc,) = [row for row in machines["apis"] if row["api"] == "cudaMalloc"]
    assert (malloc["before"]["median_ns"], malloc["after"]["median_ns"]) == pytest.approx((1e5, 4e5), rel=0.03)
    assert "says nothing of a fix" in words(memtoll("diff", *runs).stdout)


def test_two_containers_on_one_gpu_are_one_machine(tmp_path):
    runs = [record(tmp_path / host, uploads((10, 8)), lambda c: c.device(0, uuid="GPU-1"), host=host) for host in "ab"]
    assert not diff(*runs)["machines"]["differ"]


def test_a_filter_holds_for_both(tmp_path):
    def program(host):
        def run(c):
            uploads((5, 8))(c)
            with c.range("epoch"):
                uploads((10, 8, host))(c)

        return run

    runs = record(tmp_path / "before", program("pageable")), record(tmp_path / "after", program("pinned"))
    assert statuses(diff(*runs, "--nvtx", "epoch")) == {("fixed", 10, None)}


@pytest.mark.parametrize("write", [formats.write_nsys, formats.write_nvprof, formats.write_pytorch])
def test_other_formats(tmp_path, write):
    write(formats.small_program(), tmp_path / "other")
    formats.write_memtoll(formats.small_program(), tmp_path / "own")
    result = diff(tmp_path / "other", tmp_path / "own")
    assert result["machines"]["bandwidth"]
    assert all(row["before"] == row["after"] for row in result["machines"]["bandwidth"])
    assert "Each tool slows" in result["notes"][-1]


def test_the_real_example_equals_itself():
    example = ROOT / "examples" / "slow-load.sqlite"
    result = diff(example, example)
    assert {each["status"] for each in result["findings"]} == {"remains"}
    assert (result["real"]["saving_ns"], result["machines"]["facts"]) == (0, [])


def test_names_cannot_steer_the_terminal(tmp_path):
    before = record(tmp_path / "before", uploads((("a\x1b[2J.py", "f\x07", 10), 8)), facts(host="x\x1b]0;"))
    after = record(tmp_path / "after", uploads((20, 32)), facts(host="y"))
    for form in ("text", "json"):
        assert not {"\x1b", "\x07"} & set(memtoll("diff", before, after, "--format", form).stdout)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run"], "AFTER is required"),
        (["run", "missing"], "missing does not exist"),
        (["run", "run", "--steps", "5"], "--steps needs"),
        (["run", "run", "--steps", "5,0"], "--steps needs"),
        (["run", "run", "-o", "run"], "is left alone"),
    ],
)
def test_bad_arguments(tmp_path, arguments, cause):
    record(tmp_path / "run", uploads((10, 8)))
    assert cause in memtoll("diff", *arguments, status=2, cwd=tmp_path).stderr
