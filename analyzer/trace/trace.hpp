// The in-memory form of one process's capture, whatever its file format.
#pragma once
#include <array>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "analyzer/base/arithmetic.hpp"
#include "analyzer/base/facts.hpp"
#include "analyzer/base/file_format.hpp"
#include "analyzer/base/loop.hpp"
#include "analyzer/base/sorter.hpp"
#include "analyzer/trace/records.hpp"
#include "memtoll/reasons.hpp"
#include "memtoll/sources.hpp"

namespace memtoll {

struct SourceStatus {
  std::string reason{reason::not_in_format};  // From memtoll/reasons.hpp. Empty if the source was recorded.
  std::string detail;                         // What the recorder itself said.

  bool recorded() const { return reason.empty(); }
};

struct Loss {
  std::optional<std::uint64_t> count = 0;  // Empty if something was lost, but nobody knows how much.
  std::string detail;
};

// trace.cpp compiles these for all files.
extern template class Spool<Call>;
extern template class Sorter<Call, By<&Call::id>>;
extern template class Spool<GpuOp>;
extern template class Sorter<GpuOp, By<&GpuOp::call>>;
extern template class Spool<HostPaging>;
extern template class Sorter<HostPaging, By<&HostPaging::call>>;
extern template class Spool<Allocation>;
extern template class Sorter<Allocation, By<&Allocation::time>>;
extern template class Spool<ManagedHint>;
extern template class Sorter<ManagedHint, By<&ManagedHint::time>>;
extern template class Spool<UmEvent>;
extern template class Sorter<UmEvent, By<&UmEvent::start>>;
extern template class Spool<HostStretch>;
extern template class Sorter<HostStretch, By<&HostStretch::start>>;
extern template class Spool<Range>;
extern template class Sorter<Range, By<&Range::start>>;

// What a light recording has beside its events, which cover only its windows.
struct LightRecording {
  // The part of one window that the analysis reads.
  struct Piece {
    Interval real;
    Ns moved_back = 0;  // By how much its events were moved in time, to join it to the piece before.
  };

  std::vector<Interval> windows;
  std::vector<Piece> pieces;  // Empty until the windows have been joined.
  Spool<CallCount> counts;    // Of the whole run, in no order.
  bool has_counts = true;     // False if a filter chose calls by something that the counts do not know.
  bool cut_counts = false;    // A filter's times fell inside some counts, which were then divided in proportion.

  // The real time for a time in the joined windows.
  Ns real_time(Ns joined) const;
  Interval real_span(Interval joined) const { return {real_time(joined.start), real_time(joined.end)}; }
};

// All that is known of one process. A reader pushes events in any order and then calls seal().
class Trace {
 public:
  Trace();
  Trace(Trace&&) noexcept;
  Trace& operator=(Trace&&) noexcept;
  ~Trace();

  NameId intern(std::string_view text);  // The empty text is 0.
  ShapeId intern(const Shape& shape);
  StackId add(Stack stack);

  const std::string& name(NameId id) const { return names_[id]; }
  const Shape& shape(ShapeId id) const { return shapes_[id]; }
  const Stack& stack(StackId id) const { return stacks_[id]; }
  std::size_t name_count() const { return names_.size(); }
  std::size_t shape_count() const { return shapes_.size(); }
  std::size_t stack_count() const { return stacks_.size(); }

  SourceStatus& source(Source which) { return sources_[static_cast<std::size_t>(which)]; }
  const SourceStatus& source(Source which) const { return sources_[static_cast<std::size_t>(which)]; }

  // Counts data that was lost, under a name from memtoll/losses.hpp. Only the first detail is kept.
  void lose(std::string_view loss, std::optional<std::uint64_t> count, std::string_view detail = {});

  void seal();

  // Other tools do not record the host addresses of copies.
  bool has_host_addresses() const { return format == Format::memtoll; }
  bool ended_cleanly() const;  // Another tool's capture does not tell, and counts as clean.

  std::string path;
  Format format = Format::memtoll;
  Facts facts;
  std::map<std::int32_t, Facts> devices;
  std::map<std::string, Loss, std::less<>> losses;
  std::map<std::uint32_t, std::string> thread_names;
  std::map<std::uint64_t, StackId> code;  // The code at a CPU fault's address.
  std::vector<Interval> windows;          // When the recorder was on. Empty means always.
  bool live = false;                      // The process is still writing it.
  Ns unwritten_for = 0;                   // If it is live, the time since its last commit.
  bool lacks_log = false;                 // Its database is in WAL mode, and no -wal file lies beside it.
  // Set by a filter on the phase, since a part of a run no longer shows the whole run's loops.
  std::optional<Phases> phases;
  std::optional<LightRecording> light;
  bool filtered = false;  // A filter has removed events from it.

  Sorter<Call, By<&Call::id>> calls;  // Ids are unique and above 0.
  Sorter<GpuOp, By<&GpuOp::call>> ops;
  Sorter<HostPaging, By<&HostPaging::call>> paging;
  Sorter<Allocation, By<&Allocation::time>> allocations;
  Sorter<ManagedHint, By<&ManagedHint::time>> hints;
  Sorter<UmEvent, By<&UmEvent::start>> um;
  Sorter<Range, By<&Range::start>> ranges;
  Sorter<HostStretch, By<&HostStretch::start>> host;  // Filters leave these alone.

 private:
  struct ShapeHash {
    std::size_t operator()(const Shape& shape) const;
  };

  std::deque<std::string> names_;  // A deque, so that the views in `name_ids_` stay valid.
  std::unordered_map<std::string_view, NameId> name_ids_;
  std::vector<Shape> shapes_;
  std::unordered_map<Shape, ShapeId, ShapeHash> shape_ids_;
  std::vector<Stack> stacks_;
  std::array<SourceStatus, kCountOf<Source>> sources_;
};

}  // namespace memtoll
