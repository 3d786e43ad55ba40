import pytest

from support.timeline import GIB, MIB
from support.unified import ACCESS_COUNTERS, BASE, CPU, GPU_FAULT, HTOD, WRITE, Unified, found, uvm_rules

RULE = "uvm-fault-hotspot"
DATA = (0, 64 * MIB)


@pytest.fixture
def run(tmp_path):
    return Unified(tmp_path / "run.db")


@pytest.mark.parametrize("faults", [True, False])
def test_the_saving_is_what_a_prefetch_wins(tmp_path, faults):
    slow, fixed = Unified(tmp_path / "slow.db", faults=faults), Unified(tmp_path / "fixed.db", faults=faults)
    slow.launch(DATA, name="scale")
    slow.wait()
    fixed.prefetch(DATA)
    fixed.launch(name="scale")
    fixed.wait()
    won = (slow.now - fixed.now) * 1000
    (finding,) = found(slow.report(), RULE)
    assert finding["saving_ns"]["low"] <= won <= finding["saving_ns"]["high"]
    assert finding["saving_ns"]["expected"] == pytest.approx(won, rel=0.25)
    assert (finding["site"]["line"], finding["bytes"], finding["details"]["kernel"]) == (20, 64 * MIB, "scale")
    assert f"64.0 MiB at {BASE:#x}" in finding["fix"]
    assert "to GPU 0. Call `cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice" in finding["fix"]
    assert finding["details"].get("gpu_faults") == (3 * 256 if faults else None)
    assert uvm_rules(fixed.report()) == []


def test_the_way_back_is_named_by_its_host_code(run):
    run.prefetch(DATA)
    run.launch()
    run.wait()
    run.touch(DATA, line=31)
    run.call("cudaFree", line=40)
    (finding,) = found(run.report(), RULE)
    assert (finding["site"]["line"], finding["details"]["cpu_faults"], finding["details"]["device"]) == (31, 256, CPU)
    assert "before cudaDeviceSynchronize at app.cu:25" in finding["fix"]
    assert "to the CPU. Call `cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeHost" in finding["fix"]


def test_host_faults_beside_a_long_kernel_cost_nothing(run):
    run.launch(compute=100_000)
    run.work(100)
    run.touch(DATA)
    run.wait()
    assert uvm_rules(run.report()) == []


def test_a_kernel_that_nobody_waits_for_saves_nothing(run):
    run.launch(DATA, compute=100_000)
    run.work(200_000)
    run.wait()
    report = run.report()
    assert uvm_rules(report) == []
    assert found(report, RULE, "not_worth_fixing")[0]["saving_ns"]["expected"] == 0


def test_data_that_the_host_fills_can_be_made_on_the_gpu(run):
    run.allocate(64 * MIB)
    run.touch(DATA, line=12, access=WRITE, fresh=True)
    run.launch(DATA)
    run.wait()
    (finding,) = found(run.report(), RULE)
    assert "the 64.0 MiB allocation from app.cu:10" in finding["fix"]
    assert "app.cu:12 writes, touch it first on the GPU" in finding["fix"]


def test_faults_on_fresh_pages_need_no_migration(run):
    run.launch(DATA, src=None)
    run.wait()
    (finding,) = found(run.report(), RULE)
    assert (finding["count"], finding["bytes"]) == (3 * 256, 0)


def test_ranges_of_one_kernel_are_one_finding(run):
    run.launch((0, 32 * MIB), (GIB, 64 * MIB))
    run.wait()
    (finding,) = found(run.report(), RULE)
    assert (finding["details"]["ranges"], finding["details"]["address"]) == (2, hex(BASE + GIB))


def test_many_small_hotspots_add_up(run):
    for number in range(40):
        run.launch((number * 8 * MIB, 4 * MIB), name=f"kernel{number}", line=100 + number)
    run.wait()
    (finding,) = found(run.report(), RULE)
    assert finding["bytes"] == 160 * MIB
    assert "39 other kernels" in finding["what"]


def sorted_by_phase(findings):
    return sorted(findings, key=lambda finding: finding["phase"] == "loop")


def pool(run, size):
    """One range faults on every pass, one moves once, and one goes to the host and back."""
    hot, settled, shared = (GIB, 16 * MIB), (2 * GIB, 128 * MIB), (3 * GIB, 8 * MIB)
    run.allocate(size)
    for step in range(10):
        run.launch(hot, shared, *([settled] if step == 0 else []), name="join")
        run.wait()
        run.touch(shared)
        run.prefetch(hot, src=0, dst=CPU)
    return run.report()


