// Works out which processes a PyTorch trace holds. The profiler writes one, but tools merge the traces of several
// ranks into a file for a viewer. A host event's "pid" names its process. A GPU event's "pid" names only its GPU.
#pragma once
#include <cstdint>
#include <limits>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "analyzer/trace/read/pytorch/event.hpp"
#include "analyzer/trace/read/read_error.hpp"
#include "memtoll/events.hpp"

namespace memtoll::read {

using PidIndex = std::uint32_t;      // Numbers the distinct values of "pid", which need not be numbers themselves.
using ProcessIndex = std::uint32_t;  // Numbers the processes in the order in which they appear in the file.
inline constexpr ProcessIndex kNoProcess = std::numeric_limits<ProcessIndex>::max();

// A key for a thread or any other id that is unique only within its process.
inline std::uint64_t within(ProcessIndex process, std::uint32_t id) { return std::uint64_t{process} << 32U | id; }

// The error for a merged trace whose processes cannot be told apart. `why` is a clause, such as "they have the same
// pid".
ReadError inseparable(std::string_view why);

// Counts the calls of one pid that a single process could not have made.
struct Clashes {
  std::uint64_t calls = 0;
  std::uint64_t clashes = 0;

  void count(bool clash) {
    ++calls;
    clashes += clash ? 1 : 0;
  }
  // A few damaged events must not get a trace refused.
  bool show_a_merge() const { return clashes >= 3 && clashes * 100 > calls; }
};

class Processes {
 public:
  struct Pid {
    std::string text;
    std::optional<std::int64_t>
        rank;  // From a collective of all ranks, or as a merging tool has added it to the calls.
    bool has_calls = false;
    bool has_operators = false;  // Or annotations.
    bool has_gpu_events = false;
    // How many events of any kind, and how many GPU events, came before its first and its last host event.
    std::uint64_t first = 0, last = 0, gpu_before_first = 0, gpu_before_last = 0;
    ProcessIndex process = kNoProcess;        // The process of its host events.
    ProcessIndex named_process = kNoProcess;  // The process of its GPU events, if the pid's text identifies one.
  };

  // The processes that a GPU event can belong to, going by its pid and its position in the file.
  struct Candidates {
    ProcessIndex first = 0;
    ProcessIndex last = 0;
    ProcessIndex likely = kNoProcess;  // The fallback, if nothing else identifies the process.
    std::uint64_t group = 0;           // The same for all events with this pid in this part of the file.
  };

  PidIndex add_host_event(const TraceEvent& event);
  PidIndex add_gpu_event(const TraceEvent& event);
  void add_session(Ns start, Ns end);  // The profiler writes one such span into each trace.
  std::uint64_t gpu_events() const { return gpu_events_; }

  // Call this after the last event, and before any of the following.
  void settle();

  bool merged() const { return hosts_.size() > 1; }
  ProcessIndex count() const { return merged() ? static_cast<ProcessIndex>(hosts_.size()) : 1; }
  const Pid* pid_of(ProcessIndex process) const { return hosts_.empty() ? nullptr : &pids_[hosts_[process]]; }

  // In a merged trace this is kNoProcess for a pid that has Python frames and nothing else.
  ProcessIndex of_host(PidIndex pid) const { return merged() ? pids_[pid].process : 0; }

  // `position` is the number of GPU events before this one.
  Candidates candidates(PidIndex pid, std::uint64_t position) const;

 private:
  PidIndex index_of(std::string_view text);
  void find_named_processes();
  void find_layout();

  std::vector<Pid> pids_;
  std::map<std::string, PidIndex, std::less<>> indexes_;
  std::vector<PidIndex> hosts_;  // By process.
  PidIndex latest_ = 0;
  std::uint64_t events_ = 0;
  std::uint64_t gpu_events_ = 0;
  std::uint64_t sessions_ = 0;
  Ns latest_session_start_ = 0;
  Ns earliest_session_end_ = std::numeric_limits<Ns>::max();
  bool pids_name_processes_ = false;  // Every pid with GPU events has a `named_process`.
  bool in_sequence_ = false;          // Each process's host events end before the next one's begin.
  bool gpu_follows_host_ = false;     // Each process has GPU events among its host events or right after them.
  bool gpu_precedes_host_ = false;
};

}  // namespace memtoll::read
