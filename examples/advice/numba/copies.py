"""Numba: fewer copies, and copies that run beside the kernels."""

import numpy
from numba import cuda

from advice.harness import KIB, MIB
from advice.numba import Work


# Example: overlap
# Fix: Give the steps in turn to two `cuda.stream()`, each with its own arrays, and pass the stream to each copy and
#   launch. Call `cuda.synchronize()` before you read a result or refill a batch.
def overlap(work: Work) -> None:
    batch = work.prepare(steps=12, size=32 * MIB, kernel_us=600)[0]
    batches, results = work.pinned_batches(), [cuda.pinned_array_like(batch) for _ in range(work.steps)]
    arrays = work.on_gpu[:2]
    if work.start() == "slow":
        for batch, host in zip(batches, results, strict=True):
            arrays[0].copy_to_device(batch)
            work.use(arrays[0])
            arrays[0].copy_to_host(host)
    else:
        streams = [cuda.stream(), cuda.stream()]
        for step, (batch, host) in enumerate(zip(batches, results, strict=True)):
            array, stream = arrays[step % 2], streams[step % 2]
            array.copy_to_device(batch, stream=stream)
            work.use(array, stream)
            array.copy_to_host(host, stream=stream)
        cuda.synchronize()
    for host in results:
        work.read(host)
    work.stop()  # Numba has no pool of pinned memory, so freeing the arrays would be timed too.


# Example: join_copies
# Fix: Join the arrays with `numpy.stack`, copy the result once, and take slices of it.
def join_copies(work: Work) -> None:
    pieces = work.prepare(steps=200, size=4 * KIB)
    if work.start() == "slow":
        arrays = [cuda.to_device(piece) for piece in pieces]
    else:
        arrays = cuda.to_device(numpy.stack(pieces))
    for index in range(8):
        work.use(arrays[index])


# Example: send_once
# Fix: If the array has not changed, call `cuda.to_device` once, before the loop: a host array is sent on every launch.
# Trap: A launch also copies a host array back. If a kernel writes this one, fetch it yourself after the loop.
def send_once(work: Work) -> None:
    mask = work.prepare(steps=20, size=8 * MIB)[0]
    if work.start() == "slow":
        for _ in range(work.steps):
            work.use(mask)
    else:
        mask = cuda.to_device(mask)
        for _ in range(work.steps):
            work.use(mask)


# Example: stay_on_gpu
# Fix: Before the loop, put each array on the GPU with `cuda.to_device`, and pass those to the kernels. Fetch a result
#   with `copy_to_host()` once, after the loop.
# Trap: The NumPy arrays no longer change in the loop. If the host reads or writes them between two launches, move that
#   work into a kernel too.
def stay_on_gpu(work: Work) -> None:
    source = work.prepare(steps=40, size=MIB)[0]
    result = numpy.zeros_like(source)
    if work.start() == "slow":
        for _ in range(work.steps):
            work.launch(source, 1, result)
    else:
        arrays = cuda.to_device(source), cuda.to_device(result)
        for _ in range(work.steps):
            work.launch(arrays[0], 1, arrays[1])
        result = arrays[1].copy_to_host()
    work.read(result)


# Example: send_nothing
# Fix: If a kernel overwrites all of it, send nothing: use `cuda.device_array(shape, dtype)`, which is not cleared.
def send_nothing(work: Work) -> None:
    batch = work.prepare(steps=4, size=16 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        result = cuda.to_device(numpy.zeros(shape, dtype))
    else:
        result = cuda.device_array(shape, dtype)
    work.launch(work.on_gpu[0], 1, result)
    work.use(result)
