// CUDA's driver API: keeping the GPU's queue full.
#include "../work.cuh"

// Example: read_once
// Fix: Keep the values on the GPU and read them once, after the loop. If the host needs each one, copy it to its own
//   place in pinned memory with `cuMemcpyDtoHAsync`, and read it a step later, after `cuEventSynchronize`.
EXAMPLE(read_once) {
  prepare(100, 8, 200, 200);
  const CUdeviceptr value = address_of(device_buffer());
  char* host = pinned_buffer(steps);
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      compute(value, step, stream);
      cuMemcpyDtoH(host, value, bytes);
      read(host);
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      compute(value, step, stream);
      cuEventSynchronize(event);  // For the copy of the step before.
      if (step > 0) read(host + (step - 1) * bytes);
      cuMemcpyDtoHAsync(host + step * bytes, value, bytes, stream);
      cuEventRecord(event, stream);
    }
    cuEventSynchronize(event);
    read(host + (steps - 1) * bytes);
  }
}

// Example: wait_once
// Fix: Wait once, after the loop. Work in one stream is in order already. Between streams, use `cuStreamWaitEvent`.
EXAMPLE(wait_once) {
  prepare(100, 4 * KiB, 200, 200);
  const CUdeviceptr results = address_of(device_buffer(steps));
  CUstream other = streams[0];
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      compute(results + step * bytes, step, stream);
      cuCtxSynchronize();
      use(results + step * bytes, other);
      cuCtxSynchronize();
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      compute(results + step * bytes, step, stream);
      cuEventRecord(event, stream);
      cuStreamWaitEvent(other, event, 0);
      use(results + step * bytes, other);
    }
    cuCtxSynchronize();
  }
}

// Example: send_async
// Fix: Send it with `cuMemcpyHtoDAsync` in the kernels' stream, and do not wait after it: they wait by themselves. If
//   the host buffer is pinned, give each step its own.
EXAMPLE(send_async) {
  prepare(100, 16 * KiB, 200, 200);
  char* host = pinned_buffer(steps);
  const CUdeviceptr device = address_of(device_buffer());
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cuMemcpyHtoD(device, host, bytes);
      use(device, stream);
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      fill(host + step * bytes, step);
      cuMemcpyHtoDAsync(device, host + step * bytes, bytes, stream);
      use(device, stream);
    }
  }
}

// Example: keep_memory
// Fix: Allocate before the loop and reuse the memory. Where sizes vary, use `cuMemAllocAsync` and `cuMemFreeAsync` in
//   the stream that uses the memory, with a raised `CU_MEMPOOL_ATTR_RELEASE_THRESHOLD`.
EXAMPLE(keep_memory) {
  prepare(50, 32 * MiB);
  CUdeviceptr scratch;
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      cuMemAlloc(&scratch, bytes);
      compute(scratch, step, stream);
      use(scratch, stream);
      cuMemFree(scratch);
    }
  } else {
    CUmemoryPool pool;
    cuDeviceGetDefaultMemPool(&pool, 0);
    cuuint64_t keep_all = UINT64_MAX;
    cuMemPoolSetAttribute(pool, CU_MEMPOOL_ATTR_RELEASE_THRESHOLD, &keep_all);
    for (int step = 0; step < steps; ++step) {
      cuMemAllocAsync(&scratch, bytes, stream);
      compute(scratch, step, stream);
      use(scratch, stream);
      cuMemFreeAsync(scratch, stream);
    }
  }
}

// Example: map_less
// Fix: If you need no fixed addresses, use a memory pool: `cuMemAllocAsync` and `cuMemFreeAsync`.
EXAMPLE(map_less) {
  prepare(50, 2 * MiB);
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
  const CUmemAccessDesc access{properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  const size_t size = 2 * MiB;
  CUdeviceptr scratch;
  if (start_slow()) {
    cuMemAddressReserve(&scratch, size, 0, 0, 0);
    for (int step = 0; step < steps; ++step) {
      CUmemGenericAllocationHandle memory;
      cuMemCreate(&memory, size, &properties, 0);
      cuMemMap(scratch, size, 0, memory, 0);
      cuMemSetAccess(scratch, size, &access, 1);
      compute(scratch, step, stream);
      use(scratch, stream);
      cuStreamSynchronize(stream);
      cuMemUnmap(scratch, size);
      cuMemRelease(memory);
    }
    cuMemAddressFree(scratch, size);
  } else {
    for (int step = 0; step < steps; ++step) {
      cuMemAllocAsync(&scratch, size, stream);
      compute(scratch, step, stream);
      use(scratch, stream);
      cuMemFreeAsync(scratch, stream);
    }
  }
}
