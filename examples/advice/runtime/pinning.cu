// CUDA's runtime: getting copies onto pinned memory.
#include "../work.cuh"

// Example: pin_uploads
// Fix: Allocate the host buffer once with `cudaMallocHost`, or `cudaHostRegister` it once, and keep it. An async copy
//   then returns before it has read the buffer: call `cudaEventRecord` after it, and `cudaEventSynchronize` before you
//   refill the buffer.
// See also: pin_once
EXAMPLE(pin_uploads) {
  prepare(80, 8 * MiB);
  char* device = device_buffer();
  if (start_slow()) {
    void* host = malloc(bytes);
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream);
      use(device, stream);
    }
    free(host);
  } else {
    void* host;
    cudaMallocHost(&host, bytes);
    for (int step = 0; step < steps; ++step) {
      cudaEventSynchronize(event);  // The last copy may still be reading host.
      fill(host, step);
      cudaMemcpyAsync(device, host, bytes, cudaMemcpyHostToDevice, stream);
      cudaEventRecord(event, stream);
      use(device, stream);
    }
    cudaEventSynchronize(event);
    cudaFreeHost(host);
  }
}

// Example: pin_downloads
// Fix: Allocate the destination once with `cudaMallocHost`, and copy into it each time. An async copy then returns
//   before the data is there: call `cudaStreamSynchronize` before you read it.
EXAMPLE(pin_downloads) {
  prepare(60, 8 * MiB);
  char* device = device_buffer();
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      std::vector<char> host(bytes);
      compute(device, step, stream);
      cudaMemcpyAsync(host.data(), device, bytes, cudaMemcpyDeviceToHost, stream);
      read(host.data());
    }
  } else {
    void* host;
    cudaMallocHost(&host, bytes);
    for (int step = 0; step < steps; ++step) {
      compute(device, step, stream);
      cudaMemcpyAsync(host, device, bytes, cudaMemcpyDeviceToHost, stream);
      cudaStreamSynchronize(stream);
      read(host);
    }
    cudaFreeHost(host);
  }
}

// Example: pin_once
// Fix: Pin the buffer once, before the loop, with `cudaMallocHost` or `cudaHostRegister`, and release it after.
// See also: pin_uploads
EXAMPLE(pin_once) {
  prepare(20, 8 * MiB);
  char *host = pageable_buffer(), *device = device_buffer();
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cudaHostRegister(host, bytes, cudaHostRegisterDefault);
      cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
      cudaHostUnregister(host);
      use(device, stream);
    }
  } else {
    cudaHostRegister(host, bytes, cudaHostRegisterDefault);
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cudaMemcpy(device, host, bytes, cudaMemcpyHostToDevice);
      use(device, stream);
    }
    cudaHostUnregister(host);
  }
}

// Example: stage_uploads
// Fix: Make each buffer with `cudaMallocHost`, and send it with a blocking `cudaMemcpy`.
EXAMPLE(stage_uploads) {
  prepare(256, 4 * MiB);
  char *source = pageable_buffer(steps), *device = device_buffer(steps);
  for (int piece = 0; piece < steps; ++piece) fill(source + piece * bytes, piece);
  if (start_slow()) {
    cudaMemcpy(device, source, steps * bytes, cudaMemcpyHostToDevice);
  } else {
    cudaDeviceSynchronize();  // The threads do not copy in this one's stream.
    const auto send = [&](int first) {
      void* host;
      cudaMallocHost(&host, bytes);
      for (int piece = first; piece < steps; piece += 4) {
        memcpy(host, source + piece * bytes, bytes);
        cudaMemcpy(device + piece * bytes, host, bytes, cudaMemcpyHostToDevice);
      }
      cudaFreeHost(host);
    };
    std::vector<std::thread> threads;
    for (int first = 0; first < 4; ++first) threads.emplace_back(send, first);
    for (std::thread& thread : threads) thread.join();
  }
  for (int piece = 0; piece < steps; ++piece) use(device + piece * bytes, stream);
}

// Example: stage_downloads
// Fix: Make each buffer with `cudaMallocHost`, and fill it with a blocking `cudaMemcpy`.
EXAMPLE(stage_downloads) {
  prepare(256, 4 * MiB);
  char *target = pageable_buffer(steps), *device = device_buffer(steps);
  const bool slow = start_slow();
  for (int piece = 0; piece < steps; ++piece) compute(device + piece * bytes, piece, stream);
  if (slow) {
    cudaMemcpy(target, device, steps * bytes, cudaMemcpyDeviceToHost);
  } else {
    cudaDeviceSynchronize();  // The threads do not copy in this one's stream.
    const auto fetch = [&](int first) {
      void* host;
      cudaMallocHost(&host, bytes);
      for (int piece = first; piece < steps; piece += 4) {
        cudaMemcpy(host, device + piece * bytes, bytes, cudaMemcpyDeviceToHost);
        memcpy(target + piece * bytes, host, bytes);
      }
      cudaFreeHost(host);
    };
    std::vector<std::thread> threads;
    for (int first = 0; first < 4; ++first) threads.emplace_back(fetch, first);
    for (std::thread& thread : threads) thread.join();
  }
  for (int piece = 0; piece < steps; ++piece) read(target + piece * bytes);
}
