// CUDA's runtime: fewer copies, and copies that run beside the kernels.
#include "../work.cuh"

// Example: overlap
// Fix: Use `cudaMemcpyAsync` on two streams, each with its own buffers, and give them the steps in turn. Call
//   `cudaDeviceSynchronize` before the first step, and before you read the results.
EXAMPLE(overlap) {
  prepare(16, 8 * MiB, 200);
  char *inputs = pinned_buffer(steps), *results = pinned_buffer(steps), *device[]{device_buffer(), device_buffer()};
  for (int step = 0; step < steps; ++step) fill(inputs + step * bytes, step);
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      cudaMemcpy(device[0], inputs + step * bytes, bytes, cudaMemcpyHostToDevice);
      use(device[0], stream);
      cudaMemcpy(results + step * bytes, device[0], bytes, cudaMemcpyDeviceToHost);
    }
  } else {
    cudaDeviceSynchronize();  // The two streams do not wait for earlier work.
    for (int step = 0; step < steps; ++step) {
      const int turn = step % 2;
      cudaMemcpyAsync(device[turn], inputs + step * bytes, bytes, cudaMemcpyHostToDevice, streams[turn]);
      use(device[turn], streams[turn]);
      cudaMemcpyAsync(results + step * bytes, device[turn], bytes, cudaMemcpyDeviceToHost, streams[turn]);
    }
    cudaDeviceSynchronize();
  }
  for (int step = 0; step < steps; ++step) read(results + step * bytes);
}

// Example: join_copies
// Fix: Lay the pieces side by side and copy them in one call. For strided pieces use `cudaMemcpy2DAsync`, and for
//   scattered ones `cudaMemcpyBatchAsync`.
// Trap: The batch call needs CUDA 12.8, rejects the legacy default stream, and fails during graph capture. Its copies
//   run in no order, so none may depend on another.
// See also: copy_strided, copy_scattered
EXAMPLE(join_copies) {
  prepare(2000, 4 * KiB);
  char *host = pinned_buffer(steps), *device = device_buffer(steps);
  const int rows = steps;
  for (int row = 0; row < rows; ++row) fill(host + row * bytes, row);
  if (start_slow()) {
    for (int row = 0; row < rows; ++row) {
      cudaMemcpyAsync(device + row * bytes, host + row * bytes, bytes, cudaMemcpyHostToDevice, stream);
    }
  } else {
    cudaMemcpyAsync(device, host, rows * bytes, cudaMemcpyHostToDevice, stream);
  }
  for (int row = 0; row < 8; ++row) use(device + row * bytes, stream);
}

// Example: copy_strided
EXAMPLE(copy_strided) {
  prepare(2000, 4 * KiB);
  char *host = pinned_buffer(2 * steps), *device = device_buffer(steps);
  const size_t rows = steps, pitch = 2 * bytes;
  for (int row = 0; row < steps; ++row) fill(host + row * pitch, row);
  if (start_slow()) {
    for (size_t row = 0; row < rows; ++row) {
      cudaMemcpyAsync(device + row * bytes, host + row * pitch, bytes, cudaMemcpyHostToDevice, stream);
    }
  } else {
    cudaMemcpy2DAsync(device, bytes, host, pitch, bytes, rows, cudaMemcpyHostToDevice, stream);
  }
  for (int row = 0; row < 8; ++row) use(device + row * bytes, stream);
}

// Example: copy_scattered
EXAMPLE(copy_scattered) {
  prepare(2000, 4 * KiB);
  char *host = pinned_buffer(2 * steps), *device = device_buffer(steps);
  std::vector<void*> targets, sources;
  const std::vector<size_t> sizes(steps, bytes);
  for (int piece = 0; piece < steps; ++piece) {
    targets.push_back(device + piece * bytes);
    sources.push_back(host + (steps - 1 - piece) * 2 * bytes);
    fill(sources.back(), piece);
  }
  cudaStream_t side = streams[0];
  if (start_slow()) {
    for (size_t piece = 0; piece < sizes.size(); ++piece) {
      cudaMemcpyAsync(targets[piece], sources[piece], sizes[piece], cudaMemcpyDefault, stream);
    }
  } else {
    // The batch cannot go in the default stream, so it goes in a side stream, between two events.
    cudaEventRecord(event, stream);
    cudaStreamWaitEvent(side, event);
    cudaMemcpyAttributes attributes{};
    attributes.srcAccessOrder = cudaMemcpySrcAccessOrderStream;
    size_t first = 0;
    cudaMemcpyBatchAsync(targets.data(), sources.data(), sizes.data(), sizes.size(), &attributes, &first, 1, side);
    cudaEventRecord(event, side);
    cudaStreamWaitEvent(stream, event);
  }
  for (int piece = 0; piece < 8; ++piece) use(targets[piece], stream);
}

// Example: send_nothing
// Fix: If it holds only zeros, send nothing: use `cudaMemsetAsync`.
EXAMPLE(send_nothing) {
  prepare(1, 32 * MiB);
  char* device = device_buffer(2);
  compute(device, 0, stream);
  compute(device + bytes, 1, stream);
  if (start_slow()) {
    void* zeros = calloc(bytes, 1);
    cudaMemcpy(device, zeros, bytes, cudaMemcpyHostToDevice);
    free(zeros);
  } else {
    cudaMemsetAsync(device, 0, bytes, stream);
  }
  use(device, stream);
  use(device + bytes, stream);
}

// Example: copy_direct
// Fix: Call `cudaDeviceEnablePeerAccess` once, and copy with `cudaMemcpyPeerAsync`. Wait for its stream before the
//   other GPU uses the data.
// Needs: two GPUs
EXAMPLE(copy_direct) {
  prepare(1, 256 * MiB);
  char *host = pinned_buffer(), *source = device_buffer();
  compute(source, 0, stream);
  cudaSetDevice(1);
  char* target = device_buffer();
  cudaDeviceSynchronize();
  cudaSetDevice(0);
  if (start_slow()) {
    cudaMemcpy(host, source, bytes, cudaMemcpyDeviceToHost);
    cudaMemcpy(target, host, bytes, cudaMemcpyHostToDevice);
  } else {
    // It fails harmlessly if access is on already, or if the GPUs have none.
    if (cudaDeviceEnablePeerAccess(1, 0) != cudaSuccess) cudaGetLastError();
    cudaMemcpyPeerAsync(target, 1, source, 0, bytes, stream);
    cudaStreamSynchronize(stream);
  }
  cudaMemcpy(host, target, bytes, cudaMemcpyDeviceToHost);
  read(host);
}
