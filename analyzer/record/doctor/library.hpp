// Calls functions of one of the driver's C libraries by name, so that the analyzer builds and runs without CUDA.
#pragma once
#include <dlfcn.h>

#include <string>

namespace memtoll::doctor {

// All of a library's functions return a status, with 0 for success. The library is never unloaded, so use this only in
// a child process.
class Library {
 public:
  static constexpr int kNoSuchFunction = -1;

  explicit Library(const char* name) : handle_(dlopen(name, RTLD_NOW)), error_(handle_ == nullptr ? dlerror() : "") {}

  bool loaded() const { return handle_ != nullptr; }
  const std::string& error() const { return error_; }

  // Each argument must have the size of the parameter that it stands for.
  template <class... Arguments>
  __attribute__((no_sanitize("undefined"))) int call(const char* name, Arguments... arguments) const {
    void* function = loaded() ? dlsym(handle_, name) : nullptr;
    return function == nullptr ? kNoSuchFunction : reinterpret_cast<int (*)(Arguments...)>(function)(arguments...);
  }

 private:
  void* handle_;
  std::string error_;
};

}  // namespace memtoll::doctor
