#pragma once
#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "analyzer/trace/read/import/import.hpp"
#include "analyzer/trace/read/pytorch/correlation.hpp"
#include "analyzer/trace/read/pytorch/event.hpp"
#include "analyzer/trace/read/pytorch/processes.hpp"
#include "analyzer/trace/read/pytorch/scopes.hpp"

namespace memtoll::read {

// Turns the events of a PyTorch trace into records. Only the end of the file shows how many processes it holds, so the
// records are held back until then. Their names and shapes are kept in one trace. With one process, that trace becomes
// the result. With several, each process copies what it needs from it.
class Records {
 public:
  explicit Records(Import& import) : import_(import), trace_(import.trace(kWholeFile)) {}

  Trace& trace() { return trace_; }  // For the facts of the whole file.
  bool recognised() const { return recognised_; }
  bool is_from_xla() const;

  void add(const TraceEvent& event);
  void finish();

 private:
  static constexpr ProcessKey kWholeFile = 0;

  struct PidRange {
    PidIndex pid = 0;
    Range range;
  };
  struct PendingCall {
    Call call;
    CorrelatedCall correlated;
  };
  struct Seen {
    bool calls = false, gpu = false, host = false;
  };

  bool add_span(const TraceEvent& event, Ns start, Ns end);
  bool add_op(const TraceEvent& event, Ns start, Ns end);
  bool add_host_span(const TraceEvent& event, Ns start, Ns end);
  void add_call(const TraceEvent& event, PidIndex pid, Call call);
  void add_wait(const TraceEvent& event, Ns start);
  void add_pending(const TraceEvent& next);
  void add_label(const TraceEvent& event);
  NameId intern(std::string_view name);

  ProcessKey key_of(ProcessIndex process) const { return processes_.merged() ? process + 1 : kWholeFile; }
  NameId name_in(ProcessIndex process, NameId name);
  void deliver_calls();
  void deliver_op(ProcessIndex process, const GpuEvent& event, CorrelatedCall* call);
  void deliver_wait(ProcessIndex process, const GpuEvent& event);
  void describe(ProcessIndex process);

  Import& import_;
  Trace& trace_;
  Processes processes_;
  Correlation correlation_{processes_};
  Scopes scopes_{trace_};
  std::optional<PendingCall> pending_call_;  // The latest event, until the next one has been seen.
  std::optional<GpuEvent> pending_op_;
  Spool<PidRange> ranges_;
  std::vector<Trace*> traces_;  // These two are by process.
  std::vector<Seen> seen_;
  std::map<NameId, CorrelatedCall> apis_;
  std::map<std::string, std::map<std::uint32_t, std::string>> thread_names_;  // These two are by pid.
  std::map<std::string, std::string> process_names_;
  std::size_t labels_ = 0;
  std::size_t name_bytes_ = 0;
  std::uint64_t bad_events_ = 0;
  bool recognised_ = false;
  bool saw_scopes_ = false;
};

}  // namespace memtoll::read
