// Gives calls on a framework's own threads, which have no frame of the user's, the line where the user's thread stood.
#pragma once
#include <cstdint>
#include <map>
#include <utility>

#include "analyzer/model/host/sampled_time.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// `line` as the site of a call that another thread made at `own`. That thread's frame stays, as the innermost one of
// the stack, because a suppression can name it.
Site with_calling_frame(Site line, const Site& own);

class BorrowedLines {
 public:
  BorrowedLines(const Trace& trace, Timeline& timeline) : trace_(trace), timeline_(timeline) {}

  void vote(const TimelineNode& node, const Call& call, const SampledTime& samples);
  // Moves each location to the line that was seen most often, because a single sample can be early or late.
  void finish();

 private:
  bool is_in_backward(StackId stack);
  std::uint64_t weight_for_jax(const SampledTime::Stretch& stretch, const SampledTime& samples);

  const Trace& trace_;
  Timeline& timeline_;
  std::map<StackId, bool> in_backward_;
  std::map<std::pair<std::uint32_t, StackId>, bool> waits_for_jax_;      // By thread and stack.
  std::map<std::uint32_t, std::map<HostPlaceId, std::uint64_t>> votes_;  // By location.
};

}  // namespace memtoll
