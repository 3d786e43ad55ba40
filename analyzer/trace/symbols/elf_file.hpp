#pragma once
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "memtoll/events.hpp"

struct Elf;

namespace memtoll {

// A binary or a file of debug information, mapped for reading.
class ElfFile {
 public:
  // Null unless the path is a regular ELF file.
  static std::unique_ptr<ElfFile> open(const std::string& path);
  ElfFile(const ElfFile&) = delete;
  ~ElfFile();

  Elf* get() const { return elf_; }
  Ns changed_at() const { return changed_at_; }  // Since 1970.
  std::string build_id() const;                  // In hex. Empty if there is none.
  std::string debug_link() const;                // The name of its debug file, if it gives one.

  // The mangled name of the function that holds the address, or null. It never falls back on the nearest symbol.
  const char* function_at(std::uint64_t address);

 private:
  struct Function {
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    const char* name = nullptr;
    bool global = false;
  };

  ElfFile() = default;
  void index_functions();

  int descriptor_ = -1;
  Elf* elf_ = nullptr;
  Ns changed_at_ = 0;
  bool indexed_ = false;
  std::vector<Function> functions_;  // By address.
};

}  // namespace memtoll
