// The few calls of the CUDA driver that the doctor makes. It allocates no managed memory.
#pragma once
#include <cstddef>
#include <cstdint>
#include <memory>

#include "analyzer/record/doctor/library.hpp"

namespace memtoll::doctor {

// Failures are thrown as std::runtime_error, with the call and the error's name.
class Driver {
 public:
  Driver();  // Loads the library, but does not call cuInit.

  template <class... Arguments>
  void call_or_throw(const char* name, Arguments... arguments) const {
    if (const int status = library.call(name, arguments...); status != 0) fail(name, status);
  }

  int device(int ordinal) const;

  Library library{"libcuda.so.1"};

 private:
  [[noreturn]] void fail(const char* name, int status) const;
};

// A context on one GPU, and a buffer in it to copy to and from. Copies return when they have ended.
class Gpu {
 public:
  Gpu(const Driver& driver, int ordinal, std::size_t bytes);
  Gpu(const Gpu&) = delete;
  Gpu& operator=(const Gpu&) = delete;
  ~Gpu();

  void upload(const void* host) const;
  void download(void* host) const;

  std::uint64_t buffer() const { return buffer_; }

  // Host buffers of the same size.
  std::shared_ptr<void> pinned() const;
  std::shared_ptr<void> untouched() const;

 private:
  const Driver& driver_;
  int device_;
  std::size_t bytes_;
  std::uint64_t buffer_ = 0;
};

}  // namespace memtoll::doctor
