#include "analyzer/record/doctor/driver.hpp"

#include <fmt/core.h>
#include <sys/mman.h>

#include <cerrno>
#include <stdexcept>
#include <system_error>

namespace memtoll::doctor {

Driver::Driver() {
  if (!library.loaded()) throw std::runtime_error(library.error());
}

void Driver::fail(const char* name, int status) const {
  if (status == Library::kNoSuchFunction) throw std::runtime_error(fmt::format("the driver has no {}", name));
  const char* error = nullptr;
  library.call("cuGetErrorName", status, &error);
  throw std::runtime_error(fmt::format("{} returned {} ({})", name, error == nullptr ? "an error" : error, status));
}

int Driver::device(int ordinal) const {
  int handle = 0;
  call_or_throw("cuDeviceGet", &handle, ordinal);
  return handle;
}

Gpu::Gpu(const Driver& driver, int ordinal, std::size_t bytes)
    : driver_(driver), device_(driver.device(ordinal)), bytes_(bytes) {
  void* context = nullptr;
  driver_.call_or_throw("cuDevicePrimaryCtxRetain", &context, device_);
  driver_.call_or_throw("cuCtxSetCurrent", context);
  driver_.call_or_throw("cuMemAlloc_v2", &buffer_, bytes_);
}

Gpu::~Gpu() {
  driver_.library.call("cuMemFree_v2", buffer_);
  driver_.library.call("cuDevicePrimaryCtxRelease_v2", device_);
}

void Gpu::upload(const void* host) const {
  driver_.call_or_throw("cuMemcpyHtoD_v2", buffer_, host, bytes_);
  driver_.call_or_throw("cuCtxSynchronize");  // A pageable copy returns once its last piece is staged.
}

void Gpu::download(void* host) const { driver_.call_or_throw("cuMemcpyDtoH_v2", host, buffer_, bytes_); }

std::shared_ptr<void> Gpu::pinned() const {
  void* memory = nullptr;
  driver_.call_or_throw("cuMemHostAlloc", &memory, bytes_, 0U);
  return {memory, [this](void* pointer) { driver_.library.call("cuMemFreeHost", pointer); }};
}

// This uses mmap, because malloc could return pages that were touched before.
std::shared_ptr<void> Gpu::untouched() const {
  void* memory = mmap(nullptr, bytes_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) throw std::system_error(errno, std::generic_category(), "mmap");
  return {memory, [bytes = bytes_](void* pointer) { munmap(pointer, bytes); }};
}

}  // namespace memtoll::doctor
