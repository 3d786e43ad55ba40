// Fills NVIDIA's own parameter struct of any function by the names of its fields. The agent reads them by position.
#include <cuda_runtime_api.h>
#include <cupti.h>
#include <generated_cudart_removed_meta.h>

#include <cstring>
#include <type_traits>
#include <vector>

#include "fake.hpp"

namespace fake {
namespace {

// Storage for the values that pointer parameters point to.
struct Pointees {
  explicit Pointees(const Values& v) : address(v.address), bytes(v.bytes), width(v.bytes / v.rows) {
    location = {v.device < 0 ? CU_MEM_LOCATION_TYPE_HOST : CU_MEM_LOCATION_TYPE_DEVICE, v.device < 0 ? 0 : v.device};
    pitched = {reinterpret_cast<void*>(v.address), width};
  }
  std::uint64_t address;
  std::uint64_t bytes;
  std::uint64_t width;
  CUmemLocation location{};
  cudaPitchedPtr pitched{};
};

// Stores a number in a field of any scalar type: integer, enum or pointer.
template <class Field>
void assign(Field& field, std::uint64_t value) {
  if constexpr (std::is_scalar_v<Field>) std::memcpy(&field, &value, sizeof(Field));  // NOLINT(*-sizeof-expression)
}

template <class Field>
constexpr bool kReturns = std::is_pointer_v<Field> && !std::is_void_v<std::remove_pointer_t<Field>>;

std::uint64_t place_of(const void* value) { return reinterpret_cast<std::uintptr_t>(value); }

#define SET(field, value) \
  if constexpr (requires { p.field; }) assign(p.field, value)
#define SET_ADDRESS(field) SET(field, kReturns<decltype(p.field)> ? place_of(&to.address) : v.address)

template <class P>
void fill_copy(P& p, const Values& v) {
  constexpr bool kHasContexts = requires { p.dstContext; };
  constexpr bool kNumbersDevices = !kHasContexts && (
                                                        requires { p.dst; } || requires { p.devPtr; });
  const bool from_host = v.kind == cudaMemcpyHostToDevice;
  const bool to_host = v.kind == cudaMemcpyDeviceToHost;
  const auto type = [&](bool host) {
    return v.kind == cudaMemcpyDefault ? CU_MEMORYTYPE_UNIFIED : (host ? CU_MEMORYTYPE_HOST : CU_MEMORYTYPE_DEVICE);
  };
  constexpr bool kEitherSide = requires { p.dstMemoryType; };
  SET(dst, v.dst);
  SET(src, v.src);
  SET(dstPtr.ptr, v.dst);
  SET(srcPtr.ptr, v.src);
  SET(dstHost, !kEitherSide || to_host ? v.dst : 0);
  SET(srcHost, !kEitherSide || from_host ? v.src : 0);
  SET(dstDevice, kNumbersDevices ? v.device : (kEitherSide && to_host ? 0 : v.dst));
  SET(srcDevice, kNumbersDevices ? v.device : (kEitherSide && from_host ? 0 : v.src));
  SET(dstMemoryType, type(to_host));
  SET(srcMemoryType, type(from_host));
  SET(kind, v.kind);
  SET(ByteCount, v.bytes);
  SET(width, v.bytes / v.rows);
  SET(WidthInBytes, v.bytes / v.rows);
  SET(extent.width, v.bytes / v.rows);
  SET(height, v.rows);
  SET(Height, v.rows);
  SET(extent.height, v.rows);
  SET(Depth, 1);
  SET(extent.depth, 1);
}

template <class P>
void fill_memory(P& p, const Values& v, const Pointees& to) {
  SET_ADDRESS(devPtr);
  SET_ADDRESS(dptr);
  SET_ADDRESS(ptr);
  SET_ADDRESS(pHost);
  SET_ADDRESS(pp);
  SET_ADDRESS(p);
  SET_ADDRESS(handle);
  SET(dptrs, place_of(&to.address));
  SET(sizes, place_of(&to.bytes));
  SET(pitch, place_of(&to.width));
  SET(pPitch, place_of(&to.width));
  SET(pitchedDevPtr, place_of(&to.pitched));
  SET(prefetchLocs, place_of(&to.location));
  constexpr bool kCountsItems = requires { p.sizes; }
  || requires { p.size; };
  SET(count, kCountsItems ? 1 : v.bytes);
  SET(size, v.bytes);
  SET(bytesize, v.bytes);
  SET(flags, v.flags);
  SET(Flags, v.flags);
  SET(advice, v.advice);
  SET(device, v.device);
  SET(location.type, to.location.type);
  SET(location.id, to.location.id);
}

// A batch has one piece for each row, and they lie one after the other.
struct Pieces {
  explicit Pieces(const Values& v) : sizes(v.rows, v.bytes / v.rows) {
    for (std::uint64_t offset = 0; dsts.size() < v.rows; offset += v.bytes / v.rows) {
      dsts.push_back(v.dst + offset);
      srcs.push_back(v.src + offset);
    }
  }
  std::vector<std::uint64_t> dsts;
  std::vector<std::uint64_t> srcs;
  std::vector<std::uint64_t> sizes;
};

template <class P>
void fill_batch(P& p, const Pieces& pieces) {
  SET(dsts, place_of(pieces.dsts.data()));
  SET(srcs, place_of(pieces.srcs.data()));
  SET(sizes, place_of(pieces.sizes.data()));
  SET(count, pieces.sizes.size());
}

template <class Copy>
std::vector<Copy> copies_3d(const Pieces& pieces) {
  std::vector<Copy> copies(pieces.sizes.size());
  for (std::size_t index = 0; index < copies.size(); ++index) {
    Copy& copy = copies[index];
    assign(copy.dst.type, cudaMemcpyOperandTypePointer);
    assign(copy.src.type, cudaMemcpyOperandTypePointer);
    assign(copy.dst.op.ptr.ptr, pieces.dsts[index]);
    assign(copy.src.op.ptr.ptr, pieces.srcs[index]);
    copy.extent = {pieces.sizes[index], 1, 1};
  }
  return copies;
}

template <class P>
void with(const Values& v, const std::function<void(const void*)>& use) {
  const Pointees to(v);
  P p{};
  fill_copy(p, v);
  fill_memory(p, v, to);
  SET(stream, v.stream);
  SET(hStream, v.stream);
  SET(event, v.event);
  SET(hEvent, v.event);
  const auto describe_and_use = [&]<class Description>(const Description*& field) {
    Description description{};
    fill_copy(description, v);
    field = &description;
    use(&p);
  };
  if constexpr (requires { p.pCopy->Height; }) {
    describe_and_use(p.pCopy);
  } else if constexpr (requires { p.p->extent; }) {
    describe_and_use(p.p);
  } else if constexpr (requires { p.srcs; }) {
    const Pieces pieces(v);
    fill_batch(p, pieces);
    use(&p);
  } else if constexpr (requires { p.opList; }) {
    auto copies = copies_3d<std::remove_pointer_t<decltype(p.opList)>>(Pieces(v));
    p.opList = copies.data();
    p.numOps = copies.size();
    use(&p);
  } else if constexpr (requires { p.op->extent; }) {
    auto copies = copies_3d<std::remove_pointer_t<decltype(p.op)>>(Pieces(v));
    p.op = copies.data();
    use(&p);
  } else {
    use(&p);
  }
}

}  // namespace

WithParameters parameters_of(std::string_view name) {
  static constexpr std::pair<std::string_view, WithParameters> kFunctions[] = {
#include "parameters.inc"
  };
  for (const auto& [known, function] : kFunctions) {
    if (known == name) return function;
  }
  return nullptr;
}

}  // namespace fake
