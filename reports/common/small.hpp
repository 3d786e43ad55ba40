// Classifies small copies, whose cost lies in calls and waits rather than in bytes. Each kind has its own rule.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

// A copy of up to this many bytes holds a single value.
inline constexpr std::uint64_t kScalar = 16;

enum class SmallCopy : std::uint8_t {
  burst,     // Many in a row: `small-copies`.
  readback,  // A value that the host waits for: `sync-readback`.
  queuing,   // It queues up behind other threads' copies: `pageable-copy`.
  upload,    // A single upload: `needless-sync`, if the host waits for it.
};

std::vector<SiteCalls> small_copies_of_kind(const Timeline& timeline, SmallCopy kind);

// The host time that a framework spends to issue one CUDA call. Removing the call saves this time too.
Estimate<Ns> dispatch_time(Framework framework);

}  // namespace memtoll
