// CUDA's driver API: moving and placing managed memory.
#include "../work.cuh"

// Example: prefetch_to_gpu
// Fix: Call `cuMemPrefetchAsync(data, bytes, {CU_MEM_LOCATION_TYPE_DEVICE, gpu}, 0, stream)`. CUDA 12 takes the device,
//   and no flags.
// Needs: managed memory
EXAMPLE(prefetch_to_gpu) {
  prepare(1, 64 * MiB);
  char* on_host = managed_buffer();
  const CUdeviceptr data = address_of(on_host);
  const int gpu = 0;
  fill(on_host, 0);
  if (start_slow()) {
    use(data, stream);
  } else {
    cuMemPrefetchAsync(data, bytes, {CU_MEM_LOCATION_TYPE_DEVICE, gpu}, 0, stream);
    use(data, stream);
  }
}

// Example: prefetch_to_cpu
// Fix: Call `cuMemPrefetchAsync(data, bytes, {CU_MEM_LOCATION_TYPE_HOST, 0}, 0, stream)`. CUDA 12 takes the CPU as
//   device -1, and no flags.
// Needs: managed memory
EXAMPLE(prefetch_to_cpu) {
  prepare(1, 64 * MiB);
  char* on_host = managed_buffer();
  const CUdeviceptr data = address_of(on_host);
  if (start_slow()) {
    compute(data, 0, stream);
    cuStreamSynchronize(stream);
  } else {
    compute(data, 0, stream);
    cuMemPrefetchAsync(data, bytes, {CU_MEM_LOCATION_TYPE_HOST, 0}, 0, stream);
    cuStreamSynchronize(stream);
  }
  read(on_host);
}

// Example: read_mostly
// Fix: Call `cuMemAdvise` with `CU_MEM_ADVISE_SET_READ_MOSTLY`.
// Needs: managed memory
EXAMPLE(read_mostly) {
  prepare(20, 16 * MiB);
  char* data = managed_buffer();
  fill(data, 0);
  const auto take_turns = [&] {
    for (int step = 0; step < steps; ++step) {
      use(data, stream);
      cuStreamSynchronize(stream);
      read(data);
    }
  };
  if (start_slow()) {
    take_turns();
  } else {
    cuMemAdvise(address_of(data), bytes, CU_MEM_ADVISE_SET_READ_MOSTLY, {CU_MEM_LOCATION_TYPE_HOST, 0});
    take_turns();
  }
}

// Example: keep_on_host
// Fix: To keep it on the host, call `cuMemAdvise` with `CU_MEM_ADVISE_SET_PREFERRED_LOCATION` for the CPU, and with
//   `CU_MEM_ADVISE_SET_ACCESSED_BY` for the GPU.
// Needs: managed memory
EXAMPLE(keep_on_host) {
  prepare(20, 16 * MiB);
  char* data = managed_buffer();
  const auto take_turns = [&] {
    for (int step = 0; step < steps; ++step) {
      fill(data, step);
      use(data, stream);
      cuStreamSynchronize(stream);
    }
  };
  if (start_slow()) {
    take_turns();
  } else {
    cuMemAdvise(address_of(data), bytes, CU_MEM_ADVISE_SET_PREFERRED_LOCATION, {CU_MEM_LOCATION_TYPE_HOST, 0});
    cuMemAdvise(address_of(data), bytes, CU_MEM_ADVISE_SET_ACCESSED_BY, {CU_MEM_LOCATION_TYPE_DEVICE, 0});
    take_turns();
  }
}
