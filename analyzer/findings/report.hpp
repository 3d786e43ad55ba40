// A finished report. Renderers only display it, and compute nothing.
#pragma once
#include <functional>
#include <iterator>
#include <memory>

#include "analyzer/base/facts.hpp"
#include "analyzer/base/file_format.hpp"
#include "analyzer/findings/finding.hpp"
#include "analyzer/findings/meetings.hpp"
#include "analyzer/findings/not_seen.hpp"
#include "analyzer/findings/time_use.hpp"
#include "analyzer/findings/totals.hpp"

namespace memtoll {

// The calls of one CUDA function that returned one error.
struct FailedCalls {
  std::string api;
  std::int32_t code = 0;
  std::string error;  // The code in words, where memtoll knows it.
  std::uint64_t count = 0;
  Site site;              // The site of the latest call.
  bool harmless = false;  // The failures lost no work, or the program recovered.
};

// "cudaMalloc failed with error 2 (out of memory) at train.py:88"
std::string describe(const FailedCalls& calls);

// Keeps one entry for each function and error, with the harmless ones last.
void merge_into(std::vector<FailedCalls>& all, FailedCalls more);

struct ProcessSummary {
  std::string path;
  Format format = Format::memtoll;
  Facts facts;
  std::map<std::int32_t, Facts> devices;
  Interval lifetime;  // On the trace's clock, as far as it is known.
  Interval active;    // From its first CUDA event to its last.
  Ns gpu_busy = 0;
  Saving saving;      // The total of its findings, without the suspected ones.
  Ns blocked = 0;     // As in Costs.
  Ns kernels = 0;     // How long kernels other than NCCL's ran.
  Ns collective = 0;  // How long NCCL's kernels ran. They mostly wait for other ranks.
  Ns busy = 0;  // How long a CUDA call or the GPU did this process's own work, counted from its first GPU operation.
};

// Any number of processes in bounded memory. They are stored packed, so each is handed out as a copy.
class ProcessList {
 public:
  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = ProcessSummary;
    using difference_type = std::ptrdiff_t;
    using pointer = void;
    using reference = ProcessSummary;

    ProcessSummary operator*() const;
    Iterator& operator++();
    Iterator operator++(int);
    bool operator==(const Iterator&) const = default;

    const ProcessList* list = nullptr;
    std::uint64_t offset = 0;
  };

  Iterator begin() const { return {this, 0}; }
  Iterator end() const;
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  ProcessSummary front() const { return *begin(); }

  void push_back(const ProcessSummary& process);
  void edit(const std::function<void(ProcessSummary&)>& change);  // Applies `change` to every process.
  void sort();                                                    // By rank, then by start.

 private:
  struct Store;
  std::shared_ptr<Store> store_;  // Copies of a list share it until one of them changes.
  std::size_t size_ = 0;
};

// What a straggler spends its extra time on.
enum class StragglerCause : std::uint8_t { copies, kernels, calls, host };
constexpr auto words_of(StragglerCause /*tag*/) { return std::array{"copies", "kernels", "calls", "host"}; }

// The rank that holds the others up.
struct Straggler {
  ProcessId who;
  std::string host;
  Ns delay = 0;  // How far it is behind the median rank.
  StragglerCause cause = StragglerCause::copies;
  Ns own = 0;                          // Its time on that cause.
  Ns typical = 0;                      // The median rank's.
  std::uint64_t also_slow = 0;         // Other ranks with at least half its delay.
  std::optional<std::size_t> finding;  // The index of the finding that explains most of it.
};

struct Report {
  ProcessList processes;
  std::uint64_t ranks = 0;  // The number of distinct ranks. 0 if no process has a rank.
  std::uint64_t hosts = 0;
  bool ranks_compared = false;  // If true and there is no straggler, the ranks are balanced.
  std::optional<Straggler> straggler;
  Ns wall = 0;
  Saving saving;  // Never more than `wall`.
  TimeUse time;   // Of one process: the one with the longest loop, or else with the most GPU work.
  ProcessId time_of;
  Totals totals;
  Costs costs;
  std::vector<Finding> findings;  // Ranked.
  std::vector<Finding> not_worth_fixing;
  std::array<Visibility, kCountOf<Source>> sources{};
  std::vector<NotSeen> not_seen;
  std::vector<FailedCalls> failed_calls;
  std::vector<std::string> notes;
  std::optional<Meetings> meetings;  // In the report on one process, if it ran kernels of NCCL.

  Visibility visibility(Source source) const { return sources[static_cast<std::size_t>(source)]; }
  const NotSeen* gap(std::string_view code) const;  // The entry of `not_seen` with this code, or null.
};

bool allocates_managed_memory(const Report& report);

// The first entry of `not_seen` that could hide a finding, or null if there is none.
const NotSeen* first_hiding_gap(const Report& report);

}  // namespace memtoll
