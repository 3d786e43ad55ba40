"""memtoll.record() on the fake: each block gets a whole capture of its own. The scripts hold most of the asserts."""

import sqlite3
from contextlib import closing

import pytest

from support.fake import CUPTI, needs_fake
from support.product import AGENT, memtoll, report

pytestmark = needs_fake

COULD_NOT_SEE = "[entry.code for entry in run.report.not_seen if entry.state == 'could_not_see']"
IDLE_TORCH = "import sys, types; sys.modules['torch.autograd.profiler'] = types.SimpleNamespace()"


@pytest.mark.parametrize("before", ["cuda('copy count=7')", "pass"], ids=["started", "starts-inside"])
def test_each_block_has_its_own_calls_its_line_and_the_gpu(installed, before):
    printed = installed.script(f"""
        {before}
        for count in (30, 20, 40):
            with memtoll.record() as run:
                for _ in range(count):
                    cuda("copy bytes=8000000 us=2000")
            cuda("copy count=5 ; cupti_state")
            assert run.problem is None and run.report.totals.copies == run.report.totals.api_calls == count
            assert {COULD_NOT_SEE} == ["nvtx_not_injected"]
            assert "Fake GPU" in str(run.report.json["processes"][0]["devices"])
            site = run.report.findings[0].site
            assert site.file.endswith("train.py") and site.line == 6
        print(run.report)
    """)
    assert printed.stderr == ""
    assert "train.py:6" in printed.stdout and 'cuda("copy bytes=8000000 us=2000")' in printed.stdout
    # The one kind of record is the unified-memory counters, which are slow to turn off.
    assert printed.stdout.count("subscribed=0 callbacks=0 records=1\n") == 3
    assert list(installed.temporary.iterdir()) == []


def test_later_blocks_are_no_larger_and_leave_nothing_behind(installed):
    installed.script("""
        import os
        held = []
        for block in range(40):
            code = compile("cuda('copy ; kernel')\\n" * 20, f"cell{block}.py", "exec")
            with memtoll.record(output=f"out/{block}"):
                exec(code)
            held.append(len(os.listdir("/proc/self/fd")))
        assert len(set(held)) == 1, held
        names = [open(f"/proc/self/task/{task}/comm").read() for task in os.listdir("/proc/self/task")]
        assert len(names) < 8, names
    """)
    (capture,) = (installed.folder / "out/39").glob("*/*")
    with closing(sqlite3.connect(capture)) as database:
        assert database.execute("SELECT text FROM raw_string WHERE text GLOB 'cell*'").fetchall() == [("cell39.py",)]
        assert database.execute("SELECT count(DISTINCT stack) FROM raw_origin").fetchall() == [(40,)]
    assert report(capture)["totals"]["kernels"] == 20


def test_a_loss_belongs_to_its_block_alone(installed):
    installed.script("""
        for script, lost in (("drop count=5", [5]), ("init", []), ("drop count=3", [3])):
            with memtoll.record() as run:
                cuda("copy ; " + script)
            assert [entry.lost for entry in run.report.not_seen if entry.code == "cupti_dropped"] == lost
    """)


def test_polls_stay_out_of_the_next_block(installed):
    installed.script("""
        from concurrent.futures import ThreadPoolExecutor
        with ThreadPoolExecutor(1) as pool:
            with memtoll.record():
                pool.submit(cuda, "call cudaEventQuery result=600 count=50").result()
            with memtoll.record() as run:
                pool.submit(cuda, "copy").result()
        assert run.report.totals.api_calls == 1
    """)


def test_the_end_waits_for_a_kernel_that_outlasts_a_stop(installed):
    installed.script(f"""
        import threading
        with memtoll.record() as run:
            cuda("copy ; kernel running=1")
            threading.Timer(2.5, cuda, ["finish_kernels us=2000000"]).start()
        assert {COULD_NOT_SEE} == ["nvtx_not_injected"]
        assert run.report.json["processes"][0]["kernels_ns"] == 2_000_000_000
    """)


@pytest.mark.parametrize(
    "leave", ["raise KeyboardInterrupt", "threading.Timer(0.3, os.kill, [os.getpid(), 2]).start()"]
)
def test_ctrl_c_gives_up_on_a_kernel_and_frees_cupti(installed, leave):
    installed.script(f"""
        import os, signal, threading
        signal.signal(2, signal.default_int_handler)
        try:
            with memtoll.record() as run:
                cuda("copy ; kernel running=1")
                {leave}
        except KeyboardInterrupt:
            assert run.report.totals.copies == 1 and "bad_gpu_times" in {COULD_NOT_SEE}
        else:
            assert False
        with memtoll.record() as run:
            cuda("copy count=2")
        assert run.report.totals.copies == 2 and run.report.totals.kernels == 0
    """)


