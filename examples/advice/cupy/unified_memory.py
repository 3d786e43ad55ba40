"""CuPy: managed memory. With CUDA 13 its own calls cannot name the CPU, so the other examples are in bindings/."""

import cupy

from advice.cupy import Work
from advice.harness import MIB


# Example: prefetch_to_gpu
# Fix: Call `cupy.cuda.runtime.memPrefetchAsync(array.data.ptr, array.nbytes, gpu, stream.ptr)`.
# Needs: managed memory
def prefetch_to_gpu(work: Work) -> None:
    batch = work.prepare(steps=1, size=64 * MIB)[0]
    array, on_host = work.managed_array()
    on_host[...] = batch
    if work.start() == "slow":
        work.use(array)
    else:
        gpu, stream = array.device.id, cupy.cuda.get_current_stream()
        cupy.cuda.runtime.memPrefetchAsync(array.data.ptr, array.nbytes, gpu, stream.ptr)
        work.use(array)
    work.synchronize()
