"""On a GPU: following memtoll's advice leaves a program's results as they were. bench/advice measures the gain."""

import pytest

from advice.catalog import examples
from support.gpu import needs_gpu

pytestmark = needs_gpu
numpy = pytest.importorskip("numpy")
harness = pytest.importorskip("advice.harness")
runner = pytest.importorskip("advice.runner")

EXAMPLES = {str(example): example for example in examples()}
DTYPES = ["int64", "float16", "float64", "uint8", "bool"]
STREAMS = {"idle": {}, "busy": {"busy": True}, "busy, not the default": {"busy": True, "own_stream": True}}


def runnable(name):
    if obstacle := runner.obstacle(EXAMPLES[name]):
        pytest.skip(obstacle)
    return EXAMPLES[name]


def wrong_steps(slow, fixed):
    pairs = enumerate(zip(slow.rows, fixed.rows, strict=True))
    return [step for step, (one, other) in pairs if one.dtype != other.dtype or not numpy.array_equal(one, other)]


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", EXAMPLES)
def test_the_fixed_version_gives_the_same_result(name, dtype):
    example = runnable(name)
    slow = runner.run(example, harness.Case("slow", dtype))
    assert any(row.any() for row in slow.rows)
    for stream, settings in STREAMS.items():
        assert wrong_steps(slow, runner.run(example, harness.Case("fixed", dtype, **settings))) == [], stream


# The checks above are worth something only if they catch advice that is wrong. Each of these sounds right, and is not.


def compare_with(name, flawed, **settings):
    example = runnable(name)
    slow = runner.run(example, harness.Case("slow", **settings))
    return slow, runner.run_function(example.library, flawed, harness.Case("fixed", **settings))


def test_a_pinned_tensor_without_a_dtype_is_caught():
    def flawed(work):
        import torch

        shape = work.prepare(steps=8, size=harness.MIB)[0].shape
        work.start()
        host = torch.empty(shape, pin_memory=True)
        for step in range(work.steps):
            host.copy_(work.compute(step))
            work.read(host)

    slow, fixed = compare_with("pytorch/pin_downloads", flawed, dtype="int64")
    assert (int(slow.rows[0][0]), int(fixed.rows[0][0])) == (16777217, 16777216)
    assert wrong_steps(slow, fixed) == list(range(harness.CHECKED_STEPS))


def test_a_refill_without_a_wait_is_caught():
    def flawed(work):
        import cupyx

        batches = work.prepare(steps=8, size=harness.MIB)
        array, host = work.compute(0), cupyx.empty_like_pinned(batches[0])
        work.start()
        for batch in batches:
            host[...] = batch
            array.set(host)
            work.use(array)
        work.synchronize()

    wrong = wrong_steps(*compare_with("cupy/pin_uploads", flawed, busy=True))
    print(f"{len(wrong)} of {harness.CHECKED_STEPS} batches were wrong")
    assert wrong


def test_a_read_before_the_copy_has_ended_is_caught():
    def flawed(work):
        host = work.prepare(steps=8, size=harness.MIB)[0].pin_memory()
        work.start()
        for step in range(work.steps):
            host.copy_(work.compute(step), non_blocking=True)
            work.read(host)

    assert wrong_steps(*compare_with("pytorch/pin_downloads", flawed, busy=True))


def test_a_side_stream_without_record_stream_is_caught():
    def flawed(work):
        import torch

        work.prepare(steps=8, size=harness.MIB)
        batches, side = work.pinned_batches(), torch.cuda.Stream()
        work.start()
        for batch in batches:
            with torch.cuda.stream(side):
                tensor = batch.to("cuda", non_blocking=True)
            torch.cuda.current_stream().wait_stream(side)
            work.use(tensor)

    assert wrong_steps(*compare_with("pytorch/pin_uploads", flawed, busy=True))
