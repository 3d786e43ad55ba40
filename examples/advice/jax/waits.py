"""JAX: keeping the GPU's queue full."""

import jax
import jax.numpy as jnp

from advice.harness import KIB, Array
from advice.jax import Work


# Example: read_once
# Fix: Keep the values as JAX arrays, and read them once, after the loop, with `jax.device_get(values)`. For a branch,
#   use `jnp.where`: a conditional on the GPU can read its predicate back, which is the same stall.
def read_once(work: Work) -> None:
    work.prepare(steps=60, size=1, kernel_us=600, host_us=400)
    best, values = work.compute(1), []
    if work.start() == "slow":
        for step in range(work.steps):
            value = work.compute(step)
            values.append(value.item())
            if value > best:
                best = value
    else:
        for step in range(work.steps):
            value = work.compute(step)
            values.append(value)
            best = jnp.where(value > best, value, best)
        values = [value.item() for value in jax.device_get(values)]
    work.log(values)
    work.use(best)


# Example: wait_once
# Fix: Call `block_until_ready()` once, after the loop.
def wait_once(work: Work) -> None:
    work.prepare(steps=60, size=4 * KIB, kernel_us=600, host_us=400)
    if work.start() == "slow":
        for step in range(work.steps):
            result = work.compute(step).block_until_ready()
    else:
        for step in range(work.steps):
            result = work.compute(step)
        result.block_until_ready()
    work.use(result)


def many_operations(array: Array, limit: Array) -> Array:
    for _ in range(10):
        array = jnp.minimum(array, limit)[::-1]
    return array


# Example: launch_less
# Fix: Put the whole step under `jax.jit`.
# Trap: Compiled code can round differently, and Python side effects in it happen only once.
def launch_less(work: Work) -> None:
    work.prepare(steps=30, size=4 * KIB)
    if work.start() == "slow":
        model = many_operations
    else:
        model = jax.jit(many_operations)
    for step in range(work.steps):
        work.use(model(work.compute(step), work.on_gpu[3]))
