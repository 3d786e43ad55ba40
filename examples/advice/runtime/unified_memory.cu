// CUDA's runtime: moving and placing managed memory.
#include "../work.cuh"

// Example: prefetch_to_gpu
// Fix: Call `cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice, gpu}, 0, stream)`. CUDA 12 takes the GPU's
//   number, and no flags.
// Needs: managed memory
EXAMPLE(prefetch_to_gpu) {
  prepare(1, 64 * MiB);
  char* data = managed_buffer();
  const int gpu = 0;
  if (start_slow()) {
    fill(data, 0);      // The pages are now on the host.
    use(data, stream);  // The GPU faults them in.
  } else {
    fill(data, 0);
    cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice, gpu}, 0, stream);
    use(data, stream);
  }
}

// Example: prefetch_to_cpu
// Fix: Call `cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeHost, 0}, 0, stream)`. CUDA 12 takes the CPU as
//   device -1, and no flags.
// Needs: managed memory
EXAMPLE(prefetch_to_cpu) {
  prepare(1, 64 * MiB);
  char* data = managed_buffer();
  if (start_slow()) {
    compute(data, 0, stream);
    cudaStreamSynchronize(stream);
    read(data);  // The host faults the pages back.
  } else {
    compute(data, 0, stream);
    cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeHost, 0}, 0, stream);
    cudaStreamSynchronize(stream);
    read(data);
  }
}

// Example: read_mostly
// Fix: Call `cudaMemAdvise` with `cudaMemAdviseSetReadMostly`.
// Needs: managed memory
EXAMPLE(read_mostly) {
  prepare(20, 16 * MiB);
  char* data = managed_buffer();
  fill(data, 0);
  const auto take_turns = [&] {
    for (int step = 0; step < steps; ++step) {
      use(data, stream);
      cudaStreamSynchronize(stream);
      read(data);
    }
  };
  if (start_slow()) {
    take_turns();
  } else {
    cudaMemAdvise(data, bytes, cudaMemAdviseSetReadMostly, {cudaMemLocationTypeHost, 0});
    take_turns();
  }
}

// Example: keep_on_host
// Fix: To keep it on the host, call `cudaMemAdvise` with `cudaMemAdviseSetPreferredLocation` for the CPU, and with
//   `cudaMemAdviseSetAccessedBy` for the GPU.
// Needs: managed memory
EXAMPLE(keep_on_host) {
  prepare(20, 16 * MiB);
  char* data = managed_buffer();
  const auto take_turns = [&] {
    for (int step = 0; step < steps; ++step) {
      fill(data, step);
      use(data, stream);
      cudaStreamSynchronize(stream);
    }
  };
  if (start_slow()) {
    take_turns();
  } else {
    cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeHost, 0});
    cudaMemAdvise(data, bytes, cudaMemAdviseSetAccessedBy, {cudaMemLocationTypeDevice, 0});
    take_turns();
  }
}

// Example: separate_flag
// Needs: managed memory
EXAMPLE(separate_flag) {
  prepare(200, 8);
  char *managed = managed_buffer(), *on_gpu = device_buffer(), *pinned = pinned_buffer();
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      compute(managed, step, stream);
      cudaStreamSynchronize(stream);
      read(managed);
    }
  } else {
    for (int step = 0; step < steps; ++step) {
      compute(on_gpu, step, stream);
      cudaMemcpyAsync(pinned, on_gpu, bytes, cudaMemcpyDeviceToHost, stream);
      cudaStreamSynchronize(stream);
      read(pinned);
    }
  }
}

// Example: work_in_parts
// Needs: more managed memory than the GPU holds
EXAMPLE(work_in_parts) {
  prepare(96, 1024 * MiB);
  std::vector<char*> parts;
  for (int step = 0; step < steps; ++step) fill(parts.emplace_back(managed_buffer()), step);
  const int passes = 4, gpu = 0;
  if (start_slow()) {
    for (int pass = 0; pass < passes; ++pass) {
      for (char* part : parts) compute(part, pass, stream);
    }
  } else {
    for (char* part : parts) {
      cudaMemPrefetchAsync(part, bytes, {cudaMemLocationTypeDevice, gpu}, 0, stream);
      for (int pass = 0; pass < passes; ++pass) compute(part, pass, stream);
    }
  }
  for (char* part : parts) use(part, stream);
}