@pytest.mark.parametrize("faults", [True, False])
def test_a_managed_pool(tmp_path, faults):
    run = Unified(tmp_path / "run.db", faults=faults)
    report = pool(run, 8 * GIB)
    assert uvm_rules(report) == [RULE, RULE, "uvm-thrashing"]
    (first_touch, hotspot), (thrashing,) = sorted_by_phase(found(report, RULE)), found(report, "uvm-thrashing")
    assert (first_touch["phase"], first_touch["once"], hotspot["phase"]) == ("start-up", True, "loop")
    details = hotspot["details"]
    assert (details["offset"], details["range_bytes"], details["ranges"]) == (GIB, 16 * MIB, 1)
    assert (details["kernel"], hotspot["bytes"]) == ("join", 9 * 16 * MIB)
    assert "offset 0x40000000 of the 8.00 GiB allocation from app.cu:10" in hotspot["fix"]
    assert "80.0 GiB" not in hotspot["fix"]
    assert thrashing["details"]["offset"] == 3 * GIB
    handling = 30_000 * (10 * 64 + 2 * 10 * 32)
    assert hotspot["saving_ns"]["expected"] + thrashing["saving_ns"]["expected"] < handling


def test_a_pool_larger_than_the_gpu_is_named_before_the_prefetch(run):
    _, hotspot = sorted_by_phase(found(pool(run, 96 * GIB), RULE))
    assert hotspot["fix"].index("96.0 GiB, and GPU 0 has 80.0 GiB") < hotspot["fix"].index("prefetch")


def test_a_kernel_that_streams_through_fresh_pages_never_settles(run):
    for step in range(10):
        run.launch((0, 16 * MIB), name="again")
        run.launch((GIB + step * 16 * MIB, 16 * MIB), name="stream", line=21)
        run.wait()
        run.prefetch((0, 16 * MIB), src=0, dst=CPU)
    assert {finding["details"]["kernel"] for finding in found(run.report(), RULE)} == {"again", "stream"}


def test_faults_that_do_not_slow_their_kernel_are_no_finding(run):
    run.launch(DATA, compute=100)
    run.wait()
    run.launch(compute=run.now)
    run.wait()
    assert uvm_rules(run.report()) == []


def test_migrations_by_access_counters_stall_nobody(run):
    run.launch(compute=5000)
    run.prefetch(DATA, cause=ACCESS_COUNTERS)
    run.wait()
    assert uvm_rules(run.report()) == []


def test_the_fix_is_in_the_frameworks_terms(tmp_path):
    run = Unified(tmp_path / "run.db", "solve.py", under=[("python", "launch", "/v/site-packages/cupy/_core/core.py")])
    run.launch(DATA, device=1)
    run.wait()
    (finding,) = found(run.report(), RULE)
    assert "cupy.cuda.runtime.memPrefetchAsync" in finding["fix"]
    assert "GPU 1" in finding["fix"]


@pytest.mark.parametrize("faults", [True, False])
def test_totals_tell_zero_from_not_recorded(tmp_path, faults):
    run = Unified(tmp_path / "run.db", faults=faults)
    run.launch((0, MIB))
    totals = run.report()["totals"]
    assert (totals["copies"], totals["um"]["htod_bytes"], totals["um"]["dtoh_bytes"]) == (0, MIB, 0)
    assert (totals["um"]["gpu_faults"], totals["um"]["cpu_faults"]) == ((12, 0) if faults else (None, None))


def test_extreme_records_give_a_sane_report(run):
    run.allocate(1 << 43, offset=-BASE)
    run.launch(compute=1000)
    run.wait()
    for kind in range(10):
        for address in (0, -1, (1 << 63) - 1, BASE + 1):
            for value, device, flags in ((0, -7, 4), (1 << 43, (1 << 31) - 1, 2), (-1, 64, 99), (1, 0, 5)):
                run.um(kind, 10, address, value, time=1e13, src=device, dst=device, flags=flags)
    run.um(GPU_FAULT, 20, BASE, 1, src=0)
    run.um(HTOD, 20, BASE, 4096, dst=0)
    report = run.report()
    assert uvm_rules(report)
    assert all(0 <= each["saving_ns"]["low"] <= each["saving_ns"]["high"] < 2e6 for each in report["findings"])
