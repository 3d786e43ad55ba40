"""The program around CuPy's examples."""

import ctypes

import cupy
import cupyx
import numpy

from advice.harness import Array, BaseWork, Case

SPIN = cupy.RawKernel(
    """extern "C" __global__ void spin(long long microseconds) {
      for (const long long start = clock64(); clock64() - start < microseconds * 1800;) {}
    }""",
    "spin",
)


class Work(BaseWork):
    def __init__(self, case: Case) -> None:
        super().__init__(case)
        self.stream = cupy.cuda.Stream(non_blocking=True) if case.own_stream else cupy.cuda.Stream.null
        self.stream.use()

    def pinned_batches(self) -> list[Array]:
        def pin(batch: Array) -> Array:
            host = cupyx.empty_like_pinned(batch)
            host[...] = batch
            return host

        return self.for_each_step(pin)

    def managed_array(self) -> tuple[Array, Array]:
        """One batch of managed memory, as the GPU and as the host see it."""
        batch = self.data[0]
        memory = cupy.cuda.malloc_managed(batch.nbytes)
        on_host = numpy.frombuffer((ctypes.c_char * batch.nbytes).from_address(memory.ptr), batch.dtype)
        return cupy.ndarray(batch.shape, batch.dtype, memory), on_host

    def upload(self, batch: Array) -> Array:
        return cupy.asarray(batch)

    def download(self, array: Array) -> Array:
        return array.get()

    def duplicate(self, array: Array, stride: int, *stream: object) -> Array:
        return array.reshape(-1)[::stride].copy()

    def spin(self, microseconds: int, *stream: object) -> None:
        SPIN((1,), (1,), (numpy.int64(microseconds),))

    def synchronize(self) -> None:
        cupy.cuda.Device().synchronize()
