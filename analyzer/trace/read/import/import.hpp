// Collects the records of another tool's capture, in any order and on that tool's clock, and makes traces of them.
#pragma once
#include <cstdint>
#include <map>
#include <tuple>
#include <vector>

#include "analyzer/trace/read/read.hpp"
#include "analyzer/trace/read/validate.hpp"

namespace memtoll::read {

using ProcessKey = std::uint64_t;

// Extra data about a call that comes from another record. The fields are those of Call, and 0 means "no change".
struct CallDetail {
  CallId call = 0;
  std::uint64_t address = 0;
  std::uint64_t amount = 0;
  std::uint32_t stream = 0;
};

// Finds where a capture begins, on a clock without a useful zero. It ignores a few outliers that lie far too early.
class FirstTime {
 public:
  void see(Ns time);
  Ns get();

 private:
  void settle();

  std::vector<Ns> sample_;
  Ns floor_ = kNoTime;
  Ns first_ = 0;
};

// All processes share one set of sorters, and traces are filled one at a time, so memory does not grow with their
// number.
class Import {
 public:
  // Times count from the first record of each process, unless the format has a zero of its own.
  enum class Zero : std::uint8_t { first_record, own };

  Import(Format format, Zero zero) : format_(format), zero_(zero) {}

  // For names, shapes, stacks and facts. Events go through add().
  Trace& trace(ProcessKey process);
  std::map<ProcessKey, Trace>& traces() { return traces_; }

  // A call's id is its correlation id, or 0. Records that make no sense are counted as lost when they are delivered.
  void add(ProcessKey process, const Call& call);
  void add(ProcessKey process, const GpuOp& op);
  void add(ProcessKey process, const Range& range);
  void add(ProcessKey process, const UmEvent& event);
  void add(ProcessKey process, const Allocation& allocation);
  void add(ProcessKey process, const CallDetail& detail) { details_.push({process, detail}); }
  // It moves neither the capture's start nor its end.
  void add(ProcessKey process, const HostStretch& stretch) { host_.push({process, stretch}); }

  // When the tool's clock read zero, in nanoseconds since 1970.
  void set_epoch(Ns epoch) { epoch_ = epoch; }

  // Passes each trace to `sink`, not yet sealed.
  void deliver(const TraceSink& sink);

 private:
  template <class T>
  struct Owned {
    ProcessKey process;
    T record;
  };
  struct ByProcess {
    ProcessKey operator()(const auto& owned) const { return owned.process; }
  };
  struct ByCall {
    auto operator()(const auto& owned) const { return std::pair(owned.process, owned.record.call); }
  };
  struct OutermostFirst {
    auto operator()(const Owned<Call>& call) const {
      return std::tuple(call.process, call.record.start, ~call.record.end);
    }
  };
  class Delivery;

  void see(ProcessKey process, Ns time);

  Format format_;
  Zero zero_;
  std::optional<Ns> epoch_;
  std::map<ProcessKey, FirstTime> first_;
  std::map<ProcessKey, Trace> traces_;
  Sorter<Owned<Call>, OutermostFirst> calls_;
  Sorter<Owned<CallDetail>, ByCall> details_;
  Sorter<Owned<GpuOp>, ByCall> ops_;
  Sorter<Owned<Range>, ByProcess> ranges_;
  Sorter<Owned<HostStretch>, ByProcess> host_;
  Sorter<Owned<UmEvent>, ByProcess> um_;
  Sorter<Owned<Allocation>, ByProcess> allocations_;
};

// Marks a source as recorded, or else as something that the tool was not asked to collect.
void set_collected(Trace& trace, Source source, bool collected, std::string_view detail = {});

}  // namespace memtoll::read
