"""JAX: faster copies, and fewer."""

import jax
import jax.numpy as jnp
import numpy

from advice.harness import KIB, MIB, Array
from advice.jax import Work


# Example: pin_uploads
# Fix: Keep the data on the GPU. If it does not fit and is sent many times, hold it in pinned memory with
#   `jax.device_put(batch, sharding.with_memory_kind("pinned_host"))`, and fetch it for each use with
#   `jax.device_put(host, sharding.with_memory_kind("device"))`.
# Trap: An array in pinned memory cannot be combined with one on the GPU until you have fetched it. Pinning just before
#   one copy costs more than it saves.
def pin_uploads(work: Work) -> None:
    batches = work.prepare(steps=4, size=16 * MIB)[:4]
    sharding, other, epochs = work.on_gpu[0].sharding, work.on_gpu[5], 15 if work.case.timed else 2
    if work.start() == "slow":
        for batch in batches * epochs:
            work.use(jnp.maximum(jax.device_put(batch), other))
    else:
        pinned = [jax.device_put(batch, sharding.with_memory_kind("pinned_host")) for batch in batches]
        for host in pinned * epochs:
            array = jax.device_put(host, sharding.with_memory_kind("device"))
            work.use(jnp.maximum(array, other))


# Example: send_ahead
# Fix: Send each batch one step ahead: call `jax.device_put(batch)` on the next one before you run the step on this one.
#   That call returns at once, and JAX stages the batch meanwhile. If all the data fits on the GPU, send it once
#   instead, and select the batches there.
# Trap: The next batch must not depend on this step's result. Do not refill a NumPy array that `jax.device_put` may
#   still be reading.
def send_ahead(work: Work) -> None:
    batches = work.prepare(steps=30, size=16 * MIB, host_us=1500)
    if work.start() == "slow":
        for batch in batches:
            work.use(batch)
    else:
        ahead = jax.device_put(batches[0])
        for batch in batches[1:]:
            array, ahead = ahead, jax.device_put(batch)
            work.use(array)
        work.use(ahead)


# Example: pin_downloads
# Fix: Copy to pinned memory first, with `host = jax.device_put(array, sharding.with_memory_kind("pinned_host"))`, and
#   read that with `numpy.asarray(host)`.
# Trap: An array in pinned memory cannot be combined with one on the GPU until you have put it back with the memory kind
#   "device".
def pin_downloads(work: Work) -> None:
    work.prepare(steps=20, size=16 * MIB)
    sharding = work.on_gpu[0].sharding
    if work.start() == "slow":
        for step in range(work.steps):
            array = work.compute(step)
            work.read(numpy.asarray(array))
    else:
        for step in range(work.steps):
            array = work.compute(step)
            host = jax.device_put(array, sharding.with_memory_kind("pinned_host"))
            work.read(numpy.asarray(host))


# Example: overlap
# Fix: Call `copy_to_host_async()` on each result, and read it only after you have sent and started the next step.
# Trap: This holds only if a step's input does not depend on the result just before it. Do not refill a NumPy array that
#   `jax.device_put` may still be reading.
def overlap(work: Work) -> None:
    batches = work.prepare(steps=20, size=8 * MIB, kernel_us=2000)

    def step(array: Array) -> Array:
        work.take_time()
        return work.duplicate(array, 1)

    if work.start() == "slow":
        for batch in batches:
            work.read(numpy.asarray(step(jax.device_put(batch))))
    else:
        pending = []
        for batch in batches:
            pending.append(step(jax.device_put(batch)))
            pending[-1].copy_to_host_async()
            if len(pending) > 1:
                work.read(numpy.asarray(pending.pop(0)))
        work.read(numpy.asarray(pending.pop()))


# Example: join_copies
# Fix: Join the arrays with `stack`, move the result with one `jax.device_put`, and index it inside the jitted function.
def join_copies(work: Work) -> None:
    pieces = work.prepare(steps=200, size=4 * KIB)
    if work.start() == "slow":
        arrays = [jax.device_put(piece) for piece in pieces]
    else:
        arrays = jax.device_put(numpy.stack(pieces))
    for index in range(8):
        work.use(arrays[index])


# Example: send_once
# Fix: If the array has not changed, call `jax.device_put` once, before the loop: a NumPy argument is sent on every
#   call.
def send_once(work: Work) -> None:
    mask = work.prepare(steps=20, size=8 * MIB)[0]
    if work.start() == "slow":
        for _ in range(work.steps):
            work.use(mask)
    else:
        mask = jax.device_put(mask)
        for _ in range(work.steps):
            work.use(mask)


# Example: send_nothing
# Fix: If it holds only zeros, send nothing: use `jnp.zeros(shape, dtype)`.
def send_nothing(work: Work) -> None:
    batch = work.prepare(steps=4, size=16 * MIB)[0]
    shape, dtype = batch.shape, batch.dtype
    if work.start() == "slow":
        total = jax.device_put(numpy.zeros(shape, dtype))
    else:
        total = jnp.zeros(shape, dtype)
    work.use(total + work.compute(0))


def write_row(cache: Array, row: Array, index: int) -> Array:
    return cache.at[index].set(row)


# Example: drop_copy
# Fix: Let XLA reuse the buffer: pass `donate_argnums` to `jax.jit`.
# Trap: A donated array is deleted by the call, so the saving holds only if you no longer need it.
def drop_copy(work: Work) -> None:
    work.prepare(steps=100, size=MIB)
    row = work.on_gpu[0]
    cache = jnp.zeros((512 if work.case.timed else 8, len(row)), row.dtype)
    if work.start() == "slow":
        update = jax.jit(write_row)
    else:
        update = jax.jit(write_row, donate_argnums=0)
    for step in range(work.steps):
        cache = update(cache, work.compute(step), step)
    work.use(cache)


# Example: copy_direct
# Fix: Call `jax.device_put(array, other_gpu)` on the GPU array, with no NumPy array between.
# Needs: two GPUs
def copy_direct(work: Work) -> None:
    work.prepare(steps=1, size=64 * MIB)
    array, other_gpu = work.compute(0), jax.devices()[1]
    if work.start() == "slow":
        moved = jax.device_put(numpy.asarray(array), other_gpu)
    else:
        moved = jax.device_put(array, other_gpu)
    work.use(moved)
