// CUPTI's parameter structs get new names with each CUDA release, but a function's parameters never move. So this file
// reads them by position, counted in 8-byte words, and one build works with every release. The tests pass in NVIDIA's
// real structs.
#include "cupti/arguments.hpp"

#include <cuda.h>
#include <driver_types.h>

#include <array>
#include <cstring>
#include <numeric>
#include <string>
#include <utility>

namespace memtoll::agent {
namespace {

constexpr int kNone = -1;

template <class Value>
Value at_byte(const void* parameters, std::size_t offset) {
  Value value;
  std::memcpy(&value, static_cast<const char*>(parameters) + offset, sizeof(Value));  // NOLINT(*-sizeof-expression)
  return value;
}

template <class Value = std::uint64_t>
Value at(const void* parameters, int word) {
  return word == kNone ? Value{} : at_byte<Value>(parameters, word * sizeof(std::uint64_t));
}

// A source or destination that is a CUDA array or a symbol has the address 0.
Arguments copy_between(std::uint64_t dst, std::uint64_t src, std::uint64_t bytes, int kind) {
  if (kind == cudaMemcpyDeviceToDevice)
    return {.address = src, .amount = bytes, .gpu_side = dst, .direction = Direction::dtod};
  if (kind == cudaMemcpyDeviceToHost || src == 0)
    return {.address = dst, .amount = bytes, .gpu_side = src, .direction = Direction::dtoh, .touches_host = dst != 0};
  if (kind == cudaMemcpyDefault && dst != 0)
    return {.address = src, .amount = bytes, .destination = dst, .touches_host = true};
  const Direction direction = kind == cudaMemcpyHostToHost ? Direction::htoh : Direction::htod;
  return {.address = src,
          .amount = bytes,
          .destination = direction == Direction::htoh ? dst : 0,
          .gpu_side = direction == Direction::htoh ? 0 : dst,
          .direction = direction,
          .touches_host = true};
}

template <int kDst, int kSrc, int kBytes, int kKind, int kRows = kNone>
Arguments runtime_copy(const void* p) {
  const std::uint64_t rows = kRows == kNone ? 1 : at(p, kRows);
  return copy_between(at(p, kDst), at(p, kSrc), at(p, kBytes) * rows, at<int>(p, kKind));
}

template <int kDst, int kSrc, int kBytes, cudaMemcpyKind kKind>
Arguments fixed_copy(const void* p) {
  return copy_between(at(p, kDst), at(p, kSrc), at(p, kBytes), kKind);
}

// If a CUDA array is involved, the width is in elements, whose size only CUDA knows. The amount is then a lower bound.
Arguments runtime_copy_3d(const void* p) {
  const auto* copy = at<const cudaMemcpy3DParms*>(p, 0);
  if (copy == nullptr) return {};
  return copy_between(reinterpret_cast<std::uint64_t>(copy->dstPtr.ptr),
                      reinterpret_cast<std::uint64_t>(copy->srcPtr.ptr),
                      copy->extent.width * copy->extent.height * copy->extent.depth, copy->kind);
}

std::uint64_t side(CUmemorytype type, const void* host, CUdeviceptr device) {
  if (type == CU_MEMORYTYPE_HOST) return reinterpret_cast<std::uint64_t>(host);
  return type == CU_MEMORYTYPE_ARRAY ? 0 : device;
}

cudaMemcpyKind kind_between(CUmemorytype dst, CUmemorytype src) {
  if (src == CU_MEMORYTYPE_HOST) return cudaMemcpyHostToDevice;
  if (dst == CU_MEMORYTYPE_HOST) return cudaMemcpyDeviceToHost;
  return src == CU_MEMORYTYPE_UNIFIED || dst == CU_MEMORYTYPE_UNIFIED ? cudaMemcpyDefault : cudaMemcpyDeviceToDevice;
}

template <class Description>
Arguments driver_copy(const void* p) {
  const auto* copy = at<const Description*>(p, 0);
  if (copy == nullptr) return {};
  std::uint64_t bytes = copy->WidthInBytes * copy->Height;
  if constexpr (requires { copy->Depth; }) bytes *= copy->Depth;
  return copy_between(side(copy->dstMemoryType, copy->dstHost, copy->dstDevice),
                      side(copy->srcMemoryType, copy->srcHost, copy->srcDevice), bytes,
                      kind_between(copy->dstMemoryType, copy->srcMemoryType));
}

// Each call is stored as one row, so a batch is described by its first copy and its total size. In every version the
// first parameters are the destinations, the sources, the sizes and their count. CUDA infers each copy's direction from
// its addresses.
Arguments copy_batch(const void* p) {
  const auto* destinations = at<const void*>(p, 0);
  const auto* sources = at<const void*>(p, 1);
  const auto* sizes = at<const std::size_t*>(p, 2);
  const std::uint64_t count = at(p, 3);
  if (destinations == nullptr || sources == nullptr || sizes == nullptr || count == 0) return {};
  return copy_between(at(destinations, 0), at(sources, 0), std::accumulate(sizes, sizes + count, std::uint64_t{0}),
                      cudaMemcpyDefault);
}

// The layout of cudaMemcpy3DBatchOp and CUDA_MEMCPY3D_BATCH_OP, which headers before CUDA 12.8 lack.
struct Copy3d {
  struct Operand {
    static constexpr int kPointer = 1;  // The other type is an array.

