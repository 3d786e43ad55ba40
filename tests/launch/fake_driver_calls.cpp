// The part of the fake driver that `memtoll doctor` and the example program call. cuInit first runs the script in
// FAKE_CUDA_SETUP, where `refuse` and `hang` also work on these functions.
#include <cuda.h>

#include <cstdlib>
#include <set>
#include <string>

#include "../fake/fake.hpp"

namespace {

std::set<const void*>& pinned = *new std::set<const void*>;

CUresult answer(const char* function) { return static_cast<CUresult>(fake::answer(function)); }

CUresult run(const char* script) {
  fake::run(script);
  return CUDA_SUCCESS;
}

// At most 64 GB/s pinned and 8 GB/s pageable.
CUresult copy(const char* function, bool to_gpu, const void* host, std::size_t bytes) {
  const bool is_pinned = pinned.contains(host);
  const std::string kind = is_pinned ? "pinned" : "pageable";
  fake::run("copy api=" + std::string(function) + (to_gpu ? " dst=device src=" : " src=device dst=") + kind +
            " bytes=" + std::to_string(bytes) + " us=" + std::to_string(bytes / (is_pinned ? 64'000 : 8'000)));
  return CUDA_SUCCESS;
}

}  // namespace

CUresult cuInit(unsigned /*flags*/) {
  if (const char* script = std::getenv("FAKE_CUDA_SETUP")) fake::run(script);
  if (const CUresult refusal = answer("cuInit")) return refusal;
  fake::start_driver();
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE       ? "CUDA_ERROR_NO_DEVICE"
          : error == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY"
                                              : nullptr;
  return *name == nullptr ? CUDA_ERROR_INVALID_VALUE : CUDA_SUCCESS;
}

CUresult cuDeviceGetUuid(CUuuid* uuid, CUdevice device) {
  for (int index = 0; index < 16; ++index) uuid->bytes[index] = static_cast<char>(0xA0 + index + device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceTotalMem(std::size_t* bytes, CUdevice /*device*/) {
  *bytes = std::size_t{80} << 30;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice /*device*/) {
  *context = reinterpret_cast<CUcontext>(0x1000);
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRelease(CUdevice /*device*/) { return CUDA_SUCCESS; }
CUresult cuCtxSetCurrent(CUcontext /*context*/) { return CUDA_SUCCESS; }
CUresult cuCtxSynchronize() { return CUDA_SUCCESS; }
CUresult cuMemFree(CUdeviceptr /*memory*/) { return CUDA_SUCCESS; }

CUresult cuMemAlloc(CUdeviceptr* memory, std::size_t /*bytes*/) {
  *memory = 0x7200'0000'0000;
  return answer("cuMemAlloc");
}

CUresult cuMemHostAlloc(void** memory, std::size_t bytes, unsigned /*flags*/) {
  pinned.insert(*memory = std::malloc(bytes));
  return CUDA_SUCCESS;
}

CUresult cuMemFreeHost(void* memory) {
  pinned.erase(memory);
  std::free(memory);
  return CUDA_SUCCESS;
}

CUresult cuModuleLoadData(CUmodule* /*module*/, const void* /*image*/) { return answer("cuModuleLoadData"); }
CUresult cuModuleGetFunction(CUfunction* /*function*/, CUmodule /*module*/, const char* /*name*/) {
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction /*function*/, unsigned /*grid_x*/, unsigned /*grid_y*/, unsigned /*grid_z*/,
                        unsigned /*block_x*/, unsigned /*block_y*/, unsigned /*block_z*/, unsigned /*shared_bytes*/,
                        CUstream /*stream*/, void** /*arguments*/, void** /*extra*/) {
  return run("kernel api=cuLaunchKernel us=0");
}

CUresult cuStreamSynchronize(CUstream /*stream*/) { return run("call cuStreamSynchronize us=0"); }
CUresult cuEventCreate(CUevent* /*event*/, unsigned /*flags*/) { return CUDA_SUCCESS; }
CUresult cuEventRecord(CUevent /*event*/, CUstream /*stream*/) { return CUDA_SUCCESS; }

#undef cuEventElapsedTime  // The doctor asks for the first version, which every driver has.
extern "C" CUresult cuEventElapsedTime(float* milliseconds, CUevent /*start*/, CUevent /*end*/) {
  *milliseconds = 0.25;
  return CUDA_SUCCESS;
}

CUresult cuMemcpyHtoDAsync(CUdeviceptr /*to*/, const void* from, std::size_t bytes, CUstream /*stream*/) {
  return copy("cuMemcpyHtoDAsync", true, from, bytes);
}

CUresult cuMemcpyHtoD(CUdeviceptr /*to*/, const void* from, std::size_t bytes) {
  return copy("cuMemcpyHtoD", true, from, bytes);
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr /*from*/, std::size_t bytes) {
  return copy("cuMemcpyDtoH", false, to, bytes);
}
