// Reads CUPTI's activity records. No other file looks inside one.
#pragma once
#include <cstdint>

#include "cupti/buffers.hpp"
#include "cupti/library.hpp"
#include "cupti/traced_apis.hpp"
#include "store/notes.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

struct Decoded {
  std::uint64_t events = 0;
  std::uint64_t um_events = 0;     // Of those.
  std::uint64_t whole_graphs = 0;  // Likewise.
};

// Points the records at the buffer's own copies of their names, since CUPTI's go when a client finalizes it.
// With `still_valid` false they have gone already, and the records get none.
void copy_names(const Cupti& cupti, FullBuffer& buffer, bool still_valid);

// Events go to `sink`, and the facts of GPUs to `notes`.
// Records of calls are read only if `calls` is given: otherwise another client has asked for them.
Decoded decode(const Cupti& cupti, const FullBuffer& buffer, const TracedApis* calls, GpuSink& sink, Notes& notes);

std::uint64_t count_records(const Cupti& cupti, const FullBuffer& buffer);

}  // namespace memtoll::agent
