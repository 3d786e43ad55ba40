// Tells the kind of memory at an address, for copies that have no record from the GPU to say so.
#pragma once
#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>

#include "store/records.hpp"

namespace memtoll::agent {

// It follows the calls that allocate, pin, map and free memory. Only the writer thread uses it.
class MemoryMap {
 public:
  MemoryMap();

  // Memory may have come and gone before the agent last resumed, and a reset of a GPU frees it. Either time is 0 if
  // that has not happened. The driver is asked about what the calls do not explain, unless the process is exiting.
  void begin_round(Ns resumed_at, Ns reset_at, bool is_exiting);

  // Give it the calls that succeeded, in the order of `effective_time`.
  void add(const CallRecord& call);
  // Empty unless a call has made the memory there.
  std::optional<MemoryKind> known_kind(std::uint64_t address, Ns time) const;
  // `is_host` says that the program named this side of the copy as the host's.
  MemoryKind kind_at(std::uint64_t address, bool is_host, Ns time);

  // Memory exists once its call has returned, and is gone as soon as its free begins.
  static Ns effective_time(const CallRecord& call);

 private:
  struct Block {
    std::uint64_t end = 0;
    Ns since = 0;
    MemoryKind kind = MemoryKind::unknown;
  };

  void erase(std::uint64_t start, std::uint64_t end, Ns made_before);
  std::optional<MemoryKind> ask_driver(std::uint64_t address);

  void* get_attributes_ = nullptr;
  std::map<std::uint64_t, Block> blocks_;                                 // By start. They do not overlap.
  std::unordered_map<std::uint64_t, std::optional<MemoryKind>> answers_;  // The driver's, in this round.
  Ns resumed_at_ = 0;
  Ns reset_at_ = 0;
  bool is_exiting_ = false;
  bool overflowed_ = false;
};

}  // namespace memtoll::agent
