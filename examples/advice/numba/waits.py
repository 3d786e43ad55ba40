"""Numba: keeping the GPU's queue full."""

from numba import cuda

from advice.harness import KIB, MIB
from advice.numba import Work


# Example: read_once
# Fix: Let each step write its value into its own element of one `cuda.device_array(steps, dtype)`, and call
#   `copy_to_host()` once, after the loop.
def read_once(work: Work) -> None:
    dtype = work.prepare(steps=60, size=1, kernel_us=500, host_us=300)[0].dtype
    steps = work.steps
    if work.start() == "slow":
        values = [work.compute(step).copy_to_host()[0] for step in range(steps)]
    else:
        on_gpu = cuda.device_array(steps, dtype)
        for step in range(steps):
            work.launch(work.compute(step), 1, on_gpu[step : step + 1])
        values = list(on_gpu.copy_to_host())
    work.log(values)


# Example: wait_once
# Fix: Call `cuda.synchronize()` once, after the loop, and pass device arrays to kernels: host arrays make a launch
#   wait.
def wait_once(work: Work) -> None:
    work.prepare(steps=60, size=4 * KIB, kernel_us=500, host_us=300)
    if work.start() == "slow":
        for step in range(work.steps):
            work.use(work.compute(step))
            cuda.synchronize()
    else:
        for step in range(work.steps):
            work.use(work.compute(step))
        cuda.synchronize()


# Example: send_async
# Fix: Pass one stream to the copy, as in `array.copy_to_device(batch, stream=stream)`, and to the launch. Do not wait
#   between them.
def send_async(work: Work) -> None:
    work.prepare(steps=60, size=16 * KIB, kernel_us=500, host_us=300)
    batches, array = work.pinned_batches(), work.on_gpu[0]
    if work.start() == "slow":
        for batch in batches:
            array.copy_to_device(batch)
            work.use(array)
    else:
        stream = cuda.stream()
        for batch in batches:
            array.copy_to_device(batch, stream=stream)
            work.use(array, stream)
        stream.synchronize()


# Example: keep_memory
# Fix: Create the device arrays before the loop, with `cuda.device_array(shape, dtype)`, and reuse them.
def keep_memory(work: Work) -> None:
    batch = work.prepare(steps=60, size=32 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        for step in range(work.steps):
            scratch = cuda.device_array(shape, dtype)
            work.launch(work.compute(step), 1, scratch)
            work.use(scratch)
    else:
        scratch = cuda.device_array(shape, dtype)
        for step in range(work.steps):
            work.launch(work.compute(step), 1, scratch)
            work.use(scratch)