def test_an_exception_passes_through_and_keeps_the_report(installed):
    installed.script("""
        try:
            with memtoll.record() as run:
                cuda("copy count=3")
                run.report
        except memtoll.Error as error:
            assert "only after" in str(error)
        assert run.report.totals.copies == 3
    """)


def test_a_block_without_cuda_does_not_start_it(installed):
    installed.script("""
        import ctypes
        with memtoll.record() as run:
            pass
        assert run.problem is None and run.report.totals.api_calls == 0
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3
        with memtoll.record() as run:
            cuda("copy")
        assert run.report.totals.copies == 1 and run.report.sources["um_gpu_faults"] == "nothing_happened"
    """)


def test_a_second_block_at_once_is_refused_and_the_first_has_all(installed):
    printed = installed.script("""
        import threading
        def inner():
            with memtoll.record() as second:
                cuda("copy")
            assert "another block" in second.problem and second.report.not_seen[0].code == "not_recorded"
            cuda("copy")
        with memtoll.record() as first:
            inner()
            thread = threading.Thread(target=inner)
            thread.start()
            thread.join()
        assert first.report.totals.copies == 4
    """)
    assert "train.py:4: NotRecordedWarning" in printed.stderr


def test_threads_that_race_for_blocks_each_get_a_whole_one_or_none(installed):
    installed.script("""
        from concurrent.futures import ThreadPoolExecutor
        def attempt(_):
            with memtoll.record() as run:
                if run.problem is None:
                    cuda("copy count=3")
            return run
        with ThreadPoolExecutor(4) as pool:
            runs = list(pool.map(attempt, range(200)))
        assert {run.report.totals.copies for run in runs if run.problem is None} == {3}
    """)


def test_a_forked_child_leaves_the_capture_alone(installed):
    installed.script("""
        import os, sys
        with memtoll.record() as run:
            cuda("copy")
            child = os.fork()
            if child:
                assert os.waitpid(child, 0)[1] == 0
                cuda("copy")
        if not child:
            with memtoll.record() as own:
                pass
            sys.exit("forked" not in own.problem)
        assert run.report.totals.copies == 2
    """)


def test_a_block_that_is_open_at_exit_is_stored(installed):
    installed.script("""
        memtoll.record(output="out").__enter__()
        cuda("copy count=4")
    """)
    result = report(*(installed.folder / "out").iterdir())
    assert result["totals"]["copies"] == 4 and result["processes"][0]["exit_status"] == 0


def test_nvtx_is_recorded_and_children_inherit_nothing(installed):
    installed.script("""
        import subprocess, sys, types
        sys.modules["torch.cuda.nvtx"] = types.SimpleNamespace(mark=lambda text: cuda("register " + text))
        before = subprocess.check_output("env")
        for name in ("first", "second"):
            cuda("init") if name == "first" else cuda("push between ; pop")
            with memtoll.record() as run:
                cuda(f"copy ; push {name} ; copy count=2 ; pop")
                assert subprocess.check_output("env") == before
            assert memtoll.report(run.folder, nvtx=name).totals.copies == 2
            assert memtoll.report(run.folder, nvtx="*").totals.copies == 2
        assert subprocess.check_output("env") == before
    """)


@pytest.mark.parametrize(
    ("variables", "why"),
    [
        ({"MEMTOLL_CUPTI": "/no/libcupti.so.13"}, "found no CUPTI library that loads"),
        ({"CUDA_INJECTION64_PATH": "/no/libother.so"}, "another tool is loaded"),
    ],
)
def test_it_says_why_it_cannot_record(installed, variables, why):
    source = """
        with memtoll.record() as run:
            cuda("copy ; say ran")
        print(run.report)
        assert run.folder is None and run.report.findings == ()
    """
    printed = installed.script(source, **variables)
    assert "ran\n" in printed.stdout and why in printed.stdout and printed.stderr.count(why) == 1


def test_it_tries_again_once_cupti_is_there(installed):
    source = f"""
        import os
        with memtoll.record() as run:
            cuda("copy")
        assert "CUPTI" in run.problem
        os.environ["MEMTOLL_CUPTI"] = "{CUPTI}"
        with memtoll.record() as run:
            cuda("copy")
        assert run.report.totals.copies == 1 and {COULD_NOT_SEE} == ["nvtx_not_injected"]
    """
    installed.script(source, MEMTOLL_CUPTI="/no/libcupti.so.13")


