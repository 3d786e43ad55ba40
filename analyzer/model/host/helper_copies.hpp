// Some libraries, such as JAX, copy on helper threads while the program's thread waits on a lock, which no CUDA call
// shows. This hands each such copy to the thread that waited, as a call that lasts as long as the wait did. Rules and
// the replay then treat it as any other copy. docs/internals/replay.md says when a wait counts.
#pragma once
#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "analyzer/model/host/helper_runs.hpp"
#include "analyzer/model/host/places.hpp"
#include "analyzer/model/timeline/timeline.hpp"

namespace memtoll {

// How an event was changed.
struct Handover {
  bool moved = false;                     // It is a helper's call, and now belongs to the thread that waited.
  std::optional<std::uint32_t> location;  // For a copy that was awaited: where that thread stood.

  // The call as the thread that waited felt it. `shape` is null without an operation.
  ApiTraits traits(ApiTraits api, const Shape* shape) const {
    if (location && shape != nullptr && shape->direction == Direction::dtoh) api.async = false;
    // These host functions only wake the library's threads, and that time is part of the wait.
    if (moved && api.role == ApiRole::stream_stall) api.role = ApiRole::other;
    return api;
  }
};

class HelperCopies {
 public:
  using Receive = std::function<void(const Event&, const Handover&)>;

  // Takes one pass over the events if the process has helper threads, because one sample says little about one wait.
  HelperCopies(const OrderedEvents& events, Timeline& timeline, Receive receive);

  // Passes the events on in order, some of them after a delay.
  void add(const Event& event);
  void finish() { runs_.end_run(); }

 private:
  // A download is known by the thread's call before it, and an upload by the call after it.
  struct Key {
    Direction direction{};
    StackId stack = 0;
    std::size_t turn = 0;  // How many waits for downloads came before it since that call.

    bool operator<(const Key& other) const {
      return std::tie(direction, stack, turn) < std::tie(other.direction, other.stack, other.turn);
    }
  };

  // The copies of one run and direction that the thread can have waited for at one time.
  struct Wait {
    Key key;
    std::size_t first = 0;  // Indexes into the run.
    std::size_t last = 0;
    Ns from = 0;  // It cannot have begun earlier.
    Ns end = 0;
    std::uint64_t bytes = 0;
    bool prompt = false;     // The thread went on as soon as they were made.
    bool elsewhere = false;  // The thread was seen to wait for something else.
    std::optional<HostStretch> sample;
  };

  // All waits with one key.
  struct Evidence {
    std::uint64_t count = 0;
    std::uint64_t prompt = 0;
    std::uint64_t sampled = 0;
    std::uint64_t elsewhere = 0;
    Ns sampled_time = 0;
    Ns longest_possible = 0;  // Their total, if each began with the thread's last call.
    std::map<HostPlaceId, std::uint64_t> places;
    std::map<HostPlaceId, std::uint32_t> locations;  // Place 0 stands for no sample.

    bool is_sampled() const;
    bool is_prompt() const { return 2 * prompt > count; }
  };

  using Samples = decltype(Trace::host)::Cursor;

  std::vector<Wait> waits_in(const HelperRun& run, Samples& samples);
  std::optional<Wait> wait_for(const HelperRun& run, Direction direction) const;
  std::vector<Wait> split(const HelperRun& run, const Wait& downloads, std::span<const HostStretch> seen);
  void note_sample(Wait& wait, const HostStretch* stretch);
  void weigh(const Wait& wait);
  bool counts(const Wait& wait);
  Ns start_of(const Wait& wait);
  std::uint32_t location_of(const Wait& wait, const Call& copy);
  void hand_over(HelperRun& run);

  const Trace& trace_;
  Timeline& timeline_;
  Receive receive_;
  std::vector<bool> helper_stacks_;
  std::vector<HostPlace> seen_places_{1};
  HostPlaces places_{trace_, seen_places_};
  std::map<Key, Evidence> evidence_;
  // A location's index, and the number of waits of the key whose stack it shows.
  std::map<std::pair<std::string, HelperWait>, std::pair<std::uint32_t, std::uint64_t>> locations_;
  Samples samples_;
  HelperRuns runs_;
};

}  // namespace memtoll