    int type;
    std::uint64_t pointer;
    std::array<std::uint64_t, 3> layout;

    std::uint64_t address() const { return type == kPointer ? pointer : 0; }
  };

  Operand src;
  Operand dst;
  cudaExtent extent;
  std::array<int, 2> options;
};
#if CUDA_VERSION >= 12080
static_assert(sizeof(Copy3d) == sizeof(cudaMemcpy3DBatchOp) && sizeof(Copy3d) == sizeof(CUDA_MEMCPY3D_BATCH_OP));
#endif

// A function without a count parameter makes one copy. As with other 3D copies, the amount is a lower bound if the
// source or destination is a CUDA array.
template <int kCopies, int kCount = kNone>
Arguments copies_3d(const void* p) {
  const auto* copies = at<const void*>(p, kCopies);
  const std::uint64_t count = kCount == kNone ? 1 : at(p, kCount);
  if (copies == nullptr || count == 0) return {};
  std::uint64_t bytes = 0;
  for (std::uint64_t index = 0; index < count; ++index) {
    const cudaExtent extent = at_byte<Copy3d>(copies, index * sizeof(Copy3d)).extent;
    bytes += extent.width * extent.height * extent.depth;
  }
  const auto first = at_byte<Copy3d>(copies, 0);
  return copy_between(first.dst.address(), first.src.address(), bytes, cudaMemcpyDefault);
}

template <int kAddress, int kBytes = kNone>
Arguments input_range(const void* p) {
  return {.address = at(p, kAddress), .amount = at(p, kBytes)};
}

template <int kBytes>
Arguments returned_range(const void* p) {
  const auto* address = at<const std::uint64_t*>(p, 0);
  return {.address = address != nullptr ? *address : 0, .amount = at(p, kBytes)};
}

Arguments pitched(const void* p) {
  Arguments found = returned_range<3>(p);
  const auto* pitch = at<const std::size_t*>(p, 1);
  found.amount *= pitch != nullptr ? *pitch : 0;
  return found;
}

Arguments pitched_3d(const void* p) {
  const auto* memory = at<const cudaPitchedPtr*>(p, 0);
  if (memory == nullptr) return {};
  return {.address = reinterpret_cast<std::uint64_t>(memory->ptr), .amount = memory->pitch * at(p, 2) * at(p, 3)};
}

// The "mapped" flag has the same value for allocating and for registering, in both the runtime and the driver API.
template <ArgumentReader kRange>
Arguments pinned(const void* p) {
  Arguments found = kRange(p);
  found.mapped = (at<unsigned>(p, 2) & cudaHostAllocMapped) != 0;
  return found;
}

template <int kEvent, int kStream>
Arguments event_and_stream(const void* p) {
  return {.address = at(p, kEvent), .stream = at<void*>(p, kStream), .has_stream = true};
}

std::int32_t device_at_location(const void* location) {
  return at_byte<int>(location, 0) == CU_MEM_LOCATION_TYPE_DEVICE ? at_byte<int>(location, sizeof(int)) : kCpu;
}

// The address and size are followed by the advice (cudaMemAdvise only), and then by a device number or, since CUDA
// 12.2, a location struct.
template <bool kAdvice, bool kLocation>
Arguments hint(const void* p) {
  Arguments found = input_range<0, 1>(p);
  const char* target = static_cast<const char*>(p) + 2 * sizeof(std::uint64_t) + (kAdvice ? sizeof(int) : 0);
  found.hint = {.advice = kAdvice ? at<int>(p, 2) : 0,
                .device = kLocation ? device_at_location(target) : at<int>(target, 0)};
  return found;
}

// Each call is stored as one row, so a batch is described by its first range.
Arguments prefetch_batch(const void* p) {
  if (at(p, 2) == 0) return {};
  return {.address = *at<const std::uint64_t*>(p, 0),
          .amount = *at<const std::size_t*>(p, 1),
          .hint = {.advice = 0, .device = device_at_location(at<const void*>(p, 3))}};
}

constexpr auto kToDevice = cudaMemcpyHostToDevice;
constexpr auto kToHost = cudaMemcpyDeviceToHost;
constexpr auto kOnDevice = cudaMemcpyDeviceToDevice;

// Most names here leave out "Async", because that variant only adds a stream as its last parameter. The driver
// functions that are listed only with "_v2" have an older form with 32-bit parameters, which no program of the last
// decade calls.
constexpr std::pair<std::string_view, ArgumentReader> kReaders[] = {
    {"cudaMemcpy", runtime_copy<0, 1, 2, 3>},
    {"cudaMemcpyToSymbol", runtime_copy<kNone, 1, 2, 4>},
    {"cudaMemcpyFromSymbol", runtime_copy<0, kNone, 2, 4>},
    {"cudaMemcpyToArray", runtime_copy<kNone, 3, 4, 5>},
    {"cudaMemcpyFromArray", runtime_copy<0, kNone, 4, 5>},
    {"cudaMemcpy2D", runtime_copy<0, 2, 4, 6, 5>},
    {"cudaMemcpy2DToArray", runtime_copy<kNone, 3, 5, 7, 6>},
    {"cudaMemcpy2DFromArray", runtime_copy<0, kNone, 5, 7, 6>},
    {"cudaMemcpy3D", runtime_copy_3d},
    {"cudaMemcpyPeer", fixed_copy<0, 2, 4, kOnDevice>},
    {"cuMemcpy", fixed_copy<0, 1, 2, cudaMemcpyDefault>},
    {"cuMemcpyHtoD_v2", fixed_copy<0, 1, 2, kToDevice>},
    {"cuMemcpyDtoH_v2", fixed_copy<0, 1, 2, kToHost>},
    {"cuMemcpyDtoD_v2", fixed_copy<0, 1, 2, kOnDevice>},
    {"cuMemcpyHtoA_v2", fixed_copy<kNone, 2, 3, kToDevice>},
    {"cuMemcpyAtoH_v2", fixed_copy<0, kNone, 3, kToHost>},
    {"cuMemcpyDtoA_v2", fixed_copy<kNone, 2, 3, kOnDevice>},
    {"cuMemcpyAtoD_v2", fixed_copy<0, kNone, 3, kOnDevice>},
    {"cuMemcpyPeer", fixed_copy<0, 2, 4, kOnDevice>},
    {"cuMemcpy2D_v2", driver_copy<CUDA_MEMCPY2D>},
    {"cuMemcpy2DUnaligned_v2", driver_copy<CUDA_MEMCPY2D>},
    {"cuMemcpy3D_v2", driver_copy<CUDA_MEMCPY3D>},
    {"cuMemcpy3DPeer", driver_copy<CUDA_MEMCPY3D_PEER>},
    {"cudaMemcpyBatch", copy_batch},
    {"cuMemcpyBatch", copy_batch},
    {"cuMemcpyBatch_v2", copy_batch},
    {"cudaMemcpy3DBatch", copies_3d<1, 0>},
    {"cuMemcpy3DBatch", copies_3d<1, 0>},
    {"cuMemcpy3DBatch_v2", copies_3d<1, 0>},
    {"cudaMemcpyWithAttributesAsync_v13020", fixed_copy<0, 1, 2, cudaMemcpyDefault>},
    {"cuMemcpyWithAttributesAsync", fixed_copy<0, 1, 2, cudaMemcpyDefault>},
    {"cudaMemcpy3DWithAttributesAsync_v13020", copies_3d<0>},
    {"cuMemcpy3DWithAttributesAsync", copies_3d<0>},

    {"cudaStreamSynchronize", event_and_stream<kNone, 0>},
    {"cuStreamSynchronize", event_and_stream<kNone, 0>},
    {"cudaStreamQuery", event_and_stream<kNone, 0>},
    {"cuStreamQuery", event_and_stream<kNone, 0>},
    {"cudaEventSynchronize", input_range<0>},
    {"cuEventSynchronize", input_range<0>},
    {"cudaEventQuery", input_range<0>},
    {"cuEventQuery", input_range<0>},
    {"cudaEventRecord", event_and_stream<0, 1>},
    {"cuEventRecord", event_and_stream<0, 1>},
    {"cudaEventRecordWithFlags", event_and_stream<0, 1>},
    {"cuEventRecordWithFlags", event_and_stream<0, 1>},
    {"cudaStreamWaitEvent", event_and_stream<1, 0>},
    {"cuStreamWaitEvent", event_and_stream<1, 0>},
    {"cudaExecutionCtxRecordEvent_v13010", input_range<1>},
    {"cudaExecutionCtxWaitEvent_v13010", input_range<1>},
    {"cuCtxRecordEvent", input_range<1>},
    {"cuCtxWaitEvent", input_range<1>},
    {"cuGreenCtxRecordEvent", input_range<1>},
    {"cuGreenCtxWaitEvent", input_range<1>},

    {"cudaLaunchHostFunc", event_and_stream<kNone, 0>},
    {"cudaLaunchHostFunc_v2_v13020", event_and_stream<kNone, 0>},
    {"cuLaunchHostFunc", event_and_stream<kNone, 0>},
    {"cuLaunchHostFunc_v2", event_and_stream<kNone, 0>},
    {"cudaStreamAddCallback", event_and_stream<kNone, 0>},
    {"cuStreamAddCallback", event_and_stream<kNone, 0>},
    {"cuStreamWaitValue32", event_and_stream<kNone, 0>},
    {"cuStreamWaitValue32_v2", event_and_stream<kNone, 0>},
    {"cuStreamWaitValue64", event_and_stream<kNone, 0>},
    {"cuStreamWaitValue64_v2", event_and_stream<kNone, 0>},
    {"cuStreamBatchMemOp", event_and_stream<kNone, 0>},
    {"cuStreamBatchMemOp_v2", event_and_stream<kNone, 0>},
    {"cudaWaitExternalSemaphores", event_and_stream<kNone, 3>},
    {"cudaWaitExternalSemaphores_v2", event_and_stream<kNone, 3>},
    {"cuWaitExternalSemaphores", event_and_stream<kNone, 3>},

    {"cudaMalloc", returned_range<1>},
    {"cudaMallocManaged", returned_range<1>},
    {"cudaMallocFromPool", returned_range<1>},
    {"cudaMallocPitch", pitched},
    {"cudaMalloc3D", pitched_3d},
    {"cudaMallocArray", returned_range<kNone>},
    {"cudaMalloc3DArray", returned_range<kNone>},
    {"cudaMallocMipmappedArray", returned_range<kNone>},
    {"cuMemAlloc_v2", returned_range<1>},
    {"cuMemAllocAsync", returned_range<1>},
    {"cuMemAllocManaged", returned_range<1>},
    {"cuMemAllocFromPool", returned_range<1>},
    {"cuMemAllocPitch_v2", pitched},
    {"cudaFree", input_range<0>},
    {"cudaFreeArray", input_range<0>},
    {"cudaFreeMipmappedArray", input_range<0>},
    {"cuMemFree_v2", input_range<0>},
    {"cuMemFreeAsync", input_range<0>},

    {"cudaMallocHost", returned_range<1>},
    {"cudaHostAlloc", pinned<returned_range<1>>},
    {"cudaHostRegister", pinned<input_range<0, 1>>},
    {"cuMemAllocHost_v2", returned_range<1>},
    {"cuMemHostAlloc", pinned<returned_range<1>>},
    {"cuMemHostAlloc_v2", pinned<returned_range<1>>},
    {"cuMemHostRegister", pinned<input_range<0, 1>>},
    {"cuMemHostRegister_v2", pinned<input_range<0, 1>>},
    {"cudaFreeHost", input_range<0>},
    {"cudaHostUnregister", input_range<0>},
    {"cuMemFreeHost", input_range<0>},
    {"cuMemHostUnregister", input_range<0>},

    {"cuMemCreate", returned_range<1>},
    {"cuMemMap", input_range<0, 1>},
    {"cuMemSetAccess", input_range<0, 1>},
    {"cuMemUnmap", input_range<0, 1>},
    {"cuMemRelease", input_range<0>},

    {"cudaMemPrefetchAsync_v8000", hint<false, false>},
    {"cudaMemPrefetchAsync_v12020", hint<false, true>},
    {"cudaMemPrefetchAsync_v2_v12020", hint<false, true>},
    {"cudaMemPrefetchBatchAsync_v13000", prefetch_batch},
    {"cuMemPrefetchAsync", hint<false, false>},
    {"cuMemPrefetchAsync_v2", hint<false, true>},
    {"cuMemPrefetchBatchAsync", prefetch_batch},
    {"cudaMemDiscardAndPrefetchBatchAsync_v13000", prefetch_batch},
    {"cuMemDiscardAndPrefetchBatchAsync", prefetch_batch},
    {"cudaMemAdvise_v8000", hint<true, false>},
    {"cudaMemAdvise_v12020", hint<true, true>},
    {"cudaMemAdvise_v2_v12020", hint<true, true>},
    {"cuMemAdvise", hint<true, false>},
    {"cuMemAdvise_v2", hint<true, true>},
};

ArgumentReader reader_named(std::string_view name) {
  for (const auto& [known, reader] : kReaders) {
    if (known == name) return reader;
  }
  return nullptr;
}

std::string without(std::string name, std::string_view part) {
  if (const std::size_t place = name.find(part); place != std::string::npos) name.erase(place, part.size());
  return name;
}

// The suffix of a runtime function names the CUDA release that introduced it. A version newer than 13.0 may have
// different parameters, so it keeps its suffix and is read only if the table lists its full name.
std::string without_known_release(const std::string& name) {
  const std::size_t suffix = name.rfind("_v");
  if (!name.starts_with("cuda") || suffix == std::string::npos) return name;
  return std::strtol(name.c_str() + suffix + 2, nullptr, 10) <= 13000 ? name.substr(0, suffix) : name;
}

}  // namespace

ArgumentReader argument_reader(std::string_view name) {
  const std::string exact = without(without(std::string(name), "_ptsz"), "_ptds");
  if (const ArgumentReader reader = reader_named(exact)) return reader;
  return reader_named(without(without_known_release(exact), "Async"));
}

}  // namespace memtoll::agent
