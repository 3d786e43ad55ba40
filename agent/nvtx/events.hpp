// The records and queues that carry the program's NVTX calls to the writer thread.
#pragma once
#include <array>
#include <atomic>
#include <cstdint>
#include <string>

#include "memtoll/events.hpp"
#include "store/thread_queue.hpp"

namespace memtoll::nvtx {

inline constexpr std::size_t kMaxNameBytes = 1024;

// Each event carries its own name. A table of names would never stop growing, because programs put step numbers in
// them. If a name is too long for one event, its first pieces are sent ahead in events of the kind `text`.
struct Event {
  enum class Kind : std::uint8_t { push, start, mark, thread_name, text };

  Ns time = 0;
  std::uint64_t subject = 0;            // The id of a range or of the named thread.
  const std::string* domain = nullptr;  // Null for the default domain.
  std::uint32_t thread = 0;
  std::uint16_t offset = 0;  // Where `text` starts within the whole name.
  std::uint8_t length = 0;
  Kind kind = Kind::text;
  std::array<char, 32> text{};
};

struct End {
  std::uint64_t range = 0;
  Ns time = 0;
};

// The ends of ranges have their own queue, twice as long, so that a range whose start was queued does not lose its end.
inline constexpr std::size_t kMaxEvents = std::size_t{1} << 18;
using Events = agent::ThreadQueue<Event, kMaxEvents * sizeof(Event)>;
using Ends = agent::ThreadQueue<End, 2 * kMaxEvents * sizeof(End)>;

inline std::atomic<bool> was_injected = false;
inline std::atomic<std::uint64_t> ranges_too_deep = 0;

}  // namespace memtoll::nvtx
