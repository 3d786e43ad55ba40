// The events of one process as things to draw: each has a lane, a colour, and the findings that it belongs to.
#pragma once
#include <array>
#include <cstdint>
#include <functional>
#include <string>
#include <tuple>

#include "analyzer/model/timeline/timeline.hpp"
#include "analyzer/output/html/own_code.hpp"
#include "analyzer/pipeline/analyze/analyze.hpp"

namespace memtoll::html {

// A mark's colour. A copy is coloured by the kind of its host memory, and so is the call that makes it.
enum class Paint : std::uint8_t {
  pageable,
  pinned,
  managed,
  device,
  unknown,
  wait,
  fault,
  allocation,
  kernel,
  call,
  code,
  range
};
constexpr auto words_of(Paint /*tag*/) {
  return std::array{"pageable", "pinned",     "managed", "device", "unknown", "wait",
                    "fault",    "allocation", "kernel",  "call",   "code",    "range"};
}

enum class LaneKind : std::uint8_t { range, code, thread, kernels, htod, dtoh, local, um_in, um_out, faults };
constexpr auto words_of(LaneKind /*tag*/) {
  return std::array{"range", "code", "thread", "kernels", "htod", "dtoh", "local", "umIn", "umOut", "faults"};
}

struct Lane {
  LaneKind kind = LaneKind::range;
  // A nesting depth, a thread in the order of first calls, or a GPU. All those without a lane of their own share kRest.
  std::int32_t number = 0;

  static constexpr std::int32_t kRest = INT32_MAX;
  auto order() const {
    const bool on_gpu = kind >= LaneKind::kernels && kind <= LaneKind::local;
    return std::tuple(on_gpu ? LaneKind::kernels : kind, number, kind);
  }
  bool operator<(const Lane& other) const { return order() < other.order(); }
  std::string group() const;  // "GPU 0"
  std::string label() const;  // "Kernels"
};

// A bit for each of the process's findings, in the order of its evidence.
using FindingBits = std::uint32_t;
inline constexpr std::size_t kMostFindings = 32;

struct Track {
  Lane lane;
  Paint paint = Paint::call;
  FindingBits findings = 0;

  bool operator<(const Track& other) const {
    return std::tuple(lane.order(), paint, findings) < std::tuple(other.lane.order(), other.paint, other.findings);
  }
};

struct Mark {
  Ns start = 0;
  Ns end = 0;
  Ns waited = 0;  // A call waits first, and then does its own work.
  std::uint64_t bytes = 0;
  std::uint64_t serial = 0;
  std::uint32_t track = 0;
  std::uint32_t label = 0;
};

struct AddressRange {
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
};

// The unified memory that a finding is about. Empty for other findings.
AddressRange addresses_of(const Finding& finding);

class Marks {
 public:
  Marks(const Trace& trace, const Timeline& timeline, std::vector<const Finding*> findings, const Evidence& evidence);

  // Each walk gives the same marks, with the same serials.
  void for_each(const std::function<void(const Mark&)>& visit);

  Interval span() const { return span_; }
  const std::vector<Track>& tracks() const { return tracks_; }
  std::uint32_t waiting_part(std::uint32_t track);
  Label label(std::uint32_t id) const;
  std::uint64_t ranges_left_out() const { return ranges_left_out_; }

 private:
  using Emit = std::function<void(Mark)>;
  struct Cached {
    std::uint32_t key = UINT32_MAX;
    std::uint32_t track = 0;
  };

  void walk_nodes(const Emit& emit);
  void walk_unified(const Emit& emit);
  void walk_ranges(const Emit& emit);
  void walk_own_code(const Emit& emit);
  std::uint32_t first_name_label() const { return first_code_label() + own_code_.labels.size(); }
  std::uint32_t first_code_label() const;
  std::uint32_t track_of(const Track& track);
  Track call_track(const TimelineNode& node) const;
  Track op_track(const TimelineNode& node);

  const Trace& trace_;
  const Timeline& timeline_;
  std::vector<const Finding*> findings_;
  std::vector<FindingBits> by_group_;
  OwnCode own_code_;
  std::vector<std::int32_t> gpus_;  // Those that have lanes of their own.
  std::vector<Track> tracks_;
  std::map<Track, std::uint32_t> track_ids_;
  Interval span_;
  std::uint64_t ranges_left_out_ = 0;
};

}  // namespace memtoll::html
