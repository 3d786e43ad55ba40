// Walks through the host's stretches in step with the CUDA calls.
#pragma once
#include <cstdint>
#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "analyzer/model/host/places.hpp"

namespace memtoll {

struct PlaceTime {
  HostPlaceId place = 0;
  Ns time = 0;
};
using PlaceTimes = std::vector<PlaceTime>;

// Threads have the system's ids here.
class SampledTime {
 public:
  struct Stretch : HostStretch {
    HostPlaceId place = 0;
  };

  SampledTime(const Trace& trace, HostUse& use);

  // Goes on to the start of the next call.
  void advance(Ns time);

  // What the thread did since the last call of this function for it. The first call returns nothing.
  // Its next gap begins at `next_from`.
  PlaceTimes take_gap(std::uint32_t thread, Ns next_from);
  bool calls_cuda(std::uint32_t thread) const { return gaps_.contains(thread); }

  // The stretches since the time before the last advance(), and what one thread did in a part of that time.
  std::span<const Stretch> recent() const { return recent_; }
  PlaceTimes within(std::uint32_t thread, Interval span) const;

  // It is taken for the user's thread where no launch has a line of the user's.
  std::optional<std::uint32_t> busiest_python_thread() const { return busiest_python_thread_; }

 private:
  struct Gap {
    Ns from = 0;
    PlaceTimes times;
  };

  HostPlaces places_;
  decltype(Trace::host)::Cursor next_;
  std::vector<Stretch> recent_;
  std::unordered_map<std::uint32_t, Gap> gaps_;
  std::optional<std::uint32_t> busiest_python_thread_;
  std::unordered_map<std::uint32_t, Ns> ends_;  // Of each thread's last stretch.
  Ns now_ = -kMaxTime;
};

}  // namespace memtoll
