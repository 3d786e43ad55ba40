// Gives calls on a framework's own threads, which have no frame of the user's, the line where the user's thread stood.
#pragma once
#include <cstdint>
#include <map>

#include "analyzer/model/host/sampled_time.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

class BorrowedLines {
 public:
  BorrowedLines(const Trace& trace, Timeline& timeline) : trace_(trace), timeline_(timeline) {}

  void vote(const TimelineNode& node, const Call& call, const SampledTime& samples);
  // Moves each location to the line that was seen most often, because a single sample can be early or late.
  void finish();

 private:
  bool is_in_backward(StackId stack);

  const Trace& trace_;
  Timeline& timeline_;
  std::map<StackId, bool> in_backward_;
  std::map<std::uint32_t, std::map<HostPlaceId, std::uint64_t>> votes_;  // By location.
};

}  // namespace memtoll
