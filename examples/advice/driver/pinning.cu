// CUDA's driver API: getting copies onto pinned memory.
#include "../work.cuh"

// Example: pin_uploads
// Fix: Allocate the host buffer once with `cuMemHostAlloc`, or `cuMemHostRegister` it once, and keep it. An async copy
//   then returns before it has read the buffer: call `cuEventRecord` after it, and `cuEventSynchronize` before you
//   refill the buffer.
// See also: pin_once
EXAMPLE(pin_uploads) {
  prepare(80, 8 * MiB);
  const CUdeviceptr device = address_of(device_buffer());
  if (start_slow()) {
    void* host = malloc(bytes);
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cuMemcpyHtoDAsync(device, host, bytes, stream);
      use(device, stream);
    }
    free(host);
  } else {
    void* host;
    cuMemHostAlloc(&host, bytes, 0);
    for (int step = 0; step < steps; ++step) {
      cuEventSynchronize(event);  // The last copy may still be reading host.
      fill(host, step);
      cuMemcpyHtoDAsync(device, host, bytes, stream);
      cuEventRecord(event, stream);
      use(device, stream);
    }
    cuEventSynchronize(event);
    cuMemFreeHost(host);
  }
}

// Example: pin_downloads
// Fix: Allocate the destination once with `cuMemHostAlloc`, and copy into it each time. An async copy then returns
//   before the data is there: call `cuStreamSynchronize` before you read it.
EXAMPLE(pin_downloads) {
  prepare(60, 8 * MiB);
  const CUdeviceptr device = address_of(device_buffer());
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      std::vector<char> host(bytes);
      compute(device, step, stream);
      cuMemcpyDtoHAsync(host.data(), device, bytes, stream);
      read(host.data());
    }
  } else {
    void* host;
    cuMemHostAlloc(&host, bytes, 0);
    for (int step = 0; step < steps; ++step) {
      compute(device, step, stream);
      cuMemcpyDtoHAsync(host, device, bytes, stream);
      cuStreamSynchronize(stream);
      read(host);
    }
    cuMemFreeHost(host);
  }
}

// Example: pin_once
// Fix: Pin the buffer once, before the loop, with `cuMemHostAlloc` or `cuMemHostRegister`, and release it after.
// See also: pin_uploads
EXAMPLE(pin_once) {
  prepare(20, 8 * MiB);
  char* host = pageable_buffer();
  const CUdeviceptr device = address_of(device_buffer());
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cuMemHostRegister(host, bytes, 0);
      cuMemcpyHtoD(device, host, bytes);
      cuMemHostUnregister(host);
      use(device, stream);
    }
  } else {
    cuMemHostRegister(host, bytes, 0);
    for (int step = 0; step < steps; ++step) {
      fill(host, step);
      cuMemcpyHtoD(device, host, bytes);
      use(device, stream);
    }
    cuMemHostUnregister(host);
  }
}
