// The binaries that are loaded into the process.
#pragma once
#include <link.h>

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <tuple>
#include <vector>

namespace memtoll::stacks {

struct Module {
  std::string path;
  std::string build_id;  // In hex. Empty if it was linked without one.

  bool operator<(const Module& other) const { return std::tie(path, build_id) < std::tie(other.path, other.build_id); }
};

struct LoadedModule {
  Module module;            // The path is the one that the loader reports. See real_path().
  std::uintptr_t bias = 0;  // The load bias: run-time address minus ELF address.
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::vector<ElfW(Phdr)> segments;
  std::uint32_t id = 0;  // The catalog sets this. Nothing else in a ModuleMap ever changes.
};

class ModuleMap {
 public:
  // Waits for the loader's lock. Returns `known` if nothing has been loaded or unloaded since, and null if memory runs
  // out.
  static std::shared_ptr<ModuleMap> read(const std::shared_ptr<ModuleMap>& known) noexcept;

  // Returns null for code that was generated at run time.
  LoadedModule* find(std::uintptr_t pc);

  std::span<const dl_phdr_info> headers() const { return headers_; }
  // Use this only to detect a change: after a dlmopen, glibc's count can decrease.
  std::uint64_t unloads() const { return unloads_; }

 private:
  std::vector<LoadedModule> modules_;  // Sorted by address.
  std::vector<dl_phdr_info> headers_;  // These point into `modules_`.
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

// Returns a path that is valid from any working directory. The loader has no path for the main program, and leaves
// relative paths relative.
std::string real_path(const LoadedModule& loaded);

}  // namespace memtoll::stacks
