"""Numba: getting copies onto pinned memory."""

import numpy
from numba import cuda

from advice.harness import MIB
from advice.numba import Work


# Example: pin_uploads
# Fix: Create the host array once, with `cuda.pinned_array(shape, dtype)`, fill it in place, and send it with
#   `array.copy_to_device(host)`. If you pass that a stream, synchronize the stream before you refill the array.
def pin_uploads(work: Work) -> None:
    batches = work.prepare(steps=80, size=8 * MIB)
    shape, dtype, array = batches[0].shape, batches[0].dtype, work.compute(0)
    if work.start() == "slow":
        host = numpy.empty(shape, dtype)
        for batch in batches:
            host[...] = batch
            array.copy_to_device(host)
            work.use(array)
    else:
        host = cuda.pinned_array(shape, dtype)
        for batch in batches:
            host[...] = batch
            array.copy_to_device(host)
            work.use(array)


# Example: pin_downloads
# Fix: Before the loop, create `host = cuda.pinned_array(shape, dtype)`. In the loop, use `array.copy_to_host(host)`.
def pin_downloads(work: Work) -> None:
    batch = work.prepare(steps=40, size=8 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        for step in range(work.steps):
            array = work.compute(step)
            work.read(array.copy_to_host())
    else:
        host = cuda.pinned_array(shape, dtype)
        for step in range(work.steps):
            array = work.compute(step)
            array.copy_to_host(host)
            work.read(host)


# Example: pin_once
# Fix: Create one `cuda.pinned_array(shape, dtype)` before the loop, rather than entering `cuda.pinned` each time.
def pin_once(work: Work) -> None:
    batches = work.prepare(steps=40, size=8 * MIB)
    shape, dtype, array = batches[0].shape, batches[0].dtype, work.compute(0)
    if work.start() == "slow":
        host = numpy.empty(shape, dtype)
        for batch in batches:
            host[...] = batch
            with cuda.pinned(host):
                array.copy_to_device(host)
            work.use(array)
    else:
        host = cuda.pinned_array(shape, dtype)
        for batch in batches:
            host[...] = batch
            array.copy_to_device(host)
            work.use(array)
