"""What the analyzer makes of pauses and of a second profiler, on made-up captures."""

import pytest

from support.cases import analyze, only
from support.product import not_seen
from support.timeline import nanoseconds

HOUR = 3600e6


def test_windows_an_hour_apart_give_the_finding_of_windows_side_by_side(tmp_path):
    def program(c, pause):
        for _ in range(2):
            c.work(pause)
            start = nanoseconds(c.now)
            for _ in range(100):
                c.work(300)
                c.kernel(300, line=3)
                c.item(line=4)
            c.insert("window", start=start, end=nanoseconds(c.now))
        c.facts(paused_ns=nanoseconds(2 * pause))

    near, far = (only(analyze(tmp_path, program, pause), "sync-readback") for pause in (1, HOUR))
    assert far["saving_ns"]["expected"] == pytest.approx(near["saving_ns"]["expected"], rel=0.02)
    assert far["why"] == near["why"]


@pytest.mark.parametrize(
    ("function", "file", "refused"),
    [("stop_trace", "/lib/torch/profiler/profiler.py", True), ("__exit__", "/lib/torch/autograd/profiler.py", False)],
)
def test_a_torch_profiler_that_was_kept_out_is_named(tmp_path, function, file, refused):
    """The second is torch's emit_nvtx, which needs no CUPTI."""
    result = analyze(tmp_path, lambda c: c.device_sync(line=3, under=[("python", function, file)]))
    assert ("other_profiler_refused" in not_seen(result)) == refused
