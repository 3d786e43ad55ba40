// CUDA's runtime: keeping the GPU's queue full.
#include "../work.cuh"

// Example: read_once
// Fix: Keep the values on the GPU and read them once, after the loop. If the host needs each one, copy it to its own
//   place in pinned memory with `cudaMemcpyAsync`, and read it a step later, after `cudaEventSynchronize`.
EXAMPLE(read_once) {
  prepare(100, 8, 200, 200);
  char *value = device_buffer(), *host = pinned_buffer(steps);
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      compute(value, step, stream);
      cudaMemcpy(host, value, bytes, cudaMemcpyDeviceToHost);
      read(host);
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      compute(value, step, stream);
      cudaEventSynchronize(event);  // For the copy of the step before.
      if (step > 0) read(host + (step - 1) * bytes);
      cudaMemcpyAsync(host + step * bytes, value, bytes, cudaMemcpyDeviceToHost, stream);
      cudaEventRecord(event, stream);
    }
    cudaEventSynchronize(event);
    read(host + (steps - 1) * bytes);
  }
}

// Example: wait_once
// Fix: Wait once, after the loop. Work in one stream is in order already. Between streams, use `cudaStreamWaitEvent`.
EXAMPLE(wait_once) {
  prepare(100, 4 * KiB, 200, 200);
  char* results = device_buffer(steps);
  cudaStream_t other = streams[0];
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      compute(results + step * bytes, step, stream);
      cudaDeviceSynchronize();
      use(results + step * bytes, other);
      cudaDeviceSynchronize();
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      compute(results + step * bytes, step, stream);
      cudaEventRecord(event, stream);
      cudaStreamWaitEvent(other, event);
      use(results + step * bytes, other);
    }
    cudaDeviceSynchronize();
  }
}

// Example: send_async
// Fix: Send it with `cudaMemcpyAsync` in the kernels' stream, and do not wait after it: they wait by themselves. If the
//   host buffer is pinned, give each step its own.
EXAMPLE(send_async) {
  prepare(100, 16 * KiB, 200, 200);
  char *host = pinned_buffer(steps), *device = device_buffer();
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
      use(device, stream);
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      fill(host + step * bytes, step);
      cudaMemcpyAsync(device, host + step * bytes, bytes, cudaMemcpyHostToDevice, stream);
      use(device, stream);
    }
  }
}

// Example: set_async
// Fix: Use `cudaMemsetAsync` on the stream that does the work.
EXAMPLE(set_async) {
  prepare(100, 4 * KiB, 200, 200);
  char *pinned = pinned_buffer(), *device = device_buffer();
  const bool slow = start_slow();
  for (int step = 0; step < steps; ++step) {
    if (slow) {
      cudaMemset(pinned, step % 2, bytes);  // It waits, because its target is host memory.
    } else {
      cudaMemsetAsync(pinned, step % 2, bytes, stream);
    }
    cudaMemcpyAsync(device, pinned, bytes, cudaMemcpyHostToDevice, stream);
    use(device, stream);
  }
}

// Example: keep_memory
// Fix: Allocate before the loop and reuse the memory. Where sizes vary, use `cudaMallocAsync` and `cudaFreeAsync` in
//   the stream that uses the memory, with a raised `cudaMemPoolAttrReleaseThreshold`.
EXAMPLE(keep_memory) {
  prepare(50, 32 * MiB);
  void* scratch;
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      cudaMalloc(&scratch, bytes);
      compute(scratch, step, stream);
      use(scratch, stream);
      cudaFree(scratch);
    }
  } else {
    cudaMemPool_t pool;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    uint64_t keep_all = UINT64_MAX;
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &keep_all);
    for (int step = 0; step < steps; ++step) {
      cudaMallocAsync(&scratch, bytes, stream);
      compute(scratch, step, stream);
      use(scratch, stream);
      cudaFreeAsync(scratch, stream);
    }
  }
}
