"""On a GPU: blocks of a running PyTorch program, in a script, in a Jupyter kernel and under pytest."""

import importlib.util
import json
import re

import pytest

from support.gpu import needs_gpu
from support.python import NOTEBOOK, Installation

pytestmark = [needs_gpu, pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="torch is not installed")]

IMPORTS = "import memtoll, time, torch; from training import *"
TRAINING = """import torch

def train(steps, size=32 << 20):
    batch = torch.ones(size, dtype=torch.uint8)
    for _ in range(steps):
        batch.cuda().add_(1)

def unseen(report):
    return {entry.code for entry in report.not_seen if entry.state == "could_not_see"} - {"coherent_memory"}

def assert_whole(run, steps):
    assert run.problem is None, run.problem
    report = run.report
    assert report.totals.by_direction["HtoD"].copies == steps, report.totals
    assert unseen(report) <= {"nvtx_not_injected", "faults_not_counted", "sampling_refused"}, str(report)
    assert torch.cuda.get_device_name() in str(report), str(report)

def copies_in_torch_profiler():
    with torch.profiler.profile() as profiler:
        train(7)
        torch.cuda.synchronize()
    return sum("Memcpy HtoD" in event.name for event in profiler.events())
"""


@pytest.fixture
def installed(tmp_path):
    made = Installation(tmp_path, on_the_fake=False)
    made.write("training.py", TRAINING, first_line="")
    return made


def test_a_script_records_twice_after_cuda_has_started(installed):
    source = """
        train(3)
        for steps in (20, 30):
            with memtoll.record() as run:
                train(steps)
            train(2)
            assert_whole(run, steps)
            site = run.report.findings[0].site
            assert site.file.endswith("training.py") and site.line == 6, site
        print(memtoll.__file__, "\\n".join(str(run.report).splitlines()[:14]), unseen(run.report), sep="\\n")
        assert copies_in_torch_profiler() == 7
    """
    print(installed.script(source, IMPORTS).stdout)


def test_beside_torch_profiler(installed):
    source = """
        train(3)
        with torch.profiler.profile() as profiler:
            with memtoll.record() as run:
                train(5)
        assert "torch.profiler" in run.problem
        assert sum("Memcpy HtoD" in event.name for event in profiler.events()) == 5
        for steps in (10, 20):
            with memtoll.record() as run:
                train(steps)
            assert run.report.totals.copies == steps and "no_subscription" in unseen(run.report), str(run.report)
            assert copies_in_torch_profiler() == 7
    """
    installed.script(source, IMPORTS)


def test_cuda_starts_inside_a_later_block(installed):
    source = """
        import ctypes
        with memtoll.record() as run:
            pass
        assert run.problem is None and run.report.totals.api_calls == 0, run.problem
        assert ctypes.CDLL("libcuda.so.1").cuDeviceGetCount(ctypes.byref(ctypes.c_int())) == 3, "CUDA was started"
        for steps in (20, 10):
            with memtoll.record() as run:
                train(steps)
            assert_whole(run, steps)
    """
    installed.script(source, IMPORTS)


def test_a_block_has_its_nvtx_ranges_and_the_kernel_that_outlasts_it(installed):
    source = """
        import os
        train(1), torch.cuda._sleep(1), torch.cuda.synchronize()
        with memtoll.record() as run:
            with torch.cuda.nvtx.range("load"):
                train(4)
            train(1)
            torch.cuda._sleep(6_000_000_000)
        assert_whole(run, 5)
        assert run.report.json["processes"][0]["kernels_ns"] > 2e9
        assert memtoll.report(run.folder, nvtx="load").totals.copies == 4
        assert os.system("printenv NVTX_INJECTION64_PATH") != 0
    """
    installed.script(source, IMPORTS)


def test_many_blocks_stay_the_same_size(installed):
    source = """
        train(1)
        times, sizes = [], set()
        for _ in range(200):
            start = time.perf_counter()
            with memtoll.record() as run:
                train(5, 4096)
            times.append(time.perf_counter() - start)
            sizes.add(next(run.folder.iterdir()).stat().st_size)
        assert_whole(run, 5)
        assert max(sizes) < 2 * min(sizes), sizes
        medians = [round(sorted(part)[25] * 1000) for part in (times[1:51], times[-50:])]
        print(f"first block {times[0] * 1000:.0f} ms; median ms, first and last 50: {medians}; {max(sizes)} bytes")
    """
    print(installed.script(source, IMPORTS).stdout)


def test_a_jupyter_kernel_records_twice(installed):
    pytest.importorskip("ipykernel")
    upload = "for _ in range(20):\n    batch.cuda().add_(1)"
    cells = [
        f"{IMPORTS}\n%load_ext memtoll\ntrain(3); batch = torch.ones(32 << 20, dtype=torch.uint8)",
        f"%%memtoll first\n{upload}",
        f"with memtoll.record() as second:\n    {upload.replace(chr(10), chr(10) + '    ')}\nsecond.report",
        "assert_whole(first, 20); assert_whole(second, 20); assert copies_in_torch_profiler() == 7",
    ]
    shown = json.loads(installed.python(NOTEBOOK, *cells).stdout)
    assert [cell["error"] for cell in shown] == [None] * 4
    for number in (2, 3):
        cell = shown[number - 1]
        assert f"In[{number}].py:3" in cell["text"] and "batch.cuda().add_(1)" in cell["text"], cell["text"]
        assert cell["html"].startswith("<iframe")
    print(*shown[1]["text"].splitlines()[8:15], sep="\n")


GUARDED = """
    @pytest.fixture(scope="module")
    def step():
        model, batch = torch.nn.Linear(256, 256).cuda(), torch.ones(64, 256).cuda()
        optimizer = torch.optim.SGD(model.parameters(), lr=1e-6)
        def step():
            loss = model(batch).square().mean()
            loss.backward()
            optimizer.step()
            optimizer.zero_grad()
            return loss
        step()
        return step

    @pytest.mark.memtoll(max_waits=0, max_step_waits=0)
    @pytest.mark.parametrize("again", range({times}))
    def test_training(step, again):
        for _ in range(10):
            step(){added}
"""


def test_a_guarded_test_passes_every_time(installed):
    printed = installed.pytest(
        GUARDED.format(times=20, added=""), "--durations=2", first_line=f"import pytest; {IMPORTS}"
    )
    assert "20 passed" in printed
    print(*printed.splitlines()[-4:], sep="\n")


def test_a_guarded_test_fails_on_the_line_of_an_added_item(installed):
    source = GUARDED.format(times=2, added=".item()")
    printed = installed.pytest(source, "--tb=short", first_line=f"import pytest; {IMPORTS}", status=1)
    print(*[line for line in printed.splitlines() if line.startswith(("FAIL ", " "))][:6], sep="\n")
    assert "2 failed" in printed and "10 is over the budget of 0" in printed
    assert set(re.findall(r"- \d+ at \S*test_model.py:(\d+)", printed)) == {"19"}
