// CUDA's driver API: fewer copies, and copies that run beside the kernels.
#include "../work.cuh"

// Example: overlap
// Fix: Use `cuMemcpyHtoDAsync` or `cuMemcpyDtoHAsync` on two streams, each with its own buffers, and give them the
//   steps in turn. Call `cuCtxSynchronize` before the first step, and before you read the results.
EXAMPLE(overlap) {
  prepare(16, 8 * MiB, 200);
  char *inputs = pinned_buffer(steps), *results = pinned_buffer(steps);
  const CUdeviceptr device[]{address_of(device_buffer()), address_of(device_buffer())};
  for (int step = 0; step < steps; ++step) fill(inputs + step * bytes, step);
  if (start_slow()) {
    for (int step = 0; step < steps; ++step) {
      cuMemcpyHtoD(device[0], inputs + step * bytes, bytes);
      use(device[0], stream);
      cuMemcpyDtoH(results + step * bytes, device[0], bytes);
    }
  } else {
    cuCtxSynchronize();  // The two streams do not wait for earlier work.
    for (int step = 0; step < steps; ++step) {
      const int turn = step % 2;
      cuMemcpyHtoDAsync(device[turn], inputs + step * bytes, bytes, streams[turn]);
      use(device[turn], streams[turn]);
      cuMemcpyDtoHAsync(results + step * bytes, device[turn], bytes, streams[turn]);
    }
    cuCtxSynchronize();
  }
  for (int step = 0; step < steps; ++step) read(results + step * bytes);
}

// Example: join_copies
// Fix: Lay the pieces side by side and copy them in one call. For strided pieces, use `cuMemcpy2DAsync`.
EXAMPLE(join_copies) {
  prepare(2000, 4 * KiB);
  char* host = pinned_buffer(2 * steps);
  const CUdeviceptr device = address_of(device_buffer(steps));
  const size_t rows = steps, pitch = 2 * bytes;
  for (int row = 0; row < steps; ++row) fill(host + row * pitch, row);
  if (start_slow()) {
    for (size_t row = 0; row < rows; ++row) cuMemcpyHtoDAsync(device + row * bytes, host + row * pitch, bytes, stream);
  } else {
    CUDA_MEMCPY2D copy{};
    copy.srcMemoryType = CU_MEMORYTYPE_HOST;
    copy.srcHost = host;
    copy.srcPitch = pitch;
    copy.dstMemoryType = CU_MEMORYTYPE_DEVICE;
    copy.dstDevice = device;
    copy.dstPitch = copy.WidthInBytes = bytes;
    copy.Height = rows;
    cuMemcpy2DAsync(&copy, stream);
  }
  for (int row = 0; row < 8; ++row) use(device + row * bytes, stream);
}

// Example: copy_direct
// Fix: Call `cuCtxEnablePeerAccess` once, and copy with `cuMemcpyPeerAsync`. Wait for its stream before the other GPU
//   uses the data.
// Needs: two GPUs
EXAMPLE(copy_direct) {
  prepare(1, 256 * MiB);
  char* host = pinned_buffer();
  const CUdeviceptr source = address_of(device_buffer());
  compute(source, 0, stream);
  CUcontext context, other_context;
  cudaSetDevice(1);
  const CUdeviceptr target = address_of(device_buffer());
  cuCtxGetCurrent(&other_context);
  cuCtxSynchronize();
  cudaSetDevice(0);
  cuCtxGetCurrent(&context);
  if (start_slow()) {
    cuMemcpyDtoH(host, source, bytes);
    cuMemcpyHtoD(target, host, bytes);
  } else {
    cuCtxEnablePeerAccess(other_context, 0);
    cuMemcpyPeerAsync(target, other_context, source, context, bytes, stream);
    cuStreamSynchronize(stream);
  }
  cuMemcpyDtoH(host, target, bytes);
  read(host);
}
