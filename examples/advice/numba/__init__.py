"""The program around Numba's examples."""

import numpy
from numba import cuda

from advice.harness import Array, BaseWork

THREADS = 256

numpy.row_stack = numpy.vstack  # NumPy 2.5 dropped this name, and numba-cuda still looks it up when it compiles.


@cuda.jit
def sleep(microseconds: int) -> None:
    for _ in range(microseconds // 32):
        cuda.nanosleep(32_000)


@cuda.jit
def take_every_nth(source: Array, stride: int, target: Array) -> None:
    index = cuda.grid(1)
    if index < target.size:
        target[index] = source[index * stride]


class Work(BaseWork):
    """Numba has no current stream: the examples that use one pass it."""

    def pinned_batches(self) -> list[Array]:
        def pin(batch: Array) -> Array:
            host = cuda.pinned_array_like(batch)
            host[...] = batch
            return host

        return self.for_each_step(pin)

    def upload(self, batch: Array) -> Array:
        return cuda.to_device(batch)

    def download(self, array: Array) -> Array:
        return array.copy_to_host()

    def compute(self, step: int, *stream: object) -> Array:
        """Numba has no memory pool, so every step writes the same array."""
        self.take_time(*stream)
        self.launch(self.on_gpu[step % (len(self.on_gpu) - 1)], 1, self.on_gpu[-1], *stream)
        return self.on_gpu[-1]

    def duplicate(self, array: Array, stride: int, *stream: object) -> Array:
        target = cuda.device_array(-(-array.size // stride), array.dtype)
        self.launch(array, stride, target, *stream)
        return target

    def launch(self, source: Array, stride: int, target: Array, *stream: object) -> None:
        take_every_nth[(-(-target.size // THREADS), THREADS, *stream)](source, stride, target)

    def spin(self, microseconds: int, *stream: object) -> None:
        sleep[(1, 1, *stream)](microseconds)

    def synchronize(self) -> None:
        cuda.synchronize()
