// Tracks each page of a block, to tell one-time faults from repeated faults and from thrashing.
#pragma once
#include <array>
#include <cstdint>
#include <span>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

inline constexpr std::size_t kPagesInBlock = kBlock / kPage;

// The pages that an event covers within its block. An event that runs past the block is classified by the part inside.
struct PageSpan {
  explicit PageSpan(const PageEvent& page_event);

  std::size_t first;
  std::size_t count;
  std::uint64_t bytes_beyond;
};

// What happened to each page of one block.
class PageHistory {
 public:
  struct Classification {
    Pattern pattern = Pattern::rare;
    std::uint64_t most_moves = 0;
  };

  void add(const PageEvent& page_event);  // In the order of time.

  // Uses the block's whole history, so that a page's first migration gets the same pattern as its later ones.
  Classification classify(const PageEvent& page_event) const;

  std::uint64_t touched_bytes() const;

 private:
  struct TextLayout {
    std::uint32_t moves = 0;
    std::uint32_t hops = 0;                  // Faults that took it from a processor whose own fault had fetched it.
    std::array<std::uint32_t, 2> fetches{};  // By a GPU and by the CPU.
    std::uint32_t faulting_passes = 0;       // On a GPU.
    std::pair<AccessorId, std::uint64_t> last_fault;  // The accessor and pass of its latest GPU fault.
    std::int32_t holder = kCpu;
    bool fetched = false;  // A fault brought it to its holder.
    bool flagged = false;
    bool touched = false;
  };

  std::array<TextLayout, kPagesInBlock> pages_{};
  std::uint64_t bytes_beyond_ = 0;
};

}  // namespace memtoll::um
