// Reads CUPTI's activity records. No other file looks inside one.
#pragma once
#include <cstdint>

#include "cupti/buffers.hpp"
#include "cupti/library.hpp"
#include "cupti/traced_apis.hpp"
#include "store/metadata.hpp"
#include "store/records.hpp"

namespace memtoll::agent {

struct Decoded {
  std::uint64_t events = 0;
  std::uint64_t um_events = 0;     // How many of `events` are unified-memory events.
  std::uint64_t whole_graphs = 0;  // How many of `events` are graph launches recorded without their nodes.
};

// Copies the kernel and device names into the buffer, and points the records at the copies. CUPTI frees its own strings
// when any client finalizes it. If `still_valid` is false they are already freed, and the records get null names.
void copy_names(const Cupti& cupti, FullBuffer& buffer, bool still_valid);

// Sends events to `sink`, and facts about the GPUs to `metadata`. Records of API calls are read only if `calls` is not
// null. Otherwise it was another client that enabled them.
Decoded decode(const Cupti& cupti, const FullBuffer& buffer, const TracedApis* calls, GpuSink& sink,
               Metadata& metadata);

std::uint64_t count_records(const Cupti& cupti, const FullBuffer& buffer);

}  // namespace memtoll::agent
