"""cuda.bindings 13: moving and placing managed memory."""

from cuda.bindings import driver

from advice.bindings import Work
from advice.harness import MIB


# Example: prefetch_to_gpu
# Fix: With NVIDIA's Python bindings for CUDA 13, call `driver.cuMemPrefetchAsync(address, size, gpu, 0, stream)`, where
#   `gpu` is a `driver.CUmemLocation()` of type `CU_MEM_LOCATION_TYPE_DEVICE`.
# Needs: managed memory
def prefetch_to_gpu(work: Work) -> None:
    batch = work.prepare(steps=1, size=64 * MIB)[0]
    array, on_host = work.managed_array()
    address, size, stream = array.data.ptr, array.nbytes, work.stream.ptr
    on_host[...] = batch
    if work.start() == "slow":
        work.use(array)
    else:
        gpu = driver.CUmemLocation()
        gpu.type, gpu.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, 0
        driver.cuMemPrefetchAsync(address, size, gpu, 0, stream)
        work.use(array)
    work.synchronize()


# Example: prefetch_to_cpu
# Fix: With NVIDIA's Python bindings for CUDA 13, call `driver.cuMemPrefetchAsync(address, size, cpu, 0, stream)`, where
#   `cpu` is a `driver.CUmemLocation()` of type `CU_MEM_LOCATION_TYPE_HOST`.
# Needs: managed memory
def prefetch_to_cpu(work: Work) -> None:
    work.prepare(steps=1, size=64 * MIB)
    array, on_host = work.managed_array()
    address, size, stream = array.data.ptr, array.nbytes, work.stream.ptr
    version = work.start()
    array[...] = work.compute(0)
    if version == "slow":
        driver.cuStreamSynchronize(stream)
        work.read(on_host)
    else:
        cpu = driver.CUmemLocation()
        cpu.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_HOST
        driver.cuMemPrefetchAsync(address, size, cpu, 0, stream)
        driver.cuStreamSynchronize(stream)
        work.read(on_host)


# Example: read_mostly
# Fix: With NVIDIA's Python bindings for CUDA 13, call `driver.cuMemAdvise` with `CU_MEM_ADVISE_SET_READ_MOSTLY`.
# Needs: managed memory
def read_mostly(work: Work) -> None:
    batch = work.prepare(steps=20, size=16 * MIB)[0]
    array, on_host = work.managed_array()
    address, size = array.data.ptr, array.nbytes
    on_host[...] = batch

    def take_turns() -> None:
        for _ in range(work.steps):
            work.use(array)
            work.synchronize()
            work.read(on_host)

    if work.start() == "slow":
        take_turns()
    else:
        cpu = driver.CUmemLocation()
        cpu.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_HOST
        driver.cuMemAdvise(address, size, driver.CUmem_advise.CU_MEM_ADVISE_SET_READ_MOSTLY, cpu)
        take_turns()


# Example: keep_on_host
# Fix: To keep it on the host, use NVIDIA's Python bindings for CUDA 13: call `driver.cuMemAdvise` with
#   `CU_MEM_ADVISE_SET_PREFERRED_LOCATION` for the CPU, and with `CU_MEM_ADVISE_SET_ACCESSED_BY` for the GPU.
# Needs: managed memory
def keep_on_host(work: Work) -> None:
    batches = work.prepare(steps=20, size=16 * MIB)
    array, on_host = work.managed_array()
    address, size = array.data.ptr, array.nbytes

    def take_turns() -> None:
        for batch in batches:
            on_host[...] = batch
            work.use(array)
            work.synchronize()

    if work.start() == "slow":
        take_turns()
    else:
        cpu, gpu = driver.CUmemLocation(), driver.CUmemLocation()
        cpu.type = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_HOST
        gpu.type, gpu.id = driver.CUmemLocationType.CU_MEM_LOCATION_TYPE_DEVICE, 0
        driver.cuMemAdvise(address, size, driver.CUmem_advise.CU_MEM_ADVISE_SET_PREFERRED_LOCATION, cpu)
        driver.cuMemAdvise(address, size, driver.CUmem_advise.CU_MEM_ADVISE_SET_ACCESSED_BY, gpu)
        take_turns()
