"""CuPy: keeping the GPU's queue full."""

import cupy

from advice.cupy import Work
from advice.harness import KIB, MIB, Array


# Example: read_once
# Fix: Keep the values on the GPU with `values.append(value.copy())`, and read them once, after the loop, with
#   `cupy.stack(values).tolist()`. For a branch, use `cupy.where`.
def read_once(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    best, values = work.compute(1)[0], []
    if work.start() == "slow":
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.item())
            if value > best:
                best = value
    else:
        for step in range(work.steps):
            value = work.compute(step)[0]
            values.append(value.copy())
            best = cupy.where(value > best, value, best)
        values = cupy.stack(values).tolist()
    work.log(values)
    work.use(best)


# Example: wait_once
# Fix: Call `synchronize()` once, after the loop. Work in one stream is in order already.
def wait_once(work: Work) -> None:
    work.prepare(steps=100, size=4 * KIB, kernel_us=200, host_us=200)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.compute(step))
            cupy.cuda.Device().synchronize()
    else:
        for step in range(work.steps):
            work.use(work.compute(step))
        cupy.cuda.Device().synchronize()


# Example: fill_on_gpu
# Fix: Make the array once, before the loop, or fill it on the GPU with `cupy.full(1, value, dtype)`.
def fill_on_gpu(work: Work) -> None:
    batches = work.prepare(steps=100, size=8, kernel_us=200, host_us=200)
    values, dtype = [batch[0].item() for batch in batches], batches[0].dtype
    if work.start() == "slow":
        for value in values:
            work.use(cupy.array([value], dtype, blocking=True))
    else:
        for value in values:
            work.use(cupy.full(1, value, dtype))


# Example: keep_memory
# Fix: Take `free_all_blocks()` out of the loop, and leave CuPy's memory pool on.
def keep_memory(work: Work) -> None:
    work.prepare(steps=30, size=32 * MIB)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.compute(step))
            cupy.get_default_memory_pool().free_all_blocks()
    else:
        for step in range(work.steps):
            work.use(work.compute(step))


def many_operations(array: Array, low: Array, high: Array) -> Array:
    for _ in range(10):
        array = cupy.minimum(cupy.maximum(array, low), high)
    return array


# Example: launch_less
# Fix: Fuse the elementwise operations with `cupy.fuse`, or give each launch more work.
# Trap: Fused arithmetic can round differently.
def launch_less(work: Work) -> None:
    work.prepare(steps=300, size=4 * KIB)
    low, high = work.on_gpu[2:4]
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(many_operations(work.compute(step), low, high))
    else:
        fused = cupy.fuse(many_operations)
        for step in range(work.steps):
            work.use(fused(work.compute(step), low, high))
