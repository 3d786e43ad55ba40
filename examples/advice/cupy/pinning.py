"""CuPy: getting copies onto pinned memory."""

import cupy
import cupyx
import numpy

from advice.cupy import Work
from advice.harness import MIB


# Example: pin_uploads
# Fix: Create the host array once, with `cupyx.empty_pinned(shape, dtype)`, and send it with `array.set(host)`. That
#   call does not wait: record a `cupy.cuda.Event()` after it, and wait for the event before you refill the array.
def pin_uploads(work: Work) -> None:
    batches = work.prepare(steps=60, size=8 * MIB)
    shape, dtype, array = batches[0].shape, batches[0].dtype, work.compute(0)
    if work.start() == "slow":
        host = numpy.empty(shape, dtype)
        for batch in batches:
            host[...] = batch
            array.set(host)
            work.use(array)
    else:
        host = cupyx.empty_pinned(shape, dtype)
        sent = cupy.cuda.Event()
        for batch in batches:
            sent.synchronize()  # The last copy may still be reading host.
            host[...] = batch
            array.set(host)
            sent.record()
            work.use(array)
        sent.synchronize()  # Nor may host be freed before then.


# Example: pin_downloads
# Fix: Before the loop, create `host = cupyx.empty_pinned(shape, dtype)`. In the loop, use `array.get(out=host)`.
def pin_downloads(work: Work) -> None:
    batch = work.prepare(steps=40, size=8 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        for step in range(work.steps):
            array = work.compute(step)
            work.read(array.get())
    else:
        host = cupyx.empty_pinned(shape, dtype)
        for step in range(work.steps):
            array = work.compute(step)
            array.get(out=host)
            work.read(host)


# Example: pin_once
# Fix: Before the loop, create one array with `cupyx.empty_pinned(shape, dtype)`, and fill it in place. After
#   `array.set(host)`, call `stream.synchronize()` on the current stream before you refill it.
def pin_once(work: Work) -> None:
    batches = work.prepare(steps=20, size=8 * MIB)
    shape, dtype, array = batches[0].shape, batches[0].dtype, work.compute(0)
    stream = cupy.cuda.get_current_stream()
    if work.start() == "slow":
        host = numpy.empty(shape, dtype)
        for batch in batches:
            host[...] = batch
            cupy.cuda.runtime.hostRegister(host.ctypes.data, host.nbytes, 0)
            array.set(host)
            stream.synchronize()
            cupy.cuda.runtime.hostUnregister(host.ctypes.data)
            work.use(array)
    else:
        host = cupyx.empty_pinned(shape, dtype)
        for batch in batches:
            host[...] = batch
            array.set(host)
            stream.synchronize()
            work.use(array)