def test_a_folder_that_cannot_be_made(installed):
    assert "cannot make a folder" in installed.script("\nwith memtoll.record(output='train.py/out'): pass").stderr


def test_a_pause_in_the_block_is_not_hidden(installed):
    source = f"""
        import time
        with memtoll.record() as run:
            cuda("copy")
            while memtoll._agent._library().memtoll_is_recording():
                time.sleep(0.01)
        assert "partly_paused" in {COULD_NOT_SEE}
    """
    installed.script(source, MEMTOLL_DURATION="2s")


@pytest.mark.parametrize("hide", ["", "del os.environ['CUDA_INJECTION64_PATH']"])
def test_under_memtoll_run_that_recording_stays_whole(installed, hide):
    source = f"""
        import os
        cuda("copy")
        {hide}
        with memtoll.record() as run:
            cuda("copy")
        cuda("copy")
        assert "memtoll run" in run.problem
    """
    installed.script(source, CUDA_INJECTION64_PATH=AGENT, MEMTOLL_OUTPUT="whole")
    memtoll("check", "--max-waits", 3, installed.folder / "whole")
    assert report(installed.folder / "whole")["totals"]["copies"] == 3


def test_torch_profiler_works_after_a_block_and_a_block_after_it(installed):
    printed = installed.script(f"""
        {IDLE_TORCH}
        with memtoll.record() as run:
            cuda("copy count=2")
        cuda("profiler start ; copy count=6 ; profiler stop")
        assert run.report.totals.copies == 2
        with memtoll.record() as run:
            cuda("copy count=3")
        assert run.report.totals.copies == 3 and "no_subscription" in {COULD_NOT_SEE}
    """)
    assert printed.stdout == "profiler: 6\n"


@pytest.mark.parametrize(
    "before",
    ["pass", "with memtoll.record(): cuda('copy')", f"{IDLE_TORCH}; sys.modules['jax'] = sys"],
    ids=["first", "later", "torch-and-jax"],
)
def test_it_takes_nothing_from_another_profiler(installed, before):
    printed = installed.script(f"""
        {before}
        cuda("profiler start ; copy")
        for _ in range(2):
            with memtoll.record() as run:
                cuda("copy")
            assert "another profiler holds CUPTI" in run.problem
        cuda("copy ; profiler stop")
    """)
    assert printed.stdout == "profiler: 4\n"


def test_a_light_block_counts_every_copy_and_the_next_is_full_again(installed):
    installed.script("""
        import time
        for light in (True, False):
            with memtoll.record(light=light) as run:
                for _ in range(600):
                    cuda("copy bytes=1000000 us=100 ; kernel us=100")
                    time.sleep(0.002)
            assert (run.report.totals.copies, run.report.totals.bytes) == (600, 600_000_000), run.report.totals
            assert ("between_windows" in [entry.code for entry in run.report.not_seen]) == light, run.report.not_seen
    """)


def test_a_block_without_nvtx_gets_advice_for_a_block(installed):
    installed.script("""
        with memtoll.record() as run:
            cuda("copy")
        [step] = [entry.next_step for entry in run.report.not_seen if entry.code == "nvtx_not_injected"]
        assert "block" in step and "memtoll run" not in step and "CUDA_INJECTION64_PATH" not in step
    """)


def test_it_takes_nothing_from_torch_profiler(installed):
    printed = installed.script("""
        import sys, types
        sys.modules["torch.autograd.profiler"] = types.SimpleNamespace(_is_profiler_enabled=True)
        cuda("profiler start ; copy")
        with memtoll.record():
            cuda("copy")
        cuda("profiler stop")
    """)
    assert printed.stdout == "profiler: 2\n" and "torch.profiler is recording" in printed.stderr


def test_a_guard_counts_frees_but_neither_polls_nor_a_free_of_null(installed):
    installed.script("""
        def work():
            cuda("kernel ; free address=0 ; call cudaEventQuery result=600 count=50 ; call cudaEventSynchronize")
            cuda("malloc ; free ; free api=cudaFreeAsync ; free kind=pinned ; copy src=device dst=device")
        with memtoll.guard(max_waits=3):
            work()
        try:
            with memtoll.guard(max_waits=2):
                work()
        except memtoll.BudgetError as error:
            assert "3 is over" in str(error)
        else:
            assert False
    """)
