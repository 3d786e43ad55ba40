// Small copies are a matter of calls and waits, not of bytes. Three rules share them out.
#pragma once
#include "reports/common/site_calls.hpp"

namespace memtoll {

enum class SmallCopy : std::uint8_t {
  burst,     // Many in a row: `small-copies`.
  readback,  // A value that the host waits for: `sync-readback`.
  upload,    // A lone one to the GPU: `needless-sync`, if the host waits for it.
};

std::vector<SiteCalls> small_copies_of_kind(const Timeline& timeline, SmallCopy kind);

// What a framework spends on its way to one CUDA call. It goes when the call goes.
Estimate<Ns> dispatch_time(Framework framework);

}  // namespace memtoll
