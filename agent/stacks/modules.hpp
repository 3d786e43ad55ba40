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
  Module module;            // Its path is as the loader has it: see real_path().
  std::uintptr_t bias = 0;  // What was added to its ELF addresses.
  std::uintptr_t start = 0;
  std::uintptr_t end = 0;
  std::vector<ElfW(Phdr)> segments;
  std::uint32_t id = 0;  // For the catalog's use. Nothing else in a map ever changes.
};

class ModuleMap {
 public:
  // Waits for the loader's lock. Gives `known` again if nothing was loaded or unloaded, and null without memory.
  static std::shared_ptr<ModuleMap> read(const std::shared_ptr<ModuleMap>& known) noexcept;

  // Null for code that was made at run time.
  LoadedModule* find(std::uintptr_t pc);

  std::span<const dl_phdr_info> headers() const { return headers_; }
  // Only good for telling a change: after a dlmopen, glibc's count can fall.
  std::uint64_t unloads() const { return unloads_; }

 private:
  std::vector<LoadedModule> modules_;  // By address.
  std::vector<dl_phdr_info> headers_;  // They point into those.
  std::uint64_t loads_ = 0;
  std::uint64_t unloads_ = 0;
};

// A path that holds from any folder. The loader has none for the program itself, and keeps relative ones as they are.
std::string real_path(const LoadedModule& loaded);

}  // namespace memtoll::stacks
