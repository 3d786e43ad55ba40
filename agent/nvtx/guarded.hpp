// Keeps C++ exceptions from escaping into NVTX.
#pragma once
#include <exception>

namespace memtoll::nvtx {

// Wraps a function that NVTX calls. The callers are written in C, so an exception such as std::bad_alloc must be caught
// here.
template <auto function>
struct Guarded;
template <class Result, class... Arguments, Result (*function)(Arguments...)>
struct Guarded<function> {
  static Result call(Arguments... arguments) noexcept {
    try {
      return function(arguments...);
    } catch (const std::exception&) {
      return Result();
    }
  }
};

}  // namespace memtoll::nvtx
