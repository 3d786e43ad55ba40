#pragma once
#include <array>
#include <cstdint>
#include <span>

#include "analyzer/model/unified_memory/page_event.hpp"

namespace memtoll::um {

inline constexpr std::size_t kPagesInBlock = kBlock / kPage;

// The pages of its block that a touch covers. A record that runs past its block is judged by the part inside.
struct PageSpan {
  explicit PageSpan(const PageEvent& touch);

  std::size_t first;
  std::size_t count;
  std::uint64_t bytes_beyond;
};

// What happened to each page of one block.
class PageHistory {
 public:
  struct Judgement {
    Pattern pattern = Pattern::rare;
    std::uint64_t most_moves = 0;
  };

  void add(const PageEvent& touch);  // In the order of time.

  // By the whole history, so that a page's first trip counts with its later ones.
  Judgement judge(const PageEvent& touch) const;

  std::uint64_t touched_bytes() const;

 private:
  struct Page {
    std::uint32_t moves = 0;
    std::uint32_t hops = 0;                  // Faults that took it from a processor whose own fault had fetched it.
    std::array<std::uint32_t, 2> fetches{};  // By a GPU and by the CPU.
    std::uint32_t faulting_passes = 0;       // On a GPU.
    std::pair<AccessorId, std::uint64_t> last_fault;  // Its actor and pass.
    std::int32_t holder = kCpu;
    bool fetched = false;  // A fault brought it to its holder.
    bool flagged = false;
    bool touched = false;
  };

  std::array<Page, kPagesInBlock> pages_{};
  std::uint64_t bytes_beyond_ = 0;
};

}  // namespace memtoll::um
