"""The program around JAX's examples."""

import functools
import os

import jax
import jax.numpy as jnp
import numpy

from advice.harness import Array, BaseWork

os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # Other libraries share the GPU.
jax.config.update("jax_enable_x64", True)

MICROSECONDS_A_PRODUCT = 60


@functools.partial(jax.jit, static_argnums=1)
def multiply(matrix: Array, times: int) -> Array:
    for _ in range(times):
        matrix = jnp.matmul(matrix, matrix, precision="highest")
    return matrix


@functools.partial(jax.jit, static_argnums=1)
def every_nth(array: Array, stride: int) -> Array:
    return jnp.copy(array.reshape(-1)[::stride])


class Work(BaseWork):
    """JAX has one stream for kernels, which a program cannot choose."""

    @functools.cached_property
    def matrix(self) -> Array:
        return jnp.zeros((1024, 1024), "float32")

    def upload(self, batch: Array) -> Array:
        return jax.device_put(batch).block_until_ready()

    def download(self, array: Array) -> Array:
        return numpy.asarray(array)

    def duplicate(self, array: Array, stride: int, *stream: object) -> Array:
        return every_nth(array, stride)

    def spin(self, microseconds: int, *stream: object) -> None:
        multiply(self.matrix, microseconds // MICROSECONDS_A_PRODUCT)

    def synchronize(self) -> None:
        jax.block_until_ready([self.rows, multiply(self.matrix, 1)])
